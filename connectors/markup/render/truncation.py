"""Truncates a message to a field's size limit, measured on the rendered output."""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import replace

from connectors.message import (
    Heading,
    ItemList,
    Message,
    MessageBlock,
    Paragraph,
    Quote,
    Span,
    Table,
    make_italic,
    make_paragraph,
)

MAX_JIRA_TEXT_LENGTH = 32_767


def truncate_message(
    message: Message, measure_size: Callable[[Message], int], limit: int = MAX_JIRA_TEXT_LENGTH
) -> Message:
    """Return the longest prefix of `message` within `limit`, followed by an omission notice and the last part."""
    if len(message) < 2 or measure_size(message) <= limit:
        return message
    *body, footer = message

    def find_max_count(total: int, truncate: Callable[[int], Message]) -> int:
        return max(
            bisect_left(range(total), True, key=lambda unit_count: measure_size(truncate(unit_count)) > limit) - 1, 0
        )

    def truncate_to_units(unit_count: int) -> Message:
        included, omitted = _split_parts(body, unit_count)
        return (*included, _build_omission_notice(omitted), footer)

    unit_count = find_max_count(sum(map(_count_units, body)), truncate_to_units)
    included, omitted = _split_parts(body, unit_count)
    if (
        not omitted
        or not isinstance(oversized := omitted[0], Paragraph | Quote)
        or measure_size((oversized, footer)) <= limit
    ):
        return truncate_to_units(unit_count)

    # A paragraph that exceeds the limit by itself is truncated instead of omitted.
    def truncate_to_characters(length: int) -> Message:
        return (
            *included,
            _truncate_part(oversized, length),
            _build_omission_notice(omitted[1:], is_truncated=True),
            footer,
        )

    length = find_max_count(sum(len(span.text) for span in oversized.spans), truncate_to_characters)
    return truncate_to_characters(length) if length else truncate_to_units(unit_count)


def _count_units(part: MessageBlock) -> int:
    return len(part.rows) if isinstance(part, Table) else len(part.items) if isinstance(part, ItemList) else 1


def _split_parts(parts: list[MessageBlock], unit_count: int) -> tuple[list[MessageBlock], list[MessageBlock]]:
    """Split `parts` after the first `unit_count` rows, items and paragraphs."""
    for index, part in enumerate(parts):
        if unit_count >= _count_units(part):
            unit_count -= _count_units(part)
            continue
        before, after = parts[:index], parts[index + 1 :]
        if unit_count and isinstance(part, Table | ItemList):
            return [*before, _slice_part(part, slice(unit_count))], [_slice_part(part, slice(unit_count, None)), *after]
        while before and isinstance(before[-1], Heading):
            before.pop()
        return before, parts[index:]
    return parts, []


def _slice_part(part: Table | ItemList, units: slice) -> MessageBlock:
    return replace(part, rows=part.rows[units]) if isinstance(part, Table) else replace(part, items=part.items[units])


def _truncate_part(part: Paragraph | Quote, length: int) -> MessageBlock:
    spans = []
    for span in part.spans:
        if len(span.text) > length:
            spans.append(replace(span, text=span.text[:length].rsplit(" ", 1)[0]))
            break
        spans.append(span)
        length -= len(span.text)
    return replace(part, spans=(*spans, Span(" …")))


def _build_omission_notice(omitted: list[MessageBlock], is_truncated: bool = False) -> Paragraph:
    kinds = {"paragraph": (Paragraph, Quote), "list item": (ItemList,), "table row": (Table,)}
    counts = {
        name: sum(_count_units(part) for part in omitted if isinstance(part, kind)) for name, kind in kinds.items()
    }
    missing = ["the rest of this text"] * is_truncated + [
        f"{count:,} {name}{'s' * (count > 1)}" for name, count in counts.items() if count
    ]
    return make_paragraph(make_italic(f"Too long for one comment, so left out: {', '.join(missing) or 'headings'}."))
