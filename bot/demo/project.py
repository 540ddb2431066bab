"""Loads the demo's content and selects its edits, from the sample project or the user's files."""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from agents.impact.assess import assess_impact
from agents.story.backlog import Backlog
from agents.story.review import StoryContext, is_story, review_story
from agents.text.credentials import mask_document
from agents.text.quantities import Quantity, find_quantities
from agents.text.quantity_format import format_amount
from agents.trace.work_items import WorkItems
from config.story import StorySettings
from connectors.document import Block, Document
from connectors.files.documents import read_documents
from connectors.files.input_file import InputFile
from connectors.files.tests import read_tests
from connectors.files.tickets import read_tickets
from connectors.models.embeddings import Embedder
from connectors.records import TestCase, Ticket

NotesCallback = Callable[[list[str]], object]

SAMPLE_DIRECTORY = Path(__file__).with_name("sample")
MAX_EDIT_CANDIDATES = 15
MAX_STORY_CANDIDATES = 50


@dataclass(frozen=True, slots=True)
class PageEdit:
    title: str
    before: str
    after: str


@dataclass(frozen=True, slots=True)
class DemoProject:
    key: str
    tickets: list[Ticket]
    tests: list[TestCase]
    documents: list[Document]
    story: str = ""
    description: str = ""  # the story's new description; if empty, a comment requests a review
    page_edit: PageEdit | None = None


def load_sample_project() -> DemoProject:
    edits = json.loads((SAMPLE_DIRECTORY / "edits.json").read_text(encoding="utf-8"))
    project = _read_project(
        "BIKE", SAMPLE_DIRECTORY / "tickets.csv", SAMPLE_DIRECTORY / "tests.csv", SAMPLE_DIRECTORY / "docs"
    )
    story = edits["story"]
    return replace(project, story=story["key"], description=story["description"], page_edit=PageEdit(**edits["page"]))


def load_user_project(
    tickets: Path | None, tests: Path | None, docs: Path | None, embedder: Embedder, on_notes: NotesCallback
) -> DemoProject:
    project = _read_project("DEMO", tickets, tests, docs, on_notes)
    return replace(project, story=_select_story(project, embedder), page_edit=_select_page_edit(project, embedder))


def _read_project(
    key: str, tickets: Path | None, tests: Path | None, docs: Path | None, on_notes: NotesCallback | None = None
) -> DemoProject:
    return DemoProject(
        key,
        read_tickets(InputFile.from_path(tickets), on_notes) if tickets else [],
        read_tests(InputFile.from_path(tests), on_notes) if tests else [],
        read_documents(docs) if docs else [],
    )


def _select_story(project: DemoProject, embedder: Embedder) -> str:
    settings, context = StorySettings(), StoryContext(Backlog(project.tickets, embedder))
    stories = [ticket for ticket in project.tickets if is_story(ticket, settings)][:MAX_STORY_CANDIDATES]
    reviews = [review_story(story, context, settings, None) for story in stories]
    return max(reviews, key=lambda review: (review.worth_a_comment, len(review.findings))).key if reviews else ""


def _select_page_edit(project: DemoProject, embedder: Embedder) -> PageEdit | None:
    """Return an edit that doubles a quantity on which an open ticket and a test depend."""
    work_items = WorkItems(embedder, [ticket for ticket in project.tickets if not ticket.done], project.tests)
    ticket_quantities, test_quantities = (
        {(quantity.kind, quantity.amount) for item in items for quantity in find_quantities(item.text)}
        for items in (work_items.tickets.values(), project.tests)
    )

    def count_uses(quantity: Quantity) -> int:
        return sum((quantity.kind, quantity.amount) in used for used in (ticket_quantities, test_quantities))

    candidates = [
        (quantity, doubled_text, document, block)
        for document in project.documents
        for block, masked_block in zip(document.blocks, mask_document(document).blocks, strict=True)
        if block.kind in ("sentence", "item") and block == masked_block  # the demo prints the edited text
        for quantity in find_quantities(block.text)
        if quantity.unit and quantity.amount and (doubled_text := format_amount(quantity, quantity.amount * 2))
    ]
    best: tuple[int, PageEdit | None] = (-1, None)
    candidates.sort(key=lambda candidate: -count_uses(candidate[0]))
    for quantity, doubled_text, document, block in candidates[:MAX_EDIT_CANDIDATES]:
        after = block.text[: quantity.start] + doubled_text + block.text[quantity.end :]
        assessment = assess_impact(document, _replace_block_text(document, block, after), work_items)
        score = sum(any(entry.edits for entry in group) for group in (assessment.impacts, assessment.test_updates))
        if score > best[0]:
            best = score, PageEdit(document.title or document.id, block.text, after)
        if score == 2:
            break
    return best[1]


def _replace_block_text(document: Document, block: Block, text: str) -> Document:
    sections = (
        replace(
            section,
            blocks=tuple(
                replace(original, text=text) if original is block else original for original in section.blocks
            ),
        )
        for section in document.sections
    )
    return replace(document, sections=tuple(sections))
