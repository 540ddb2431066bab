"""Classifies a heading or list introduction as in scope, out of scope or an open question, in any lexicon language."""

import re
from typing import Literal

from agents.text.words import split_words
from config.lexicons import list_phrases

Scope = Literal["in_scope", "out_of_scope", "open_question"]

_EXCLUDING_SCOPES: tuple[Scope, ...] = ("out_of_scope", "open_question")
_TITLE_DECORATION = re.compile(r"^[\d.\s]+|\([^()]*\)")
_RELEASE_NAME = re.compile(r"\b(?:v|(?:version|release|phase) )\d+(?:\.\d+)*\b", re.IGNORECASE)


def normalize_phrase(text: str) -> str:
    """Return the case-folded words of `text`, delimited and enclosed by single spaces. Any release is "mvp"."""
    return f" {' '.join(split_words(_RELEASE_NAME.sub('mvp', text)))} "


def load_normalized_phrases(key: str) -> list[str]:
    return [normalize_phrase(phrase) for phrase in list_phrases("structure", key)]


_PHRASES = {scope: load_normalized_phrases(scope) for scope in ("in_scope", *_EXCLUDING_SCOPES)}
_TITLES = {scope: frozenset(load_normalized_phrases(f"{scope}_titles")) for scope in _EXCLUDING_SCOPES}


def classify_scope(text: str) -> Scope | None:
    """Return the scope that `text` declares, or None. A mixed title such as "Goals and non-goals" declares none."""
    normalized, full_text = normalize_phrase(_TITLE_DECORATION.sub("", text)), normalize_phrase(text)
    for scope in _EXCLUDING_SCOPES:
        if normalized in _TITLES[scope]:
            return scope
        if phrase := next((phrase for phrase in _PHRASES[scope] if phrase in full_text), None):
            remainder = normalized.replace(phrase, " ")
            return None if any(other in remainder for other in _PHRASES["in_scope"]) else scope
    return "in_scope" if normalized in _PHRASES["in_scope"] else None


def classify_scope_prefix(text: str) -> Scope | None:
    """Return the scope that a run-in title declares, as in "Out of scope: refunds.", or None."""
    title, colon, _ = text.partition(":")
    normalized = normalize_phrase(title) if colon else ""
    return next(
        (scope for scope in _EXCLUDING_SCOPES if normalized in _TITLES[scope] or normalized in _PHRASES[scope]), None
    )
