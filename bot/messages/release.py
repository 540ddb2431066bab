"""Formats the labels, verdict and cells that all outputs of a release report share."""

from collections.abc import Sequence
from datetime import UTC, datetime
from urllib.parse import quote

from agents.text.excerpts import join_limited
from bot.messages.counts import format_count
from bot.reports.release_records import (
    ReleaseReport,
    ReportAlert,
    ReportItem,
    ReportRequirement,
    ReportStory,
    RequirementChange,
    RerunKind,
    RerunTest,
    SourceVersion,
)
from connectors.message import (
    Line,
    Message,
    Span,
    make_code,
    make_line,
    make_link,
    make_paragraph,
)

MAX_KEYS_PER_QUERY = 300  # more keys would exceed Jira's URL length limit
MAX_KEYS_PER_CELL = 8

RERUN_LABELS: dict[RerunKind, str] = {
    "edit": "Must be edited",
    "check": "May need an edit",
    "unedited": "Marked done, but not edited",
    "updated": "Edited for a changed rule",
    "done_story": "Checks a Done story whose rule changed",
    "changed": "Checks changed behaviour",
    "related": "May check changed behaviour",
}
ALERT_LABELS = {
    "open": "Open",
    "held": "Held for approval",
    "unplaced": "On no ticket",
    "shipped": "Done ticket differs",
    "done": "Marked done",
    "applied": "Suggestion applied",
    "edited": "Edited by hand",
    "agrees": "Applied or edited",  # closed before the bot recorded how
    "withdrawn": "Withdrawn",
    "replaced": "Replaced by a newer alert",
}
_BLOCKER_NOUNS = {
    "stale_tests": ("stale test", ""),
    "open_alerts": ("open alert", ""),
    "held_alerts": ("held alert", ""),
    "unplaced_alerts": ("alert on no ticket", "alerts on no ticket"),
    "shipped_alerts": ("alert on a Done ticket", "alerts on Done tickets"),
    "untested_changes": ("change with no test", "changes with no test"),
    "unready_stories": ("story not ready", "stories not ready"),
    "untested_stories": ("story with no test", "stories with no test"),
}


def format_time(timestamp: float) -> str:
    return f"{datetime.fromtimestamp(timestamp, UTC):%Y-%m-%d %H:%M} UTC"


def format_title(report: ReleaseReport) -> str:
    return f"Release report for {report.scope}"


def format_verdict(report: ReleaseReport) -> str:
    if blockers := [format_count(count, *_BLOCKER_NOUNS[name]) for name, count in report.blocker_counts.items()]:
        return f"Not ready: {', '.join(blockers)}."
    reruns = f" Re-run {format_count(len(report.reruns), 'test')}." if report.reruns else ""
    if report.verdict == "incomplete":
        return f"No blocker found, but not everything was assessed.{reruns}"
    return f"Ready to test: nothing blocks it.{reruns}"


def format_reason(rerun: RerunTest) -> str:
    return f"{RERUN_LABELS[rerun.kind]} {rerun.detail}".strip()


def format_closer(alert: ReportAlert) -> str:
    if alert.closed_how in ("withdrawn", "replaced"):
        return f"the bot (after a change by {alert.caused_by})" if alert.caused_by else "the bot"
    return alert.closed_by or "unknown"


def format_edits(change: RequirementChange) -> str:
    return "\n".join(
        f"{edit.author or 'unknown'}, {format_time(edit.timestamp)}" + (f" (v{edit.version})" if edit.version else "")
        for edit in change.edits
    )


def format_related_stories(change: RequirementChange) -> str:
    return format_keys("Possibly related: ", change.related_stories)


def format_gap(requirement: ReportRequirement) -> str:
    gaps = []
    if not requirement.stories:
        similar = format_keys("similar: ", requirement.similar_stories)
        gaps.append(f"no confirmed story ({similar})" if similar else "no story")
    if not requirement.tests:
        candidates = (
            format_keys("similar: ", requirement.similar_tests),
            format_keys("tests of its stories: ", requirement.story_tests),
        )
        details = "; ".join(filter(None, candidates))
        drafts = " (only generated drafts)" * requirement.has_drafts
        gaps.append(f"no confirmed test ({details})" if details else f"no test{drafts}")
    text = ", ".join(gaps)
    return text[:1].upper() + text[1:]


def build_queries(reruns: Sequence[RerunTest]) -> list[str]:
    """Return JQL for the tests that are issues, split into queries that Jira accepts."""
    keys = [rerun.test.key for rerun in reruns if rerun.test.is_issue]
    starts = range(0, len(keys), MAX_KEYS_PER_QUERY)
    return [f"key in ({', '.join(keys[start : start + MAX_KEYS_PER_QUERY])})" for start in starts]


def build_selection(report: ReleaseReport, reruns: Sequence[RerunTest]) -> Message:
    """Return the JQL and the key list to paste into a test execution."""
    parts = [
        make_paragraph(make_link("JQL", f"{report.jira_url}/issues/?jql={quote(jql, safe='')}"), ": ", make_code(jql))
        for jql in build_queries(reruns)
    ]
    if other_keys := [rerun.test.key for rerun in reruns if not rerun.test.is_issue]:
        parts.append(make_paragraph("Tests that are not Jira issues: ", make_code(", ".join(other_keys))))
    return tuple(parts)


def format_summary(report: ReleaseReport) -> str:
    scope = report.scope[:1].upper() + report.scope[1:]
    story_count = format_count(len(report.stories), "story", "stories")
    return f"{scope}, {story_count}. Changes since {report.since}, as of {format_time(report.created)}."


def format_check(story: ReportStory) -> str:
    return {"wording": "Wording checks only", "done": "Not reviewed: Done"}.get(story.check, "Review on the ticket")


def format_alert_tests(alert: ReportAlert) -> str:
    additions = [f"{format_count(alert.new_test_count, 'test')} to add"] * bool(alert.new_test_count)
    return ", ".join(filter(None, (join_limited(alert.tests, MAX_KEYS_PER_CELL), *additions)))


def link_item(item: ReportItem) -> Line:
    return make_line(make_link(item.key, item.url), f" {item.title}".rstrip())


def link_source(source: SourceVersion) -> Span:
    return make_link(source.label, source.url)


def format_keys(prefix: str, keys: Sequence[str]) -> str:
    return prefix + join_limited(keys, MAX_KEYS_PER_CELL) if keys else ""
