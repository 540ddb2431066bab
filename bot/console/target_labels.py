"""Maps target ids in logs and alerts to ticket keys and page titles, and back."""

from collections.abc import Iterable
from dataclasses import dataclass

from sqlalchemy import select

from bot.core.services import Services
from bot.store.tables import IssueRow, SourceRow


@dataclass(frozen=True, slots=True)
class TargetLabel:
    text: str
    url: str = ""


def get_target_labels(services: Services, targets: Iterable[str]) -> dict[str, TargetLabel]:
    """Return a label for each target, such as "issue:10001" or "page:42". An unknown target is labelled by its id."""
    labels = {target: TargetLabel(target.replace(":", " ", 1).strip()) for target in targets}
    issue_ids, page_ids = (
        [target.removeprefix(prefix) for target in labels if target.startswith(prefix)]
        for prefix in ("issue:", "page:")
    )
    for row in services.database.fetch_rows(select(IssueRow.id, IssueRow.key).where(IssueRow.id.in_(issue_ids))):
        labels[f"issue:{row.id}"] = TargetLabel(row.key, services.jira.get_issue_url(row.key))
    for source in services.database.fetch_all(select(SourceRow).where(SourceRow.id.in_(page_ids))):
        labels[f"page:{source.id}"] = TargetLabel(source.title, source.url)
    return labels


def get_source_target(source_id: str) -> str:
    """Return the target id for `source_id`. A story's source id already is a target id."""
    return source_id if source_id.startswith("issue:") else f"page:{source_id}"


def find_targets(services: Services, search_text: str) -> list[str]:
    """Return the target ids of the ticket whose key is `search_text` and the pages whose title contains it."""
    issues = select("issue:" + IssueRow.id).where(IssueRow.key == search_text.upper())
    pages = select("page:" + SourceRow.id).where(
        SourceRow.kind == "page", SourceRow.title.icontains(search_text, autoescape=True)
    )
    return services.database.fetch_all(issues) + services.database.fetch_all(pages)
