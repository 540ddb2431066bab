"""Reads the comparator of a quantity from the words around it: "at most 5", "≤10MB", "18+", "between 1 and 5"."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from agents.text.quantity_lexicon import build_alternation
from agents.text.quantity_records import Bound, Comparator, Quantity
from config.lexicons import LANGUAGE_CODES, list_phrases

LOOKBEHIND_CHARS = 40  # the maximum length of a comparator phrase

_BOUNDS: tuple[Bound, ...] = ("at_most", "at_least", "below", "above")
_NEGATED: dict[Bound, Bound] = {"above": "at_most", "below": "at_least"}
_MIRRORED: dict[Comparator, Bound] = {"at_most": "at_least", "at_least": "at_most", "below": "above", "above": "below"}


def _index_bounds(key_template: str) -> dict[str, Bound]:
    return {phrase: bound for bound in _BOUNDS for phrase in list_phrases("comparators", key_template.format(bound))}


def _build_pattern(*keys: str) -> str:
    return build_alternation(phrase for key in keys for phrase in list_phrases("comparators", key))


def _compile_prefix(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(?<!\w)({pattern}) ?$", re.IGNORECASE)


_PREFIXES = _index_bounds("{}") | {
    f"{negator} {phrase}": negated
    for language in LANGUAGE_CODES
    for negator in list_phrases("comparators", "negators", language)
    for bound, negated in _NEGATED.items()
    for phrase in list_phrases("comparators", bound, language)
}
_SUFFIXES = _index_bounds("{}_suffix")
_CLOCK_PREFIXES = _index_bounds("clock_{}")
_TEMPORAL_PHRASES = tuple(list_phrases("comparators", "temporal"))

# A prefix starts at a word or a symbol. The ">" of an arrow and the end of "<>" are not comparators.
_PREFIX_START = re.compile(r"(?<![\w'’])[^\W\d]|(?<![-=<>])[^\w\s]")
_ARTICLE = re.compile(r"(?<!\w)(?:an?|the) $", re.IGNORECASE)
_SUFFIX = re.compile(
    rf"(?:[ -]\w+)??(,? ({build_alternation(_SUFFIXES)}))\b(?! than|[ .:=]*[$€£]?\d| (?:of )?\w* ?(?:of|is) [$€£]?\d)",
    re.IGNORECASE,
)
_PLUS = re.compile(r"\+(?![\w+(])")
_CLOCK_PREFIX = _compile_prefix(build_alternation(_CLOCK_PREFIXES))
_DEADLINE = _compile_prefix(_build_pattern("deadline"))
_ONLY = _compile_prefix(_build_pattern("only"))
_EXACTLY = _compile_prefix(_build_pattern("exactly"))
_RANGE_START = _compile_prefix(_build_pattern("range_start"))
_OUTSIDE_RANGE = _compile_prefix(_build_pattern("outside_range"))
_APPROXIMATELY = _compile_prefix(_build_pattern("approximately"))
_IN_ADVANCE = re.compile(rf" {_build_pattern('in_advance')}\b", re.IGNORECASE)
_NAMED_BOUND = re.compile(
    rf"\b(?:({_build_pattern('maximum_nouns')})|{_build_pattern('minimum_nouns')})\b"
    rf"[^,;\d]{{0,60}}(?: {_build_pattern('copulas')}|:| =) $",
    re.IGNORECASE,
)
_RANGE_MIDDLE = re.compile(rf" ?[-–] ?| {_build_pattern('range_to')} | ({_build_pattern('range_and')}) ", re.IGNORECASE)
ALTERNATIVE_OR_RANGE = re.compile(rf"{_RANGE_MIDDLE.pattern}| {_build_pattern('alternatives')} ", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class ComparatorMatch:
    comparator: Comparator
    start: int  # offset of the prefix, or of the quantity if there is none
    phrase: str = ""  # the prefix in lower case; "until" for a deadline, "named" for "the maximum is 5"
    suffix: str = ""  # such as " or more"


@dataclass(frozen=True, slots=True)
class RangeMatch:
    start: int
    is_outside: bool  # as in "outside 2-8 °C"


def find_bound(text: str, value: Quantity) -> Bound | None:
    """Return the bound that a phrase next to `value` states literally. `Quantity.comparator` also covers ranges."""
    match = _match_adjacent_phrase(text, value, 0)
    return match.comparator if match and match.comparator != "exactly" else None


def list_comparators(text: str, quantities: Sequence[Quantity]) -> list[Comparator | None]:
    """Return the comparator of each of `quantities`, which are all those of `text` in order."""
    comparators: list[Comparator | None] = []
    for index, quantity in enumerate(quantities):
        if index < len(comparators):
            continue
        if index + 1 < len(quantities) and (range_match := match_range(text, quantity, quantities[index + 1])):
            comparators += ("below", "above") if range_match.is_outside else ("at_least", "at_most")
        else:
            match = match_comparator(text, quantity, quantities[index - 1].end if index else 0)
            comparators.append(match.comparator if match else None)
    return comparators


def match_range(text: str, low: Quantity, high: Quantity) -> RangeMatch | None:
    middle = _RANGE_MIDDLE.fullmatch(text, low.end, high.start)
    if not middle or (low.amount >= high.amount and low.kind != "clock"):
        return None
    opening = _search_before(_RANGE_START, text, low.start)
    start = opening.start() if opening else low.start
    is_mixed = low.kind != high.kind and "number" not in (low.kind, high.kind)
    # "About 3 to 5 days" has no exact boundaries.
    if is_mixed or (middle[1] and not opening) or _search_before(_APPROXIMATELY, text, start):
        return None
    outside = _search_before(_OUTSIDE_RANGE, text, start)
    return RangeMatch(outside.start() if outside else start, bool(outside))


def match_comparator(text: str, quantity: Quantity, previous_end: int = 0) -> ComparatorMatch | None:
    """Return the comparator of a single `quantity`. Its prefix starts at or after offset `previous_end`."""
    is_in_advance = _IN_ADVANCE.match(text, quantity.end)
    if is_in_advance and (deadline := _search_before(_DEADLINE, text, quantity.start)):
        # "Up to 2 hours before the start" is a lower bound on the remaining time.
        return ComparatorMatch("at_least", deadline.start(), "until")
    if match := _match_adjacent_phrase(text, quantity, previous_end):
        is_name = match.phrase and text[match.start : match.start + len(match.phrase)].istitle()
        if is_name and re.search(r"[a-z],? $", text[max(0, match.start - 3) : match.start]):
            return None  # "the Under 18 plan"
        if text.startswith("one or more of ", quantity.start):
            return None
        # "Earlier than 3 days before" is more than 3 days.
        is_mirrored = is_in_advance and match.phrase.endswith(_TEMPORAL_PHRASES)
        article = _search_before(_ARTICLE, text, match.start) if match.phrase else None
        comparator = _MIRRORED[match.comparator] if is_mirrored else match.comparator
        return ComparatorMatch(comparator, article.start() if article else match.start, match.phrase, match.suffix)
    if quantity.kind in ("clock", "date") and (word := _search_before(_CLOCK_PREFIX, text, quantity.start)):
        return ComparatorMatch(_CLOCK_PREFIXES[word[1].lower()], word.start(), word[1].lower())
    if only := _search_before(_ONLY, text, quantity.start):
        return ComparatorMatch("at_most", only.start(), "only")
    if exactly := _search_before(_EXACTLY, text, quantity.start):
        return ComparatorMatch("exactly", exactly.start(), "exactly")
    if named := _NAMED_BOUND.search(text, max(0, quantity.start - 2 * LOOKBEHIND_CHARS), quantity.start):
        return ComparatorMatch("at_most" if named[1] else "at_least", quantity.start, "named")
    return None


def _match_adjacent_phrase(text: str, quantity: Quantity, previous_end: int) -> ComparatorMatch | None:
    window_start = max(previous_end, quantity.start - LOOKBEHIND_CHARS)
    # The leftmost start gives the longest phrase: "no more than", not "more than".
    for start in _PREFIX_START.finditer(text, window_start, quantity.start):
        phrase = text[start.start() : quantity.start].lower().replace("’", "'").rstrip(" \u00a0\u202f.:")
        phrase = phrase.rstrip(" =") if phrase[:1].isalpha() else phrase
        if bound := _PREFIXES.get(phrase):
            return ComparatorMatch(bound, start.start(), phrase)
    if (suffix := _SUFFIX.match(text, quantity.end)) and (bound := _SUFFIXES.get(suffix[2].lower())):
        return ComparatorMatch(bound, quantity.start, suffix=suffix[1])
    return ComparatorMatch("at_least", quantity.start) if _PLUS.match(text, quantity.end) else None


def _search_before(pattern: re.Pattern[str], text: str, end: int) -> re.Match[str] | None:
    return pattern.search(text, max(0, end - LOOKBEHIND_CHARS), end)
