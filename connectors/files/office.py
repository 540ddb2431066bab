"""Opens the zip archive of a Word or Excel file, with limits on its uncompressed size."""

import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from zipfile import BadZipFile, ZipFile

from config.errors import InputError
from connectors.files.input_file import BYTES_PER_MEGABYTE, InputFile

MAX_UNPACKED_BYTES = 1024 * BYTES_PER_MEGABYTE
MAX_PART_BYTES = 256 * BYTES_PER_MEGABYTE  # the text of a 500-page document is about 10 MB of XML

_COMPOUND_FILE_SIGNATURE = b"\xd0\xcf\x11\xe0"  # the container of encrypted files and of the formats before 2007
# Raised by zipfile, the XML parsers (SyntaxError) and openpyxl for truncated, missing or malformed parts.
_CORRUPTION_ERRORS = (
    BadZipFile,
    zlib.error,
    EOFError,
    OSError,
    RuntimeError,
    SyntaxError,
    LookupError,
    TypeError,
    ValueError,
)


@contextmanager
def open_archive(source: InputFile, program: str) -> Iterator[ZipFile]:
    """Yield the archive of `source`. Corruption errors raised inside the block also become InputError."""
    remedy = f"Open it in {program} and save it again as {source.suffix}"
    if source.data.startswith(_COMPOUND_FILE_SIGNATURE):
        raise InputError(f"{source.name} is encrypted or in an old format. {remedy}, without a password.")
    try:
        with ZipFile(io.BytesIO(source.data)) as archive:
            sizes = [part.file_size for part in archive.infolist()]
            if sum(sizes) > MAX_UNPACKED_BYTES or max(sizes, default=0) > MAX_PART_BYTES:
                raise InputError(
                    f"{source.name} unpacks to more than "
                    f"{MAX_UNPACKED_BYTES // BYTES_PER_MEGABYTE} MB, or to more than "
                    f"{MAX_PART_BYTES // BYTES_PER_MEGABYTE} MB in one part. Split it into smaller files."
                )
            yield archive
    except _CORRUPTION_ERRORS as error:
        raise InputError(f"{source.name} is damaged, or was not saved by {program}. {remedy}.") from error
