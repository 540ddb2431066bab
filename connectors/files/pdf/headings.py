"""Detects PDF headings from bookmarks, typography and numbering."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from connectors.files.pdf.layout import Bookmark, PdfTable
from connectors.files.pdf.paragraphs import BULLET, PdfParagraph

MIN_HEADING_SIZE_RATIO = 1.12  # relative to the body font size
MAX_HEADING_WORDS = 20
MAX_BOLD_WORDS = 10  # in a heading that is no larger than the body
MAX_PLAIN_WORDS = 6  # in a heading identified only by its number
MAX_COVER_WORDS = 120

_NUMBER = re.compile(r"(\d{1,2}(?:\.\d{1,3})*|[A-Z](?:\.\d{1,2})+)(?:\.\s*|\s+)(?=[^\W\d]|[\"“(\[]|(?<=\s)\d)")
_NON_ALPHANUMERIC = re.compile(r"[\W_]+")
_CAPTION = re.compile(r"(?:figure|fig\.|table|abbildung|tabelle) \d", re.IGNORECASE)
_REQUIREMENT_VERB = re.compile(r"\b(?:shall|must|should|may|is|are)\b")


@dataclass(frozen=True, slots=True)
class PdfHeading:
    title: str
    number: str
    size: float
    level: int = 0  # 0 until its size has been compared with the others'


def find_headings(
    parts: Sequence[PdfParagraph | PdfTable], texts: Sequence[str], bookmarks: Sequence[Bookmark], body_size: float
) -> dict[int, PdfHeading]:
    """Return the headings by their index in `parts`."""
    bookmark_levels: dict[tuple[int, str], int] = {
        (bookmark.page, _normalize_title(bookmark.title)): bookmark.level for bookmark in bookmarks
    }
    bookmarked_pages = {bookmark.page for bookmark in bookmarks}
    has_cover = find_cover_title(parts, texts, body_size) != ""
    headings: dict[int, PdfHeading] = {}
    numbers: set[str] = set()
    list_numbers: set[str] = set()  # numbers of the list items since the last heading
    chapter_size = 0.0
    for index, (part, text) in enumerate(zip(parts, texts, strict=True)):
        if isinstance(part, PdfTable) or (has_cover and part.first_line.page == 0) or BULLET.match(text):
            continue
        number, title = (match[1], text[match.end() :]) if (match := _NUMBER.match(text)) else ("", text)
        heading = PdfHeading(title, number, part.first_line.size, number.count(".") + 1 if number else 0)
        page = part.first_line.page
        if page in bookmarked_pages and (level := bookmark_levels.pop((page, _normalize_title(text)), 0)):
            heading = replace(heading, level=heading.level or level)
        elif not _has_heading_typography(part, heading, body_size, chapter_size):
            following = texts[index + 1] if index + 1 < len(texts) else ""
            if not _is_plain_heading(heading, following, numbers, list_numbers):
                list_numbers.add(number)
                continue
        headings[index] = heading
        numbers.add(number)
        list_numbers.clear()
        if number.isdecimal():
            chapter_size = heading.size
    return _assign_levels(headings, body_size)


def find_cover_title(parts: Sequence[PdfParagraph | PdfTable], texts: Sequence[str], body_size: float) -> str:
    """Return the largest text of a cover page: a first page with few, mostly large words, which are not headings."""
    paragraphs = [(part, text) for part, text in zip(parts, texts, strict=True) if isinstance(part, PdfParagraph)]
    cover = [(part.first_line.size, text) for part, text in paragraphs if part.first_line.page == 0]
    word_count = sum(len(text.split()) for _, text in cover)
    large_word_count = sum(len(text.split()) for size, text in cover if size >= body_size * MIN_HEADING_SIZE_RATIO)
    if not cover or len(cover) == len(paragraphs) or word_count > MAX_COVER_WORDS or large_word_count * 3 < word_count:
        return ""
    largest = max(size for size, _ in cover)
    return " ".join(text for size, text in cover if size == largest)


def _normalize_title(title: str) -> str:
    return _NON_ALPHANUMERIC.sub("", (title[match.end() :] if (match := _NUMBER.match(title)) else title).casefold())


def _has_heading_typography(
    paragraph: PdfParagraph, heading: PdfHeading, body_size: float, chapter_size: float
) -> bool:
    title, word_count = heading.title, len(heading.title.split())
    if (
        word_count > MAX_HEADING_WORDS
        or not any(map(str.isalpha, title))
        or _CAPTION.match(title)
        or title.endswith((",", ";"))
    ):
        return False
    bold = all(line.bold for line in paragraph.lines)
    if heading.size >= body_size * MIN_HEADING_SIZE_RATIO:
        return not title.endswith(".") or (bold and word_count <= MAX_PLAIN_WORDS)
    if len(paragraph.first_line.segments) > 2:  # the header of a table
        return False
    if not bold or heading.size < body_size - 1 or title.endswith("."):
        return False
    if heading.level == 1:  # where chapters are larger, this is a bold item of a list
        return heading.size >= chapter_size
    return heading.level > 1 or (word_count <= MAX_BOLD_WORDS and title[0].isupper() and not title.endswith(":"))


def _is_plain_heading(heading: PdfHeading, following: str, numbers: set[str], list_numbers: set[str]) -> bool:
    """Return whether `heading` is a short title numbered under an earlier heading and followed by body text."""
    parent = heading.number.rpartition(".")[0]
    sibling = _NUMBER.match(following)
    return (
        heading.level > 1
        and parent in numbers
        and parent not in list_numbers
        and len(heading.title.split()) <= MAX_PLAIN_WORDS
        and heading.title[0].isupper()
        and not heading.title.endswith((".", ",", ";"))
        and not _REQUIREMENT_VERB.search(heading.title)
        and not (sibling and sibling[1].rpartition(".")[0] == parent)
    )


def _assign_levels(headings: dict[int, PdfHeading], body_size: float) -> dict[int, PdfHeading]:
    """Give a heading without number or bookmark the level of its font size, or the level below larger headings."""
    level_counts: dict[float, Counter[int]] = defaultdict(Counter)
    for heading in headings.values():
        level_counts[heading.size].update([heading.level] if heading.level else [])
    levels_by_size, level = {}, 0
    for size in sorted(level_counts, reverse=True):
        levels_by_size[size] = level = level_counts[size].most_common(1)[0][0] if level_counts[size] else level + 1
    top_level_size = min(
        (size for size in level_counts if level_counts[size]),
        key=lambda size: (levels_by_size[size], -size),
        default=None,
    )
    leveled_headings, current = {}, 0
    for index, heading in headings.items():
        if heading.level or heading.size >= body_size * MIN_HEADING_SIZE_RATIO:
            above_numbered = top_level_size is not None and heading.size > top_level_size
            current = level = heading.level or (1 if above_numbered else levels_by_size[heading.size])
        else:
            level = current + 1
        leveled_headings[index] = replace(heading, level=level)
    return leveled_headings
