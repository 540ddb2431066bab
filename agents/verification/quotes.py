"""Finds a model's quote in its source."""

import re
import unicodedata

from agents.text.negation import is_negative
from agents.text.quantities import find_bound, find_quantities
from agents.text.words import detect_language

_UNSPACED_SCRIPTS = r"\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_WORD = rf"[^\W_{_UNSPACED_SCRIPTS}]+"
_TOKEN = re.compile(rf"(?:(?<!\w)[-−–+](?=[$€£]?\d))?(?:[$€£]|{_WORD}(?:(?:['’‑-]|(?<=\d)[.,:](?=\d)){_WORD})*)|!=|\S")
_CHARACTER_VARIANTS = str.maketrans("’−–‐", "'---")
# After other text, since a ">" that starts a line is a block quote.
_TRAILING_COMPARATOR = re.compile(r"(?:[<≤≥≠¬]|[<>!]=|[^-=\s]\s*>|[-−][$€£])\s*$")


def find_quote(source: str, quote: str) -> str | None:
    """Return the exact text of `source` that `quote` copies, or None.

    Case, white space and punctuation may differ. Words, numbers, signs and symbols may not, and `quote` may not start
    or end so that it leaves out an adjacent negation or the comparator of one of its quantities.
    """
    source_tokens, quote_tokens = _tokenize(source), _tokenize(quote)
    source_keys, quote_keys = list(map(_normalize, source_tokens)), list(map(_normalize, quote_tokens))
    if not quote_keys:
        return None
    for index, key in enumerate(source_keys):
        end_index = index + len(quote_keys)
        if key != quote_keys[0] or source_keys[index:end_index] != quote_keys:
            continue
        start, end = source_tokens[index].start(), source_tokens[end_index - 1].end()
        if not _omits_qualifier(source, start, end):
            prefix, suffix = quote[: quote_tokens[0].start()].lstrip(), quote[quote_tokens[-1].end() :].rstrip()
            return (
                (prefix if source.endswith(prefix, 0, start) else "")
                + source[start:end]
                + (suffix if source.startswith(suffix, end) else "")
            )
    return None


def _tokenize(text: str) -> list[re.Match[str]]:
    """Return the tokens of `text` without punctuation and Markdown's table and code delimiters."""
    return [
        token
        for token in _TOKEN.finditer(text)
        if len(token[0]) > 1
        or token[0] == "%"
        or not (token[0] in "|`" or unicodedata.category(token[0]).startswith(("P", "C")))
    ]


def _normalize(token: re.Match[str]) -> str:
    return unicodedata.normalize("NFKC", token[0]).casefold().translate(_CHARACTER_VARIANTS)


def _omits_qualifier(source: str, start: int, end: int) -> bool:
    line_start = source.rfind("\n", 0, start) + 1
    before, excerpt, after = source[line_start:start], source[start:end], source[end:].partition("\n")[0]
    previous_token, next_token = "".join(_TOKEN.findall(before)[-1:]), "".join(_TOKEN.findall(after)[:1])
    language = detect_language(source)
    if is_negative(previous_token, language) or is_negative(next_token, language):
        return True
    if _TRAILING_COMPARATOR.search(before):
        return True
    line = before + excerpt + after
    line_bounds = {
        find_bound(line, quantity)
        for quantity in find_quantities(line)
        if len(before) <= quantity.start < len(before) + len(excerpt)
    }
    return bool(line_bounds - {None} - {find_bound(excerpt, quantity) for quantity in find_quantities(excerpt)})
