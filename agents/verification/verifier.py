"""Verifies the parts of a result: exact problems first, then the verifier call, then one repair."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from agents.verification.batching import split_draft, split_into_batches
from agents.verification.drafts import Draft, Verification, VerificationStatus
from agents.verification.verifier_call import classify_drafts, get_token_capacity
from connectors.models.language_model import LanguageModel

Item = TypeVar("Item")

# If a draft's sources were split over several calls, the first of these statuses that any call gave wins.
_STATUS_PRECEDENCE: tuple[VerificationStatus, ...] = (
    "contradicted",
    "invalid",
    "unverified",
    "supported",
    "assumption",
)
# With its reason, a verdict takes up to a third of this, and the reply limit is about half of `max_prompt_tokens`.
PROMPT_TOKENS_PER_VERDICT = 200
MAX_DRAFTS_PER_CALL = 40


def verify_items(
    model: LanguageModel,
    items: Sequence[Item],
    create_draft: Callable[[Item], Draft],
    *,
    requirement: str = "",
    repair: Callable[[list[Verification[Item]]], Sequence[Item | None]] | None = None,
) -> list[Verification[Item]]:
    """Return one verification for each of `items`, in order. The caller drops those that are not `is_accepted`.

    `requirement` is a trusted instruction that every draft must also meet, such as a scope; a violation is "invalid".
    `repair` is called at most once, with all contradicted and invalid items, and returns a replacement or None for
    each. Replacements are verified again. Raises ModelError if the model fails.
    """
    verifications = _verify_once(model, items, create_draft, requirement)
    failed_indexes = [index for index, entry in enumerate(verifications) if entry.status in ("contradicted", "invalid")]
    if repair and failed_indexes:
        replacements = repair([verifications[index] for index in failed_indexes])
        # An unchanged item gets no second verdict, which could differ by chance.
        repaired = {
            index: item
            for index, item in zip(failed_indexes, replacements, strict=True)
            if item is not None and create_draft(item) != create_draft(items[index])
        }
        second_verifications = _verify_once(model, list(repaired.values()), create_draft, requirement)
        for index, verification in zip(repaired, second_verifications, strict=True):
            verifications[index] = verification
    return verifications


def _verify_once(
    model: LanguageModel, items: Sequence[Item], create_draft: Callable[[Item], Draft], requirement: str
) -> list[Verification[Item]]:
    drafts = list(map(create_draft, items))
    if not drafts:
        return []
    capacity = get_token_capacity(model, requirement)
    fragments = {draft: split_draft(draft, capacity) for draft in drafts if not draft.problems}
    max_count = max(1, min(MAX_DRAFTS_PER_CALL, model.max_prompt_tokens // PROMPT_TOKENS_PER_VERDICT))
    batches = split_into_batches([entry for entries in fragments.values() for entry in entries], capacity, max_count)
    verdicts = {
        verdict.item: verdict
        for batch_verdicts in model.map(lambda batch: classify_drafts(model, batch, requirement), batches)
        for verdict in batch_verdicts
    }

    def merge_verdicts(item: Item, draft: Draft) -> Verification[Item]:
        if draft.problems:
            return Verification(item, "invalid", "; ".join(draft.problems))
        if not fragments[draft]:
            return Verification(item, "unverified", "The text is too long to verify; raise llm.context_tokens.")
        verdict = min(
            (verdicts[fragment] for fragment in fragments[draft]),
            key=lambda verdict: _STATUS_PRECEDENCE.index(verdict.status),
        )
        return Verification(item, verdict.status, verdict.reason)

    return list(map(merge_verdicts, items, drafts))
