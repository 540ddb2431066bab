"""Detects whether a test uses a value at or next to a requirement's quantity."""

from agents.text.quantities import Quantity, find_quantities


def has_boundary_value(test: str, statement: str) -> bool:
    values = list_stated_quantities(test)
    return any(_is_near_limit(value, limit) for limit in list_stated_quantities(statement) for value in values)


def list_stated_quantities(text: str) -> list[Quantity]:
    return [value for value in find_quantities(text) if not value.implied]


def _is_near_limit(value: Quantity, limit: Quantity) -> bool:
    """Return whether `value` equals `limit` or, in the same unit, differs from it by at most one."""
    if value.kind != limit.kind or (limit.kind == "number" and value.unit != limit.unit):
        return False
    unit_size = limit.amount / limit.number if limit.number else 1
    return abs(value.amount - limit.amount) <= (unit_size if value.unit == limit.unit else 0)
