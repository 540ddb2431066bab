"""Reviews one story: the rules find candidates, and with a model the agents judge them and write."""

from dataclasses import replace
from typing import TYPE_CHECKING

from agents.story.checks.contradictions import find_contradictions
from agents.story.context import StoryContext
from agents.story.conversation import ReviewHistory
from agents.story.findings import FindingFilter
from agents.story.parsing import MAX_STORY_CHARACTERS, is_story, is_too_long, parse_story
from agents.story.results import INVEST_LETTERS, Review
from agents.story.rule_review import RuleReview
from config.story import StorySettings
from connectors.records import Ticket

if TYPE_CHECKING:
    from connectors.models.language_model import LanguageModel

__all__ = ["StoryContext", "is_story", "review_quantities", "review_story"]

TOO_LONG_NOTE = (
    f"Not reviewed: the ticket has over {MAX_STORY_CHARACTERS:,} characters. Move details to a page or an attachment."
)
_NO_HISTORY = ReviewHistory()


def review_story(
    ticket: Ticket,
    context: StoryContext,
    settings: StorySettings,
    model: "LanguageModel | None",
    dismissed: frozenset[str] = frozenset(),
    history: ReviewHistory = _NO_HISTORY,
) -> Review:
    if is_too_long(ticket):
        return build_refused_review(ticket)
    rules = RuleReview(ticket, context, settings, dismissed, history.conversation.dismissals)
    if model is None:
        return rules.build_result().add_notes(*ticket.description.notes)
    # These imports take a tenth of the time of a short run.
    from agents.story.model_review import review_with_model
    from agents.verification import run_with_fallback

    outcome = run_with_fallback(
        model, lambda model: review_with_model(rules, history, model) if model else rules.build_result()
    )
    review = outcome.value.add_notes(*ticket.description.notes, *outcome.notes)
    return replace(review, model_pending=outcome.model_pending)


def review_quantities(ticket: Ticket, context: StoryContext, settings: StorySettings) -> Review:
    """Check only the quantities of a non-story `ticket` against the specification."""
    if is_too_long(ticket):
        return build_refused_review(ticket)
    story = parse_story(ticket, settings)
    contradictions, notes = find_contradictions(story, context.specification)
    findings = FindingFilter(story, settings.checks_off, frozenset(), ()).filter_findings(
        contradiction.finding for contradiction in contradictions
    )
    is_stale = any(finding.is_worth_a_comment for finding in findings)
    return Review(
        ticket.key,
        tuple(findings),
        dict.fromkeys(INVEST_LETTERS, "not assessed"),
        worth_a_comment=is_stale,
        notes=notes,
    )


def build_refused_review(ticket: Ticket) -> Review:
    return Review(
        ticket.key, (), dict.fromkeys(INVEST_LETTERS, "not assessed"), notes=(TOO_LONG_NOTE,), is_refused=True
    )
