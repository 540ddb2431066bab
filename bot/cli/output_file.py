"""Validation of the --out path, done before a command starts its work."""

from collections.abc import Sequence
from pathlib import Path

from config.errors import InputError


def validate_output_path(
    output_path: Path, suffixes: Sequence[str], input_paths: Sequence[Path | None], option: str = "--out"
) -> None:
    if output_path.suffix.lower() not in suffixes:
        raise InputError(f"{output_path.name} has the wrong ending. Use {' or '.join(suffixes)}.")
    if not output_path.parent.is_dir():
        raise InputError(
            f"The directory {output_path.parent} does not exist. Create it, or name another after {option}."
        )
    if output_path.exists() and any(path and path.exists() and output_path.samefile(path) for path in input_paths):
        raise InputError(
            f"{output_path} is one of the inputs and would be overwritten. Name another file after {option}."
        )
