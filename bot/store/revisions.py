"""Stores the revisions of pages, attachments and stories."""

import time
from dataclasses import replace

from pydantic import TypeAdapter
from sqlalchemy import ColumnElement, Text, select, type_coerce, update

from agents.text.credentials import mask_credentials
from bot.store.compression import compress, compress_revision, decompress
from bot.store.database import Database, RowReader
from bot.store.tables import RevisionRow, SourceRow
from connectors.document import Document

_DOCUMENT_ADAPTER = TypeAdapter(Document)


def get_page_id(source_id: str) -> str:
    """Return the page id ("42") of a page's or an attachment's `source_id` ("42" or "42/77")."""
    return source_id.partition("/")[0]


def is_descendant_of(page_id: str) -> ColumnElement[bool]:
    return type_coerce(SourceRow.ancestors, Text).contains(f'"{page_id}"')


def load_revision(database: RowReader, source_id: str, number: int) -> Document:
    row = database.get(RevisionRow, (source_id, number))
    return _load_document(database, row) if row else Document(id=source_id)


def load_latest_revision(database: Database, source_id: str) -> Document | None:
    """Return the newest revision, or None if `source_id` is unknown or hidden."""
    newest = (
        select(RevisionRow).join(SourceRow).where(SourceRow.id == source_id, RevisionRow.number == SourceRow.revision)
    )
    row = database.fetch_first(newest)
    return _load_document(database, row) if row else None


def list_revisions(database: Database, source_id: str) -> list[Document]:
    rows = database.fetch_all(
        select(RevisionRow).join(SourceRow).where(SourceRow.id == source_id).order_by(RevisionRow.number)
    )
    return [_load_document(database, row) for row in rows]


def add_revision(database: Database, source: SourceRow, document: Document) -> bool:
    """Save `source`, and `document` if it changed; return whether it did. The first unrestricted one is no edit."""
    document = replace(document, pictures={})
    previous = load_revision(database, source.id, source.revision) if source.revision else None
    has_changed = previous != document
    if has_changed and previous and previous.notes and not previous.sections and source.revision == 1:
        source.assessed = 0  # the only earlier revision was unreadable
    source.title, source.url, source.version = mask_credentials(document.title), document.url, document.version
    source.revision = (source.revision or 0) + has_changed
    revision = _build_revision(database, source, document) if has_changed else None
    with database.begin_transaction() as session:
        session.add(source)
        session.flush()
        if revision:
            session.add(revision)
    if not (source.assessed or source.restricted):
        mark_assessed(database, source)
    return has_changed


def replace_revisions(database: Database, source_id: str, documents: dict[int, Document]) -> None:
    """Store `documents` under their numbers. Revisions that were compressed against one of them become standalone."""
    rows = database.fetch_all(select(RevisionRow).filter_by(source_id=source_id))
    affected = [row for row in rows if row.number in documents or row.base in documents]
    contents = [documents.get(row.number) or _load_document(database, row) for row in affected]
    for row, document in zip(affected, contents, strict=True):
        row.data, row.base = compress(_DOCUMENT_ADAPTER.dump_json(document, exclude_defaults=True)), None
        row.is_outdated = row.is_outdated and row.number not in documents
    database.save(*affected)


def mark_assessed(database: Database, source: SourceRow) -> None:
    database.execute(
        update(SourceRow).filter_by(id=source.id).values(assessed=source.revision),
        update(RevisionRow).filter_by(source_id=source.id, number=source.revision).values(assessed_at=time.time()),
    )
    source.assessed = source.revision


def _build_revision(database: Database, source: SourceRow, document: Document) -> RevisionRow:
    base = database.fetch_first(
        select(RevisionRow).filter_by(source_id=source.id, base=None).order_by(RevisionRow.number.desc())
    )
    text = _DOCUMENT_ADAPTER.dump_json(document, exclude_defaults=True)
    data, needs_base = compress_revision(text, decompress(base.data) if base else None)
    base_number = base.number if base and needs_base else None
    return RevisionRow(source_id=source.id, number=source.revision, data=data, base=base_number)


def _load_document(database: RowReader, row: RevisionRow) -> Document:
    base = database.get(RevisionRow, (row.source_id, row.base)) if row.base else None
    return _DOCUMENT_ADAPTER.validate_json(decompress(row.data, decompress(base.data) if base else None))
