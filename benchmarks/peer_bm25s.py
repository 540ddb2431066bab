"""The bm25s side of bench_peer. Reads JSON from stdin and writes JSON to stdout.

It has English stemming and stop words, Storytrace's model file on ONNX Runtime's defaults, a NumPy matrix in memory,
and reciprocal rank fusion. It returns ids: it stores nothing on disk, filters nothing and quotes nothing.
"""

import json
import sys
from collections import Counter

import bm25s
import numpy as np
import Stemmer
from onnxruntime import InferenceSession
from tokenizers import Tokenizer

from benchmarks.peer_timing import StepTimer

BATCH_SIZE = 16
MAX_TOKENS = 256  # the model's default in sentence-transformers
CANDIDATE_COUNT = 100
RRF_K = 60

workload = json.load(sys.stdin)
session = InferenceSession(workload["model_file"], providers=["CPUExecutionProvider"])
tokenizer = Tokenizer.from_file(workload["tokenizer_file"])
tokenizer.enable_truncation(MAX_TOKENS)
tokenizer.enable_padding()
stemmer = Stemmer.Stemmer("english")


def embed_batch(texts):
    encodings = tokenizer.encode_batch(texts)
    ids = np.array([encoding.ids for encoding in encodings], np.int64)
    mask = np.array([encoding.attention_mask for encoding in encodings], np.int64)
    states = session.run(None, {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)})[0]
    sums = (states * mask[:, :, None].astype(np.float32)).sum(axis=1)
    return sums / np.linalg.norm(sums, axis=1, keepdims=True)


def tokenize_texts(texts, **options):
    return bm25s.tokenize(texts, stopwords="en", stemmer=stemmer, show_progress=False, **options)


class HybridIndex:
    def __init__(self):
        self._vectors_by_text = {}

    def build(self, texts):
        """Index `texts`. bm25s has no incremental update, but only new texts are embedded."""
        self._bm25 = bm25s.BM25()
        self._bm25.index(tokenize_texts(texts), show_progress=False)
        # Sorting by length minimizes padding.
        new_texts = sorted((text for text in dict.fromkeys(texts) if text not in self._vectors_by_text), key=len)
        for start in range(0, len(new_texts), BATCH_SIZE):
            batch = new_texts[start : start + BATCH_SIZE]
            self._vectors_by_text.update(zip(batch, embed_batch(batch), strict=True))
        self._matrix = np.stack([self._vectors_by_text[text] for text in texts])

    def search_sparse(self, query, limit):
        indexes, _ = self._bm25.retrieve(tokenize_texts(query, return_ids=False), k=limit, show_progress=False)
        return indexes[0].tolist()

    def search_dense(self, query, limit):
        distances = -(self._matrix @ embed_batch([query])[0])
        indexes = np.argpartition(distances, limit - 1)[:limit]
        return indexes[np.argsort(distances[indexes])].tolist()

    def search_hybrid(self, query, limit):
        depth = min(CANDIDATE_COUNT, len(self._matrix))
        scores = Counter()
        for ranking in (self.search_sparse(query, depth), self.search_dense(query, depth)):
            for rank, index in enumerate(ranking, 1):
                scores[index] += 1 / (RRF_K + rank)
        return [index for index, _ in scores.most_common(limit)]


embed_batch(["Load", "the model"])
rows, queries = workload["rows"], workload["queries"]
texts = [f"{row['title']}\n{row['text']}" for row in rows]
hybrid_index, timer, found_ids = HybridIndex(), StepTimer(), {}

with timer.measure_step("index"):
    hybrid_index.build(texts)

for step, search in (("query", hybrid_index.search_hybrid), ("keyword_query", hybrid_index.search_sparse)):
    with timer.measure_step(step):
        found_ids[step] = [[rows[index]["id"] for index in search(query, 10)] for query in queries]

with timer.measure_step("query_embedding"):
    for query in queries:
        embed_batch([query])

hybrid_index.build([*texts, *workload["page"].split("\n\n")])
with timer.measure_step("edit"):
    hybrid_index.build([*texts, *workload["edited_page"].split("\n\n")])

print(json.dumps({"seconds": timer.seconds, "found_ids": found_ids}))
