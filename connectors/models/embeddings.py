"""Embeds texts as unit vectors, with a persistent cache."""

import hashlib
import os
import sqlite3
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from config.directories import get_cache_directory
from config.errors import InputError, ServiceUnavailableError
from config.models import EmbeddingSettings
from connectors.http_errors import create_status_error

Vectors = NDArray[np.float32]
EncodeFunction = Callable[[Sequence[str]], list[Vectors]]

DEFAULT_MODEL = EmbeddingSettings().model
# Stored vectors and all thresholds depend on these exact weights.
DEFAULT_MODEL_REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"
DEFAULT_MODEL_FILE = "onnx/model_quantized.onnx"
# Models silently truncate at about 512 tokens, so longer texts are embedded in chunks and averaged.
WORDS_PER_CHUNK = 200
# The mean of more chunks says little, and a pasted log would take minutes. Keyword search covers the whole text.
MAX_EMBEDDED_CHARACTERS = 10_000
TOKENS_PER_WINDOW = 510
TEXTS_PER_CACHE_WRITE = 256
CPU_COUNT = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
MAX_THREADS_PER_TEXT = 2
TEXTS_PER_REQUEST = 32  # the smallest default limit among common servers
ENDPOINT_TIMEOUT_SECONDS = 60


class Embedder:
    """Embeds texts. The cache stores digests and vectors, never text."""

    def __init__(self, settings: EmbeddingSettings | None = None, cache: Path | None = None) -> None:
        self.settings = settings or EmbeddingSettings()
        self.on_progress: Callable[[int, int], None] | None = None
        self._lock = threading.Lock()
        self._load_lock = threading.Lock()
        self._model: EncodeFunction | None = None
        path = cache or get_cache_directory("vectors") / "vectors.sqlite"
        self._cache = sqlite3.connect(path, timeout=60, check_same_thread=False)
        self._cache.executescript(
            "PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL; PRAGMA secure_delete=ON;"
            "CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB NOT NULL)"
        )

    def embed(self, texts: Sequence[str]) -> Vectors:
        """Return a matrix with one row for each of `texts`."""
        keys = {text: hashlib.sha256(f"{self.settings.model}\n{text}".encode()).digest()[:16] for text in texts}
        with self._lock:
            rows = {
                text: self._cache.execute("SELECT vector FROM vectors WHERE key = ?", (key,)).fetchone()
                for text, key in keys.items()
            }
        vectors_by_text = {text: np.frombuffer(row[0], dtype=np.float32) for text, row in rows.items() if row}
        missing = [text for text in keys if text not in vectors_by_text]
        for start in range(0, len(missing), TEXTS_PER_CACHE_WRITE):
            batch = missing[start : start + TEXTS_PER_CACHE_WRITE]
            vectors_by_text.update(zip(batch, self._compute_vectors(batch), strict=True))
            with self._lock, self._cache:
                self._cache.executemany(
                    "INSERT OR IGNORE INTO vectors VALUES (?, ?)",
                    [(keys[text], vectors_by_text[text].tobytes()) for text in batch],
                )
            if self.on_progress:
                self.on_progress(start + len(batch), len(missing))
        return np.stack([vectors_by_text[text] for text in texts]) if texts else np.zeros((0, 0), dtype=np.float32)

    def clear_cache(self) -> None:
        with self._lock:
            self._cache.executescript("DELETE FROM vectors; PRAGMA wal_checkpoint(TRUNCATE)")

    def _compute_vectors(self, texts: Sequence[str]) -> list[Vectors]:
        chunks_by_text = [_split_into_chunks(text) for text in texts]
        vectors = iter(self._encode([chunk for chunks in chunks_by_text for chunk in chunks]))
        sums = [np.sum([next(vectors) * len(chunk) for chunk in chunks], axis=0) for chunks in chunks_by_text]
        return [(total / np.linalg.norm(total)).astype(np.float32) for total in sums]

    def _encode(self, texts: Sequence[str]) -> list[Vectors]:
        with self._load_lock:
            if self._model is None:
                self._model = _load_encoder(self.settings)
        return self._model(texts)


def _split_into_chunks(text: str) -> list[str]:
    words = text[:MAX_EMBEDDED_CHARACTERS].split() or ["."]
    return [" ".join(words[start : start + WORDS_PER_CHUNK]) for start in range(0, len(words), WORDS_PER_CHUNK)]


def _load_encoder(settings: EmbeddingSettings) -> EncodeFunction:
    if settings.base_url:
        return _create_endpoint_encoder(settings)
    return _load_default_encoder() if settings.model == DEFAULT_MODEL else _load_fastembed_encoder(settings.model)


@cache
def _load_default_encoder() -> EncodeFunction:
    """Return the default encoder, which all Embedder instances of the process share."""
    load_model = cache(_DefaultModel)

    def encode(texts: Sequence[str]) -> list[Vectors]:
        # A batch uses all cores with one text each, and only a single text, such as a query, is split among threads.
        thread_count = min(CPU_COUNT, MAX_THREADS_PER_TEXT) if len(texts) == 1 else 1
        return _encode_in_parallel(load_model(thread_count).encode_text, texts)

    return encode


class _DefaultModel:
    """Runs directly on ONNX Runtime, which starts in a fifth of the time that fastembed takes."""

    def __init__(self, thread_count: int) -> None:
        from onnxruntime import InferenceSession, SessionOptions

        from connectors.models.model_files import fetch_model_file, load_tokenizer

        options = SessionOptions()
        options.intra_op_num_threads = thread_count
        # Spinning threads take three times as long on a busy machine.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        file = fetch_model_file(DEFAULT_MODEL, DEFAULT_MODEL_REVISION, DEFAULT_MODEL_FILE)
        self._session = InferenceSession(file, options, providers=["CPUExecutionProvider"])
        self._tokenizer = load_tokenizer(DEFAULT_MODEL, DEFAULT_MODEL_REVISION)

    def encode_text(self, text: str) -> Vectors:
        """Encode `text` unbatched: a quantized model's output depends on its batch, and padding wastes time."""
        first, *tokens, last = self._tokenizer.encode(text).ids
        sums = []
        for start in range(0, len(tokens) or 1, TOKENS_PER_WINDOW):
            ids = np.array([[first, *tokens[start : start + TOKENS_PER_WINDOW], last]], np.int64)
            inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
            sums.append(self._session.run(None, inputs)[0][0].sum(axis=0))
        total = np.sum(sums, axis=0)
        return np.asarray(total / np.linalg.norm(total), np.float32)


def _load_fastembed_encoder(name: str) -> EncodeFunction:
    from fastembed import TextEmbedding

    from connectors.models.model_files import translate_download_errors

    if name.lower() not in {supported["model"].lower() for supported in TextEmbedding.list_supported_models()}:
        raise InputError(f"The embedding model {name} is not one that fastembed supports; check embeddings.model.")
    with translate_download_errors(name) as cache_directory:
        model = TextEmbedding(name, cache_dir=str(cache_directory), threads=1)
    return partial(_encode_in_parallel, lambda text: np.asarray(next(iter(model.embed(text))), np.float32))


def _encode_in_parallel(encode_text: Callable[[str], Vectors], texts: Sequence[str]) -> list[Vectors]:
    if len(texts) == 1:
        return [encode_text(texts[0])]
    # One pool per call: in a shared pool, interactive requests would queue behind large background batches.
    with ThreadPoolExecutor(CPU_COUNT) as pool:
        return list(pool.map(encode_text, texts))


def _create_endpoint_encoder(settings: EmbeddingSettings) -> EncodeFunction:
    from openai import APIConnectionError, APIStatusError, OpenAI, OpenAIError

    key = settings.api_key.get_secret_value() if settings.api_key else "none"
    client = OpenAI(base_url=settings.base_url, api_key=key, timeout=ENDPOINT_TIMEOUT_SECONDS)
    remedy = "check embeddings.base_url, embeddings.model and embeddings.api_key."

    def request_vectors(texts: Sequence[str]) -> list[Vectors]:
        try:
            items = client.embeddings.create(model=settings.model, input=list(texts)).data
        except APIStatusError as error:
            headers = error.response.headers
            raise create_status_error("The embeddings endpoint", error.status_code, headers, remedy) from None
        except APIConnectionError:
            message = "The embeddings endpoint cannot be reached; try again later."
            raise ServiceUnavailableError(message, admin_detail="Check embeddings.base_url and the server.") from None
        except (OpenAIError, ValueError, AttributeError) as error:
            raise InputError(f"The embeddings endpoint gave no usable answer; {remedy}") from error
        if len(items) != len(texts):
            raise InputError(f"The embeddings endpoint sent {len(items)} vectors for {len(texts)} texts; {remedy}")
        return [np.asarray(item.embedding, np.float32) for item in items]

    return lambda texts: [
        vector
        for start in range(0, len(texts), TEXTS_PER_REQUEST)
        for vector in request_vectors(texts[start : start + TEXTS_PER_REQUEST])
    ]
