"""Aligns the blocks of two document versions across moves, splits, merges and rewording."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from rapidfuzz.distance import Indel

from agents.diff.blocks import IndexedBlock, index_blocks
from agents.diff.tokens import is_upper_cased, normalize_typography, split_atoms
from agents.text.words import detect_language, extract_terms
from connectors.document import Document

# Similarity is in [0, 1]. A gap is a run of unmatched blocks between two exact matches.
MIN_SIMILARITY_SAME_GAP = 0.4
MIN_SIMILARITY_SAME_SECTION = 0.6
MIN_SIMILARITY_OTHER_SECTION = 0.75
MIN_SIMILARITY_REWRITTEN = 0.3
MAX_REWRITTEN_BLOCKS = 12
MIN_FRAGMENT_GAIN = 0.05
# A block with fewer terms is too short to be recognized after both an edit and a move.
MIN_MOVED_TERM_COUNT = 4
# These bound the comparisons per block, which keeps the alignment near-linear.
NEIGHBOR_COUNT = 4
CANDIDATE_COUNT = 5
MAX_TERM_FREQUENCY = 30

_NUMBER = re.compile(r"\d+(?: [.,:] \d+)*")


@dataclass(frozen=True, slots=True)
class BlockAlignment:
    """Old and new versions of the same blocks. One side is empty for an addition or removal."""

    old: tuple[IndexedBlock, ...]
    new: tuple[IndexedBlock, ...]
    is_moved: bool = False
    is_positional: bool = False  # two list items or rows that share their position, but not their name

    @property
    def is_unchanged(self) -> bool:
        """Whether the texts differ at most in white space, labels and the order of columns."""
        return [block.key for block in self.old] == [block.key for block in self.new] and all(
            _sort_atoms(old.text) == _sort_atoms(new.text) or is_upper_cased(old.text, new.text)
            for old, new in zip(self.old, self.new, strict=True)
        )


def _sort_atoms(text: str) -> list[str]:
    return sorted(split_atoms(normalize_typography(text).rstrip(".,;:")))


def align_blocks(old: Document, new: Document) -> list[BlockAlignment]:
    """Return alignments that contain every block of `old` and `new` exactly once, in the order of `new`."""
    sides = index_blocks(old, are_ids_numbering=True), index_blocks(new, are_ids_numbering=True)
    has_ids = any(block.context.label != block.context.label.lower() for side in sides for block in side)
    if has_ids and not _are_ids_shifted(*sides):
        sides = index_blocks(old), index_blocks(new)
    return _Aligner(*sides, detect_language(new.text or old.text)).build_alignments()


def _are_ids_shifted(old: list[IndexedBlock], new: list[IndexedBlock]) -> bool:
    """Return whether ids were reassigned as by a renumbering. One edited id, or two exchanged ids, are not."""
    old_ids, new_ids = (
        {block.key: block.context.label for block in side if block.context.label != block.context.label.lower()}
        for side in (old, new)
    )
    old_labels, new_labels = set(old_ids.values()), set(new_ids.values())
    pairs = [(label, new_ids[key]) for key, label in old_ids.items() if new_ids.get(key, label) != label]
    is_reused = any(before in new_labels or after in old_labels for before, after in pairs)
    return old_labels != new_labels and (is_reused or len(pairs) > 1)


class _Aligner:
    def __init__(self, old: list[IndexedBlock], new: list[IndexedBlock], language: str) -> None:
        self.old, self.new, self.language = old, new, language
        self.groups: dict[IndexedBlock, tuple[list[IndexedBlock], list[IndexedBlock]]] = {}
        self.gaps: list[tuple[range, range]] = []
        self.gap_indexes: dict[IndexedBlock, int] = {}
        self.positional: set[IndexedBlock] = set()
        self.terms: dict[IndexedBlock, list[str]] = {}
        old_context, new_context = (
            {text for block in side for text in (*block.heading_keys, block.introduction)} for side in (old, new)
        )
        self.shared_context = old_context & new_context

    def build_alignments(self) -> list[BlockAlignment]:
        self._match_sequence()
        self._match_by_key(lambda block: (block.key, block.heading_keys, block.introduction))
        self._match_by_key(lambda block: (block.key, self._get_heading(block), block.introduction))
        self._match_by_key(lambda block: block.row_key and (block.row_key, self._get_table(block)), is_unique=True)
        self._match_by_key(lambda block: (block.key, self._get_heading(block)))
        self._match_by_key(
            lambda block: not block.row_key and (_NUMBER.sub("0", block.key), self._get_location(block)), is_unique=True
        )
        self._match_by_key(lambda block: block.key)
        self._match_by_key(lambda block: block.row_key and (block.row_key, self._get_location(block)), is_unique=True)
        self.terms = {block: extract_terms(block.text, self.language) for block in self._get_unmatched(self.old)}
        self.terms |= {block: extract_terms(block.text, self.language) for block in self._get_unmatched(self.new)}
        self._match_similar()
        self._attach_fragments()
        self._match_rewritten_runs()
        self._match_by_position()
        self._attach_fragments(is_final=True)
        return list(self._iter_alignments())

    def _get_unmatched(self, blocks: Sequence[IndexedBlock]) -> list[IndexedBlock]:
        return [block for block in blocks if block not in self.groups]

    def _get_heading(self, block: IndexedBlock) -> tuple[str, ...]:
        """Return the keys of the block's headings, except those that only one version has."""
        return tuple(key for key in block.heading_keys if key in self.shared_context)

    def _get_sequence_key(self, block: IndexedBlock) -> Hashable:
        return block.key, self._get_heading(block), block.introduction * (block.introduction in self.shared_context)

    def _get_table(self, block: IndexedBlock) -> Hashable:
        return block.heading_keys, block.introduction, frozenset(block.block.header)

    def _get_location(self, block: IndexedBlock) -> Hashable:
        return self.gap_indexes[block], self._get_heading(block)

    def _add_match(self, old: IndexedBlock, new: IndexedBlock) -> None:
        self.groups[old] = self.groups[new] = [old], [new]

    def _match_sequence(self) -> None:
        """Match the longest common subsequence, and record the gaps in it."""
        ids: dict[Hashable, int] = {}
        keys = [
            [ids.setdefault(self._get_sequence_key(block), len(ids)) for block in side] for side in (self.old, self.new)
        ]
        old_start = new_start = 0
        for run in Indel.opcodes(*keys).as_matching_blocks():
            blocks = self.old[old_start : run.a] + self.new[new_start : run.b]
            self.gap_indexes.update(dict.fromkeys(blocks, len(self.gaps)))
            self.gaps.append((range(old_start, run.a), range(new_start, run.b)))
            for offset in range(run.size):
                self._add_match(self.old[run.a + offset], self.new[run.b + offset])
            old_start, new_start = run.a + run.size, run.b + run.size

    def _match_by_key(self, get_key: Callable[[IndexedBlock], Hashable], is_unique: bool = False) -> None:
        """Match blocks with equal, true keys in order. With `is_unique`, both sides need as many blocks of a key."""
        buckets: defaultdict[Hashable, tuple[list[IndexedBlock], list[IndexedBlock]]] = defaultdict(lambda: ([], []))
        for side_index, side in enumerate((self.old, self.new)):
            for block in self._get_unmatched(side):
                if key := get_key(block):
                    buckets[key][side_index].append(block)
        for old_blocks, new_blocks in buckets.values():
            if not is_unique or len(old_blocks) == len(new_blocks):
                for pair in zip(old_blocks, new_blocks, strict=False):
                    self._add_match(*pair)

    def _match_similar(self) -> None:
        scored_pairs = []
        for old, new in self._iter_candidate_pairs():
            threshold = self._get_threshold(old, new)
            if threshold <= 1 and (similarity := self._compute_similarity([old], [new])) >= threshold:
                scored_pairs.append((threshold / 4 - similarity, old.index, new.index))
        for _, old_index, new_index in sorted(scored_pairs):
            if self.old[old_index] not in self.groups and self.new[new_index] not in self.groups:
                self._add_match(self.old[old_index], self.new[new_index])

    def _iter_candidate_pairs(self) -> Iterator[tuple[IndexedBlock, IndexedBlock]]:
        """Yield each unmatched old block with its neighbors in the gap and the blocks that share its rare terms."""
        postings = defaultdict(list)
        for block in self._get_unmatched(self.new):
            for term in dict.fromkeys(self.terms[block]):
                postings[term].append(block.index)
        for old in self._get_unmatched(self.old):
            rare_terms = [term for term in dict.fromkeys(self.terms[old]) if len(postings[term]) <= MAX_TERM_FREQUENCY]
            counts = Counter(index for term in rare_terms for index in postings[term])
            indexes = {index for index, _ in counts.most_common(CANDIDATE_COUNT)}
            old_range, new_range = self.gaps[self.gap_indexes[old]]
            center = (old.index - old_range.start) * len(new_range) // len(old_range)
            indexes.update(new_range[max(0, center - NEIGHBOR_COUNT) : center + NEIGHBOR_COUNT + 1])
            yield from ((old, self.new[index]) for index in indexes if self.new[index] not in self.groups)

    def _get_threshold(self, old: IndexedBlock, new: IndexedBlock) -> float:
        """Return the minimum similarity of a match, which exceeds 1 for blocks that cannot match."""
        is_same_gap = self._get_location(old) == self._get_location(new)
        if (old.block.kind == "image") != (new.block.kind == "image"):
            return 2
        if old.row_key and new.row_key and old.row_key != new.row_key:
            is_similar_key = Indel.normalized_similarity(old.row_key, new.row_key) >= MIN_SIMILARITY_OTHER_SECTION
            return MIN_SIMILARITY_SAME_SECTION if is_same_gap and is_similar_key else 2
        if is_same_gap:
            is_list = old.block.kind == new.block.kind == "item"  # the items of one list are always similar
            return (MIN_SIMILARITY_SAME_GAP + MIN_SIMILARITY_SAME_SECTION) / 2 if is_list else MIN_SIMILARITY_SAME_GAP
        if old.block.kind == "item" and _NUMBER.sub("0", old.key) == _NUMBER.sub("0", new.key):
            return 2  # one entry was removed, and another of the same form was added elsewhere
        if old.heading_keys[-1:] == new.heading_keys[-1:]:
            return MIN_SIMILARITY_SAME_SECTION
        is_short = min(len(self.terms[old]), len(self.terms[new])) < MIN_MOVED_TERM_COUNT
        return 2 if is_short else MIN_SIMILARITY_OTHER_SECTION

    def _compute_similarity(self, old: Sequence[IndexedBlock], new: Sequence[IndexedBlock]) -> float:
        """Return the mean of the character similarity and the Dice coefficient of the terms."""
        old_terms, new_terms = ({term for block in side for term in self.terms[block]} for side in (old, new))
        old_key, new_key = (" ".join(block.key for block in side) for side in (old, new))
        dice = 2 * len(old_terms & new_terms) / max(1, len(old_terms) + len(new_terms))
        return (dice + Indel.normalized_similarity(old_key, new_key)) / 2

    def _attach_fragments(self, is_final: bool = False) -> None:
        """Add each unmatched block to an adjacent edited group if that makes the group's sides more similar.

        With `is_final`, a rewritten sentence also takes the unmatched rest of its paragraph, whose content it may hold.
        """
        for side_index, side in enumerate((self.old, self.new)):
            for step in (1, -1):
                for neighbor, block in zip(side[::step], side[::step][1:], strict=False):
                    group = self.groups.get(neighbor)
                    if not group or block in self.groups or neighbor not in self.terms:
                        continue
                    kinds = {member.block.kind for member in (block, *group[0], *group[1])}
                    if neighbor.section is not block.section or not kinds <= {"sentence", "item"}:
                        continue
                    extended = [*group[side_index], block] if step > 0 else [block, *group[side_index]]
                    similarity = self._compute_similarity(*group)
                    gain = self._compute_similarity(extended, group[1 - side_index]) - similarity
                    is_paragraph = kinds == {"sentence"} and neighbor.group_key == block.group_key
                    is_rewritten = is_final and is_paragraph and similarity < MIN_SIMILARITY_SAME_SECTION
                    if gain >= MIN_FRAGMENT_GAIN or (is_rewritten and len(extended) <= MAX_REWRITTEN_BLOCKS):
                        group[side_index][:] = extended
                        self.groups[block] = group

    def _match_rewritten_runs(self) -> None:
        """Match unmatched sentences of a paragraph, or a whole table, with a similar run at the same location."""
        new_runs = defaultdict(list)
        for run in self._iter_unmatched_runs(self.new):
            new_runs[self._get_location(run[0]), run[0].block.kind].append(run)
        for old in list(self._iter_unmatched_runs(self.old)):
            runs = new_runs[self._get_location(old[0]), old[0].block.kind]
            scores = [self._compute_similarity(old, run) for run in runs[:NEIGHBOR_COUNT]]
            if scores and max(scores) >= MIN_SIMILARITY_REWRITTEN:
                group = old, runs.pop(scores.index(max(scores)))
                self.groups.update(dict.fromkeys((*group[0], *group[1]), group))

    def _iter_unmatched_runs(self, side: list[IndexedBlock]) -> Iterator[list[IndexedBlock]]:
        for (kind, _), group in groupby(side, lambda block: (block.block.kind, block.group_key)):
            blocks = list(group)
            for is_matched, members in groupby(blocks, self.groups.__contains__):
                run = list(members)
                is_whole_table = kind == "row" and 1 < len(run) == len(blocks)
                if not is_matched and len(run) <= MAX_REWRITTEN_BLOCKS and (kind == "sentence" or is_whole_table):
                    yield run

    def _match_by_position(self) -> None:
        """Match a block that replaces exactly one block of its kind between two matched neighbors."""
        for old in self._get_unmatched(self.old):
            previous = self.groups.get(self.old[old.index - 1]) if old.index else None
            index = previous[1][-1].index + 1 if previous else 0
            if (old.index and not previous) or index == len(self.new) or (new := self.new[index]) in self.groups:
                continue
            is_single = not self._get_unmatched(
                self.old[old.index + 1 : old.index + 2] + self.new[index + 1 : index + 2]
            )
            if is_single and old.block.kind == new.block.kind and self._get_heading(old) == self._get_heading(new):
                self._add_match(old, new)
                if old.block.kind in ("item", "row"):
                    self.positional.add(old)

    def _iter_alignments(self) -> Iterator[BlockAlignment]:
        removals: defaultdict[int, list[BlockAlignment]] = defaultdict(list)
        next_index = 0
        for block in self.old:
            if group := self.groups.get(block):
                next_index = next_index if self._is_moved(*group) else group[1][-1].index + 1
            else:
                removals[next_index].append(BlockAlignment((block,), ()))
        for block in self.new:
            yield from removals[block.index]
            old, new = self.groups.get(block, ([], [block]))
            if block is new[0]:
                is_positional = bool(old) and old[0] in self.positional
                yield BlockAlignment(tuple(old), tuple(new), bool(old) and self._is_moved(old, new), is_positional)
        yield from removals[len(self.new)]

    def _is_moved(self, old: list[IndexedBlock], new: list[IndexedBlock]) -> bool:
        return self.gap_indexes.get(old[0]) != self.gap_indexes.get(new[0])
