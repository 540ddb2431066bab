"""Converts stored alerts for a report."""

from bot.reports.release_records import ReportAlert
from bot.services.impact import ACTIVE_STATES
from bot.services.release.project_data import ProjectData, sort_keys
from bot.services.release.scope import Period
from bot.store.tables import AlertRow


def is_in_period(alert: AlertRow, period: Period) -> bool:
    """Return whether `alert` is active, or was closed during `period`."""
    return alert.state in ACTIVE_STATES or (alert.closed or period.upgraded or alert.opened) >= period.start


def convert_alert(data: ProjectData, alert: AlertRow) -> ReportAlert:
    updates, is_closed = alert.findings.test_updates, alert.state not in ACTIVE_STATES
    key = data.keys_by_issue_id.get(alert.issue_id, "")
    # An active alert shows what remains to be done.
    resolved = alert.findings.resolved if is_closed else ()
    author = alert.closed_by if is_closed else ""
    is_automatic = alert.state in ("withdrawn", "replaced")
    return ReportAlert(
        alert.id,
        alert.state,
        key,
        data.get_source_version(alert.source_id, alert.findings.changes_revision or alert.revision),
        tuple(dict.fromkeys((*alert.findings.changes, *(entry.change for entry in resolved)))),
        sort_keys({*(update.test for update in updates), *(entry.item for entry in resolved)} & data.tests.keys()),
        sum(update.action == "add" for update in updates),
        alert.opened,
        alert.closed if is_closed else None,
        "" if is_automatic else author,
        (alert.closed_how or alert.state) if is_closed else "",
        author if is_automatic else "",
    )
