"""Finds the edits that the compared text does not show: replaced link targets and masked credentials."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from urllib.parse import unquote

from agents.diff.alignment import BlockAlignment
from agents.diff.blocks import IndexedBlock, build_heading_key
from agents.text.block_context import list_context_blocks
from agents.text.credentials import MASK, list_masked_values, mask_credentials
from connectors.builder import PAGE_ID_PATTERN
from connectors.document import Block, Document, Section

_TRACKING_PARAMETER = re.compile(r"(?:utm_\w+|gclid|fbclid|msclkid|mc_[ce]id|atlOrigin)=")


def list_hidden_targets(blocks: Iterable[IndexedBlock]) -> list[str]:
    """Return the link targets that the text of `blocks` does not show."""
    return [link.target for item in blocks for link in item.block.references if link.target not in item.block.text]


def list_replaced_targets(blocks: Sequence[IndexedBlock], other_blocks: Sequence[IndexedBlock]) -> list[str]:
    """Return the link targets of `blocks` that `other_blocks` have in no equivalent form, with credentials masked."""
    other_keys = set(map(_normalize_target, _list_text_targets(other_blocks)))
    targets = {_normalize_target(target): target for target in _list_text_targets(blocks)}
    return [mask_credentials(target) for key, target in targets.items() if key not in other_keys]


def iter_credential_edits(old: Document, new: Document, alignments: Sequence[BlockAlignment]) -> Iterator[int]:
    """Yield the indexes of the `alignments` whose credentials differ in the unmasked `old` and `new`."""
    pairs = {index: item for index, item in enumerate(alignments) if _has_mask(item.old) and _has_mask(item.new)}
    if not pairs:
        return
    old_blocks, new_blocks = list_context_blocks(old), list_context_blocks(new)
    for index, item in pairs.items():
        before, after = (
            sorted(text for entry in side for text in _list_credentials(originals[entry.index].block, entry.block))
            for side, originals in ((item.old, old_blocks), (item.new, new_blocks))
        )
        if before != after:
            yield index


def iter_heading_credential_edits(originals: Sequence[Document], masked: Sequence[Document]) -> Iterator[Section]:
    """Yield the masked new sections whose heading has another credential. Each argument is (old, new)."""
    old, new = map(_index_heading_credentials, originals, masked)
    changed_keys = {key for key in old.keys() & new.keys() if sorted(old[key]) != sorted(new[key])}
    for section in masked[1].sections if changed_keys else ():
        if build_heading_key(section.title) in changed_keys:
            yield section


def _list_text_targets(blocks: Sequence[IndexedBlock]) -> list[str]:
    return list_hidden_targets(item for item in blocks if item.block.kind != "image")


def _normalize_target(target: str) -> str:
    """Return the page id in `target`, or `target` without its scheme, trailing slash and tracking parameters."""
    if page := PAGE_ID_PATTERN.search(target):
        return page[1]
    address, _, fragment = target.partition("#")
    path, _, query = address.partition("?")
    path = re.sub(r"^https?://(?:www\.)?([^/]*)", lambda match: match[1].lower(), path).rstrip("/")
    parameters = sorted(item for item in query.split("&") if item and not _TRACKING_PARAMETER.match(item))
    return unquote(" ".join((path, *parameters, fragment))).strip()


def _has_mask(blocks: Sequence[IndexedBlock]) -> bool:
    return any(MASK in item.block.labelled_text for item in blocks)


def _list_credentials(original: Block, masked: Block) -> list[str]:
    originals, shown = ((*block.header, *(block.cells or [block.text])) for block in (original, masked))
    return list(chain.from_iterable(map(list_masked_values, originals, shown)))


def _index_heading_credentials(original: Document, masked: Document) -> dict[str, list[str]]:
    credentials: dict[str, list[str]] = {}
    for section, shown in zip(original.sections, masked.sections, strict=True):
        if values := list_masked_values(section.title, shown.title):
            credentials.setdefault(build_heading_key(shown.title), []).extend(values)
    return credentials
