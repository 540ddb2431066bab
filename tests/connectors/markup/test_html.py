"""Parsing of HTML, Confluence storage format and Markdown."""

import pytest

from config.errors import InputError
from connectors.document import Reference
from connectors.markup.html import read_html
from connectors.markup.markdown import read_markdown
from connectors.markup.storage import read_storage
from connectors.markup.tree import MAX_CHARACTERS


def get_labelled_texts(document):
    return [block.labelled_text for block in document.blocks]


def make_table(*rows):
    return "<table>" + "".join(f"<tr>{row}</tr>" for row in rows) + "</table>"


def make_macro(name, body="", **parameters):
    settings = "".join(f'<ac:parameter ac:name="{key}">{value}</ac:parameter>' for key, value in parameters.items())
    return f'<ac:structured-macro ac:name="{name}">{settings}{body}</ac:structured-macro>'


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (
            make_table("<th>Tier<th>Term", "<td>Silver<td rowspan=2>30 days", "<td>Gold"),
            ["Tier: Silver; Term: 30 days", "Tier: Gold; Term: 30 days"],
        ),
        (make_table("<td><b>Tier</b><td><p><strong>Fee</strong></p>", "<td>A<td>2"), ["Tier: A; Fee: 2"]),
        (make_table("<th>Owner<td>Ann", "<th>Due<td>May"), ["| Owner | Ann |", "| Due | May |"]),
        (make_table("<th colspan=2>Fees", "<th>Tier<th>Fee", "<td>A<td>2"), ["Fees", "Tier: A; Fee: 2"]),
        (
            make_table("<th rowspan=2>Tier<th colspan=2>Fee", "<th>Min<th>Max", "<td>A<td>1<td>2"),
            ["Tier: A; Fee / Min: 1; Fee / Max: 2"],
        ),
        (make_table("<th>A<th>B", "<td>x<td><p>Pay by</p><ul><li>card <li>cash</ul>"), ["A: x; B: Pay by; card; cash"]),
        (make_table("<th>A<th>B", "<td>x<td>" + make_table("<td>S<td>1", "<td>M<td>2")), ["A: x; B: S, 1; M, 2"]),
        (make_table("<td><p>One. Two.</p><ul><li>three</ul><td>Four"), ["One.", "Two.", "three", "Four"]),
        (make_table("<td>Menu<td>" + make_table("<th>A<th>B", "<td>1<td>2")), ["Menu", "A: 1; B: 2"]),
        ("<table><caption>Fees</caption><tr><td>a<td>b</table>", ["Fees", "| a | b |"]),
        ('<p>Wait <del>14</del><span style="text-decoration: line-through">20</span> 30 days', ["Wait 30 days"]),
        (
            "<p>10<sup>6</sup> rows<!-- old -->, no more<script>x()</script></body></html> ever",
            ["10^6 rows, no more ever"],
        ),
        ("<p><embed src=a.swf>Still here</p>", ["Still here"]),
        ("<pre>if a:<br>  <b>b</b></pre>", ["if a:\n  b"]),
        ('<meta charset="latin-1"><p>Größe', ["Größe"]),
    ],
)
def test_html_is_parsed_into_blocks(source, expected):
    assert get_labelled_texts(read_html(source)) == expected


def test_headings_make_sections_and_their_links_are_kept():
    document = read_html('<title>Shop</title><h1>Pay</h1><h2><a href="http://x.y">Cards</a></h2><p>Visa only.</p>')
    assert document.title == "Shop"
    assert [section.path for section in document.sections] == [("Pay",), ("Pay", "Cards")]
    assert document.references == (Reference("url", "http://x.y"),)


def test_links_with_the_same_label_stay_with_their_own_sentences():
    document = read_html('<p>Fees are <a href="http://a">here</a>. Limits are <a href="http://b">here</a>.</p>')
    assert [[link.target for link in block.references] for block in document.blocks] == [["http://a"], ["http://b"]]


def test_an_expand_a_code_macro_and_a_bare_page_link_are_all_read():
    document = read_storage(
        make_macro("expand", "<ac:rich-text-body><p>Ship free.</p></ac:rich-text-body>", title="More")
        + make_macro("code", "<ac:plain-text-body><![CDATA[total > 50 && <b>]]></ac:plain-text-body>", language="js")
        + '<p>See&nbsp;<ac:link><ri:page ri:content-title="Tax &amp; duty"/></ac:link> too.</p>'
    )
    assert get_labelled_texts(document) == ["More", "Ship free.", "total > 50 && <b>", "See Tax & duty too."]
    assert document.references == (Reference("page_title", "Tax & duty"),)


def test_inline_macros_are_converted_to_text():
    document = read_storage(
        f"<p>{make_macro('jira', key='SHOP-3', serverId='99')} {make_macro('status', colour='Red', title='LATE')} "
        '<time datetime="2030-05-01"/> <ac:emoticon ac:name="tick"/> <ac:link><ri:user ri:account-id="u1"/></ac:link>'
        "<ac:placeholder>Type here</ac:placeholder></p>"
    )
    assert document.text == "SHOP-3 LATE 2030-05-01 ✓ @u1"
    assert document.references == (Reference("ticket", "SHOP-3"), Reference("user", "u1"))


def test_tasks_and_extensions_are_read_once():
    document = read_storage(
        "<ac:task-list><ac:task><ac:task-id>7</ac:task-id><ac:task-status>complete</ac:task-status>"
        "<ac:task-body>Call</ac:task-body></ac:task></ac:task-list>"
        '<ac:adf-extension><ac:adf-node type="panel"><ac:adf-attribute key="local-id">x</ac:adf-attribute>'
        "<ac:adf-content><p>Once</p></ac:adf-content></ac:adf-node>"
        "<ac:adf-fallback><p>Once</p></ac:adf-fallback></ac:adf-extension>"
    )
    assert document.text == "- Call\nOnce"


def test_unreadable_macros_produce_notes():
    include = make_macro("include", page='<ac:link><ri:page ri:content-title="Terms"/></ac:link>')
    document = read_storage(make_macro("toc") + include + make_macro("drawio", diagramName="flow"))
    assert "Terms" not in repr(document)
    assert ["included page" in document.notes[0], "drawio" in document.notes[1], len(document.notes)] == [True, True, 2]


def test_entities_are_not_expanded(tmp_path):
    (tmp_path / "private.txt").write_text("private words")
    doctype = f'<!DOCTYPE r [<!ENTITY a "ha"><!ENTITY b "&a;&a;"><!ENTITY f SYSTEM "{tmp_path}/private.txt">]>'
    assert get_labelled_texts(read_storage(doctype + "<p>&b; &f;</p>"))[-1] == "&b; &f;"


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (
            "<style> is refused. So is a List<T> or an <a> tag.",
            ["<style> is refused.", "So is a List<T> or an <a> tag."],
        ),
        ("<T>\n- kept", ["<T>", "kept"]),
        ("<div>\nA Map<K> and <script> stay\n</div>", ["A Map<K> and <script> stay"]),
        ("<!-- hint -->\nIt is ~~old~~ <b>new</b>", ["It is new"]),
        ("A line that\nwraps\nGiven a cart\n**Note:** none", ["A line that wraps", "Given a cart", "Note: none"]),
        ("- [x] done\n- [ ] open", ["done", "open"]),
        ("| A | B |\n|-|-|\n| 1 \\| 2 | X<br>Y |", ["A: 1 | 2; B: X; Y"]),
        ("| A | B |\n|-|-|\n| 1 | 2 | surplus |", ["A: 1; B: 2 | surplus"]),
        ("```\n<b>*x*</b>\n```", ["<b>*x*</b>"]),
        ("---\nNot front matter.\n\n---\nText", ["Not front matter.", "Text"]),
    ],
)
def test_markdown_is_parsed_into_blocks(source, expected):
    assert get_labelled_texts(read_markdown(source)) == expected


def test_front_matter_gives_the_title_and_no_text():
    document = read_markdown('\ufeff---\r\ntitle: "Shop"\r\ntags:\r\n  - a\r\n---\r\nText')
    assert (document.title, document.text) == ("Shop", "Text")


@pytest.mark.parametrize(
    ("read", "piece", "times", "cause"),
    [
        (read_html, "<div>", 5000, "nested"),
        (read_storage, "<ac:layout>", 5000, "nested"),
        (read_markdown, ">", 5000, "nested"),
        (read_markdown, "1. ", 5000, "nested"),
        (read_html, "<table>" + "<tr><td colspan=1000 rowspan=9000>a" * 3000, 1, "cells"),
        (read_storage, "a", MAX_CHARACTERS + 1, "characters"),
    ],
    ids=range(6),
)
def test_input_above_a_limit_is_rejected(read, piece, times, cause):
    with pytest.raises(InputError, match=cause):
        read(piece * times)


def test_tables_nested_up_to_the_limit_are_read():
    assert read_html("<table><tr><td>" * 48 + "deep").text == "deep"


def test_numbered_list_after_a_bullet_list_is_a_separate_group():
    blocks = list(read_markdown("- a\n  1. inside\n- b\n\n1. c\n   - inside\n2. d").blocks)
    assert [block.group - blocks[0].group for block in blocks] == [0, 0, 0, 1, 1, 1]


@pytest.mark.parametrize("attribute", ['class="toc-macro rbtoc17"', "class=MsoToc1", 'role="doc-toc"'])
def test_table_of_contents_is_omitted(attribute):
    document = read_html(f'<div {attribute}><ul><li><a href="#a">Fees</a></ul></div><p class="no-toc-macro">Pay.</p>')
    assert get_labelled_texts(document) == ["Pay."]
