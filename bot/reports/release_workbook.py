"""Writes a release report as a workbook, whose audit trail leads from each requirement to who cleared its alerts."""

from collections.abc import Iterator, Sequence

from agents.diff import Change
from bot.messages.release import (
    ALERT_LABELS,
    build_queries,
    format_check,
    format_closer,
    format_edits,
    format_gap,
    format_reason,
    format_related_stories,
    format_summary,
    format_time,
    format_verdict,
)
from bot.messages.release_changes import format_change, label_rows
from bot.reports.release_records import (
    STALE_KINDS,
    ReleaseReport,
    ReportAlert,
    RequirementChange,
    SourceVersion,
    get_block_texts,
)
from connectors.files.workbook import CellValue, Sheet, StyledCell, write_workbook

Row = list[CellValue]

AUDIT_HEADER = (
    *("Requirement", "Page", "Page version", "Section", "Stories", "Tests", "Gap", "Was", "Changed by"),
    *("Alert", "Alert on", "Alert state", "Opened", "Cleared by", "Cleared"),
)


def build_release_workbook(report: ReleaseReport) -> bytes:
    other_keys = [rerun.test.key for rerun in report.reruns if not rerun.test.is_issue]
    summary: list[Row] = [
        ["Verdict", StyledCell(format_verdict(report), "strong")],
        ["Scope", format_summary(report)],
    ]
    summary += [["Not assessed", caveat.text] for caveat in report.caveats]
    summary += [["JQL of the tests to re-run", jql] for jql in build_queries(report.reruns)]
    summary += [["Tests that are not Jira issues", ", ".join(other_keys)]] if other_keys else []
    reruns: list[Row] = [
        [
            rank,
            rerun.test.key,
            rerun.test.title,
            StyledCell(format_reason(rerun), "warning" if rerun.kind in STALE_KINDS else ""),
            "\n".join(f"{source.label}: {format_change(change)}" for source, change in rerun.changes),
        ]
        for rank, rerun in enumerate(report.reruns, 1)
    ]
    stories: list[Row] = [
        [
            entry.story.key,
            entry.story.title,
            ", ".join(entry.defects),
            format_check(entry),
            ", ".join(entry.tests) or StyledCell("No test" + " (only generated drafts)" * entry.has_drafts, "warning"),
        ]
        for entry in report.stories
    ]
    return write_workbook(
        [
            Sheet("Summary", ("Topic", "Result"), summary),
            Sheet("Tests to re-run", ("Rank", "Test", "Title", "Reason", "Changes"), reruns, 2),
            Sheet("Audit trail", AUDIT_HEADER, list(_iter_audit_rows(report)), 1),
            Sheet("Stories", ("Story", "Title", "Defects", "Checked by", "Tests"), stories, 1),
        ]
    )


def _iter_audit_rows(report: ReleaseReport) -> Iterator[Row]:
    """Yield a row for each change and each of its alerts, then the other alerts, then the unchanged requirements."""
    alerts = {alert.id: alert for alert in (*report.active_alerts, *report.closed_alerts)}
    for entry in report.changes:
        change_alerts = [alerts[alert_id] for alert_id in entry.alert_ids if alert_id in alerts]
        for alert in change_alerts:
            yield [*_build_change_cells(entry, alert.changes), *_build_alert_cells(alert)]
        if not change_alerts:
            yield _build_change_cells(entry, ())
    listed_ids = {alert_id for entry in report.changes for alert_id in entry.alert_ids}
    for alert in (alert for alert in alerts.values() if alert.id not in listed_ids):
        after = "\n".join(label_rows(change.after, change.new_blocks) for change in alert.changes)
        before = "\n".join(label_rows(change.before, change.old_blocks) for change in alert.changes)
        cells: Row = [after, *_build_source_cells(alert.source), "", "", ", ".join(alert.tests), "", before, ""]
        yield [*cells, *_build_alert_cells(alert)]
    changed_texts = {(entry.source.id, block.text) for entry in report.changes for block in entry.change.new_blocks}
    for requirement in report.requirements:
        if (requirement.source.id, requirement.text) not in changed_texts:
            keys = ", ".join(requirement.stories), ", ".join(requirement.tests)
            source = requirement.source
            yield [requirement.label, source.title, source.version, requirement.section, *keys, format_gap(requirement)]


def _build_change_cells(entry: RequirementChange, alert_changes: Sequence[Change]) -> Row:
    # A requirement that was added and then edited in the period has an earlier text only in its alert.
    related = (change for change in alert_changes if get_block_texts(change) & entry.texts)
    earlier = next((change for change in (entry.change, *related) if change.before), entry.change)
    return [
        StyledCell(label_rows(entry.change.after, entry.change.new_blocks) or "(removed)", "changed"),
        *_build_source_cells(entry.source),
        entry.change.section,
        "\n".join(filter(None, (", ".join(entry.stories), format_related_stories(entry)))),
        ", ".join(entry.tests),
        StyledCell("No test", "warning") if entry.needs_test else "",
        label_rows(earlier.before, earlier.old_blocks) or "(new)",
        format_edits(entry),
    ]


def _build_source_cells(source: SourceVersion) -> Row:
    return [StyledCell(source.title, url=source.url), source.version]


def _build_alert_cells(alert: ReportAlert) -> Row:
    state = StyledCell(ALERT_LABELS[alert.closed_how or alert.state], "" if alert.closed_how else "warning")
    closed = format_time(alert.closed) if alert.closed else "unknown"
    closure = (format_closer(alert), closed) if alert.closed_how else ("", "")
    return [alert.id, alert.ticket, state, format_time(alert.opened), *closure]
