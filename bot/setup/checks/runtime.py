"""Check the database, index, workers, jobs and webhooks without interfering with a running bot."""

import os
import shutil
import time
import warnings
from collections.abc import Iterator
from datetime import UTC, datetime

import requests
from sqlalchemy import ColumnElement, func, select
from sqlalchemy.exc import SQLAlchemyError

from bot.setup.checks.access import check_access
from bot.setup.checks.result import CheckResult, build_failure
from bot.store.database import Database
from bot.store.heartbeats import get_live_workers
from bot.store.tables import JobRow
from config.errors import InputError
from config.settings import Settings

REQUEST_TIMEOUT_SECONDS = 10
MIN_FREE_DISK_BYTES = 500 * 2**20
# Polling reports an edit again for some minutes after its webhook, and Jira Cloud may deliver 15 minutes late.
MAX_WEBHOOK_LAG_SECONDS = 3600
# A longer wait for a free worker produces a warning.
MAX_QUEUE_DELAY_SECONDS = 1800
START_BOT_FIX = "Start it with `storytrace serve`."


def check_runtime(settings: Settings) -> Iterator[CheckResult]:
    try:
        database = Database(settings)
    except (InputError, OSError) as error:
        yield build_failure("database", error, f"Check DATABASE_URL, and that this user may write to {settings.home}.")
        return
    except SQLAlchemyError as error:
        yield _build_database_failure(error)
        return
    try:
        yield _check_database(database, settings)
        is_running = bool(get_live_workers(database, settings))
        yield _check_index(database, settings)
        yield _check_workers(database, settings)
        yield _check_jobs(database)
        yield from check_access(database, settings)
        yield _check_public_url(settings, is_running)
        yield _check_webhooks(database, settings, "Jira", "ticket")
        if settings.spaces:
            yield _check_webhooks(database, settings, "Confluence", "page")
    except SQLAlchemyError as error:
        yield _build_database_failure(error)
    finally:
        database.engine.dispose()


def _build_database_failure(error: SQLAlchemyError) -> CheckResult:
    fix = "Free disk space and check the user's rights. If it is damaged, run `storytrace restore FILE --force`."
    return CheckResult("database", "failed", f"It cannot be used: {getattr(error, 'orig', type(error).__name__)}.", fix)


def _check_database(database: Database, settings: Settings) -> CheckResult:
    database.set_value("checked", time.time())
    if (free_bytes := shutil.disk_usage(settings.home).free) < MIN_FREE_DISK_BYTES:
        detail = f"Only {free_bytes // 2**20} MB are free in {settings.home}."
        return CheckResult("database", "warning", detail, "Free some space; on a full disk, events are refused.")
    location = f"SQLite in {settings.home}" if database.is_sqlite else f"PostgreSQL at {database.url.host}"
    return CheckResult("database", "ok", f"{location} can be read and written.")


def _check_index(database: Database, settings: Settings) -> CheckResult:
    """Check the index by the outcome of its last job, since only one process can open the embedded index."""
    name, index_directory = "index", settings.home / "index"
    if settings.qdrant_url and not _is_qdrant_reachable(settings):
        fix = "Check QDRANT_URL and QDRANT_API_KEY, and that the server runs."
        return CheckResult(name, "failed", "The Qdrant server cannot be reached, or refuses the key.", fix)
    if not settings.qdrant_url and index_directory.exists() and not os.access(index_directory, os.W_OK):
        return CheckResult(
            name, "failed", f"{index_directory} cannot be written.", "Give it to the user who runs the bot."
        )
    last_job = _find_latest_job(database, (JobRow.kind == "index") & (JobRow.attempts > 0))
    if last_job and last_job.state in ("later", "failed"):
        index_location = "its collection in Qdrant" if settings.qdrant_url else index_directory
        fix = f"If that does not pass, stop the bot, delete {index_location} and start it: the index is rebuilt."
        return CheckResult(name, "failed", f"Updating it failed: {last_job.outcome}", fix)
    if last_job is None or not (settings.qdrant_url or index_directory.exists()):
        return CheckResult(name, "ok", "It is built when the bot starts.")
    return CheckResult(name, "ok", f"{_format_timestamp(last_job.finished or last_job.received)}: {last_job.outcome}")


def _is_qdrant_reachable(settings: Settings) -> bool:
    from qdrant_client.common.client_exceptions import QdrantException
    from qdrant_client.http.exceptions import ApiException

    from connectors.vectors.server import create_client

    api_key = settings.qdrant_api_key.get_secret_value() if settings.qdrant_api_key else None
    try:
        with warnings.catch_warnings(action="ignore"):  # an API key over HTTP is normal within one host
            client = create_client(settings.qdrant_url or "", api_key, REQUEST_TIMEOUT_SECONDS)
        client.get_collections()
    except (ApiException, QdrantException, InputError, ValueError):
        return False
    return True


def _check_workers(database: Database, settings: Settings) -> CheckResult:
    name, worker_count = "workers", len(get_live_workers(database, settings))
    if not worker_count and not _find_latest_job(database, JobRow.cause == "start"):
        return CheckResult(name, "warning", "The bot has not been started yet.", START_BOT_FIX)
    if not worker_count:
        fix = "Start `storytrace serve`, or `storytrace worker` beside `serve --no-jobs`."
        return CheckResult(name, "failed", "None is running, so events wait.", fix)
    is_pending_event = JobRow.state.in_(("waiting", "queued")) & JobRow.kind.in_(("ticket", "page"))
    delay_seconds = time.time() - (
        database.fetch_first(select(func.min(JobRow.due)).where(is_pending_event)) or time.time()
    )
    if delay_seconds > MAX_QUEUE_DELAY_SECONDS:
        fix = "If that does not shrink, raise parallel_jobs, add a worker or use a faster model."
        return CheckResult(name, "warning", f"{worker_count} running, {delay_seconds / 60:.0f} minutes behind.", fix)
    return CheckResult(name, "ok", f"{worker_count} running.")


def _check_jobs(database: Database) -> CheckResult:
    is_failed, is_retrying = JobRow.state == "failed", (JobRow.state == "later") & (JobRow.attempts > 0)
    fix = "Remove that cause. The console lists the jobs and can retry them."
    if last_job := _find_latest_job(database, is_failed):
        job_count = database.count(select(JobRow.id).where(is_failed))
        detail = f"{job_count} failed permanently. The last: {_describe_job(last_job)}"
        return CheckResult("jobs", "failed", detail, fix)
    if last_job := _find_latest_job(database, is_retrying):
        job_count = database.count(select(JobRow.id).where(is_retrying))
        detail = f"{job_count} being retried. The last: {_describe_job(last_job)}"
        return CheckResult("jobs", "warning", detail, fix)
    return CheckResult("jobs", "ok", "None has failed.")


def _check_public_url(settings: Settings, is_running: bool) -> CheckResult:
    name, url = "public_url", settings.public_url.rstrip("/")
    if not url and (settings.macro.forge or settings.macro.oauth):
        return CheckResult(
            name, "failed", "The macro is set up, but this is empty.", "Set it to the bot's https address."
        )
    if not url:
        return CheckResult(name, "ok", "None is set; only webhooks and the macro need one.")
    if settings.require_site().is_cloud and not url.startswith("https://"):
        return CheckResult(name, "failed", "Atlassian Cloud calls only https addresses.", "Put the bot behind TLS.")
    try:
        health = requests.get(f"{url}/healthz", timeout=REQUEST_TIMEOUT_SECONDS, allow_redirects=False).json()
    except requests.RequestException:
        health = None
    if health == {"status": "alive"}:
        return CheckResult(name, "ok", f"The bot answers at {url}.")
    detail = f"The bot does not answer at {url}/healthz, seen from this machine."
    if not is_running:
        return CheckResult(name, "warning", detail, START_BOT_FIX)
    fix = f"Check the name and its certificate, and have the proxy pass requests to {settings.host}:{settings.port}."
    return CheckResult(name, "failed", detail, fix)


def _check_webhooks(database: Database, settings: Settings, product: str, kind: str) -> CheckResult:
    name, site = f"{product.lower()} webhooks", settings.jira if product == "Jira" else settings.confluence
    last_webhook_job = _find_latest_job(database, JobRow.cause.startswith(f"{product} webhook"))
    last_poll_job = _find_latest_job(database, (JobRow.cause == "poll") & (JobRow.kind == kind))
    polling_note = f"Edits are found by polling, every {settings.poll_seconds:g} seconds."
    if not (last_webhook_job or settings.public_url):
        return CheckResult(name, "ok", f"Not in use. {polling_note}")
    fix = f"Compare the address and secret in {product} with public_url and {product.lower()}.webhook_secret."
    if (
        last_webhook_job
        and last_poll_job
        and last_poll_job.received > last_webhook_job.received + MAX_WEBHOOK_LAG_SECONDS
    ):
        detail = (
            f"None has arrived since {_format_timestamp(last_webhook_job.received)}, "
            f"though polling has found later edits."
        )
        return CheckResult(name, "warning", detail, fix)
    if last_webhook_job:
        return CheckResult(name, "ok", f"The last one arrived {_format_timestamp(last_webhook_job.received)}.")
    uses_forge = product == "Confluence" and settings.macro.forge
    if not ((site and site.webhook_secret) or settings.webhook_url_token or uses_forge):
        fix = f"Set {product.lower()}.webhook_secret here and in {product}."
        return CheckResult(name, "warning", f"They are refused, since no secret is set. {polling_note}", fix)
    # Polling also enqueues page versions that were already processed, so only a ticket proves a missed webhook.
    if last_poll_job and kind == "ticket":
        return CheckResult(name, "failed", "None has arrived, though polling has found edits.", fix)
    return CheckResult(
        name, "warning", f"None has arrived yet. {polling_note}", f"Edit a {kind} while the bot runs. {fix}"
    )


def _find_latest_job(database: Database, condition: ColumnElement[bool]) -> JobRow | None:
    return database.fetch_first(select(JobRow).where(condition).order_by(JobRow.id.desc()))


def _describe_job(job: JobRow) -> str:
    return f"{job.kind} {job.subject or job.item}".strip() + f": {job.outcome}"


def _format_timestamp(timestamp: float) -> str:
    return f"{datetime.fromtimestamp(timestamp, UTC):%Y-%m-%d %H:%M} UTC"
