"""Backup and restore. A backup is one SQLite file, for both SQLite and PostgreSQL installations."""

import shutil
import sqlite3
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from sqlalchemy import Connection, MetaData, Table, delete, func, insert, select, text, update
from sqlalchemy.exc import DBAPIError

from bot.setup.existing_data import describe_stored_data
from bot.setup.private_file import require_writable, write_private_file
from bot.store.database import DATABASE_FILE, Database, get_database_url
from bot.store.heartbeats import get_live_workers
from bot.store.macro_questions import MacroQuestionRow
from bot.store.tables import HeartbeatRow, IssueRow, JobRow, SourceRow
from config.errors import InputError
from config.settings import Settings
from connectors.vectors.edge import DIRECTORY_PREFIX, EdgeStore, StoreLockedError

ROWS_PER_BATCH = 500
STILL_RUNNING_MESSAGE = (
    "The bot is running. Stop it and all its workers, then restore; a killed one counts for a minute."
)


def create_backup(settings: Settings, path: Path, *, force: bool) -> str:
    """Write a consistent snapshot to `path`, also while the bot runs, and return a summary of its contents."""
    require_writable(path)
    database_path = settings.home / DATABASE_FILE
    if path.resolve() == database_path.resolve():
        raise InputError(f"{path} is the bot's own database; name another file.")
    if path.exists() and not force:
        raise InputError(f"{path} exists; name another file, or replace it with --force.")
    no_data_error = InputError(
        f"There is nothing to back up in {get_database_url(settings)}; check the settings and variables."
    )
    if not (settings.database_url or database_path.exists()):
        raise no_data_error
    with _translate_database_errors("The back-up failed"), write_private_file(path, DATABASE_FILE) as temporary_path:
        if settings.database_url:
            with (
                _open_database(settings) as source,
                _open_database(_build_sqlite_settings(temporary_path.parent, settings)) as backup_database,
            ):
                _copy_rows(source, backup_database, _reflect_tables(backup_database))
        else:
            with (
                closing(sqlite3.connect(database_path)) as source_connection,
                closing(sqlite3.connect(temporary_path)) as target_connection,
            ):
                source_connection.backup(target_connection)
        with _open_database(_build_sqlite_settings(temporary_path.parent, settings)) as backup_database:
            if not _has_data(backup_database):
                raise no_data_error
            # Macro answers have a retention period of minutes, so they are excluded.
            backup_database.execute(delete(HeartbeatRow), delete(MacroQuestionRow))
            contents = describe_stored_data(backup_database)
        with closing(sqlite3.connect(temporary_path)) as backup_connection:
            backup_connection.execute("PRAGMA journal_mode=DELETE")  # one file, readable on a read-only disk
        if not _is_intact(temporary_path):
            raise InputError("The database is damaged, so no back-up was written; restore an earlier one.")
    return contents


def restore_backup(settings: Settings, path: Path, *, force: bool) -> str:
    """Restore `path` atomically. The index and the queue are discarded, and rebuilt at the next start."""
    if not path.is_file():
        raise InputError(f"There is no file {path}; name one that `storytrace backup` wrote.")
    settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)
    with _translate_database_errors("The restore failed and changed nothing"), ExitStack() as stack:
        # Opening a backup migrates its schema, so a copy is opened.
        temporary_directory = Path(stack.enter_context(TemporaryDirectory(dir=settings.home, prefix=".restore-")))
        if not _is_intact(shutil.copyfile(path, temporary_directory / DATABASE_FILE)):
            raise InputError(f"{path} is damaged or is not a Storytrace back-up; name another file.")
        source = stack.enter_context(_open_database(_build_sqlite_settings(temporary_directory, settings)))
        source.execute(delete(HeartbeatRow), update(JobRow).where(JobRow.state == "queued").values(state="waiting"))
        try:
            stack.enter_context(closing(EdgeStore(settings.home / "index")))  # the lock blocks a concurrent `serve`
        except StoreLockedError as error:
            raise InputError(STILL_RUNNING_MESSAGE) from error
        if not settings.database_url:
            _rename_damaged_database(settings.home, force)
        target = stack.enter_context(_open_database(settings))
        if get_live_workers(target, settings):
            raise InputError(STILL_RUNNING_MESSAGE)
        if _has_data(target) and not force:
            raise InputError(f"The database already holds {describe_stored_data(target)}; replace them with --force.")
        _copy_rows(source, target, _reflect_tables(source))
        _discard_index_and_queue(target, settings.home)
        return describe_stored_data(target)


@contextmanager
def _translate_database_errors(message_prefix: str) -> Iterator[None]:
    try:
        yield
    except (DBAPIError, sqlite3.Error) as error:
        cause = str(getattr(error, "orig", error)).partition("\n")[0]  # further lines may quote stored text
        raise InputError(f"{message_prefix}: {cause}. Check the database and the free disk space.") from error


@contextmanager
def _open_database(settings: Settings) -> Iterator[Database]:
    database = Database(settings)
    try:
        yield database
    finally:
        database.engine.dispose()


def _build_sqlite_settings(directory: Path, settings: Settings) -> Settings:
    return settings.model_copy(update={"home": directory, "database_url": None})


def _is_intact(file: Path) -> bool:
    try:
        with closing(sqlite3.connect(file, timeout=30)) as connection:
            connection.execute("SELECT version_num, dismissed FROM alembic_version, issues LIMIT 1")
            return bool(connection.execute("PRAGMA quick_check").fetchone() == ("ok",))
    except sqlite3.DatabaseError:
        return False


def _rename_damaged_database(home: Path, force: bool) -> None:
    database_path = home / DATABASE_FILE
    if not database_path.exists() or _is_intact(database_path):
        return
    if not force:
        raise InputError(f"{database_path} is damaged; with --force it is renamed and the back-up takes its place.")
    for file in list(home.glob(f"{DATABASE_FILE}*")):
        file.rename(home / f"damaged-{time.time():.0f}-{file.name}")


def _has_data(database: Database) -> bool:
    return bool(
        database.unfiltered.fetch_first(select(IssueRow.id)) or database.unfiltered.fetch_first(select(SourceRow.id))
    )


def _reflect_tables(backup: Database) -> list[Table]:
    """Return the tables in foreign-key order. Reflection from `backup` makes JSON columns copy as raw text."""
    metadata = MetaData()
    metadata.reflect(backup.engine)
    return [table for table in metadata.sorted_tables if table.name != "alembic_version"]


def _copy_rows(source: Database, target: Database, tables: list[Table]) -> None:
    with source.engine.connect() as source_connection, target.engine.begin() as target_connection:
        if not source.is_sqlite:
            source_connection.execution_options(isolation_level="REPEATABLE READ")
        for table in reversed(tables):
            target_connection.execute(delete(table))
        for table in tables:
            for rows in source_connection.execute(
                select(table).execution_options(yield_per=ROWS_PER_BATCH)
            ).partitions():
                target_connection.execute(insert(table), [row._asdict() for row in rows])
            if not target.is_sqlite:
                _advance_sequence(target_connection, table)


def _advance_sequence(connection: Connection, table: Table) -> None:
    """Advance the PostgreSQL sequence past the copied ids. Never decrease it, since the copy may be rolled back."""
    if (column := table.autoincrement_column) is not None:
        sequence = func.pg_get_serial_sequence(table.name, column.name)
        max_id = select(func.max(column)).scalar_subquery()
        connection.execute(select(func.setval(sequence, func.greatest(max_id, func.nextval(sequence)))))


def _discard_index_and_queue(database: Database, home: Path) -> None:
    """Delete the embedded index and the queue. A Qdrant server is reconciled by the first job after a start."""
    for directory in (home / "index").glob(f"{DIRECTORY_PREFIX}*"):
        shutil.rmtree(directory)
    for file in home.glob("queue.sqlite*"):
        file.unlink()
    if not database.is_sqlite:
        database.execute(text("DROP SCHEMA IF EXISTS dbos CASCADE"))
