"""Refuses the files in `llm.prompts` that would be ignored or would fail when they are used."""

import os
from collections.abc import Iterator
from pathlib import Path
from string import Template

from config.errors import InputError
from config.prompts import BUILT_IN_DIRECTORY, UPGRADE_STEP, PromptLoader
from config.prompts.plan import load_plan


def validate_overrides(override_directory: Path | None) -> None:
    """Raise InputError for every file that nothing reads, or that has a placeholder which the built-in file lacks."""
    if override_directory is None:
        return
    if not override_directory.is_dir():
        raise InputError(f"llm.prompts is {override_directory}, which is not a directory.")
    overrides, built_in = PromptLoader(override_directory), PromptLoader()
    # A prompt that only the plan names takes no values.
    templates = {f"story/{name}.md": "" for step in load_plan(overrides) for name in (step.agent, step.subtask)}
    templates |= {name: built_in.read(name) for name in _list_prompt_files(BUILT_IN_DIRECTORY)}
    problems = []
    for name in sorted(_list_prompt_files(override_directory)):
        if name not in templates:
            problems.append(f"{name} is not used")
        elif name.endswith(".md"):
            template = Template(overrides.read(name))
            if unknown := set(template.get_identifiers()) - set(Template(templates[name]).get_identifiers()):
                problems.append(f"{name} has the unknown placeholder ${', $'.join(sorted(unknown))}")
            elif not template.is_valid():
                problems.append(f"{name} has a dollar sign that is not written as $$")
    if problems:
        raise InputError(f"In llm.prompts, {'; '.join(problems)}. {UPGRADE_STEP}")


def _list_prompt_files(root: Path) -> Iterator[str]:
    # A Kubernetes volume consists of symbolic links into hidden directories.
    for directory, subdirectories, file_names in os.walk(root, followlinks=True):
        subdirectories[:] = [name for name in subdirectories if not name.startswith(".")]
        for name in file_names:
            if name.endswith((".md", ".toml")) and not name.startswith("."):
                yield Path(directory, name).relative_to(root).as_posix()
