"""Removes per-test database overhead that a long-running process pays only once."""

from functools import cache

import pytest
from sqlalchemy import create_engine, event

from bot.store import database
from bot.store.schema import upgrade_schema


@pytest.fixture(scope="session", autouse=True)
def shared_statement_cache():
    """Share compiled statements between the engines of all tests, and skip fsync. Subprocesses are not affected."""
    dialects, statements = {}, {}

    def create_caching_engine(url, **options):
        engine = create_engine(url, execution_options={"compiled_cache": statements}, **options)
        # The dialect instance is part of the cache key. It is initialized by its first connection.
        engine.dialect = dialects.get(url.drivername, engine.dialect)
        event.listen(engine, "engine_connect", lambda _: dialects.setdefault(url.drivername, engine.dialect), once=True)
        return engine

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(database, "create_engine", create_caching_engine)
        patch.setattr(database, "SQLITE_PRAGMAS", database.SQLITE_PRAGMAS.replace("=FULL", "=OFF"))
        yield


@cache
def _serialize_empty_database():
    engine = create_engine("sqlite://")
    upgrade_schema(engine)
    with engine.connect() as connection:
        return connection.connection.driver_connection.serialize()


def write_empty_database(home):
    """Write a migrated SQLite file to `home`, unless it has one."""
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not (path := home / database.DATABASE_FILE).exists():
        path.write_bytes(_serialize_empty_database())
