"""Detects text that moves between paired pages, so that neither its removal nor its addition counts as an edit."""

import json
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime

from sqlalchemy import select

from agents.diff import MovedBlock, compute_diff, find_moved_blocks
from agents.trace.requirements import list_requirements
from bot.core.services import Services
from bot.store.database import compute_digest
from bot.store.revisions import get_page_id, load_latest_revision, load_revision
from bot.store.tables import (
    ItemRow,
    KeyValueRow,
    LinkCorrectionRow,
    LinkRow,
    LinkVerdictRow,
    MissedEditRow,
    RevisionRow,
    SourceRow,
)
from config.settings import Pairing
from connectors.document import Block, Document

# A cut and a paste that are further apart are independent edits. Pages from one template share sentences too.
MOVE_WINDOW_SECONDS = 86_400
MAX_COMPARED_REVISIONS = 30


@dataclass(frozen=True, slots=True)
class Move:
    """Blocks of revision `origin_baseline` of `origin` that arrived in revision `target_revision` of `target`."""

    origin: str
    origin_baseline: int
    target: str
    target_revision: int
    digests: frozenset[str]  # of the blocks' texts on both sides; no text is stored


@dataclass(frozen=True, slots=True)
class _Edit:
    source: SourceRow
    baseline: int
    revision: int
    old: Document
    new: Document


def record_moves(services: Services, source: SourceRow, pairings: list[Pairing]) -> None:
    """Compare the unassessed edit of `source`, or its first revision, with the recent edits of the other sources."""
    if source.assessed == source.revision > 1:
        return
    edit = _load_edit(services, source, source.assessed if source.revision > 1 else 0, source.revision)
    for pairing in pairings:
        for other in _iter_recent_edits(services, edit, pairing):
            for removal, addition in ((edit, other), (other, edit)):
                if blocks := _find_blocks(removal, addition):
                    _store_move(services, pairing, removal, addition, blocks, other)


def has_moves(services: Services) -> bool:
    return bool(services.database.fetch_first(select(KeyValueRow.name).where(KeyValueRow.name.startswith("moved:"))))


def list_moves(services: Services, source_id: str) -> list[Move]:
    """Return the moves from and to `source_id`."""
    query = select(KeyValueRow).where(
        KeyValueRow.name.startswith("moved:"), KeyValueRow.name.contains(f":{source_id}:")
    )
    moves = []
    for row in services.database.fetch_all(query.order_by(KeyValueRow.name)):
        _, origin, baseline, target, revision = row.name.split(":")
        moves.append(Move(origin, int(baseline), target, int(revision), frozenset(json.loads(row.value))))
    return [move for move in moves if source_id in (move.origin, move.target)]


def restore_moved_blocks(services: Services, source_id: str, baseline: int, revision: int, new: Document) -> Document:
    """Return `new` with the blocks that moved away after `baseline` and that their target still has."""
    for move in list_moves(services, source_id):
        if move.origin == source_id and baseline <= move.origin_baseline < revision:
            target = load_latest_revision(services.database, move.target) or Document()
            moved_count = sum(compute_block_digest(block) in move.digests for block in target.blocks)
            origin = load_revision(services.database, source_id, move.origin_baseline)
            blocks = [block for block in origin.blocks if compute_block_digest(block) in move.digests]
            if moved_count < len(blocks):
                blocks = [block for block in blocks if block.text in target.text]
            new = _insert_blocks(new, origin, set(blocks))
    return new


def get_arrived_digests(services: Services, source_id: str, baseline: int, revision: int) -> set[str]:
    moves = list_moves(services, source_id)
    arrivals = (move for move in moves if move.target == source_id and baseline < move.target_revision <= revision)
    return {digest for move in arrivals for digest in move.digests}


def compute_block_digest(block: Block) -> str:
    return compute_digest(block.text, block.image)[:12]


def _load_edit(services: Services, source: SourceRow, baseline: int, revision: int) -> _Edit:
    old, new = (load_revision(services.database, source.id, number) for number in (baseline, revision))
    return _Edit(source, baseline, revision, old, new)


def _iter_recent_edits(services: Services, edit: _Edit, pairing: Pairing) -> Iterator[_Edit]:
    is_recent = (RevisionRow.assessed_at > time.time() - MOVE_WINDOW_SECONDS) | (
        RevisionRow.number > SourceRow.assessed
    )
    query = (
        select(SourceRow, RevisionRow.number)
        .join(RevisionRow)
        .where(SourceRow.space.in_(pairing.spaces), ~SourceRow.restricted, SourceRow.id != edit.source.id, is_recent)
        .order_by(RevisionRow.assessed_at.desc().nulls_first())
    )
    if not _get_texts(edit.old) - _get_texts(edit.new):
        query = query.where(RevisionRow.number > 1)  # a first revision removes nothing
    for source, number in services.database.fetch_rows(query.limit(MAX_COMPARED_REVISIONS)):
        other = _load_edit(services, source, number - 1, number)
        # A first revision may be an old page that the bot has just read.
        if min(edit.baseline, other.baseline) or _are_concurrent(edit.new, other.new):
            yield other


def _are_concurrent(first: Document, second: Document) -> bool:
    if not (first.modified and second.modified):
        return False
    first_time, second_time = (datetime.fromisoformat(entry.modified).timestamp() for entry in (first, second))
    return abs(first_time - second_time) < MOVE_WINDOW_SECONDS


def _get_texts(document: Document) -> set[str]:
    return {block.text for block in document.blocks}


def _find_blocks(removal: _Edit, addition: _Edit) -> list[MovedBlock]:
    removed_texts = _get_texts(removal.old) - _get_texts(removal.new)
    if removed_texts.isdisjoint(_get_texts(addition.new) - _get_texts(addition.old)):
        return []
    return find_moved_blocks(*(compute_diff(edit.old, edit.new).changes for edit in (removal, addition)))


def _store_move(
    services: Services, pairing: Pairing, removal: _Edit, addition: _Edit, blocks: list[MovedBlock], other: _Edit
) -> None:
    """Store the move, let its links follow, and queue `other`, which may have been assessed without knowing it."""
    origin, target = removal.source.id, addition.source.id
    name = f"moved:{origin}:{removal.baseline}:{target}:{addition.revision}"
    if services.database.get_value(name):
        return
    digests = {compute_block_digest(block) for entry in blocks for block in (entry.old_block, entry.new_block)}
    _move_links(services, removal, addition, blocks)
    with services.database.begin_transaction() as session:
        session.merge(KeyValueRow(name=name, value=json.dumps(sorted(digests))))
        if 0 < other.baseline < other.source.assessed:
            key = {"source_id": other.source.id, "project": pairing.project, "baseline": other.baseline}
            session.merge(MissedEditRow(**key, issue_id=MissedEditRow.ALL_ISSUES))
    services.inbox.add("page", [other.source.page_id], cause="text moved between pages")


def _move_links(services: Services, removal: _Edit, addition: _Edit, blocks: list[MovedBlock]) -> None:
    """Copy what tracing the target would not find: the model's verdicts, and the links of users and of references."""
    origin, page_id = removal.source.id, get_page_id(addition.source.id)
    texts = {entry.old_block.text for entry in blocks}
    paths = {entry.removal.context.heading_path for entry in blocks}
    paths -= {(), *(section.path for section in removal.new.sections if section.blocks)}
    links = services.database.fetch_all(select(LinkRow).filter_by(source=origin))
    keys = {link.item for link in links if link.quote in texts or link.section in paths}
    keys &= {link.item for link in links if link.origin in ("explicit", "person")}
    issue_ids = services.database.fetch_all(
        select(ItemRow.issue_id).where(ItemRow.id.in_(keys), ItemRow.ticket.is_not(None))
    )
    digests = {entry.digest for entry in list_requirements(addition.new)}
    verdicts = services.database.fetch_all(select(LinkVerdictRow).filter_by(source_id=origin))
    with services.database.begin_transaction() as session:
        for issue_id in issue_ids:
            if not session.get(LinkCorrectionRow, (issue_id, page_id)):
                session.add(LinkCorrectionRow(issue_id=issue_id, page_id=page_id, linked=True))
        for verdict in (verdict for verdict in verdicts if verdict.requirement_digest in digests):
            key = {"requirement_digest": verdict.requirement_digest, "item_digest": verdict.item_digest}
            session.merge(LinkVerdictRow(**key, source_id=addition.source.id, linked=verdict.linked))
    services.inbox.add("trace", [f"page:{page_id}"], cause="text moved between pages")


def _insert_blocks(document: Document, origin: Document, blocks: set[Block]) -> Document:
    """Return `document` with those `blocks` that it lacks, each in its section and position in `origin`."""
    sections, texts = list(document.sections), _get_texts(document)
    for section_index, origin_section in enumerate(origin.sections):
        if blocks.isdisjoint(origin_section.blocks):
            continue
        paths = [section.path for section in sections]
        if origin_section.path not in paths:
            sections.insert(section_index, replace(origin_section, blocks=()))
        index = [section.path for section in sections].index(origin_section.path)
        merged, position = list(sections[index].blocks), 0
        for block in origin_section.blocks:
            merged_texts = [entry.text for entry in merged]
            if block.text in merged_texts:
                position = merged_texts.index(block.text) + 1
            elif block in blocks and block.text not in texts:
                merged.insert(position, block)
                position += 1
        sections[index] = replace(sections[index], blocks=tuple(merged))
    return replace(document, sections=tuple(sections))
