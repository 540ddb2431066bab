"""Finds quantities in a story that the specification gives otherwise."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from agents.story.backlog import MAX_CLAIM_CHARS, find_explicit_values
from agents.story.checks.registry import Check
from agents.story.checks.restatement import refuses_count, restates_rule
from agents.story.checks.subjects import compare_subjects
from agents.story.parsing import Story, StoryLine, is_scenario
from agents.story.results import StoryFinding
from agents.story.specification import Specification, SpecificationStatement
from agents.story.vocabulary import extract_topic_terms, is_refusal
from agents.text.quantities import Quantity, find_quantities
from agents.text.quantity_format import format_amount, format_quantity

SPEC_CONFLICT = Check("spec_conflict", "T", "contradicts the specification", rank=10)
Check("inconsistent", "T", "contradicts itself", rank=15)  # only a model finds it

# Thresholds are subject similarity scores.
MIN_SAME_RULE_SCORE = 0.5
MIN_CERTAIN_SCORE = 0.7  # below this score the quantity is never corrected; the author is asked to check
AGREEMENT_SCORE_MARGIN = 0.15  # an agreeing statement wins over a differing one that scores at most this much higher
MAX_SCORE_GAP = 0.2  # a statement this far below a line's best match is about another subject
MAX_DURATION_RATIO = 20  # durations that differ by a larger factor measure different things
MIN_STANDALONE_TERMS = 4  # a line with fewer terms needs the story's subject to be understood
MAX_COMPARED_QUANTITIES = 100  # each may need two embeddings
MAX_CUE_DISTANCE = 60
_PAST_OR_EXAMPLE_CUE = re.compile(
    r"\b(?:currently|today|at present|so far|used to|previously|instead of|e\.g\.|for example).{0,45}$", re.I
)
_SECONDS_PER_UNIT = {"duration": 1, "workdays": 86_400, "months": 30 * 86_400}  # approximate, for comparing magnitudes
_SIDE_BY_BOUND = {"at_most": "upper", "above": "upper", "at_least": "lower", "below": "lower"}


@dataclass(frozen=True, slots=True)
class Contradiction:
    finding: StoryFinding
    line: StoryLine
    value: Quantity
    correction: str  # empty if the page may not be quoted or the match is uncertain


@dataclass(frozen=True, slots=True)
class _Match:
    line: StoryLine
    value: Quantity
    statement: SpecificationStatement
    specified_value: Quantity
    score: float
    is_certain: bool
    has_narrower_subject: bool


def is_comparable(first: Quantity, other: Quantity) -> bool:
    """Return whether two values have the same dimension."""
    if first.kind in _SECONDS_PER_UNIT and other.kind in _SECONDS_PER_UNIT:
        low, high = sorted(abs(value.amount) * _SECONDS_PER_UNIT[value.kind] for value in (first, other))
        return high <= low * MAX_DURATION_RATIO or first.kind == other.kind != "duration"
    if first.kind == other.kind == "number":
        return bool(first.unit) and (first.unit == other.unit or first.is_comparable(other))
    return first.kind == other.kind


def find_contradictions(story: Story, specification: Specification) -> tuple[list[Contradiction], tuple[str, ...]]:
    """Return the contradictions, and a note if some quantities were not compared."""
    if not specification.statements:
        return [], ()
    values = [
        (line, value)
        for line in story.lines
        if line.kind not in ("code", "heading")
        for value in find_explicit_values(line.text)
        if not _PAST_OR_EXAMPLE_CUE.search(line.text, max(0, value.start - MAX_CUE_DISTANCE), value.start)
    ]
    compared = [pair for pair in values if len(pair[0].text) <= MAX_CLAIM_CHARS][:MAX_COMPARED_QUANTITIES]
    note = (
        f"{len(values) - len(compared):,} figure(s) were not compared with the specification; the limit is "
        f"{MAX_COMPARED_QUANTITIES} figures, in sentences of up to {MAX_CLAIM_CHARS:,} characters."
    )
    return list(_compare_values(story, compared, specification)), (note,) * (len(compared) < len(values))


def _compare_values(
    story: Story, values: Sequence[tuple[StoryLine, Quantity]], specification: Specification
) -> Iterator[Contradiction]:
    story_values = [value for _, value in values]
    matches = [match for pair in values if (match := _find_match(story, *pair, story_values, specification))]
    for match in matches:
        # A specified value replaces only one of the story's values: the first of those that match it best.
        same_rule = [
            other
            for other in matches
            if other.statement is match.statement and other.specified_value == match.specified_value
        ]
        best = max(same_rule, key=lambda other: (other.is_certain, other.score))
        is_certain = best.is_certain and all(
            other.value.is_equivalent(best.value) or _is_adjacent_count(other.value, best.value)
            for other in same_rule
            if other.is_certain
        )
        if match.value.is_equivalent(best.value):
            is_restated = restates_rule(story, match.line, match.value, match.statement, match.specified_value)
            yield _build_contradiction(
                match, format_quantity(match.value, match.specified_value), is_certain, is_restated
            )
        elif _is_adjacent_count(match.value, best.value):
            amount = match.specified_value.amount + match.value.amount - best.value.amount
            is_boundary = refuses_count(story, match.line, match.value, match.statement)
            yield _build_contradiction(match, format_amount(match.value, amount) or "", is_certain, is_boundary)


def _is_adjacent_count(value: Quantity, other: Quantity) -> bool:
    return value.kind == "number" and abs(value.amount - other.amount) == 1


def _find_match(
    story: Story, line: StoryLine, value: Quantity, story_values: Sequence[Quantity], specification: Specification
) -> _Match | None:
    """Return the closest statement with a competing value, unless one nearly as close agrees with `value`."""
    rankings = specification.rank_statements(_build_queries(story, line, value))
    candidates = [
        (score, statement)
        for ranking in rankings
        for score, statement in ranking
        if score >= max(MIN_SAME_RULE_SCORE, ranking[0][0] - MAX_SCORE_GAP) and statement.context.scope == "in_scope"
    ]
    for score, statement in sorted(candidates, key=lambda pair: -pair[0]):
        competing = [other for other in find_explicit_values(statement.text) if _competes(line, value, other, score)]
        if not competing:
            continue
        agreeing_scores = [
            other_score for ranking in rankings for other_score, other in ranking if _states_value(other, value)
        ]
        # A value that the story states correctly elsewhere is not the one that `value` means.
        unmatched = [other for other in competing if not any(map(other.is_equivalent, story_values))]
        if not unmatched or max(agreeing_scores, default=0) >= score - AGREEMENT_SCORE_MARGIN:
            return None
        specified_value = min(unmatched, key=lambda other: abs(other.amount - value.amount))
        is_refused = is_refusal(line.text, story.language) and not is_refusal(statement.text, story.language)
        tests_limit = bool(specified_value.comparator) and not value.comparator and is_refused
        if tests_limit and abs(value.number - specified_value.number) == 1:
            return None
        comparison = compare_subjects(story, _get_claim_text(story, line, value), value, statement, specified_value)
        if comparison == "different":
            return None
        is_certain = (
            score >= MIN_CERTAIN_SCORE
            and len(unmatched) == 1
            and is_comparable(value, specified_value)
            and restates_rule(story, line, value, statement, specified_value)
            and not any(_gives_other_value(story, line, value, other, specified_value) for _, other in candidates)
        )
        return _Match(line, value, statement, specified_value, score, is_certain, comparison == "narrower")
    return None


def _gives_other_value(
    story: Story, line: StoryLine, value: Quantity, statement: SpecificationStatement, specified_value: Quantity
) -> bool:
    """Return whether `line` also restates a rule with another value, as under two headings with the same sentence."""
    return any(
        other.kind == specified_value.kind
        and not other.is_equivalent(specified_value)
        and restates_rule(story, line, value, statement, other)
        for other in find_explicit_values(statement.text)
    )


def _build_queries(story: Story, line: StoryLine, value: Quantity) -> list[str]:
    """Return search queries for `line`: with the story's subject, and also alone if it has enough terms."""
    text = _get_claim_text(story, line, value)
    has_plain_title = story.ticket.title and story.sentence_lines[:1] != story.lines[:1]
    subject = story.ticket.title if has_plain_title else story.subject
    is_standalone = len(extract_topic_terms(text, story.language)) >= MIN_STANDALONE_TERMS
    return [text if text in subject else f"{subject}: {text}", *[text] * is_standalone]


def _get_claim_text(story: Story, line: StoryLine, value: Quantity) -> str:
    sentence = story.sentence
    return sentence.need if sentence and line in story.sentence_lines and value.text in sentence.need else line.text


def _competes(line: StoryLine, value: Quantity, specified_value: Quantity, score: float) -> bool:
    sides = {_SIDE_BY_BOUND.get(quantity.comparator or "") for quantity in (value, specified_value)}
    if sides == {"upper", "lower"}:
        return False
    is_test_data = is_scenario(line.text) and not re.search(r"\bthen\b", line.text[: value.start], re.I)
    if specified_value.comparator and not value.comparator and is_test_data:
        return False  # it may lie on either side of a limit
    if score < MIN_CERTAIN_SCORE:
        return value.kind == specified_value.kind and is_comparable(value, specified_value)
    # A close restatement may count in other words, or measure time in another way.
    return value.kind == specified_value.kind == "number" or is_comparable(value, specified_value)


def _states_value(statement: SpecificationStatement, value: Quantity) -> bool:
    return any(
        value.is_equivalent(other) or (value.kind == "number" and value.number == other.number)
        for other in find_quantities(statement.text)
    )


def _format_with_noun(text: str, value: Quantity) -> str:
    """Return `value` with the words that it counts, as in "3 failed attempts"."""
    words = r"[ -]".join(map(re.escape, value.counted_words))
    counted = re.match(rf"[ -]{words}(?:-\w+ \w+)?", text[value.end :], re.I) if words else None
    return value.text + (counted[0] if counted else "")


def _build_contradiction(match: _Match, correction: str, is_rule_certain: bool, is_restated: bool) -> Contradiction:
    is_certain = is_rule_certain and is_restated
    line, value, statement = match.line, match.value, match.statement
    about = f"{statement.citation.document} {value.kind} {value.amount}"
    specified_text = "another figure"
    if statement.is_quotable:
        about += f" {match.specified_value.amount}"
        specified_text = _format_with_noun(statement.text, match.specified_value)
    if is_certain:
        message = f"The specification says {specified_text}. Correct the story, or change the page first."
    else:
        message = f"A similar rule in the specification says {specified_text}. Check whether it is the same rule."
    quote = _format_with_noun(line.text, value)
    if is_rule_certain and not is_restated:
        # Another line gets the correction, so this one needs a finding of its own.
        quote, about = line.text, f"{about} {line.text}"
    finding = SPEC_CONFLICT.create_finding(
        quote,
        message,
        about=about,
        minor=match.has_narrower_subject and not is_certain,
        source=statement.citation,
    )
    correction = correction if statement.is_quotable and is_certain else ""
    return Contradiction(replace(finding, suspect=not is_certain), line, value, correction)
