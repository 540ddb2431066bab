"""Evaluates a model's arithmetic on numbers, dates, clock times and durations, without `eval`."""

import ast
import math
import operator
import re
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Any

Value = float | datetime | timedelta

MAX_EXPRESSION_LENGTH = 200
CLOCK_DATE = "2000-01-01"  # the date of a clock time that has none
_LITERAL = re.compile(
    r"""(?P<date>\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d)?) | (?P<clock>\d\d?:\d\d)
      | (?P<number>\d+(?:\.\d+)?)\ ?(?:(?P<percent>%)|(?P<unit>second|minute|hour|day|week)s?\b)?""",
    re.VERBOSE,
)
_OPERATOR_VARIANTS = str.maketrans("×÷−", "*/-")
_OPERATORS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.USub: operator.neg,
}
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "min": min,
    "max": max,
    "ceil": math.ceil,
    "floor": math.floor,
    "round": lambda number: math.floor(number + 0.5),
}


def find_operands(expression: str) -> list[str]:
    return [literal[0].strip() for literal in _LITERAL.finditer(expression)]


def evaluate_expression(expression: str) -> Value:
    """Return the value of `expression`. Raises ValueError if it is not supported arithmetic."""
    if len(expression) > MAX_EXPRESSION_LENGTH:
        raise ValueError(f"expression is longer than {MAX_EXPRESSION_LENGTH} characters")
    literals: dict[str, Value] = {}

    def replace_literal(literal: re.Match[str]) -> str:
        name = f"_{len(literals)}"
        literals[name] = _parse_literal(literal)
        return f" {name} "

    def evaluate_node(node: ast.expr) -> Any:
        match node:
            case ast.Name(name):
                return literals[name]
            case ast.UnaryOp(operation, operand):
                return _OPERATORS[type(operation)](evaluate_node(operand))
            case ast.BinOp(left, operation, right):
                return _OPERATORS[type(operation)](evaluate_node(left), evaluate_node(right))
            case ast.Call(ast.Name(name), arguments, []):
                return _FUNCTIONS[name](*map(evaluate_node, arguments))
        raise ValueError(f"unsupported syntax in {expression!r}")

    try:
        code = _LITERAL.sub(replace_literal, expression.translate(_OPERATOR_VARIANTS))
        value: Value = evaluate_node(ast.parse(code.strip(), mode="eval").body)
    except (SyntaxError, KeyError, TypeError, ArithmeticError) as error:
        raise ValueError(f"cannot evaluate {expression!r}") from error
    return value


def _parse_literal(literal: re.Match[str]) -> Value:
    if literal["date"] or literal["clock"]:
        return datetime.fromisoformat(literal["date"] or f"{CLOCK_DATE} {literal['clock']:0>5}")
    number = float(literal["number"])
    if literal["unit"]:
        return timedelta(**{f"{literal['unit']}s": number})
    return number / 100 if literal["percent"] else number
