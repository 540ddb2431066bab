"""Run the bot as subprocesses against a fake Atlassian server."""

import json
import os
import socket
import subprocess
import sys
import time
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path

import requests
from pydantic import SecretStr
from pydantic_core import to_jsonable_python
from sqlalchemy import create_engine, func, make_url, select, text

from bot.store.database import Database
from bot.store.tables import JobRow
from config.settings import Settings, load_settings

CLI_COMMAND = [sys.executable, "-c", "from bot.cli.main import main; main()"]
REPOSITORY_ROOT = Path(__file__).parent.parent


class Installation:
    """The processes of one bot, configured through environment variables."""

    def __init__(self, site, home, pairings, **settings):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        self.url, self.home, self.processes = f"http://127.0.0.1:{port}", Path(home), {}
        sites = {
            "jira": site.get_jira_settings().model_dump(),
            "confluence": site.get_confluence_settings().model_dump(),
        }
        values = {"home": str(home), "port": port, "pairings": pairings, **sites, **settings}
        for site_values in sites.values():
            site_values |= {name: site_values[name].get_secret_value() for name in ("token", "webhook_secret")}
        excluded_prefixes = ("STORYTRACE_", "OPENAI_", "DATABASE_URL", "QDRANT_URL", "PORT")
        self.environment = {name: value for name, value in os.environ.items() if not name.startswith(excluded_prefixes)}
        self.environment |= {"PYTHONPATH": str(REPOSITORY_ROOT), "NO_PROXY": "127.0.0.1"}
        for name, value in to_jsonable_python(values).items():
            if value is not None:
                self.environment[f"STORYTRACE_{name.upper()}"] = value if isinstance(value, str) else json.dumps(value)
        url = settings.get("database_url")
        self.database = Database(Settings.model_construct(home=self.home, database_url=url and SecretStr(url)))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for name in list(self.processes):
            self.kill_process(name)
        self.database.engine.dispose()

    def start_process(self, name, *arguments):
        with (self.home / f"{name}.log").open("a") as log:
            self.processes[name] = subprocess.Popen(
                [*CLI_COMMAND, *arguments], env=self.environment, cwd=self.home, stdout=log, stderr=log
            )

    def run_command(self, *arguments):
        return subprocess.run(
            [*CLI_COMMAND, *arguments], env=self.environment, cwd=self.home, capture_output=True, text=True
        )

    def kill_process(self, name):
        process = self.processes.pop(name)
        process.kill()
        process.wait()

    def read_logs(self):
        return "".join(path.read_text() for path in self.home.glob("*.log"))

    def is_healthy(self):
        with suppress(requests.RequestException):
            return requests.get(f"{self.url}/healthz", timeout=2).ok
        return False

    def count_pending_jobs(self, kinds=("ticket", "page", "sync", "tests")):
        """Count the jobs of `kinds` that are due, running or awaiting a retry, except those deferred for the model."""
        is_pending = JobRow.state.in_(("waiting", "queued")) | ((JobRow.state == "later") & (JobRow.attempts > 0))
        return self.database.fetch_first(
            select(func.count()).select_from(JobRow).where(is_pending, JobRow.kind.in_(kinds))
        )

    def wait_until(self, condition, timeout_seconds=300, interval_seconds=0.05):
        deadline = time.monotonic() + timeout_seconds
        while not condition():
            exited_processes = [name for name, process in self.processes.items() if process.poll() is not None]
            if exited_processes or time.monotonic() > deadline:
                raise TimeoutError(
                    f"Condition not met; exited processes: {exited_processes}\n{self.read_logs()[-3000:]}"
                )
            time.sleep(interval_seconds)

    def wait_until_loaded(self, timeout_seconds=300):
        self.wait_until(
            lambda: self.is_healthy() and self.database.get_value("polled") and not self.count_pending_jobs(),
            timeout_seconds,
        )


def get_model_settings():
    """Return the configured model as settings for an `Installation`, which ignores the environment."""
    if not (model := load_settings().language_model):
        return {}
    api_key = model.api_key and model.api_key.get_secret_value()
    return {"model": model.name, "llm": model.model_dump(exclude={"name"}, exclude_none=True) | {"api_key": api_key}}


@contextmanager
def create_temporary_database(server_url):
    """Yield the URL of a temporary PostgreSQL database on `server_url`, or None (SQLite) if that is unset."""
    if not server_url:
        yield None
        return
    url, name = make_url(server_url), f"scratch_{uuid.uuid4().hex}"
    engine = create_engine(url.set(drivername="postgresql+psycopg"), isolation_level="AUTOCOMMIT")
    with engine.connect() as connection:
        connection.execute(text(f"CREATE DATABASE {name}"))
        try:
            yield url.set(database=name).render_as_string(hide_password=False)
        finally:
            connection.execute(text(f"DROP DATABASE {name} WITH (FORCE)"))
    engine.dispose()
