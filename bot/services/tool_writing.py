"""Plans, writes and reverts the changes of one `apply` in the test management tool."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from sqlalchemy import delete, select

from agents.impact.item_fields import get_cells, map_test_cells
from agents.text.credentials import MASK, mask_test
from bot.comments.threads import TicketThread
from bot.core.access_tracking import track_access
from bot.core.services import Services
from bot.services import tool_store, tool_sync
from bot.services.tool_proposals import get_creation_name, split_precondition
from bot.store.items import get_generated_origin, get_original_key
from bot.store.proposal import ProposedTest, TestWrite
from bot.store.tables import AccessProblemRow, IssueRow, ItemRow, LinkRow
from bot.store.tool_items import CALL_STEP
from config.errors import InputError, ServiceUnavailableError
from connectors.atlassian.errors import SiteError, SiteRefusedError, SiteUnavailableError
from connectors.records import Step, TestCase
from connectors.test_management.base import TestTool
from connectors.test_management.errors import StaleTestError, UpdateRefusedError
from connectors.test_management.planning import plan_update
from connectors.test_management.records import ToolTest

CREATION_LAG_SECONDS = 10  # Xray Cloud omits a new test from reads for some seconds
STALE_REASON = "It was edited or deleted after this suggestion was made."
CREDENTIAL_REASON = "The text to change has a credential, which is masked in the suggestion. Edit it by hand."
SHARED_REASON = "The change is in a precondition that other tests share. Edit it by hand."
NO_STORY_REASON = "This test covers no story that a new test could be linked to."


@contextmanager
def open_tool(thread: TicketThread) -> Iterator[TestTool]:
    """Yield the tool. A repeated failure becomes ServiceUnavailableError, which defers only `apply` and `undo`."""
    services, subject = thread.services, tool_store.get_problem_subject(thread.pairing.project)
    assert services.test_tool
    was_failing = services.database.get(AccessProblemRow, (subject, "unknown")) is not None
    try:
        with track_access(services, subject):
            yield services.test_tool
    except SiteError as error:
        if not was_failing:
            raise
        retry_after = error.retry_after if isinstance(error, SiteUnavailableError) else None
        raise ServiceUnavailableError(str(error), retry_after=retry_after) from error


def plan_write(thread: TicketThread, tool: TestTool, proposed: ProposedTest) -> TestWrite:
    """Read the test from the tool, and return the write for `proposed`: planned, or refused with the reason."""
    if proposed.before is None:
        write = TestWrite(proposed.after.title, new_test=proposed.after, story_id=_find_story_id(thread))
        if key := thread.services.database.get_value(get_creation_name(thread.issue.id, proposed.after)):
            return replace(write, state="refused", reason=f"It was already created as {key}.")
        return write if write.story_id else replace(write, state="refused", reason=NO_STORY_REASON)
    write = TestWrite(proposed.before.id)
    try:
        if (original := _read_and_store(thread, tool, proposed.tool_id)) is None:
            raise UpdateRefusedError(STALE_REASON)
        target = plan_update(original, _build_target(tool, original, proposed.before, proposed.after))
    except (UpdateRefusedError, InputError, SiteRefusedError) as error:
        _raise_if_unauthorized(error)
        return replace(write, state="refused", reason=str(error))
    return replace(write, url=original.url, original=original, target=target)


def execute_write(thread: TicketThread, tool: TestTool, write: TestWrite) -> TestWrite:
    """Return `write` in its final state. After a SiteError, a repeated call completes it."""
    try:
        if write.new_test:
            return _create_test(thread, tool, write, write.new_test)
        assert write.original and write.target
        tool.write_test(write.original, write.target)
    except StaleTestError:
        return replace(write, state="failed", reason=f"{STALE_REASON} Check its steps.")
    except (UpdateRefusedError, SiteRefusedError) as error:
        _raise_if_unauthorized(error)
        if write.original and write.target:
            with suppress(StaleTestError, UpdateRefusedError, SiteRefusedError):
                tool.write_test(write.target, write.original)  # some steps may have been written
                return replace(write, state="refused", reason=str(error))
        return replace(write, state="failed", reason=f"{error} It may be partly written.")
    if stored := _read_and_store(thread, tool, write.original.id):
        # `undo` compares raw markup, which the tool may have normalized. Xray's copy of the title can be outdated.
        stored = stored.model_copy(update={"title": write.target.title})
        write = replace(write, target=stored) if stored.to_test_case() == write.target.to_test_case() else write
    return replace(write, state="written")


def revert_write(thread: TicketThread, tool: TestTool, original: ToolTest, target: ToolTest) -> str:
    """Restore `original`. Return the reason if that was refused, and otherwise an empty string."""
    try:
        tool.write_test(target, original)
    except StaleTestError:
        return "Someone has edited or deleted it since, and that edit would be lost."
    except (UpdateRefusedError, SiteRefusedError) as error:
        _raise_if_unauthorized(error)
        return str(error)
    _read_and_store(thread, tool, original.id)
    return ""


def _raise_if_unauthorized(error: Exception) -> None:
    """A rejected token is an outage: the command waits, instead of being refused."""
    if isinstance(error, SiteRefusedError) and error.status == 401:
        raise error


def _read_and_store(thread: TicketThread, tool: TestTool, id: str) -> ToolTest | None:
    read_at, record = time.time(), tool.read_test(id)
    if tool.name == "xray-datacenter":  # its steps are stored from the Jira issue
        thread.services.inbox.add("ticket", [id], cause=tool_store.CHANGE_CAUSE)
    elif record:
        tool_store.store_tests(thread.services, thread.pairing.project, [record], read_at)
    else:
        tool_store.hide_tests(thread.services, thread.pairing.project, [id])
    return record


def _build_target(tool: TestTool, original: ToolTest, before: TestCase, after: TestCase) -> TestCase:
    """Return `after` with its real credentials. Raise UpdateRefusedError unless `original` still equals `before`."""
    current = original.to_test_case()
    masked = mask_test(current)
    if tool.tests_are_issues:
        (old_text, old_shared), (new_text, new_shared) = split_precondition(before), split_precondition(after)
        if old_shared != new_shared:
            raise UpdateRefusedError(SHARED_REASON)
        if any(MASK in line for line in set(old_text.split("\n")) ^ set(new_text.split("\n"))):
            raise UpdateRefusedError(CREDENTIAL_REASON)
        # The rest of the precondition is in the description, which `apply` edits like that of any ticket.
        before, after = (replace(test, precondition=masked.precondition) for test in (before, after))
        if before.title == after.title:  # Xray's copy of the title can be outdated
            before, after = (replace(test, title=masked.title) for test in (before, after))
    if original.kind == "steps" and len(before.steps) == len(current.steps):
        # A proposal omits steps without text, and does not name a called test, so both are taken from the tool.
        textless = (Step(), CALL_STEP)
        old_steps, new_steps = list(before.steps), [step for step in after.steps if step not in textless]
        for index in (index for index, step in enumerate(before.steps) if step in textless):
            if original.steps[index].called_test:
                old_steps[index] = current.steps[index]
            new_steps.insert(index, old_steps[index])
        before, after = replace(before, steps=tuple(old_steps)), replace(after, steps=tuple(new_steps))
    if _list_cells(masked) != _list_cells(before):
        raise UpdateRefusedError(STALE_REASON)
    return _restore_credentials(current, after)


def _list_cells(test: TestCase) -> list[str]:
    return [test.title, test.precondition, *(cell for step in test.steps for cell in get_cells(step))]


def _restore_credentials(current: TestCase, masked: TestCase) -> TestCase:
    """Return `masked` with the real text of each masked cell. Refuse if such a cell was edited, added or removed."""
    shown_cells = _list_cells(mask_test(current))
    secret_cells = [cell for cell, shown in zip(_list_cells(current), shown_cells, strict=True) if MASK in shown]
    if [cell for cell in _list_cells(masked) if MASK in cell] != [cell for cell in shown_cells if MASK in cell]:
        raise UpdateRefusedError(CREDENTIAL_REASON)
    return map_test_cells(masked, lambda cell: secret_cells.pop(0) if MASK in cell else cell)


def _find_story_id(thread: TicketThread) -> str:
    """Return the id of the thread's issue or, if that is a test, of the first story that it covers."""
    database = thread.services.database
    test = database.fetch_first(select(ItemRow.test).filter_by(origin=f"issue:{thread.issue.id}"))
    if test is None:
        return thread.issue.id
    stories = select(IssueRow.id).filter_by(project=thread.pairing.project, secured=False)
    return database.fetch_first(stories.where(IssueRow.key.in_(test.verifies)).order_by(IssueRow.id)) or ""


def _create_test(thread: TicketThread, tool: TestTool, write: TestWrite, test: TestCase) -> TestWrite:
    services, project, name = thread.services, thread.pairing.project, get_creation_name(thread.issue.id, test)
    created = tool.create_test(thread.issue.ticket.project, test, write.story_id, name)
    services.database.set_value(name, created.key)
    _delete_draft(services, thread.issue.id, test)
    if tool.tests_are_issues:
        services.inbox.add("ticket", [created.id], cause="the bot created it")
    if tool.name != "xray-datacenter":
        tool_sync.mark_due(services, project, [created.id])
        services.inbox.schedule("tests", project, cause="the bot created a test", delay_seconds=CREATION_LAG_SECONDS)
    return replace(write, name=created.key, url=created.url, state="written")


def _delete_draft(services: Services, issue_id: str, test: TestCase) -> None:
    for item in services.database.fetch_all(select(ItemRow).filter_by(origin=get_generated_origin(issue_id))):
        if item.test and (get_original_key(item.id), item.test.steps) == (test.id, test.steps):
            services.database.execute(
                delete(LinkRow).filter_by(project=item.project, item=item.id),
                delete(ItemRow).filter_by(project=item.project, id=item.id),
            )
