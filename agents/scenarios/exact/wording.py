"""The cue words and step templates of each language."""

import re
from dataclasses import dataclass
from functools import cache

from agents.scenarios.drafts import StepDraft
from agents.scenarios.statements import Statement
from config.words import load_word_lists

_LANGUAGES = load_word_lists("scenarios_languages")


@dataclass(frozen=True, slots=True)
class Case:
    """A step without its source."""

    action: str
    data: str
    expected: str

    def to_step(self, statement: Statement) -> StepDraft:
        return StepDraft(self.action, self.data, self.expected, (statement,))


def get_cue_pattern(language: str, name: str) -> str:
    """Return a regular expression for the cues `name`. It matches nothing if `language` has none."""
    cues = _LANGUAGES.get(language, {}).get("cues", {}).get(name)
    return rf"(?<![\w-])(?:{cues})(?![\w-])" if cues else "(?!)"


@cache
def compile_cues(language: str, name: str) -> re.Pattern[str]:
    return re.compile(get_cue_pattern(language, name), re.IGNORECASE)


def format_template(language: str, name: str, /, **values: str) -> str:
    templates = _LANGUAGES.get(language, {}).get("templates") or _LANGUAGES["english"]["templates"]
    return str(templates[name]).format(**values)


def format_sentence(text: str) -> str:
    text = text.strip(" ,;:")
    first_word = text.partition(" ")[0]
    if first_word.isalpha() and first_word.islower():  # not "iPhone" or "user_id"
        text = text[0].upper() + text[1:]
    return text if text.endswith((".", "!", "?")) else f"{text}."


def format_subject(subject: str, language: str) -> str:
    """Return `subject` for the middle of a sentence. Without an article, its capital letter may belong to a name."""
    if compile_cues(language, "article").match(subject):
        return subject[0].lower() + subject[1:]
    return format_template(language, "quote", text=subject) if subject[:1].isupper() else subject
