import pytest

from connectors.markup.adf import read_adf
from connectors.markup.html import read_html
from connectors.markup.markdown import read_markdown
from connectors.markup.storage import read_storage
from connectors.markup.wiki import read_wiki


@pytest.mark.parametrize(
    "text", ["The fee is 2*3*4.", "Either a*b or c*d.", "[REQ-1]: Mandatory", "[^1]: See/ask", "[Note]: Withdrawn."]
)
def test_text_resembling_markdown_is_preserved(text):
    assert read_markdown(text).text == text


def test_real_emphasis_and_link_definitions_are_markup():
    document = read_markdown("*Pay* the *[fee][1]* now\n\n[1]: https://example.org/fees")
    assert document.text == "Pay the fee now"
    assert [link.target for link in document.references] == ["https://example.org/fees"]


def test_comparison_in_an_html_block_is_not_a_tag():
    assert read_markdown("<div>\nIf a <b then stop\n</div>").text == "If a <b then stop"


@pytest.mark.parametrize("exponent", ["-3", "+3", "1.5", "2n"])
def test_exponent_is_preserved_in_every_format(exponent):
    raised = {"type": "text", "text": exponent, "marks": [{"type": "subsup", "attrs": {"type": "sup"}}]}
    adf = {"type": "doc", "content": [{"type": "text", "text": "10"}, raised]}
    html = f"10<sup>{exponent}</sup>"
    documents = read_adf(adf), read_wiki("10{^}" + exponent + "{^}"), read_html(html), read_storage(html)
    assert {document.text for document in documents} == {f"10^{exponent}"}


@pytest.mark.parametrize("read", [read_html, read_storage])
def test_footnote_mark_and_struck_cell_are_removed_from_a_page_as_from_a_file(read):
    cells = '<td>$250<sup>1,2</sup></td><td style="text-decoration: line-through">7</td><td>5</td>'
    assert read(f"<table><tr>{cells}</tr></table>").text == "| $250 |  | 5 |"


def test_task_in_an_html_cell_keeps_its_state():
    tasks = "<ul><li><input type=checkbox checked>Admin</li><li><input type=checkbox>Guest</li></ul>"
    assert "☑ Admin; ☐ Guest" in read_html(f"<table><tr><th>Roles<th>Area<tr><td>{tasks}<td>Export</table>").text
