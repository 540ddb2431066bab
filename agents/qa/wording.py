"""Cues in the wording of a request, for use without a model."""

import re
from collections.abc import Iterable, Sequence

from agents.text.words import FUNCTION_WORDS, detect_language, extract_terms, split_words
from config.words import load_word_lists

MAX_CONTEXT_QUESTIONS = 2
MAX_FOLLOW_UP_KEYWORDS = 2


def _compile_alternatives(patterns: Iterable[str]) -> re.Pattern[str]:
    return re.compile(rf"(?<!\w)(?:{'|'.join(patterns)})(?!\w)", re.IGNORECASE)


_WORD_LISTS = load_word_lists("questions")
TASK_CUES = {task: _compile_alternatives(cues) for task, cues in _WORD_LISTS["tasks"].items()}
_CUES = {name: _compile_alternatives(patterns) for name, patterns in _WORD_LISTS["wording"].items()}
_EXPECTED_VALUES = [(_compile_alternatives(entry["cues"]), entry["kinds"]) for entry in _WORD_LISTS["expected_values"]]


def has_cue(name: str, text: str) -> bool:
    """`name` is a key under [wording] in questions.toml."""
    return bool(_CUES[name].search(text.strip()))


def is_question(request: str) -> bool:
    return "?" in request or "？" in request or has_cue("question", request)


def extract_keywords(request: str, language: str = "") -> list[str]:
    """Return the distinct words that an answer must be about."""
    skipped = FUNCTION_WORDS.get(language or detect_language(request), frozenset())
    return list(dict.fromkeys(word for word in split_words(_CUES["filler"].sub(" ", request)) if word not in skipped))


def extract_topic(request: str) -> str:
    """Return `request` without the words about the task: "returns" for "summarise the chapter on returns"."""
    skipped = FUNCTION_WORDS.get(detect_language(request), frozenset())
    remainder = _CUES["about_documents"].sub(" ", TASK_CUES["search"].sub(" ", request))
    return " ".join(word for word in split_words(remainder) if word not in skipped)


def get_expected_value_kinds(question: str) -> list[str] | None:
    """Return the kinds of quantity that `question` asks for: an empty list for any kind, None for no quantity."""
    return next((kinds for cues, kinds in _EXPECTED_VALUES if cues.search(question.strip())), None)


def add_previous_questions(question: str, previous_questions: Sequence[str]) -> str:
    """Return a search query for a follow-up: `question` after the most recent of `previous_questions`."""
    return " ".join([*previous_questions[-MAX_CONTEXT_QUESTIONS:], question])


def build_follow_up_query(request: str, previous_requests: Sequence[str]) -> str:
    """Return `request`, after the previous requests if it is too short to be a query of its own."""
    is_standalone = len(extract_keywords(request)) > MAX_FOLLOW_UP_KEYWORDS
    return request if is_standalone else add_previous_questions(request, previous_requests)


def compute_term_coverage(text: str, source: str) -> float:
    """Return the ratio of the terms of `text` that occur in `source`."""
    language = detect_language(source)
    terms = set(extract_terms(text, language))
    return len(terms & set(extract_terms(source, language))) / len(terms) if terms else 0
