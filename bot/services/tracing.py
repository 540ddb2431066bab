"""Updates the trace links of pages, tickets and projects."""

import time
from collections.abc import Collection, Mapping

from sqlalchemy import ColumnElement, delete, insert, select

from agents.trace import TraceLink, find_explicit_links, trace_documents, trace_stories
from agents.trace.coverage import MIN_COMPETING_SCORE
from agents.trace.matches import find_closest_requirements
from agents.trace.requirements import list_requirements
from agents.trace.verdicts import Verdicts, index_keys_by_digest, judge_requirements
from agents.verification import run_with_fallback
from bot.core.job_context import JobContext
from bot.core.page_retrieval import find_related_pages
from bot.core.project_cache import ProjectView
from bot.core.services import Services
from bot.services.coverage import load_covering_links, load_draft_keys
from bot.services.rules import load_link_corrections, store_rules
from bot.store.revisions import get_page_id, load_revision
from bot.store.tables import ItemRow, LinkRow, LinkVerdictRow, SourceRow, TraceStateRow
from connectors.document import Document
from connectors.models.language_model import LanguageModel
from connectors.records import Ticket

# These limits keep the model's cost independent of the size of the site.
MAX_REVIEWS_PER_DAY, MAX_ITEMS_PER_REVIEW = 10, 90
# An item that scores lower with every requirement of a page is not worth the model's review.
MIN_REVIEWED_SCORE = 0.25
# A page is traced without competing pages, so a match needs a higher score than among many documents.
MIN_PAGE_LINK_SCORE = 0.4
# A job also traces other waiting pages, since a job for each costs more than the tracing. These limits bound its time.
MAX_PAGES_PER_JOB, MAX_BLOCKS_PER_JOB = 200, 1_000


def update_trace_links(context: JobContext, item: str) -> None:
    """Update the links of `item`: "page:42", "issue:10001", "test:KEY-T1", "project:KEY" or "review:42"."""
    kind, _, name = item.partition(":")
    context.subject = f"{'page' if kind == 'review' else kind} {name}"
    if kind == "page":
        _trace_waiting_pages(context, name)
    elif kind == "review":
        _trace_sources(context, _load_documents(context.services, SourceRow.page_id == name), context.model)
    elif kind == "project":
        _trace_project(context, name)
    else:
        _trace_item(context, item)
    context.add_note("Brought the trace links up to date.")


def queue_model_reviews(services: Services) -> None:
    """Queue the linked pages whose last review is oldest. Edits and first loads are traced without the model."""
    page_ids = services.database.fetch_all(
        select(SourceRow.page_id)
        .join(TraceStateRow)
        .where(~SourceRow.restricted, select(LinkRow.id).where(LinkRow.source == SourceRow.id).exists())
        .order_by(TraceStateRow.reviewed_at.nulls_first(), SourceRow.id)
        .limit(MAX_REVIEWS_PER_DAY)
    )
    services.inbox.add("trace", {f"review:{page_id}" for page_id in page_ids}, cause="daily review of links")


def get_known_links(
    services: Services, view: ProjectView, source: SourceRow, old: Document, new: Document
) -> tuple[frozenset[str], frozenset[str]]:
    """Return the keys of the items linked to `source`, and of those that users have unlinked from it."""
    page_corrections = [
        correction for correction in load_link_corrections(services) if correction.document == source.page_id
    ]
    linked = {*find_explicit_links(old, view.items), *find_explicit_links(new, view.items)}
    if source.kind == "story":
        linked.update(services.database.fetch_all(select(LinkRow.item).where(LinkRow.source == new.id)))
    elif verdicts := _load_verdicts(services, [source.id])[source.id]:
        # Of a page's inferred links, only the model's links to the edited requirements are relevant and reliable.
        edited = {entry.digest for entry in list_requirements(old)} - {entry.digest for entry in list_requirements(new)}
        if digests := {item for (digest, item), is_linked in verdicts.items() if is_linked and digest in edited}:
            keys_by_digest = view.items.get_derived(index_keys_by_digest)
            linked.update(key for digest in digests for key in keys_by_digest.get(digest, ()))
    linked |= {correction.item for correction in page_corrections if correction.linked}
    unlinked = frozenset(correction.item for correction in page_corrections if not correction.linked)
    return frozenset(linked - unlinked), unlinked


def _trace_waiting_pages(context: JobContext, page_id: str) -> None:
    """Trace `page_id` and further pages that are due. Their inbox entries are closed only after success."""
    services = context.services
    entries = services.inbox.list_due_entries("trace", "page:", MAX_PAGES_PER_JOB)
    documents: dict[SourceRow, Document] = {}
    traced_items: set[str] = set()
    block_count = 0
    for item in dict.fromkeys([f"page:{page_id}", *(entry.item for entry in entries)]):
        if block_count >= MAX_BLOCKS_PER_JOB:
            break
        page_documents = _load_documents(services, SourceRow.page_id == item.removeprefix("page:"))
        block_count += sum(1 for document in page_documents.values() for _ in document.blocks)
        documents |= page_documents
        traced_items.add(item)
    _trace_sources(context, documents, None)
    traced_items.remove(f"page:{page_id}")
    merged_ids = [entry.id for entry in entries if entry.item in traced_items]
    services.inbox.mark_merged(merged_ids, "Traced together with another page.")


def _load_documents(services: Services, condition: ColumnElement[bool]) -> dict[SourceRow, Document]:
    """Return the current revision of each unrestricted source that meets `condition`."""
    sources = services.database.fetch_all(select(SourceRow).where(condition, ~SourceRow.restricted))
    return {source: load_revision(services.database.unfiltered, source.id, source.revision) for source in sources}


def _trace_sources(context: JobContext, documents: Mapping[SourceRow, Document], model: LanguageModel | None) -> None:
    services = context.services
    notes: tuple[str, ...] = ()
    for pairing in services.settings.pairings:
        if paired := {source: document for source, document in documents.items() if source.space in pairing.spaces}:
            with context.open_project(pairing.project) as view:
                notes += _trace_in_project(context, view, paired, model)
    for note in notes:
        context.add_note(note)
    review = {"reviewed_at": time.time()} if model and not notes else {}
    with services.database.begin_transaction() as session:
        for source in documents:
            session.merge(TraceStateRow(source_id=source.id, revision=source.revision, **review))


def _trace_in_project(
    context: JobContext, view: ProjectView, documents: Mapping[SourceRow, Document], model: LanguageModel | None
) -> tuple[str, ...]:
    """Replace the links and rules of `documents`. Return the notes on a failure of `model`."""
    services, source_ids = context.services, {source.id for source in documents}
    notes: tuple[str, ...] = ()
    for source, document in documents.items() if model else ():
        notes = notes or _store_verdicts(context, view, source, document)
    corrections, verdicts = load_link_corrections(services), _load_verdicts(services, source_ids)
    links = [
        link
        for source, document in documents.items()
        for link in trace_documents([document], view.items, corrections=corrections, verdicts=verdicts[source.id])
    ]
    changed_ids = _replace_links(services, view, LinkRow.source.in_(source_ids), links)
    notes += store_rules(services, view, documents, None if notes else model)
    _update_rules(services, view, changed_ids - source_ids)
    return notes


def _store_verdicts(context: JobContext, view: ProjectView, source: SourceRow, document: Document) -> tuple[str, ...]:
    """Have the model judge the items that are close to `document`, tests first. Return the notes on a failure."""
    database, requirements = context.services.database, list_requirements(document)
    drafts = load_draft_keys(database, view.pairing.project)
    keys = [key for key in view.items.index.ids if key not in drafts]
    matches = find_closest_requirements(requirements, keys, view.items.index, MIN_REVIEWED_SCORE)
    keys = sorted(dict.fromkeys(key for _, key, _ in matches), key=lambda key: key not in view.items.tests)
    known = _load_verdicts(context.services, [source.id])[source.id]
    outcome = run_with_fallback(
        context.model,
        lambda model: (
            judge_requirements(requirements, keys, view.items, model, known, MAX_ITEMS_PER_REVIEW) if model else {}
        ),
    )
    with database.begin_transaction() as session:
        for (digest, item_digest), is_linked in outcome.value.items():
            session.merge(
                LinkVerdictRow(
                    source_id=source.id, requirement_digest=digest, item_digest=item_digest, linked=is_linked
                )
            )
    return outcome.notes


def _load_verdicts(services: Services, source_ids: Collection[str]) -> Mapping[str, Verdicts]:
    """Return the verdicts by source id, with an entry for each of `source_ids`."""
    verdicts: dict[str, dict[tuple[str, str], bool | None]] = {source_id: {} for source_id in source_ids}
    for row in services.database.unfiltered.fetch_all(
        select(LinkVerdictRow).where(LinkVerdictRow.source_id.in_(verdicts))
    ):
        verdicts[row.source_id][row.requirement_digest, row.item_digest] = row.linked
    return verdicts


def _trace_item(context: JobContext, origin: str) -> None:
    services = context.services
    item = services.database.fetch_first(select(ItemRow).where(ItemRow.origin == origin))
    if item and item.project in services.projects:
        context.subject = item.id
        ticket = item.ticket or Ticket(item.id)
        if item.test:  # its steps may be in a tool, and not in the ticket's text
            ticket = Ticket(item.id, item.test.text, remote_links=(*ticket.references, *item.test.references))
        pairing = services.projects[item.project].pairing
        related = find_related_pages(services, pairing, item.issue_id, ticket)
        # A page that names the item, or that the model linked to it, need not match its text.
        linked_ids = select(LinkRow.source).where(LinkRow.item == item.id, LinkRow.origin != "recovered")
        linked = _load_documents(services, SourceRow.id.in_(linked_ids) & SourceRow.space.in_(pairing.spaces))
        documents = list({document.id: document for document in (*related, *linked.values())}.values())
        corrections = load_link_corrections(services)
        verdicts_by_source = _load_verdicts(services, [document.id for document in documents])
        verdicts = {pair: linked for known in verdicts_by_source.values() for pair, linked in known.items()}
        with context.open_project(item.project) as view:
            links = trace_documents(documents, view.items, corrections=corrections, verdicts=verdicts, item_key=item.id)
            links += trace_stories(view.items, item.id)
            outdated = (LinkRow.item == item.id) | (LinkRow.source == item.id)
            _update_rules(services, view, _replace_links(services, view, outdated, links))


def _update_rules(services: Services, view: ProjectView, source_ids: Collection[str]) -> None:
    if source_ids:
        store_rules(services, view, _load_documents(services, SourceRow.id.in_(source_ids)))


def _trace_project(context: JobContext, project: str) -> None:
    if project in context.services.projects:
        with context.open_project(project) as view:
            links = trace_stories(view.items)
        _replace_links(context.services, view, LinkRow.page_id == "", links)


def _replace_links(
    services: Services, view: ProjectView, outdated: ColumnElement[bool], links: list[TraceLink]
) -> set[str]:
    """Return the ids of the sources whose coverage changed. A test's better match withdraws its other links."""
    project = view.pairing.project
    is_competing = (LinkRow.project == project) & (LinkRow.quote != "") & (LinkRow.score >= MIN_COMPETING_SCORE)
    keys = {link.target for link in links if link.quote and link.score >= MIN_COMPETING_SCORE}
    keys.update(services.database.fetch_all(select(LinkRow.item).where(is_competing, outdated)))
    tests = {key for key in keys if key in view.items.tests}

    def load_covering_pairs() -> set[tuple[str, str, str]]:
        covering_links = load_covering_links(services.database, project, LinkRow.item.in_(tests)) if tests else []
        return {(link.source, link.quote, link.target) for link in covering_links}

    rows = [
        {
            "project": project,
            "source": link.source,
            "page_id": "" if link.source in view.metadata else get_page_id(link.source),
            "section": link.section,
            "item": link.target,
            "score": float(link.score),
            "origin": link.origin,
            "why": link.why,
            "quote": link.quote,
        }
        for link in links
        if link.origin != "recovered" or link.source in view.metadata or link.score >= MIN_PAGE_LINK_SCORE
    ]
    previous_pairs = load_covering_pairs()
    with services.database.begin_transaction() as session:
        session.execute(delete(LinkRow).where(LinkRow.project == project, outdated))
        if rows:
            session.connection().execute(insert(LinkRow), rows)
    return {source_id for source_id, _, _ in previous_pairs ^ load_covering_pairs()}
