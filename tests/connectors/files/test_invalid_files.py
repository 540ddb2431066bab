import io
import zipfile

import docx
import pytest
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls

from config.errors import InputError
from connectors.files import grid, office
from connectors.files.documents import read_document
from connectors.files.input_file import MAX_FILE_BYTES, InputFile
from connectors.files.pdf import extraction
from tests.connectors.files.test_word_and_pdf import make_pdf, read_word

PDF_BYTES = make_pdf([[(10, 200, "Loans are free.")]]).data


def make_archive(*parts):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as file:
        for number, part in enumerate(parts):
            file.writestr(f"{number}.xml", part)
    return buffer.getvalue()


def test_file_over_the_size_limit_is_rejected(tmp_path):
    with (path := tmp_path / "a.csv").open("wb") as file:
        file.truncate(MAX_FILE_BYTES + 1)
    with pytest.raises(InputError, match="larger than 256 MB"):
        InputFile.from_path(path)


@pytest.mark.parametrize("name", ["a.docx", "a.xlsx"])
@pytest.mark.parametrize("sizes", [[1001], [900, 900, 900]])
def test_archive_over_the_uncompressed_size_limit_is_rejected(monkeypatch, name, sizes):
    monkeypatch.setattr(office, "MAX_PART_BYTES", 1000)
    monkeypatch.setattr(office, "MAX_UNPACKED_BYTES", 2000)
    with pytest.raises(InputError, match="unpacks to more"):
        read_document(InputFile(name, make_archive(*(b" " * size for size in sizes))))


@pytest.mark.parametrize("limit", ["MAX_ROWS", "MAX_CELLS"])
def test_table_over_the_row_or_cell_limit_is_rejected(monkeypatch, limit):
    monkeypatch.setattr(grid, limit, 3)
    with pytest.raises(InputError, match="Split it"):
        read_document(InputFile("a.csv", b"text\na\nb\nc"))


def test_pdf_over_the_page_limit_is_rejected(monkeypatch):
    monkeypatch.setattr(extraction, "MAX_PAGES", 1)
    with pytest.raises(InputError, match="more than 1 pages"):
        read_document(make_pdf([[], []]))


def test_tables_are_read_up_to_the_nesting_limit():
    def make_nested_document(depth):
        file = docx.Document()
        inner = file.element.body
        for _ in range(depth):
            inner.append(table := parse_xml(f"<w:tbl {nsdecls('w')}><w:tr><w:tc/><w:tc/></w:tr></w:tbl>"))
            inner = table[0][0]
        inner.append(parse_xml(f"<w:p {nsdecls('w')}><w:r><w:t>Deep</w:t></w:r></w:p>"))
        return file

    assert "Deep" in read_word(make_nested_document(80)).text
    with pytest.raises(InputError, match="too deeply"):
        read_word(make_nested_document(90))


PDF_ENCRYPTION_ENTRY = f"/Encrypt<</Filter/Standard/V 1/R 2/P -4/O<{'11' * 32}>/U<{'22' * 32}>>>/ID[<33><33>]".encode()
INVALID_FILES = [
    ("locked.pdf", PDF_BYTES.replace(b"trailer<<", b"trailer<<" + PDF_ENCRYPTION_ENTRY), "encrypted"),
    ("locked.docx", b"\xd0\xcf\x11\xe0" + bytes(60), "encrypted"),
    ("cut.pdf", PDF_BYTES[:60], "damaged"),
    ("cut.docx", make_archive(b"<a/>")[:40], "damaged"),
    ("empty.docx", b"", "empty"),
    ("deep.json", b"[" * 200_000, "nested too deeply"),
    ("pdf.md", PDF_BYTES, "really a PDF"),
    ("excel.csv", make_archive(b"<a/>"), "really a Word, Excel"),
    ("login.csv", b"<!DOCTYPE html><p>Log in", "really a web page"),
    ("jira.xml", b'<?xml version="1.0"?>\n<!-- RSS -->\n<rss><item/></rss>', "as CSV"),
    ("cut.tsv", b'id\ttext\n1\t"first line\nsecond', "quotation mark"),
]


@pytest.mark.parametrize(("name", "data", "cause"), INVALID_FILES, ids=[name for name, _, _ in INVALID_FILES])
def test_invalid_file_error_names_the_cause(name, data, cause):
    with pytest.raises(InputError, match=cause):
        read_document(InputFile(name, data))
