"""ADF node builders for tests."""


def make_node(kind, *content, **attrs):
    parts = [make_text(part) if isinstance(part, str) else part for part in content]
    return {"type": kind} | ({"content": parts} if parts else {}) | ({"attrs": attrs} if attrs else {})


def make_text(words, *marks):
    marks = [{"type": mark} if isinstance(mark, str) else mark for mark in marks]
    return {"type": "text", "text": words} | ({"marks": marks} if marks else {})


def make_document(*content):
    return {"type": "doc", "version": 1, "content": list(content)}


def make_paragraph(*content):
    return make_node("paragraph", *content)


def make_bullet_list(*items):
    return make_node("bulletList", *(make_node("listItem", make_paragraph(item)) for item in items))


def make_row(*cells, kind="tableCell"):
    return make_node("tableRow", *(make_node(kind, make_paragraph(cell)) for cell in cells))


SCREENSHOT = make_node("mediaSingle", make_node("media", type="file", id="shot", collection="c"), layout="center")
CHIP = make_node("mediaInline", id="sheet", collection="c")
ANN = make_node("mention", id="a1", text="@Ann")
BREAK = make_node("hardBreak")
LINK = make_node("link", href="https://example.org/rules")
