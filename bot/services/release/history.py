"""Compares each source with its revision at the start of a period, and finds who made each change and when."""

import time
from dataclasses import dataclass, field, replace
from datetime import datetime

from sqlalchemy import select

from agents.diff import Change, compute_diff
from bot.reports.release_records import RequirementChange, SourceEdit, get_block_texts
from bot.services import moves
from bot.services.release.project_data import ProjectData
from bot.services.release.scope import Period, Scope
from bot.store.tables import RevisionRow, SourceRow
from connectors.document import Document

RevisionTimes = dict[int, float | None]  # `assessed_at` by revision number


@dataclass
class History:
    changes: list[RequirementChange] = field(default_factory=list)  # without stories and tests
    old_documents: dict[str, Document] = field(default_factory=dict)  # by the id of a changed source
    incomplete_ids: list[str] = field(default_factory=list)  # sources whose revision at the start is not stored
    unlinked_count: int = 0  # pages outside the scope that were edited


def load_history(data: ProjectData, scope: Scope, period: Period) -> History:
    times: dict[str, RevisionTimes] = {}
    query = select(RevisionRow.source_id, RevisionRow.number, RevisionRow.assessed_at).order_by(RevisionRow.number)
    for source_id, number, assessed_at in data.database.fetch_rows(query):
        times.setdefault(source_id, {})[number] = assessed_at
    history = History()
    for source in data.sources.values():
        if source.id not in scope.source_ids:
            last_edit = times[source.id].get(source.revision)
            history.unlinked_count += source.kind != "story" and source.revision > 1 and (last_edit or 0) > period.start
            continue
        start = _find_start_revision(data, source, times[source.id], period)
        # A revision that was never assessed may date from a restriction, so its text must not appear as the old one.
        public = [
            number
            for number, assessed_at in times[source.id].items()
            if assessed_at is not None or number == source.revision
        ]
        start = max((number for number in public if number <= start), default=None) if start else start
        if start is None:
            history.incomplete_ids.append(source.id)
            start = public[0]
        if start < source.revision:
            first = start or public[0]
            history.old_documents[source.id] = data.load_revision(source.id, first)
            history.changes += _list_changes(data, source, start, first, times[source.id])
    return history


def _find_start_revision(data: ProjectData, source: SourceRow, times: RevisionTimes, period: Period) -> int | None:
    """Return the revision that was current at the start: 0 if the source did not exist, None if it is unknown."""
    if period.baseline and source.id in period.baseline.revisions:
        number, version = period.baseline.revisions[source.id]
        # A source that was purged and has returned is numbered from 1 again.
        if number in times and data.load_revision(source.id, number).version == version:
            return number
    # A revision from format 1 has the timestamp 0. Only a page's revision has a date of its own to go by instead.
    dated = {number: value for number, value in times.items() if value or (value == 0 and source.kind != "page")}
    known = max((number for number, value in dated.items() if (value or 0) < period.start), default=0)
    # A story's first revision is its text before the first edit that the bot saw.
    known = max(known, source.kind == "story")
    # A baseline names what was stored, so an edit that arrived after it counts even if it was made before.
    while known < source.revision and not (period.baseline and known):
        if _get_edit(data, source, known + 1, times).timestamp > period.start:
            break
        known += 1
    if known:
        return known
    first = data.load_revision(source.id, 1)
    if not first.modified and period.start <= period.loaded:  # an attachment has no date, and may be from the load
        return 1 if period.start == period.loaded else None
    return 0 if first.version == "1" else None


def _get_edit(data: ProjectData, source: SourceRow, number: int, times: RevisionTimes) -> SourceEdit:
    document = data.load_revision(source.id, number)
    # Replacing an image creates a revision, but no page version with an author and a date of its own.
    is_image_edit = bool(document.version) and document.version == data.load_revision(source.id, number - 1).version
    if document.modified and not is_image_edit:
        return SourceEdit(document.author, datetime.fromisoformat(document.modified).timestamp(), document.version)
    return SourceEdit("", times.get(number) or time.time(), document.version)


def _list_changes(
    data: ProjectData, source: SourceRow, start: int, first: int, times: RevisionTimes
) -> list[RequirementChange]:
    """Return the net changes since revision `start`, so a reverted edit is none. Neither is text that only moved.

    If the source was created in the period, its edits are compared with revision `first`, and the rest is added.
    """
    new, arrived = data.load_revision(source.id, source.revision), set[str]()
    if source.kind != "story" and data.has_moves:
        new = moves.restore_moved_blocks(data.services, source.id, start, source.revision, new)
        arrived = moves.get_arrived_digests(data.services, source.id, start, source.revision)
    changes = compute_diff(data.load_revision(source.id, first), new).changes
    if start < first:
        unedited = _remove_blocks(new, {block.text or block.image for entry in changes for block in entry.new_blocks})
        changes += compute_diff(data.load_revision(source.id, start), unedited).changes
    return [
        _trace_change(data, source, change, range(start + 1, source.revision + 1), times)
        for change in changes
        if change.old_blocks or not (arrived and arrived.issuperset(map(moves.compute_block_digest, change.new_blocks)))
    ]


def _remove_blocks(document: Document, texts: set[str]) -> Document:
    sections = (
        replace(section, blocks=tuple(block for block in section.blocks if (block.text or block.image) not in texts))
        for section in document.sections
    )
    return replace(document, sections=tuple(sections))


def _trace_change(
    data: ProjectData, source: SourceRow, change: Change, revisions: range, times: RevisionTimes
) -> RequirementChange:
    """Find those of `revisions` that edited the blocks of `change`. The last one gives the change its version."""
    numbers, texts = [], get_block_texts(change)
    if len(revisions) > 1:
        for number in reversed(revisions) if change.new_blocks else revisions:
            steps = data.list_changes(source.id, number - 1, number)
            if related := [step for step in steps if get_block_texts(step) & texts]:
                numbers.append(number)
                # An addition or a removal may span a paragraph, whose other sentences are unrelated.
                texts = texts.union(*(get_block_texts(step) for step in related if step.old_blocks and step.new_blocks))
    numbers = sorted(numbers) or [source.revision]
    edits = tuple(_get_edit(data, source, number, times) for number in numbers)
    return RequirementChange(data.get_source_version(source.id, numbers[-1]), change, edits, frozenset(texts))
