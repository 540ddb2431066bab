"""Seeded property tests: no crash, no text loss, no markup injection, no edit outside the target text."""

import json
import re
from contextlib import suppress

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from jsonschema import Draft4Validator
from lxml import etree

from connectors.markup.adf import read_adf
from connectors.markup.body import read_body
from connectors.markup.html import read_html
from connectors.markup.markdown import read_markdown
from connectors.markup.render import to_adf, to_html, to_wiki
from connectors.markup.revise import UnsafeEditError, apply_edits
from connectors.markup.storage import read_storage
from connectors.markup.wiki import read_wiki
from connectors.message import Heading, ItemList, Paragraph, Quote, Span, Table
from connectors.records import TextEdit

seeded = settings(
    max_examples=60, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)

SIGNS = [*"*_-+^~?!#|\\{}[]()<>&:;.\"'`=/", " ", " ", "  ", "\n", "\n\n", "\t", "{{", "}}", "||", "??", "é", "語"]
SNIPPETS = ["{code}", "{quote}", "{panel}", "{color:red}", "h2. ", "bq. ", "1. ", "* ", "- ", "# ", "> ", "• ", "----"]
SNIPPETS += [
    "[~ann]",
    "!a.png!",
    "[a|http://x.y]",
    ":)",
    "(y)",
    "&amp;",
    "&#42;",
    "<b>",
    "<style>",
    "<!--",
    "]]>",
    "a",
    "7",
]
# `st.text` would first build a table of all Unicode categories, which takes seconds.
characters = (st.integers(0, 0xFF) | st.integers(0, 0x1FFFF) | st.sampled_from([0xD800, 0xFFFE, 0x2028])).map(chr)
any_text = st.lists(characters, max_size=8).map("".join)
markup_fragments = st.lists(st.sampled_from(SIGNS + SNIPPETS), max_size=10).map("".join)
fragments_with_word = st.builds("{}w{}".format, markup_fragments, markup_fragments)
spans = st.builds(Span, markup_fragments, st.sampled_from(["plain", "bold", "italic", "code"]))
lines = st.tuples(spans, st.builds(Span, fragments_with_word), spans, spans)
WRITERS = [(to_wiki, read_wiki), (to_adf, read_adf), (to_html, read_storage)]


def remove_whitespace(text):
    return "".join(text.split())


@pytest.mark.parametrize(("write", "read"), WRITERS)
@seeded
@given(line=lines, title=fragments_with_word)
def test_rendered_text_round_trips(write, read, line, title):
    words = remove_whitespace("".join(span.text for span in line))
    for part, kind in ((Paragraph(line), "sentence"), (Quote(line), "sentence"), (ItemList((line,)), "item")):
        document = read(write((part,)))
        assert {block.kind for block in document.blocks} == {kind}
        assert remove_whitespace("".join(block.text for block in document.blocks)) == words
        assert not [reference for reference in document.references if reference.kind != "url"]
    (section,) = read(write((Heading(title), Table(("a", "b"), ((line, line),))))).sections
    assert remove_whitespace(section.title) == remove_whitespace(title)
    assert [remove_whitespace(cell).replace(";", "") for cell in section.blocks[0].cells] == [
        words.replace(";", "")
    ] * 2


@seeded
@given(text=any_text, url=any_text)
def test_html_is_well_formed_xml_whatever_the_characters(text, url):
    root = etree.fromstring(f"<r>{to_html((Paragraph((Span(text, url=f'http://x/{url}'),)),))}</r>")
    assert {element.tag for element in root.iter()} <= {"r", "p", "a", "br"}


def test_adf_passes_the_schema(shared):
    validator = Draft4Validator(json.loads((shared / "atlassian/specs/adf-full.json").read_text()))
    styles = ("plain", "bold", "italic", "code")
    line = tuple(Span(text, style, url) for style in styles for url in ("", "http://x.y") for text in ("", "a\n\nb"))
    parts = (Heading(""), Heading("a\nb"), Paragraph(()), Paragraph(line), Quote(line), ItemList(()), Table((), ()))
    validator.validate(to_adf((*parts, ItemList((line, ()), True), Table(("a", ""), ((line,), (), ((), line, ()))))))


@pytest.mark.parametrize("read", [read_wiki, read_markdown, read_html, read_storage])
@seeded
@given(source=st.lists(markup_fragments | any_text, max_size=6).map("".join))
def test_no_reader_crashes_or_yields_an_empty_block(read, source):
    assert all(block.text or block.kind == "image" for block in read(source).blocks)


json_values = st.recursive(
    st.none() | st.integers() | st.sampled_from(["text", "table", "tableRow", "tableCell", "date", "media", "heading"]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["type", "content", "attrs", "marks", "text", "level", "rowspan"]), inner)
    ),
    max_leaves=12,
)


@seeded
@given(content=json_values)
def test_malformed_adf_does_not_hide_the_text_beside_it(content):
    assert "kept" in read_adf({"content": [{"content": [content]}, {"type": "text", "text": "kept"}]}).text


@pytest.mark.parametrize(("read", "strike"), [(read_wiki, "-"), (read_markdown, "~")])
@seeded
@given(gaps=st.lists(markup_fragments, max_size=8))
def test_no_word_is_lost_between_stray_markup(read, strike, gaps):
    # Struck-out text, comments, and link labels and titles that are not displayed are dropped by design.
    source = "".join(f"{gap} word{index}x " for index, gap in enumerate(gaps)).replace(strike, "").replace("](", "] (")
    if read is read_markdown:
        source = re.sub(r"<!--|`{3}|\]:|\|", "", source)
    document = read(source)
    parsed_text = document.text + " ".join(reference.target for reference in document.references)
    assert [index for index in range(len(gaps)) if f"word{index}x" not in parsed_text] == []


words = st.lists(st.sampled_from(["pay", "the", "cart", "now", "8", ",", "(fast)"]), min_size=1, max_size=4).map(
    " ".join
)
styled_spans = st.builds(Span, words.map("{} ".format), st.sampled_from(["plain", "bold", "italic", "code"]))


@pytest.mark.parametrize("write", [to_wiki, to_adf])
@seeded
@given(
    left=st.lists(styled_spans, max_size=3),
    right=st.lists(styled_spans, max_size=3),
    new=st.tuples(words | fragments_with_word, words | fragments_with_word),
)
def test_edit_preserves_the_link_and_surrounding_content(write, left, right, new):
    def make_body(item):
        return write((Paragraph((Span("Top", "bold"),)), ItemList(((Span("first"),), item, (Span("last", "code"),)))))

    source = make_body((*left, Span("Rules", url="http://x.y/r"), Span(" "), *right))
    before, after = list(read_body(source).blocks)[2].text, f"{new[0]} Rules {new[1]}"
    result = apply_edits(source, [TextEdit("description", "replace", before, after)], adf=False)
    item = list(read_body(result).blocks)[2]
    assert item.text == " ".join(after.split())
    assert "http://x.y/r" in [reference.target for reference in item.references]
    head, tail = json.dumps(make_body((Span("HOLE"),))).split("HOLE")
    assert json.dumps(result).startswith(head.removesuffix('{"type": "text", "text": "'))
    assert json.dumps(result).endswith(tail.removeprefix('"}'))


@seeded
@given(
    source=st.lists(fragments_with_word, min_size=1, max_size=4).map("\n".join), after=markup_fragments, data=st.data()
)
def test_an_edit_of_any_markup_is_refused_or_keeps_its_references(source, after, data):
    document = read_wiki(source)
    before = data.draw(st.sampled_from([block.text for block in document.blocks] or ["w"]))
    action = data.draw(st.sampled_from(["replace", "insert", "prepend", "append"]))
    with suppress(UnsafeEditError):
        result = read_body(apply_edits(source, [TextEdit("description", action, before, after)], adf=False))
        kept = {reference for reference in document.references if reference.kind != "url"}
        assert kept == {reference for reference in result.references if reference.kind != "url"}
