"""Downloads and reads an attachment of a ticket or page."""

from collections.abc import Callable

from config.errors import InputError
from connectors.atlassian.errors import SiteRefusedError
from connectors.atlassian.records import Attachment
from connectors.document import Document
from connectors.files.documents import read_document
from connectors.files.input_file import InputFile


def read_attachment(attachment: Attachment, download: Callable[[Attachment], bytes]) -> Document:
    """Raise InputError if this version can never be read, and SiteError if another attempt may succeed."""
    try:
        data = download(attachment)
    except SiteRefusedError as error:
        if error.status == 413:
            raise InputError(str(error)) from error
        raise
    return read_document(InputFile(attachment.name, data))
