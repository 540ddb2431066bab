"""Formats single findings for alerts and impact reports."""

from collections.abc import Iterator, Sequence

from agents.diff import Change
from agents.impact.records import Impact, TestUpdate
from agents.text.excerpts import truncate_characters
from bot.messages.counts import build_truncated_list
from bot.messages.differences import build_change_line, build_diff_line, iter_changed_fields
from connectors.message import (
    ItemList,
    Line,
    MessageBlock,
    Span,
    Table,
    make_bold,
    make_italic,
    make_line,
    make_paragraph,
)

MAX_LIST_ITEMS = 10
MAX_QUOTE_LENGTH = 300
MODEL_ATTRIBUTION = " (the language model's judgement)"
NO_FINDINGS_NOTICE = "No ticket or test was found to be affected."
NO_FINDINGS_LABEL = "Changes with no affected ticket or test found"
GAPS_LABEL = "Gaps (new text or values with no covering ticket or test found)"

_ACTION_LABELS = {"modify": "Update", "add": "Add", "remove": "Remove", "review": "Check"}


def list_edit_texts(impact: Impact) -> list[str]:
    """Return one "before → after" text per edit, or the quote if `impact` has no edits."""
    texts = [
        f"{format_quote(edit.before)} → {format_quote(edit.after) if edit.after else 'delete it'}"
        if edit.action == "replace"
        else f"add {format_quote(edit.after)}"
        for edit in impact.edits
    ] or [format_quote(impact.quote)]
    texts[-1] += f" To confirm: {impact.assumption}" * bool(impact.assumption)
    return texts


def build_test_label(update: TestUpdate, url: str) -> Line:
    test = update.before or update.after
    name = " ".join(filter(None, (_ACTION_LABELS[update.action], update.test or "a test")))
    return make_line(Span(name, "bold", url), f": {test.title}" if test and test.title else "")


def build_test_update_parts(update: TestUpdate, url: str = "") -> list[MessageBlock]:
    remarks = f" Modelled on {update.sibling}." * bool(update.sibling) + " A draft: read it through." * update.draft
    remarks += f" To confirm: {update.assumption}" * bool(update.assumption) + MODEL_ATTRIBUTION * update.by_model
    parts: list[MessageBlock] = [make_paragraph(build_test_label(update, url), ". ", make_italic(update.why + remarks))]
    if update.action == "review" and update.before and update.quote not in ("", update.before.title):
        parts.append(ItemList((make_line(format_quote(update.quote)),)))
    elif update.before and update.after:
        cells = [
            make_line(f"{location}: ", build_diff_line(old, new))
            for location, old, new in iter_changed_fields(update.before, update.after)
        ]
        parts.append(ItemList(tuple(cells)))
    elif test := update.after:
        parts += [make_paragraph(f"Precondition: {test.precondition}")] if test.precondition else []
        steps = tuple((make_line(step.action), make_line(step.data), make_line(step.expected)) for step in test.steps)
        parts.append(Table(("Step", "Data", "Expected result"), steps))
    return parts


def build_unresolved_parts(gaps: Sequence[Change], to_review: Sequence[Change], limit: int) -> Iterator[MessageBlock]:
    for title, changes in (
        (f"{GAPS_LABEL}:", gaps),
        ("To review. These may or may not change the meaning:", to_review),
    ):
        if changes:
            yield from (
                make_paragraph(make_bold(title)),
                build_truncated_list([build_change_line(change) for change in changes], limit),
            )


def format_quote(text: str) -> str:
    return f"“{truncate_characters(text, MAX_QUOTE_LENGTH)}”"
