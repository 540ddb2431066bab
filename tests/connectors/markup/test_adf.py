import pytest

from config.errors import InputError
from connectors.document import Reference
from connectors.markup.adf import read_adf
from connectors.markup.body import read_unquoted_lines
from tests.connectors.markup.adf_nodes import (
    ANN,
    BREAK,
    CHIP,
    make_bullet_list,
    make_document,
    make_node,
    make_paragraph,
    make_row,
    make_text,
)


def test_inline_nodes_are_converted_to_text():
    card = make_node("inlineCard", url="https://w.example/wiki/spaces/S/pages/42/Fees")
    parts = (
        ANN,
        make_node("status", text="LATE"),
        make_node("date", timestamp="86400000"),
        make_node("emoji", shortName=":x:"),
        card,
    )
    spaced = (piece for part in parts for piece in (part, " "))
    document = read_adf(
        make_document(make_paragraph(*spaced, make_text("old", "strike"), make_node("placeholder", text="Type"), CHIP))
    )
    sentence, chip = document.blocks
    assert sentence.text == "@Ann LATE 1970-01-02 :x: https://w.example/wiki/spaces/S/pages/42/Fees"
    assert {Reference("user", "a1"), Reference("page_id", "42")} < set(sentence.references)
    assert (chip.kind, chip.image) == ("image", "sheet")


def test_text_is_extracted_from_known_and_unknown_containers():
    body = make_document(
        make_node("expand", make_node("panel", make_paragraph("Given a", BREAK, "When b\nThen c")), title="More"),
        make_node("layoutSection", make_node("layoutColumn", make_node("futureNode", make_bullet_list("one")))),
        make_node("table", make_row("Tier", "Fee", kind="tableHeader"), make_row("A", "2")),
        make_node("extension", extensionKey="chart"),
    )
    document = read_adf(body)
    assert [b.labelled_text for b in document.blocks] == [
        "More",
        "Given a",
        "When b",
        "Then c",
        "one",
        "Tier: A; Fee: 2",
    ]
    assert "chart" in document.notes[0]


def test_unquoted_lines_exclude_quotes_and_code():
    body = make_document(
        make_node("blockquote", make_bullet_list("apply")),
        make_node("codeBlock", "apply"),
        make_paragraph(ANN, " undo. Now.", BREAK, "Bye"),
    )
    assert [line.text for line in read_unquoted_lines(body)] == ["@Ann undo. Now.", "Bye"]


def test_excessive_nesting_is_rejected():
    body = make_paragraph("deep")
    for _ in range(5000):
        body = make_node("panel", body)
    with pytest.raises(InputError, match="nested"):
        read_adf(body)
