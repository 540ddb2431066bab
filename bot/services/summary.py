"""Reconciles the page comment that summarises the impact of edits for the editor."""

from collections.abc import Collection
from dataclasses import replace

from sqlalchemy import select

from bot.comments.threads import PageThread
from bot.core.job_context import JobContext
from bot.core.services import Services
from bot.messages.impact import LinkedCount, build_summary_message
from bot.services import impact
from bot.store.revisions import load_revision
from bot.store.tables import AlertRow, ContainerRow, EditOutcomeRow, IssueRow, ItemRow, LinkRow, SourceRow
from config.settings import Pairing
from connectors.message import Message, make_bold, make_paragraph

MARKER = "summary"
WITHDRAWN_NOTICE = "Withdrawn: the text that this summary was about has been removed or restricted."
PROJECT_HIDDEN_NOTICE = "Not assessed: the bot cannot read the project's tickets at present. This follows when it can."
MAX_KEYS_PER_LINK = 300  # more keys would exceed Jira's URL length limit


def reconcile_summary(
    context: JobContext, thread: PageThread, sources: list[SourceRow], pairings: list[Pairing]
) -> None:
    sections: list[Message] = []
    for source in sources:
        for pairing in pairings:
            if message := _build_section(
                context.services, source, pairing, has_summary=thread.get_comment_row(MARKER) is not None
            ):
                names = [pairing.project] * (len(pairings) > 1) + [source.title] * (source.kind == "attachment")
                sections.append((make_paragraph(make_bold(", ".join(names))), *message) if names else message)
    if not sections and thread.get_comment_row(MARKER) and thread.has_comment(MARKER):
        sections = [(make_paragraph(WITHDRAWN_NOTICE),)]
    if sections and thread.upsert_comment(MARKER, tuple(part for section in sections for part in section)):
        context.add_note("Told the editor in the page's summary comment.")


def _build_section(services: Services, source: SourceRow, pairing: Pairing, has_summary: bool) -> Message:
    database = services.database
    project = database.get(ContainerRow, ("project", pairing.project))
    if project and project.hidden_since:
        return (make_paragraph(PROJECT_HIDDEN_NOTICE),) if has_summary and source.kind == "page" else ()
    outcome = database.get(EditOutcomeRow, (source.id, pairing.project))
    in_scope = (
        (AlertRow.source_id == source.id)
        & (AlertRow.project == pairing.project)
        & AlertRow.state.in_(impact.ACTIVE_STATES)
    )
    issues = {
        row.id: row
        for row in database.fetch_all(
            select(IssueRow).where(IssueRow.id.in_(select(AlertRow.issue_id).where(in_scope)))
        )
    }
    # Secured tickets are excluded, because even their count must not be disclosed to the page's readers.
    alerts = [
        alert
        for alert in database.fetch_all(select(AlertRow).where(in_scope))
        if not (alert.issue_id in issues and issues[alert.issue_id].secured)
    ]
    # Gaps are reported only for pages with trace links, which excludes pages such as meeting notes.
    is_specification = database.fetch_first(select(LinkRow.id).filter_by(source=source.id, project=pairing.project))
    if outcome is None:
        return ()
    findings = outcome.findings
    is_suspect = (ItemRow.project == pairing.project) & ItemRow.id.in_(findings.unalerted_suspects) & ~ItemRow.secured
    suspects = database.fetch_all(select(ItemRow).where(is_suspect))
    if not (alerts or has_summary or (is_specification and (findings.gaps or findings.to_review or suspects))):
        return ()
    affected = {
        ticket_impact.ticket for alert in alerts if alert.state != "held" for ticket_impact in alert.findings.impacts
    }
    tickets = database.fetch_all(
        select(ItemRow.ticket).where(ItemRow.project == pairing.project, ItemRow.id.in_(affected))
    )
    with_tests = [alert for alert in alerts if alert.findings.test_updates and alert.state != "held"]

    def get_issue_keys(selected_alerts: list[AlertRow]) -> list[str]:
        return [issues[alert.issue_id].key for alert in selected_alerts if alert.issue_id in issues]

    return build_summary_message(
        load_revision(database, source.id, outcome.revision).version,
        findings,
        alerted=_build_ticket_count(services, [ticket.key for ticket in tickets if ticket and not ticket.done]),
        shipped=_build_ticket_count(services, [ticket.key for ticket in tickets if ticket and ticket.done]),
        tests=replace(
            _build_ticket_count(services, get_issue_keys(with_tests)),
            count=sum(len(alert.findings.test_updates) for alert in with_tests),
        ),
        held=_build_ticket_count(services, get_issue_keys([alert for alert in alerts if alert.state == "held"])),
        suspects=replace(
            _build_ticket_count(services, [row.id for row in suspects if row.ticket]), count=len(suspects)
        ),
    )


def _build_ticket_count(services: Services, keys: Collection[str]) -> LinkedCount:
    quoted_keys = ", ".join(f'"{key}"' for key in sorted(keys))
    return LinkedCount(
        len(keys), services.jira.get_jql_url(f"key in ({quoted_keys})") if 0 < len(keys) <= MAX_KEYS_PER_LINK else ""
    )
