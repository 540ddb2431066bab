"""Lays out a release report as sections, for the terminal, files and the console."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from agents.diff import Change
from bot.messages.counts import format_count
from bot.messages.differences import build_change_line
from bot.messages.release import (
    ALERT_LABELS,
    build_selection,
    format_alert_tests,
    format_check,
    format_closer,
    format_edits,
    format_gap,
    format_keys,
    format_reason,
    format_related_stories,
    format_summary,
    format_time,
    format_verdict,
    link_item,
    link_source,
)
from bot.messages.release_changes import format_change
from bot.reports.release_records import (
    ReleaseReport,
    ReportAlert,
    RequirementChange,
    RerunTest,
    SourceVersion,
)
from connectors.message import (
    Heading,
    ItemList,
    Line,
    Message,
    Span,
    Table,
    make_bold,
    make_italic,
    make_line,
    make_link,
    make_paragraph,
)

RowT = TypeVar("RowT")


@dataclass(frozen=True, slots=True)
class ReportSection:
    id: str
    title: str
    body: Message


def build_release_message(report: ReleaseReport, max_rows: int | None = None) -> Message:
    sections = list_sections(report, max_rows, "Write the report to a file with --out for all.")
    return (
        make_paragraph(make_bold(format_verdict(report))),
        make_paragraph(format_summary(report)),
        *(part for section in sections for part in (Heading(section.title), *section.body)),
    )


def list_sections(report: ReleaseReport, max_rows: int | None, overflow_hint: str) -> list[ReportSection]:
    """Return the sections in reading order. A table shows at most `max_rows`, followed by `overflow_hint`."""

    def build_section(
        section_id: str,
        title: str,
        rows: Sequence[RowT],
        header: tuple[str, ...],
        build_row: Callable[[RowT], Sequence[str | Span | Line]],
        empty_text: str = "None.",
        introduction: Message = (),
    ) -> ReportSection:
        if not rows:
            return ReportSection(section_id, title, (make_paragraph(empty_text),))
        table = Table(header, tuple(tuple(map(make_line, build_row(row))) for row in rows[:max_rows]))
        hidden_count = len(rows) - len(table.rows)
        overflow = [make_paragraph(make_italic(f"And {hidden_count:,} more. {overflow_hint}"))] * bool(hidden_count)
        return ReportSection(section_id, f"{title} ({len(rows):,})", (*introduction, table, *overflow))

    caveats = sorted(report.caveats, key=lambda caveat: not caveat.prevents_ready)
    none_found = "None found." if report.has_complete_history else "None in the stored history, which is incomplete."
    reviewed = "None among those that were checked; see “Not assessed”." if report.verdict != "ready" else "None."
    candidate_count = sum(entry.has_candidates for entry in report.requirement_gaps)
    candidates_note = f"For {candidate_count:,} of these a related item exists, but its link is too weak to count."
    return [
        ReportSection("caveats", "Not assessed", (ItemList(tuple(make_line(caveat.text) for caveat in caveats)),)),
        build_section(
            "reruns",
            "Tests to re-run",
            list(enumerate(report.reruns, 1)),
            ("#", "Test", "Reason"),
            lambda row: (str(row[0]), link_item(row[1].test), _build_reason(row[1])),
            none_found,
            build_selection(report, report.reruns),
        ),
        build_section(
            "changes",
            "Changed requirements",
            report.changes,
            ("Change", "Who and when", "Affects"),
            _build_change_row,
            none_found,
        ),
        build_section(
            "alerts",
            "Alerts that are not closed",
            report.active_alerts,
            ("Ticket", "State", "About", "Stale tests"),
            lambda alert: (
                _link_ticket(report, alert),
                f"{ALERT_LABELS[alert.state]}\nsince {format_time(alert.opened)}",
                _build_cause([(alert.source, change) for change in alert.changes]),
                format_alert_tests(alert),
            ),
        ),
        build_section(
            "closed",
            "Closed alerts",
            report.closed_alerts,
            ("Ticket", "How", "Who and when", "About"),
            lambda alert: (
                _link_ticket(report, alert),
                ALERT_LABELS[alert.closed_how],
                format_closer(alert) + (f", {format_time(alert.closed)}" if alert.closed else ""),
                _build_cause([(alert.source, change) for change in alert.changes]) or link_source(alert.source),
            ),
            none_found,
        ),
        build_section(
            "unready",
            "Stories that are not ready",
            report.unready_stories,
            ("Story", "Defects", "Found by"),
            lambda entry: (link_item(entry.story), ", ".join(entry.defects), format_check(entry)),
            reviewed,
        ),
        build_section(
            "untested",
            "Stories with no test",
            report.untested_stories,
            ("Story", "Status"),
            lambda entry: (
                link_item(entry.story),
                ("Done" if entry.story.done else "Not done") + "; only generated drafts" * entry.has_drafts,
            ),
        ),
        build_section(
            "gaps",
            "Requirements with no story or no test",
            sorted(
                report.requirement_gaps, key=lambda entry: (entry.has_candidates, bool(entry.tests), not entry.stories)
            ),
            ("Requirement", "Where", "Gap"),
            lambda entry: (
                entry.label,
                make_line(link_source(entry.source), f"\n{entry.section}" if entry.section else ""),
                make_line(format_gap(entry), format_keys("\nHas ", (*entry.stories, *entry.tests))),
            ),
            "None." if report.requirements else "No requirement is linked to these tickets.",
            (make_paragraph(candidates_note),) if candidate_count else (),
        ),
    ]


def _link_ticket(report: ReleaseReport, alert: ReportAlert) -> Span:
    return make_link(alert.ticket, f"{report.jira_url}/browse/{alert.ticket}") if alert.ticket else Span("None")


def _build_reason(rerun: RerunTest) -> Line:
    return make_line(make_bold(format_reason(rerun)), "\n", _build_cause(rerun.changes))


def _build_cause(changes: Sequence[tuple[SourceVersion, Change]]) -> Line:
    if not changes:
        return ()
    source, change = changes[0]
    others = f" and {format_count(len(changes) - 1, 'more change')}" if len(changes) > 1 else ""
    return make_line(link_source(source), f": {format_change(change)}{others}")


def _build_change_row(entry: RequirementChange) -> tuple[Line, str, Line]:
    ticket_lines = format_keys("Tickets: ", entry.stories), format_related_stories(entry)
    stories = "\n".join(filter(None, ticket_lines)) or "No story"
    tests = format_keys("Tests: ", entry.tests) or (
        make_bold("No test") if entry.needs_test else "A removal needs no test"
    )
    change = make_line(link_source(entry.source), "\n", build_change_line(entry.change))
    return change, format_edits(entry), make_line(stories, "\n", tests)
