"""Markdown and HTML files: users' text is read back unchanged and creates no elements."""

import random

import lxml.html
import pytest
from markdown_it import MarkdownIt

from connectors.markup.render import convert_html_to_markdown, to_html_page, to_markdown
from connectors.message import Heading, ItemList, Paragraph, Quote, Span, Table, make_bold, make_line, make_link

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
FRAGMENTS = [
    *'*_-+~!#|\\[]()<>&:.`="é語a1',
    *(" ", " ", "    ", "\n", "\n\n", "\t", "\xa0", "word", "**", "```", "---", "# ", " #", "1. ", "2) ", "- ", "> "),
    *("<script>alert(1)</script>", "<!--", "&amp;", "[x](javascript:alert(1))", "![x](y)", "[x]: y", "~~x~~", "\\|"),
]


def generate_text(rng):
    fragments = [*rng.choices(FRAGMENTS, k=rng.randint(0, 4)), rng.choice("x#!1-*|")]
    return "".join(rng.sample(fragments, len(fragments)))


def generate_line(rng):
    styles, urls = ("plain", "plain", "bold", "italic", "code"), ("", "", "", "https://example.com/a_(b)", "data:x")
    return tuple(Span(generate_text(rng), rng.choice(styles), rng.choice(urls)) for _ in range(rng.randint(1, 4)))


def extract_elements(html):
    """Return the tag, link target and whitespace-free text of each element, except for purely structural ones."""
    root = lxml.html.fromstring(html)
    return [
        (element.tag, element.get("href"), "".join(element.text_content().split()))
        for element in root.find(".//main").iterdescendants()
        if element.tag not in ("thead", "tbody", "br")
    ]


@pytest.mark.parametrize("seed", range(10))
def test_markdown_reads_back_as_the_html_page(seed):
    rng = random.Random(seed)
    for _ in range(30):
        title = generate_text(rng)
        message = (
            Heading(generate_text(rng)),
            Paragraph(generate_line(rng)),
            ItemList((generate_line(rng), generate_line(rng)), ordered=rng.random() < 0.5),
            Quote(generate_line(rng)),
            Table((generate_text(rng), generate_text(rng)), ((generate_line(rng), generate_line(rng)),)),
        )
        markdown = to_markdown(message, title)
        read_back = extract_elements(f"<html><main>{PARSER.render(markdown)}</main></html>")
        assert read_back == extract_elements(to_html_page(message, title)), markdown


def test_ordinary_content_is_plain_markdown():
    message = (
        Heading("Refunds"),
        Paragraph(make_line(make_bold("Changed"), ": see ", make_link("PAY-1", "https://example.com/1"))),
        Table(("Rule",), ((make_line("a | b\nc"),),)),
    )
    assert to_markdown(message, "Report") == (
        "# Report\n\n## Refunds\n\n**Changed**: see [PAY-1](https://example.com/1)\n\n"
        "| Rule |\n| --- |\n| a \\| b<br>c |\n"
    )


def test_styled_whitespace_still_separates_words():
    line = make_line("a", make_bold(" "), "b", Span(" ", "code"), "c", make_link(" ", "https://example.com"), "d")
    assert to_markdown((Paragraph(line),)) == "a b c d\n"


def test_a_code_block_may_contain_a_fence():
    assert PARSER.render(convert_html_to_markdown("<pre>```\n# x</pre>")) == "<pre><code>```\n# x\n</code></pre>\n"


def test_the_html_page_escapes_its_title():
    page = lxml.html.fromstring(to_html_page((), "</title><script>x</script>"))
    assert page.findtext(".//title") == page.findtext(".//h1") == "</title><script>x</script>"
    assert page.find(".//script") is None


def test_markdown_shows_any_text_literally():
    generator = random.Random(1)
    tokens = [*"\\`*_~[]()<>&|#!-+=. \n1a€", "<b>", "&amp;", "1. ", "---", "    ", "[a](b)"]
    for _ in range(150):
        texts = ["".join(generator.choices(tokens, k=generator.randint(1, 4))) for _ in range(3)]
        styles = generator.choices(("plain", "bold", "italic", "code"), k=3)
        line = tuple(map(Span, texts, styles, generator.choices(("", "https://example.com/a_(b)"), k=3)))
        for block in (Paragraph(line), ItemList((line,)), Table(("x",), ((line,),))):
            markdown = to_markdown((block,), "x")
            actual = lxml.html.fromstring(f"<div>{PARSER.render(markdown)}</div>").text_content()
            assert "".join(actual.split()).lstrip("x") == "".join("".join(texts).split()), markdown
