"""Writes a release report as JSON, HTML, Markdown or a workbook."""

from datetime import UTC, datetime

from bot.messages.release import build_queries, format_reason, format_title, format_verdict
from bot.messages.release_changes import format_change
from bot.messages.release_sections import build_release_message
from bot.reports.release_records import ReleaseReport, ReportAlert, ReportRequirement, ReportStory, SourceVersion
from connectors.markup.render import to_html_page
from connectors.markup.render.markdown import to_markdown


def export_release_report(report: ReleaseReport, suffix: str) -> bytes:
    """`suffix` is ".html", ".md" or ".xlsx"."""
    if suffix == ".xlsx":
        from bot.reports.release_workbook import build_release_workbook  # openpyxl is slow to import

        return build_release_workbook(report)
    render = to_markdown if suffix == ".md" else to_html_page
    return render(build_release_message(report), format_title(report)).encode()


def serialize_release_report(report: ReleaseReport) -> dict[str, object]:
    return {
        "verdict": report.verdict,
        "summary": format_verdict(report),
        "blockers": report.blocker_counts,
        "project": report.project,
        "scope": report.scope,
        "since": serialize_time(report.since_timestamp),
        "created": serialize_time(report.created),
        "not_assessed": [caveat.text for caveat in report.caveats],
        "rerun": [
            {"test": rerun.test.key, "title": rerun.test.title, "kind": rerun.kind, "reason": format_reason(rerun)}
            | {"cause": format_change(rerun.changes[0][1]), "changes": [change.id for _, change in rerun.changes]}
            for rerun in report.reruns
        ],
        "jql": build_queries(report.reruns),
        "other_keys": [rerun.test.key for rerun in report.reruns if not rerun.test.is_issue],
        "stale_tests": [rerun.test.key for rerun in report.stale_tests],
        "changes": [
            {name: getattr(entry.change, name) for name in ("id", "kind", "section", "before", "after")}
            | {"source": _serialize_source(entry.source), "stories": entry.stories, "tests": entry.tests}
            | {
                "related_stories": entry.related_stories,
                "alerts": entry.alert_ids,
                "edits": [
                    {"author": edit.author or None, "time": serialize_time(edit.timestamp), "version": edit.version}
                    for edit in entry.edits
                ],
            }
            for entry in report.changes
        ],
        "alerts": list(map(_serialize_alert, report.active_alerts)),
        "closed_alerts": [
            _serialize_alert(alert)
            | {"how": alert.closed_how, "closed_by": alert.closed_by or None, "closed": serialize_time(alert.closed)}
            | {"caused_by": alert.caused_by or None}
            for alert in report.closed_alerts
        ],
        "stories_not_ready": list(map(_serialize_story, report.unready_stories)),
        "stories_without_test": list(map(_serialize_story, report.untested_stories)),
        "requirement_gaps": list(map(_serialize_requirement, report.requirement_gaps)),
    }


def serialize_time(timestamp: float | None) -> str | None:
    return None if timestamp is None else datetime.fromtimestamp(timestamp, UTC).isoformat(timespec="seconds")


def _serialize_source(source: SourceVersion) -> dict[str, object]:
    return {"id": source.id, "kind": source.kind, "title": source.title, "url": source.url, "version": source.version}


def _serialize_alert(alert: ReportAlert) -> dict[str, object]:
    return {
        "id": alert.id,
        "state": alert.state,
        "ticket": alert.ticket or None,
        "source": _serialize_source(alert.source),
        "tests": alert.tests,
        "tests_to_add": alert.new_test_count,
        "opened": serialize_time(alert.opened),
    }


def _serialize_story(entry: ReportStory) -> dict[str, object]:
    return {"key": entry.story.key, "title": entry.story.title, "defects": entry.defects, "check": entry.check}


def _serialize_requirement(entry: ReportRequirement) -> dict[str, object]:
    names = "section", "text", "stories", "tests", "similar_stories", "similar_tests", "story_tests"
    return {"source": _serialize_source(entry.source)} | {name: getattr(entry, name) for name in names}
