"""Find vague words, which two testers would interpret differently."""

import re

from agents.story.vocabulary import REMEDIES, get_custom_phrase_list, get_phrase_list
from agents.text.quantities import find_quantities
from config.story import StorySettings

MEASURABLE_REMEDIES = ("a time", "a number")
MAX_QUANTITY_CHARS = 60
_QUOTED = re.compile(r"\"[^\"]*\"|“[^“”]*”|(?<!\w)'[^']*'(?!\w)|https?://\S+|\([^()]*\)")
_QUANTITY_PREFIX = re.compile(r" (?:for|until|than|to within) (?:up to |at most |at least )?", re.I)
_PHRASE_END = re.compile(r"\s*(?:$|[^\w\s]|(?:in|on|at|for|from|with|to|so)\b)", re.I)


def find_vague_words(text: str, settings: StorySettings) -> list[str]:
    """Return the vague words in `text`, except names, labels, parentheticals and those that a number quantifies."""
    vague_words = get_custom_phrase_list("vague", settings.vague_words, settings.allowed_words)
    if not vague_words.may_occur_in(text):
        return []
    matches = vague_words.pattern.finditer(_QUOTED.sub("", text))
    matched_words = [match[0] for match in matches if not (_is_name(match) or _has_precise_sense(match))]
    if matched_words and any(value.text.lower() != "one" for value in find_quantities(text)):
        return [word for word in matched_words if get_remedy(word) not in MEASURABLE_REMEDIES]
    return matched_words


def get_remedy(word: str) -> str:
    return REMEDIES.get(word.lower(), "what a tester would see")


def _is_name(match: re.Match[str]) -> bool:
    """Return whether `match` is part of a name, such as the UI element "quick link"."""
    is_control_name = match[0] in get_phrase_list("naming_words") and get_phrase_list("controls").pattern.match(
        match.string, match.end() + 1
    )
    return bool(is_control_name) or (match.start() > 0 and match[0].istitle())


def _has_precise_sense(match: re.Match[str]) -> bool:
    """Return whether `match` is used in a precise sense, as in "good for 2 days" or "and more is refused"."""
    text = match.string
    if match[0] in get_phrase_list("list_endings"):
        return not _PHRASE_END.match(text, match.end())
    if text.endswith(" to ", 0, match.start()) and not _PHRASE_END.match(text, match.end()):
        return True  # an adverb of a purpose, which is not tested
    prefix = _QUANTITY_PREFIX.match(text, match.end())
    return bool(
        prefix
        and any(not value.start for value in find_quantities(text[prefix.end() : prefix.end() + MAX_QUANTITY_CHARS]))
    )
