"""Loads the plan that orders the story agents."""

import tomllib
from typing import Literal

from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError

from config.errors import InputError
from config.prompts import UPGRADE_STEP, PromptLoader

PLAN_PATH = "story/plan.toml"


class PlanStep(BaseModel):
    model_config = ConfigDict(extra="forbid")

    agent: str
    subtask: str
    output: Literal["story", "criteria", "verification"]


def load_plan(prompts: PromptLoader) -> list[PlanStep]:
    """Return the writing steps and then the verification step, or raise InputError if the plan is invalid."""
    try:
        steps = TypeAdapter(list[PlanStep]).validate_python(tomllib.loads(prompts.read(PLAN_PATH)).get("step"))
    except (tomllib.TOMLDecodeError, ValidationError) as error:
        raise InputError(
            f"{PLAN_PATH} in llm.prompts must list each [[step]] with agent, subtask and output. {UPGRADE_STEP}"
        ) from error
    outputs = [step.output for step in steps]
    if len(steps) < 2 or outputs[-1] != "verification" or "verification" in outputs[:-1]:
        raise InputError(f'{PLAN_PATH} in llm.prompts needs a writing step, and output = "verification" only last.')
    for step in steps:
        for name in (step.agent, step.subtask):
            prompts.read(f"story/{name}.md")  # raises InputError if the file is missing
    return steps
