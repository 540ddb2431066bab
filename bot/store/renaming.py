"""Rewrites stored rows when a project's key changes, on the site or in the settings."""

import re

from sqlalchemy import Text, func, select, type_coerce, update
from sqlalchemy.orm import Session

from bot.store.database import Database
from bot.store.tables import (
    AlertRow,
    BaseRow,
    EditOutcomeRow,
    IssueRow,
    ItemRow,
    JsonColumn,
    KeyValueRow,
    LinkRow,
    RuleRow,
)


def rename_project(session: Session, old_key: str, new_key: str) -> None:
    """Change the key under which the settings name a project."""
    for table in BaseRow.metadata.tables.values():
        if "project" in table.c:
            session.execute(update(table).filter_by(project=old_key).values(project=new_key))
    for row in session.scalars(
        select(KeyValueRow).where(KeyValueRow.name.endswith(f":{old_key}", autoescape=True))
    ).all():
        session.merge(KeyValueRow(name=row.name.removesuffix(old_key) + new_key, value=row.value))
        session.delete(row)


def rename_issue_keys(database: Database, project: str, old_prefix: str, new_prefix: str) -> None:
    """Replace `old_prefix` with `new_prefix` in all issue keys. One transaction keeps alerts and items consistent."""
    # A JSON string that is a whole key, or a ticket's project. Keys inside a sentence are the author's text.
    escaped_prefix = re.escape(old_prefix)
    json_key_pattern = re.compile(rf'(?<=[:,\[]"){escaped_prefix}(?=-\d+")|(?<="project":"){escaped_prefix}(?=")')
    with database.begin_transaction() as session:
        for row_class in (IssueRow, ItemRow, AlertRow, EditOutcomeRow, RuleRow):
            table = BaseRow.metadata.tables[row_class.__tablename__]
            for column in (column for column in table.c if isinstance(column.type, JsonColumn)):
                rows = select(type_coerce(column, Text), *table.primary_key).where(table.c.project == project)
                for text, *primary_key in session.execute(rows.where(column.is_not(None))).all():
                    if (renamed := json_key_pattern.sub(new_prefix, text)) != text:
                        same_row = (
                            key_column == value
                            for key_column, value in zip(table.primary_key, primary_key, strict=True)
                        )
                        session.execute(update(table).where(*same_row).values({column: type_coerce(renamed, Text)}))
        for key in (IssueRow.key, ItemRow.id, LinkRow.item, LinkRow.source):
            has_prefix = (key.class_.project == project) & key.startswith(f"{old_prefix}-", autoescape=True)
            has_prefix &= ~key.startswith(f"{old_prefix}-T", autoescape=True)  # a Zephyr key changes only by a sync
            renamed_key = new_prefix + func.substr(key, len(old_prefix) + 1, type_=Text)
            session.execute(update(key.class_).where(has_prefix).values({key: renamed_key}))
        session.execute(update(ItemRow).filter_by(project=project).values(digest=ItemRow.digest + new_prefix))
