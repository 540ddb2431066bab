"""Decides whether a story's line restates a rule exactly, so that the rule's quantity may replace the line's."""

import re
from dataclasses import dataclass

from agents.story.backlog import find_explicit_values
from agents.story.parsing import Story, StoryLine
from agents.story.specification import SpecificationStatement
from agents.story.vocabulary import VERBS, extract_topic_terms, get_phrase_list, get_word_list
from agents.text.comparators import match_comparator
from agents.text.negation import is_negative
from agents.text.quantities import Quantity
from agents.text.words import FUNCTION_WORDS, split_words, stem_word

_NEXT_CLAUSE = re.compile(r";|,? and (?!\d)")
# The verb of "a reminder is sent 2 days before", which a terse line leaves out.
_FINAL_PARTICIPLE = re.compile(r"\b(?:is|are) \w+ $")
_BASE_FORMS = {
    stem_word(form): stem_word(forms.split()[0]) for forms in get_word_list("irregular_verbs") for form in forms.split()
}


@dataclass(frozen=True, slots=True)
class _Clause:
    """The text around a quantity. The quantity's comparator is not part of `before` and `after`."""

    before: str
    after: str
    other_values: tuple[Quantity, ...]

    @property
    def text(self) -> str:
        return f"{self.before} {self.after}"


def restates_rule(
    story: Story, line: StoryLine, value: Quantity, statement: SpecificationStatement, specified_value: Quantity
) -> bool:
    """Return whether `line` and `statement` differ in no term, comparator, negation or other quantity."""
    language = story.language
    claim, rule = _extract_claim(story, line, value), _extract_rule(statement, specified_value)
    subject_terms = _extract_terms(" ".join(_list_subject_texts(story)), language)
    claim_terms, context_terms = _extract_terms(claim.text, language), _get_context_terms(statement, language)
    rule_terms = _extract_terms(f"{_FINAL_PARTICIPLE.sub('', rule.before)} {rule.after}", language)
    column_terms = _extract_terms(" ".join(statement.block.header), language)
    return (
        value.comparator == specified_value.comparator
        and is_negative(claim.text, language) == is_negative(rule.text, language)
        and _have_equal_values(claim, rule)
        and _have_equal_prepositions(claim, rule, language)
        and bool(claim_terms & rule_terms)
        and claim_terms <= context_terms
        and rule_terms <= claim_terms | subject_terms | column_terms
        and _is_about_rule(story, context_terms)
    )


def refuses_count(story: Story, line: StoryLine, value: Quantity, statement: SpecificationStatement) -> bool:
    """Return whether `line` says no more than that `value` is refused, in the terms of `statement`."""
    claim, refusals = _extract_claim(story, line, value), get_phrase_list("refusals").pattern
    text, refusal_count = refusals.subn("", claim.text)
    has_only_rule_terms = _extract_terms(text, story.language) <= _get_context_terms(statement, story.language)
    return has_only_rule_terms and not claim.other_values and (refusal_count > 0 or is_negative(text, story.language))


def _extract_claim(story: Story, line: StoryLine, value: Quantity) -> _Clause:
    need = story.sentence.need if story.sentence and line in story.sentence_lines else ""
    start = line.text.find(need)
    if 0 <= start <= value.start < start + len(need):
        return _extract_clause(line.text, value, start, start + len(need))
    return _extract_clause(line.text, value, 0, _find_clause_end(line.text, value))


def _extract_rule(statement: SpecificationStatement, value: Quantity) -> _Clause:
    text, label = statement.text, statement.context.label
    end = len(text) if statement.block.cells else _find_clause_end(text, value)
    return _extract_clause(text, value, text.find(label) + len(label) if label in text[: value.start] else 0, end)


def _find_clause_end(text: str, value: Quantity) -> int:
    next_clause = _NEXT_CLAUSE.search(text, value.end)
    return next_clause.start() if next_clause else len(text)


def _extract_clause(text: str, value: Quantity, start: int, end: int) -> _Clause:
    others = [
        other for other in find_explicit_values(text) if start <= other.start < end and other.start != value.start
    ]
    comparator = match_comparator(text, value)
    for other in others:
        text = text[: other.start] + " " * len(other.text) + text[other.end :]
    before = text[start : comparator.start if comparator else value.start]
    return _Clause(before, text[value.end + (len(comparator.suffix) if comparator else 0) : end], tuple(others))


def _extract_terms(text: str, language: str) -> frozenset[str]:
    return frozenset(_BASE_FORMS.get(term, term) for term in extract_topic_terms(text, language))


def _get_context_terms(statement: SpecificationStatement, language: str) -> frozenset[str]:
    return _extract_terms(statement.context.text_with_context, language)


def _is_about_rule(story: Story, context_terms: frozenset[str]) -> bool:
    """Return whether the story's subject is that of the rule, and neither a special case nor a change of it."""
    subject = story.subject
    return (
        not context_terms.isdisjoint(_extract_terms(subject, story.language))
        and not get_phrase_list("changes").search(subject)
        and not any(_names_special_case(text, context_terms, story.language) for text in _list_subject_texts(story))
    )


def _list_subject_texts(story: Story) -> list[str]:
    """Return the texts that say which case the story's lines are about."""
    labels = [line.text for line in story.lines if line.kind == "heading" or line.text.endswith(":")]
    title = "" if story.sentence_lines[:1] == story.lines[:1] else story.ticket.title
    return [title, *((story.sentence.role, story.sentence.need) if story.sentence else ()), *labels]


def _have_equal_values(claim: _Clause, rule: _Clause) -> bool:
    return len(claim.other_values) == len(rule.other_values) and all(
        value.is_equivalent(other) and value.comparator == other.comparator
        for value, other in zip(claim.other_values, rule.other_values, strict=True)
    )


def _have_equal_prepositions(claim: _Clause, rule: _Clause, language: str) -> bool:
    """Return False for "2 days before" and "2 days after", whose terms are equal."""
    function_words = FUNCTION_WORDS.get(language, frozenset())
    previous_words = {word for clause in (claim, rule) for word in split_words(clause.before)[-1:]}
    next_words = {word for clause in (claim, rule) for word in split_words(clause.after)[:1]}
    return all(len(words & function_words) < 2 for words in (previous_words, next_words))


def _names_special_case(text: str, context_terms: frozenset[str], language: str) -> bool:
    """Return whether a foreign term qualifies one of `context_terms`: "express delivery", "delivery for schools"."""
    for value in reversed(find_explicit_values(text)):
        text = f"{text[: value.start]} {value.amount:.0f} {text[value.end :]}"
    words = split_words(text)
    terms = [_extract_terms(word, language) if word.isalpha() else frozenset() for word in words]
    is_foreign = [bool(word_terms - context_terms) for word_terms in terms]
    return any(
        (is_foreign[index] and words[index] not in VERBS and terms[index + 1] & context_terms)
        or (
            terms[index] & context_terms
            and next_word in get_phrase_list("for")
            and any(is_foreign[index + 2 : index + 4])
        )
        for index, next_word in enumerate(words[1:])
    )
