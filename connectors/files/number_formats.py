"""Formats a number or date as Excel displays it, with English separators and names."""

import operator
import re
from datetime import date, datetime, time, timedelta
from decimal import ROUND_HALF_UP, Context, Decimal
from functools import lru_cache

_TOKEN = re.compile(r'"[^"]*"|[\\_*].|\[[^\]]*\]|general|am/pm|e[+-]0+|y+|m+|d+|h+|s+|.', re.IGNORECASE | re.DOTALL)
_CONDITION = re.compile(r"\[(<=|>=|<>|<|>|=)(-?\d+(?:\.\d+)?)\]")
_OPERATORS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "=": operator.eq,
    "<>": operator.ne,
}
_PLACEHOLDERS = ("0", "#", "?")
_DECIMAL_CONTEXT = Context(prec=400, rounding=ROUND_HALF_UP)  # covers the range of a float
# Excel displays these in the viewer's locale, which the file does not record.
_SYSTEM_DATE_FORMAT = re.compile(r"mm-dd-yy$|m/d/yy h:mm$|\[\$-(?:F[48]00|x-sys)", re.IGNORECASE)
_NON_ENGLISH_MONTH = re.compile(r"\[\$-(?![0-9a-f]*09\]|en)[^\]]*\].*mmm", re.IGNORECASE)
_DATE_DIRECTIVES = {"yy": "%y", "yyyy": "%Y", "mmm": "%b", "mmmm": "%B", "ddd": "%a", "dddd": "%A", "am/pm": "%p"}
_NUMBER = re.compile(r"\d[\d,]*(?:\.\d+)?|\.\d+")
# Every field of this date has a distinct value, so its formatted text shows the `strptime` pattern of a format.
_PROBE_DATE = datetime(2033, 12, 25, 23, 44, 56)
_PROBE_DIRECTIVES = {_PROBE_DATE.strftime(f"%{code}"): f"%{code}" for code in "YBAbaymdHIMSp"}

Tokens = tuple[str, ...]


def format_number(value: float, number_format: str) -> str:
    if number_format.lower() in ("", "general", "@"):
        return _format_general(value)
    tokens, has_sign = _select_section(value, _split_sections(number_format))
    indices = [index for index, token in enumerate(tokens) if token in _PLACEHOLDERS]
    texts = [
        _format_general(abs(value)) if token.lower() in ("general", "@") else _get_literal(token) for token in tokens
    ]
    if indices:
        if ("/" in tokens and "?" in tokens) or any(token[:2].lower() in ("e+", "e-") for token in tokens):
            return _format_general(value)  # a fraction or an exponent would be parsed as several numbers
        _fill_placeholders(abs(value), tokens, indices, texts)
    return ("-" if has_sign and value < 0 else "") + " ".join("".join(texts).split())


def format_date(value: date | time | timedelta, number_format: str) -> str:
    if isinstance(value, timedelta):
        moment, elapsed_seconds = datetime.min + abs(value), round(value.total_seconds())
    elif isinstance(value, time):
        moment, elapsed_seconds = datetime.combine(date.min, value), 0
    else:
        moment, elapsed_seconds = value if isinstance(value, datetime) else datetime.combine(value, time()), 0
    if (
        number_format == "General"
        or _SYSTEM_DATE_FORMAT.match(number_format)
        or _NON_ENGLISH_MONTH.match(number_format)
    ):
        return str(value).removesuffix(" 00:00:00")
    tokens = _split_sections(number_format)[0]
    codes = [token.lower() for token in tokens]
    units = {index: code.lstrip("[")[0] for index, code in enumerate(codes) if re.fullmatch(r"\[?[ymdhs]+\]?", code)}
    texts = list(map(_get_literal, tokens))
    sequence = f" {''.join(units.values())} "
    for position, (index, unit) in enumerate(units.items(), 1):
        code = codes[index]
        is_minute = sequence[position - 1] == "h" or sequence[position + 1] == "s"
        if code.startswith("["):
            number = elapsed_seconds // {"h": 3600, "m": 60}.get(unit, 1)
        else:
            number = {
                "y": moment.year,
                "m": moment.minute if is_minute else moment.month,
                "d": moment.day,
                "h": (moment.hour % 12 or 12) if "am/pm" in codes else moment.hour,
                "s": moment.second,
            }[unit]
        texts[index] = str(number).zfill(min(code.count(unit), 2))
    return "".join(
        moment.strftime(_DATE_DIRECTIVES[code]) if code in _DATE_DIRECTIVES else text
        for code, text in zip(codes, texts, strict=True)
    )


def parse_formatted_value(text: str, example: object, number_format: str) -> float | date | time | None:
    """Return the value of the type of `example` that `number_format` displays as `text`, or None if there is none."""
    if isinstance(example, datetime | time):
        # A format that hides a field of `example`, such as the year, would lose it.
        if _parse_date(format_date(example, number_format), example, number_format) != example:
            return None
        moment = _parse_date(text, example, number_format)
        return moment if moment and format_date(moment, number_format) == text else None
    if type(example) not in (int, float):
        return None
    candidates = (
        sign * float(Decimal(digits.replace(",", "")).scaleb(exponent))
        for digits in _NUMBER.findall(text)
        for exponent in (0, -2, 3, 6)  # a format may display percent, thousands or millions
        for sign in (1, -1)
    )
    return next(
        (number for number in candidates if abs(number) < 1e15 and format_number(number, number_format) == text), None
    )


def _parse_date(text: str, example: datetime | time, number_format: str) -> datetime | time | None:
    probe = _PROBE_DATE if isinstance(example, datetime) else _PROBE_DATE.time()
    if isinstance(example, datetime) and example.time() == time():
        probe = datetime.combine(_PROBE_DATE, time())
    pattern = re.sub(
        "|".join(_PROBE_DIRECTIVES), lambda field: _PROBE_DIRECTIVES[field[0]], format_date(probe, number_format)
    )
    try:
        moment = datetime.strptime(text, pattern)
    except (ValueError, re.error):  # the latter if `pattern` repeats a field
        return None
    return moment if isinstance(example, datetime) else moment.time()


def _format_general(value: float) -> str:
    return str(value) if isinstance(value, int) else f"{value:.15g}"


@lru_cache(maxsize=1024)
def _split_sections(number_format: str) -> tuple[Tokens, ...]:
    sections: list[list[str]] = [[]]
    for token in _TOKEN.findall(number_format):
        if token == ";":
            sections.append([])
        else:
            sections[-1].append(token)
    return tuple(map(tuple, sections))


def _select_section(value: float, sections: tuple[Tokens, ...]) -> tuple[Tokens, bool]:
    """Return the section for `value`, and whether a negative `value` needs a minus sign before it."""
    conditions = [_CONDITION.search("".join(section)) for section in sections]
    if any(conditions):
        for section, condition in zip(sections, conditions, strict=True):
            if not condition or _OPERATORS[condition[1]](value, float(condition[2])):
                return section, "-" not in map(_get_literal, section)
        return ("General",), True
    index = 1 if value < 0 else 2 if value == 0 else 0
    return (sections[index], False) if index < len(sections) and "@" not in sections[index] else (sections[0], True)


def _get_literal(token: str) -> str:
    if token.startswith("[$"):  # a currency symbol and a locale
        return token[2:-1].partition("-")[0]
    if token[0] in "[_*":  # a colour, a condition or padding
        return ""
    return token[1:] if token[0] == "\\" else token.strip('"')


def _fill_placeholders(value: float, tokens: Tokens, indices: list[int], texts: list[str]) -> None:
    """Write the digits of `value` into `texts` at `indices`, the placeholders of `tokens`."""
    point = tokens.index(".") if "." in tokens[: indices[-1]] else indices[-1] + 1
    integer_indices, decimal_indices = [i for i in indices if i < point], [i for i in indices if i > point]
    commas = [index for index, token in enumerate(tokens) if token == "," and index > indices[0]]
    # A comma after the last placeholder divides by 1,000.
    exponent = 2 * tokens.count("%") - 3 * sum(index > indices[-1] for index in commas)
    number = Decimal(_format_general(value)).scaleb(exponent)
    number = number.quantize(Decimal(1).scaleb(-len(decimal_indices)), context=_DECIMAL_CONTEXT)
    integer, _, decimals = f"{number:f}".partition(".")
    integer = integer.lstrip("0").zfill(sum(tokens[index] == "0" for index in integer_indices))
    decimals = decimals.rstrip("0").ljust(sum(tokens[index] == "0" for index in decimal_indices), "0")
    for index in (*indices, *commas):
        texts[index] = ""
    for index, digit in zip(decimal_indices, decimals, strict=False):
        texts[index] = digit
    if decimal_indices and not decimals:
        texts[point] = ""
    if integer and any(index < point for index in commas):
        integer = f"{int(integer):,}"
    else:
        for index in reversed(integer_indices[1:]):
            integer, texts[index] = integer[:-1], integer[-1:]
    first_index = integer_indices[0] if integer_indices else point
    texts[first_index] = integer + texts[first_index]
