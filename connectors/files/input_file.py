"""An input file's name and bytes, from disk, an attachment or an upload."""

import logging
import math
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from unicodedata import normalize

from charset_normalizer import from_bytes

from config.errors import InputError

BYTES_PER_MEGABYTE = 1024 * 1024
MAX_FILE_BYTES = 256 * BYTES_PER_MEGABYTE  # Confluence's default attachment limit is 100 MB
ENCODINGS = ["utf_8", "utf_16", "cp1252"]

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class InputFile:
    name: str
    data: bytes = field(repr=False)

    def __post_init__(self) -> None:
        _check_size(self.name, len(self.data))

    @classmethod
    def from_path(cls, path: Path | str) -> "InputFile":
        path = Path(path)
        try:
            if path.is_dir():
                raise InputError(f"{path} is a directory. Name a file in it.")
            _check_size(path.name, path.stat().st_size)
            with path.open("rb") as file:
                return cls(path.name, file.read(MAX_FILE_BYTES + 1))
        except FileNotFoundError:
            raise InputError(f"{path} does not exist. Check the path.") from None
        except OSError as error:
            raise InputError(
                f"{path} cannot be opened: {error.strerror}. Check the path and its permissions."
            ) from None

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.name).suffix.lower()

    @property
    def stem(self) -> str:
        return PurePosixPath(self.name).stem

    def decode_text(self) -> str:
        """Decode `data` as one of `ENCODINGS`, and normalize the text."""
        # With a one-byte sample and no threshold, only validity decides. The library's statistics reject Finnish in
        # Windows-1252, rank Windows-1252 above UTF-8 with many symbols, and prefer cp1250 for French if it is allowed.
        match = from_bytes(
            self.data, steps=1, chunk_size=1, threshold=math.inf, cp_isolation=ENCODINGS, preemptive_behaviour=False
        ).best()
        if match is None or "\0" in str(match):  # databases reject NUL
            cause = "is not text in UTF-8, UTF-16 or Windows-1252" if match is None else "contains NUL characters"
            raise InputError(f'{self.name} {cause}. Save it as UTF-8 (in Excel: File > Save As > "CSV UTF-8").')
        if match.encoding == "cp1252":  # without the name, which must stay out of the bot's log
            log.warning("A file was read as Windows-1252. If it is in another code page, save it as UTF-8.")
        return normalize_text(str(match))


def normalize_text(text: str) -> str:
    """Normalize line endings to LF and accents to NFC, and remove NUL, which databases reject."""
    return normalize("NFC", text.replace("\0", "").replace("\r\n", "\n").replace("\r", "\n"))


def _check_size(name: str, size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise InputError(
            f"{name} is larger than {MAX_FILE_BYTES // BYTES_PER_MEGABYTE} MB. Split it into smaller files."
        )
