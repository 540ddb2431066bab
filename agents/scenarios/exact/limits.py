"""Cases for both sides of a limit.

A limit may restrict an input, trigger an outcome or bound an output. Only a sentence in one of the forms of
config/words/scenarios_forms.toml says which, so any other gives no case.
"""

import re

from agents.scenarios.exact.forms import LimitForm, compile_pattern, format_result, get_result_index, list_limit_forms
from agents.scenarios.exact.wording import Case, compile_cues, format_sentence, format_subject
from agents.scenarios.notation import format_boundary_values, get_counted_noun
from agents.scenarios.statements import Statement, compile_word_list
from agents.text.boundary_values import build_boundary_values
from agents.text.limits import Limit, find_limits
from agents.text.negation import is_negative
from agents.text.quantities import find_quantities

PERIOD_KINDS = ("duration", "months", "workdays")
MIN_INPUT_SECONDS = 60  # a shorter duration is a measurement

_DEADLINE = compile_word_list("deadline_phrases")
_PART_SEPARATOR = re.compile(r"[,;] ")


def build_limit_cases(sentence: str, statement: Statement, topic: str) -> tuple[list[Case], bool]:
    """Return the cases for the limits of `sentence`, and whether they test all of it."""
    language = statement.language
    cases, is_complete = _build_clause_cases(sentence, statement, topic)
    if cases or any(compile_cues(language, cue).search(sentence) for cue in ("condition", "or")):
        return cases, is_complete
    # Terse notes list independent limits: "min 1, max 5 pics". After another amount, a limit may cap that amount.
    is_complete = True
    previous_text = ""
    if label := compile_pattern("($label): ", language).match(sentence):
        topic = label[1]
    for part in _PART_SEPARATOR.split(sentence):
        limits = find_limits(part, language)
        is_terse = len(limits) == 1 and compile_pattern("$terse", language).search(_mask_limit(part, limits[0], ""))
        is_cap = any(
            not entry.comparator and entry.kind not in PERIOD_KINDS for entry in find_quantities(previous_text)
        )
        part_cases = _build_clause_cases(part, statement, topic)[0] if is_terse and not is_cap else []
        cases += part_cases
        is_complete &= bool(part_cases)
        previous_text += f"{part}; "
    return cases, is_complete


def _build_clause_cases(text: str, statement: Statement, topic: str) -> tuple[list[Case], bool]:
    language = statement.language
    limits = find_limits(text, language)
    limit, bound = (limits[0], "") if limits else _find_implicit_limit(text, language)
    if not limit or len(limits) > 1 or not _is_input(limit, bound):
        return [], False
    masked_text = _mask_limit(text, limit, bound)
    for form in list_limit_forms(language):
        if match := compile_pattern(form.pattern, language).fullmatch(masked_text):
            groups = match.groupdict("")
            rule = text.removesuffix(groups.get("next", ""))
            cases = _format_cases(form, limit, text, statement, groups | {"rule": rule, "topic": topic})
            return cases, rule == text and len(cases) == len(limit.boundary_values)
    return [], False


def _find_implicit_limit(text: str, language: str) -> tuple[Limit | None, str]:
    """Return the first quantity as a limit, with its bound: "After 3 late returns", "is kept for 90 days"."""
    value = next(iter(find_quantities(text, language)), None)
    if not value:
        return None, ""
    is_period = value.kind in PERIOD_KINDS
    sides = ((-1, True), (1, False)) if is_period else ((-1, False), (0, True))
    values = build_boundary_values(*((value, direction, is_inside) for direction, is_inside in sides))
    return Limit(value.start, value.end, "", value, values), "period" if is_period else "count"


def _is_input(limit: Limit, bound: str) -> bool:
    """Return whether a tester can choose the value of `limit`, and the text says what that value measures."""
    value = limit.value
    if value.implied or value.kind == "clock" or (bound == "count" and not value.counted_words):
        return False
    is_measurement = (
        _DEADLINE.fullmatch(limit.phrase)
        or (value.kind == "duration" and value.amount < MIN_INPUT_SECONDS and not bound)
        or (value.kind == "percent" and limit.bound == "at_least")
    )
    return not is_measurement


def _mask_limit(text: str, limit: Limit, bound: str) -> str:
    """Return `text` with the placeholder ‹bound kind phrase› instead of `limit` and its counted noun."""
    bound = bound or limit.bound or ("range" if limit.phrase == "between" else "exactly")
    kind = "time" if limit.value.kind in PERIOD_KINDS else "amount"
    end = limit.end + len(limit.suffix) + len(get_counted_noun(text, limit))
    return f"{text[: limit.start]}‹{bound} {kind} {limit.phrase}›{text[end:]}"


def _format_cases(form: LimitForm, limit: Limit, text: str, statement: Statement, slots: dict[str, str]) -> list[Case]:
    language, subject, outcome = statement.language, slots.get("subject", ""), slots.get("outcome", "")
    if not (subject or outcome or limit.value.kind != "number" or limit.value.counted_words):
        return []  # "min 1" does not say of what
    if " {subject}" in form.action:  # not within quotation marks
        subject = format_subject(subject, language)
    slots = slots | {"subject": subject, "sentence": format_sentence(outcome)}
    values = format_boundary_values(text, limit, statement.decimal_separator)
    if is_negative(outcome, language):
        values = [value for value in values if value.is_inside]  # the text does not say what happens on the other side
    values.sort(key=lambda value: get_result_index(language, form.get_result_name(value.is_inside)))
    return [
        Case(
            form.action.format(value=value.text, **slots),
            value.text,
            format_result(language, form.get_result_name(value.is_inside), **slots),
        )
        for value in values
    ]
