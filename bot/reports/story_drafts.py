"""Drafted stories as JSON, and as CSV for Jira's importer."""

from collections.abc import Sequence

from agents.epics.records import StoryBreakdown
from bot.messages.story_drafts import build_ticket_description
from connectors.files.delimited import write_csv
from connectors.markup.render import to_wiki
from connectors.records import NewTicket, TicketSource


def build_import_csv(drafts: Sequence[NewTicket], issue_type: str, epic_key: str) -> bytes:
    """The importer reads descriptions as wiki markup, on Cloud too."""
    header = ["Summary", "Issue Type", "Description", *(["Parent"] if epic_key else [])]
    rows = (
        [each.title, issue_type, to_wiki(build_ticket_description(each)), epic_key][: len(header)] for each in drafts
    )
    return write_csv(header, rows)


def serialize_breakdown(breakdown: StoryBreakdown) -> dict[str, object]:
    return {
        "requirements": [
            {**_serialize_source(each.source), "status": each.status, "story": each.story or None}
            for each in breakdown.requirements
        ],
        "stories": [
            {
                "id": draft.id,
                "title": draft.title,
                "text": draft.text,
                "criteria": list(draft.criteria),
                "assumptions": [assumption.text for assumption in draft.assumptions],
                "sources": list(map(_serialize_source, draft.sources)),
            }
            for draft in breakdown.drafts
        ],
    }


def _serialize_source(source: TicketSource) -> dict[str, str]:
    return {"document": source.document, "section": " > ".join(source.section), "quote": source.quote}
