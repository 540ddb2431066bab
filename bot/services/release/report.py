"""Builds the release report that the command line, the console and the comment on an epic show."""

import time

from bot.core.services import Services
from bot.reports.release_records import ReleaseReport
from bot.services.finding_routing import get_item_keys
from bot.services.impact import ACTIVE_STATES
from bot.services.release import caveats
from bot.services.release.affected_items import link_changes
from bot.services.release.alerts import convert_alert, is_in_period
from bot.services.release.history import load_history
from bot.services.release.page_links import load_page_links
from bot.services.release.project_data import ProjectData
from bot.services.release.requirements import list_report_requirements
from bot.services.release.reruns import rank_tests
from bot.services.release.scope import ScopeKind, resolve_period, resolve_scope
from bot.services.release.stories import list_stories
from config.settings import Pairing


def build_release_report(
    services: Services, pairing: Pairing, kind: ScopeKind, value: str, since: str, *, running_issue_id: str = ""
) -> ReleaseReport:
    """Raise InputError for an unknown scope `value` or `since`, and SiteError if Jira's search fails."""
    period = resolve_period(services, pairing.project, since)
    data = ProjectData(services, pairing)
    scope = resolve_scope(data, kind, value)
    pages = [source for source in data.sources.values() if source.id in scope.source_ids and source.kind != "story"]
    links = load_page_links(data, [page.id for page in pages])
    history = load_history(data, scope, period)
    changes, other_change_count = link_changes(data, scope, history, links)
    reruns, stories = rank_tests(data, scope, period, changes), list_stories(data, scope)

    keys = scope.keys.union(rerun.test.key for rerun in reruns)
    change_alert_ids = {alert_id for change in changes for alert_id in change.entry.alert_ids}
    alerts = [
        convert_alert(data, alert)
        for alert in data.alerts
        if is_in_period(alert, period)
        and (
            scope.is_whole_project
            or alert.issue_id in scope.issue_ids
            or not keys.isdisjoint(get_item_keys(alert.findings))
            or (alert.state in ("unplaced", "shipped") and alert.id in change_alert_ids)
        )
    ]
    history_caveats = list(caveats.iter_history_caveats(data, period, history))
    all_caveats = [
        *history_caveats,
        *caveats.iter_judgement_caveats(data, scope, stories),
        *caveats.iter_visibility_caveats(data, scope, value.strip().upper() if kind == "epic" else ""),
        *caveats.iter_freshness_caveats(data, scope, running_issue_id),
        *caveats.iter_scope_caveats(other_change_count, history.unlinked_count),
    ]
    return ReleaseReport(
        project=pairing.project,
        scope=scope.label,
        since=period.label,
        since_timestamp=period.start,
        created=time.time(),
        changes=tuple(change.entry for change in changes),
        active_alerts=tuple(alert for alert in alerts if alert.state in ACTIVE_STATES),
        closed_alerts=tuple(alert for alert in alerts if alert.state not in ACTIVE_STATES),
        reruns=tuple(reruns),
        stories=tuple(stories),
        requirements=tuple(list_report_requirements(data, scope, links)),
        caveats=tuple(all_caveats),
        has_complete_history=not history_caveats,
        jira_url=services.settings.require_site().url.rstrip("/"),
    )
