"""Reads text longer than the model's window in batches. Notes are kept in code, so none is lost or altered."""

from collections.abc import Sequence

from agents.qa.claims import (
    NumberedPassages,
    VerifiedClaims,
    WrittenClaims,
    format_dropped_note,
    format_passage,
    format_request,
    render_claim_rules,
)
from agents.qa.controls import ask_with_controls, render_longest_controls
from agents.qa.extractive_summary import MAX_SUMMARY_POINTS
from agents.qa.response import Claim, Response, StatusCallback
from agents.qa.statements import Passage
from config.prompts import fence_untrusted_text
from connectors.models.language_model import BYTES_PER_TOKEN, LanguageModel, count_tokens

MIN_NOTES_PER_BATCH = 4
NOTES_BUDGET_DIVISOR = 8  # running notes use at most an eighth of the prompt


def generate_notes(
    request: str, passages: Sequence[Passage], model: LanguageModel, report_status: StatusCallback
) -> Response:
    """Read all `passages`, then reread the quoted statements until at most MAX_SUMMARY_POINTS notes remain."""
    notes, quoted_passages, dropped_count = _read_batches(request, passages, model, report_status)
    while len(notes) > MAX_SUMMARY_POINTS:
        condensed, quoted_passages, _ = _read_batches(request, quoted_passages, model, report_status)
        if not 0 < len(condensed) < len(notes):
            break
        notes = condensed
    return Response(
        ("reading",),
        tuple(notes),
        is_declined=not (notes or dropped_count),
        prompt_documents=frozenset(passage[0].entry.id for passage in passages),
        notes=format_dropped_note(dropped_count),
    )


def _read_batches(
    request: str, passages: Sequence[Passage], model: LanguageModel, report_status: StatusCallback
) -> tuple[list[Claim], list[Passage], int]:
    """Return the verified notes, the statements that they quote, and the number of dropped notes.

    Batches are read in concurrent groups of `parallel_calls`. Each prompt has the notes of the earlier groups.
    """

    def render_prompt(passages_text: str, notes_text: str, max_notes: int) -> str:
        task = model.prompts.render(
            "documents/read",
            request=format_request("request", request),
            notes=fence_untrusted_text("notes", notes_text),
            passages=passages_text,
            most=str(max_notes),
        )
        return f"{task}\n{render_claim_rules(model)}"

    notes_budget = model.max_prompt_tokens // NOTES_BUDGET_DIVISOR
    fixed_prompt = render_longest_controls(model) + render_prompt("", "." * BYTES_PER_TOKEN * notes_budget, 100)
    batches = list(model.split_into_batches(passages, format_passage, fixed_prompt))
    max_notes = max(MIN_NOTES_PER_BATCH, MAX_SUMMARY_POINTS // len(batches))
    notes: list[Claim] = []

    def read_batch(batch: list[Passage]) -> VerifiedClaims:
        numbered = NumberedPassages(batch)
        prompt = render_prompt(numbered.text, _format_recent_notes(notes, notes_budget), max_notes)
        claims = ask_with_controls(model, prompt, WrittenClaims, "reading").claims[:max_notes]
        return numbered.verify_claims(model, claims, request)

    quoted_passages: list[Passage] = []
    dropped_count = 0
    for start in range(0, len(batches), model.settings.parallel_calls):
        report_status(f"Reading part {start + 1} of {len(batches)}")
        group = batches[start : start + model.settings.parallel_calls]
        for batch, verified in zip(group, model.map(read_batch, group), strict=True):
            notes += verified.claims
            quoted_passages += _select_quoted_statements(batch, verified.claims)
            dropped_count += verified.dropped_count
    return list(dict.fromkeys(notes)), quoted_passages, dropped_count


def _select_quoted_statements(passages: Sequence[Passage], notes: Sequence[Claim]) -> list[Passage]:
    quotes = [citation.quote for note in notes for citation in note.citations]
    selections = (
        [statement for statement in passage if any(statement.block.text in quote for quote in quotes)]
        for passage in passages
    )
    return list(filter(None, selections))


def _format_recent_notes(notes: Sequence[Claim], token_budget: int) -> str:
    lines: list[str] = []
    for note in reversed(notes):
        if (token_budget := token_budget - count_tokens(note.text) - 1) < 0:
            break
        lines.insert(0, note.text)
    return "\n".join(lines)
