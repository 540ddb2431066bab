"""Joins the timelines of a requirement that was removed from one document and added to another."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date

from rapidfuzz import fuzz

from agents.qa.timelines import RequirementTimeline
from agents.retrieval.inverted_index import InvertedIndex
from agents.text.words import split_words

MIN_MOVE_SIMILARITY = 75  # `fuzz.ratio` between the removed and the added text
MAX_MOVE_DAYS = 30  # between removal from one page and addition to another


def merge_moved_timelines(timelines: Sequence[RequirementTimeline]) -> list[RequirementTimeline]:
    """Return `timelines` with each requirement that moved to another document as one timeline."""
    targets: dict[int, int] = {}  # by source; both are indexes of `timelines`
    used_targets: set[int] = set()
    for _, source, target in sorted(_iter_possible_moves(timelines)):
        if source not in targets and target not in used_targets and source not in _list_chain(target, targets):
            targets[source] = target
            used_targets.add(target)
    return [
        _join_timelines([timelines[member] for member in _list_chain(index, targets)])
        for index in range(len(timelines))
        if index not in used_targets
    ]


def parse_day_ordinal(modified: str) -> int:
    """Return the ordinal of the ISO date `modified`, or 0 if it is empty."""
    return date.fromisoformat(modified[:10]).toordinal() if modified else 0


def _iter_possible_moves(timelines: Sequence[RequirementTimeline]) -> Iterator[tuple[tuple[float, ...], int, int]]:
    """Yield (sort key, source index, target index). A more probable move has a lower key."""
    last_revisions = enumerate(timeline.revisions[-1] for timeline in timelines)
    removals = {index: revision for index, revision in last_revisions if revision.kind == "removed"}
    source_documents = {removal.document for removal in removals.values()}
    indexes_by_document: dict[str, InvertedIndex[int]] = defaultdict(InvertedIndex)
    for index, timeline in enumerate(timelines):
        addition = timeline.revisions[0]
        if source_documents - {addition.document}:
            indexes_by_document[addition.document].put(index, split_words(addition.after))
    for source, removal in removals.items():
        words = frozenset(split_words(removal.before))
        for document, word_index in indexes_by_document.items():
            for target in word_index.find_nearest(words) if document != removal.document else ():
                addition = timelines[target].revisions[0]
                days = abs(parse_day_ordinal(removal.modified) - parse_day_ordinal(addition.modified))
                similarity = fuzz.ratio(removal.before, addition.after, processor=str.casefold)
                if days <= MAX_MOVE_DAYS and similarity >= MIN_MOVE_SIMILARITY:
                    yield (-similarity, days, addition.kind == "first_seen"), source, target


def _list_chain(start: int, targets: dict[int, int]) -> list[int]:
    chain = [start]
    while chain[-1] in targets:
        chain.append(targets[chain[-1]])
    return chain


def _join_timelines(chain: Sequence[RequirementTimeline]) -> RequirementTimeline:
    revisions = list(chain[0].revisions)
    for target in chain[1:]:
        removal, addition = revisions.pop(), target.revisions[0]
        revisions += [
            replace(removal, kind="moved_out", other_title=addition.title or addition.document),
            replace(addition, kind="moved_in", before=removal.before, other_title=removal.title or removal.document),
            *target.revisions[1:],
        ]
    return replace(chain[0], revisions=revisions)
