"""Checks that each quantity of a text is in the input, or is an example, a boundary value or a correct calculation."""

import math
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Literal

from pydantic import BaseModel

from agents.text.quantities import Quantity, find_quantities, find_unsupported_quantities
from agents.text.quantity_lexicon import detect_number_language
from agents.text.words import OTHER_LANGUAGE
from agents.verification.arithmetic import Value, evaluate_expression, find_operands

# Operands that need no source: an inclusive count, a half, and unit conversions.
_CONSTANTS = (0, 1, 2, 7, 12, 24, 60, 100, 365, 1000, 1024, 3600)
HALF_CENT = 0.005
EPSILON = 1e-9


# For a reply field `quantities: list[DeclaredQuantity]`, which the prompt "verification/quantities" explains.
class DeclaredQuantity(BaseModel):
    text: str
    kind: Literal["example", "boundary", "calculation"]
    expression: str = ""


def detect_shared_language(text: str, other_text: str) -> str | None:
    """Return the language of one text if the other is too short to show its own, or None to detect each one's."""
    languages = [language for language in map(detect_number_language, (text, other_text)) if language != OTHER_LANGUAGE]
    return languages[0] if len(languages) == 1 else None


def find_quantity_problems(text: str, source_text: str, declared: Sequence[DeclaredQuantity]) -> list[str]:
    language = detect_shared_language(text, source_text)
    unsupported = find_unsupported_quantities(text, source_text, language)
    problems = [
        f"{quantity.text} is not in the input; remove it or declare it"
        for quantity in unsupported
        if not any(_is_declared_by(quantity, declaration) for declaration in declared)
    ]
    # A calculation may use the results of earlier ones, but not its own.
    known_texts = [source_text, *(entry.text for entry in declared if entry.kind != "calculation")]
    for declaration in declared:
        quantities = [
            quantity for quantity in find_quantities(text, language) if _is_declared_by(quantity, declaration)
        ]
        if declaration.kind == "calculation":
            if quantities and (problem := _find_calculation_problem(declaration, quantities, "\n".join(known_texts))):
                problems.append(problem)
            known_texts.append(declaration.text)
        elif declaration.kind == "boundary":
            limits = find_quantities(source_text, language)
            if any(quantity in unsupported for quantity in quantities) and not any(
                _is_adjacent(quantity, limit) for quantity in quantities for limit in limits
            ):
                problems.append(f"{declaration.text} is not next to a value of the input; declare it as an example")
    return problems


def _is_declared_by(quantity: Quantity, declaration: DeclaredQuantity) -> bool:
    return quantity.text == declaration.text or any(
        quantity.is_equivalent(other) or ("number" in (quantity.kind, other.kind) and quantity.number == other.number)
        for other in find_quantities(declaration.text, quantity.language)
    )


def _is_adjacent(quantity: Quantity, limit: Quantity) -> bool:
    """Return whether the values differ by at most one of the units that either is written in."""
    if quantity.kind != limit.kind:
        return "number" in (quantity.kind, limit.kind) and abs(quantity.number - limit.number) <= 1 + EPSILON
    if quantity.kind == "date":
        return True  # date amounts are not linear; the verifier call judges them
    step = max((abs(value.amount / value.number) for value in (quantity, limit) if value.number), default=1)
    return abs(quantity.amount - limit.amount) <= step * (1 + EPSILON)


def _find_calculation_problem(declaration: DeclaredQuantity, quantities: Sequence[Quantity], known_text: str) -> str:
    expression = declaration.expression.partition("=")[0].strip()
    try:
        value = evaluate_expression(expression)
    except ValueError:
        return f"the expression of {declaration.text} may use only plain numbers, ISO dates, times and + - * / ( )"
    for operand in find_operands(expression):
        if not _is_known_operand(operand, known_text):
            return f"{operand} in the expression of {declaration.text} is neither in the input nor declared"
    # A date with a time is two quantities, and both must match.
    is_match = all if isinstance(value, datetime) else any
    if not is_match(_has_value(quantity, value, known_text) for quantity in quantities):
        return f"{expression} is {_format_value(value)}, not {declaration.text}"
    return ""


def _is_known_operand(operand: str, known_text: str) -> bool:
    value = evaluate_expression(operand)
    if not isinstance(value, float) or operand.endswith("%"):
        return not find_unsupported_quantities(operand, known_text) or value == timedelta(days=1)
    numbers = list(map(float, _CONSTANTS))
    for quantity in find_quantities(known_text):
        numbers += [quantity.number, quantity.amount]
        if quantity.kind == "percent":
            numbers += [quantity.number / 100, 1 + quantity.number / 100, 1 - quantity.number / 100]
    return any(math.isclose(value, abs(number)) for number in numbers)


def _has_value(quantity: Quantity, value: Value, known_text: str) -> bool:
    if isinstance(value, datetime | timedelta):
        return any(map(quantity.is_equivalent, find_quantities(_format_value(value))))
    # The calculation may be in a unit of the input: 4 * 15 minutes is 1 hour.
    for other in find_quantities(known_text):
        if (
            other.kind == quantity.kind
            and math.isclose(value * other.amount, quantity.amount * other.number)
            and other.number
        ):
            return True
    # A result may be rounded to cents, and a percentage may be calculated as a ratio.
    results = (value, value * 100) if quantity.kind == "percent" else (value,)
    return any(abs(result - quantity.number) <= HALF_CENT + EPSILON for result in results)


def _format_value(value: Value) -> str:
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%d, %H:%M}"
    return f"{value.total_seconds():.12g} seconds" if isinstance(value, timedelta) else f"{value:.12g}"
