import json
from io import StringIO

import pytest
from rich.console import Console

from connectors.markup import render
from connectors.markup.adf import read_adf
from connectors.markup.markdown import read_markdown
from connectors.markup.render import to_adf, to_html, to_text, to_wiki, truncate_message
from connectors.markup.render.terminal import to_terminal
from connectors.markup.storage import read_storage
from connectors.markup.wiki import read_wiki
from connectors.message import (
    Heading,
    ItemList,
    Quote,
    Table,
    make_bold,
    make_code,
    make_italic,
    make_line,
    make_link,
    make_paragraph,
)

EMPHASIS = make_paragraph("Wait ", make_italic("14"), " ", make_bold("30"), " days")
MESSAGE = (
    Heading("Fees"),
    EMPHASIS,
    Quote(make_line("a\nb")),
    ItemList(
        (make_line(make_bold("Open"), " ", make_link("it", "https://x.y/a|b")), make_line(make_code("x"))), ordered=True
    ),
    Table(("A", "B"), ((make_line("1"),),)),
)
FOOTER = make_paragraph("Storytrace")


def render_terminal_output(message, **options):
    console = Console(file=StringIO(), width=60, **options)
    console.print(to_terminal(message))
    return console.file.getvalue()


def test_message_renders_as_wiki_markup():
    assert to_wiki(MESSAGE).split("\n\n") == [
        "h3. Fees",
        "Wait _14_ *30* days",
        "{quote}a \\\\ b{quote}",
        "# *Open* [it|https://x.y/a%7Cb]\n# {{x}}",
        "||A||B||\n|1| |",
    ]


def test_message_renders_as_plain_text():
    assert to_text(MESSAGE).split("\n\n") == [
        "Fees",
        "Wait 14 30 days",
        "> a\n> b",
        "1. Open it (https://x.y/a%7Cb)\n2. x",
        "| A | B |\n| 1 |  |",
    ]


def test_wiki_output_escapes_emoticons_urls_and_mentions():
    output = to_wiki((make_paragraph(":) (y) (/) ;) :D http://x.y mailto:a [~all] !a.png! {html}"),))
    for markup in (":)", "(y)", "(/)", ";)", ":D", "://", "mailto:", "[~", " !a", " {html"):
        assert markup not in output.replace("&#40;", "").replace("&#58;", "").replace("&#59;", "")


@pytest.mark.parametrize("url", ["javascript:alert(1)", " http://x.y", "//x.y", "data:text/html,a", "file:///a"])
def test_only_http_urls_become_links(url):
    for write in (to_adf, to_wiki, to_html, to_text):
        assert write((make_paragraph(make_link("a", url)),)) == write((make_paragraph("a"),))


def test_terminal_output_escapes_markup_and_control_sequences():
    hostile = "[red]x[/red] :smile: \x1b[2J\x9b"
    message = (Heading(hostile), Table((hostile,), ((make_line(make_link(hostile, "http://x/\x1b\x07")),),)))
    output = render_terminal_output(message, force_terminal=True, color_system="standard")
    assert output.count("[red]x[/red] :smile:") == 3
    assert not any(sequence in output for sequence in ("\x1b[2J", "\x9b", "\x07"))


def test_without_colour_the_terminal_prints_plain_words():
    assert "Wait 14 30 days" in render_terminal_output(MESSAGE, color_system=None)


@pytest.mark.parametrize("size_of", [lambda m: len(to_wiki(m)), lambda m: len(json.dumps(to_adf(m)))])
def test_comment_exceeding_the_limit_after_escaping_is_truncated(size_of):
    rows = tuple((make_line("[a]" * 26),) for _ in range(400))
    truncated = truncate_message(
        (Heading("Changes"), Table(("Text",), rows), Heading("Tests"), make_paragraph("x"), FOOTER), size_of
    )
    _, table, notice, footer = truncated
    assert 32_300 < size_of(truncated) <= 32_767
    assert f"1 paragraph, {400 - len(table.rows)} table rows" in to_text((notice,))
    assert footer == FOOTER


def test_oversized_paragraph_is_truncated():
    truncated = truncate_message((make_paragraph("word " * 500), FOOTER), lambda message: len(to_text(message)), 200)
    assert len(to_text(truncated)) <= 200
    assert to_text(truncated).startswith("word word")
    assert "the rest of this text" in to_text(truncated)
    assert truncated[-1] == FOOTER


def test_message_within_the_limit_is_unchanged():
    assert truncate_message(MESSAGE, lambda message: len(to_text(message))) == MESSAGE


@pytest.mark.parametrize(
    ("write", "read"),
    [
        (render.document_to_adf, read_adf),
        (render.document_to_wiki, read_wiki),
        (render.document_to_storage, read_storage),
    ],
)
def test_document_round_trips(write, read):
    document = read_markdown(
        "Top\n# Pay\nSee [fees](http://x.y). Then SHOP-1 * 2.\n## Cards\n1. a\n   - b\n2. c\n\n"
        "|A|B|\n|-|-|\n|[1](http://z.y)||\n```\n{noformat}\n  <x>\n```"
    )
    assert read(write(document)).sections == document.sections
