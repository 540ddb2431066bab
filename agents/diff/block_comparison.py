"""Compares the two sides of one block alignment."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from agents.diff.alignment import BlockAlignment
from agents.diff.blocks import IndexedBlock, build_text_key
from agents.diff.hidden_edits import list_hidden_targets, list_replaced_targets
from agents.diff.records import Change, ChangedSpan, ChangeKind, IgnoredEdit, IgnoreReason
from agents.diff.text_comparison import TextComparer, TextDifference
from agents.diff.tokens import split_atoms

Segment = tuple[int, str]  # offset in the block's text, and text


def compare_blocks(alignment: BlockAlignment, comparer: TextComparer) -> Change | IgnoredEdit | None:
    """Return the edit of the text in `alignment`, or None if there is none. Its context is not compared."""
    old, new = alignment.old, alignment.new
    if len(old) == len(new) == 1 and _is_identical(old[0], new[0]):
        return None
    if "image" in {block.block.kind for block in (*old, *new)}:
        if not (old and new) or old[0].block.image != new[0].block.image:
            return build_change("image", old, new)
    elif not (old and new):
        is_entry = (old or new)[0].block.kind in ("row", "item")
        kinds: tuple[ChangeKind, ChangeKind] = ("row_added", "row_removed") if is_entry else ("added", "removed")
        return build_change(kinds[bool(old)], old, new)
    before, after = join_texts(old), join_texts(new)
    difference = _compare_contents(old, new, comparer)
    if len(old) == len(new) == 1 and {old[0].block.checked, new[0].block.checked} == {True, False}:
        before, after = (f"{'☑' if side[0].block.checked else '☐'} {join_texts(side)}" for side in (old, new))
        return replace(build_change("reworded", old, new), before=before, after=after)
    if difference.spans:
        return classify_difference(build_change("reworded", old, new), difference)
    if _list_mentions(old) != _list_mentions(new):
        return build_change("reworded", old, new)
    if (old_targets := list_replaced_targets(old, new)) and (new_targets := list_replaced_targets(new, old)):
        before, after = f"{before} ({', '.join(old_targets)})", f"{after} ({', '.join(new_targets)})"
        return replace(build_change("reworded", old, new), before=before, after=after)
    reasons = difference.reasons + _list_markup_reasons(old, new)
    if before != after and not reasons:
        reasons = ["formatting"]
    return build_ignored_edit(before, after, reasons, new[0].section.title) if reasons else None


def build_change(kind: ChangeKind, old: Sequence[IndexedBlock], new: Sequence[IndexedBlock]) -> Change:
    return Change(
        "",
        kind,
        (new or old)[0].section.title,
        join_texts(old),
        join_texts(new),
        old_blocks=tuple(block.block for block in old),
        new_blocks=tuple(block.block for block in new),
        old_places=tuple(block.index for block in old),
        new_places=tuple(block.index for block in new),
        context=(new or old)[0].context,
        old_context=(old or new)[0].context,
    )


def build_ignored_edit(before: str, after: str, reasons: Sequence[IgnoreReason], section: str) -> IgnoredEdit:
    return IgnoredEdit(before, after, ", ".join(dict.fromkeys(reasons)), section)


def classify_difference(change: Change, difference: TextDifference) -> Change:
    change = replace(change, spans=tuple(difference.spans))
    if len(difference.values) == len(difference.spans):
        return replace(change, kind="value", swaps=tuple(difference.values))
    return change


def join_texts(blocks: Sequence[IndexedBlock]) -> str:
    return " ".join(max(block.block.text, block.text, key=len) or "(picture)" for block in blocks)


def _is_identical(old: IndexedBlock, new: IndexedBlock) -> bool:
    """Most blocks of an edited document are, and need no further comparison."""
    return (old.text, old.context.label, old.block) == (new.text, new.context.label, new.block)


def _compare_contents(
    old: Sequence[IndexedBlock], new: Sequence[IndexedBlock], comparer: TextComparer
) -> TextDifference:
    before, after = join_texts(old), join_texts(new)
    if before == after:
        return TextDifference()
    if old[0].block.kind == new[0].block.kind == "code":
        return _compare_code(before, after, comparer)
    total = TextDifference()
    for column, (old_offset, old_text), (new_offset, new_text) in _iter_segment_pairs(old, new):
        difference = comparer.compare_texts(old_text, new_text)
        total.spans += [
            ChangedSpan(
                span.old_start + old_offset,
                span.old_end + old_offset,
                span.new_start + new_offset,
                span.new_end + new_offset,
            )
            for span in difference.spans
        ]
        total.values += [replace(value, column=column) for value in difference.values]
        total.reasons += difference.reasons
    if bool(old[0].block.cells) != bool(new[0].block.cells):
        total.reasons = ["formatting"]
    return total


def _compare_code(before: str, after: str, comparer: TextComparer) -> TextDifference:
    """In code, only white space that keeps the nesting of the lines is cosmetic."""
    if _parse_code_lines(before) == _parse_code_lines(after):
        return TextDifference(reasons=["white space"])
    difference = comparer.compare_texts(before, after, is_literal=True)
    return difference if difference.spans else TextDifference([ChangedSpan(0, len(before), 0, len(after))])


def _parse_code_lines(code: str) -> list[tuple[int, list[str]]]:
    lines = [(len(line) - len(line.lstrip()), split_atoms(line)) for line in code.splitlines() if line.strip()]
    indents = sorted({indent for indent, _ in lines})
    return [(indents.index(indent), atoms) for indent, atoms in lines]


def _iter_segment_pairs(
    old: Sequence[IndexedBlock], new: Sequence[IndexedBlock]
) -> Iterator[tuple[str, Segment, Segment]]:
    """Yield the column name and both versions of each cell of a row, or of the whole text without its label."""
    if not (old[0].block.cells and new[0].block.cells) or len(old) + len(new) > 2:
        is_table = bool(old[0].block.cells or new[0].block.cells)
        yield "", _get_text_segment(old, is_table), _get_text_segment(new, is_table)
        return
    old_cells, new_cells = _list_cell_segments(old[0]), _list_cell_segments(new[0])
    old_by_name, new_by_name = ({build_text_key(cell[0]): cell for cell in side} for side in (old_cells, new_cells))
    are_names_unique = len(old_by_name) == len(old_cells) and len(new_by_name) == len(new_cells)
    if are_names_unique and (len(old_cells) != len(new_cells) or old_by_name.keys() == new_by_name.keys()):
        for key, (name, _) in (old_by_name | new_by_name).items():
            yield name, old_by_name.get(key, ("", (0, "")))[1], new_by_name.get(key, ("", (0, "")))[1]
    elif len(old_cells) == len(new_cells):
        yield from ((name, first, second) for (_, first), (name, second) in zip(old_cells, new_cells, strict=True))
    else:
        yield "", (0, old[0].block.text), (0, new[0].block.text)


def _get_text_segment(blocks: Sequence[IndexedBlock], is_table: bool) -> Segment:
    """With `is_table`, cell separators are blanked, so that "Basic: 10 EUR" equals "| Basic | 10 EUR |"."""
    first = blocks[0]
    offset = 0 if first.block.cells else max(0, len(first.block.text) - len(first.text))
    text = join_texts(blocks)[offset:]
    return offset, re.sub(r"[|:](?= |$)", " ", text) if is_table else text


def _list_cell_segments(row: IndexedBlock) -> list[tuple[str, Segment]]:
    """Return the column name and segment of each cell, except a cell that only numbers the row."""
    segments, offset = [], 0
    for index, cell in enumerate(row.block.cells):
        offset = max(offset, row.block.text.find(cell, offset))
        segments.append((row.block.header[index] if row.block.header else "", (offset, cell)))
        offset += len(cell)
    return segments[row.text != row.block.text :]


def _list_mentions(blocks: Sequence[IndexedBlock]) -> set[str]:
    """The text of a mention may be the same for two users."""
    return {link.target for item in blocks for link in item.block.references if link.kind == "user"}


def _list_markup_reasons(old: Sequence[IndexedBlock], new: Sequence[IndexedBlock]) -> list[IgnoreReason]:
    reasons: list[IgnoreReason] = ["renumbering"] if old[0].context.label != new[0].context.label else []
    if list_hidden_targets(old) != list_hidden_targets(new):
        reasons.append("link target")
    if [(block.block.kind, block.block.ordered) for block in old] != [
        (block.block.kind, block.block.ordered) for block in new
    ]:
        reasons.append("formatting")
    return reasons
