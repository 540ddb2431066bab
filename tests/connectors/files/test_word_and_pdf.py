import io
import textwrap

import docx
import pytest
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls

from config.errors import InputError
from connectors.files.documents import read_document
from connectors.files.input_file import InputFile

PROSE = (
    "A member may borrow eight books at a time and keep each of them for three weeks. "
    "The desk sends a reminder two days before the loan ends and another on the day itself. "
    "A renewal is refused while somebody else waits for the book."
)


def read_word(file):
    file.save(buffer := io.BytesIO())
    return read_document(InputFile("a.docx", buffer.getvalue()))


def make_pdf(pages):
    """Each page is a list of (size, distance from the top, text)."""
    kids = " ".join(f"{4 + 2 * number} 0 R" for number in range(len(pages)))
    objects = [
        "<</Type/Catalog/Pages 2 0 R>>",
        f"<</Type/Pages/Count {len(pages)}/Kids[{kids}]/MediaBox[0 0 600 800]>>",
        "<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>",
    ]
    for lines in pages:
        content_stream = "\n".join(f"BT /F {size} Tf 72 {800 - top} Td ({text}) Tj ET" for size, top, text in lines)
        objects.append(f"<</Type/Page/Parent 2 0 R/Resources<</Font<</F 3 0 R>>>>/Contents {len(objects) + 2} 0 R>>")
        objects.append(f"<</Length {len(content_stream)}>>stream\n{content_stream}\nendstream")
    body = "".join(f"{number} 0 obj\n{text}\nendobj\n" for number, text in enumerate(objects, 1))
    return InputFile("a.pdf", f"%PDF-1.4\n{body}trailer<</Root 1 0 R>>\n%%EOF".encode())


def make_paginated_pdf(lines, per_page):
    body = [(16, "2.1 Loans"), *((10, line) for line in lines)]
    return make_pdf(
        [
            [(9, 40, "Lending rules"), (9, 770, str(number))]
            + [(size, 130 + 13 * row, text) for row, (size, text) in enumerate(body[start : start + per_page])]
            for number, start in enumerate(range(0, len(body), per_page), 1)
        ]
    )


def test_tracked_changes_count_as_accepted():
    file = docx.Document()
    paragraph = file.add_paragraph("Loans last ")._p
    paragraph.append(parse_xml(f"<w:del {nsdecls('w')}><w:r><w:delText>14 days.</w:delText></w:r></w:del>"))
    paragraph.append(parse_xml(f"<w:ins {nsdecls('w')}><w:r><w:t>21 days.</w:t></w:r></w:ins>"))
    assert read_word(file).text == "Loans last 21 days."


def test_automatic_numbers_stay_out_of_headings():
    file = docx.Document()
    for title in ("Loans", "Fines"):
        numbering = file.add_heading(title)._p.get_or_add_pPr().get_or_add_numPr()
        numbering.get_or_add_numId().val = file.styles["List Number"].element.pPr.numPr.numId.val
    assert [(section.number, section.title) for section in read_word(file).sections] == [("1", "Loans"), ("2", "Fines")]


def test_merged_cells_and_nested_tables():
    file = docx.Document()
    table = file.add_table(3, 2)
    table.cell(0, 0).text, table.cell(0, 1).text, table.cell(1, 1).text = "Member", "Limit", "8 books"
    table.cell(1, 0).merge(table.cell(2, 0)).text = "Adult"
    inner = table.cell(2, 1).add_table(1, 2)
    inner.cell(0, 0).text, inner.cell(0, 1).text = "Films", "2"
    rows = [block.labelled_text for block in read_word(file).blocks]
    assert rows == ["Member: Adult; Limit: 8 books", "Member: Adult; Limit: Films, 2"]


@pytest.mark.parametrize(("width", "per_page"), [(95, 2), (75, 3), (85, 3)])
def test_pdf_text_is_independent_of_line_and_page_breaks(width, per_page):
    lines = "\n".join(textwrap.wrap(PROSE, width)).replace("somebody", "some-\nbody").split("\n")
    (section,) = read_document(make_paginated_pdf(lines, per_page)).sections
    assert (section.number, section.title) == ("2.1", "Loans")
    assert [block.text for block in section.blocks] == PROSE.replace(". ", ".\n").split("\n")


def test_pages_with_no_text_are_reported():
    assert "page 2" in read_document(make_pdf([[(10, 200, "Loans are free.")], []])).notes[0]
    with pytest.raises(InputError, match="scanned"):
        read_document(make_pdf([[]]))


def test_code_listing_is_split_at_empty_lines():
    file = docx.Document()
    file.styles.add_style("Code", 1)
    for line in ("days = 21", "books = 8", "", "fine = 2"):
        file.add_paragraph(line, "Code")
    assert [block.text for block in read_word(file).blocks] == ["days = 21\nbooks = 8", "fine = 2"]


@pytest.mark.parametrize(
    ("first", "is_header"),
    [(("Loan", "A borrowed book"), False), (("ILL", "Interlibrary loan"), False), (("Term", "Meaning"), True)],
)
def test_first_glossary_entry_is_not_a_header(first, is_header):
    file = docx.Document()
    for cell, text in zip(file.add_table(2, 2)._cells, (*first, "Hold", "A reservation"), strict=True):
        cell.text = text
    assert next(read_word(file).blocks).header == (first if is_header else ())


def test_equations_and_symbols_are_converted_to_text():
    file = docx.Document()
    digit_one, digit_two = (f"<m:r><m:t>{digit}</m:t></m:r>" for digit in "12")
    equation = (
        f"<m:f><m:num>{digit_one}</m:num><m:den><m:sSup><m:e>{digit_two}</m:e>"
        f"<m:sup>{digit_two}</m:sup></m:sSup></m:den></m:f>"
    )
    paragraph = file.add_paragraph("Fine ")._p
    paragraph.append(parse_xml(f'<w:r {nsdecls("w")}><w:sym w:font="Symbol" w:char="F03C"/></w:r>'))
    paragraph.append(parse_xml(f"<m:oMath {nsdecls('m')}>{equation}</m:oMath>"))
    assert read_word(file).text == "Fine <(1/(2^2))"


def test_contents_title_is_skipped_only_before_a_table_of_contents():
    file = docx.Document()
    file.styles.add_style("toc 1", 1)
    for text, style in (("Contents", None), ("Parcels 2", "toc 1"), ("Contents", "Heading 2"), ("Two books.", None)):
        file.add_paragraph(text, style)
    assert read_word(file).text == "Contents\nTwo books."


def test_heading_link_is_preserved():
    file = docx.Document()
    field = f"""<w:fldSimple {nsdecls("w")} w:instr='HYPERLINK "https://example.org/fees"'>"""
    file.add_heading("", 1)._p.append(parse_xml(f"{field}<w:r><w:t>Fees</w:t></w:r></w:fldSimple>"))
    file.add_paragraph("Loans are free.")
    assert [link.target for link in read_word(file).references] == ["https://example.org/fees"]
