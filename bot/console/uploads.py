"""File uploads and downloads of a single request. Neither is stored."""

from base64 import b64encode
from dataclasses import dataclass, field
from pathlib import PureWindowsPath

from flask import request

from config.errors import InputError
from connectors.files.input_file import BYTES_PER_MEGABYTE, InputFile

MAX_UPLOAD_BYTES = 50 * BYTES_PER_MEGABYTE  # total per request


@dataclass(frozen=True, slots=True)
class Download:
    """A file embedded in the response as a data URL, so that the server stores nothing."""

    name: str
    data: bytes = field(repr=False)

    @property
    def data_url(self) -> str:
        return f"data:application/octet-stream;base64,{b64encode(self.data).decode()}"


def read_uploads(field_name: str) -> list[InputFile]:
    files = request.files.getlist(field_name)
    return [InputFile(PureWindowsPath(file.filename).name, file.read()) for file in files if file.filename]


def read_upload(field_name: str) -> InputFile | None:
    return next(iter(read_uploads(field_name)), None)


def read_required_upload(field_name: str, description: str) -> InputFile:
    if (source := read_upload(field_name)) is None:
        raise InputError(f"The {description} is missing. Choose its file.")
    return source
