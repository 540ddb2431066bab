"""PDF and Word files are read as they are displayed: strikes, superscripts, symbols, form fields and positions."""

import random
import textwrap

import docx
import pytest
from docx.enum.style import WD_STYLE_TYPE
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls

from connectors.files.documents import read_document
from connectors.files.input_file import InputFile
from tests.connectors.files.test_word_and_pdf import PROSE, read_word

LEFT, BASELINE, CHARACTER_WIDTH = 72, 600, 6  # Courier at 10 points


def get_x(column):
    return LEFT + column * CHARACTER_WIDTH


def draw_text(text, column=0, row=0, size=10, rise=0, font="Courier"):
    return f"BT /{font} {size} Tf {get_x(column)} {BASELINE - 12 * row + rise} Td ({text}) Tj ET"


def draw_line(start, end, row=0, rise=3):
    y = BASELINE - 12 * row + rise
    return f"0.5 w {get_x(start)} {y} m {get_x(end)} {y} l S"


def format_rect(start, end):
    return f"/Rect[{get_x(start)} {BASELINE - 3} {get_x(end)} {BASELINE + 9}]"


def read_page(*operations, annotation="", page_entries=""):
    content = "\n".join(operations)
    fonts = "".join(
        f"/{name}<</Type/Font/Subtype/Type1/BaseFont/{name}>>" for name in ("Courier", "ZapfDingbats", "Symbol")
    )
    for name in ("Wingdings", "Wingdings2"):
        fonts += f"/{name}<</Type/Font/Subtype/TrueType/BaseFont/ABCDEF+{name}/Encoding/WinAnsiEncoding>>"
    form = "/AcroForm<</Fields[5 0 R]>>" if "/Widget" in annotation else ""
    objects = [
        f"<</Type/Catalog/Pages 2 0 R{form}>>",
        "<</Type/Pages/Count 1/Kids[3 0 R]/MediaBox[0 0 600 800]>>",
        f"<</Type/Page/Parent 2 0 R/Resources<</Font<<{fonts}>>>>/Contents 4 0 R/Annots[5 0 R]{page_entries}>>",
        f"<</Length {len(content)}>>stream\n{content}\nendstream",
        f"<</Type/Annot{annotation}>>",
        "<</Length 0>>stream\n\nendstream",
    ]
    body = "".join(f"{number} 0 obj\n{text}\nendobj\n" for number, text in enumerate(objects, 1))
    return read_document(InputFile("a.pdf", f"%PDF-1.4\n{body}trailer<</Root 1 0 R>>\n%%EOF".encode("latin-1"))).text


def read_runs(*runs):
    file = docx.Document()
    file.add_paragraph()._p.extend(parse_xml(f"<w:r {nsdecls('w')}>{run}</w:r>") for run in runs)
    return read_word(file).text


@pytest.mark.parametrize(
    ("graphic", "expected"),
    [
        (draw_line(11, 12), "Loans last 5 days."),
        (f"{get_x(11)} {BASELINE + 2.5} 6 0.6 re f", "Loans last 5 days."),
        (draw_line(11, 12, rise=2) + " " + draw_line(11, 12, rise=4), "Loans last 5 days."),
        (draw_line(11, 18), "Loans last."),
        (draw_line(11, 12, rise=-1), "Loans last 75 days."),
        (draw_line(0, 19, rise=8), "Loans last 75 days."),
        (draw_line(10.5, 60), "Loans last"),
        (f"{draw_line(-5, 60)} 1 g {LEFT - 2} {BASELINE - 3} 120 12 re f 0 g", "Loans last 75 days."),
    ],
    ids=["line", "box", "double", "words", "underline", "rule above", "long strike", "connector behind a label"],
)
def test_only_a_line_through_pdf_text_deletes_it(graphic, expected):
    assert read_page(graphic, draw_text("Loans last 75 days.")) == expected


@pytest.mark.parametrize(("subtype", "days"), [("StrikeOut", 5), ("Underline", 75), ("StrikeOut/F 2", 75)])
def test_only_a_visible_strikeout_annotation_deletes_text(subtype, days):
    points = " ".join(f"{get_x(column)} {BASELINE + rise}" for rise in (9, -3) for column in (11, 12))
    annotation = f"/Subtype/{subtype}{format_rect(0, 19)}/QuadPoints[{points}]"
    assert read_page(draw_text("Loans last 75 days."), annotation=annotation) == f"Loans last {days} days."


def test_struck_line_does_not_split_its_sentence():
    lines = ["A member may borrow eight books", "or two films and one game", "at a time."]
    operations = [draw_text(line, row=row) for row, line in enumerate(lines)]
    assert read_page(*operations, draw_line(0, 25, row=1)) == "A member may borrow eight books at a time."


def test_struck_list_item_is_removed_with_its_number():
    operations = [draw_text(line, row=row) for row, line in enumerate(["1. Books.", "2. Films.", "3. Games."])]
    assert read_page(*operations, draw_line(3, 9, row=1)) == "- Books.\n- Games."


@pytest.mark.parametrize("file_format", ["pdf", "docx"])
@pytest.mark.parametrize(
    ("base", "raised", "has_note", "expected"),
    [
        ("$250", "1", True, "$250"),
        ("$250", "2", False, "$250"),
        ("250", "3", True, "250"),
        ("250", "a", True, "250"),
        ("250", "2,3", False, "250"),
        ("7 days", "12", False, "7 days"),
        ("10", "6", False, "10⁶"),
        ("10", "-3", False, "10⁻³"),
        ("2", "n", False, "2ⁿ"),
        ("5", "2", False, "5²"),
        ("40 m", "2", True, "40 m²"),
        ("the 2", "nd", False, "the 2nd"),
    ],
)
def test_footnote_marks_are_removed_and_exponents_kept(file_format, base, raised, has_note, expected):
    lines = [(f"Up to {base}", raised, " at most."), ("", raised, " Agreed.")][: 1 + has_note]
    if file_format == "pdf":
        operations = []
        for index, (before, mark, after) in enumerate(lines):
            operations += [
                draw_text(before, row=5 * index),
                draw_text(mark, len(before), 5 * index, size=6, rise=4),
                draw_text(after, len(before) + 0.6 * len(mark), 5 * index),
            ]
        text = read_page(*operations)
    else:
        file = docx.Document()
        for before, mark, after in lines:
            paragraph = file.add_paragraph(before)
            paragraph.add_run(mark).font.superscript = True
            paragraph.add_run(after)
        text = read_word(file).text
    assert text == f"Up to {expected} at most." + "\nAgreed." * has_note


@pytest.mark.parametrize("seed", range(5))
def test_pdf_text_is_independent_of_drawing_order(seed):
    lines = ["The slider defaults to the size of", "the partition, but you can change", "that if you want."]
    operations = [
        draw_text(line[column : column + 5], column, row)
        for row, line in enumerate(lines)
        for column in range(0, len(line), 5)
    ]
    random.Random(seed).shuffle(operations)
    assert read_page(*operations) == " ".join(lines)


def test_line_drawn_last_stays_in_its_column():
    columns = {
        0: ["Members may borrow up to", "eight books or films at", "a time."],
        45: ["Fines are paid at the", "desk or by", "card."],
    }
    operations = [draw_text(line, column, row) for column, lines in columns.items() for row, line in enumerate(lines)]
    operations.append(operations.pop(1))
    assert read_page(*operations).split() == " ".join(columns[0] + columns[45]).split()


@pytest.mark.parametrize("right_rise", [0, -6])
@pytest.mark.parametrize("column_count", [2, 3])
def test_columns_drawn_row_by_row_are_not_interleaved(column_count, right_rise):
    lines = textwrap.wrap(f"{PROSE} {PROSE.replace('book', 'film')}", 26)
    height = -(-len(lines) // column_count)
    positions = sorted(range(len(lines)), key=lambda index: index % height)
    operations = [
        draw_text(lines[index], 29 * (index // height) - 5, index % height, rise=right_rise * (index >= height))
        for index in positions
    ]
    assert read_page(*operations).split() == " ".join(lines).split()


def test_table_without_rulings_is_not_read_as_columns_of_prose():
    rows = [
        ("The member returns the book at", "The desk prints a receipt for"),
        ("the desk of any branch.", "the member to keep."),
        ("The member renews the loan in", "The desk sends a message with"),
        ("the app on the last day.", "the new due date."),
    ]
    text = read_page(*(draw_text(cell, 36 * i, row) for row, cells in enumerate(rows) for i, cell in enumerate(cells)))
    assert text.index("receipt") < text.index("renews")


def test_leading_tick_is_kept_like_a_cross():
    operations = [draw_text(code, row=row, font="Wingdings2") for row, code in enumerate("PO")]
    operations += [draw_text(text, 2, row) for row, text in enumerate(["Adults renew.", "Guests renew."])]
    assert read_page(*operations) == "- ✓ Adults renew.\n- ✗ Guests renew."


def test_tick_bullet_and_ruby_base_are_read_in_word():
    file = docx.Document()
    numbering = file.part.numbering_part.element
    level = '<w:numFmt w:val="bullet"/><w:lvlText w:val="\uf0fb"/><w:rPr><w:rFonts w:ascii="Wingdings"/></w:rPr>'
    numbering.insert(
        0, parse_xml(f'<w:abstractNum {nsdecls("w")} w:abstractNumId="90"><w:lvl>{level}</w:lvl></w:abstractNum>')
    )
    paragraph = file.add_paragraph("Renew ")._p
    paragraph.get_or_add_pPr().get_or_add_numPr().get_or_add_numId().val = numbering.add_num(90).numId
    ruby = "<w:rt><w:r><w:t>ほん</w:t></w:r></w:rt><w:rubyBase><w:r><w:t>本</w:t></w:r></w:rubyBase>"
    paragraph.append(parse_xml(f"<w:r {nsdecls('w')}><w:ruby>{ruby}</w:ruby></w:r>"))
    assert read_word(file).text == "- ✗ Renew 本"


def test_struck_item_in_a_word_cell_leaves_no_number():
    file = docx.Document()
    first, second = file.add_table(1, 2).rows[0].cells
    first.text, second.text = "Limit", "8"
    second.add_paragraph(style="List Number").add_run("Films").font.strike = True
    assert read_word(file).text == "| Limit | 8 |"


def test_text_beside_a_picture_follows_the_paragraph_above():
    lines = [("Select the loan and press Renew on the", 0, 0), ("A dialog opens.", 25, 4), ("main bar.", 0, 1)]
    assert read_page(*(draw_text(*line) for line in lines)).split("\n")[-1] == "A dialog opens."


def test_justified_space_does_not_split_a_line():
    parts = [("the member and", 14, 0), ("the desk agree on the date.", 0, 1), ("Renew when", 1, 0)]
    assert read_page(*(draw_text(*part) for part in parts)) == "Renew when the member and the desk agree on the date."


@pytest.mark.parametrize(
    ("is_body_tagged", "expected"), [(False, "Loans are free."), (True, "Rules.\nLoans are free.")]
)
def test_artifact_tag_is_ignored_if_the_body_has_it_too(is_body_tagged, expected):
    operations = ["/Artifact BMC", draw_text("Rules.", row=-12), draw_text("Loans are free.")]
    operations.insert(2 + is_body_tagged, "EMC")
    assert read_page(*operations) == expected


def test_rotated_page_is_read_as_displayed():
    operations = ["0 1 -1 0 800 0 cm", draw_text("Loans last 75 days."), draw_line(11, 12)]
    assert read_page(*operations, page_entries="/Rotate 90") == "Loans last 5 days."


@pytest.mark.parametrize(
    ("font", "code", "expected"),
    [
        ("Wingdings", "ü", "✓"),
        ("Wingdings", "þ", "☑"),
        ("Wingdings2", "P", "✓"),
        ("Wingdings2", "O", "✗"),
        ("ZapfDingbats", "8", "✗"),
        ("Symbol", "£", "≤"),
    ],
)
def test_symbol_fonts_are_decoded(font, code, expected):
    label = "<w:t>Signature: </w:t>"
    word_font = font.replace("2", " 2")
    assert {
        read_page(draw_text("Signature:"), draw_text(code, 11, font=font)),
        read_runs(label, f'<w:sym w:font="{word_font}" w:char="F0{ord(code):X}"/>'),
        read_runs(label, f'<w:rPr><w:rFonts w:ascii="{word_font}"/></w:rPr><w:t>{code}</w:t>'),
    } == {f"Signature: {expected}"}


@pytest.mark.parametrize(
    ("field", "expected"),
    [
        ("/FT/Tx/V(7 days)", "Hold: 7 days at most."),
        ("/FT/Ch/Ff 131072/Opt[[(a)(3 days)][(b)(7 days)]]/V(b)", "Hold: 7 days at most."),
        ("/FT/Btn/V/Yes/AS/Yes/AP<</N<</Yes 6 0 R>>>>", "Hold: ☑ at most."),
        ("/FT/Btn/V/Off/AS/Off/AP<</N<</Yes 6 0 R>>>>", "Hold: ☐ at most."),
        ("/FT/Tx/Ff 8192/V(secret)", "Hold: ______ at most."),
        ("/FT/Tx/F 2/V(hidden)", "Hold: ______ at most."),
    ],
)
def test_pdf_form_field_is_read_at_its_position(field, expected):
    annotation = f"/Subtype/Widget/T(hold){field}{format_rect(6, 12)}"
    assert read_page(draw_text("Hold: ______ at most."), annotation=annotation) == expected


@pytest.mark.parametrize(
    ("form_data", "result", "expected"),
    [
        ('<w:checkBox><w:default w:val="0"/><w:checked/></w:checkBox>', "", "☒"),
        ('<w:checkBox><w:default w:val="1"/><w:checked w:val="0"/></w:checkBox>', "", "☐"),
        ('<w:checkBox><w:default w:val="1"/></w:checkBox>', "", "☒"),
        ('<w:ddList><w:listEntry w:val="3"/><w:listEntry w:val="7"/></w:ddList>', "", "3"),
        ('<w:ddList><w:result w:val="1"/><w:listEntry w:val="3"/><w:listEntry w:val="7"/></w:ddList>', "", "7"),
        ('<w:ddList><w:listEntry w:val="3"/></w:ddList>', "3", "3"),
    ],
)
def test_legacy_form_field_is_read_once(form_data, result, expected):
    text = read_runs(
        "<w:t>Hold: </w:t>",
        f'<w:fldChar w:fldCharType="begin"><w:ffData>{form_data}</w:ffData></w:fldChar>',
        f'<w:fldChar w:fldCharType="separate"/><w:t>{result}</w:t><w:fldChar w:fldCharType="end"/>',
    )
    assert text == f"Hold: {expected}"


def test_content_controls_are_read():
    file = docx.Document()
    paragraph = file.add_paragraph("Hold: ")._p
    for content in ('<w:sym w:font="Wingdings 2" w:char="F052"/>', "<w:t> 7 days</w:t>"):
        paragraph.append(parse_xml(f"<w:sdt {nsdecls('w')}><w:sdtContent><w:r>{content}</w:r></w:sdtContent></w:sdt>"))
    assert read_word(file).text == "Hold: ☑ 7 days"


def test_character_styles_apply_to_their_runs():
    file = docx.Document()
    file.styles.add_style("Removed", WD_STYLE_TYPE.CHARACTER).font.strike = True
    file.styles.add_style("Mark", WD_STYLE_TYPE.CHARACTER).font.superscript = True
    paragraph = file.add_paragraph("Refund $")
    for text, style in (("7", "Removed"), ("250", None), ("2", "Mark")):
        paragraph.add_run(text, style)
    assert read_word(file).text == "Refund $250"


SQUARE, TICK, CROSS = "0 0 9 9 re", "2 4 m 4 2 l 8 8 l S", "0 0 m 9 9 l S 0 9 m 9 0 l S"


@pytest.mark.parametrize(
    ("drawing", "expected"),
    [
        (f"{SQUARE} S", "☐ "),
        (f"1 g {SQUARE} f {SQUARE} S", "☐ "),
        (f"{SQUARE} S {TICK}", "☑ "),
        (f"0 0 1 rg {SQUARE} f 1 G {TICK}", "☑ "),
        (f"{SQUARE} S {CROSS}", "☒ "),
        (f"{SQUARE} S 3 3 m 6 3 l 6.5 6.5 l 3 6.5 l f", "☒ "),
        (f"1 0 0 rg {SQUARE} B", ""),
        (f"1 g {SQUARE} f", ""),
        ("0 2 4 4 re S", ""),
        (f"1 0 0 1 0 200 cm {SQUARE} S", ""),
    ],
)
def test_drawn_check_box_is_read_with_its_label(drawing, expected):
    boxes = [f"q 0.5 w 1 0 0 1 {get_x(column)} {BASELINE - 1} cm {drawing} Q" for column in (9, 16)]
    text = read_page(draw_text("Export:"), draw_text("PDF", 11), draw_text("CSV", 18), *boxes)
    assert not expected or text == f"Export: {expected}PDF {expected}CSV"
    assert expected or not set(text) & set("☐☑☒")


def test_drawn_box_under_a_form_field_is_read_once():
    field = f"/Subtype/Widget/FT/Btn/T(a)/V/Yes/AS/Yes/AP<</N<</Yes 6 0 R>>>>{format_rect(0, 2)}"
    box = f"{get_x(0)} {BASELINE - 3} 12 12 re S"
    assert read_page(box, draw_text("Export", 3), annotation=field) == "- ☑ Export"


def test_struck_text_and_ticks_in_a_ruled_pdf_table():
    rules = [draw_line(0, 30, row, rise=12) for row in (0, 2, 4, 6)]
    rules += [f"{get_x(column)} {BASELINE + 12} m {get_x(column)} {BASELINE - 60} l S" for column in (0, 15, 30)]
    cells = [("Member", 1, 0), ("Limit", 16, 0), ("Adult", 1, 2), ("86 books", 16, 2), ("Child", 1, 4)]
    operations = [*(draw_text(*cell) for cell in cells), draw_text("O", 16, 4, font="Wingdings2")]
    text = read_page(*rules, *operations, draw_line(16, 17, row=2))
    assert text.endswith("| Adult | 6 books |\n| Child | ✗ |")
