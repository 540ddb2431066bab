"""Opens the SQLite or PostgreSQL database and runs its migrations."""

import hashlib
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from typing import Any, TypeVar

from filelock import FileLock
from pydantic_core import to_json
from sqlalchemy import URL, Executable, Select, bindparam, create_engine, event, func, insert, make_url, select
from sqlalchemy.exc import ArgumentError, OperationalError
from sqlalchemy.orm import Mapper, Session, class_mapper, sessionmaker

from bot.store.schema import upgrade_schema
from bot.store.tables import BaseRow, KeyValueRow
from bot.store.visibility import exclude_hidden_rows
from config.errors import InputError
from config.settings import Settings

RowT = TypeVar("RowT")

DATABASE_FILE = "storytrace.sqlite"
# secure_delete erases deleted text from free pages. FULL makes acknowledged events survive a power loss.
SQLITE_PRAGMAS = "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA foreign_keys=ON; PRAGMA secure_delete=ON"


def compute_digest(*values: object) -> str:
    return hashlib.sha256(to_json(values)).hexdigest()[:32]


def get_database_url(settings: Settings) -> URL:
    if not settings.database_url:
        return URL.create("sqlite", database=str(settings.home / DATABASE_FILE))
    try:
        url = make_url(settings.database_url.get_secret_value())
    except ArgumentError as error:
        raise InputError("DATABASE_URL must read postgresql://user:password@host/name.") from error
    if url.get_backend_name() not in ("postgres", "postgresql"):
        raise InputError("DATABASE_URL must name a PostgreSQL database; leave it out to use SQLite.")
    return url.set(drivername="postgresql+psycopg")


@cache
def _build_key_query(mapper: Mapper[Any]) -> Select[Any]:
    """Build the query by primary key once. `Session.get` builds it on every call."""
    conditions = (column == bindparam(f"key_{index}") for index, column in enumerate(mapper.primary_key))
    return select(mapper).where(*conditions)


class RowReader:
    """Returns detached rows, so that no transaction stays open during a site or model request."""

    def __init__(self, sessions: sessionmaker[Session]) -> None:
        self._sessions = sessions

    def get(self, table: type[RowT], key: object) -> RowT | None:
        values = {f"key_{index}": value for index, value in enumerate(key if isinstance(key, tuple) else (key,))}
        with self._sessions() as session:
            row: RowT | None = session.scalar(_build_key_query(class_mapper(table)), values)
            return row

    def fetch_all(self, query: Select[RowT]) -> list[RowT]:
        with self._sessions() as session:
            return list(session.scalars(query))

    def fetch_first(self, query: Select[RowT]) -> RowT | None:
        return next(iter(self.fetch_all(query.limit(1))), None)

    def count(self, query: Select[RowT]) -> int:
        return self.fetch_first(select(func.count()).select_from(query.order_by(None).subquery())) or 0

    def fetch_rows(self, query: Executable) -> list[Any]:
        with self._sessions() as session:
            return list(session.execute(query))


class Database(RowReader):
    """Reads exclude hidden rows. `unfiltered` and the sessions of `begin_transaction` include them."""

    def __init__(self, settings: Settings) -> None:
        settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.url = get_database_url(settings)
        self.is_sqlite = self.url.get_backend_name() == "sqlite"
        self.engine = create_engine(
            self.url,
            hide_parameters=True,
            pool_size=10,
            pool_pre_ping=not self.is_sqlite,
            connect_args={"timeout": 30} if self.is_sqlite else {"connect_timeout": 10},
        )
        if self.is_sqlite:
            event.listen(self.engine, "connect", lambda connection, _: connection.executescript(SQLITE_PRAGMAS))
        # SQLite allows one writer and makes the others sleep and retry. An in-process lock is much faster.
        self._write_lock: AbstractContextManager[object] = threading.RLock() if self.is_sqlite else nullcontext()
        self._unfiltered_sessions = sessionmaker(self.engine, expire_on_commit=False)
        self.unfiltered = RowReader(self._unfiltered_sessions)
        super().__init__(sessionmaker(self.engine, expire_on_commit=False))
        event.listen(self._sessions, "do_orm_execute", exclude_hidden_rows)
        try:
            with FileLock(settings.home / "migration.lock"):
                upgrade_schema(self.engine)
        except OperationalError as error:
            raise InputError(f"The database at {self.url} cannot be opened: {error.orig}") from error

    @contextmanager
    def begin_transaction(self) -> Iterator[Session]:
        with self._write_lock, self._unfiltered_sessions.begin() as session:
            yield session

    def execute(self, *statements: Executable) -> None:
        with self._write_lock, self.engine.begin() as connection:
            for statement in statements:
                connection.execute(statement)

    def insert(self, table: type[BaseRow], rows: list[dict[str, object]]) -> None:
        with self._write_lock, self.engine.begin() as connection:
            connection.execute(insert(table), rows)

    def save(self, *rows: object) -> None:
        with self.begin_transaction() as session:
            session.add_all(rows)

    def get_value(self, name: str) -> str | None:
        row = self.get(KeyValueRow, name)
        return row.value if row else None

    def set_value(self, name: str, value: object) -> None:
        with self.begin_transaction() as session:
            session.merge(KeyValueRow(name=name, value=str(value)))
