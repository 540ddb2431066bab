"""Detects lists of bare names, such as people or ports, whose items state nothing on their own."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from agents.text.words import split_words
from agents.trace.requirements import Requirement
from connectors.document import Block

MAX_NAME_WORDS = 4
# A shorter introduction, such as "Reviewers:", is a label and not a statement.
MIN_STATEMENT_WORDS = 4


def collapse_name_lists(
    requirements: Sequence[Requirement], is_linked: Callable[[Requirement], bool]
) -> Iterator[Requirement]:
    """Replace the names of a list by its introduction, unless a link to one of them shows that each needs a test."""
    texts = {requirement.block.text for requirement in requirements}
    for _, group in groupby(requirements, _get_list_key):
        entries = list(group)
        names = list(filter(_is_name, entries))
        if len(names) <= max(1, len(entries) / 2) or any(map(is_linked, names)):
            yield from entries
            continue
        first, introduction = names[0], names[0].block.list_intro
        if introduction not in texts and len(split_words(introduction)) >= MIN_STATEMENT_WORDS:
            block = replace(first.block, block=Block("sentence", introduction), text=introduction, list_intro="")
            yield replace(first, block=block)
        yield from (entry for entry in entries if not _is_name(entry))


def _get_list_key(requirement: Requirement) -> tuple[int, str, str]:
    return requirement.block.section_index, requirement.block.block.kind, requirement.block.list_intro


def _is_name(requirement: Requirement) -> bool:
    """Return whether `requirement` is a list item of one word or of a few capitalised ones, with no number."""
    text = requirement.text
    return (
        requirement.block.block.kind == "item"
        and len(split_words(text)) <= MAX_NAME_WORDS
        and not any(map(str.isdigit, text))
        and all(word.lower() != word for word in text.split()[1:] if split_words(word))
    )
