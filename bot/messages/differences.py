"""Formats old and new text with the differences highlighted."""

import re
from collections.abc import Iterator
from dataclasses import astuple
from difflib import SequenceMatcher

from agents.diff import Change
from agents.impact.item_fields import format_step
from bot.messages.release_changes import label_rows
from connectors.message import Line, make_bold, make_italic, make_line
from connectors.records import TestCase

# Below this ratio of shared text, highlighting is harder to read than two plain texts.
MIN_SHARED_RATIO = 0.5
MAX_MARKED_WORDS = 400

_CHANGE_KIND_LABELS = {
    "value": "Value changed",
    "row_added": "Entry added",
    "row_removed": "Entry removed",
    "logic": "Rule changed",
    "added": "Added",
    "removed": "Removed",
    "image": "Picture changed",
    "reworded": "Edited",
}
_STEP_FIELD_LABELS = ("action", "data", "expected result")


def build_change_line(change: Change) -> Line:
    if change.kind == "rename":
        return make_line(make_bold("Renamed: "), change.swaps[0].before, " → ", change.swaps[0].after)
    location = " > ".join(filter(None, (change.section, change.context.list_intro.rstrip(":"))))
    label = make_line(make_bold(_CHANGE_KIND_LABELS[change.kind]), f" in {location}" if location else "")
    before, after = (
        label_rows(change.before, change.old_blocks),
        label_rows(change.after, change.new_blocks),
    )
    if not (before and after):
        return make_line(label, ": ", before or after)
    old_part, new_part = highlight_differences(before, after)
    return make_line(label, "\nWas: ", old_part, "\nNow: ", new_part)


def build_diff_line(before: str, after: str) -> Line:
    old_part, new_part = highlight_differences(before, after)
    return make_line(old_part or make_italic("(nothing)"), " → ", new_part or make_italic("(nothing)"))


def highlight_differences(before: str, after: str) -> tuple[Line, Line]:
    """Return `before` and `after` with differing words in bold. Plain-text mail would lose strike-through."""
    old_tokens, new_tokens = (re.findall(r"\w+(?:[.,:'’-]\w+)*%?|\s+|.", text) for text in (before, after))
    if not (old_tokens and new_tokens) or max(len(old_tokens), len(new_tokens)) > 2 * MAX_MARKED_WORDS:
        return make_line(before), make_line(after)
    runs: list[tuple[bool, str, str]] = []
    for tag, old_start, old_end, new_start, new_end in SequenceMatcher(
        str.isspace, old_tokens, new_tokens, autojunk=False
    ).get_opcodes():
        old_part, new_part = "".join(old_tokens[old_start:old_end]), "".join(new_tokens[new_start:new_end])
        is_equal = tag == "equal" and not (old_part.isspace() and runs and old_end < len(old_tokens))
        if runs and not is_equal and not runs[-1][0]:
            _, previous_old_part, previous_new_part = runs.pop()
            old_part, new_part = previous_old_part + old_part, previous_new_part + new_part
        runs.append((is_equal, old_part, new_part))
    if sum(len(old_part) for is_equal, old_part, _ in runs if is_equal) < MIN_SHARED_RATIO * min(
        len(before), len(after)
    ):
        return make_line(before), make_line(after)
    return (
        make_line(*(old_part if is_equal else make_bold(old_part) for is_equal, old_part, _ in runs)),
        make_line(*(new_part if is_equal else make_bold(new_part) for is_equal, _, new_part in runs)),
    )


def iter_changed_fields(before: TestCase, after: TestCase) -> Iterator[tuple[str, str, str]]:
    """Yield (location, old, new) for each field that differs between `before` and `after`."""
    for location, old, new in (
        ("Title", before.title, after.title),
        ("Precondition", before.precondition, after.precondition),
    ):
        if old != new:
            yield location, old, new
    for tag, old_start, old_end, new_start, new_end in SequenceMatcher(
        None, before.steps, after.steps, autojunk=False
    ).get_opcodes():
        if tag == "replace" and old_end - old_start == new_end - new_start:
            for number, (old_step, new_step) in enumerate(
                zip(before.steps[old_start:old_end], after.steps[new_start:new_end], strict=True), old_start + 1
            ):
                cells = zip(_STEP_FIELD_LABELS, astuple(old_step), astuple(new_step), strict=True)
                yield from ((f"Step {number}, {name}", old, new) for name, old, new in cells if old != new)
        elif tag != "equal":
            yield from (
                (f"Step {index + 1}", format_step(before.steps[index]), "") for index in range(old_start, old_end)
            )
            yield from (("New step", "", format_step(step)) for step in after.steps[new_start:new_end])
