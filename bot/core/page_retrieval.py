"""Loads and searches the stored pages for the agents."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

from sqlalchemy import select

from agents.retrieval.authorized_retriever import AuthorizedRetriever
from agents.retrieval.index import SearchScope
from agents.text.credentials import mask_document, mask_ticket
from bot.core.services import MAX_PARALLEL_REQUESTS, Services
from bot.store.revisions import list_revisions, load_latest_revision
from bot.store.tables import LinkCorrectionRow, SourceRow
from config.settings import Pairing
from connectors.document import Document
from connectors.records import Ticket

MAX_VERSIONS = 200
MAX_PAGES_PER_STORY = 5
MAX_CHUNKS_PER_STORY = 12
# A longer document is reduced to its matching sections, so that review time does not depend on its size.
MAX_WHOLE_DOCUMENT_BLOCKS = 300


def build_retriever(
    services: Services, scope: SearchScope, filter_visible: Callable[[set[str]], set[str]]
) -> AuthorizedRetriever:
    return AuthorizedRetriever(
        services.index,
        scope,
        filter_visible=filter_visible,
        load_document=partial(load_source, services),
        load_versions=partial(load_source_versions, services),
    )


def filter_unrestricted_pages(services: Services, pairing: Pairing, page_ids: Iterable[str]) -> set[str]:
    """Return the `page_ids` that are stored as unrestricted and belong to the spaces of `pairing`."""
    is_unrestricted = SourceRow.id.in_(list(page_ids)) & SourceRow.space.in_(pairing.spaces) & ~SourceRow.restricted
    return set(services.database.fetch_all(select(SourceRow.id).where(is_unrestricted)))


def build_project_retriever(services: Services, pairing: Pairing) -> AuthorizedRetriever:
    """Return a retriever for the unrestricted pages of `pairing`. The caller must check `pairing.may_quote`."""
    scope = SearchScope(spaces=tuple(pairing.spaces), pages=None if pairing.spaces else frozenset())
    return build_retriever(services, scope, lambda pages: filter_unrestricted_pages(services, pairing, pages))


def load_pages(services: Services, pairing: Pairing, page_ids: Sequence[str]) -> list[Document]:
    allowed_ids = filter_unrestricted_pages(services, pairing, page_ids)
    documents = (load_latest_revision(services.database, page_id) for page_id in page_ids if page_id in allowed_ids)
    return [mask_document(document) for document in documents if document]


def find_related_pages(services: Services, pairing: Pairing, issue_id: str, ticket: Ticket) -> list[Document]:
    """Return the unrestricted pages that `ticket` links to or that match its text."""
    corrections = services.database.fetch_all(select(LinkCorrectionRow).where(LinkCorrectionRow.issue_id == issue_id))
    linked_ids = [reference.target for reference in ticket.references if reference.kind == "page_id"]
    linked_ids += [correction.page_id for correction in corrections if correction.linked]
    unlinked_ids = {correction.page_id for correction in corrections if not correction.linked}
    hits = [
        hit
        for hit in build_project_retriever(services, pairing).search(mask_ticket(ticket).text, MAX_CHUNKS_PER_STORY)
        if hit.page not in unlinked_ids
    ]
    source_ids = [
        *sorted(filter_unrestricted_pages(services, pairing, set(linked_ids) - unlinked_ids)),
        *(hit.document for hit in hits),
    ]
    documents = []
    for source_id in list(dict.fromkeys(source_ids))[:MAX_PAGES_PER_STORY]:
        if document := load_latest_revision(services.database, source_id):
            if sum(len(section.blocks) for section in document.sections) > MAX_WHOLE_DOCUMENT_BLOCKS:
                matched_paths = {hit.chunk.path for hit in hits if hit.document == source_id}
                document = replace(
                    document, sections=tuple(section for section in document.sections if section.path in matched_paths)
                )
            documents.append(mask_document(document))
    return documents


def load_source(services: Services, source_id: str) -> Document:
    """Return the stored page or attachment, without a permission check and without masking."""
    return load_latest_revision(services.database, source_id) or Document()


def load_source_versions(services: Services, source_id: str) -> list[Document]:
    """Return the versions of `source_id`, oldest first, without a permission check and without masking."""
    current = load_latest_revision(services.database, source_id)
    if current is None or "/" in source_id:
        return list_revisions(services.database, source_id)
    # Older page versions are always fetched from the site, where a user may have deleted one deliberately.
    version_numbers = range(max(1, int(current.version) - MAX_VERSIONS), int(current.version))
    with ThreadPoolExecutor(MAX_PARALLEL_REQUESTS) as pool:
        pages = list(pool.map(lambda number: services.confluence.get_page(source_id, number), version_numbers))
    if version_numbers and version_numbers[0] > 1:
        current = replace(current, notes=(f"Only the last {MAX_VERSIONS} versions of a page are read.",))
    return [*(page.document for page in pages if page), current]
