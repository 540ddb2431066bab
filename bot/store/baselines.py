"""Creates and finds baselines: names for the stored revisions of a project's sources at one moment."""

import re

from sqlalchemy import select
from sqlalchemy.exc import IntegrityError

from bot.store.database import Database
from bot.store.tables import BaselineRow, IssueRow, SourceRow
from config.errors import InputError
from config.settings import Pairing

MAX_NAME_LENGTH = 60
DATE_PATTERN = re.compile(r"\d{4}-\d{1,2}-\d{1,2}([T ]\d.*)?")


def create_baseline(database: Database, pairing: Pairing, name: str, author: str) -> BaselineRow:
    """Raise InputError if `name` is invalid or exists, or if the project is not loaded."""
    name = " ".join(name.split())
    if not (0 < len(name) <= MAX_NAME_LENGTH and name.isprintable()) or DATE_PATTERN.fullmatch(name):
        raise InputError(f"A baseline's name has 1 to {MAX_NAME_LENGTH} characters and is not a date.")
    if database.get_value(f"loaded:{pairing.project}") is None:
        raise InputError(f"{pairing.project} is not loaded yet. Run `storytrace sync`.")
    conflict_error = InputError(f"The baseline “{name}” exists, and a baseline is never moved. Choose another name.")
    if find_baseline(database, pairing.project, name):
        raise conflict_error
    stories = select("issue:" + IssueRow.id).filter_by(project=pairing.project)
    query = select(SourceRow.id, SourceRow.revision, SourceRow.version)
    rows = database.fetch_rows(query.where(SourceRow.space.in_(pairing.spaces) | SourceRow.id.in_(stories)))
    revisions = {row.id: (row.revision, row.version) for row in rows}
    baseline = BaselineRow(project=pairing.project, name=name, author=author, revisions=revisions)
    try:
        database.save(baseline)
    except IntegrityError as error:
        raise conflict_error from error
    return baseline


def list_baselines(database: Database, project: str) -> list[BaselineRow]:
    """Return the baselines of `project`, newest first."""
    return database.fetch_all(select(BaselineRow).filter_by(project=project).order_by(BaselineRow.created.desc()))


def find_baseline(database: Database, project: str, name: str) -> BaselineRow | None:
    folded_name = " ".join(name.split()).casefold()
    return next((row for row in list_baselines(database, project) if row.name.casefold() == folded_name), None)


def count_pages(baseline: BaselineRow) -> int:
    """Count the pages and attachments of `baseline`."""
    return sum(not source_id.startswith("issue:") for source_id in baseline.revisions)
