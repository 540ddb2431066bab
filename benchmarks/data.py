"""Location of the public datasets, which are third-party and not part of this repository."""

import json
import os
from pathlib import Path
from typing import Any

DATA_DIRECTORY = Path(os.environ.get("BENCHMARK_DATA", Path(__file__).resolve().parents[2] / "shared" / "data"))


def read_jsonl(path: Path) -> list[dict[str, Any]]:
    with path.open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines if line.strip()]


def list_project_directories(labels_file_name: str) -> list[Path]:
    return sorted(path.parent for path in DATA_DIRECTORY.glob(f"projects/*/{labels_file_name}"))


def apply_edit(text: str, edit: dict[str, Any]) -> str:
    """Return `text` after the `replace` pairs of `edit`, a row of edits.jsonl."""
    for before, after in edit["replace"]:
        text = text.replace(before, after)
    return text
