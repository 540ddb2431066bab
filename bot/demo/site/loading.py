"""Loads tickets, tests and documents into the fake server."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from bot.demo.site.server import FakeAtlassianServer
from connectors.builder import DocumentBuilder, Inline
from connectors.document import Document, Section
from connectors.markup.body import Body
from connectors.markup.render import document_to_adf, document_to_storage, document_to_wiki
from connectors.records import TestCase, Ticket

_JIRA_KEY = re.compile(r"[A-Z][A-Z0-9_]{1,9}-[1-9][0-9]{0,8}")


@dataclass(frozen=True, slots=True)
class LoadedContent:
    tickets: dict[str, str]  # issue keys, by the key or id in the source file
    tests: dict[str, str]
    pages: dict[str, str]  # ids by title
    projects: tuple[str, ...]  # several if preserved issue keys belong to other projects


def load_content(
    site: FakeAtlassianServer,
    project_key: str,
    space_key: str,
    tickets: Sequence[Ticket],
    tests: Sequence[TestCase],
    documents: Sequence[Document],
) -> LoadedContent:
    """Add the content to `site`. An invalid or duplicate issue key is replaced by a new key in `project_key`."""
    if project_key not in site.projects:
        site.add_project(project_key)
    site.add_space(space_key)
    keys = _assign_issue_keys(
        [*(ticket.key for ticket in tickets), *(test.id for test in tests)], project_key, set(site.issues)
    )
    ticket_keys = dict(zip((ticket.key for ticket in tickets), keys, strict=False))
    test_keys = dict(zip((test.id for test in tests), keys[len(tickets) :], strict=True))
    keys_by_id = test_keys | ticket_keys
    for ticket, key in zip(tickets, keys, strict=False):
        status = ticket.status or "To Do"
        issue = site.add_issue(
            key,
            ticket.title or ticket.key,
            _render_body(site, _merge_criteria(ticket)),
            type="Sub-task" if ticket.subtask else ticket.type or "Story",
            status=status,
            parent=keys_by_id.get(ticket.epic, ""),
            points=ticket.points,
            links=[(link.relation, keys_by_id[link.key]) for link in ticket.links if link.key in keys_by_id],
        )
        if ticket.done and not issue.done:
            issue.status = "Done"
    for test, key in zip(tests, keys[len(tickets) :], strict=True):
        description = _build_test_description(test, [id for id in test.verifies if id not in ticket_keys])
        links = [("tests", ticket_keys[id]) for id in test.verifies if id in ticket_keys]
        site.add_issue(key, test.title or test.id, _render_body(site, description), type="Test", links=links)
    pages = {}
    for document in documents:
        title = document.title or document.id
        pages[title] = site.add_page(space_key, title, document_to_storage(_remove_title_heading(document)))
    return LoadedContent(
        ticket_keys, test_keys, pages, tuple(dict.fromkeys(map(_get_project_key, keys))) or (project_key,)
    )


def _get_project_key(key: str) -> str:
    return key.rpartition("-")[0]


def _assign_issue_keys(ids: list[str], project_key: str, used_keys: set[str]) -> list[str]:
    reserved = used_keys | set(ids)
    unused_keys = (key for number in itertools.count(1) if (key := f"{project_key}-{number}") not in reserved)
    keys = []
    for id in ids:
        keys.append(id if _JIRA_KEY.fullmatch(id) and id not in used_keys else next(unused_keys))
        used_keys.add(id)
    return keys


def _render_body(site: FakeAtlassianServer, document: Document) -> Body:
    if not document.sections:
        return None
    return document_to_adf(document) if site.cloud else document_to_wiki(document)


def _merge_criteria(ticket: Ticket) -> Document:
    """Append the criteria field to the description under a heading, where detection needs no setting."""
    if not (ticket.criteria_field and ticket.criteria_field.sections):
        return ticket.description
    criteria = Section(("Acceptance criteria",), 3, tuple(ticket.criteria_field.blocks))
    return replace(ticket.description, sections=(*ticket.description.sections, criteria))


def _build_test_description(test: TestCase, requirements: list[str]) -> Document:
    builder = DocumentBuilder()
    if requirements:
        builder.add_paragraph(Inline(f"Verifies: {', '.join(requirements)}"))
    if test.precondition:
        builder.add_paragraph(Inline(f"Precondition: {test.precondition}"))
    if test.steps:
        rows = [
            ("Step", "Test data", "Expected result"),
            *((step.action, step.data, step.expected) for step in test.steps),
        ]
        builder.add_table([[Inline(cell) for cell in row] for row in rows], has_header=True)
    return builder.build()


def _remove_title_heading(document: Document) -> Document:
    """Remove the top-level heading if it is the only one and equals the page title."""
    if not all(section.path[:1] == (document.title,) for section in document.sections):
        return document
    return replace(document, sections=tuple(replace(section, path=section.path[1:]) for section in document.sections))
