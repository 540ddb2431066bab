"""Builds a Document from headings, paragraphs, lists and tables, independently of the source format."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate
from urllib.parse import unquote_plus

from connectors.document import Block, Document, Reference, Section
from connectors.sentences import split_sentences

_URL = re.compile(r"https?://[^\s<>|\]\"]*[^\s<>|\]\".,;:!?)]")
_TICKET_KEY = re.compile(r"(?<![\w-])[A-Z][A-Z0-9_]{1,9}-[1-9]\d*(?![\w-])")
PAGE_ID_PATTERN = re.compile(r"(?:[?&]pageId=|/spaces/[^/]+/pages/(?:edit-v2/)?)(\d+)")
_PAGE_TITLE = re.compile(r"/display/[^/]+/([^/?#]+)")
_TICKET_URL = re.compile(r"(?:/browse/|[?&]selectedIssue=)([A-Z][A-Z0-9_]+-\d+)")


@dataclass(slots=True)
class Inline:
    """Plain text and its links as (label, reference) pairs."""

    text: str = ""
    links: list[tuple[str, Reference]] = field(default_factory=list)


class DocumentBuilder:
    def __init__(self) -> None:
        self.notes: list[str] = []
        self._pictures: dict[str, bytes] = {}
        self._sections: list[Section] = []
        self._headings: list[tuple[int, str]] = []
        self._number = ""
        self._heading_links: tuple[Reference, ...] = ()
        self._blocks: list[Block] = []
        self._group = 0
        self._list_depth, self._list_ordered = 0, False  # of the first item of the latest list

    def add_heading(self, text: str, level: int, number: str = "", links: Iterable[Reference] = ()) -> None:
        """Start a section. The heading's `links` are attached to its first block."""
        if title := _collapse_whitespace(text):
            self._close_section()
            self._headings = [*(ancestor for ancestor in self._headings if ancestor[0] < level), (level, title)]
            self._number, self._heading_links = number, extract_references("", links)

    def add_paragraph(self, inline: Inline) -> None:
        self._group += 1
        sentences = split_sentences(_collapse_whitespace(inline.text))
        links_by_sentence = _group_links_by_sentence(sentences, inline.links) if inline.links else {}
        for index, sentence in enumerate(sentences):
            references = extract_references(sentence, links_by_sentence.get(index, ()))
            self._blocks.append(Block("sentence", sentence, self._group, references=references))

    def add_list_item(self, inline: Inline, depth: int = 0, ordered: bool = False, checked: bool | None = None) -> None:
        """Add a list item. Consecutive items form one list until `ordered` changes."""
        if text := _collapse_whitespace(inline.text):
            in_list = self._blocks and self._blocks[-1].kind == "item"
            if not in_list or (ordered != self._list_ordered and depth <= self._list_depth):
                self._group += 1
                self._list_depth, self._list_ordered = depth, ordered
            references = extract_references(text, [link for _, link in inline.links])
            self._blocks.append(
                Block("item", text, self._group, depth=depth, ordered=ordered, references=references, checked=checked)
            )

    def add_table(self, rows: Sequence[Sequence[Inline]], has_header: bool) -> None:
        """Add a table whose merged cells are already repeated at each position that they span."""
        self._group += 1
        non_empty_rows = [row for row in rows if any(cell.text.strip() for cell in row)]
        width = max(map(len, non_empty_rows), default=0)
        texts = [
            (*(_collapse_whitespace(cell.text) for cell in row), *[""] * (width - len(row))) for row in non_empty_rows
        ]
        header_row_count = 1 if has_header and len(non_empty_rows) > 1 else 0
        header = texts[0] if header_row_count else ()
        if header_row_count:  # the header's links are attached to the first data row
            non_empty_rows[1] = [*non_empty_rows[0], *non_empty_rows[1]]
        for row, cells in zip(non_empty_rows[header_row_count:], texts[header_row_count:], strict=True):
            text = f"| {' | '.join(cells)} |"
            references = extract_references(text, (link for cell in row for _, link in cell.links))
            self._blocks.append(Block("row", text, self._group, cells, header, references=references))

    def add_code(self, text: str) -> None:
        if text.strip():
            self._group += 1
            self._blocks.append(Block("code", text.strip("\n"), self._group))

    def add_image(self, description: str, identity: str, data: bytes = b"", links: Iterable[Reference] = ()) -> None:
        self._group += 1
        self._blocks.append(
            Block("image", _collapse_whitespace(description), self._group, references=tuple(links), image=identity)
        )
        if data:
            self._pictures[identity] = data

    def build(self) -> Document:
        self._close_section()
        return Document(sections=tuple(self._sections), notes=tuple(dict.fromkeys(self.notes)), pictures=self._pictures)

    def _close_section(self) -> None:
        if self._headings or self._blocks:
            level = self._headings[-1][0] if self._headings else 0
            if self._blocks and self._heading_links:
                first = self._blocks[0]
                self._blocks[0] = replace(first, references=(*self._heading_links, *first.references))
            path = tuple([title for _, title in self._headings])
            self._sections.append(Section(path, level, tuple(self._blocks), self._number))
            self._blocks = []


def _collapse_whitespace(text: str) -> str:
    return " ".join(text.split())


def extract_references(text: str, links: Iterable[Reference] = ()) -> tuple[Reference, ...]:
    """Return `links`, the URLs and ticket keys in `text`, and the pages and tickets that the URLs identify."""
    references = list(links)
    if "://" in text:
        references += [Reference("url", url) for url in _URL.findall(text)]
    if references:
        references += [resolved for link in references if link.kind == "url" for resolved in _resolve_url(link.target)]
    if "-" in text:
        references += [Reference("ticket", key) for key in _TICKET_KEY.findall(text)]
    return tuple(dict.fromkeys(references)) if references else ()


def _resolve_url(url: str) -> Iterator[Reference]:
    if page := PAGE_ID_PATTERN.search(url):
        yield Reference("page_id", page[1])
    elif page := _PAGE_TITLE.search(url):
        yield Reference("page_title", unquote_plus(page[1]))
    elif ticket := _TICKET_URL.search(url):
        yield Reference("ticket", ticket[1])


def _group_links_by_sentence(sentences: list[str], links: list[tuple[str, Reference]]) -> dict[int, list[Reference]]:
    """Assign each link to the sentence where its label starts. `links` are in reading order; labels may repeat."""
    sentence_links: dict[int, list[Reference]] = {}
    text, ends = " ".join(sentences), list(accumulate(len(sentence) + 1 for sentence in sentences))
    start = search_offset = 0
    for label, link in links:
        if (label_offset := text.find(_collapse_whitespace(label), search_offset)) >= 0:
            start, search_offset = label_offset, label_offset + len(_collapse_whitespace(label))
        sentence_links.setdefault(bisect_right(ends, start), []).append(link)
    return sentence_links
