"""`storytrace backup` and `storytrace restore`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from config.settings import Settings

app = typer.Typer()


@app.command()
def backup(
    file: Annotated[Path, typer.Argument(help="Where to write it.")],
    force: Annotated[bool, typer.Option("--force", help="Replace the file if it exists.")] = False,
) -> None:
    """Save the bot's data to one file, also while it runs."""
    from bot.setup.backup import create_backup

    settings, database_name = _load_database_settings()
    contents = create_backup(settings, file, force=force)
    print(f"Saved {contents} from {database_name} to {file}.")
    print("It holds their text, so keep it private. The settings are not in it.")


@app.command()
def restore(
    file: Annotated[Path, typer.Argument(help="A file that `storytrace backup` wrote.")],
    force: Annotated[bool, typer.Option("--force", help="Replace the data that the bot has now.")] = False,
) -> None:
    """Load a back-up while the bot is stopped."""
    from bot.setup import backup

    settings, database_name = _load_database_settings()
    print(f"Restored {backup.restore_backup(settings, file, force=force)} to {database_name}.")
    print("Next: `storytrace serve`, which rebuilds the index and catches up on later edits.")


def _load_database_settings() -> "tuple[Settings, str]":
    """Return the settings and the database name. Reject defaults: under cron they may point to a stale database."""
    from bot.store.database import get_database_url
    from config.errors import InputError
    from config.settings import load_settings

    settings = load_settings()
    if not settings.model_fields_set & {"home", "database_url", "jira"}:
        raise InputError("No settings name the database. Run this beside storytrace.toml, or set STORYTRACE_SETTINGS.")
    url = get_database_url(settings)
    return settings, f"{url.database} on {url.host}" if settings.database_url else str(url.database)
