"""Find duplicates and conflicts between a story and the rest of its backlog."""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from typing import TYPE_CHECKING

from agents.retrieval.inverted_index import compute_jaccard
from agents.story.backlog import BacklogEntry, ProjectStories, QuantityClaim
from agents.story.checks.conjunctions import find_action_start
from agents.story.checks.contradictions import is_comparable
from agents.story.checks.registry import Check
from agents.story.results import StoryFinding
from agents.story.vocabulary import extract_topic_terms, get_word_list
from agents.text.excerpts import truncate_words
from agents.text.negation import is_negative
from agents.text.quantities import Quantity

if TYPE_CHECKING:
    from connectors.models.embeddings import Embedder

CONFLICT = Check("conflict", "I", "conflict", rank=20)
UNIQUE = Check("unique", "I", "duplicate", rank=30)

MAX_LISTED_TICKETS = 3
# Needs with at least this term overlap may be paraphrases; the cosine of their embeddings decides.
MIN_PARAPHRASE_OVERLAP = 0.2
MIN_PARAPHRASE_COSINE = 0.85
MAX_PARAPHRASE_TERMS = 6  # longer needs on one subject have nearly identical embeddings
MAX_PARAPHRASE_CANDIDATES = 2
MIN_BENEFIT_OVERLAP = 0.7
MIN_PURPOSE_OVERLAP = 0.2  # overlap of the benefits, excluding the terms of the needs
MIN_CLAIM_OVERLAP = 0.6
MAX_ROLE_TERMS = 6
MAX_UNIQUE_TERMS = 12  # about two sentences that the other ticket lacks
_OPPOSITES = frozenset(map(extract_topic_terms, get_word_list("opposites")))
_NAME = re.compile(r"\b[A-Z]\w+")
_FIRST_PERSON = re.compile(r"\b(?:I|me|my|we|our)\b", re.I)


def check_backlog(entry: BacklogEntry, project: ProjectStories, embedder: "Embedder | None") -> Iterator[StoryFinding]:
    story = entry.story
    size = len(entry.need)
    others = _list_others(entry, project, project.nested_needs.find_nested(entry.need, (size, size + 1, size - 1)))
    duplicates = [other for other in others if _has_same_need(entry, other)]
    if embedder and not duplicates:
        duplicates = _find_paraphrases(entry, project, embedder)
    conflicts = dict((*_find_opposite_needs(entry, duplicates, project), *_find_conflicting_claims(entry, project)))
    yield from list(conflicts.values())[:MAX_LISTED_TICKETS]
    duplicates = [other for other in duplicates if _is_refusal(other) == _is_refusal(entry)]
    if keys := tuple(other.story.ticket.key for other in duplicates if other.story.ticket.key not in conflicts)[
        :MAX_LISTED_TICKETS
    ]:
        quote = truncate_words(story.sentence.need if story.sentence else story.headline)
        message = f"The same is asked for in {', '.join(keys)}. Merge them, or say what differs."
        minor = not any(_has_same_purpose(entry, other) for other in duplicates)
        yield UNIQUE.create_finding(quote, message, about=min(keys), minor=minor, tickets=keys)
    elif near_duplicate := next((other for other in others if _is_near_duplicate(entry, other)), None):
        key = near_duplicate.story.ticket.key
        message = f"Much the same is asked for in {key}. Merge them, or say what differs."
        if key not in conflicts:
            yield UNIQUE.create_finding(truncate_words(story.headline), message, about=key, minor=True, tickets=(key,))


def _list_others(entry: BacklogEntry, project: ProjectStories, keys: Iterable[str]) -> list[BacklogEntry]:
    return [project.entries[key] for key in keys if key != entry.story.ticket.key]


def _is_near_duplicate(first: BacklogEntry, second: BacklogEntry) -> bool:
    """Return whether the needs differ by one added term and the benefits overlap."""
    same_role = first.role <= second.role or second.role <= first.role
    return (
        same_role
        and len(first.need ^ second.need) == 1
        and len(first.need & second.need) >= 2
        and _get_numeric_terms(first) == _get_numeric_terms(second)
        and bool((first.benefit & second.benefit) - (first.need | second.need))
        and _is_refusal(first) == _is_refusal(second)
        and _has_same_details(first, second)
    )


def _has_same_purpose(first: BacklogEntry, second: BacklogEntry) -> bool:
    purposes = [entry.benefit - first.need - second.need for entry in (first, second)]
    if first.role != second.role or (all(purposes) and compute_jaccard(*purposes) < MIN_PURPOSE_OVERLAP):
        return False
    # Several tickets may share a goal and still describe different work.
    terms, other_terms = _extract_text_terms(first), _extract_text_terms(second)
    return min(len(terms - other_terms), len(other_terms - terms)) <= MAX_UNIQUE_TERMS


def _extract_text_terms(entry: BacklogEntry) -> frozenset[str]:
    return extract_topic_terms(entry.story.ticket.text, entry.story.language)


def _has_same_need(first: BacklogEntry, second: BacklogEntry) -> bool:
    if first.need != second.need and first.role != second.role:
        return False
    same_benefit = compute_jaccard(first.benefit, second.benefit) >= MIN_BENEFIT_OVERLAP
    if first.need == second.need:
        # Different roles may have the same need; it is a duplicate only if the benefit also matches.
        return (first.role == second.role or same_benefit) and _has_same_details(first, second)
    one_word_more = len(first.need ^ second.need) == 1 and len(first.need & second.need) >= 3
    return one_word_more and same_benefit and _has_same_details(first, second)


def _has_same_details(first: BacklogEntry, second: BacklogEntry) -> bool:
    """Return False for tickets split from one story, which share its sentence but differ in title and description."""
    if not (first.story.ticket.title and second.story.ticket.title):
        return True
    if not first.story.sentence:
        return compute_jaccard(_extract_text_terms(first), _extract_text_terms(second)) >= 0.5
    title, other_title = (
        extract_topic_terms(entry.story.ticket.title, entry.story.language) for entry in (first, second)
    )
    has_own_terms = title - other_title - second.need and other_title - title - first.need
    return not (has_own_terms and compute_jaccard(title, other_title) >= 0.5)


def _find_paraphrases(entry: BacklogEntry, project: ProjectStories, embedder: "Embedder") -> list[BacklogEntry]:
    if not (sentence := entry.story.sentence) or len(entry.need) > MAX_PARAPHRASE_TERMS:
        return []
    others = _list_others(entry, project, project.needs.find_nearest(entry.need))
    candidates = [
        (other, other.story.sentence)
        for other in others[:MAX_PARAPHRASE_CANDIDATES]
        if other.story.sentence
        and other.role == entry.role
        and compute_jaccard(entry.need, other.need) >= MIN_PARAPHRASE_OVERLAP
        and len(other.need) <= MAX_PARAPHRASE_TERMS
        and not _has_contrasting_need(entry, other)
        and _has_same_details(entry, other)
    ]
    if not candidates:
        return []
    vectors = embedder.embed(
        [candidate.need for candidate in (sentence, *(other_sentence for _, other_sentence in candidates))]
    )
    cosines = vectors[1:] @ vectors[0]
    return [other for (other, _), cosine in zip(candidates, cosines, strict=True) if cosine >= MIN_PARAPHRASE_COSINE]


def _has_contrasting_need(first: BacklogEntry, second: BacklogEntry) -> bool:
    """Return whether similar needs differ significantly, as "lock a card" and "unlock a card" do."""
    fewer, more = sorted((len(first.need - second.need), len(second.need - first.need)))
    is_opposite_action = _get_action_terms(first) | _get_action_terms(second) in _OPPOSITES
    return (
        fewer == 0
        or more == 1
        or is_opposite_action
        or _get_numeric_terms(first) != _get_numeric_terms(second)
        or _has_different_names(first, second)
    )


def _get_action_terms(entry: BacklogEntry) -> frozenset[str]:
    need = entry.story.sentence.need if entry.story.sentence else ""
    return extract_topic_terms(need[find_action_start(need) :].partition(" ")[0])


def _has_different_names(first: BacklogEntry, second: BacklogEntry) -> bool:
    """Return whether each need contains a proper name that the other lacks."""
    return all(
        extract_topic_terms(" ".join(_NAME.findall(entry.story.sentence.need if entry.story.sentence else "")))
        - other_entry.need
        for entry, other_entry in ((first, second), (second, first))
    )


def _get_numeric_terms(entry: BacklogEntry) -> set[str]:
    return {term for term in entry.need if not term.isalpha()}


def _is_refusal(entry: BacklogEntry) -> bool:
    sentence = entry.story.sentence
    wish = f"{sentence.written.wish} {sentence.need}" if sentence else entry.story.headline
    return is_negative(wish, entry.story.language)


def _is_negation_of(first: BacklogEntry, second: BacklogEntry) -> bool:
    """Return whether `first` negates the need of `second`, as "I don't want guests to see the prices" does."""
    contains_other_need = bool(second.role) and second.need < first.need == second.role | second.need
    return contains_other_need and _is_refusal(first) and not _is_refusal(second)


def _find_opposite_needs(
    entry: BacklogEntry, duplicates: list[BacklogEntry], project: ProjectStories
) -> Iterator[tuple[str, StoryFinding]]:
    """Yield (ticket key, finding) for each conflict. Done stories are skipped: a later story may override them."""
    is_refusal = _is_refusal(entry)
    need = entry.need if is_refusal else entry.role | entry.need
    sizes = range(len(need) - 1, 0, -1)[:MAX_ROLE_TERMS] if is_refusal else [len(need)]
    opposites = [other for other in duplicates if other.role == entry.role and _is_refusal(other) != is_refusal]
    opposites += (
        other
        for other in _list_others(entry, project, project.nested_needs.find_nested(need, sizes))
        if _is_negation_of(entry, other) or _is_negation_of(other, entry)
    )
    for other in (other for other in opposites if not other.story.ticket.done):
        key, quote = other.story.ticket.key, truncate_words(entry.story.headline, 25)
        message = f"{key} asks for the opposite: “{truncate_words(other.story.headline, 25)}” Decide which holds."
        yield key, CONFLICT.create_finding(quote, message, about=key, tickets=(key,))


@cache
def _list_claim_sizes(size: int) -> list[int]:
    """Return the sizes of the subsets and supersets of `size` terms that overlap enough, the closest first."""
    overlaps = {other: min(size, other) / max(size, other) for other in range(1, 2 * size)}
    return sorted(
        (other for other in overlaps if overlaps[other] >= MIN_CLAIM_OVERLAP), key=lambda other: -overlaps[other]
    )


def _find_conflicting_claims(entry: BacklogEntry, project: ProjectStories) -> Iterator[tuple[str, StoryFinding]]:
    """Yield (ticket key, finding) for each open story that gives another value in the same or more or fewer terms."""
    for claim in entry.claims:
        for key, index in project.claims.find_nested(claim.terms, _list_claim_sizes(len(claim.terms))):
            other = project.entries[key]
            if key == entry.story.ticket.key or other.story.ticket.done:
                continue
            other_claim = other.claims[index]
            if _has_same_subject(entry, claim, other, other_claim) and (
                value := _find_differing_value(claim, other_claim)
            ):
                message = f"{key} says otherwise: “{truncate_words(other_claim.text, 25)}” Decide which holds."
                minor = _has_different_role(entry, other)
                yield key, CONFLICT.create_finding(value.text, message, about=key, minor=minor, tickets=(key,))


def _find_differing_value(claim: QuantityClaim, other_claim: QuantityClaim) -> Quantity | None:
    other_values = [value for value in other_claim.values if not any(map(value.is_equivalent, claim.values))]
    unmatched_values = [value for value in claim.values if not any(map(value.is_equivalent, other_claim.values))]
    return next(
        (value for value in unmatched_values if any(is_comparable(value, other_value) for other_value in other_values)),
        None,
    )


def _has_different_role(first: BacklogEntry, second: BacklogEntry) -> bool:
    return bool(first.role and second.role) and first.role != second.role


def _has_same_subject(
    entry: BacklogEntry, claim: QuantityClaim, other: BacklogEntry, other_claim: QuantityClaim
) -> bool:
    """Return whether two claims share a subject; different roles or pages may have different limits."""
    shared = claim.terms & other_claim.terms
    is_on_topic = 3 * len(shared & (entry.need | other.need)) >= len(shared)
    if len(shared) < 2 or not (is_on_topic or entry.need == other.need):
        return False
    has_similar_need = compute_jaccard(entry.need, other.need) >= 0.5
    if has_similar_need and entry.need - other.need and other.need - entry.need:
        return False
    if not _has_different_role(entry, other):
        return True
    is_personal = has_similar_need or _FIRST_PERSON.search(f"{claim.text} {other_claim.text}")
    return entry.story.is_english and not (is_personal or entry.role & other.role)
