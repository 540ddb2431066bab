"""Reads JSON Lines, or a JSON array, as a table whose columns are the objects' keys."""

import json
from itertools import chain
from typing import Any

from config.errors import InputError
from connectors.files.columns import normalize_name
from connectors.files.grid import Grid, collect_rows, strip_code_fence
from connectors.files.input_file import InputFile, normalize_text

# Keys under which an export nests its rows, next to metadata such as a name or a count.
COLLECTION_KEYS = frozenset(
    {
        "issues",
        "tickets",
        "stories",
        "userstories",
        "requirements",
        "tests",
        "testcases",
        "cases",
        "questions",
        "documents",
        "items",
    }
)


def read_json_rows(source: InputFile) -> list[Grid]:
    try:
        records = _parse_records(strip_code_fence(source.decode_text()), source.name)
    except RecursionError:
        raise InputError(f"{source.name} is nested too deeply. Give one flat object for each row.") from None
    if not all(isinstance(record, dict) for record in records):
        raise InputError(f'{source.name} must hold one object for each row, such as {{"id": "1", "text": "..."}}.')
    header = list(dict.fromkeys(chain.from_iterable(records)))
    rows = ([_format_cell(record.get(key)) for key in header] for record in records)
    return [Grid(collect_rows(chain([header], rows), source.name))]


def _parse_records(text: str, file_name: str) -> list[Any]:
    # Numbers are kept as strings: the id 1.10 must not become 1.1.
    decoder = json.JSONDecoder(strict=False, parse_int=str, parse_float=str, parse_constant=lambda _: None)
    values, position = [], 0
    while position < len(text):
        if text[position].isspace():
            position += 1
            continue
        try:
            value, position = decoder.raw_decode(text, position)
        except json.JSONDecodeError as error:
            raise InputError(
                f"{file_name}: line {error.lineno} is not valid JSON ({error.msg}). Correct that line."
            ) from None
        values.append(value)
    if len(values) == 1 and isinstance(values[0], dict) and not {"id", "key"} & set(map(normalize_name, values[0])):
        collections = [
            value
            for key, value in values[0].items()
            if isinstance(value, list) and (len(values[0]) == 1 or normalize_name(key) in COLLECTION_KEYS)
        ]
        if len(collections) == 1:
            return collections[0]
    return values[0] if len(values) == 1 and isinstance(values[0], list) else values


def _format_cell(value: Any) -> str:
    if isinstance(value, str):
        # JSON can encode a lone surrogate, which cannot be printed or stored.
        return normalize_text(value.encode(errors="replace").decode()).strip()
    if value is None:
        return ""
    if isinstance(value, dict) and value.get("type") == "doc":  # ADF from Jira Cloud
        from connectors.markup.adf import read_adf

        return _format_cell(read_adf(value).text)
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return "\n".join(" ".join(_format_cell(item).split()) for item in value)
    return _format_cell(json.dumps(value, ensure_ascii=False))
