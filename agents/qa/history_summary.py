"""The model's part of a history request: it selects the requirements and summarizes their changes."""

from collections.abc import Sequence
from dataclasses import dataclass

from agents.qa.claims import format_dropped_note, format_request
from agents.qa.controls import ControlledReply, ask_with_controls, render_longest_controls
from agents.qa.response import RequirementRevision
from agents.qa.timelines import RequirementTimeline
from agents.qa.wording import has_cue
from agents.verification import Draft, find_invented_facts, verify_items
from config.prompts import fence_untrusted_text
from connectors.models.language_model import LanguageModel


class HistorySelection(ControlledReply):
    requirements: list[int]
    summary: str


@dataclass(frozen=True, slots=True)
class GeneratedHistory:
    timelines: list[RequirementTimeline]
    summary: str
    notes: tuple[str, ...]
    documents: frozenset[str]  # ids of the documents whose text reached the model


def generate_history(
    request: str, previous_requests: Sequence[str], candidates: Sequence[RequirementTimeline], model: LanguageModel
) -> GeneratedHistory:
    def render_prompt(steps: str) -> str:
        return model.prompts.render(
            "documents/history",
            request=format_request("request", request, previous_requests),
            steps=fence_untrusted_text("steps", steps),
        )

    def select_from_batch(batch: list[RequirementTimeline]) -> tuple[list[RequirementTimeline], str]:
        numbered = dict(enumerate(batch, 1))
        steps = "\n".join(_format_timeline(timeline, number) for number, timeline in numbered.items())
        reply = ask_with_controls(model, render_prompt(steps), HistorySelection, "history")
        selected = [numbered[number] for number in dict.fromkeys(reply.requirements) if number in numbered]
        return selected, reply.summary.strip()

    def create_draft(selection: tuple[list[RequirementTimeline], str]) -> Draft:
        timelines, summary = selection
        sources = tuple(_format_revisions(timeline) for timeline in timelines)
        return Draft(
            f"Request: {request}\nReply: {summary}", sources, find_invented_facts(summary, [*sources, request])
        )

    batches = model.split_into_batches(candidates, _format_timeline, render_longest_controls(model) + render_prompt(""))
    selections = model.map(select_from_batch, batches)
    verifications = verify_items(model, [selection for selection in selections if all(selection)], create_draft)
    summaries = [entry.item[1] for entry in verifications if entry.status == "supported"]
    return GeneratedHistory(
        [timeline for timelines, _ in selections for timeline in timelines],
        " ".join(summaries),
        format_dropped_note(len(verifications) - len(summaries)),
        frozenset(revision.document for timeline in candidates for revision in timeline.revisions),
    )


def _format_timeline(timeline: RequirementTimeline, number: int = 1000) -> str:
    return f"Requirement {number}\n{_format_revisions(timeline)}\n"


def _format_revisions(timeline: RequirementTimeline) -> str:
    lines = map(_format_revision, timeline.revisions)
    return "\n".join(line for line in lines if not has_cue("model_instruction", line))


def _format_revision(revision: RequirementRevision) -> str:
    author = f"by {revision.author}" if revision.author and revision.kind != "first_seen" else ""
    action = (revision.kind.replace("_", " "), revision.other_title, author, revision.modified[:10])
    text = f"“{revision.after or revision.before}”"
    if revision.kind == "changed":
        text = f"from “{revision.before}” to {text}"
    return (
        f"{revision.title} > {revision.section}, version {revision.version}, {' '.join(filter(None, action))}: {text}"
    )
