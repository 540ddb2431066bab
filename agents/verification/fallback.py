"""The one way to handle a model's failure: code lets `ModelError` propagate to `run_with_fallback`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

from connectors.models.language_model import LanguageModel, ModelError, ModelUnavailableError

Value = TypeVar("Value")


@dataclass(frozen=True, slots=True)
class ModelOutcome(Generic[Value]):
    value: Value
    notes: tuple[str, ...] = ()  # user-facing; empty unless the model failed
    model_pending: bool = False  # the model failed, and a later retry may succeed


def run_with_fallback(
    model: LanguageModel | None, compute: Callable[[LanguageModel | None], Value]
) -> ModelOutcome[Value]:
    """Return `compute(model)` or, if the model fails, `compute(None)` with a note. `compute` has no side effects."""
    if model is None:
        return ModelOutcome(compute(None))
    try:
        value = compute(model)
        model.raise_if_disabled()  # a concurrent call may have failed its controls
    except ModelError as error:
        note = f"{str(error).rstrip('.')}. This result was worked out without the model."
        return ModelOutcome(compute(None), (note,), isinstance(error, ModelUnavailableError))
    return ModelOutcome(value)
