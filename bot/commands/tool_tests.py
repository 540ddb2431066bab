"""The parts of `apply` and `undo` that write to the test management tool, and their report per test."""

from collections.abc import Collection
from dataclasses import replace

from agents.impact.item_fields import compute_item_digest
from agents.text.credentials import MASK
from bot.commands.alerts import get_open_alerts
from bot.commands.registry import CommandRefusedError, CommandReply, CommandRequest
from bot.services import finding_routing, impact, tool_writing
from bot.services.alert_closure import record_closure
from bot.services.alert_reassessment import mark_resolved_alerts_pending
from bot.store.proposal import Proposal, TestWrite
from bot.store.tables import AppliedProposalRow
from connectors.message import ItemList, Line, make_code, make_line, make_link, make_paragraph


def plan_test_writes(
    request: CommandRequest, proposal: Proposal, confirmed_ids: Collection[str]
) -> tuple[TestWrite, ...]:
    """Return one write per proposed test. Nothing is written to the tool."""
    if not proposal.tests:
        return ()
    require_writable_tool(request)
    writes = []
    with tool_writing.open_tool(request.thread) as tool:
        for test in proposal.tests:
            if test.assumption_id and test.assumption_id not in confirmed_ids:
                name = test.before.id if test.before else test.after.title
                reason = f"It is a draft or has an assumption. To confirm it, add {test.assumption_id} to the command."
                writes.append(TestWrite(name, state="refused", reason=reason))
                continue
            writes.append(write := tool_writing.plan_write(request.thread, tool, test))
            if write.state == "refused" and test.tool_id == request.row.id:  # its description and steps change together
                raise CommandRefusedError(f"Nothing was applied to {write.name}. {write.reason}")
    return tuple(writes)


def require_writable_tool(request: CommandRequest) -> None:
    if request.context.services.settings.dry_run:
        raise CommandRefusedError("Nothing was changed: the bot is in a dry run.")
    if request.context.services.test_tool is None:
        raise CommandRefusedError("Nothing was changed: no test management tool is set up any more.")


def execute_test_writes(request: CommandRequest, record: AppliedProposalRow) -> CommandReply:
    """Execute the unfinished writes of `record`, saving each state, so that a retry continues with the next."""

    def save_write(index: int, write: TestWrite) -> None:
        record.tests = (*record.tests[:index], write, *record.tests[index + 1 :])
        request.context.services.database.save(record)

    require_writable_tool(request)
    if indices := [index for index, write in enumerate(record.tests) if write.state in ("planned", "started")]:
        with tool_writing.open_tool(request.thread) as tool:
            for index in indices:
                save_write(index, replace(record.tests[index], state="started"))
                save_write(index, tool_writing.execute_write(request.thread, tool, record.tests[index]))
    _remove_created_tests_from_alerts(request, record)
    return _build_apply_reply(request, record)


def revert_test_writes(request: CommandRequest, record: AppliedProposalRow) -> tuple[list[Line], bool]:
    """Return the report, and whether the undo is finished: false if it restored nothing and was refused for a test."""
    lines, restored_count, refused_count = [], 0, 0
    for write in record.tests:
        link = make_link(write.name, write.url)
        if write.new_test and write.state == "written":
            lines.append(make_line("Not deleted: ", link, ". The bot never deletes a test; do that in the tool."))
        elif write.original and write.target and write.state not in ("planned", "refused"):
            require_writable_tool(request)
            with tool_writing.open_tool(request.thread) as tool:
                reason = tool_writing.revert_write(request.thread, tool, write.original, write.target)
            lines.append(make_line("Not restored: ", link, f". {reason}") if reason else make_line("Restored ", link))
            restored_count, refused_count = restored_count + (not reason), refused_count + bool(reason)
    if restored_count:
        mark_resolved_alerts_pending(request.context.services, request.row.id, request.row.key, ("agrees", "open"))
    return lines, bool(restored_count or not refused_count)


def cite_written_tests(request: CommandRequest, record: AppliedProposalRow) -> dict[str, bool]:
    """Cite the proposal's sources if the report has the title of an uncreated test, which may quote them."""
    titles = {write.name for write in record.tests if write.state != "written"}
    return {
        name: quoted
        for row in request.thread.list_comment_rows()
        if row.proposal and any(not test.before and test.after.title in titles for test in row.proposal.tests)
        for name, quoted in request.thread.get_cited_sources(row.marker).items()
    }


def _build_apply_reply(request: CommandRequest, record: AppliedProposalRow) -> CommandReply:
    lines = [make_line("Updated the text of this ticket")] if record.written else []
    for write in record.tests:
        link = make_link(write.name, write.url)
        if write.state != "written":
            lines.append(make_line("Not written: ", link, f". {write.reason}"))
        elif write.new_test:
            remark = ". Fill in its masked credentials." if MASK in write.new_test.text else ""
            lines.append(make_line("Created ", link, remark))
        else:
            lines.append(make_line("Updated ", link))
    written = [write for write in record.tests if write.state == "written"]
    headline = "Applied." if len(written) == len(record.tests) else "Partly applied."
    can_undo = record.written or any(write.original for write in written)
    hint = make_line(" ", make_code("storytrace undo"), " brings back the text as it was.") if can_undo else ()
    message = (
        make_paragraph(headline if written or record.written else "Nothing was applied.", hint),
        ItemList(tuple(lines)),
    )
    return CommandReply(message, cite_written_tests(request, record))


def _remove_created_tests_from_alerts(request: CommandRequest, record: AppliedProposalRow) -> None:
    """An alert is reassessed when one of its items changes, and a test to add is no item."""
    created = {
        compute_item_digest(write.new_test) for write in record.tests if write.new_test and write.state == "written"
    }
    for alert in get_open_alerts(request.thread) if created else ():
        findings = alert.findings
        updates = [
            update
            for update in findings.test_updates
            if update.test or not update.after or compute_item_digest(update.after) not in created
        ]
        if len(updates) == len(findings.test_updates):
            continue
        if updates or findings.impacts:
            alert.findings = finding_routing.build_partial_assessment(findings, list(findings.impacts), updates)
        else:
            with request.context.open_project(alert.project) as view:
                impact.set_findings(request.context.services, alert, None, view, closed_as="agrees")
            record_closure(alert, "applied", request.comment.author.display_name)
        request.context.services.database.save(alert)
