"""Loads the fixtures in format_0001/, which commit da7fd22 wrote. Never regenerate them with later code.

<edition>-database and <edition>-backup come from a bot that ran against the fake server, and <edition>-site.json is
that site's content. all-fields has one row per table with a JSON column, in which no field has its default value.
"""

import base64
import gzip
import json
from datetime import datetime
from importlib.resources import files
from itertools import count
from pathlib import Path
from unittest.mock import patch

from alembic import command
from alembic.config import Config
from sqlalchemy import MetaData, create_engine, func, make_url, select

from tests.running_bot import PROJECT, SPACE

FIXTURE_DIRECTORY = Path(__file__).with_name("format_0001")
# Stored links name this host. Requests go to `api_url`, the fake server's loopback port.
SITE_URL = "https://library.example"


def extract_fixture(name, target):
    target.parent.mkdir(parents=True, exist_ok=True)
    target.write_bytes(gzip.decompress((FIXTURE_DIRECTORY / f"{name}.sqlite.gz").read_bytes()))
    return target


def read_tables(sqlite_path):
    """Return each table with its rows, parents first. JSON columns stay text."""
    engine, metadata = create_engine(f"sqlite:///{sqlite_path}"), MetaData()
    metadata.reflect(engine)
    with engine.connect() as connection:
        tables = {
            table: [row._asdict() for row in connection.execute(select(table))] for table in metadata.sorted_tables
        }
    engine.dispose()
    return {table: rows for table, rows in tables.items() if table.name != "alembic_version"}


def install_database(name, home, database_url):
    """Install the fixture, not yet migrated, as the SQLite or PostgreSQL database. Return `read_tables` of it."""
    path = extract_fixture(name, home / "storytrace.sqlite")
    tables = read_tables(path)
    if database_url:
        path.unlink()
        _copy_to_postgresql(tables, database_url)
    return tables


def _copy_to_postgresql(tables, database_url):
    engine, config = create_engine(make_url(database_url).set(drivername="postgresql+psycopg")), Config()
    config.set_main_option("script_location", str(files("bot.store") / "migrations"))
    with engine.begin() as connection:
        config.attributes["connection"] = connection
        command.upgrade(config, "0001")
        for table, rows in tables.items():
            if rows:
                connection.execute(table.insert(), rows)
                if (column := table.autoincrement_column) is not None:
                    sequence = func.pg_get_serial_sequence(table.name, column.name)
                    connection.execute(select(func.setval(sequence, max(row[column.name] for row in rows))))
    engine.dispose()


def get_site_settings(site):
    return {
        "jira": site.get_jira_settings(url=SITE_URL + site.jira_path, api_url=site.url + site.jira_path),
        "confluence": site.get_confluence_settings(
            url=SITE_URL + site.confluence_path, api_url=site.url + site.confluence_path
        ),
    }


def load_site(site, monkeypatch):
    """Recreate the site's content with its original ids and timestamps, and return the fixture's JSON."""
    data = json.loads((FIXTURE_DIRECTORY / f"{site.edition}-site.json").read_text(encoding="utf-8"))

    def replay(action, record_id, timestamp, *arguments, **options):
        with (
            patch.object(site, "generate_id", return_value=record_id),
            patch.object(site, "now", return_value=datetime.fromisoformat(timestamp)),
        ):
            action(*arguments, **options)

    def replay_children(record, key, add_comment, add_attachment):
        for comment in record["comments"]:
            replay(add_comment, comment["id"], comment["created"], key, comment["body"], by=comment["author"])
        for file in record["attachments"]:
            content = base64.b64decode(file["base64"])
            replay(add_attachment, file["id"], file["created"], key, file["name"], content, by=file["author"])

    site.projects[PROJECT].id, site.spaces[SPACE].id = data["project_id"], data["space_id"]
    for issue in data["issues"]:
        key, fields = issue["key"], {name: issue[name] for name in ("summary", "description", "type", "labels")}
        replay(site.add_issue, issue["id"], issue["updated"], key, links=[*map(tuple, issue["links"])], **fields)
        replay_children(issue, key, site.add_comment, site.attach_to_issue)
        site.issues[key].updated = datetime.fromisoformat(issue["updated"])
    for page in data["pages"]:
        first, *later = page["versions"]
        replay(site.add_page, page["id"], first["created"], SPACE, page["title"], first["storage"])
        for version in later:
            replay(site.edit_page, page["id"], version["created"], page["id"], version["storage"])
        site.restrict_page(page["id"], page["readers"])
        replay_children(page, page["id"], site.comment_on_page, site.attach_to_page)
    unused_ids = count(20_001)
    monkeypatch.setattr(site, "generate_id", lambda: str(next(unused_ids)))
    return data
