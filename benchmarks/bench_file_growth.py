"""CPU time of each reader and renderer on large inputs, and its growth relative to an input of a quarter the size.

A growth of 4 is linear.
"""

import argparse
import io
import time
from contextlib import suppress

import docx
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls

from config.errors import InputError
from connectors.files.delimited import write_csv
from connectors.files.documents import read_document
from connectors.files.input_file import InputFile
from connectors.files.prose import read_description
from connectors.files.sheet_writer import Sheet
from connectors.files.tests import read_tests
from connectors.files.tickets import read_tickets
from connectors.files.workbook import write_workbook
from connectors.markup import render
from connectors.markup.adf import read_adf
from connectors.markup.html import read_html
from connectors.markup.markdown import read_markdown
from connectors.markup.render.adf import build_node
from connectors.markup.storage import read_storage
from connectors.markup.wiki import read_wiki
from connectors.message import ItemList, Paragraph, Span, Table

SENTENCE = "A member may borrow 8 books for 21 days. "
LIST_DEPTH = 10
UNCLOSED_WIKI = (*"*_-+^~[{!|\\", "{{", "??", "{code}", "{note}", "[a|", "{color:", "&#", "http://", "h1.")
UNCLOSED_MARKDOWN = (*"*_[`<|&", "**", "~~", "![", "[a](", "<!--", "<b>", "<a href='")
UNCLOSED_HTML = ("<", "&", "<a ", "<!--", "<![CDATA[", "<p>", "<td>", "</b>", "</body ")


def repeat(fragment, size):
    return fragment * (size // len(fragment))


def build_html_shapes(size):
    item = f"<ul><li>{SENTENCE}" * LIST_DEPTH + "</li></ul>" * LIST_DEPTH
    return {
        "paragraph": f"<p>{repeat(f'{SENTENCE}<b>Not</b> <a href=http://a.example>here</a><sup>2</sup>. ', size)}</p>",
        "table": f"<table>{repeat(f'<tr><td>1</td><td>{SENTENCE}</td></tr>', size)}</table>",
        "title rows": f"<table>{repeat(f'<tr><td colspan=2>{SENTENCE}</td></tr>', size)}</table>",
        "lists": repeat(item, size),
        "styles": f"<style>.a,p .b{{text-decoration:line-through}}</style>{repeat('<p><i class=b>7</i>5 days', size)}",
        **{f"unclosed {mark}": repeat(f"{mark}word and more ", size) for mark in UNCLOSED_HTML},
    }


def build_text_shapes(size, marks, format_item):
    return {
        "paragraph": repeat(SENTENCE, size),
        "lines": repeat(f"{SENTENCE}\n", size),
        "one word": repeat("a", size),
        "spaces": f"a{repeat(' ', size)}b",
        "table": f"| a | b |\n|---|---|\n{repeat(f'| 1 | {SENTENCE} |' + chr(10), size)}",
        "lists": repeat("".join(f"{format_item(depth)} {SENTENCE}\n" for depth in range(LIST_DEPTH)), size),
        **{f"unclosed {mark}": repeat(f" {mark}word and more", size) for mark in marks},
    }


def build_adf_shapes(size):
    count, text = size // len(SENTENCE), {"type": "text", "text": SENTENCE}
    paragraph = item = build_node("paragraph", [text])
    for _ in range(LIST_DEPTH):
        item = build_node("bulletList", [build_node("listItem", [paragraph, item])])
    row = build_node("tableRow", [build_node("tableCell", [paragraph])] * 2)
    return {
        "paragraph": build_node("doc", [build_node("paragraph", [text] * count)]),
        "table": build_node("doc", [build_node("table", [row] * (count // 2))]),
        "lists": build_node("doc", [item] * (count // LIST_DEPTH)),
    }


def build_docx_shapes(size):
    def build_file(content):
        file = docx.Document()
        file.element.body[:0] = parse_xml(f"<w:body {nsdecls('w')}>{content}</w:body>")
        file.save(buffer := io.BytesIO())
        return InputFile("a.docx", buffer.getvalue())

    run = f"<w:r><w:t>{SENTENCE}</w:t></w:r>"
    cell = f"<w:tc><w:p>{run}</w:p></w:tc>"
    item = '<w:p><w:pPr><w:numPr><w:ilvl w:val="{}"/><w:numId w:val="1"/></w:numPr></w:pPr>{}</w:p>'
    return {
        "paragraph": build_file(f"<w:p>{repeat(run, size)}</w:p>"),
        "table": build_file(f"<w:tbl>{repeat(f'<w:tr>{cell}{cell}</w:tr>', size)}</w:tbl>"),
        "lists": build_file(repeat("".join(item.format(depth, run) for depth in range(9)), size)),
        "unclosed field": build_file(repeat(f'<w:p><w:r><w:fldChar w:fldCharType="begin"/></w:r>{run}</w:p>', size)),
    }


def build_table_shapes(size):
    header = ("Test ID", "Title", "Description", "Steps")
    rows = [(f"T-{index}", "Loans", SENTENCE, SENTENCE) for index in range(size // (2 * len(SENTENCE)))]
    cells = {"paragraph": SENTENCE, "steps": '1. "a\n', "unclosed <p>": "<p>a ", "unclosed <": "<b a <br> "}
    tables = {"table": rows, "one id": [("T-1", *row[1:]) for row in rows]}
    tables |= {name: [("T-1", "Loans", *[repeat(cell, size // 2)] * 2)] for name, cell in cells.items()}
    return {
        **{f"CSV {name}": InputFile("a.csv", write_csv(header, rows)) for name, rows in tables.items()},
        "XLSX table": InputFile("a.xlsx", write_workbook([Sheet("Tests", header, rows)])),
    }


def build_message_shapes(size):
    count, line = size // len(SENTENCE), (Span(SENTENCE), Span("Not", "bold"))
    return {
        "paragraph": (Paragraph(line * count),),
        "table": (Table(("a", "b"), ((line, line),) * (count // 2)),),
        "list": (ItemList((line,) * count),),
        "markup characters": (Paragraph((Span(repeat("*a _b [c {d <e `f |g\n", size)),)),),
    }


def build_wiki_shapes(size):
    return build_text_shapes(size, UNCLOSED_WIKI, lambda depth: "*" * (depth + 1))


def build_markdown_shapes(size):
    return build_text_shapes(size, UNCLOSED_MARKDOWN, lambda depth: "  " * depth + "-")


CASES = (
    (build_html_shapes, (read_html, read_storage)),
    (build_wiki_shapes, (read_wiki,)),
    (build_markdown_shapes, (read_markdown, read_description)),
    (build_adf_shapes, (read_adf,)),
    (build_docx_shapes, (read_document,)),
    (build_table_shapes, (read_document, read_tickets, read_tests)),
    (build_message_shapes, (render.to_adf, render.to_wiki, render.to_html, render.to_markdown, render.to_text)),
)


def measure_seconds(function, argument):
    started = time.process_time()
    with suppress(InputError):  # such as a refusal of deep nesting
        function(argument)
    return time.process_time() - started


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=1_000_000, help="characters of the larger input")
    parser.add_argument("--only", default="", help="text that the name of a case must contain")
    arguments = parser.parse_args()
    for build_shapes, functions in CASES:
        small_shapes, large_shapes = build_shapes(arguments.size // 4), build_shapes(arguments.size)
        for function in functions:
            measure_seconds(function, next(iter(build_shapes(1000).values())))  # imports
            for shape in small_shapes:
                if arguments.only in (name := f"{function.__name__}, {shape}"):
                    small, large = (measure_seconds(function, shapes[shape]) for shapes in (small_shapes, large_shapes))
                    print(f"{name:<45}{large:7.2f} s  growth {large / max(small, 0.001):5.1f}", flush=True)


if __name__ == "__main__":
    main()
