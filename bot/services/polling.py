"""Polls for edits and restrictions that no webhook reported, and adds them to the inbox."""

import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import timedelta

from sqlalchemy import select

from bot.comments.retraction import queue_disclosure_updates
from bot.core.access_tracking import VISIBLE_TICKET_TARGETS, track_access
from bot.core.failure_collector import FailureCollector
from bot.core.job_context import JobContext
from bot.core.services import Services
from bot.services import containers
from bot.services.containers import ContainerKind
from bot.store.access_problems import IS_OVERDUE
from bot.store.tables import AccessProblemRow, CitationRow, IssueRow, SourceRow
from connectors.atlassian.errors import SiteError
from connectors.atlassian.records import Container

VisibleContainers = dict[tuple[ContainerKind, str], Container]


def get_load_timestamp(services: Services, project: str) -> float | None:
    """Return the start timestamp of the initial load of `project`, or None if it has not finished."""
    value = services.database.get_value(f"loaded:{project}")
    return float(value) if value else None


def run_poll(context: JobContext, _: str = "") -> None:
    if context.services.database.get_value("polled") is None:
        context.add_note("The first load has not begun.")
        return
    with FailureCollector() as failures:
        visible = check_containers(context, failures)
        check_cited_pages(context.services, visible)
        poll_containers(context, visible, failures)
        if context.services.test_tool:
            context.services.inbox.add("tests", [key for kind, key in visible if kind == "project"], cause="poll")


def check_containers(context: JobContext, failures: FailureCollector) -> VisibleContainers:
    """Check authentication on each site, and return the paired projects and spaces that are visible."""
    services, visible = context.services, {}
    kinds: dict[ContainerKind, str] = {"space": "confluence", "project": "jira"}
    for kind, site in kinds.items():
        if not (keys := containers.get_paired_keys(services, kind)):
            continue
        with failures.isolate():
            with track_access(services, site):
                (services.jira if kind == "project" else services.confluence).get_current_user()
            for key in keys:
                with failures.isolate():
                    if container := containers.refresh_container(services, kind, key):
                        visible[kind, key] = container
                    else:
                        context.add_note(f"{key} is gone or hidden from the bot; check its pairing.")
    return visible


def check_cited_pages(services: Services, visible: VisibleContainers) -> None:
    """Queue the cited pages whose access has changed, and retract what has been of unknown access for too long."""
    cited = select(CitationRow.cited).where(
        CitationRow.target.in_(VISIBLE_TICKET_TARGETS), CitationRow.cited.startswith("page:")
    )
    page_ids = [name.removeprefix("page:") for name in services.database.fetch_all(cited.distinct())]
    cited_pages = select(SourceRow).where(
        SourceRow.id.in_(page_ids),
        SourceRow.kind == "page",
        SourceRow.space.in_([key for kind, key in visible if kind == "space"]),
    )
    for page_id in find_changed_access(services, services.database.unfiltered.fetch_all(cited_pages)):
        services.inbox.add("page", [page_id], cause="its access changed")
    if services.database.fetch_first(select(AccessProblemRow.subject).where(IS_OVERDUE)):
        queue_disclosure_updates(services)


def find_changed_access(services: Services, pages: list[SourceRow]) -> Iterator[str]:
    """Yield the ids of `pages` that were restricted, released, moved, removed or restored."""
    restriction_cache: dict[str, bool] = {}
    for row in pages:
        has_changed = False
        with suppress(SiteError), track_access(services, f"page:{row.id}"):  # recorded, and retried by the next poll
            page = services.confluence.get_page(row.id)
            space = containers.find_paired_space(services, page) if page else None
            if space is None or row.hidden_since:
                has_changed = bool(space) == bool(row.hidden_since)
            else:
                is_restricted = services.confluence.get_ancestry(row.id, restriction_cache).restricted
                has_changed = (space, is_restricted) != (row.space, row.restricted)
        if has_changed:
            yield row.id


def poll_containers(context: JobContext, visible: VisibleContainers, failures: FailureCollector) -> None:
    """Queue changed items. Each container has a cursor, which does not advance while it is hidden or its site fails."""
    services, counts = context.services, {"project": 0, "space": 0}
    # Tickets first, so that a page edit is assessed against their current text.
    for (kind, key), container in sorted(visible.items(), key=lambda entry: entry[0]):
        cursor, started = f"polled:{kind} {container.id}", time.time()
        lookback = timedelta(
            seconds=started
            - float(services.database.get_value(cursor) or services.database.get_value("polled") or started)
        )
        with failures.isolate():
            if kind == "space":
                changed = list(services.confluence.list_changed_pages(container, lookback))
            elif get_load_timestamp(services, key):
                stored_timestamps = dict(
                    services.database.fetch_rows(select(IssueRow.id, IssueRow.updated).filter_by(project=key))
                )
                updates = services.jira.list_issue_updates(container.id, lookback)
                changed = [issue_id for issue_id, updated in updates if stored_timestamps.get(issue_id) != updated]
            else:
                continue
            services.inbox.add(
                "page" if kind == "space" else "ticket",
                changed,
                cause="poll",
                debounce_seconds=services.settings.quiet_seconds,
            )
            services.database.set_value(cursor, started)
            counts[kind] += len(changed)
    context.add_note(f"Changed lately: {counts['project']} ticket(s), {counts['space']} page(s).")
