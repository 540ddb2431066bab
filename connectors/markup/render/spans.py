"""Span sanitization shared by all renderers."""

import re
from collections.abc import Iterator
from itertools import groupby
from urllib.parse import quote

from connectors.message import Line, Span, Table

_LINE_BREAK = re.compile(r"\r\n?|[\v\f\x1c-\x1e\x85\u2028\u2029]")
# Control characters, lone surrogates and bidirectional overrides.
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0e-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff\u202d\u202e]")
_HTTP_URL = re.compile(r"https?://[^\s/]", re.IGNORECASE)


def replace_unprintable(text: str) -> str:
    return _UNPRINTABLE.sub("\ufffd", _LINE_BREAK.sub("\n", text))


def sanitize_spans(line: Line) -> Iterator[Span]:
    """Yield printable spans with only HTTP(S) URLs. Adjacent spans of equal style are merged before escaping."""
    for (style, url), group in groupby(
        (span for span in line if span.text), lambda span: (span.style, _sanitize_url(span))
    ):
        yield Span(replace_unprintable("".join(span.text for span in group)), style, url)


def pad_rows(table: Table) -> list[tuple[Line, ...]]:
    """Return the header, if any, and the rows, padded to equal width."""
    header = [tuple((Span(name),) for name in table.header)] if table.header else []
    rows = [row for row in (*header, *table.rows) if row]
    width = max(map(len, rows), default=0)
    return [(*row, *[()] * (width - len(row))) for row in rows]


def _sanitize_url(span: Span) -> str:
    return quote(span.url, safe="%/:?#@&=+,;$-_.~", errors="replace") if _HTTP_URL.match(span.url) else ""
