"""Adds control questions to a deciding call, so that a weak model cannot decline, misroute or hide a result."""

from collections.abc import Callable
from typing import Literal, TypeVar

from pydantic import BaseModel

from agents.verification import ControlledBatch, build_control_batches, mix_controls
from config.controls import Control
from connectors.models.language_model import LanguageModel, ReplySchema

CONTROLS_NAME = "questions"


class ControlAnswer(BaseModel):
    question: int
    answer: Literal["yes", "no", "not_stated"]


class ControlledReply(ReplySchema):
    control_answers: list[ControlAnswer]


ReplyT = TypeVar("ReplyT", bound=ControlledReply)
ControlBatch = ControlledBatch[Control | str]  # the real item is the prompt, which only seeds the selection


def ask_with_controls(
    model: LanguageModel,
    prompt: str,
    schema: type[ReplyT],
    purpose: str,
    check: Callable[[ReplyT], list[str]] | None = None,
) -> ReplyT:
    """Return the reply to `prompt`. Raises ControlFailedError if the model misses a control question."""
    batch: ControlBatch = mix_controls(CONTROLS_NAME, [prompt], lambda control: control)
    reply = model.ask(f"{_render_controls(model, batch)}\n{prompt}", schema, purpose=purpose, check=check).value
    batch.check_labels(model, _get_labels(reply))
    return reply


def render_longest_controls(model: LanguageModel) -> str:
    """Return the longest text that `ask_with_controls` can add to a prompt, for token budgets."""
    return max((_render_controls(model, batch) for batch in _list_batches()), key=len) + "\n\n"


def count_question_misses(model: LanguageModel) -> int:
    """Send every control set, and return the number of wrong answers."""

    def count_misses(batch: ControlBatch) -> int:
        reply = model.ask(_render_controls(model, batch), ControlledReply, purpose="answer").value
        return batch.count_misses(_get_labels(reply))

    return sum(model.map(count_misses, _list_batches()))


def _list_batches() -> list[ControlBatch]:
    return build_control_batches(CONTROLS_NAME, lambda control: control)


def _render_controls(model: LanguageModel, batch: ControlBatch) -> str:
    controls = {number: item for number, item in batch.items.items() if isinstance(item, Control)}
    return model.prompts.render(
        "documents/controls",
        source=next(iter(controls.values())).source,
        questions="\n".join(f"Q{number}. {control.text}" for number, control in controls.items()),
    )


def _get_labels(reply: ControlledReply) -> dict[int, str]:
    return {entry.question: entry.answer for entry in reply.control_answers}
