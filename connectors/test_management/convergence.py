"""Compares a test's current state with a planned update, and writes the remaining difference step by step."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from itertools import zip_longest

from config.errors import InputError
from connectors.test_management.errors import StaleTestError
from connectors.test_management.records import ToolStep, ToolTest
from connectors.test_management.rich_text import read_markup


def require_expected_state(current: ToolTest | None, original: ToolTest, target: ToolTest) -> ToolTest:
    """Return `current` if each of its parts is as in `original` or in `target`; otherwise raise StaleTestError.

    A written part that the tool stored in another spelling is returned as it is in `target`.
    """
    if current is None:
        raise StaleTestError(f"{original.key} was deleted or is hidden.")
    current = _adopt_target_markup(current, original, target)
    is_expected = all(
        getattr(current, name) in (getattr(original, name), getattr(target, name))
        for name in ("kind", "title", "precondition", "script")
    )
    if not (is_expected and _are_expected_steps(current.steps, original.steps, target.steps)):
        raise StaleTestError(f"{current.key} was edited after the update was planned.")
    return current


def _adopt_target_markup(current: ToolTest, original: ToolTest, target: ToolTest) -> ToolTest:
    def select_markup(stored: str, before: str, after: str) -> str:
        # An unchanged part is compared exactly, since parsing drops formatting that a user may have added.
        if before != after and stored not in (before, after):
            with suppress(InputError):
                return after if read_markup(stored, current.markup) == read_markup(after, current.markup) else stored
        return stored

    steps = list(current.steps)
    for index, (step, target_step) in enumerate(zip(current.steps, target.steps, strict=False)):
        original_step = original.steps[index] if index < len(original.steps) else ToolStep()
        action, data, expected = map(select_markup, step.cells, original_step.cells, target_step.cells)
        steps[index] = step.replace_cells(ToolStep(action=action, data=data, expected=expected))
    names = ("precondition", "script") if current.kind == "text" else ("precondition",)
    fields = {name: select_markup(*(getattr(test, name) for test in (current, original, target))) for name in names}
    return current.model_copy(update={"steps": tuple(steps), **fields})


def _are_expected_steps(current: Sequence[ToolStep], original: Sequence[ToolStep], target: Sequence[ToolStep]) -> bool:
    shorter, longer = sorted((original, target), key=len)
    # `StepWriter` rewrites steps only while the test has as many as the longer record.
    if len(current) < len(longer) and _list_cells(current[: len(shorter)]) != _list_cells(shorter):
        return False
    rows = zip_longest(current, original, target)
    return all(_is_expected_step(step, before, after) for step, before, after in rows if step)


def _is_expected_step(current: ToolStep, original: ToolStep | None, target: ToolStep | None) -> bool:
    if target and (current.cells, current.called_test) == (target.cells, target.called_test):
        return True
    # Attachments and values that were added since must not be removed or end up under another step's text.
    compared = ("cells", "called_test", "attachments", "filled_fields")
    return original is not None and all(getattr(current, name) == getattr(original, name) for name in compared)


def _list_cells(steps: Sequence[ToolStep]) -> list[tuple[str, str, str]]:
    return [step.cells for step in steps]


class StepWriter(ABC):
    """Writes single steps, as both editions of Xray do."""

    def _write_steps(self, current: ToolTest, target: tuple[ToolStep, ...]) -> None:
        """Order the writes so that a step's text is at its new index before its old index is overwritten."""
        for step in target[len(current.steps) :]:
            self._add_step(current, step)
        pairs = list(zip(current.steps, target, strict=False))
        for old, new in pairs if len(target) < len(current.steps) else reversed(pairs):
            if old.cells != new.cells:
                self._update_step(current, old, new)
        for step in reversed(current.steps[len(target) :]):
            self._remove_step(current, step)

    @abstractmethod
    def _add_step(self, test: ToolTest, step: ToolStep) -> None: ...

    @abstractmethod
    def _update_step(self, test: ToolTest, old: ToolStep, new: ToolStep) -> None: ...

    @abstractmethod
    def _remove_step(self, test: ToolTest, step: ToolStep) -> None: ...


def get_changed_cells(names: tuple[str, str, str], old: ToolStep, new: ToolStep) -> dict[str, str]:
    """Return the cells of `new` that differ from `old`, under the tool's `names` for action, data and result."""
    return {name: after for name, before, after in zip(names, old.cells, new.cells, strict=True) if before != after}
