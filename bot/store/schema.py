"""Migrates a database to the current schema."""

from pathlib import Path

from sqlalchemy import Connection, Engine, inspect, text

from config.errors import InputError

MIGRATIONS_DIRECTORY = Path(__file__).with_name("migrations")
MIGRATION_LOCK_ID = 0x53545259


def upgrade_schema(engine: Engine) -> None:
    """Run the pending migrations in one transaction, so that a crash leaves no partially migrated schema."""
    with engine.begin() as connection:
        if _is_current(connection):
            return
        # Imported late: Alembic takes longer to import than a short command takes to run.
        from alembic import command
        from alembic.config import Config
        from alembic.util import CommandError

        is_sqlite = engine.dialect.name == "sqlite"
        connection.execute(
            text("BEGIN IMMEDIATE" if is_sqlite else f"SELECT pg_advisory_xact_lock({MIGRATION_LOCK_ID})")
        )
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(MIGRATIONS_DIRECTORY).replace("%", "%%"))
        try:
            command.upgrade(config, "head")
        except CommandError as error:
            raise InputError("The database was written by a newer Storytrace; upgrade this installation.") from error


def _is_current(connection: Connection) -> bool:
    """Compare the stored revision with the highest number that a migration's file name starts with."""
    head = max(path.name.partition("_")[0] for path in MIGRATIONS_DIRECTORY.glob("versions/[0-9]*.py"))
    return inspect(connection).has_table("alembic_version") and (
        connection.scalar(text("SELECT version_num FROM alembic_version")) == head
    )
