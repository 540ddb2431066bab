"""Cases for one sentence: both sides of a limit or of an "only", and a person's action with its outcome.

A case repeats whole phrases and clauses of its sentence. Any other sentence gives none.
"""

import re

from agents.scenarios.exact.flows import is_actor_action
from agents.scenarios.exact.forms import compile_pattern
from agents.scenarios.exact.limits import build_limit_cases
from agents.scenarios.exact.wording import Case, compile_cues, format_sentence, format_subject, format_template
from agents.scenarios.statements import Statement
from agents.text.limits import find_limits
from agents.text.negation import is_negative
from agents.text.quantities import find_quantities
from agents.text.words import FUNCTION_WORDS, split_words
from connectors.sentences import split_sentences

MAX_SENTENCE_WORDS = 45  # longer sentences have qualifications that a case would not test


def build_rule_cases(text: str, statement: Statement, topic: str) -> tuple[list[Case], bool]:
    """Return the cases for `text`, which is in `statement` and about `topic`, and whether they test all of it."""
    if compile_cues(statement.language, "exception").search(text) or text.endswith(":"):
        return [], False
    results = [_build_sentence_cases(sentence.rstrip(". "), statement, topic) for sentence in split_sentences(text)]
    return [case for cases, _ in results for case in cases], all(is_complete for _, is_complete in results)


def _build_sentence_cases(sentence: str, statement: Statement, topic: str) -> tuple[list[Case], bool]:
    language = statement.language
    # A pronoun refers to another sentence, so the step could not be read alone.
    if len(sentence.split()) > MAX_SENTENCE_WORDS or compile_cues(language, "pronoun").match(sentence):
        return [], False
    cases, is_complete = build_limit_cases(sentence, statement, topic)
    if cases:
        return cases, is_complete
    if cases := _build_restriction_cases(sentence, language):
        return cases, True
    return _build_action_cases(sentence, language)


def _split_condition(sentence: str, language: str) -> tuple[str, str] | None:
    """Return (condition, outcome) for "If a, b"."""
    if not (opening := compile_cues(language, "clause_condition").match(sentence)):
        return None
    condition, _, outcome = sentence[opening.end() :].strip().partition(", ")
    if then := compile_cues(language, "then").match(outcome):
        return condition, outcome[then.end() :].strip()
    # With further commas, the first one ends the condition only if a subject follows it.
    is_list = re.match(r"(?:\S+ ){0,3}(?:\S+,|and |or )", outcome)
    is_split = ", " not in outcome or (compile_cues(language, "article").match(outcome) and not is_list)
    return (condition, outcome) if outcome and is_split else None


def _build_action_cases(sentence: str, language: str) -> tuple[list[Case], bool]:
    """Return a case if the condition of `sentence` is a person's action."""
    if not (parts := _split_condition(sentence, language)):
        return [], False
    condition, outcome = parts
    if (
        not is_actor_action(condition, language)
        or any(map(compile_cues(language, "pronoun").match, parts))
        or is_actor_action(outcome, language)
        or any(compile_cues(language, name).search(outcome) for name in ("option", "condition"))
        or is_negative(condition, language)
        or find_limits(condition, language)
    ):
        return [], False
    return [Case(format_sentence(condition), "", format_sentence(outcome))], not find_limits(outcome, language)


def _build_restriction_cases(sentence: str, language: str) -> list[Case]:
    """Return cases for "Only an editor may publish a page"."""
    match = compile_pattern("$exclusive_right", language).fullmatch(sentence)
    if not match or find_limits(sentence, language) or compile_cues(language, "condition").search(sentence):
        return []
    subject = match["person"] or match["subject"]
    # "Only then can ..." and "Only one device can ..." name no holder of a right.
    words = set(split_words(compile_cues(language, "article").sub("", subject)))
    if find_quantities(subject, language) or (not match["person"] and words & FUNCTION_WORDS[language]):
        return []
    slots = {"subject": format_subject(subject, language), "predicate": match["predicate"]}
    actions = ("try_as_subject", "try_as_other") if match["person"] else ("try_with_subject", "try_with_other")
    return [
        Case(format_template(language, action, **slots), "", format_template(language, result))
        for action, result in zip(actions, ("allowed", "denied"), strict=True)
    ]
