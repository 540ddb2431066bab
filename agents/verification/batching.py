"""Splits drafts and their sources into calls that fit the model's window. No text is dropped."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from agents.verification.drafts import Draft
from connectors.models.language_model import count_tokens

TAG_TOKENS = 14  # the number and tags of one draft or source
SOURCE_ID_TOKENS = 2
MIN_SOURCE_TOKENS = 100
# Zero-width split points, from the preferred to the last resort: lines, sentences, words, characters.
_SPLIT_POINTS = (r"(?<=\n)", r"(?<=[.!?]\s)", r"(?<=\s)", r"")


def count_draft_tokens(drafts: Sequence[Draft]) -> int:
    sources = {source for draft in drafts for source in draft.sources}
    texts = [*sources, *(draft.text for draft in drafts)]
    source_id_count = sum(len(draft.sources) for draft in drafts)
    return sum(count_tokens(text) + TAG_TOKENS for text in texts) + SOURCE_ID_TOKENS * source_id_count


def split_draft(draft: Draft, capacity: int) -> list[Draft]:
    """Return copies of `draft` that share out its sources and each fit `capacity` tokens; none if its text does not."""
    if count_draft_tokens([draft]) <= capacity:
        return [draft]
    # The same limit for all short drafts gives them the same fragments, which they then share in a call.
    limit = min(capacity * 2 // 3, capacity - count_tokens(draft.text) - 2 * TAG_TOKENS - SOURCE_ID_TOKENS)
    if limit < MIN_SOURCE_TOKENS:
        return []
    fragments = split_text("\n\n".join(draft.sources), limit)
    return [replace(draft, sources=(fragment,)) for fragment in fragments]


def split_into_batches(drafts: Iterable[Draft], capacity: int, max_count: int) -> list[list[Draft]]:
    """Group the distinct `drafts`, keeping those with the same sources together."""
    drafts_by_sources: dict[tuple[str, ...], list[Draft]] = {}
    for draft in dict.fromkeys(drafts):
        drafts_by_sources.setdefault(draft.sources, []).append(draft)
    batches: list[list[Draft]] = []
    for draft in (draft for group in drafts_by_sources.values() for draft in group):
        if not batches or len(batches[-1]) == max_count or count_draft_tokens([*batches[-1], draft]) > capacity:
            batches.append([])
        batches[-1].append(draft)
    return batches


def split_text(text: str, limit: int, split_points: Sequence[str] = _SPLIT_POINTS) -> Iterator[str]:
    """Yield fragments of at most `limit` tokens that join to `text`."""
    fragment = ""
    for piece in re.split(split_points[0], text):
        if fragment and count_tokens(fragment + piece) > limit:
            yield fragment
            fragment = ""
        if count_tokens(piece) > limit:
            yield from split_text(piece, limit, split_points[1:])
        else:
            fragment += piece
    if fragment:
        yield fragment
