"""Reply caches and token counters that need no database."""

import hashlib
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Protocol

from config.models import LanguageModelSettings


class ModelCallStore(Protocol):
    """Caches model replies and records token usage."""

    def get_reply(self, key: str) -> str | None: ...
    def set_reply(self, key: str, reply: str) -> None: ...
    def record_usage(self, tokens: int) -> None: ...
    def get_tokens_used_today(self) -> int: ...


@dataclass
class MemoryCallStore:
    replies: dict[str, str] = field(default_factory=dict)
    tokens: int = 0

    def get_reply(self, key: str) -> str | None:
        return self.replies.get(key)

    def set_reply(self, key: str, reply: str) -> None:
        self.replies[key] = reply

    def record_usage(self, tokens: int) -> None:
        self.tokens += tokens

    def get_tokens_used_today(self) -> int:
        return self.tokens


class FileCallStore(MemoryCallStore):
    """Keeps each reply in a file with mode 0600, since replies quote users' text. Tokens are counted per instance."""

    def __init__(self, directory: Path, settings: LanguageModelSettings, max_age_seconds: float) -> None:
        super().__init__()
        self._directory = directory
        # Two servers may use one name for different models.
        self._namespace = settings.model_dump_json(include={"base_url", "temperature", "reasoning_effort"})
        for path in directory.iterdir():
            with suppress(FileNotFoundError):  # another command deleted it first
                if time.time() - path.stat().st_mtime > max_age_seconds:
                    path.unlink()

    def get_reply(self, key: str) -> str | None:
        try:
            return self._get_path(key).read_text(encoding="utf-8")
        except FileNotFoundError:
            return None

    def set_reply(self, key: str, reply: str) -> None:
        with NamedTemporaryFile("w", encoding="utf-8", dir=self._directory, delete=False) as temporary_file:
            temporary_file.write(reply)
        Path(temporary_file.name).replace(self._get_path(key))

    def _get_path(self, key: str) -> Path:
        return self._directory / f"{hashlib.sha256(f'{self._namespace}{key}'.encode()).hexdigest()}.json"
