"""`tests`. Everyone on the ticket can read the result, so it uses only pages that may be quoted there."""

from dataclasses import replace
from functools import partial

from agents.scenarios.records import ScenarioSet
from agents.scenarios.supervisor import generate_scenarios, generate_story_scenarios
from bot.commands.arguments import is_chapter_reference, resolve_chapter
from bot.commands.controls import prepare_comment
from bot.commands.registry import CommandRefusedError, CommandReply, CommandRequest, build_reply, register_command
from bot.comments.disclosure import cite_sources, get_cited_ids
from bot.core.page_retrieval import find_related_pages
from bot.messages.counts import format_count
from bot.messages.scenarios import build_scenario_summary
from bot.reports.scenarios import export_scenarios
from bot.services import tool_proposals
from bot.services.issue_store import compute_text_digest, record_action
from bot.services.review import assess_story
from bot.store.database import compute_digest
from bot.store.items import get_generated_origin, replace_tests
from bot.store.proposal import Proposal, add_tests
from bot.store.revisions import get_page_id
from bot.store.visibility import TESTS_MARKER
from connectors.message import Message, make_code, make_paragraph


@register_command(
    "tests [chapter or page address]", argument_pattern=None, verify_argument=is_chapter_reference, needs_text=True
)
def attach_scenarios(request: CommandRequest) -> CommandReply:
    """Attach test scenarios for this story, or for a chapter."""
    thread, services = request.thread, request.context.services
    if thread.issue.service_desk:
        raise CommandRefusedError("Customers can open this ticket's attachments. Use the macro or the console instead.")
    scenarios = _generate_scenarios(request)
    file_name = f"{request.row.key}-scenarios-{compute_digest(scenarios)[:6]}.xlsx"
    summary, cited = build_scenario_summary(scenarios, file_name), cite_sources(scenarios.sources)
    if not scenarios.scenarios:
        return CommandReply((*summary, make_paragraph("No workbook was attached or replaced.")), cited)
    had_comment = prepare_comment(thread, TESTS_MARKER)
    proposed_tests = tool_proposals.select_scenario_tests(thread, scenarios)
    if proposal := add_tests(None, proposed_tests, compute_text_digest(thread.issue.ticket)):
        sources_digest = tool_proposals.compute_sources_digest(services, get_cited_ids(cited, "page"))
        proposal, summary = replace(proposal, sources_digest=sources_digest), (*summary, *_build_apply_hint(proposal))
    attachment = (file_name, partial(export_scenarios, scenarios, "xlsx"))
    thread.upsert_comment(TESTS_MARKER, summary, cited, proposal, attachment)
    scenario_count = format_count(len(scenarios.scenarios), "test scenario")
    if services.settings.dry_run:
        # The tests are not stored either: later alerts would refer to a workbook that nobody received.
        record_action(request.context, request.row, f"Wrote {scenario_count} in a dry run, so nothing was attached.")
        return build_reply("Nothing was attached: the bot is in a dry run.")
    if not thread.issue.secured:
        created_ids = {
            test.after.id
            for test in proposed_tests
            if services.database.get_value(tool_proposals.get_creation_name(request.row.id, test.after))
        }
        drafts = (test for test in scenarios.to_test_cases() if test.id not in created_ids)
        generated = [replace(test, verifies=(request.row.key,)) for test in drafts]
        page_id = get_page_id(scenarios.sources[0]) if scenarios.sources else ""
        with services.database.begin_transaction() as session:
            origin = get_generated_origin(request.row.id)
            replace_tests(session, thread.pairing.project, origin, generated, issue_id=request.row.id, page_id=page_id)
    record_action(request.context, request.row, f"Wrote {scenario_count}.")
    return build_reply("The result is in the comment with the test scenarios above.") if had_comment else CommandReply()


def _build_apply_hint(proposal: Proposal) -> Message:
    confirmations = (f" Add {id} to include those that are to be confirmed." for id in proposal.assumption_ids)
    command = make_code(f"storytrace apply {proposal.id}")
    return (make_paragraph("Reply ", command, " to create them in the test management tool.", *confirmations),)


def _generate_scenarios(request: CommandRequest) -> ScenarioSet:
    services, pairing, model = request.context.services, request.thread.pairing, request.context.model
    language = services.settings.llm.language
    if request.argument:
        return generate_scenarios(*resolve_chapter(request), model, language=language)
    ticket = request.thread.issue.ticket
    documents = find_related_pages(services, pairing, request.row.id, ticket) if pairing.may_quote else []
    scenarios = generate_story_scenarios(ticket, documents, model, language=language)
    return replace(scenarios, notes=(*_get_conflict_notes(request), *scenarios.notes))


def _get_conflict_notes(request: CommandRequest) -> list[str]:
    """Return a note if the story contradicts the specification, because steps are derived from both."""
    findings = assess_story(request.context, request.thread, request.row, None).findings
    quotes = ", ".join(
        f"“{finding.quote}”" for finding in findings if finding.check == "spec_conflict" and not finding.minor
    )
    return [f"The story contradicts the specification on {quotes}. Settle that before testing."] if quotes else []
