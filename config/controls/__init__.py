"""Control items: questions with known answers, which show whether a model's other answers can be trusted.

NAME.toml holds the sets of one kind of call. A set is one `source` and, under each label, the texts that must get it.
"""

import tomllib
from dataclasses import dataclass
from functools import cache
from pathlib import Path

CONTROL_DIRECTORY = Path(__file__).parent


@dataclass(frozen=True, slots=True)
class Control:
    source: str
    text: str
    expected_label: str


@cache
def load_control_sets(name: str) -> tuple[tuple[Control, ...], ...]:
    tables = tomllib.loads((CONTROL_DIRECTORY / f"{name}.toml").read_text(encoding="utf-8"))["set"]
    return tuple(
        tuple(
            Control(table["source"], text, label)
            for label, texts in table.items()
            if label != "source"
            for text in texts
        )
        for table in tables
    )
