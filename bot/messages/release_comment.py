"""Formats a release report as a comment that fits one screen, and lists what it names."""

from dataclasses import dataclass, replace

from agents.text.excerpts import truncate_characters
from bot.messages.counts import format_count
from bot.messages.release import (
    build_selection,
    format_reason,
    format_summary,
    format_time,
    format_verdict,
    link_item,
    link_source,
)
from bot.messages.release_changes import format_change
from bot.reports.release_records import ReleaseReport, ReportItem, RequirementChange, SourceVersion
from connectors.message import (
    ItemList,
    Line,
    Message,
    MessageBlock,
    make_bold,
    make_italic,
    make_line,
    make_link,
    make_paragraph,
)

MAX_LISTED_TESTS, MAX_LISTED_CHANGES, MAX_LISTED_STORIES = 5, 3, 5
MAX_SELECTED_TESTS = 25  # the access to each is checked on the site before the comment is written
MAX_TITLE_CHARACTERS = 60
OMISSION_NOTICE = "Restricted pages, tickets with a security level and other projects are never included."


@dataclass(frozen=True, slots=True)
class ReleaseComment:
    message: Message
    items: tuple[ReportItem, ...]  # those that it names
    sources: tuple[SourceVersion, ...]  # those that it names or draws a reason from


def build_release_comment(report: ReleaseReport, may_quote: bool) -> ReleaseComment:
    # Neither a count nor the verdict may reveal that there are items which the ticket's readers cannot see.
    report = replace(report, caveats=tuple(caveat for caveat in report.caveats if not caveat.is_private))
    verdict = (
        format_verdict(report) if report.verdict != "ready" else "No blocker among the items that all here may see."
    )
    parts: list[MessageBlock] = [make_paragraph(make_bold(verdict)), make_paragraph(format_summary(report))]

    listed, selected = report.reruns[:MAX_LISTED_TESTS], report.reruns[:MAX_SELECTED_TESTS]
    if listed:
        lines = (make_line(_link_short_item(rerun.test), ": ", make_italic(format_reason(rerun))) for rerun in listed)
        parts += [_build_label("Tests to re-run", len(listed), len(report.reruns)), ItemList(tuple(lines), True)]
        parts += build_selection(report, selected)
        if len(selected) < len(report.reruns):
            parts.append(make_paragraph(f"That selects only the first {len(selected)}."))
    changes = report.changes[:MAX_LISTED_CHANGES]
    if changes:
        lines = (_build_change_line(change, may_quote) for change in changes)
        parts += [_build_label("Changed requirements", len(changes), len(report.changes)), ItemList(tuple(lines))]
    else:
        parts.append(
            make_paragraph(
                f"No changed requirement was found{' in the stored history' * (not report.has_complete_history)}."
            )
        )

    items = [rerun.test for rerun in selected]
    alerted = {alert.ticket for alert in report.active_alerts}
    for label, stories in (
        ("Stories with alerts", [entry for entry in report.stories if entry.story.key in alerted]),
        ("Not ready", report.unready_stories),
        ("No test", report.untested_stories),
    ):
        if shown := [entry.story for entry in stories[:MAX_LISTED_STORIES]]:
            links = [piece for story in shown for piece in (", ", make_link(story.key, story.url))][1:]
            overflow = f" and {len(stories) - len(shown)} more" * (len(stories) > len(shown))
            parts.append(make_paragraph(make_bold(f"{label}: "), *links, overflow))
            items += shown
    # The reason of a test may name a story that it verifies.
    items += [rerun.story for rerun in listed if rerun.story]
    gaps, closed = format_count(len(report.requirement_gaps), "requirement"), len(report.closed_alerts)
    parts.append(
        make_paragraph(
            f"{gaps} with no confirmed story or test; {format_count(closed, 'alert')} closed. "
            "The bot's admin can export the full report for you."
        )
    )
    caveats = (*(caveat.text for caveat in report.caveats if not caveat.is_routine), OMISSION_NOTICE)
    parts += [make_paragraph(make_bold("Not assessed")), ItemList(tuple(map(make_line, caveats)))]
    sources = (*(change.source for change in changes), *(rerun.changes[0][0] for rerun in selected))
    return ReleaseComment(tuple(parts), tuple(items), tuple(dict.fromkeys(sources)))


def _build_label(title: str, shown_count: int, total_count: int) -> MessageBlock:
    count = f"first {shown_count} of {total_count:,}" if shown_count < total_count else total_count
    return make_paragraph(make_bold(f"{title} ({count})"))


def _link_short_item(item: ReportItem) -> Line:
    return link_item(replace(item, title=truncate_characters(item.title, MAX_TITLE_CHARACTERS)))


def _build_change_line(entry: RequirementChange, may_quote: bool) -> Line:
    if not (may_quote or entry.source.kind == "story"):
        return make_line("A change on ", make_link("this page", entry.source.url))
    edit = entry.edits[-1]
    author = f"{edit.author}, " if edit.author else ""
    return make_line(
        link_source(entry.source), f": {format_change(entry.change)} ({author}{format_time(edit.timestamp)})"
    )
