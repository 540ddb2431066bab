"""Mixes control items among the items of a model call, and disables a model that mislabels one."""

import random
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from config.controls import Control, load_control_sets
from connectors.models.language_model import LanguageModel, ModelResponseError, count_tokens

Item = TypeVar("Item")

CONTROL_FAILED_MESSAGE = "The model misjudged an item whose answer is known, so it is ignored; run `storytrace doctor`"


class ControlFailedError(ModelResponseError):
    """The model mislabelled or skipped a control item."""


@dataclass(frozen=True, slots=True)
class ControlledBatch(Generic[Item]):
    items: dict[int, Item]  # real and control items by id, in prompt order
    expected_labels: dict[int, str]  # by the ids of the control items

    @property
    def real_ids(self) -> list[int]:
        """The ids of the real items, in their original order."""
        return [item_id for item_id in self.items if item_id not in self.expected_labels]

    def count_misses(self, labels: Mapping[int, str]) -> int:
        return sum(labels.get(item_id) != expected for item_id, expected in self.expected_labels.items())

    def check_labels(self, model: LanguageModel, labels: Mapping[int, str]) -> None:
        """Disable `model` and raise ControlFailedError unless `labels`, by id, is right for every control.

        Call it on the final reply, not in the `check` of `model.ask`, whose repair request would reveal the controls.
        """
        if self.count_misses(labels):
            error = ControlFailedError(CONTROL_FAILED_MESSAGE)
            model.disable(error)
            raise error


def mix_controls(name: str, items: Sequence[Item], create_item: Callable[[Control], Item]) -> ControlledBatch[Item]:
    """Insert one set of config/controls/`name`.toml at random indexes of `items`, and number the result from 1.

    `repr(items)` is the seed, so that equal items give an equal prompt, which the reply cache needs. Items therefore
    hold only what the prompt shows, and no sets.
    """
    generator = random.Random(repr(list(items)))
    return _insert_controls(items, generator.choice(load_control_sets(name)), create_item, generator)


def build_control_batches(name: str, create_item: Callable[[Control], Item]) -> list[ControlledBatch[Item]]:
    """Return one batch without real items for each set of config/controls/`name`.toml."""
    generator = random.Random(name)
    return [_insert_controls([], controls, create_item, generator) for controls in load_control_sets(name)]


def count_control_tokens(name: str, format_control: Callable[[Control], str]) -> int:
    """Return the prompt tokens to reserve for the largest set of config/controls/`name`.toml."""
    return max(count_tokens("\n\n".join(map(format_control, controls))) for controls in load_control_sets(name))


def _insert_controls(
    items: Sequence[Item], controls: Sequence[Control], create_item: Callable[[Control], Item], generator: random.Random
) -> ControlledBatch[Item]:
    ids = range(1, len(items) + len(controls) + 1)
    controls_by_id = dict(zip(generator.sample(ids, len(controls)), controls, strict=True))
    real_items = iter(items)
    return ControlledBatch(
        {
            item_id: create_item(controls_by_id[item_id]) if item_id in controls_by_id else next(real_items)
            for item_id in ids
        },
        {item_id: control.expected_label for item_id, control in controls_by_id.items()},
    )
