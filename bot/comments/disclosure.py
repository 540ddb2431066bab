"""Checks which sources a comment may cite. Every write to Jira passes these checks."""

from collections.abc import Iterable, Mapping

from sqlalchemy import select, update

from bot.core.access_tracking import track_access
from bot.core.job_context import StaleStateError
from bot.core.page_retrieval import filter_unrestricted_pages
from bot.core.services import Services
from bot.store.access_problems import IS_OVERDUE
from bot.store.revisions import get_page_id
from bot.store.tables import AccessProblemRow, CitationRow, IssueRow, SourceRow, ToolTestRow
from config.settings import Pairing
from connectors.atlassian.records import Issue

# Maps "page:42", "issue:10001" or "test:KEY-T1" to whether the source is quoted (True) or only linked (False).
CitedSources = Mapping[str, bool]


def cite_sources(source_ids: Iterable[str], quoted: bool = True) -> dict[str, bool]:
    """Cite each of `source_ids` and its page: an attachment has its page's rights but can be deleted separately."""
    return {f"page:{name}": quoted for source_id in source_ids for name in (source_id, get_page_id(source_id))}


def cite_tickets(services: Services, keys: Iterable[str]) -> dict[str, bool]:
    ids = services.database.fetch_all(select(IssueRow.id).where(IssueRow.key.in_(list(keys))))
    return {f"issue:{issue_id}": True for issue_id in ids}


def is_allowed(services: Services, pairing: Pairing | None, cited: CitedSources) -> bool:
    return not cited or (was_last_accessible(services, pairing, cited) and not _is_overdue(services, cited))


def was_last_accessible(services: Services, pairing: Pairing | None, cited: CitedSources) -> bool:
    pages, issues = get_cited_ids(cited, "page"), get_cited_ids(cited, "issue")
    if pairing is None or (not pairing.may_quote and any(cited[f"page:{page}"] for page in pages)):
        return False
    if tests := get_cited_ids(cited, "test"):  # Zephyr's, which cannot be restricted within their project
        visible = select(ToolTestRow.id).filter_by(project=pairing.project, hidden_since=None)
        if set(services.database.fetch_all(visible.where(ToolTestRow.id.in_(tests)))) != tests:
            return False
    is_unsecured = IssueRow.id.in_(issues) & (IssueRow.project == pairing.project) & ~IssueRow.secured
    return (
        filter_unrestricted_pages(services, pairing, pages) == pages
        and set(services.database.fetch_all(select(IssueRow.id).where(is_unsecured))) == issues
    )


def verify_access(services: Services, pairing: Pairing, cited: CitedSources) -> dict[str, Issue]:
    """Check `cited` on the site just before a write, because no event reports an inherited restriction.

    Return the cited issues by id. Raise StaleStateError if a source is inaccessible, and SiteError if that is unknown.
    """
    restriction_cache: dict[str, bool] = {}
    restricted_pages, hidden_issues, issues = [], [], {}
    for page_id in {get_page_id(source_id) for source_id in get_cited_ids(cited, "page")}:
        with track_access(services, f"page:{page_id}"):
            if services.confluence.get_ancestry(page_id, restriction_cache).restricted:
                restricted_pages.append(page_id)
                services.database.execute(update(SourceRow).filter_by(page_id=page_id).values(restricted=True))
                services.inbox.add("page", [page_id], cause="found restricted")
    for issue_id in get_cited_ids(cited, "issue"):
        with track_access(services, f"issue:{issue_id}"):
            issue = services.jira.get_issue(issue_id)
        if issue is None or issue.secured:
            hidden_issues.append(issue_id)
            services.inbox.add("ticket", [issue_id], cause="found hidden")
        else:
            issues[issue_id] = issue
    if restricted_pages or hidden_issues or not is_allowed(services, pairing, cited):
        raise StaleStateError
    return issues


def get_citations(services: Services, target: str) -> dict[str, dict[str, bool]]:
    """Return the cited sources of each comment on `target`, by marker."""
    citations_by_marker: dict[str, dict[str, bool]] = {}
    for citation in services.database.fetch_all(select(CitationRow).where(CitationRow.target == target)):
        citations_by_marker.setdefault(citation.marker, {})[citation.cited] = citation.quoted
    return citations_by_marker


def get_cited_ids(cited: Iterable[str], kind: str) -> set[str]:
    return {name.partition(":")[2] for name in cited if name.startswith(f"{kind}:")}


def _is_overdue(services: Services, cited: CitedSources) -> bool:
    """Return whether access to a cited item, its space or its site has been unknown beyond the grace period."""
    if not (overdue := set(services.database.fetch_all(select(AccessProblemRow.subject).where(IS_OVERDUE)))):
        return False
    spaces = services.database.fetch_all(select(SourceRow.space).where(SourceRow.id.in_(get_cited_ids(cited, "page"))))
    return not overdue.isdisjoint(
        [*cited, *(f"space:{space}" for space in spaces), *(["confluence"] if spaces else [])]
    )
