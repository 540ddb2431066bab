"""Atomically write a file that only its owner can read."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from config.errors import InputError


def require_writable(path: Path) -> None:
    if path.is_dir():
        raise InputError(f"{path} is a directory; name a file.")
    if not (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
        raise InputError(f"{path} cannot be written; create the directory {path.parent} or choose another.")


@contextmanager
def write_private_file(path: Path, temporary_name: str = "draft") -> Iterator[Path]:
    """Yield a path in an empty temporary directory. That file replaces `path` unless the block raises."""
    with TemporaryDirectory(dir=path.parent, prefix=".storytrace-") as directory:
        temporary_path = Path(directory) / temporary_name
        yield temporary_path
        temporary_path.chmod(0o600)
        with temporary_path.open("rb+") as file:
            os.fsync(file.fileno())
        temporary_path.replace(path)
