"""Renders one change as inline HTML with its changed words marked."""

from collections.abc import Iterable

from agents.diff import Change
from agents.text.excerpts import truncate_characters
from connectors.markup.render.html import render_inline
from connectors.message import Span

# An edit with more spans is easier to read as two texts.
MAX_INLINE_SPANS = 3
MAX_LOCATION_CHARS = 120

_KIND_LABELS = {
    "value": "Value",
    "rename": "Renamed",
    "row_added": "Added",
    "row_removed": "Removed",
    "added": "Added",
    "removed": "Removed",
    "image": "Picture",
}
_ELEMENT_LABELS = {"heading": "Heading", "columns": "Column names", "position": "Moved"}


def render_text(text: str) -> str:
    return render_inline((Span(text),))


def describe_location(change: Change) -> str:
    """Return the table or list that holds `change`. A table is named by its caption and its columns."""
    context = change.context
    if change.element in ("heading", "position"):
        return ""
    if not any(block.cells for block in (*change.old_blocks[:1], *change.new_blocks[:1])):
        return truncate_characters(context.list_intro, MAX_LOCATION_CHARS)
    caption = truncate_characters(context.caption.rstrip(":."), MAX_LOCATION_CHARS) or "Table"
    columns = truncate_characters(" | ".join(filter(None, context.column_names)), MAX_LOCATION_CHARS)
    return f"{caption} ({columns})" if columns else caption


def list_changed_words(change: Change) -> list[tuple[str, str]]:
    words = [
        (change.before[span.old_start : span.old_end], change.after[span.new_start : span.new_end])
        for span in change.spans
    ]
    return list(dict.fromkeys(words)) or [(change.before, change.after)]


def render_change(change: Change, is_excerpt: bool = False) -> str:
    """Return the label and the text of `change`. With `is_excerpt`, the text is only the changed words."""
    label = _ELEMENT_LABELS.get(change.element) or _KIND_LABELS.get(change.kind, "Edited")
    if change.kind == "rename" and len(change.old_blocks) > 1 and change.element == "text":
        label = f"Renamed in {len(change.old_blocks)} passages"
    if change.kind == "image":
        action = "replaced" if change.before and change.after else "added" if change.after else "removed"
        return f"<strong>Picture {action}:</strong> {render_text(change.after or change.before)}"
    if is_excerpt or not change.spans:
        text = "; ".join(_mark_replacement(*words) for words in list_changed_words(change))
    else:
        text = _mark_spans(change)
    return f"<strong>{label}:</strong> {text}"


def _mark_spans(change: Change) -> str:
    spans = sorted(change.spans, key=lambda span: (span.new_start, span.new_end))
    old_ranges = [(span.old_start, span.old_end) for span in spans]
    if len(spans) > MAX_INLINE_SPANS or change.element == "position" or not all(span.new_end for span in spans):
        before = _replace_ranges(
            change.before, ((start, end, _mark_replacement(change.before[start:end], "")) for start, end in old_ranges)
        )
        after = _replace_ranges(
            change.after,
            (
                (span.new_start, span.new_end, _mark_replacement("", change.after[span.new_start : span.new_end]))
                for span in spans
            ),
        )
        return f"<br />Was: {before}<br />Now: {after}"
    return _replace_ranges(
        change.after,
        (
            (
                span.new_start,
                span.new_end,
                " " * (span.new_start == span.new_end)
                + _mark_replacement(change.before[start:end], change.after[span.new_start : span.new_end]),
            )
            for span, (start, end) in zip(spans, old_ranges, strict=True)
        ),
    )


def _replace_ranges(text: str, replacements: Iterable[tuple[int, int, str]]) -> str:
    html, offset = "", 0
    for start, end, replacement in sorted(replacements):
        html, offset = html + render_text(text[offset:start]) + replacement, max(offset, end)
    return html + render_text(text[offset:])


def _mark_replacement(before: str, after: str) -> str:
    deletion = f"<del>{render_text(before)}</del>" if before else ""
    insertion = f"<ins>{render_text(after)}</ins>" if after else ""
    return " ".join(filter(None, (deletion, insertion)))
