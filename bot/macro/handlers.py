"""Macro request handlers: answer a question, list chapters, and generate test scenarios for a chapter."""

from collections.abc import Sequence
from dataclasses import replace

from sqlalchemy import delete

from agents.qa.response import StatusCallback
from agents.qa.routing import route_request
from agents.scenarios.chapters import UnresolvedChapterError
from agents.scenarios.records import ScenarioSet, SourceSection
from agents.scenarios.supervisor import generate_scenarios
from agents.text.credentials import mask_document
from bot.core.job_context import JobContext
from bot.core.page_retrieval import load_source
from bot.core.services import Services
from bot.macro.permissions import MacroRetriever, MacroUser, PermissionChecker, build_scope
from bot.macro.question_executor import MacroResult
from bot.messages.answers import build_response_message
from bot.messages.scenarios import build_scenario_summary
from bot.store.database import compute_digest
from bot.store.items import replace_tests
from bot.store.tables import CommandLogRow, ItemRow, SourceRow
from config.errors import InputError
from connectors.document import Document
from connectors.markup.render import to_html
from connectors.message import make_italic, make_paragraph
from connectors.records import TestCase

HeadingPath = tuple[str, ...]  # a chapter's headings, outermost first

TRACKED_NOTE = "When this text changes, Storytrace will propose updates to these scenarios."
UNTRACKED_NOTE = "This page may not be quoted on tickets, so later edits will not update these scenarios."


def answer_question(
    services: Services,
    user: MacroUser,
    page: SourceRow,
    request: str,
    scope_name: str,
    previous_questions: Sequence[str],
    report_progress: StatusCallback,
) -> MacroResult:
    permissions = PermissionChecker(user)  # check again: the question may have been queued
    retriever = MacroRetriever(services, build_scope(services, page, scope_name), permissions, page.id)
    model = JobContext(services, cache_replies=False).model
    response = route_request(request, retriever, model, previous_questions, report_progress)
    return MacroResult(
        to_html(build_response_message(response, services.confluence.get_heading_url)),
        tuple({page.id, *permissions.granted_ids}),
    )


def list_chapters(services: Services, page: SourceRow) -> list[HeadingPath]:
    return list(
        dict.fromkeys(section.path for section in _load_masked_document(services, page).sections if section.path)
    )


def create_scenarios(
    services: Services, user: MacroUser, page: SourceRow, chapter: HeadingPath, report_progress: StatusCallback
) -> MacroResult:
    report_progress("Writing test scenarios")
    if not PermissionChecker(user).filter_readable([page.id]):
        raise InputError("You may no longer view this page.")
    document = _load_masked_document(services, page)
    scenario_set = _generate_for_chapter(services, document, chapter, report_progress)
    message = build_scenario_summary(scenario_set)
    if scenario_set.scenarios:
        is_tracked = _store_tests(
            services, user, page, _group_tests_by_section(document, scenario_set), is_whole_page=not chapter
        )
        message = (*message, make_paragraph(make_italic(TRACKED_NOTE if is_tracked else UNTRACKED_NOTE)))
    return MacroResult(to_html(message), (page.id,), scenario_set if scenario_set.scenarios else None)


def _load_masked_document(services: Services, page: SourceRow) -> Document:
    return mask_document(load_source(services, page.id))


def _generate_for_chapter(
    services: Services, document: Document, chapter: HeadingPath, report_progress: StatusCallback
) -> ScenarioSet:
    model = JobContext(services, cache_replies=False).model

    def generate(source_document: Document, request: str | None) -> ScenarioSet:
        return generate_scenarios(
            source_document,
            request,
            model,
            language=services.settings.llm.language,
            on_progress=lambda done, total: report_progress(f"Writing test scenarios: part {done + 1} of {total}"),
        )

    if not chapter:
        return generate(document, None)
    chapter_sections = tuple(section for section in document.sections if section.path[: len(chapter)] == chapter)
    if not chapter_sections:
        raise InputError("The page no longer has this chapter. Reload the page and choose again.")
    try:
        return generate(document, chapter[-1])
    except UnresolvedChapterError:  # the heading is ambiguous, but its full path is known
        return replace(generate(replace(document, sections=chapter_sections), None), title=" › ".join(chapter[-2:]))


def _store_tests(
    services: Services, user: MacroUser, page: SourceRow, tests: dict[HeadingPath, list[TestCase]], is_whole_page: bool
) -> bool:
    """Store `tests` in the projects that may quote `page`, so that its edits update them. Return whether stored."""
    projects = [
        pairing.project for pairing in services.settings.pairings if pairing.may_quote and page.space in pairing.spaces
    ]
    # Query Confluence directly, because a new restriction may not be synced yet.
    if not projects or services.confluence.get_ancestry(page.id).restricted:
        return False
    origin = f"macro:{page.id}:"
    with services.database.begin_transaction() as session:
        if is_whole_page:  # also delete the tests of renamed or removed chapters
            session.execute(delete(ItemRow).where(ItemRow.origin.startswith(origin)))
        for path, section_tests in tests.items():
            for project in projects:
                replace_tests(session, project, origin + compute_digest(path), section_tests, page_id=page.id)
        session.add(CommandLogRow(target=f"page:{page.id}", author=user.id, verb="tests", accepted=True))
    services.inbox.add("trace", [f"page:{page.id}"], cause="test scenarios from the macro")
    return True


def _group_tests_by_section(document: Document, scenario_set: ScenarioSet) -> dict[HeadingPath, list[TestCase]]:
    """Group the tests by section, so that requests for a chapter and for the whole page store no duplicates."""
    paths = {
        (SourceSection(document, section).origin, block.text): section.path
        for section in document.sections
        for block in section.blocks
    }
    grouped: dict[HeadingPath, list[TestCase]] = {}
    for scenario, test in zip(scenario_set.scenarios, scenario_set.to_test_cases(), strict=True):
        first_step = scenario.steps[0]
        grouped.setdefault(paths.get((first_step.origin, first_step.source), (first_step.origin.section,)), []).append(
            test
        )
    return grouped
