"""One verifier call: its prompt, its reply and its control items."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Literal

from pydantic import BaseModel

from agents.verification.batching import count_draft_tokens
from agents.verification.controls import build_control_batches, mix_controls
from agents.verification.drafts import Draft, Verification
from config.controls import Control, load_control_sets
from config.prompts import fence_untrusted_text
from connectors.models.language_model import LanguageModel, ModelResponseError, ReplySchema, count_tokens

CONTROLS_NAME = "verification"


class DraftVerdict(BaseModel):
    draft: int
    status: Literal["supported", "assumption", "contradicted"]
    reason: str


class RequirementVerdict(DraftVerdict):
    violation: str  # apart from `status`, so that no requirement changes the label of a control


class DraftVerdicts(ReplySchema):
    verdicts: list[DraftVerdict]


class RequirementVerdicts(ReplySchema):
    verdicts: list[RequirementVerdict]


def get_token_capacity(model: LanguageModel, requirement: str) -> int:
    """Return the prompt tokens that remain for real drafts and their sources."""
    control_tokens = max(
        count_draft_tokens(list(map(_create_draft, controls))) for controls in load_control_sets(CONTROLS_NAME)
    )
    capacity = model.max_prompt_tokens - count_tokens(_render_prompt(model, {}, requirement)) - control_tokens
    if capacity <= 0:
        raise ModelResponseError("The model's window is too small to verify its results; raise llm.context_tokens")
    return capacity


def classify_drafts(model: LanguageModel, drafts: Sequence[Draft], requirement: str) -> list[Verification[Draft]]:
    batch = mix_controls(CONTROLS_NAME, drafts, _create_draft)
    verdicts = _request_verdicts(model, batch.items, requirement)
    batch.check_labels(model, _get_labels(verdicts))
    return [_convert_verdict(batch.items[draft_id], verdicts.get(draft_id)) for draft_id in batch.real_ids]


def count_verifier_misses(model: LanguageModel) -> int:
    """Send every control set, and return the number of mislabelled items."""
    return sum(
        model.map(
            lambda batch: batch.count_misses(_get_labels(_request_verdicts(model, batch.items, ""))),
            build_control_batches(CONTROLS_NAME, _create_draft),
        )
    )


def _create_draft(control: Control) -> Draft:
    return Draft(control.text, (control.source,))


def _get_labels(verdicts: Mapping[int, DraftVerdict]) -> dict[int, str]:
    return {draft_id: verdict.status for draft_id, verdict in verdicts.items()}


def _convert_verdict(draft: Draft, verdict: DraftVerdict | None) -> Verification[Draft]:
    if verdict is None:
        return Verification(draft, "unverified", "The model gave no verdict.")
    if verdict.status != "contradicted" and isinstance(verdict, RequirementVerdict) and verdict.violation.strip():
        return Verification(draft, "invalid", verdict.violation.strip())
    return Verification(draft, verdict.status, "" if verdict.status == "supported" else verdict.reason.strip())


def _request_verdicts(model: LanguageModel, drafts: Mapping[int, Draft], requirement: str) -> dict[int, DraftVerdict]:
    """Return the verdicts by draft id. A draft with several verdicts has none."""

    def index_verdicts(reply: DraftVerdicts | RequirementVerdicts) -> dict[int, DraftVerdict]:
        counts = Counter(verdict.draft for verdict in reply.verdicts)
        return {verdict.draft: verdict for verdict in reply.verdicts if counts[verdict.draft] == 1}

    def find_problems(reply: DraftVerdicts | RequirementVerdicts) -> list[str]:
        missing_ids = ", ".join(map(str, sorted(drafts.keys() - index_verdicts(reply).keys())))
        return [f"give exactly one verdict for every draft, also for {missing_ids}"] if missing_ids else []

    prompt = _render_prompt(model, drafts, requirement)
    schema: type[DraftVerdicts | RequirementVerdicts] = RequirementVerdicts if requirement else DraftVerdicts
    return index_verdicts(model.ask(prompt, schema, purpose="verification", check=find_problems).value)


def _render_prompt(model: LanguageModel, drafts: Mapping[int, Draft], requirement: str) -> str:
    sources = dict.fromkeys(source for draft in drafts.values() for source in draft.sources)
    source_ids = {source: source_id for source_id, source in enumerate(sources, 1)}

    def format_draft(draft_id: int, draft: Draft) -> str:
        cited_ids = ", ".join(str(source_ids[source]) for source in draft.sources) or "none"
        return f"Draft {draft_id}, sources: {cited_ids}\n{fence_untrusted_text('draft', draft.text)}"

    return model.prompts.render(
        "verification/verify",
        requirement=requirement and f"\n{model.prompts.render('verification/requirement', requirement=requirement)}\n",
        sources="\n".join(f"Source {source_ids[text]}\n{fence_untrusted_text('source', text)}" for text in sources),
        drafts="\n".join(format_draft(draft_id, draft) for draft_id, draft in drafts.items()),
    )
