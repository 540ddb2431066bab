"""Run a sync in this process, or delegate it to a running worker and poll its progress."""

import time
from collections.abc import Callable
from contextlib import closing

from bot.cli.context import CliContext
from bot.core.job_context import JobContext
from bot.core.services import Services
from bot.services import sync, tool_sync
from bot.store.heartbeats import get_live_workers
from bot.store.tables import JobRow
from config.errors import InputError
from connectors.atlassian.errors import SiteError

POLL_INTERVAL_SECONDS = 0.3


def sync_with_progress(cli_context: CliContext) -> str:
    with closing(Services(cli_context.settings)) as services, cli_context.show_progress("Loading") as report_progress:

        def show_progress(text: str) -> None:
            fraction, _, subject = text.partition(" ")
            completed_count, _, total_count = fraction.partition("/")
            report_progress(int(completed_count), int(total_count), f"Loading {subject}")

        if get_live_workers(services.database, services.settings):
            return _delegate_sync_to_worker(services, show_progress)
        context = JobContext(services)
        try:
            sync.run_sync(context, progress=show_progress)
            for project in services.projects:
                tool_sync.sync_tests(context, project, show_progress)
        except SiteError as error:
            raise InputError(f"{error} Run the command again to go on from here.") from error
        return f"{' '.join(context.notes)} Nothing was posted. Next: `storytrace serve`."


def _delegate_sync_to_worker(services: Services, show_progress: Callable[[str], None]) -> str:
    job = JobRow(kind="sync", cause="storytrace sync")
    services.database.save(job)
    while (current_job := services.database.get(JobRow, job.id)) and current_job.state in ("waiting", "queued"):
        if not get_live_workers(services.database, services.settings):
            raise InputError("The bot stopped before the sync was done; run the command again.")
        if text := services.database.get_value("sync"):
            show_progress(text)
        time.sleep(POLL_INTERVAL_SECONDS)
    if current_job and current_job.state in ("later", "failed"):
        raise InputError(current_job.outcome)
    return f"The running bot did the sync. {current_job.outcome if current_job else ''}"
