"""Preview the review comments for a project's open stories with the most findings, with no model and no writes."""

from dataclasses import dataclass

from sqlalchemy import func, select

from agents.story.results import Review
from agents.story.review import StoryContext, is_story, review_story
from bot.comments.threads import TicketThread
from bot.core.job_context import JobContext
from bot.core.services import Services
from bot.messages.review import build_review_message
from bot.services.review import assess_story
from bot.store.tables import IssueRow, ItemRow
from config.settings import Pairing
from connectors.message import Message
from connectors.records import Ticket

MAX_REVIEWED_STORIES = 100  # newest first; limits a large backlog to seconds
MAX_PREVIEW_COMMENTS = 3


@dataclass(frozen=True, slots=True)
class ReviewPreview:
    reviewed_count: int
    flagged_count: int
    comments: list[tuple[Ticket, Message]]


def build_preview(services: Services, pairing: Pairing) -> ReviewPreview:
    context, settings = JobContext(services), services.get_story_settings(pairing)
    is_candidate = (ItemRow.project == pairing.project) & ItemRow.test.is_(None) & ~ItemRow.secured
    items = services.database.fetch_all(
        select(ItemRow).where(is_candidate).order_by(func.length(ItemRow.id).desc(), ItemRow.id.desc())
    )
    stories = [
        (item.issue_id, item.ticket)
        for item in items
        if item.ticket and not item.ticket.done and is_story(item.ticket, settings)
    ][:MAX_REVIEWED_STORIES]
    # Rank without the pages, since searching them for every story dominates the run time.
    with context.open_project(pairing.project) as view:
        story_context = StoryContext(view.backlog)
        reviews = {issue_id: review_story(story, story_context, settings, None) for issue_id, story in stories}
    flagged_ids = [issue_id for issue_id, review in reviews.items() if review.worth_a_comment]
    comments = []
    flagged_ids.sort(key=lambda issue_id: -_count_major_findings(reviews[issue_id]))
    for issue_id in flagged_ids[:MAX_PREVIEW_COMMENTS]:
        issue, row = services.jira.get_issue(issue_id), services.database.get(IssueRow, issue_id)
        if issue and row:
            review = assess_story(context, TicketThread(services, issue, pairing), row, None)
            if review.worth_a_comment:
                comments.append((issue.ticket, build_review_message(review)))
    return ReviewPreview(len(stories), len(flagged_ids), comments)


def _count_major_findings(review: Review) -> int:
    return sum(finding.is_worth_a_comment for finding in review.findings)
