"""Qdrant is down or a model cannot be downloaded: the work is retried, and no output names a server path."""

import re
from pathlib import Path

import pytest
import requests
from flask import Flask, request

from benchmarks.fake_servers import create_fake_qdrant_app
from bot.core.services import Services
from bot.lifecycle import run_bot
from bot.web.server import BackgroundServer
from config.errors import InputError, ServiceUnavailableError
from connectors.models.embeddings import Embedder
from connectors.models.model_files import fetch_model_file
from connectors.vectors.server import connect_store, create_client
from connectors.vectors.store import PointFilter
from tests.bot.console.console_client import PASSWORD, ConsoleClient
from tests.bot.library_project import populate_site
from tests.bot.macro.macro_client import MacroClient, start_with_macro

QUESTION = "How long does a loan last?"


@pytest.fixture
def qdrant():
    """A loopback Qdrant that answers the next requests with the (status, headers) in `failures`."""
    app, failures = create_fake_qdrant_app(), []

    @app.before_request
    def inject_failure():
        return ({"status": {"error": request.url}}, *failures.pop(0)) if failures else None

    server = BackgroundServer(app)
    server.failures = failures
    yield server
    server.stop()


def block_downloads(monkeypatch, cache_directory):
    def refuse_download(model, name, revision, cache_dir):
        raise OSError(f"Cannot write to {cache_dir}")

    monkeypatch.setattr("connectors.models.model_files.get_cache_directory", lambda _: cache_directory)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", refuse_download)


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("https://qdrant.example", "https://qdrant.example:443"),
        ("https://qdrant.example:6333", "https://qdrant.example:6333"),
        ("http://qdrant.example", "http://qdrant.example:6333"),
    ],
)
def test_the_default_port_follows_the_scheme(url, expected):
    assert create_client(url, None).http.client.host.rstrip("/") == expected  # sends no request


@pytest.mark.parametrize(
    ("status", "headers", "retry_after"),
    [
        (429, {"Retry-After": "7"}, 7),
        (429, {"Retry-After": "Fri, 31 Dec 1999 23:59:59 GMT"}, None),
        (429, {}, None),
        (503, {"Retry-After": "9"}, 9),
        (500, {}, None),
    ],
)
def test_an_overloaded_qdrant_is_an_outage_also_during_setup(qdrant, status, headers, retry_after):
    store = connect_store(qdrant.url, None)
    qdrant.failures += [(status, headers)] * 2
    store.prepare_collection("signature", 2)
    with pytest.raises(ServiceUnavailableError, match=f"answered {status}") as raised:
        store.list_ids(PointFilter())
    assert raised.value.retry_after == retry_after and "127.0.0.1" not in str(raised.value)
    assert store.list_ids(PointFilter()) == []


def test_a_wrong_qdrant_key_is_bad_input_at_start(qdrant):
    qdrant.failures.append((403, {}))
    with pytest.raises(InputError, match="API key"):
        connect_store(qdrant.url, None).prepare_collection("signature", 2)


def test_a_bot_started_during_a_qdrant_outage_recovers(cloud_bot, qdrant):
    populate_site(cloud_bot.site)
    qdrant.failures += [(503, {})] * 4
    cloud_bot.start(allow_failures=True, qdrant_url=qdrant.url)
    assert not qdrant.failures and not cloud_bot.get_jobs(state="failed")
    assert "A loan lasts 21 days." in cloud_bot.send_command("LIB-2", f"ask {QUESTION}")


def test_a_failed_download_shows_no_path(cloud_bot, monkeypatch, tmp_path, caplog):
    bot, page_id = cloud_bot, populate_site(cloud_bot.site)
    admin = ConsoleClient(start_with_macro(bot, console_password=PASSWORD).client)
    admin.sign_in()
    block_downloads(monkeypatch, tmp_path / "private-cache")
    monkeypatch.setattr(
        bot.services.embedder, "embed", lambda _: fetch_model_file("some/embedder", "abc", "model.onnx")
    )

    visitor = MacroClient(bot, "ann", page_id)
    visitor.submit("questions", {"question": QUESTION})
    shown = [visitor.get_result().text, admin.submit_form(admin.get_page("/tools/ask"), "Ask", question=QUESTION).text]
    assert all("could not be downloaded" in text for text in shown)
    bot.site.add_comment("LIB-2", f"storytrace ask {QUESTION}")
    bot.run_pending_jobs(allow_failures=True)
    assert re.search("could not be downloaded|ModelNotDownloaded", bot.dump_database())
    assert "private-cache" not in str([shown, bot.get_bot_comments("LIB-2"), bot.dump_database(), caplog.text])


def test_the_command_line_names_the_cache_directory(storytrace, monkeypatch, tmp_path):
    Path("loans.md").write_text("A loan lasts 21 days.")
    block_downloads(monkeypatch, tmp_path / "private-cache")
    monkeypatch.setattr(Embedder, "embed", lambda *_: fetch_model_file("some/embedder", "abc", "model.onnx"))
    result = storytrace("ask", "loans.md", QUESTION)
    assert result.status == 2 and "private-cache" in result.err


def test_the_bot_starts_while_the_embeddings_endpoint_is_down(cloud_bot):
    app, is_down = Flask(__name__), True

    @app.post("/embeddings")
    def create_embeddings():
        vectors = [{"embedding": [3, 4]} for _ in request.json["input"]]
        return ({}, 503, {"X-Should-Retry": "false"}) if is_down else {"data": vectors}

    endpoint = BackgroundServer(app)
    services = Services(cloud_bot.build_settings(embeddings={"model": "m", "base_url": endpoint.url}))
    with run_bot(services) as url:
        assert requests.get(f"{url}/metrics", timeout=10).status_code < 500
        is_down = False
        assert services.index.get_versions() == {}
    endpoint.stop()


def test_doctor_names_the_cache_directory(storytrace, monkeypatch, tmp_path):
    block_downloads(monkeypatch, tmp_path / "private-cache")
    monkeypatch.setattr(Embedder, "embed", lambda *_: fetch_model_file("some/embedder", "abc", "model.onnx"))
    assert "private-cache" in storytrace("doctor", "--json").out
