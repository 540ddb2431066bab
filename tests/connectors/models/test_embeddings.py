import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest

from config.errors import InputError, ServiceUnavailableError
from config.models import EmbeddingSettings
from connectors.models.embeddings import Embedder


@pytest.fixture
def endpoint(tmp_path):
    """Yield a factory for an embedder whose server responds with `reply(texts)`, a (status, body) pair."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            status, body = server.reply(json.loads(self.rfile.read(int(self.headers["Content-Length"])))["input"])
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Retry-After", "7")
            self.send_header("X-Should-Retry", "false")  # skips the client's own retries and their delays
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

    def create_embedder(reply):
        server.reply = reply
        return Embedder(EmbeddingSettings(model="m", base_url=f"http://127.0.0.1:{server.server_port}"), tmp_path / "v")

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield create_embedder
        server.shutdown()


def test_embedding_is_independent_of_batch_and_text_is_not_truncated(tmp_path):
    single_vectors = Embedder(cache=tmp_path / "a").embed(["A red bike."])
    dense = "a-" * 280
    batch_vectors = Embedder(cache=tmp_path / "b").embed(["A red bike.", dense + "bike", dense + "volcano"])
    assert np.allclose(single_vectors[0], batch_vectors[0], atol=1e-3) and not np.allclose(
        batch_vectors[1], batch_vectors[2]
    )


def test_an_endpoint_gets_small_batches_and_each_text_once(endpoint):
    sizes = []
    embedder = endpoint(
        lambda texts: sizes.append(len(texts)) or (200, {"data": [{"embedding": [3, 4]} for _ in texts]})
    )
    for _ in range(2):
        assert np.allclose(embedder.embed([str(n) for n in range(40)]), [0.6, 0.8])
    assert sizes == [32, 8]


def test_a_huge_text_is_embedded_by_its_start_and_again_after_the_cache_is_cleared(endpoint):
    sent = []
    embedder = endpoint(lambda texts: sent.extend(texts) or (200, {"data": [{"embedding": [3, 4]} for _ in texts]}))
    embedder.embed(["log line " * 100_000])
    assert 9_000 < sum(map(len, sent)) <= 10_000
    chunk_count = len(sent)
    embedder.clear_cache()
    embedder.embed(["log line " * 100_000])
    assert len(sent) == 2 * chunk_count


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ((401, {}), "answered 401"),
        ((200, {}), "no usable answer"),
        ((200, {"data": [{"embedding": [1]}]}), "1 vectors for 2"),
    ],
)
def test_endpoint_errors_name_their_cause(endpoint, reply, cause):
    with pytest.raises(InputError, match=cause):
        endpoint(lambda _: reply).embed(["a", "b"])


@pytest.mark.parametrize("status", [429, 500, 503])
def test_an_overloaded_endpoint_is_an_outage_and_a_retry_succeeds(endpoint, status):
    replies = iter([(status, {}), (200, {"data": [{"embedding": [3, 4]}]})])
    embedder = endpoint(lambda _: next(replies))
    with pytest.raises(ServiceUnavailableError, match=f"answered {status}") as raised:
        embedder.embed(["a"])
    assert raised.value.retry_after == 7
    assert np.allclose(embedder.embed(["a"]), [0.6, 0.8])


def test_an_unreachable_endpoint_is_an_outage(tmp_path):
    with socket.socket() as refusing_socket:
        refusing_socket.bind(("127.0.0.1", 0))
        settings = EmbeddingSettings(model="m", base_url=f"http://127.0.0.1:{refusing_socket.getsockname()[1]}")
        with pytest.raises(ServiceUnavailableError, match="cannot be reached") as raised:
            Embedder(settings, tmp_path / "v").embed(["a"])
    assert "127.0.0.1" not in str(raised.value)


def test_an_unknown_model_is_named(tmp_path):
    with pytest.raises(InputError, match="no-such-model"):
        Embedder(EmbeddingSettings(model="no-such-model"), tmp_path / "v").embed(["a"])
