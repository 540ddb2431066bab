"""Lists every edit between two document versions as a change or as provably cosmetic."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from agents.diff.alignment import BlockAlignment, align_blocks
from agents.diff.block_comparison import build_change, compare_blocks
from agents.diff.blocks import build_heading_key, split_heading_number
from agents.diff.context_changes import ContextComparer, PositionedEdit
from agents.diff.hidden_edits import iter_credential_edits, iter_heading_credential_edits
from agents.diff.records import Change, ChangeContext, DocumentDiff, IgnoredEdit
from agents.diff.renames import find_renames
from agents.diff.text_comparison import CAPTION_NUMBER, TextComparer
from agents.text.credentials import mask_document
from agents.text.digests import compute_digest
from agents.text.words import detect_language, split_words
from connectors.document import Document, Section

CREDENTIAL_NOTE = "(credential changed)"


def compute_diff(old: Document, new: Document) -> DocumentDiff:
    """Return the changes and the ignored edits in the order of `new`, with credentials masked."""
    unmasked_old, unmasked_new = old, new
    old, new = mask_document(old), mask_document(new)
    old_text, new_text = old.text, new.text
    alignments = _merge_paragraphs(align_blocks(old, new))
    comparer = TextComparer(
        detect_language(new_text or old_text),
        Counter(split_words(old_text)),
        Counter(split_words(new_text)),
        dict(_iter_renumbered_labels(old, new, alignments)),
    )
    edits: list[PositionedEdit] = list(ContextComparer(old, new, alignments, comparer).iter_edits())
    block_edits = {index: edit for index, item in enumerate(alignments) if (edit := compare_blocks(item, comparer))}
    for index in iter_credential_edits(unmasked_old, unmasked_new, alignments):
        if not isinstance(block_edits.get(index), Change):
            change = build_change("reworded", alignments[index].old, alignments[index].new)
            block_edits[index] = replace(change, after=f"{change.after} {CREDENTIAL_NOTE}")
    edits += block_edits.items()
    for section in iter_heading_credential_edits((unmasked_old, unmasked_new), (old, new)):
        edits.append(_build_heading_credential_edit(section, alignments))
    edits.sort(key=lambda edit: edit[0])
    candidates = [(alignments[index : index + 1], edit) for index, edit in edits if isinstance(edit, Change)]
    renames = find_renames([edit for _, edit in candidates], old_text, new_text, comparer.language)
    changes: list[Change] = []
    for index, (alignment, change) in enumerate(candidates):
        if index in renames:
            changes += renames[index]
        elif change.element == "text" and change.kind == "reworded" and _is_replaced_entry(alignment[0]):
            changes += _split_replaced_entry(alignment[0], comparer)
        else:
            changes.append(change)
    changes = list(_add_renamed_paths(changes, old, new, alignments))
    return DocumentDiff(tuple(_assign_ids(changes)), tuple(edit for _, edit in edits if isinstance(edit, IgnoredEdit)))


def _build_heading_credential_edit(section: Section, alignments: Sequence[BlockAlignment]) -> PositionedEdit:
    indexes = [index for index, item in enumerate(alignments) if item.new and item.new[0].section is section]
    context = ChangeContext(section.path)
    change = Change("", "reworded", section.title, section.title, f"{section.title} {CREDENTIAL_NOTE}")
    return min(indexes, default=len(alignments)), replace(
        change, element="heading", context=context, old_context=context
    )


def _merge_paragraphs(alignments: list[BlockAlignment]) -> list[BlockAlignment]:
    """Merge the consecutive added, or removed, sentences of one paragraph."""
    groups: list[list[BlockAlignment]] = []
    for item in alignments:
        if groups and _continues_paragraph(groups[-1][-1], item):
            groups[-1].append(item)
        else:
            groups.append([item])
    return [
        BlockAlignment(tuple(b for item in group for b in item.old), tuple(b for item in group for b in item.new))
        if len(group) > 1
        else group[0]
        for group in groups
    ]


def _continues_paragraph(last: BlockAlignment, item: BlockAlignment) -> bool:
    if (item.old and item.new) or (bool(last.old), bool(last.new)) != (bool(item.old), bool(item.new)):
        return False
    previous, block = (last.old or last.new)[-1], (item.old or item.new)[0]
    return (
        block.block.kind == previous.block.kind == "sentence"
        and (previous.group_key, previous.index + 1) == (block.group_key, block.index)
        and previous.context.scope == block.context.scope
        and not block.context.label
    )


def _iter_renumbered_labels(
    old: Document, new: Document, alignments: Sequence[BlockAlignment]
) -> Iterator[tuple[tuple[str, str], str]]:
    """Yield the entries of `TextComparer.renumbered_labels`."""
    old_numbers, new_numbers = (
        {build_heading_key(item.title): item.number or split_heading_number(item.title)[0] for item in side.sections}
        for side in (old, new)
    )
    yield from ((("", number), new_numbers[key]) for key, number in old_numbers.items() if key in new_numbers)
    for item in alignments:
        if item.old and item.new:
            before, after = (re.sub(r"^\W+|\W+$", "", side[0].context.label) for side in (item.old, item.new))
            if before != after and before not in item.old[0].text:
                yield ("", before), after
            old_caption, new_caption = (CAPTION_NUMBER.match(side[0].text) for side in (item.old, item.new))
            if old_caption and new_caption:
                yield (old_caption[1].lower(), old_caption[2]), new_caption[2]


def _is_replaced_entry(alignment: BlockAlignment) -> bool:
    """Return whether a row with another key, or a list item with no word in common, took the position of one."""
    if not alignment.is_positional:
        return False
    old, new = alignment.old[0], alignment.new[0]
    return not set(split_words(old.row_key or old.text)) & set(split_words(new.row_key or new.text))


def _split_replaced_entry(alignment: BlockAlignment, comparer: TextComparer) -> list[Change]:
    edits = (compare_blocks(BlockAlignment(*sides), comparer) for sides in ((alignment.old, ()), ((), alignment.new)))
    return [edit for edit in edits if isinstance(edit, Change)]


def _add_renamed_paths(
    changes: Sequence[Change], old: Document, new: Document, alignments: Sequence[BlockAlignment]
) -> Iterator[Change]:
    """Yield `changes`, with the new heading path for each removal from under a renamed heading."""
    old_paths, new_paths = ({section.path for section in side.sections} for side in (old, new))
    pairs = dict.fromkeys((e.old[0].section.path, e.new[0].section.path) for e in alignments if e.old and e.new)
    renamed_paths = {
        before[:depth]: after[:depth]
        for before, after in reversed(pairs)
        if len(before) == len(after)
        for depth in range(1, len(before) + 1)
        if before[:depth] not in new_paths and after[:depth] not in old_paths
    }
    for change in changes:
        path = () if change.after else change.context.heading_path
        depth = max((depth for depth in range(len(path) + 1) if path[:depth] in renamed_paths), default=0)
        yield replace(change, renamed_heading_path=renamed_paths[path[:depth]] + path[depth:]) if depth else change


def _assign_ids(changes: list[Change]) -> Iterator[Change]:
    """Derive each id from the change's content, so that it is stable when other edits are added."""
    name_counts: Counter[str] = Counter()
    ids = set()
    for change in changes:
        name, change_id = "\n".join((change.kind, change.before, change.after)), ""
        while not change_id or change_id in ids:
            name_counts[name] += 1
            change_id = "c" + compute_digest(f"{name}{name_counts[name]}", 6)
        ids.add(change_id)
        yield replace(change, id=change_id)
