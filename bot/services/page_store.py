"""Stores a page and its attachments: revisions, search index entries and the tests in their tables."""

import time
from dataclasses import replace

from sqlalchemy import select, update

from bot.core.access_tracking import queue_citing_tickets
from bot.core.job_context import JobContext
from bot.core.services import Services
from bot.services import hiding, reparsing
from bot.services.attachments import read_attachment
from bot.store.access_problems import set_read_errors
from bot.store.items import replace_tests
from bot.store.revisions import add_revision, load_revision
from bot.store.tables import SourceRow
from config.errors import InputError
from connectors.atlassian.errors import SiteError
from connectors.atlassian.records import Ancestry, Attachment, Page
from connectors.document import Document
from connectors.files.documents import is_readable
from connectors.files.embedded_tests import extract_tests_from_document


def store_page(
    context: JobContext, page: Page, space: str, ancestry: Ancestry, *, embed: bool = True
) -> list[SourceRow]:
    """Return the sources of the page and its attachments. `space` is the space's key in the settings."""
    services = context.services
    _store_access(context, page.id, space, ancestry)
    stored_sources = {
        row.id: row for row in services.database.unfiltered.fetch_all(select(SourceRow).filter_by(page_id=page.id))
    }
    attachments = services.confluence.list_attachments(page.id)
    page_source = stored_sources.get(page.id) or SourceRow(id=page.id, kind="page", revision=0, assessed=0)
    page_source.editor = page.author.id
    if page_source.revision:
        reparsing.reparse_page(services, page_source)
    errors = [page.read_error] if page.read_error else []
    document: Document | None = _add_image_versions(page.document, attachments)
    if page.read_error:
        document = None if page_source.revision else replace(page.document, notes=(page.read_error,))
    documents = [(page_source, document)]
    for attachment in filter(lambda file: is_readable(file.name), attachments):
        key = f"{page.id}/{attachment.id}"
        source = stored_sources.get(key) or SourceRow(id=key, kind="attachment", revision=0, assessed=0)
        source.editor = attachment.author
        try:
            documents.append((source, _load_attachment_document(context, page, attachment, source)))
        except SiteError as error:
            errors.append(f"Attachment {attachment.id} could not be downloaded: {error}")
            documents.append((source, None))
    hiding.hide_sources(services, stored_sources.keys() - {source.id for source, _ in documents})
    for error_text in errors:
        context.add_note(error_text)
    set_read_errors(services.database, f"page:{page.id}", errors)

    sources: list[SourceRow] = []
    # The page is saved last, so that an interrupted load does not treat it as complete.
    for source, document in reversed(documents):
        if document is None and not source.revision:
            continue
        source.page_id, source.space = page.id, space
        source.ancestors, source.restricted = ancestry.ancestors, ancestry.restricted
        # The last readable text stays, so that a failed read does not look like the removal of every rule.
        _store_source(context, source, document or load_revision(services.database, source.id, source.revision), embed)
        sources.insert(0, source)
    return sources


def _store_access(context: JobContext, page_id: str, space: str, ancestry: Ancestry) -> None:
    """Record a restriction or move before anything that may fail, so that retractions never wait."""
    services = context.services
    page_source = services.database.unfiltered.get(SourceRow, page_id)
    access: dict[str, object] = {"space": space, "ancestors": ancestry.ancestors, "restricted": ancestry.restricted}
    if ancestry.restricted:
        context.add_note("The page has a view restriction, so no ticket is told about it.")
    if page_source is None:
        return
    access["restricted_since"] = (page_source.restricted_since or time.time()) if ancestry.restricted else None
    if any(getattr(page_source, name) != value for name, value in access.items()):
        services.database.execute(update(SourceRow).filter_by(page_id=page_id).values(access))
        queue_citing_tickets(services, f"page:{page_id}")
        hiding.recheck_descendants(services, page_id)
        services.inbox.add(
            "trace", [f"page:{page_id}"], cause="page moved", debounce_seconds=services.settings.quiet_seconds
        )
        if page_source.restricted_since and not ancestry.restricted:
            hiding.replay_edits_for_page_tests(services, page_id, page_source.restricted_since)


def _store_source(context: JobContext, source: SourceRow, document: Document, embed: bool) -> None:
    services = context.services
    hidden_since, source.hidden_since = source.hidden_since, None
    if document.notes:
        context.add_note(f"Parts of {source.kind} {source.id} could not be read.")
    store_tests(services, source, document)
    if add_revision(services.database, source, document) or hidden_since:
        services.inbox.add(
            "trace", [f"page:{source.page_id}"], cause="page changed", debounce_seconds=services.settings.quiet_seconds
        )
        if hidden_since:
            hiding.replay_edits_for_page_tests(services, source.page_id, hidden_since)
        queue_citing_tickets(services, f"page:{source.page_id}")
    services.index.put(document, page=source.page_id, space=source.space, embed=embed)


def _load_attachment_document(context: JobContext, page: Page, attachment: Attachment, source: SourceRow) -> Document:
    if source.revision:
        reparsing.reparse_attachment(context.services, source, attachment)
    stored = load_revision(context.services.database, source.id, source.revision)
    # Format 1 stored a refused download as a note on the version that it failed to read.
    if stored.version == attachment.version and not any("download" in note for note in stored.notes):
        return stored
    try:
        document = read_attachment(attachment, context.services.confluence.download_attachment)
    except InputError as error:
        # The last readable text stays, so that a broken upload does not look like the removal of every rule.
        document = replace(stored, notes=(str(error),))
    return replace(document, id=source.id, title=attachment.name, version=attachment.version, url=page.url)


def _add_image_versions(document: Document, attachments: list[Attachment]) -> Document:
    """Append attachment versions to image names, because uploading a new version does not change the page's markup."""
    versions = {attachment.name: f"{attachment.name}#{attachment.version}" for attachment in attachments}
    return reparsing.replace_image_names(document, versions)


def store_tests(services: Services, source: SourceRow, document: Document) -> None:
    tests = extract_tests_from_document(document)
    with services.database.begin_transaction() as session:
        for pairing in services.settings.pairings:
            # An update for such a test quotes it on a ticket.
            usable = tests if pairing.may_quote and source.space in pairing.spaces else []
            replace_tests(session, pairing.project, f"source:{source.id}", usable, page_id=source.page_id)
