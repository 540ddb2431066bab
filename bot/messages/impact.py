"""Builds the comments about an edit: a ticket's alert and the page's summary."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from agents.diff import Change
from agents.impact.records import Assessment, Impact, TestUpdate
from bot.messages.counts import build_truncated_list, format_count
from bot.messages.differences import build_change_line, highlight_differences
from bot.messages.findings import (
    MAX_LIST_ITEMS,
    MODEL_ATTRIBUTION,
    build_test_label,
    build_test_update_parts,
    build_unresolved_parts,
    format_quote,
    list_edit_texts,
)
from connectors.message import (
    ItemList,
    Line,
    Message,
    MessageBlock,
    Quote,
    Span,
    make_bold,
    make_code,
    make_italic,
    make_line,
    make_link,
    make_paragraph,
)

# An alert has to fit one screen.
MAX_CHANGES = 5
MAX_DETAILED_TESTS = 3


@dataclass(frozen=True, slots=True)
class EditedSource:
    """The page, attachment or story that was edited."""

    title: str
    url: str = ""
    version: str = ""
    author: str = ""
    diff_url: str = ""


@dataclass(frozen=True, slots=True)
class LinkedCount:
    """A count of tickets or tests, and the URL of a JQL search that lists them."""

    count: int = 0
    url: str = ""


def build_alert_message(
    source: EditedSource,
    changes: Sequence[Change],
    impacts: Sequence[Impact],
    test_updates: Sequence[TestUpdate],
    *,
    quote: bool,
    proposal_id: str,
    assumption_id: str = "",
    test_urls: Mapping[str, str] | None = None,
) -> Message:
    """Build the alert for one ticket. If `quote` is false, it contains no text from the page."""
    urls = test_urls or {}
    if not quote:
        return _build_alert_without_quotes(source, impacts, test_updates, urls)
    referenced_change_ids = {impact.change for impact in impacts} | {
        change for update in test_updates for change in update.changes
    }
    relevant_changes = [change for change in changes if change.id in referenced_change_ids]
    parts: list[MessageBlock] = [
        make_paragraph(make_bold("Changed: "), make_link(source.title, source.url), _build_version_line(source))
    ]
    for change in relevant_changes[:MAX_CHANGES]:
        parts.append(Quote(build_change_line(change)))
        change_impacts = [impact for impact in impacts if impact.change == change.id]
        if lines := [line for impact in change_impacts for line in _build_impact_lines(impact)]:
            # Proposals precede suspects, and every edit that `apply` writes is shown.
            parts.append(build_truncated_list(lines, MAX_LIST_ITEMS + sum(len(e.edits) for e in change_impacts)))
    if remaining_changes := relevant_changes[MAX_CHANGES:]:
        remaining_ids = {change.id for change in remaining_changes}
        quotes = [
            make_line("; ".join(list_edit_texts(impact)), f" {impact.why}")
            for impact in impacts
            if impact.change in remaining_ids
        ]
        parts.append(
            make_paragraph(
                f"{format_count(len(remaining_changes), 'further change')} "
                f"also matter{'s' * (len(remaining_changes) == 1)} here."
            )
        )
        parts += [build_truncated_list(quotes, MAX_LIST_ITEMS)] if quotes else []
    for update in test_updates[:MAX_DETAILED_TESTS]:
        parts += build_test_update_parts(update, urls.get(update.test, ""))
    if remaining_updates := test_updates[MAX_DETAILED_TESTS:]:
        labels = [build_test_label(update, urls.get(update.test, "")) for update in remaining_updates]
        parts.append(build_truncated_list(labels, MAX_LIST_ITEMS))
    command = make_code(f"storytrace apply {proposal_id} {assumption_id}".strip())
    effect = "confirm and take" if assumption_id else "take"
    apply_hint = make_line(command, f" to {effect} the new wording, or ") if proposal_id else ()
    return (*parts, make_paragraph("Reply ", apply_hint, make_code("storytrace done"), " when this is dealt with."))


def build_summary_message(
    version: str,
    findings: Assessment,
    *,
    alerted: LinkedCount,
    shipped: LinkedCount,
    tests: LinkedCount,
    held: LinkedCount = LinkedCount(),
    suspects: LinkedCount = LinkedCount(),
) -> Message:
    """Build the page comment. It has counts and links but no ticket text, which page readers may not view."""
    counts = [
        make_line(make_link(format_count(linked_count.count, noun), linked_count.url), f" {suffix}")
        for linked_count, noun, suffix in (
            (alerted, "open ticket", "alerted"),
            (shipped, "Done ticket", "whose shipped behaviour may differ from this page"),
            (tests, "test", "to update, add, remove or check"),
        )
        if linked_count.count
    ]
    version_label = f"Version {version}" if version else "This edit"
    parts: list[MessageBlock] = [make_paragraph(make_bold(f"{version_label}: {_describe_edit(findings)}."))]
    if counts:
        parts += [make_paragraph("Affected by this and earlier edits:"), ItemList(tuple(counts))]
    elif not (held.count or suspects.count):
        parts.append(make_paragraph("No ticket or test was found to be out of step with this page."))
    if suspects.count:
        noun = "ticket or test" if suspects.count == 1 else "tickets or tests"
        parts.append(
            make_paragraph("Possibly related, not alerted: ", make_link(f"{suspects.count} {noun}", suspects.url), ".")
        )
    if held.count:
        held_link = make_link(format_count(held.count, "ticket"), held.url)
        parts.append(
            make_paragraph(
                make_bold("Waiting for approval: "),
                "this edit would alert ",
                held_link,
                ". Nothing is posted until the page's last editor or an approver comments ",
                make_code("storytrace approve"),
                " here.",
            )
        )
    pending = [make_paragraph(make_italic("The language model was not available; its part follows later."))]
    return (
        *parts,
        *build_unresolved_parts(findings.gaps, findings.to_review, MAX_LIST_ITEMS),
        *pending * findings.model_pending,
    )


def _describe_edit(findings: Assessment) -> str:
    if findings.is_revert:
        return "an earlier version was restored"
    if change_count := len(findings.changes) - len(findings.same_meaning):
        return format_count(change_count, "change")
    return "no change in meaning" + MODEL_ATTRIBUTION * bool(findings.same_meaning)


def _build_alert_without_quotes(
    source: EditedSource, impacts: Sequence[Impact], updates: Sequence[TestUpdate], urls: Mapping[str, str]
) -> Message:
    comparison = make_line(" ", make_link("See what changed", source.diff_url), ".") if source.diff_url else ()
    parts: list[MessageBlock] = [
        make_paragraph(
            make_bold("Changed: "), make_link("a page that this ticket depends on", source.url), ".", comparison
        )
    ]
    if quotes := list(dict.fromkeys(impact.quote for impact in impacts)):
        parts += [
            make_paragraph("Check these words against it:"),
            build_truncated_list([make_line(format_quote(quote)) for quote in quotes], MAX_LIST_ITEMS),
        ]
    if tests := [
        make_line(Span(update.test, "bold", urls.get(update.test, "")), f" {update.before.title}")
        for update in updates
        if update.before
    ]:
        parts += [make_paragraph("Check these tests against it:"), build_truncated_list(tests, MAX_LIST_ITEMS)]
    if any(update.action == "add" for update in updates):
        parts.append(make_paragraph("The change may call for new tests."))
    return (*parts, make_paragraph("Reply ", make_code("storytrace done"), " when this is dealt with."))


def _build_version_line(source: EditedSource) -> Line:
    version = f", version {source.version}" if source.version else ""
    author = f", by {source.author}" if source.author else ""
    return make_line(
        version, author, make_line(" (", make_link("compare versions", source.diff_url), ")") if source.diff_url else ()
    )


def _build_impact_lines(impact: Impact) -> Iterator[Line]:
    yield make_line(
        make_bold("This ticket says: " if impact.confidence == "high" else "Check this: "),
        format_quote(impact.quote),
        f" {impact.why}",
        MODEL_ATTRIBUTION * impact.by_model,
    )
    for edit in impact.edits:
        if edit.action == "replace":
            yield make_line(
                make_bold("Suggested: "),
                highlight_differences(edit.before, edit.after)[1] or f"delete {format_quote(edit.before)}",
            )
        else:
            yield make_line(make_bold("Suggested addition: "), edit.after)
    if impact.assumption:
        yield make_line(make_bold("To confirm: "), impact.assumption)
