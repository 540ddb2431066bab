"""Ask for confirmation before a new setup deletes existing data or mixes it with another site's."""

from sqlalchemy import select

from bot.setup.terminal import ask_yes_no, print_error
from bot.store.database import Database
from bot.store.tables import IssueRow, ItemRow, SourceRow
from config.errors import InputError
from config.settings import Settings


def describe_stored_data(database: Database) -> str:
    ticket_count = database.count(select(IssueRow.id))
    page_count = database.count(select(SourceRow.id).where(SourceRow.kind == "page"))
    return f"{ticket_count} ticket(s) and {page_count} page(s)"


def confirm_existing_data(database: Database, settings: Settings) -> None:
    paired_projects = {pairing.project for pairing in settings.pairings}
    unpaired_projects = set(database.fetch_all(select(IssueRow.project).distinct())) - paired_projects
    stored_spaces = database.fetch_all(select(SourceRow.space).where(SourceRow.kind == "page").distinct())
    unpaired_spaces = set(stored_spaces) - set(settings.spaces)
    ticket = database.fetch_first(select(ItemRow.ticket).where(ItemRow.origin.startswith("issue:")))
    if ticket and not ticket.url.startswith(f"{settings.require_site().url}/browse/"):
        print_error(f"The bot's data comes from {ticket.url.partition('/browse/')[0]}.")
        if not ask_yes_no("Is this the same Jira at a new address?", default=False):
            raise InputError(
                "Each site needs data of its own: set home, or DATABASE_URL and QDRANT_URL, before a start."
            )
    if unpaired_keys := sorted(unpaired_projects) + sorted(unpaired_spaces):
        print_error(
            f"The bot has data of {', '.join(unpaired_keys)}, which you did not name: alerts, dismissals, undo."
        )
        if not ask_yes_no(f"Remove that data after {settings.keep_days} days?", default=False):
            raise InputError("Nothing was removed, but a start would: first pair those too, or set another home.")
