"""Repairs the search index and deletes expired bookkeeping rows."""

import time

from sqlalchemy import delete, select, text

from bot.core.job_context import JobContext
from bot.services import tracing
from bot.services.release.stories import cache_wording_checks
from bot.store.revisions import load_latest_revision
from bot.store.tables import HeartbeatRow, JobRow, ModelReplyRow, SourceRow, TokenUsageRow

SECONDS_PER_DAY = 86400
# Embedding a large site takes hours, so it runs in time slices that let other jobs and a shutdown proceed.
EMBED_TIME_SLICE_SECONDS = 10
CHUNKS_PER_BATCH = 64


def repair_index(context: JobContext, _: str = "") -> None:
    """Synchronise the search index with the database."""
    services = context.services
    sources = {row.id: row for row in services.database.fetch_all(select(SourceRow).where(SourceRow.kind != "story"))}
    indexed = services.index.get_versions()
    for source_id in indexed.keys() - sources.keys():
        if not services.database.get(SourceRow, source_id):
            services.index.remove(source_id)
    for source in sources.values():
        if indexed.get(source.id) != source.version and (
            document := load_latest_revision(services.database, source.id)
        ):
            services.index.put(document, page=source.page_id, space=source.space, embed=False)
    deadline = time.monotonic() + EMBED_TIME_SLICE_SECONDS
    while services.index.embed_missing(CHUNKS_PER_BATCH):
        if time.monotonic() > deadline:
            services.inbox.add("index", cause="more to embed")
            context.add_note("Embedding goes on; keyword search already works.")
            return
    for project in services.projects:
        # Warm the project cache for the next event.
        with context.open_project(project) as view:
            view.backlog.get_project_stories(project, services.get_story_settings(view.pairing))
        cache_wording_checks(services, view.pairing)
    context.add_note("The index is complete.")


def delete_expired_rows(context: JobContext, _: str = "") -> None:
    services = context.services
    cutoff = time.time() - services.settings.keep_days * SECONDS_PER_DAY
    services.database.execute(
        delete(JobRow).where(JobRow.state.in_(("done", "merged", "retried")), JobRow.received < cutoff),
        delete(ModelReplyRow).where(ModelReplyRow.created < cutoff),
        delete(TokenUsageRow).where(TokenUsageRow.created < cutoff),
        delete(HeartbeatRow).where(HeartbeatRow.seen < cutoff),
    )
    if services.database.is_sqlite:
        services.database.execute(text("PRAGMA wal_checkpoint(TRUNCATE)"))
    if context.model:
        tracing.queue_model_reviews(services)
    context.add_note(f"Removed finished jobs and cached replies older than {services.settings.keep_days} days.")
