"""Selects the test updates and scenarios that `apply` can write to the test management tool."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from sqlalchemy import select

from agents.impact.findings import pair_changed_lines
from agents.impact.item_fields import compute_item_digest
from agents.impact.records import TestUpdate
from agents.scenarios.records import ScenarioSet
from agents.text.credentials import MASK
from bot.comments.threads import TicketThread
from bot.core.services import Services
from bot.store.database import compute_digest
from bot.store.proposal import ASSUMPTION_ID, ProposedTest
from bot.store.tables import ItemRow, SourceRow, ToolTestRow
from bot.store.tool_items import SHARED_PRECONDITION_PREFIX
from bot.store.visibility import TOOL_ORIGIN_PREFIX
from connectors.records import TestCase, TextEdit


@dataclass(frozen=True, slots=True)
class ToolUpdates:
    tests: tuple[ProposedTest, ...] = ()
    urls: dict[str, str] = field(default_factory=dict)  # by key, for tests that are not issues
    # The update of the ticket itself if its steps are in the tool, with only the edits of its description.
    ticket_update: TestUpdate | None = None


def select_tool_updates(thread: TicketThread, updates: Sequence[TestUpdate]) -> ToolUpdates:
    services, issue = thread.services, thread.issue
    if services.test_tool is None or not updates:
        return ToolUpdates()
    keys = [update.test for update in updates]
    items = select(ItemRow.origin).filter_by(project=thread.pairing.project).where(ItemRow.id.in_(keys))
    rows = services.database.fetch_all(select(ToolTestRow).where((TOOL_ORIGIN_PREFIX + ToolTestRow.id).in_(items)))
    records = [row.record for row in rows if row.record]
    ids = {record.key: record.id for record in records}
    if _has_steps_in_tool(thread):
        ids[issue.ticket.key] = issue.id
    tests, ticket_update = [], None
    for update in updates:
        assumption_id = ASSUMPTION_ID if update.draft or update.assumption else ""
        if update.action == "add" and update.after and can_create_tests(thread):
            tests.append(ProposedTest(update.after, assumption_id=assumption_id))
        elif update.action == "modify" and update.test in ids and update.before and update.after:
            tests.append(ProposedTest(update.after, update.before, ids[update.test], assumption_id))
            if update.test == issue.ticket.key:
                edits = _build_issue_edits(update.before, update.after)
                ticket_update = replace(update, edits=edits, assumption=assumption_id)
    return ToolUpdates(tuple(tests), {record.key: record.url for record in records}, ticket_update)


def select_scenario_tests(thread: TicketThread, scenarios: ScenarioSet) -> tuple[ProposedTest, ...]:
    if not can_create_tests(thread):
        return ()
    # The line "To confirm" is omitted, since such a scenario is created only after its confirmation.
    return tuple(
        ProposedTest(
            replace(test, precondition="\n".join(scenario.preconditions)),
            assumption_id=ASSUMPTION_ID if scenario.to_confirm else "",
        )
        for scenario, test in zip(scenarios.scenarios, scenarios.to_test_cases(), strict=True)
    )


def can_create_tests(thread: TicketThread) -> bool:
    """A new test has no security level, so it must not derive from a ticket that has other readers."""
    return bool(thread.services.test_tool) and not (thread.issue.secured or thread.issue.service_desk)


def get_creation_name(issue_id: str, test: TestCase) -> str:
    """Return the name of the stored value that holds the key of the test created for `test` on `issue_id`."""
    return f"created test {compute_item_digest(test)}:{issue_id}"


def compute_sources_digest(services: Services, source_ids: Iterable[str]) -> str:
    query = select(SourceRow.id, SourceRow.revision).where(SourceRow.id.in_(list(source_ids))).order_by(SourceRow.id)
    return compute_digest([tuple(row) for row in services.database.fetch_rows(query)])


def split_precondition(test: TestCase) -> tuple[str, str]:
    """Split the precondition of an Xray test into the part from its description and its shared preconditions."""
    described, prefix, shared = test.precondition.partition(SHARED_PRECONDITION_PREFIX)
    return described.strip(), prefix + shared


def _has_steps_in_tool(thread: TicketThread) -> bool:
    tool = thread.services.test_tool
    if tool and tool.name == "xray-datacenter":
        return bool(thread.issue.steps)
    row = thread.services.database.get(ToolTestRow, thread.issue.id)
    return bool(row and row.record and (row.record.steps or row.record.script))


def _build_issue_edits(before: TestCase, after: TestCase) -> tuple[TextEdit, ...]:
    """Return the edits of an Xray test's description, except those of lines that have a credential."""
    pairs = pair_changed_lines(split_precondition(before)[0], split_precondition(after)[0])
    edits = (TextEdit("description", "replace" if old else "prepend", old, new) for old, new in pairs)
    return tuple(edit for edit in edits if MASK not in edit.before + edit.after)
