"""`apply` and `undo`, the only commands that write to a ticket's text fields and to tests."""

from sqlalchemy import select

from bot.commands import tool_tests
from bot.commands.proposal_selection import ASSUMPTION_ID_PATTERN, ApplyArguments, select_edits, select_proposal
from bot.commands.registry import (
    ID_PATTERN,
    CommandRefusedError,
    CommandReply,
    CommandRequest,
    build_reply,
    register_command,
)
from bot.commands.story_drafts import try_create_stories
from bot.services import review
from bot.services.issue_store import record_action
from bot.store.tables import AppliedProposalRow
from connectors.atlassian.errors import SiteRefusedError
from connectors.atlassian.records import Issue
from connectors.markup.body import Body, read_body
from connectors.markup.revise import UnsafeEditError, apply_edits
from connectors.message import ItemList, make_code, make_line
from connectors.records import TextEdit

Fields = dict[str, Body]


@register_command(
    "apply [id…]",
    argument_pattern=rf"((^|[ ,]+)({ID_PATTERN}|{ASSUMPTION_ID_PATTERN}))*",
    needs_text=True,
)
def apply_proposal(request: CommandRequest) -> CommandReply:
    """Write a suggestion into the ticket or its tests, with the assumptions that you name, or create drafts."""
    if reply := try_create_stories(request):
        return reply
    arguments = ApplyArguments.parse(request.argument_ids)
    database, issue = request.context.services.database, _fetch_issue(request)
    record = database.fetch_first(
        select(AppliedProposalRow).where(
            AppliedProposalRow.issue_id == issue.id, AppliedProposalRow.command == request.id
        )
    )
    rewrite = request.row.review.rewrite if request.row.review else None
    # Jira may normalise a field's markup, so a write whose response was lost is detected by comparing text.
    has_begun = record and (_has_same_text(issue.fields, record.written) or _has_written_tests(record))
    if not (record and has_begun):
        proposal = select_proposal(request, issue, arguments.proposal_id)
        rewrite = rewrite if rewrite and rewrite.id == proposal.id else None  # None for an alert's proposal
        written = _revise_fields(request, issue, select_edits(proposal, arguments))
        tests = tool_tests.plan_test_writes(request, proposal, arguments.assumption_ids)
        record = record or AppliedProposalRow(issue_id=issue.id, command=request.id)
        record.original, record.written = {name: issue.fields.get(name) for name in written}, written
        record.tests = tests
        database.save(record)
        try:
            _write_fields(request, written)
        except CommandRefusedError:
            _delete_record(request, record)
            raise
    revised_issue = _fetch_issue(request)
    stored = revised_issue.fields
    if rewrite and _has_same_text(stored, record.written):
        review.record_applied_text(request.row, revised_issue.ticket)
    # Store the markup as Jira normalised it, unless the field was edited after the write.
    record.written = record.written | {
        name: stored[name] for name, body in record.written.items() if _has_same_text(stored, {name: body})
    }
    database.save(record)
    reply = build_reply("Applied. ", make_code("storytrace undo"), " brings back the text as it was.")
    if record.tests:
        reply = tool_tests.execute_test_writes(request, record)
    if record.written or _has_written_tests(record):
        record_action(request.context, request.row, "Applied a suggestion.")
    else:
        _delete_record(request, record)
    return reply


@register_command("undo", needs_text=True)
def undo_proposal(request: CommandRequest) -> CommandReply:
    """Restore the text as it was before the last apply."""
    database, issue = request.context.services.database, _fetch_issue(request)
    is_undoable = (AppliedProposalRow.issue_id == issue.id) & AppliedProposalRow.undone_by.in_(("", request.id))
    record = database.fetch_first(select(AppliedProposalRow).where(is_undoable).order_by(AppliedProposalRow.id.desc()))
    if record is None:
        if database.count(select(AppliedProposalRow.id).where(AppliedProposalRow.issue_id == issue.id)):
            raise CommandRefusedError(
                "There is nothing to undo: every suggestion that was applied here has been undone already."
            )
        raise CommandRefusedError("There is nothing to undo: I have no record of an applied suggestion here.")
    current = {name: issue.fields.get(name) for name in record.written}
    if record.tests:
        return _undo_with_tests(request, record, current)
    _restore_fields(request, record, current)
    record.undone_by = request.id
    database.save(record)
    record_action(request.context, request.row, "Undid a suggestion.")
    if current == record.original:
        return build_reply("The text is already as it was before the last apply.")
    return build_reply("Undone. The text is as it was before the last apply.")


def _undo_with_tests(request: CommandRequest, record: AppliedProposalRow, current: Fields) -> CommandReply:
    """Restore the ticket and each test independently. If all of them were refused, the apply stays undoable."""
    lines, is_undone = tool_tests.revert_test_writes(request, record)
    if record.written:
        try:
            _restore_fields(request, record, current)
        except CommandRefusedError as error:
            is_undone = is_undone and bool(lines)
            lines.insert(0, make_line(str(error)))
        else:
            is_undone = True
            lines.insert(0, make_line("Restored the text of this ticket"))
    if is_undone:
        record.undone_by = request.id
        request.context.services.database.save(record)
        record_action(request.context, request.row, "Undid a suggestion.")
    return CommandReply((ItemList(tuple(lines)),)) if lines else build_reply("Nothing had been written.")


def _restore_fields(request: CommandRequest, record: AppliedProposalRow, current: Fields) -> None:
    if current == record.original:
        return
    if current != record.written:
        raise CommandRefusedError(
            "Not undone: someone has edited the ticket since, and that edit would be lost. "
            "The earlier text is in the ticket's history."
        )
    _write_fields(request, record.original)


def _has_written_tests(record: AppliedProposalRow) -> bool:
    return any(write.state not in ("planned", "refused") for write in record.tests)


def _delete_record(request: CommandRequest, record: AppliedProposalRow) -> None:
    with request.context.services.database.begin_transaction() as session:
        session.delete(record)


def _revise_fields(request: CommandRequest, issue: Issue, all_edits: tuple[TextEdit, ...]) -> Fields:
    fields: Fields = {}
    try:
        for name in dict.fromkeys(edit.field for edit in all_edits):
            edits = [edit for edit in all_edits if edit.field == name]
            body = issue.fields.get(name)
            if name == "title":
                fields[name] = _revise_title(str(body), edits)
            else:
                fields[name] = apply_edits(body, edits, adf=request.context.services.jira.cloud)
    except UnsafeEditError as error:
        raise CommandRefusedError(
            f"Nothing was applied, so that nothing is lost: {error} Please make this edit by hand."
        ) from error
    return fields


def _revise_title(title: str, edits: list[TextEdit]) -> str:
    title = " ".join(title.split())
    for edit in edits:
        if edit.before not in title:
            raise UnsafeEditError("The title is not as the suggestion expects.")
        title = title.replace(edit.before, edit.after, 1)
    return title


def _write_fields(request: CommandRequest, fields: Fields) -> None:
    services = request.context.services
    if services.settings.dry_run:
        raise CommandRefusedError("Nothing was changed: the bot is in a dry run.")
    try:
        if fields:
            services.jira.set_fields(request.row.id, fields)
    except SiteRefusedError as error:
        raise CommandRefusedError(f"Nothing was changed: {error}") from error


def _fetch_issue(request: CommandRequest) -> Issue:
    issue = request.context.services.jira.get_issue(request.row.id)
    if issue is None:
        raise CommandRefusedError("The ticket cannot be read any more.")
    return issue


def _has_same_text(fields: Fields, written: Fields) -> bool:
    return all(read_body(fields.get(name)) == read_body(body) for name, body in written.items())
