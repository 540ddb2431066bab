import gc
import json
import os

import pytest
from hypothesis import settings

from benchmarks.data import DATA_DIRECTORY

SHARED_DIRECTORY = DATA_DIRECTORY.parent

pytest_plugins = ["tests.fast_database", "tests.site", "tests.running_bot", "tests.browser", "tests.variants"]

# By default, the collector rescans the imported modules and API specs many times a minute.
gc.set_threshold(50_000, 20, 100)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.skipped and os.environ.get("FAIL_ON_SKIP"):
        report.outcome = "failed"
    return report


@pytest.fixture(autouse=True)
def clean_environment(monkeypatch, tmp_path):
    """Isolate each test from the developer's settings, model and data."""
    for name in list(os.environ):
        if name.startswith(("STORYTRACE_", "OPENAI_")) or name in ("DATABASE_URL", "QDRANT_URL", "PORT"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("STORYTRACE_HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def shared():
    if not (SHARED_DIRECTORY / "atlassian").is_dir():
        pytest.skip("Atlassian's specs and the public data are not beside the checkout; see docs/contributing.md")
    return SHARED_DIRECTORY


@pytest.fixture(scope="session")
def embedder():
    from connectors.models.embeddings import Embedder

    return Embedder()


@pytest.fixture
def storytrace(monkeypatch, capsys):
    """Run the CLI in this process. The result has .status, .out, .err and, with --json, .json."""
    from types import SimpleNamespace

    from bot.cli.main import main

    def run(*arguments):
        monkeypatch.setattr("sys.argv", ["storytrace", *map(str, arguments)])
        with pytest.raises(SystemExit) as raised:
            main()
        out, err = capsys.readouterr()
        parsed = json.loads(out) if "--json" in arguments and not raised.value.code else None
        return SimpleNamespace(status=raised.value.code or 0, out=out, err=err, json=parsed)

    return run
