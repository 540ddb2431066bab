"""Reads a section's sentences, items and rows, and marks those that are background and need no test."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from agents.scenarios.chapters import strip_heading_number
from agents.scenarios.notation import detect_decimal_separator, detect_source_language
from agents.scenarios.records import Origin, SourceSection
from agents.text.block_context import ContextBlock, list_context_blocks
from agents.text.limits import find_limits
from agents.text.open_markers import find_open_block_indexes
from agents.text.scope import classify_scope
from config.words import load_word_lists
from connectors.document import Block, Document

MIN_DETECTION_CHARS = 120  # about two sentences; detection is unreliable on shorter text

ABOUT_THE_DOCUMENT = "About the document"
INTRODUCTION = "Introduction"
MARKED_OPEN = "Marked as open"
PRECONDITION = "Precondition of the scenarios beside it"
STORY_SENTENCE = "The story's own sentence"
_REASONS_BY_SCOPE = {"out_of_scope": "Out of scope", "open_question": "An open question"}

_LISTS = load_word_lists("scenarios")


def compile_word_list(name: str) -> re.Pattern[str]:
    return re.compile(rf"(?<!\w)(?:{'|'.join(_LISTS[name])})(?!\w)", re.IGNORECASE)


_EXCLUDED_HEADINGS = {
    reason: re.compile("|".join(patterns), re.IGNORECASE) for reason, patterns in _LISTS["excluded_headings"].items()
}
_INTRODUCTION_HEADING = compile_word_list("introduction_headings")
_PRECONDITION_HEADING = compile_word_list("precondition_headings")
_GENERIC_HEADING = compile_word_list("generic_headings")
_HEADER_FIELD = compile_word_list("header_fields")
_OBLIGATION = compile_word_list("obligations")
_DELETED = compile_word_list("deleted_clauses")
_PLACEHOLDER = compile_word_list("placeholders")
_EXCLUDED_CELL = compile_word_list("excluded_cells")
_STORY_SENTENCE = compile_word_list("story_sentences")


@dataclass(frozen=True, slots=True, eq=False)
class Statement:
    """A sentence, list item, table row or picture. Equal texts at different indexes are different statements."""

    context: ContextBlock
    origin: Origin
    language: str
    background: str = ""  # the reason why it needs no test; empty if it is testable
    decimal_separator: str = ""  # of the document's amounts; empty if only `language` determines it

    @property
    def block(self) -> Block:
        return self.context.block

    @property
    def text(self) -> str:
        """The text without its clause number; a row with its column names; a picture's description."""
        if self.block.kind == "image":
            return " ".join(self.block.cells)
        return self.block.labelled_text if self.block.kind == "row" else self.context.text

    @property
    def quote(self) -> str:
        """The text to cite: for a picture a placeholder, because a model's description is not a quote."""
        block = self.block
        return f"[Picture: {block.text or block.image[:40]}]" if block.kind == "image" else block.text

    @property
    def topic(self) -> str:
        """The section's heading, after its chapter's if it is a generic one such as "Main flow"."""
        if self.origin.is_ticket:
            return self.origin.document
        headings = list(map(strip_heading_number, self.context.heading_path))
        specific_headings = [heading for heading in headings if not _GENERIC_HEADING.fullmatch(heading)]
        return ", ".join(dict.fromkeys((*specific_headings[-1:], *headings[-1:])))


def read_statements(sources: Sequence[SourceSection], default_language: str) -> list[list[Statement]]:
    """Return the statements of each of `sources`."""
    documents = {source.document.id: source.document for source in sources}
    properties = {
        key: (detect_decimal_separator(document), sum(len(section.path) == 1 for section in document.sections) == 1)
        for key, document in documents.items()
    }
    return [_read_section(source, default_language, *properties[source.document.id]) for source in sources]


def _read_section(
    source: SourceSection, default_language: str, decimal_separator: str, has_title_heading: bool
) -> list[Statement]:
    section, origin = source.section, source.origin
    prose = " ".join(block.text for block in section.blocks if block.kind == "sentence")
    language = (
        detect_source_language(prose, default_language) if len(prose) >= MIN_DETECTION_CHARS else default_language
    )
    blocks = list_context_blocks(Document(sections=(section,)))
    section_reason, header_groups = _classify_section(source, has_title_heading), _find_header_groups(source)
    statements = []
    open_indexes = find_open_block_indexes(blocks)
    for block in blocks:
        reason = MARKED_OPEN if block.block_index in open_indexes else _classify_block(block) or section_reason
        if block.block.group in header_groups and not is_binding(block.text):
            reason = ABOUT_THE_DOCUMENT
        elif reason == INTRODUCTION and is_binding(block.text):
            reason = ""
        statements.append(Statement(block, origin, language, reason, decimal_separator))
    return statements


def is_binding(text: str) -> bool:
    return bool(_OBLIGATION.search(text) or find_limits(text))


def _classify_section(source: SourceSection, has_title_heading: bool) -> str:
    headings = list(map(strip_heading_number, source.section.path))
    if len(headings) > 1 and has_title_heading:
        headings = headings[1:]  # the document's title does not describe its sections
    if reason := _classify_headings(headings):
        return reason
    if headings and _PRECONDITION_HEADING.fullmatch(headings[-1]):
        return PRECONDITION
    if not headings:  # text before an introduction is the cover page
        headings = [strip_heading_number(section.title) for section in source.document.sections[1:2]]
    is_introduction = not source.is_ticket and any(map(_INTRODUCTION_HEADING.fullmatch, headings[-2:]))
    return INTRODUCTION if is_introduction else ""


def _classify_headings(headings: Sequence[str]) -> str:
    titles = [re.sub(r"\([^()]*\)", "", heading).strip(" :") for heading in headings]
    return next((reason for reason, pattern in _EXCLUDED_HEADINGS.items() if any(map(pattern.fullmatch, titles))), "")


def _find_header_groups(source: SourceSection) -> set[int]:
    """Return the groups at the top of a document in which at least half of the lines name its status, owner or date."""
    if source.is_ticket or source.section.path not in [section.path for section in source.document.sections[:2]]:
        return set()
    matches_by_group: dict[int, list[bool]] = {}
    for block in source.section.blocks:
        name = block.cells[0] if len(block.cells) == 2 else block.text.partition(":")[0]
        matches_by_group.setdefault(block.group, []).append(bool(_HEADER_FIELD.fullmatch(name.strip(" :"))))
    return {group for group, matches in matches_by_group.items() if 2 * sum(matches) >= len(matches)}


def _classify_block(context: ContextBlock) -> str:
    block, text = context.block, context.text.strip(" .|[]()<>")
    if context.scope != "in_scope":
        return _REASONS_BY_SCOPE[context.scope]
    if block.kind in ("image", "code"):
        return ""
    if any(_DELETED.fullmatch(part.strip(" .[]()")) for part in (text, *_list_text_cells(context))):
        return "A deleted clause"
    if any(_EXCLUDED_CELL.fullmatch(cell) for cell in block.cells) or any(
        len(cell.split()) <= 5 and classify_scope(cell) == "out_of_scope" for cell in block.cells
    ):
        return _REASONS_BY_SCOPE["out_of_scope"]
    column_names = {name.casefold() for name in block.header}
    if any(column_names.issuperset(names) for names in _LISTS["background_columns"]):
        return ABOUT_THE_DOCUMENT
    if text.endswith("?"):
        return _REASONS_BY_SCOPE["open_question"]
    if _PLACEHOLDER.fullmatch(text) or not any(map(str.isalnum, text)):
        return "A placeholder"
    if _STORY_SENTENCE.match(text):
        return STORY_SENTENCE
    return _classify_headings([context.list_intro, context.caption])


def _list_text_cells(context: ContextBlock) -> Sequence[str]:
    """Return the cells of a numbered requirement. In other rows, "Deleted" may be the name of a state."""
    return context.block.cells[1:2] if context.label else ()
