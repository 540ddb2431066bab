"""The names of the test management tools. Apart from the settings, so that `--help` does not import pydantic."""

from typing import Literal

ToolName = Literal["xray-cloud", "xray-datacenter", "zephyr-cloud"]
