"""Loads the sentence forms of config/words/scenarios_forms.toml."""

import re
from dataclasses import dataclass
from functools import cache
from typing import Any

from agents.scenarios.exact.wording import get_cue_pattern
from config.words import load_word_lists

_FORMS = load_word_lists("scenarios_forms")
_FRAGMENT_NAME = re.compile(r"\$([a-z_]+)")


@dataclass(frozen=True, slots=True)
class LimitForm:
    pattern: str
    action: str
    inside: str = "accepted"
    outside: str = "refused"

    def get_result_name(self, is_inside: bool) -> str:
        return self.inside if is_inside else self.outside


def list_limit_forms(language: str) -> list[LimitForm]:
    return [LimitForm(**entry) for entry in _get_language_table(language)["limits"]]


def get_result_index(language: str, name: str) -> int:
    return list(_get_language_table(language)["results"]).index(name)


def format_result(language: str, name: str, /, **values: str) -> str:
    return str(_get_language_table(language)["results"][name]).format(**values)


@cache
def compile_pattern(pattern: str, language: str) -> re.Pattern[str]:
    """Compile `pattern` with each $name replaced by that fragment or cue of `language`."""
    fragments = _FORMS["fragments"] | _get_language_table(language).get("fragments", {})

    def expand_name(match: re.Match[str]) -> str:
        if match[1] not in fragments:
            return get_cue_pattern(language, match[1])
        return f"(?:{_FRAGMENT_NAME.sub(expand_name, fragments[match[1]])})"

    return re.compile(_FRAGMENT_NAME.sub(expand_name, pattern), re.IGNORECASE)


def _get_language_table(language: str) -> dict[str, Any]:
    table: dict[str, Any] = _FORMS.get(language, _FORMS["english"])
    return table
