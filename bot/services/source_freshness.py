"""Detects edits that the bot has not assessed yet, which may make a proposal stale."""

from collections.abc import Collection, Mapping

from sqlalchemy import select

from bot.comments.disclosure import get_cited_ids
from bot.core.services import Services
from bot.services.issue_store import compute_text_digest
from bot.store.tables import ItemRow, SourceRow
from connectors.atlassian.records import Issue


def queue_unassessed_sources(services: Services, cited: Collection[str], issues: Mapping[str, Issue]) -> bool:
    """Queue a job for each of the `cited` sources that has an unassessed edit, and return whether there is one.

    `issues` are the cited issues by id, as just fetched.
    """
    source_ids = [*get_cited_ids(cited, "page"), *cited]  # a story's source id is "issue:10001"
    sources = services.database.fetch_all(select(SourceRow).where(SourceRow.id.in_(source_ids)))
    edited = [source for source in sources if _has_unassessed_edit(services, source, issues)]
    for source in edited:
        item = source.page_id or source.id.removeprefix("issue:")
        services.inbox.add("page" if source.page_id else "ticket", [item], cause="found edited")
    return bool(edited)


def _has_unassessed_edit(services: Services, source: SourceRow, issues: Mapping[str, Issue]) -> bool:
    """Ask the site, because an edit's event is debounced and may be lost."""
    if source.kind == "story":
        issue = issues[source.id.removeprefix("issue:")]
        stored = services.database.fetch_first(select(ItemRow.ticket).filter_by(origin=source.id))
        return bool(stored and compute_text_digest(issue.ticket) != compute_text_digest(stored))
    if source.assessed < source.revision:
        return True
    if source.kind == "attachment":
        files = services.confluence.list_attachments(source.page_id)
        return all((f"{source.page_id}/{file.id}", file.version) != (source.id, source.version) for file in files)
    page = services.confluence.get_page(source.id)
    return page is None or (not page.read_error and str(page.version) != source.version)
