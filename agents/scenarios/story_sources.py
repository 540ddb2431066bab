"""Collect the testable text of a story: its own fields and the clearly related parts of documents."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

from agents.retrieval.inverted_index import InvertedIndex
from agents.scenarios.chapters import Chapter
from agents.scenarios.records import SourceSection
from agents.text.words import detect_language, extract_terms
from connectors.document import Block, Document, Section
from connectors.records import Ticket

# A statement is related if the story contains this IDF-weighted share of its terms, and at least this many terms.
MIN_TERM_SHARE = 0.5
MIN_SHARED_TERMS = 3


def build_story_chapter(ticket: Ticket, documents: Sequence[Document]) -> Chapter:
    ticket_document = Document(id=ticket.key, title=ticket.title, url=ticket.url)
    fields = (ticket.description, ticket.criteria_field or Document())
    passages = [
        SourceSection(ticket_document, section, is_ticket=True) for field in fields for section in field.sections
    ]
    notes = tuple(note for field in fields for note in field.notes)
    return Chapter(
        f"{ticket.key} {ticket.title}".strip(), (*passages, *_find_related_sections(ticket, documents)), notes
    )


def _find_related_sections(ticket: Ticket, documents: Sequence[Document]) -> list[SourceSection]:
    language = detect_language(ticket.text)
    story_terms = set(extract_terms(ticket.text, language))
    index = InvertedIndex(
        (block.text, extract_terms(block.text, language)) for document in documents for block in document.blocks
    )

    def sum_idf(terms: frozenset[str]) -> float:
        return sum(map(index.compute_idf, sorted(terms)))

    def is_related(block: Block) -> bool:
        terms = index.get_terms(block.text)
        shared = terms & story_terms
        return len(shared) >= MIN_SHARED_TERMS and sum_idf(shared) >= MIN_TERM_SHARE * sum_idf(terms)

    def select_blocks(section: Section) -> tuple[Block, ...]:
        """Return related blocks: whole paragraphs, whose sentences depend on each other, but only matching rows."""
        blocks: list[Block] = []
        for _, group in groupby(section.blocks, key=lambda block: block.group):
            members = list(group)
            related_blocks = [block for block in members if is_related(block)]
            has_lead_in = bool(blocks) and blocks[-1].text.endswith(":") and blocks[-1].group == members[0].group - 1
            blocks += members if has_lead_in or (related_blocks and members[0].kind == "sentence") else related_blocks
        return tuple(blocks)

    return [
        SourceSection(document, replace(section, blocks=blocks))
        for document in documents
        for section in document.sections
        if (blocks := select_blocks(section))
    ]
