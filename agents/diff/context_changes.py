"""Finds edits of the context of matched blocks: headings, column names, position and the order of steps."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from agents.diff.alignment import BlockAlignment
from agents.diff.block_comparison import build_change, build_ignored_edit, classify_difference, join_texts
from agents.diff.blocks import IndexedBlock, build_heading_key, split_heading_number
from agents.diff.records import Change, ChangeContext, ChangedElement, ChangedSpan, IgnoredEdit, LogicAspect
from agents.diff.text_comparison import TextComparer
from agents.text.words import extract_terms
from connectors.document import Document

# The meaning of a shorter block, such as "Read access", depends on its heading.
MIN_SELF_CONTAINED_WORDS = 7

Pair = tuple[IndexedBlock, IndexedBlock]
PositionedEdit = tuple[int, Change | IgnoredEdit]  # the index of the alignment that the edit precedes, and the edit


class ContextComparer:
    def __init__(
        self, old: Document, new: Document, alignments: Sequence[BlockAlignment], comparer: TextComparer
    ) -> None:
        self.documents, self.alignments, self.comparer = (old, new), alignments, comparer
        self.positions = {item.new[0]: index for index, item in enumerate(alignments) if item.new}
        self.pairs = [(item.old[0], item.new[0]) for item in alignments if item.old and item.new]
        self.matches = {(old.text, new.text) for item in alignments for old in item.old for new in item.new}
        self.retained_texts = [{match[side] for match in self.matches} for side in (0, 1)]
        old_titles, new_titles = ({section.title for section in side.sections} for side in (old, new))
        self.edited_title_count = len(old_titles ^ new_titles)
        self.section_terms: dict[int, set[str]] = {}
        self.titles = [
            {build_heading_key(title) for section in side.sections for title in section.path} for side in (old, new)
        ]

    def iter_edits(self) -> Iterator[PositionedEdit]:
        headings, columns = defaultdict(list), defaultdict(list)
        moves = []
        for old, new in self.pairs:
            edited_titles, is_relocated = self._compare_paths(old, new)
            for titles in edited_titles:
                headings[titles].append((old, new))
            if old.block.header != new.block.header and old.block.cells and new.block.cells:
                columns[old.group_key, new.group_key].append((old, new))
            is_moved = self.alignments[self.positions[new]].is_moved
            if is_relocated or is_moved or self._has_other_introduction(old, new):
                moves.append((old, new))
        for (before, after), pairs in headings.items():
            yield self.positions[pairs[0][1]], self._compare_headings(before, after, pairs)
        for pairs in columns.values():
            yield self.positions[pairs[0][1]], self._compare_columns(pairs)
        reordered: set[IndexedBlock] = set()
        for pairs in self._iter_reordered_steps():
            reordered.update(old for old, _ in pairs)
            old_steps, new_steps = sorted((old for old, _ in pairs), key=_get_index), [new for _, new in pairs]
            change = build_change("logic", old_steps, new_steps)
            before, after = (" → ".join(step.text for step in steps) for steps in (old_steps, new_steps))
            yield self.positions[new_steps[0]], self._build_position_change(change, before, after, "order")
        for _, group in groupby((pair for pair in moves if pair[0] not in reordered), _get_move_key):
            pairs = list(group)
            yield self.positions[pairs[0][1]], self._compare_positions(pairs)
        yield from ((len(self.alignments), change) for change in self._iter_empty_heading_changes())

    def _compare_paths(self, old: IndexedBlock, new: IndexedBlock) -> tuple[list[tuple[str, str]], bool]:
        """Return the edited, added and removed headings above a block, and whether it is under other headings."""
        if old.context.heading_path == new.context.heading_path:
            return [], False
        old_titles = dict(zip(old.heading_keys, old.context.heading_path, strict=True))
        new_titles = dict(zip(new.heading_keys, new.context.heading_path, strict=True))
        edits = [(title, new_titles[key]) for key, title in old_titles.items() if new_titles.get(key, title) != title]
        removed = [title for key, title in old_titles.items() if key not in self.titles[1]]
        added = [title for key, title in new_titles.items() if key not in self.titles[0]]
        if len(removed) == len(added):
            edits += zip(removed, added, strict=True)
        else:
            edits.append((" > ".join(removed), " > ".join(added)))
        old_keys = [key for key in old.heading_keys if key in self.titles[1]]
        new_keys = [key for key in new.heading_keys if key in self.titles[0]]
        return edits, len(removed) == len(added) and old_keys != new_keys

    def _has_other_introduction(self, old: IndexedBlock, new: IndexedBlock) -> bool:
        """Return whether the block is in another list or table. An edited introduction is a change of its own."""
        before, after = old.introduction, new.introduction
        is_retained = before in self.retained_texts[0] or after in self.retained_texts[1]
        is_reformatted = (old.block.kind == "sentence") != (new.block.kind == "sentence")
        if is_reformatted and not self.alignments[self.positions[new]].is_moved:
            return False
        return before != after and (before, after) not in self.matches and is_retained

    def _compare_headings(self, before: str, after: str, pairs: list[Pair]) -> Change | IgnoredEdit:
        old_text, new_text = split_heading_number(before)[1], split_heading_number(after)[1]
        # Without a delimiter or a second renumbered heading, the number of "5 Users" may be a count.
        if before.split(" ")[0].isdigit() and after.split(" ")[0].isdigit() and self.edited_title_count <= 2:
            old_text, new_text = before, after
        if old_text == new_text:
            return IgnoredEdit(before, after, "renumbering", after)
        edit = self._compare_names("heading", old_text, new_text, pairs)
        return replace(edit, section=after or before)

    def _compare_columns(self, pairs: list[Pair]) -> Change | IgnoredEdit:
        headers = [row.block.header for row in pairs[0]]
        before, after = (f"| {' | '.join(header)} |" if header else "" for header in headers)
        is_permutation = sorted(headers[0]) == sorted(headers[1])
        if is_permutation and any(old.block.cells != new.block.cells for old, new in pairs):
            return IgnoredEdit(before, after, "move", pairs[0][1].section.title)
        return self._compare_names("columns", before, after, pairs)

    def _compare_names(
        self, element: ChangedElement, before: str, after: str, pairs: list[Pair]
    ) -> Change | IgnoredEdit:
        difference = self.comparer.compare_texts(before, after)
        if not difference.spans:
            return build_ignored_edit(before, after, difference.reasons or ["formatting"], pairs[0][1].section.title)
        change = build_change("reworded", [old for old, _ in pairs], [new for _, new in pairs])
        return classify_difference(replace(change, before=before, after=after, element=element), difference)

    def _compare_positions(self, pairs: list[Pair]) -> Change | IgnoredEdit:
        old_blocks, new_blocks = [old for old, _ in pairs], [new for _, new in pairs]
        old, new = pairs[0]
        has_other_condition = old.context.scope != new.context.scope or self._has_other_introduction(old, new)
        if not has_other_condition and (not self._compare_paths(old, new)[1] or _is_level_change(old, new)):
            return IgnoredEdit(join_texts(old_blocks), join_texts(new_blocks), "move", new.section.title)
        before, after = (
            f"{side[0].context.text}: {join_texts(side)}".removeprefix(": ") for side in (old_blocks, new_blocks)
        )
        aspect: LogicAspect = (
            "condition" if has_other_condition or self._has_other_subject(old_blocks, new_blocks) else ""
        )
        return self._build_position_change(build_change("logic", old_blocks, new_blocks), before, after, aspect)

    def _has_other_subject(self, old_blocks: list[IndexedBlock], new_blocks: list[IndexedBlock]) -> bool:
        """Estimate whether the moved blocks take their subject from a heading, as under "Basic plan" or "Germany"."""
        old, new = old_blocks[0], new_blocks[0]
        old_terms = self._extract_terms(*(key for key in old.heading_keys if key not in new.heading_keys))
        new_terms = self._extract_terms(*(key for key in new.heading_keys if key not in old.heading_keys))
        has_own_heading = old.heading_keys[-1:] == new.heading_keys[-1:]
        if all((old_terms ^ new_terms) & self._extract_terms(block.text) for block in old_blocks):
            return False
        is_fragment = not has_own_heading and any(
            block.block.kind == "row" or len(block.text.split()) < MIN_SELF_CONTAINED_WORDS for block in old_blocks
        )
        # The text under a topic repeats the topic's words. The text under a subject leaves them to the heading.
        is_topic = old_terms & self._get_section_terms(old) or new_terms & self._get_section_terms(new)
        return is_fragment or bool(old_terms & new_terms) or not is_topic

    def _get_section_terms(self, block: IndexedBlock) -> set[str]:
        if id(block.section) not in self.section_terms:
            self.section_terms[id(block.section)] = self._extract_terms(block.section.text)
        return self.section_terms[id(block.section)]

    def _extract_terms(self, *texts: str) -> set[str]:
        return set(extract_terms(" ".join(texts), self.comparer.language))

    def _build_position_change(self, change: Change, before: str, after: str, aspect: LogicAspect) -> Change:
        spans = self.comparer.compare_texts(before, after).spans or [ChangedSpan(0, len(before), 0, len(after))]
        return replace(change, before=before, after=after, aspect=aspect, element="position", spans=tuple(spans))

    def _iter_reordered_steps(self) -> Iterator[list[Pair]]:
        lists = defaultdict(list)
        for old, new in self.pairs:
            if old.block.ordered and new.block.ordered and not self._has_other_introduction(old, new):
                lists[old.group_key, new.group_key].append((old, new))
        for steps in lists.values():
            old_order = sorted((old for old, _ in steps), key=_get_index)
            if shifted := [index for index, (old, _) in enumerate(steps) if old is not old_order[index]]:
                yield steps[shifted[0] : shifted[-1] + 1]

    def _iter_empty_heading_changes(self) -> Iterator[Change]:
        """Yield the added and removed headings that no block is under."""
        for side, document in enumerate(self.documents):
            used_keys = {build_heading_key(title) for item in document.sections if item.blocks for title in item.path}
            for section in document.sections:
                key = build_heading_key(section.title)
                if key and key not in used_keys and key not in self.titles[1 - side]:
                    context = ChangeContext(section.path)
                    texts = ("", section.title) if side else (section.title, "")
                    change = Change("", "added" if side else "removed", section.title, *texts)
                    yield replace(change, element="heading", context=context, old_context=context)


def _is_level_change(old: IndexedBlock, new: IndexedBlock) -> bool:
    """Return whether the block kept its own heading, and that heading was promoted or demoted."""
    old_keys, new_keys = set(old.heading_keys), set(new.heading_keys)
    return old.heading_keys[-1:] == new.heading_keys[-1:] and (old_keys <= new_keys or new_keys <= old_keys)


def _get_index(block: IndexedBlock) -> int:
    return block.index


def _get_move_key(pair: Pair) -> tuple[object, ...]:
    """Return a key that is equal for consecutive blocks that moved together."""
    old, new = pair
    return old.index - new.index, old.context.text, new.context.text, old.context.scope, new.context.scope
