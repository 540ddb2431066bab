"""Reduces a text to its subject, so that it can be compared apart from its numbers."""

from agents.text.quantities import find_quantities


def strip_quantities(text: str) -> str:
    for value in reversed(find_quantities(text)):
        if value.kind != "weekday" and not value.implied:
            text = text[: value.start] + text[value.end :]
    return " ".join(text.split())
