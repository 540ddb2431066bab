"""The verification stage of every agent: exact checks, the verifier call, control items and the fallback."""

from agents.verification.controls import (
    ControlFailedError,
    ControlledBatch,
    build_control_batches,
    count_control_tokens,
    mix_controls,
)
from agents.verification.drafts import Draft, Verification
from agents.verification.facts import find_invented_facts, find_lost_facts
from agents.verification.fallback import ModelOutcome, run_with_fallback
from agents.verification.quantities import DeclaredQuantity
from agents.verification.quotes import find_quote
from agents.verification.verifier import verify_items

__all__ = [
    "ControlFailedError",
    "ControlledBatch",
    "DeclaredQuantity",
    "Draft",
    "ModelOutcome",
    "Verification",
    "build_control_batches",
    "count_control_tokens",
    "find_invented_facts",
    "find_lost_facts",
    "find_quote",
    "mix_controls",
    "run_with_fallback",
    "verify_items",
]
