"""Runs the agents in the order of the plan: each assesses the story and writes, and the last one verifies."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

from agents.story.backlog import BacklogEntry, ProjectStories
from agents.story.checks import CHECKS
from agents.story.context import StoryContext
from agents.story.controls import format_controls, get_control_labels, list_control_batches
from agents.story.conversation import Conversation
from agents.story.draft import MAX_QUESTIONS, build_rewrite, list_editable_lines
from agents.story.finding_merger import FindingMerger, find_prose_problems
from agents.story.findings import FindingFilter
from agents.story.replies import CriteriaRefinement, Refinement, StoryAssessment, StoryRefinement
from agents.story.results import INVEST_LETTERS, Criterion, InvestLetter, Rewrite, StoryFinding
from agents.story.sources import collect_sources, convert_answer, find_citation
from agents.story.wording import ProposedWording
from agents.text.digests import compute_digest
from agents.verification import find_invented_facts
from config.prompts import fence_untrusted_text
from config.prompts.plan import PlanStep, load_plan
from connectors.models.language_model import LanguageModel, count_tokens

ReplyT = TypeVar("ReplyT", bound=StoryAssessment)

RESERVED_TOKENS = 700  # for the candidates, the draft and the control items
DIGEST_LENGTH = 16
MAX_OPTIONAL_CRITERIA = 3


@dataclass(frozen=True, slots=True)
class TeamResult:
    findings: Sequence[StoryFinding]
    met_letters: frozenset[InvestLetter]
    rewrite: Rewrite | None = None
    dropped_count: int = 0  # proposed parts that failed verification
    optional_questions: tuple[str, ...] = ()
    optional_criteria: tuple[Criterion, ...] = ()


class AgentTeam:
    def __init__(
        self,
        model: LanguageModel,
        entry: BacklogEntry,
        context: StoryContext,
        project: ProjectStories,
        conversation: Conversation,
        finding_filter: FindingFilter,
    ) -> None:
        self._model, self._story, self._project = model, entry.story, project
        self._conversation, self._filter = conversation, finding_filter
        *self._steps, self._verification_step = load_plan(model.prompts)
        story_text, answers = self._format_story(), list(map(convert_answer, conversation.answers))
        instructions = [self._render_instructions(step, writes=True) for step in self._steps]
        used_tokens = max(map(count_tokens, instructions)) + count_tokens(story_text + self._format_conversation())
        retrieved = collect_sources(entry, context, project, model.max_prompt_tokens - used_tokens - RESERVED_TOKENS)
        self.sources = [*retrieved, *answers]
        self._context = "\n".join(
            [*(fence_untrusted_text("source", source.labelled_text) for source in retrieved), story_text]
        )
        self._input_texts = [entry.story.ticket.key, story_text, *(source.labelled_text for source in self.sources)]
        self._merger = FindingMerger(entry.story, self.sources, self._input_texts)
        inputs = (model.settings.name, model.settings.language, instructions, self._render_requirement())
        self.input_digest = compute_digest(repr((inputs, self._input_texts, project.settings)), DIGEST_LENGTH)

    def reassess(self, candidates: Sequence[StoryFinding]) -> TeamResult:
        """Return the `candidates` that still hold, with no new finding and no rewrite."""
        reply = self._ask(self._steps[0], StoryAssessment, candidates, None, ())
        return TeamResult(self._merge_findings(candidates, reply, is_closed=True), self._get_met_letters(reply))

    def refine(
        self, candidates: Sequence[StoryFinding], exact: Sequence[StoryFinding], *, is_closed: bool
    ) -> TeamResult:
        """Assess and rewrite the story. `exact` findings cannot be withdrawn. With `is_closed`, none can be added."""
        wording = ProposedWording(self._story, self.sources, self._input_texts)
        has_new_answer = any(answer.is_new for answer in self._conversation.answers)
        findings, met_letters = list(candidates), frozenset(INVEST_LETTERS)
        questions: list[str] = []
        for step in self._steps:
            schema: type[Refinement] = StoryRefinement if step.output == "story" else CriteriaRefinement
            draft = [
                *(f"Established: {finding.check}: {finding.message}" for finding in exact),
                *wording.format_parts(),
                *(f"Question: {question}" for question in questions),
            ]
            reply = self._ask(step, schema, findings, wording, draft)
            findings = self._merge_findings(findings, reply, is_closed=is_closed)
            met_letters &= self._get_met_letters(reply)
            questions = [
                " ".join(question.split())
                for question in reply.questions
                if question.strip() and not find_prose_problems(question, self._input_texts, allows_numbers=True)
            ]
            if not (findings or exact or has_new_answer):
                criteria = self._list_optional_criteria(reply) if isinstance(reply, StoryRefinement) else ()
                return TeamResult([], met_letters, None, 0, tuple(questions[:MAX_QUESTIONS]), criteria)
            wording.add_reply(reply)
        if not (has_new_answer or any(finding.invest == "S" for finding in (*findings, *exact))):
            wording.split.clear()
        wording.verify(self._model, findings, self._render_requirement(), self._context + self._format_conversation())
        if not (wording.changes or wording.split):
            questions += [finding.question for finding in findings if finding.question]
        rewrite = build_rewrite(
            self._story,
            self._project.settings,
            wording.changes,
            questions,
            wording.split,
            by_model=True,
            criteria_numbers=wording.criteria_numbers,
        )
        return TeamResult(findings, met_letters, rewrite, wording.dropped_count)

    def _ask(
        self,
        step: PlanStep,
        schema: type[ReplyT],
        candidates: Sequence[StoryFinding],
        wording: ProposedWording | None,
        draft: Sequence[str],
    ) -> ReplyT:
        batches = list_control_batches()
        controls = batches[len(self._context + step.agent) % len(batches)]
        blocks = {
            "candidates": [
                f'{number}. {finding.check}: "{finding.quote}" {finding.message}'
                for number, finding in enumerate(candidates, 1)
            ],
            "dismissed": [f'{entry.check}: "{entry.quote}"' for entry in self._conversation.dismissals],
            "draft": draft,
            "calibration": format_controls(controls),
        }
        prompt = "\n".join(
            [
                self._render_instructions(step, writes=wording is not None),
                "",
                self._context + self._format_conversation(),
                *(fence_untrusted_text(label, "\n".join(lines)) for label, lines in blocks.items() if lines),
            ]
        )

        def find_problems(reply: ReplyT) -> list[str]:
            problems = self._merger.find_problems(reply)
            if wording and isinstance(reply, Refinement):
                problems += wording.find_problems(reply, self._merger.merge_findings(candidates, reply))
            return problems

        reply = self._model.ask(prompt, schema, purpose=step.agent, check=find_problems).value
        controls.check_labels(self._model, get_control_labels(reply))
        return reply

    def _merge_findings(
        self, candidates: Sequence[StoryFinding], reply: StoryAssessment, *, is_closed: bool
    ) -> list[StoryFinding]:
        known_ids = {finding.id for finding in candidates}
        return self._filter.filter_findings(
            finding
            for finding in self._merger.merge_findings(candidates, reply)
            if not is_closed or finding.id in known_ids or finding.merged_ids
        )

    def _list_optional_criteria(self, reply: StoryRefinement) -> tuple[Criterion, ...]:
        return tuple(
            Criterion(" ".join(entry.text.split()), find_citation(self.sources, entry.evidence), changed=True)
            for entry in reply.optional_criteria[:MAX_OPTIONAL_CRITERIA]
            if entry.text.strip() and not find_invented_facts(entry.text, self._input_texts, reply.quantities)
        )

    def _get_met_letters(self, reply: StoryAssessment) -> frozenset[InvestLetter]:
        return frozenset(reply.met) - {CHECKS[raised.check].letter for raised in reply.findings}

    def _render_instructions(self, step: PlanStep, *, writes: bool) -> str:
        names = [f"story/{step.agent}", "story/assess"]
        names += ["story/write", f"story/{step.subtask}", "verification/quantities"] if writes else []
        return "\n\n".join([*map(self._model.prompts.render, names), *self._describe_conventions()])

    def _render_requirement(self) -> str:
        step = self._verification_step
        return "\n".join(self._model.prompts.render(f"story/{name}") for name in (step.agent, step.subtask))

    def _describe_conventions(self) -> list[str]:
        settings = self._project.settings
        conventions = {
            "Its template for a story sentence": settings.template,
            "Checks that it has switched off": ", ".join(settings.checks_off),
            "Words that it accepts": ", ".join(settings.allowed_words),
            "Parts that it usually leaves out, so report them only if this ticket is unclear without them": ", ".join(
                sorted(self._project.get_habits().common_checks - {"missing_criteria"})
            ),
        }
        lines = [f"- {name}: {value}" for name, value in conventions.items() if value]
        return ["\n".join(["This team's conventions:", *lines])] if lines else []

    def _format_story(self) -> str:
        """Return the story with a number before each line that can be replaced."""
        editable_lines, ticket = set(list_editable_lines(self._story)), self._story.ticket
        markers = {"title": "Title: ", "heading": "## ", "item": "- "}
        lines = [
            f"[{line.number + 1 if line in editable_lines else '-'}] "
            f"{'  ' * line.depth * (line.kind == 'item')}{markers.get(line.kind, '')}{line.text}"
            for line in self._story.lines
        ]
        lines += [f"Estimate: {ticket.points:g} points"] if ticket.points else []
        lines += [f"Link: {link.relation} {link.key}{' (done)' * link.done}" for link in ticket.links]
        return fence_untrusted_text("story", "\n".join(lines))

    def _format_conversation(self) -> str:
        blocks = [
            fence_untrusted_text(label, text)
            for answer in self._conversation.answers
            for label, text in (
                ("earlier_suggestion", answer.suggestion),
                ("new_owner_answer" if answer.is_new else "owner_answer", answer.text),
            )
            if text
        ]
        return "".join(f"\n{block}" for block in blocks)
