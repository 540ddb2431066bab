"""Reads questions and their conversation history from a table."""

import json
from dataclasses import dataclass

from connectors.files.columns import QUESTION_SCHEMA
from connectors.files.input_file import InputFile
from connectors.files.tables import find_tables, make_unique_ids, read_grids

USER_ROLES = ("user", "human", "customer")


@dataclass(frozen=True, slots=True)
class QuestionRecord:
    id: str
    text: str
    history: tuple[str, ...] = ()  # the user's previous messages, oldest first


def read_questions(source: InputFile) -> list[QuestionRecord]:
    tables = find_tables(read_grids(source), QUESTION_SCHEMA, source.name)
    rows = [(table, row) for table in tables for row in table.rows if table.get_value(row, "question")]
    ids = make_unique_ids(table.get_value(row, "id") for table, row in rows)
    return [
        QuestionRecord(
            question_id, str(table.get_value(row, "question")), _parse_history(table.get_value(row, "history"))
        )
        for question_id, (table, row) in zip(ids, rows, strict=True)
    ]


def _parse_history(cell: str) -> tuple[str, ...]:
    """Parse `cell` as a JSON list of turns, or else as one turn per line."""
    try:
        turns = json.loads(cell) if cell.startswith("[") else cell.split("\n")
    except (ValueError, RecursionError):
        turns = cell.split("\n")
    return tuple(text for turn in turns if (text := _get_user_text(turn).strip()))


def _get_user_text(turn: object) -> str:
    if not isinstance(turn, dict):
        return str(turn or "")
    if str(turn.get("speaker") or turn.get("role") or "user").lower() not in USER_ROLES:
        return ""
    return str(turn.get("text") or turn.get("content") or turn.get("question") or "")
