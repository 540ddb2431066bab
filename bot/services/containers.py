"""Tracks the paired projects and spaces by id, across key renames and while they are hidden."""

import time
from contextlib import suppress
from typing import Literal

from sqlalchemy import select, update

from bot.core.access_tracking import track_access
from bot.core.services import Services
from bot.services import hiding
from bot.store.renaming import rename_issue_keys, rename_project
from bot.store.revisions import load_latest_revision
from bot.store.tables import AccessProblemRow, CommentRow, ContainerRow, IssueRow, MissedEditRow, SourceRow, ToolTestRow
from config.settings import Pairing
from connectors.atlassian.errors import SiteError
from connectors.atlassian.records import Container, Issue, Page

ContainerKind = Literal["project", "space"]


def refresh_container(services: Services, kind: ContainerKind, key: str) -> Container | None:
    """Fetch the container configured as `key`. Return None if it is absent; raise SiteError if that is unknown."""
    database = services.database
    row = database.get(ContainerRow, (kind, key))
    with track_access(services, f"{kind}:{key}"):
        container = _find_container(services, kind, key, row)
    if container and not (row and row.remote_id):
        row = _adopt_previous_key(services, kind, key, container) or row
    row = row or ContainerRow(kind=kind, key=key, remote_id="", current_key=key)
    if container is None:
        hide_container(services, row)
        return None
    previous_key, hidden_since = row.current_key, row.hidden_since
    if kind == "project" and previous_key != container.key:
        rename_issue_keys(database, key, previous_key, container.key)
    if kind == "project" and hidden_since:
        _unhide_project(services, key, container, hidden_since)
    if (row.remote_id, previous_key, hidden_since) != (container.id, container.key, None):
        row.remote_id, row.current_key, row.hidden_since = container.id, container.key, None
        _save_container(services, row)
    if kind == "project" and (hidden_since or previous_key != container.key):
        with_comments = (
            select(IssueRow.id).filter_by(project=key).where(("issue:" + IssueRow.id).in_(select(CommentRow.target)))
        )
        services.inbox.add(
            "ticket", database.fetch_all(with_comments), cause="its project has returned or has a new key"
        )
    if hidden_since:
        services.inbox.add("sync", cause=f"{kind} {key} has returned")
    return container


def hide_container(services: Services, row: ContainerRow) -> None:
    row.hidden_since = row.hidden_since or time.time()
    _save_container(services, row)
    if row.kind == "project":
        hiding.hide_issues(services, IssueRow.project == row.key, row.hidden_since)
        tests = update(ToolTestRow).filter_by(project=row.key, hidden_since=None)
        services.database.execute(tests.values(hidden_since=row.hidden_since))
    else:
        hiding.hide_pages(services, SourceRow.space == row.key)


def hide_unpaired_containers(services: Services) -> None:
    stored: dict[ContainerKind, list[str]] = {
        "project": services.database.fetch_all(select(IssueRow.project).distinct()),
        "space": services.database.fetch_all(select(SourceRow.space).filter_by(kind="page").distinct()),
    }
    for kind, keys in stored.items():
        for key in set(keys) - set(get_paired_keys(services, kind)):
            row = services.database.get(ContainerRow, (kind, key))
            hide_container(services, row or ContainerRow(kind=kind, key=key, remote_id="", current_key=key))


def get_paired_keys(services: Services, kind: ContainerKind) -> list[str]:
    return list(services.projects) if kind == "project" else services.settings.spaces


def find_pairing(services: Services, issue: Issue) -> Pairing | None:
    # A space whose key has changed in the settings must be recognised before any citation is checked.
    if not services.database.get(AccessProblemRow, ("confluence", "unknown")):
        with suppress(SiteError):
            _resolve_new_keys(services, "space")
    row = _find_paired_row(services, "project", issue.project_id)
    if row and (row.hidden_since or row.current_key != issue.ticket.project):
        refresh_container(services, "project", row.key)
    return services.settings.get_pairing(row.key) if row else None


def find_paired_space(services: Services, page: Page) -> str | None:
    """Return the key that the settings use for the page's space."""
    row = _find_paired_row(services, "space", page.space_id)
    return row.key if row else None


def _find_paired_row(services: Services, kind: ContainerKind, remote_id: str) -> ContainerRow | None:
    paired = select(ContainerRow).filter_by(kind=kind, remote_id=remote_id)
    paired = paired.where(ContainerRow.key.in_(get_paired_keys(services, kind)))
    if row := services.database.fetch_first(paired):
        return row
    _resolve_new_keys(services, kind)
    return services.database.fetch_first(paired)


def _resolve_new_keys(services: Services, kind: ContainerKind) -> None:
    resolved = services.database.fetch_all(
        select(ContainerRow.key).filter_by(kind=kind).where(ContainerRow.remote_id != "")
    )
    for key in set(get_paired_keys(services, kind)) - set(resolved):
        refresh_container(services, kind, key)


def _find_container(services: Services, kind: ContainerKind, key: str, row: ContainerRow | None) -> Container | None:
    remote_id = row.remote_id if row else ""
    if kind == "project":
        return services.jira.find_project(remote_id or key)
    if row and remote_id:
        return services.confluence.find_space_by_id(remote_id, row.current_key)
    return services.confluence.find_space_by_key(key)


def _adopt_previous_key(services: Services, kind: ContainerKind, key: str, container: Container) -> ContainerRow | None:
    """Move what is stored under a key that the settings no longer name, if it has the id of `found`, to `key`."""
    database = services.database
    same_id = select(ContainerRow).filter_by(kind=kind, remote_id=container.id)
    previous = database.fetch_first(same_id.where(ContainerRow.key.not_in(get_paired_keys(services, kind))))
    if previous is None:
        return None
    with database.begin_transaction() as session:
        if kind == "project":
            rename_project(session, previous.key, key)
        else:
            session.execute(update(SourceRow).filter_by(space=previous.key).values(space=key))
        session.delete(previous)
        row = session.merge(
            ContainerRow(
                kind=kind,
                key=key,
                remote_id=container.id,
                current_key=previous.current_key,
                hidden_since=previous.hidden_since,
            )
        )
    for source in database.fetch_all(select(SourceRow).filter_by(space=key)) if kind == "space" else ():
        if document := load_latest_revision(database, source.id):
            services.index.put(document, page=source.page_id, space=key, embed=False)
    return row


def _unhide_project(services: Services, key: str, project: Container, hidden_since: float) -> None:
    """Unhide all tickets together, so that no alert is assessed against a partial project."""
    with_project = (IssueRow.project == key) & (IssueRow.hidden_since == hidden_since)
    absent = set(services.database.unfiltered.fetch_all(select(IssueRow.id).where(with_project))) - set(
        services.jira.list_issue_ids(project.id)
    )
    services.database.execute(
        update(ToolTestRow).filter_by(project=key, hidden_since=hidden_since).values(hidden_since=None)
    )
    hiding.unhide_issues(services, with_project & IssueRow.id.not_in(absent))
    hiding.replay_missed_edits(services, key, MissedEditRow.ALL_ISSUES, hidden_since)
    summarised = select(CommentRow.target).filter_by(marker="summary").where(CommentRow.changed >= hidden_since)
    page_ids = [target.removeprefix("page:") for target in services.database.fetch_all(summarised)]
    services.inbox.add("page", page_ids, cause="its project has returned")


def _save_container(services: Services, row: ContainerRow) -> None:
    with services.database.begin_transaction() as session:
        session.merge(row)
