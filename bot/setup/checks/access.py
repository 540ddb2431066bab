"""Report the items that the bot has recorded as gone, unreadable or of unknown access."""

from collections.abc import Iterator

from sqlalchemy import select
from sqlalchemy.exc import SQLAlchemyError

from bot.setup.checks.result import CheckResult
from bot.store.access_problems import count_hidden, list_hidden_containers, list_problems
from bot.store.database import Database
from bot.store.tables import ContainerRow
from config.errors import InputError
from config.settings import Settings

MAX_LISTED_PROBLEMS = 10


def load_space_ids(settings: Settings) -> dict[str, str]:
    """Return the stored id of each paired space. Database errors are reported by the database check."""
    try:
        database = Database(settings)
    except (InputError, OSError, SQLAlchemyError):
        return {}
    try:
        return dict(database.fetch_rows(select(ContainerRow.key, ContainerRow.remote_id).filter_by(kind="space")))
    except SQLAlchemyError:
        return {}
    finally:
        database.engine.dispose()


def check_access(database: Database, settings: Settings) -> Iterator[CheckResult]:
    problems, gone_containers = list_problems(database, MAX_LISTED_PROBLEMS), list_hidden_containers(database, settings)
    for name, problem in problems:
        if problem.kind == "unknown":
            fix = "Remove that cause. Nothing is deleted meanwhile, and the next poll resumes the work."
            yield CheckResult("access", "failed", f"{name}: access is unknown, so writes wait. {problem.reason}", fix)
        else:
            fix = "Correct the item or the bot's rights. Its last readable text is used meanwhile."
            yield CheckResult("access", "warning", f"{name}: {problem.reason}", fix)
    for row in gone_containers:
        fix = (
            f"Restore the bot's access within {settings.keep_days} days, and its alerts come back. "
            f"If another {row.kind} has replaced it under that key, run `storytrace purge`."
        )
        yield CheckResult(
            "access", "failed", f"The {row.kind} paired as {row.key} is gone or hidden from the bot.", fix
        )
    if not (problems or gone_containers):
        hidden_counts = count_hidden(database)
        detail = (
            f"Nothing is unknown. Gone, and not purged yet: "
            f"{hidden_counts['ticket']} ticket(s), {hidden_counts['page']} page(s)."
        )
        yield CheckResult("access", "ok", detail)
