"""The review with a model: decides which agents to run, given the rules' findings and the previous review."""

from collections.abc import Sequence
from dataclasses import replace

from agents.story.agent_team import AgentTeam, TeamResult
from agents.story.checks import CHECKS
from agents.story.conversation import ReviewHistory
from agents.story.draft import build_rewrite, list_open_assumptions
from agents.story.findings import find_lines
from agents.story.results import Review, StoryFinding
from agents.story.rule_review import RuleReview, build_review
from connectors.models.language_model import LanguageModel


def review_with_model(rules: RuleReview, history: ReviewHistory, model: LanguageModel) -> Review:
    team = AgentTeam(model, rules.entry, rules.context, rules.project, history.conversation, rules.finding_filter)
    # The model cannot judge a finding whose page it may not see.
    exact = [
        finding
        for finding in rules.findings
        if finding.is_worth_a_comment and (finding.exact or (finding.source and not finding.source.quote))
    ]
    previous = history.previous if history.previous and history.previous.input_digest else None
    has_new_answer = any(answer.is_new for answer in history.conversation.answers)
    if previous and not has_new_answer and previous.input_digest == team.input_digest:
        candidates = _list_candidates(rules.finding_filter.filter_findings(previous.findings), exact)
        defect_ids = {finding.id for finding in previous.findings if finding.is_worth_a_comment}
        if {finding.id for finding in (*candidates, *exact)} == defect_ids:
            return previous
        result = TeamResult([], frozenset(key for key, verdict in previous.verdict.items() if verdict == "met"))
        if candidates or exact:  # a finding was dismissed, and the rewrite may have addressed it
            result = team.refine(candidates, exact, is_closed=True)
    elif previous and not has_new_answer and history.is_applied:
        result = _reassess_applied(rules, team, previous, exact)
    else:
        # The agents write criteria for this very story, so their absence counts even if the backlog shares it.
        findings = [
            replace(entry, common=False) if entry.check == "missing_criteria" else entry for entry in rules.findings
        ]
        result = team.refine(_list_candidates(findings, exact), exact, is_closed=False)
    hints = [
        replace(finding, minor=True)
        for finding in rules.findings
        if CHECKS[finding.check].is_stylistic or finding.common
    ]
    review = build_review(
        rules.story,
        rules.finding_filter.filter_findings([*hints, *result.findings, *exact]),
        result.met_letters,
        result.rewrite,
    )
    citations = [source.citation for source in team.sources]
    answers = history.conversation.answers
    pages = [*review.sources, *(citation.document for citation in citations if citation.kind == "page")]
    tickets = [citation.document for citation in citations if citation.kind == "ticket"]
    pages += [page for answer in answers for page in answer.sources]
    tickets += [key for answer in answers for key in answer.tickets]
    if previous and (history.is_applied or previous.input_digest == team.input_digest):
        pages, tickets = [*pages, *previous.sources], [*tickets, *previous.context_tickets]
    return replace(
        review,
        worth_a_comment=review.worth_a_comment or bool(review.rewrite),
        sources=tuple(dict.fromkeys(pages)),
        context_tickets=tuple(dict.fromkeys([*tickets, *review.mentions])),
        notes=(f"Left out: {result.dropped_count} proposed part(s) that failed verification.",)
        * bool(result.dropped_count),
        optional_questions=result.optional_questions,
        optional_criteria=result.optional_criteria,
        input_digest=team.input_digest,
        language=model.settings.language.casefold() or rules.story.language,
    )


def _list_candidates(findings: Sequence[StoryFinding], exact: Sequence[StoryFinding]) -> list[StoryFinding]:
    exact_ids = {finding.id for finding in exact}
    return [entry for entry in findings if entry.is_worth_a_comment and not (entry.exact or entry.id in exact_ids)]


def _reassess_applied(
    rules: RuleReview, team: AgentTeam, previous: Review, exact: Sequence[StoryFinding]
) -> TeamResult:
    """Check which findings the applied rewrite fixed. Nothing new is raised or written, so rewriting terminates."""
    candidates = [
        finding
        for finding in _list_candidates(rules.finding_filter.filter_findings(previous.findings), exact)
        if not finding.offending_words or find_lines(rules.story, finding.quote)
    ]
    result = team.reassess(candidates)
    if not (rewrite := previous.rewrite):
        return result
    assumptions = list_open_assumptions(rules.story, rewrite)
    if not (result.findings or exact or assumptions):
        return result
    remainder = build_rewrite(
        rules.story, rules.project.settings, assumptions, rewrite.questions, rewrite.split_stories, by_model=True
    )
    return replace(result, rewrite=remainder)
