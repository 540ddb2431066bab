"""The LangChain side of bench_peer: Qdrant in memory and all defaults. Reads JSON from stdin, writes JSON to stdout."""

import json
import sys

from langchain_core.documents import Document
from langchain_huggingface import HuggingFaceEmbeddings
from langchain_qdrant import QdrantVectorStore
from langchain_text_splitters import RecursiveCharacterTextSplitter

from benchmarks.peer_timing import StepTimer

workload = json.load(sys.stdin)
embeddings = HuggingFaceEmbeddings(model_name="sentence-transformers/all-MiniLM-L6-v2")
embeddings.embed_documents(["Load", "the model"])
splitter = RecursiveCharacterTextSplitter()
timer = StepTimer()

with timer.measure_step("index"):
    chunks = splitter.split_documents(Document(row["text"], metadata={"id": row["id"]}) for row in workload["rows"])
    store = QdrantVectorStore.from_documents(chunks, embeddings, location=":memory:")

with timer.measure_step("query"):
    search_results = [store.similarity_search(query, k=10) for query in workload["queries"]]

old_ids = store.add_documents(splitter.create_documents([workload["page"]]))
with timer.measure_step("edit"):
    store.delete(old_ids)
    store.add_documents(splitter.create_documents([workload["edited_page"]]))

found_ids = [[chunk.metadata["id"] for chunk in retrieved_chunks] for retrieved_chunks in search_results]
print(json.dumps({"seconds": timer.seconds, "found_ids": {"query": found_ids}}))
