"""Per-command context: settings, models, progress display and output."""

import json
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from config.directories import get_cache_directory
from config.settings import load_settings
from connectors.message import Message
from connectors.models.call_store import FileCallStore
from connectors.models.language_model import LanguageModel, Usage

if TYPE_CHECKING:
    from connectors.document import Document
    from connectors.models.embeddings import Embedder

ItemT = TypeVar("ItemT")
OutputT = TypeVar("OutputT")

SECONDS_PER_DAY = 86400
PROGRESS_LOG_INTERVAL_SECONDS = 10


class CliContext:
    def __init__(self, as_json: bool = False) -> None:
        self.as_json = as_json
        self.settings = load_settings()

    @cached_property
    def model(self) -> LanguageModel | None:
        if not (settings := self.settings.language_model):
            return None
        from connectors.models.openai_chat import OpenAIChat

        call_store = FileCallStore(get_cache_directory("replies"), settings, self.settings.keep_days * SECONDS_PER_DAY)
        return LanguageModel(settings, OpenAIChat(settings), call_store)

    @cached_property
    def embedder(self) -> "Embedder":
        from connectors.models.embeddings import Embedder

        embedder = Embedder(self.settings.embeddings)
        embedder.on_progress = _print_embedding_progress if sys.stderr.isatty() else None
        return embedder

    def iterate_with_progress(self, items: Sequence[ItemT], description: str) -> Iterator[ItemT]:
        """Yield `items`, with a progress bar if stderr is a terminal."""
        with self.show_progress(description) as report_progress:
            for completed_count, item in enumerate(items):
                report_progress(completed_count, len(items))
                yield item

    def map_with_progress(
        self, function: Callable[[ItemT], OutputT], items: Sequence[ItemT], description: str
    ) -> list[OutputT]:
        """Apply `function` to independent items with a progress bar, concurrently if a model is set."""
        if self.model is None:
            return [function(item) for item in self.iterate_with_progress(items, description)]
        with self.show_progress(description) as report_progress:
            return self.model.map(function, items, report_progress)

    @contextmanager
    def show_progress(self, description: str) -> Iterator[Callable[..., None]]:
        """Yield a callback that takes the completed count, the total count and an optional description."""
        if not sys.stderr.isatty():
            with _log_progress(description) as log_progress:
                yield log_progress
            return
        from rich.console import Console
        from rich.progress import Progress

        with Progress(console=Console(stderr=True), transient=True) as progress_bar:
            task_id = progress_bar.add_task(description, total=None)
            yield lambda completed_count, total_count, current_description=description: progress_bar.update(
                task_id, completed=completed_count, total=total_count, description=current_description
            )

    def load_documents(self, path: Path) -> "list[Document]":
        """Read the documents in the file or directory `path`, and print their notes on unreadable content."""
        from connectors.files.documents import read_documents

        documents = read_documents(path)
        self.print_notes(note for document in documents for note in document.notes)
        return documents

    def run_with_fallback(self, compute: Callable[[LanguageModel | None], OutputT]) -> OutputT:
        """Return `compute(model)` or, if the model fails, print a note and return `compute(None)`."""
        from agents.verification import run_with_fallback

        outcome = run_with_fallback(self.model, compute)
        self.print_notes(outcome.notes)
        return outcome.value

    def print_notes(self, notes: Iterable[str]) -> None:
        """Print the distinct `notes` to stderr."""
        for note in dict.fromkeys(notes):
            print(f"Note: {''.join(filter(str.isprintable, note))}", file=sys.stderr)

    def write_import_file(self, path: Path, data: bytes) -> None:
        """Write a file for another tool's importer, and print a note on the values that had to be escaped."""
        from connectors.files.delimited import list_escape_notes

        path.write_bytes(data)
        self.print_notes(list_escape_notes(path.name, data))

    def print_result(self, data: Mapping[str, object], build_message: Callable[[], Message]) -> None:
        if self.as_json:
            usage = self.model.usage if self.model else Usage()
            print(json.dumps({**data, "usage": usage.to_json()}))
        else:
            self.print_message(build_message())

    def print_message(self, message: Message) -> None:
        from rich.console import Console

        from connectors.markup.render.terminal import to_terminal

        Console().print(to_terminal(message))


@contextmanager
def _log_progress(description: str) -> Iterator[Callable[..., None]]:
    """Yield a progress callback for stderr that is no terminal: one line per interval, and none in a short run."""
    status, finished = description, threading.Event()

    def set_status(completed_count: int, total_count: int | None, current_description: str = description) -> None:
        nonlocal status
        status = f"{current_description}: {completed_count} of {total_count}" if total_count else current_description

    def print_statuses() -> None:
        while not finished.wait(PROGRESS_LOG_INTERVAL_SECONDS):
            print(status, file=sys.stderr, flush=True)

    threading.Thread(target=print_statuses, name="progress", daemon=True).start()
    try:
        yield set_status
    finally:
        finished.set()


def _print_embedding_progress(completed_count: int, total_count: int) -> None:
    print(
        f"\rReading for meaning: {completed_count} of {total_count}" if completed_count < total_count else "\r\x1b[K",
        end="",
        file=sys.stderr,
    )
