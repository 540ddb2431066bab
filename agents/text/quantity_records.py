"""The Quantity record and its comparisons."""

import math
from dataclasses import dataclass, field
from typing import Literal

from agents.text.words import FUNCTION_WORDS, OTHER_LANGUAGE, stem_word

Bound = Literal["at_most", "at_least", "below", "above"]
Comparator = Bound | Literal["exactly"]

MINUTES_PER_HALF_DAY = 720
YEAR_MULTIPLIER = 10_000  # a date's amount is YYYYMMDD, or MMDD without a year


@dataclass(frozen=True, slots=True)
class Quantity:
    text: str
    start: int
    end: int
    kind: str  # "number", "clock", "date", "weekday", or a dimension: "duration", "percent", "mass", "eur"
    amount: float  # in the kind's base unit; minutes after midnight for "clock"
    number: float  # as written
    unit: str  # as written; for a plain number, the stem of the counted noun
    implied: bool = False  # "a day", "daily", "one": often idiomatic and not a quantity
    either_half: bool = False  # AM or PM is unspecified, as in "half past five"
    comparator: Comparator | None = None  # the ends of a range have "at_least" and "at_most"
    counted_words: tuple[str, ...] = ()  # for a plain number, the noun phrase that it counts, in lower case
    language: str = field(default=OTHER_LANGUAGE, compare=False)  # decides the decimal separator

    def is_equivalent(self, other: "Quantity") -> bool:
        """Return whether the dimensions and amounts are equal. Counted nouns and comparators are ignored."""
        if self.kind != other.kind:
            return False
        if self.either_half or other.either_half:
            return self.amount % MINUTES_PER_HALF_DAY == other.amount % MINUTES_PER_HALF_DAY
        if self.kind == "date" and min(self.amount, other.amount) < YEAR_MULTIPLIER:
            return self.amount % YEAR_MULTIPLIER == other.amount % YEAR_MULTIPLIER
        return math.isclose(self.amount, other.amount, rel_tol=1e-12)

    def is_comparable(self, other: "Quantity") -> bool:
        """Return whether both have one dimension or count one thing. A bare number is comparable to no count."""
        if self.kind != "number" or other.kind != "number":
            return self.kind == other.kind
        language = min(
            {self.language, other.language}, key=lambda name: (name not in FUNCTION_WORDS, name == "english", name)
        )
        stemmer = language if language in FUNCTION_WORDS else "english"
        fewer, more = sorted(
            ({stem_word(word, stemmer) for word in quantity.counted_words} for quantity in (self, other)), key=len
        )
        # "5 attempts" is comparable to "5 failed attempts".
        return fewer <= more if fewer else not more

    def is_same_quantity(self, other: "Quantity") -> bool:
        """Return whether both state the same amount of the same thing: "20 users" is not "20 lines"."""
        return self.is_equivalent(other) and self.is_comparable(other)
