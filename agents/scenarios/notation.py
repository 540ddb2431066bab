"""The language and number format of a source, and boundary values written in that format."""

import re
from collections import Counter
from dataclasses import replace

from agents.text.boundary_values import BoundaryValue
from agents.text.limits import Limit
from agents.text.quantities import find_quantities
from agents.text.quantity_lexicon import VOCABULARIES
from agents.text.quantity_records import Quantity
from agents.text.words import FUNCTION_WORDS, detect_language, split_words
from connectors.document import Document

MIN_LANGUAGE_WORDS = 2
MAX_SAMPLE_CHARS = 20_000

_DECIMAL = re.compile(r"\d([.,])\d{1,2}(?![.,]?\d)")
# Units and comparators are evidence too, except English ones such as "max", which other languages use as well.
_VOCABULARIES = {
    language: words | (VOCABULARIES[language] - VOCABULARIES["english"]) for language, words in FUNCTION_WORDS.items()
}


def detect_source_language(text: str, default: str) -> str:
    """Return the language of `text`, even of terse notes, in which `detect_language` finds too few function words."""
    language = detect_language(text, default="")
    if language not in ("", "english"):
        return language
    # Words of one or two letters are too often symbols or abbreviations.
    words = {word for word in split_words(text[:MAX_SAMPLE_CHARS]) if len(word) > 2}
    counts = {name: len(words & vocabulary) for name, vocabulary in _VOCABULARIES.items()}
    best = max(counts, key=lambda name: (counts[name], name == "english"))
    return best if counts[best] >= MIN_LANGUAGE_WORDS else language or default


def detect_decimal_separator(document: Document) -> str:
    """Return the separator of most amounts with decimal places in `document`, or "" if it has none."""
    text = "\n".join(block.text for block in document.blocks if _DECIMAL.search(block.text))
    separators = Counter(
        match[1]
        for quantity in find_quantities(text[:MAX_SAMPLE_CHARS])
        if quantity.kind not in ("number", "date", "clock") and (match := _DECIMAL.search(quantity.text))
    )
    return max(separators, key=separators.__getitem__, default="")


def get_counted_noun(text: str, limit: Limit) -> str:
    """Return the words of `text` that `limit` counts, with the space or hyphen before them, or ""."""
    words = re.findall(r"\s*\S+", text[limit.end + len(limit.suffix) :])[: len(limit.value.counted_words)]
    return "".join(words).rstrip(",;.:)")


def format_boundary_value(value: BoundaryValue, limit_value: Quantity, decimal_separator: str) -> str:
    """Return the text of `value`, with `decimal_separator` if `limit_value` shows no number format of its own."""
    if not decimal_separator or re.search(r"\d[.,]\d", limit_value.text):
        return value.text
    return re.sub(r"(?<=\d)[.,](?=\d\d(?![.,]?\d))", decimal_separator, value.text)


def format_boundary_values(text: str, limit: Limit, decimal_separator: str) -> list[BoundaryValue]:
    """Return the boundary values of `limit`, each with the noun that it counts in `text`."""
    noun = get_counted_noun(text, limit)
    # The noun is not inflected, so a value that would need another form names it in brackets: "1 (vans)".
    other_noun = noun and f" ({noun.strip()})"
    return [
        replace(
            value,
            text=format_boundary_value(value, limit.value, decimal_separator)
            + (noun if value.is_one == (limit.value.number == 1) else other_noun),
        )
        for value in limit.boundary_values
    ]
