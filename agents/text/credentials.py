"""Masks credential-like text before it reaches a model or an output. Masking twice changes nothing more."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

from agents.text.quantities import find_amounts
from connectors.document import Block, Document, Section
from connectors.records import Step, TestCase, Ticket

Span = tuple[int, int]

MASK = "[masked]"
MIN_TOKEN_LENGTH = 19
MAX_PASSPHRASE_WORDS = 4  # a longer quotation is usually a message
MAX_QUANTITY = 100_000  # 86400s is a duration, 12345678s a password
MAX_VALUE_OFFSET = 400  # characters after a credential's name; bounds the work for each name

# Secrets that need no name. Each pattern starts with a literal, which makes its search fast.
_SECRET_FORMATS = [
    re.compile(pattern)
    for pattern in (
        r"(-----BEGIN [A-Z ]{0,30}PRIVATE KEY-----(?:(?:(?!-----)[\s\S])*-----END [A-Z ]{0,30}PRIVATE KEY-----"
        r"|(?:\s*[\w+/=]{16,})*))",
        r"://[^\s/:@]{1,100}:([^\s/]{1,200})@",
        r"B(?:earer|asic) ((?=[A-Za-z]*[\d=_.-]\S)[\w.+/=-]{12,})",
    )
]
# Searched for only in a word of at least MIN_TOKEN_LENGTH characters.
_TOKEN = re.compile(
    r"(?<![\w-])(?:(?:AKIA|ASIA)[A-Z0-9]{16}|(?:gh[pousr]_|github_pat_|glpat-|xox[a-z]-|[sr]k[-_]|AIza|ATATT)[\w=-]{16,}"
    r"|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*"
    # Long strings that mix upper case, lower case and digits throughout, unlike words and names.
    r"|(?<![+/=.])(?=(?:[A-Za-z+_-]{0,20}\d{1,8}[A-Za-z]){3})(?=\S{0,40}[a-z])(?=\S{0,40}[A-Z])[\w+/=-]{28,})"
)

# Names are matched in lower case, since re.IGNORECASE is several times slower.
_NAME = (
    r"pass(?:word|wort|phrase|code|wd?)|pwd|p(?<![a-z]p)s?wd?(?!-\d)|kennwort|secret(?:[ _-]?key)?|token"
    r"|api[ _-]?key|access[ _-]?key|private[ _-]?key"
)
_CREDENTIAL_COLUMN = re.compile(rf"(?:\w+ )?(?:{_NAME})s?")
_CREDENTIAL_NAME = re.compile(rf"(?:{_NAME})s?(?![a-z])")
# "pass" and "login" are ordinary words too, so they name only the value directly after "pass:" or "login ann /".
_VALUE_PREFIX = re.compile(
    r"""pass(?<![a-z]pass)["']? ?[:=]"""
    r"|(?:log(?<![a-z]log)[ -]?[io]n|sign(?<![a-z]sign)[ -]?[io]n|cred(?:ential)?s)"
    r"(?: as| with| is| are)?[:= ] {0,3}[\w.@+-]{1,100}(?: / |/)"
)
_ASSIGNMENT = re.compile(
    r"""(?:["']?\s{0,3}(?P<sign>[:=|])\s{0,3}|(?: ist?)? )"""
    r"""(?:["'`“](?P<quoted>[^"'`”\n]{3,200})["'`”]|(?P<bare>[^\s|]{3,200}))"""
)
# The next ten words of the line or, if a name ends its line, the first word of the next.
_NEAR_WORDS = re.compile(r":? *\n\s*\S+|(?:[^\S\n]*\S+){0,10}")
_NEXT_WORD = re.compile(r" {0,3}\S*")
_WORD = re.compile(r"""(?<=[\s|"'`“(:=/])[^\s|"'`“”():=/][^\s|"'`“”()]*[^\s|"'`“”().,;:]""")
_PASSWORD_SHAPE = re.compile(r"(?=.{6})(?=.*[^\W\d])(?:.*\d|.+[!#$%&*+@^~_])")
# Only a list tells these from a weak password such as "hunter2".
_STANDARD = (
    r"(?i:argon2|pbkdf2|blake[23]|sha-?(?:256|384|512)|aes-?(?:128|256)|hmac|chacha20"
    r"|ed25519|base64|oauth[12]|uuidv?\d)"
)
# Never a credential: a standard, a code (ERR-401, JWT/RS256), a path, or a count (min.10, 8-20chars).
_TECHNICAL_TERM = re.compile(
    rf"{_STANDARD}[a-z]{{0,3}}(?:\.\d)?|(?:HTTP|[A-Z]{{2,4}}[-/][A-Z]{{0,2}})\d{{1,3}}|(?:/[a-z-]+\d?)+"
    r"|(?i:m(?:in|ax)\.\d{1,3}|\d{1,3}(?:-\d{1,3})?chars)"
)
# No credential in prose, but a plausible one as an assigned value: 6-digit, ADMIN123, db_host, a URL or an address.
_IDENTIFIER = re.compile(
    rf"[\d.,]+-?(?:[a-z]+|[A-Z]+)|{_STANDARD}(?!\d)[\w./+-]*|[A-Z]+\d{{0,4}}(?:[-_./+](?:[A-Z]+\d{{0,4}}|\d{{1,4}}))*"
    r"|[a-z]+(?:_[a-z]+)+|https?://.*|[a-z\d_.-]+(?:/[a-z\d_.-]*)+|[\w.+-]+@[\w-]+\.[\w.]+"
)
_FLAG_RUN = re.compile(rb"\x01+")
_LENGTH_WORD = re.compile(r"\b(?:length|characters?|chars)\b|länge\b|\bzeichen\b", re.IGNORECASE)


def mask_credentials(text: str) -> str:
    return _mask_parts((text,), "")[0]


def mask_document(document: Document) -> Document:
    title, sections = mask_credentials(document.title), tuple(map(_mask_section, document.sections))
    is_unchanged = (title, sections) == (document.title, document.sections)
    return document if is_unchanged else replace(document, title=title, sections=sections)


def mask_ticket(ticket: Ticket) -> Ticket:
    title, description = mask_credentials(ticket.title), mask_document(ticket.description)
    criteria = ticket.criteria_field and mask_document(ticket.criteria_field)
    if (title, description, criteria) == (ticket.title, ticket.description, ticket.criteria_field):
        return ticket
    return replace(ticket, title=title, description=description, criteria_field=criteria)


def mask_test(test: TestCase) -> TestCase:
    def mask_step(step: Step) -> Step:
        cells = step.action, step.data, step.expected
        masked = _mask_parts(cells, " | ")  # "Enter the password | Wint3r!Sun"
        # A step about a password's length has sample data, which must change with the limit.
        if masked != cells and _LENGTH_WORD.search(f"{step.action} {step.expected}"):
            masked = tuple(map(mask_credentials, cells))
        return step if masked == cells else Step(*masked)

    masked = replace(
        test,
        title=mask_credentials(test.title),
        precondition=mask_credentials(test.precondition),
        steps=tuple(map(mask_step, test.steps)),
        extra=tuple((name, _mask_cells((value,), (name,))[0]) for name, value in test.extra),
    )
    return test if masked == test else masked


def mask_item_text(item: Ticket | TestCase) -> str:
    return (mask_ticket(item) if isinstance(item, Ticket) else mask_test(item)).text


def list_masked_values(original: str, masked: str) -> list[str]:
    """Return the part of `original` that each MASK in `masked` stands for."""
    first, *segments = masked.split(MASK)
    values, offset = [], len(first)
    for number, segment in enumerate(segments, 1):
        end = len(original) - len(segment) if number == len(segments) else original.find(segment, offset + 1)
        values.append(original[offset:end])
        offset = end + len(segment)
    return values


def _mask_section(section: Section) -> Section:
    texts = (*section.path, *("" if block.cells else block.text for block in section.blocks))
    masked = _mask_parts(texts, "\n")
    path, block_texts = masked[: len(section.path)], masked[len(section.path) :]
    blocks = tuple(map(_mask_block, section.blocks, block_texts))
    return section if (path, blocks) == (section.path, section.blocks) else replace(section, path=path, blocks=blocks)


def _mask_block(block: Block, masked_text: str) -> Block:
    if block.cells:
        cells, header = _mask_cells(block.cells, block.header), _mask_header(block.header)
        if (cells, header) == (block.cells, block.header):
            return block
        block, masked_text = replace(block, cells=cells, header=header), f"| {' | '.join(cells)} |"
    elif masked_text == block.text:
        return block
    return replace(block, text=masked_text, references=tuple(link for link in block.references if link.kind != "url"))


@lru_cache(maxsize=64)
def _mask_header(header: tuple[str, ...]) -> tuple[str, ...]:
    """The first row of a key-value table is often parsed as its header."""
    return _mask_parts(header, " | ")


def _mask_cells(cells: tuple[str, ...], header: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(map(_mask_column_value, header or [""] * len(cells), _mask_parts(cells, " | ")))


def _mask_column_value(name: str, cell: str) -> str:
    if _CREDENTIAL_COLUMN.fullmatch(name.lower()) and " " not in cell and len(cell) > 3:
        return cell if _is_technical_term(cell) else MASK
    return _mask_parts((name, cell), " | ")[1] if _CREDENTIAL_NAME.search(name.lower()) else cell


def _mask_parts(parts: tuple[str, ...], separator: str) -> tuple[str, ...]:
    """Mask each of `parts` in the context of the others, since a name and its value may be in adjacent ones."""
    text = separator.join(parts)
    if not (spans := set(_iter_credential_spans(text))):
        return parts
    flags = bytearray(len(text))  # 1 for each character of a credential, which merges overlapping spans
    for start, end in spans:
        flags[start:end] = b"\x01" * (end - start)
    masked, offset = [], 0
    for part in parts:
        pieces, part_end = [], offset + len(part)
        for run in _FLAG_RUN.finditer(flags, offset, part_end):
            pieces.append(text[offset : run.start()])
            offset = run.end()
        masked.append(MASK.join([*pieces, text[offset:part_end]]))
        offset = part_end + len(separator)
    return tuple(masked)


def _iter_credential_spans(text: str) -> Iterator[Span]:
    yield from (match.span(1) for pattern in _SECRET_FORMATS for match in pattern.finditer(text))
    if max(map(len, text.split()), default=0) >= MIN_TOKEN_LENGTH:
        yield from (match.span() for match in _TOKEN.finditer(text))
    lower_text = text.encode("ascii", "replace").lower().decode()  # unlike `text.lower()`, it keeps the offsets
    for name in _CREDENTIAL_NAME.finditer(lower_text):
        yield from _iter_assigned_value(text, name.end())
        yield from _iter_password_words(text, name.end(), _NEAR_WORDS)
    for prefix in _VALUE_PREFIX.finditer(lower_text):
        yield from _iter_password_words(text, prefix.end(), _NEXT_WORD)


def _iter_assigned_value(text: str, offset: int) -> Iterator[Span]:
    """Yield the value in `name = value`, `name: "value"`, `name "a passphrase 1"`, or `name: value` at a line's end."""
    if not (assigned := _ASSIGNMENT.match(text, offset)):
        return
    if value := assigned["quoted"]:
        is_value = assigned["sign"] or (0 < value.count(" ") < MAX_PASSPHRASE_WORDS and _PASSWORD_SHAPE.match(value))
    else:
        value = assigned["bare"].rstrip(".,;" if "(" in assigned["bare"] else ".,;)")
        is_last_word = not text[assigned.end() : assigned.end() + 3].split("\n")[0].strip(" |") and len(value) > 5
        is_value = value and (assigned["sign"] == "=" or (assigned["sign"] == ":" and is_last_word))
    if is_value and not _is_technical_term(value):
        start = assigned.start("quoted" if assigned["quoted"] else "bare")
        yield start, start + len(value)


def _iter_password_words(text: str, offset: int, window: re.Pattern[str]) -> Iterator[Span]:
    """Yield each word in the `window` at `offset` that has letters and a digit or symbol, and is no technical term."""
    match = window.match(text, offset, offset + MAX_VALUE_OFFSET)
    for word in _WORD.finditer(text, offset, match.end() if match else offset):
        if _PASSWORD_SHAPE.match(word[0]) and not (_IDENTIFIER.fullmatch(word[0]) or _is_technical_term(word[0])):
            yield word.span()


def _is_technical_term(value: str) -> bool:
    """Return whether `value` states a requirement: it matches `_TECHNICAL_TERM`, or is a quantity with a unit."""
    return bool(_TECHNICAL_TERM.fullmatch(value)) or any(
        amount.text == value and amount.unit and amount.number < MAX_QUANTITY for amount in find_amounts(value)
    )
