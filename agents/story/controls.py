"""The control items of the story agents' calls."""

from agents.story.replies import StoryAssessment
from agents.verification import ControlledBatch, build_control_batches
from config.controls import Control
from config.prompts import fence_untrusted_text
from connectors.models.language_model import LanguageModel

CONTROLS_NAME = "story"


def list_control_batches() -> list[ControlledBatch[Control]]:
    return build_control_batches(CONTROLS_NAME, lambda control: control)


def format_controls(batch: ControlledBatch[Control]) -> list[str]:
    return [f"Rule: {batch.items[1].source}", *(f"{number}. {control.text}" for number, control in batch.items.items())]


def get_control_labels(reply: StoryAssessment) -> dict[int, str]:
    return {entry.criterion: entry.label for entry in reply.calibration}


def count_story_misses(model: LanguageModel) -> int:
    """Send every control set with its rule as the story, and return the number of mislabelled items."""

    def count_misses(batch: ControlledBatch[Control]) -> int:
        story = fence_untrusted_text("story", batch.items[1].source)
        calibration = fence_untrusted_text("calibration", "\n".join(format_controls(batch)))
        prompt = "\n".join((model.prompts.render("story/assess"), story, calibration))
        return batch.count_misses(get_control_labels(model.ask(prompt, StoryAssessment, purpose="controls").value))

    return sum(model.map(count_misses, list_control_batches()))
