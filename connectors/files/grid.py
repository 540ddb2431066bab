"""Rows of text cells: the common representation of all table formats before column mapping."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice

from config.errors import InputError

MAX_ROWS = 1_000_000  # about what one Excel sheet holds
MAX_CELLS = 30_000_000  # 20,000 tickets with the 1,500 columns of a very wide Jira export

_OPENING_FENCE = re.compile(r"\s*```\w*(?=\n)")


class MergedCellText(str):
    """Text of a merged cell, repeated in a row below the cell's first row."""

    __slots__ = ()


class FullWidthCellText(str):
    """Text of a cell merged across all columns: a subheading or a footer."""

    __slots__ = ()


@dataclass(frozen=True, slots=True)
class Grid:
    rows: list[list[str]]  # trimmed cells; rows differ in length, and empty rows are retained
    name: str = ""  # sheet name
    separator: str = ""  # set only for delimited text
    uncalculated_cells: tuple[tuple[int, int], ...] = ()  # (row, column) of formulas without a cached result


def strip_code_fence(text: str) -> str:
    """Remove a Markdown code fence around `text`, as in a table copied from a chat or a README."""
    if (fence := _OPENING_FENCE.match(text)) and text.rstrip().endswith("\n```"):
        return text[fence.end() :].rstrip().removesuffix("```")
    return text


def collect_rows(rows: Iterable[list[str]], file_name: str) -> list[list[str]]:
    collected_rows, cell_count = [], 0
    for row in islice(rows, MAX_ROWS + 1):
        collected_rows.append(row)
        cell_count += len(row)
        if cell_count > MAX_CELLS:
            break
    if len(collected_rows) > MAX_ROWS or cell_count > MAX_CELLS:
        raise InputError(f"{file_name} has more than {MAX_ROWS:,} rows or {MAX_CELLS:,} cells. Split it into parts.")
    return collected_rows
