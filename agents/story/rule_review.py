"""The rules' findings for one story, and the review that they give without a model."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from agents.story.checks import Conventions, run_standalone_checks
from agents.story.checks.contradictions import find_contradictions
from agents.story.checks.overlaps import check_backlog
from agents.story.context import StoryContext
from agents.story.conversation import Dismissal
from agents.story.findings import FindingFilter
from agents.story.parsing import Story
from agents.story.results import INVEST_LETTERS, InvestLetter, InvestVerdict, Review, Rewrite, StoryFinding
from agents.story.sentence import parse_template_form
from agents.story.suggestion import build_rule_rewrite, find_related_reading
from config.story import StorySettings
from connectors.records import Ticket


class RuleReview:
    def __init__(
        self,
        ticket: Ticket,
        context: StoryContext,
        settings: StorySettings,
        dismissed_ids: frozenset[str],
        dismissals: Sequence[Dismissal],
    ) -> None:
        self.context = context
        self.project = project = context.backlog.get_project_stories(ticket.project, settings)
        self.entry = entry = project.get_entry(ticket)
        self.story = story = entry.story
        self.finding_filter = FindingFilter(story, settings.checks_off, dismissed_ids, dismissals)
        self._contradictions, self._notes = find_contradictions(story, context.specification)
        habits = project.get_habits()
        form = parse_template_form(settings.template) if settings.template else habits.usual_form
        common_checks = habits.common_checks & entry.omissions
        self.findings = self.finding_filter.filter_findings(
            replace(finding, common=True) if finding.check in common_checks else finding
            for finding in (
                *(contradiction.finding for contradiction in self._contradictions),
                *check_backlog(entry, project, context.backlog.embedder),
                *run_standalone_checks(story, Conventions(settings, form)),
            )
        )

    def build_result(self) -> Review:
        story, findings = self.story, self.findings
        rewrite = build_rule_rewrite(story, self.project.settings, findings, self._contradictions)
        # A rule can show that a letter is not met, but only the team's estimate shows that one is.
        review = build_review(story, findings, ("E", "S") if story.ticket.points else (), rewrite)
        if review.worth_a_comment and any(entry.check in ("missing_criteria", "unmeasurable") for entry in findings):
            related = find_related_reading(story, self.context.specification)
            sources = dict.fromkeys((*review.sources, *(citation.document for citation in related)))
            review = replace(review, related=related, sources=tuple(sources))
        language_notes = () if story.is_english else ("The rules for English words were not run.",)
        return review.add_notes(*language_notes, *self._notes)


def build_review(
    story: Story, findings: Sequence[StoryFinding], met_letters: Collection[InvestLetter], rewrite: Rewrite | None
) -> Review:
    unmet_letters = {finding.invest for finding in findings if not finding.minor}
    verdicts: dict[InvestLetter, InvestVerdict] = {
        letter: "not met" if letter in unmet_letters else "met" if letter in met_letters else "not assessed"
        for letter in INVEST_LETTERS
    }
    quoted = (finding.source for finding in findings if finding.source and finding.source.quote)
    return Review(
        story.ticket.key,
        tuple(findings),
        verdicts,
        rewrite,
        any(finding.is_worth_a_comment for finding in findings),
        sources=tuple(dict.fromkeys(source.document for source in quoted if source.kind == "page")),
        mentions=tuple(dict.fromkeys(key for finding in findings for key in finding.tickets)),
    )
