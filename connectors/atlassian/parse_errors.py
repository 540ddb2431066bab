"""Isolates parse errors to the item that caused them."""

from collections.abc import Callable
from typing import Any, TypeVar

from config.errors import InputError

T = TypeVar("T")
D = TypeVar("D")


def parse_or_default(name: str, parse: Callable[[Any], T], value: Any, default: D) -> tuple[T | D, str]:
    """Return (`parse(value)`, ""), or (`default`, an error message that includes `name` but no text of `value`)."""
    try:
        return parse(value), ""
    except InputError as error:  # a parser's size or nesting limit
        return default, f"The {name} could not be parsed. {error}"
    except Exception as error:  # noqa: BLE001 - its message may quote the item
        return default, f"The {name} could not be parsed ({type(error).__name__})."
