"""Registry of file formats and their readers. To add a format, add an entry to `FORMATS`."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any, Literal

from config.errors import InputError
from connectors.files.input_file import InputFile


@dataclass(frozen=True, slots=True)
class FileSignature:
    """Leading bytes that identify a file type regardless of its suffix."""

    pattern: bytes
    description: str
    expected_suffixes: str


PDF_SIGNATURE = FileSignature(rb"%PDF-\d", "a PDF", ".pdf")
ZIP_SIGNATURE = FileSignature(rb"PK\x03\x04", "a Word, Excel or zip file", ".docx or .xlsx")
HTML_SIGNATURE = FileSignature(rb"(?i)\s*<(?:!doctype )?html\b", "a web page", ".html")


@dataclass(frozen=True, slots=True)
class FileFormat:
    """A file format. `reader` is an import path, so that only the required library is loaded.

    By `kind`, the reader maps text to a Document (markup), or an InputFile to a Document (binary) or Grids (grid).
    """

    name: str
    suffixes: tuple[str, ...]
    kind: Literal["markup", "binary", "grid"]
    reader: str
    allowed_signature: FileSignature | None = None

    def load_reader(self) -> Callable[[Any], Any]:
        reader: Callable[[Any], Any] = resolve_name(self.reader)
        return reader


HTML_TABLE_FORMAT = FileFormat(
    "Jira's Excel export", (".xls",), "grid", "connectors.files.web_exports:read_html_tables", HTML_SIGNATURE
)
FORMATS = (
    FileFormat("Markdown", (".md", ".markdown"), "markup", "connectors.markup.markdown:read_markdown", HTML_SIGNATURE),
    FileFormat("text", (".txt",), "markup", "connectors.files.prose:read_prose"),
    FileFormat("HTML", (".html", ".htm"), "markup", "connectors.markup.html:read_html", HTML_SIGNATURE),
    FileFormat(
        "Confluence storage XML",
        (".xml", ".xhtml", ".storage"),
        "markup",
        "connectors.markup.storage:read_storage",
        HTML_SIGNATURE,
    ),
    FileFormat("DOCX", (".docx", ".docm"), "binary", "connectors.files.docx.reader:read_docx", ZIP_SIGNATURE),
    FileFormat("PDF", (".pdf",), "binary", "connectors.files.pdf.reader:read_pdf", PDF_SIGNATURE),
    FileFormat("CSV", (".csv", ".tsv"), "grid", "connectors.files.delimited:read_delimited"),
    FileFormat("XLSX", (".xlsx", ".xlsm", ".xltx"), "grid", "connectors.files.xlsx:read_xlsx", ZIP_SIGNATURE),
    FileFormat(
        "MHTML", (".mhtml", ".mht", ".doc"), "binary", "connectors.files.web_exports:read_web_document", HTML_SIGNATURE
    ),
    HTML_TABLE_FORMAT,
    FileFormat("JSON Lines", (".jsonl", ".ndjson", ".json"), "grid", "connectors.files.json_rows:read_json_rows"),
)
FORMATS_BY_SUFFIX = {suffix: file_format for file_format in FORMATS for suffix in file_format.suffixes}
# An HTML file with one of these suffixes holds either a document or an exported table.
WEB_PAGE_SUFFIXES = frozenset({".html", ".htm", ".xhtml", ".mhtml", ".mht", ".doc"})

_JIRA_XML = re.compile(rb"\s*(?:<[?!][^<>]*>\s*)*<rss\b")


def detect_format(source: InputFile) -> FileFormat:
    if source.suffix not in FORMATS_BY_SUFFIX:
        raise InputError(f"{source.name} is not a kind of file that can be read. {format_save_hint(FORMATS)}")
    file_format = FORMATS_BY_SUFFIX[source.suffix]
    for signature in (PDF_SIGNATURE, ZIP_SIGNATURE, HTML_SIGNATURE):
        if signature != file_format.allowed_signature and re.match(signature.pattern, source.data):
            raise InputError(
                f"{source.name} is really {signature.description}. Give it the extension {signature.expected_suffixes}."
            )
    if _JIRA_XML.match(source.data):
        raise InputError(f"{source.name} is a feed, such as Jira's XML export. Export the issues as CSV.")
    if not source.data and file_format.kind != "markup":
        raise InputError(f"{source.name} is empty. Save or download it again.")
    return file_format


def format_save_hint(formats: Iterable[FileFormat]) -> str:
    names = ", ".join(f"{file_format.name} ({file_format.suffixes[0]})" for file_format in formats)
    return f"Save it as one of: {names}."
