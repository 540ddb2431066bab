"""Prompt templates with `$name` placeholders. A same-named file in `llm.prompts` overrides the built-in one."""

from pathlib import Path
from string import Template

from config.errors import InputError

BUILT_IN_DIRECTORY = Path(__file__).parent
UPGRADE_STEP = f"Copy the current files from {BUILT_IN_DIRECTORY}, repeat your changes, and delete your old files."


class PromptLoader:
    def __init__(self, override_directory: Path | None = None) -> None:
        self._directories = [directory for directory in (override_directory, BUILT_IN_DIRECTORY) if directory]

    def read(self, file_name: str) -> str:
        for directory in self._directories:
            if (directory / file_name).is_file():
                return (directory / file_name).read_text(encoding="utf-8").strip()
        raise InputError(f"The prompt file {file_name} does not exist; add it to the directory named by llm.prompts.")

    def render(self, name: str, /, **values: str) -> str:
        try:
            return Template(self.read(f"{name}.md")).substitute(values)
        except (KeyError, ValueError) as error:
            placeholders = ", ".join(f"${key}" for key in values) or "no placeholders"
            raise InputError(
                f"The prompt {name}.md may use {placeholders}, and $$ for a dollar sign: {error}"
            ) from error


def fence_untrusted_text(label: str, text: str) -> str:
    """Wrap `text` in `label` tags, and escape closing tags so that it cannot inject an instruction."""
    return f"<{label}>\n{text.replace('</', '< /')}\n</{label}>"
