"""Reads the stored trace links."""

from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import ColumnElement, exists, select

from agents.trace import TraceLink
from agents.trace.coverage import MAX_RUNNER_UP_RATIO, ItemKind
from agents.trace.records import MIN_STRONG_SCORE
from bot.store.database import Database
from bot.store.items import get_generated_origin
from bot.store.tables import ItemRow, LinkRow, SourceRow, TraceStateRow

# Tests that the `tests` command or the macro generated.
IS_DRAFT = ItemRow.origin.startswith(get_generated_origin("")) | ItemRow.origin.startswith("macro:")

# `is_reliable` in SQL.
IS_RELIABLE = (LinkRow.origin != "recovered") | (LinkRow.score >= MIN_STRONG_SCORE)


class StoredLinks(NamedTuple):
    links: list[TraceLink]
    kinds: dict[str, ItemKind]  # of the links' targets


def load_draft_keys(database: Database, project: str) -> set[str]:
    return set(database.fetch_all(select(ItemRow.id).where(ItemRow.project == project, IS_DRAFT)))


def find_traced_sources(database: Database, source_ids: Collection[str]) -> set[str]:
    """Return those of `source_ids` whose stored links describe their current revision."""
    query = select(SourceRow.id).join(TraceStateRow).where(SourceRow.revision == TraceStateRow.revision)
    return set(database.fetch_all(query.where(SourceRow.id.in_(source_ids), ~SourceRow.restricted)))


def load_links(database: Database, project: str, source_ids: Collection[str]) -> StoredLinks:
    """Return the links from the pages or stories `source_ids`, except those to tickets with a security level."""
    is_selected = (LinkRow.project == project) & LinkRow.source.in_(source_ids)
    items = select(ItemRow.id, ItemRow.test.is_not(None), IS_DRAFT).where(
        ItemRow.project == project, ItemRow.id.in_(select(LinkRow.item).where(is_selected)), ~ItemRow.secured
    )
    kinds: dict[str, ItemKind] = {
        key: "draft" if is_draft else "test" if is_test else "ticket"
        for key, is_test, is_draft in database.fetch_rows(items)
    }
    return StoredLinks([link for link in _fetch_links(database, is_selected) if link.target in kinds], kinds)


def load_covering_links(database: Database, project: str, condition: ColumnElement[bool]) -> list[TraceLink]:
    """Return the stored links that meet `condition` and count as coverage if their target is a test.

    This is `select_covering_links` in SQL, because most of a test's links are runner-ups that need not be loaded.
    """
    is_competing = (LinkRow.project == project) & (LinkRow.quote != "")
    others = select(LinkRow.item, LinkRow.quote, LinkRow.score).where(is_competing).subquery()
    has_runner_up = exists().where(
        others.c.item == LinkRow.item,
        others.c.quote != LinkRow.quote,
        others.c.score >= MAX_RUNNER_UP_RATIO * LinkRow.score,
    )
    is_covering = (LinkRow.origin != "recovered") | ~has_runner_up
    return _fetch_links(database, is_competing & condition & (LinkRow.score >= MIN_STRONG_SCORE) & is_covering)


def _fetch_links(database: Database, condition: ColumnElement[bool]) -> list[TraceLink]:
    columns = LinkRow.source, LinkRow.item, LinkRow.score, LinkRow.why, LinkRow.origin, LinkRow.section, LinkRow.quote
    return [TraceLink(*row) for row in database.fetch_rows(select(*columns).where(condition).order_by(LinkRow.id))]
