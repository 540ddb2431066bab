"""CSV reader with separator detection, and CSV writer."""

import csv
import io
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from config.errors import InputError
from connectors.files.columns import KNOWN_COLUMN_NAMES, MAX_HEADER_SEARCH_ROWS, normalize_name
from connectors.files.grid import Grid, collect_rows, strip_code_fence
from connectors.files.input_file import MAX_FILE_BYTES, InputFile

SEPARATORS = ",;\t|"
MAX_NAMED_ROWS = 50
SAMPLE_CHARACTERS = 200_000  # covers the widest header and several data rows

_SEPARATOR_DECLARATION = re.compile(r'"?sep=(.)"?[,;\t]*(?=\n)', re.IGNORECASE)
# Spreadsheets evaluate cells with this prefix. A leading apostrophe escapes it, as in Jira's export.
_FORMULA = re.compile(r"[\s']*[=+\-@]")
# A signed number is no formula, nor is one that a unit or another number follows with no operator between them.
# Without brackets, "|" and "!", no spreadsheet could call a function or a program in any case.
_SIGNED_QUANTITY = re.compile(r"[+-]\d+(?:[.,]\d+)*(?:%|(?:%? \w| ?[^\W\d]| ?[°€£¥$%])[^()|!=]*)?")

csv.field_size_limit(MAX_FILE_BYTES)


def read_delimited(source: InputFile) -> list[Grid]:
    text = strip_code_fence(source.decode_text())
    if declaration := _SEPARATOR_DECLARATION.match(text):
        separator, text = declaration[1], text[declaration.end() :]
    else:
        separator = _detect_separator(text)
    return [Grid(collect_rows(_parse_rows(text, separator, source.name), source.name), separator=separator)]


def write_csv(header: Sequence[str], rows: Iterable[Sequence[object]], delimiter: str = ",") -> bytes:
    """Return CSV as UTF-8 with a byte-order mark, which Excel needs to detect the encoding."""
    output = io.StringIO()
    # A spreadsheet with another separator would split an unquoted cell and evaluate a formula after the split.
    writer = csv.writer(output, delimiter=delimiter, quoting=csv.QUOTE_ALL)
    csv.writer(output, delimiter=delimiter).writerow(map(_escape_formula, header))
    writer.writerows(map(_escape_formula, row) for row in rows)
    return output.getvalue().encode("utf-8-sig", errors="replace")


def list_escape_notes(file_name: str, data: bytes) -> list[str]:
    """Return a note that names the rows with an escaped formula, if `data` from `write_csv` has any."""
    if not file_name.lower().endswith(".csv"):
        return []
    text = data.decode("utf-8-sig")
    rows = csv.reader(io.StringIO(text), delimiter=_detect_separator(text))
    numbers = [str(number) for number, row in enumerate(rows, 1) if any(map(_is_escaped, row))]
    more = f" and {len(numbers) - MAX_NAMED_ROWS} more" * (len(numbers) > MAX_NAMED_ROWS)
    note = (
        f"In {file_name}, a value that starts with =, +, - or @ has a leading apostrophe, so that no spreadsheet runs "
        f"it. Remove it after the import. Rows, counting the header as 1: {', '.join(numbers[:MAX_NAMED_ROWS])}{more}."
    )
    return [note] if numbers else []


def _detect_separator(text: str) -> str:
    return max(SEPARATORS, key=lambda candidate: _score_separator(text[:SAMPLE_CHARACTERS], candidate))


def _score_separator(sample: str, separator: str) -> tuple[int, int]:
    """Return the number of known column names in `sample`, then the number of rows of equal width."""
    rows = list(
        islice(csv.reader(io.StringIO(sample), delimiter=separator, skipinitialspace=True), MAX_HEADER_SEARCH_ROWS)
    )
    known_name_count = max((len(KNOWN_COLUMN_NAMES.intersection(map(normalize_name, row))) for row in rows), default=0)
    widths = Counter(len(row) for row in rows if len(row) > 1)
    return known_name_count, max(widths.values(), default=0)


def _parse_rows(text: str, separator: str, file_name: str) -> Iterator[list[str]]:
    quote = None if separator == "\t" and _is_unquoted(text) else '"'
    reader = csv.reader(io.StringIO(text), delimiter=separator, quotechar=quote, skipinitialspace=True, strict=True)
    line_number = 1
    try:
        for row in reader:
            yield [(cell[1:] if cell[:1] == "'" and _is_escaped(cell) else cell).strip() for cell in row]
            line_number = reader.line_num + 1
    except csv.Error:
        raise InputError(
            f"{file_name}: the row at line {line_number} has a quotation mark that is not closed or not doubled. "
            "Correct it, or export the file again."
        ) from None


def _is_unquoted(text: str) -> bool:
    """Return whether `text` is TSV written without quoting, where quotation marks are literal."""
    try:
        deque(csv.reader(io.StringIO(text), delimiter="\t", skipinitialspace=True, strict=True), maxlen=0)
    except csv.Error:
        return len({line.count("\t") for line in text.split("\n") if line}) == 1
    return False


def _escape_formula(value: object) -> str:
    text = "" if value is None else str(value).replace("\0", "")
    return f"'{text}" if _FORMULA.match(text) and not _SIGNED_QUANTITY.fullmatch(text) else text


def _is_escaped(cell: str) -> bool:
    return cell.startswith("'") and bool(_FORMULA.match(cell))
