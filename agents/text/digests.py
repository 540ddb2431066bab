"""Short, deterministic ids derived from text."""

import hashlib


def compute_digest(text: str, length: int) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:length]


def compute_short_id(prefix: str, *content: object) -> str:
    return prefix + compute_digest(repr(content), 5)
