"""`storytrace report` and `storytrace baseline`."""

from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bot.cli.options import AsJson
from bot.cli.output_file import validate_output_path
from config.errors import InputError

if TYPE_CHECKING:
    from bot.services.release.scope import ScopeKind
    from config.settings import Pairing, Settings

MAX_TERMINAL_ROWS = 20

Project = Annotated[str | None, typer.Option(help="The project's key, if several are paired.")]

app = typer.Typer()


@app.command()
def report(
    fix_version: Annotated[str | None, typer.Option(help="Report on the tickets of this fix version.")] = None,
    sprint: Annotated[str | None, typer.Option(help="Report on the tickets of this sprint, by name or id.")] = None,
    epic: Annotated[str | None, typer.Option(help="Report on the tickets of this epic, by key.")] = None,
    jql: Annotated[str | None, typer.Option(help="Report on the tickets that this query finds.")] = None,
    since: Annotated[str, typer.Option(help="A date or a baseline. Default: the newest baseline.")] = "",
    project: Project = None,
    out: Annotated[Path | None, typer.Option(help="Write the report to this .html, .md or .xlsx file.")] = None,
    as_json: AsJson = False,
) -> None:
    """Say what changed, what blocks a release, and which tests to re-run."""
    from bot.cli.context import CliContext
    from bot.core.services import Services
    from bot.messages.release import format_verdict
    from bot.messages.release_sections import build_release_message
    from bot.reports.release import export_release_report, serialize_release_report
    from bot.services.release.report import build_release_report
    from connectors.atlassian.errors import SiteError
    from connectors.message import make_paragraph

    options: dict[ScopeKind, str | None] = {"version": fix_version, "sprint": sprint, "epic": epic, "jql": jql}
    scopes = [(kind, value) for kind, value in options.items() if value is not None] or [("project", "")]
    if len(scopes) > 1:
        raise InputError("Name only one of --fix-version, --sprint, --epic and --jql.")
    if out:
        validate_output_path(out, (".html", ".md", ".xlsx"), ())
    cli_context = CliContext(as_json)
    pairing = _select_pairing(cli_context.settings, project or (epic or "").rpartition("-")[0])
    with closing(Services(cli_context.settings)) as services:
        try:
            result = build_release_report(services, pairing, *scopes[0], since)
        except SiteError as error:
            raise InputError(str(error)) from error
    if out:
        out.write_bytes(export_release_report(result, out.suffix.lower()))
        cli_context.print_notes([f"The report is in {out}."])
    cli_context.print_result(
        serialize_release_report(result) if as_json else {},
        lambda: (make_paragraph(format_verdict(result)),) if out else build_release_message(result, MAX_TERMINAL_ROWS),
    )


@app.command()
def baseline(
    name: Annotated[str | None, typer.Argument(help="The new baseline's name. Without it, list the baselines.")] = None,
    project: Project = None,
    as_json: AsJson = False,
) -> None:
    """Name the current page versions, for `report --since NAME`."""
    from bot.cli.context import CliContext
    from bot.messages.release import format_time
    from bot.reports.release import serialize_time
    from bot.store.baselines import count_pages, create_baseline, list_baselines
    from bot.store.database import Database
    from connectors.message import Table, make_line, make_paragraph

    cli_context = CliContext(as_json)
    pairing = _select_pairing(cli_context.settings, project)
    database = Database(cli_context.settings)
    try:
        rows = (
            list_baselines(database, pairing.project)
            if name is None
            else [create_baseline(database, pairing, name, "command line")]
        )
    finally:
        database.engine.dispose()
    cells = ((row.name, format_time(row.created), row.author, str(count_pages(row))) for row in rows)
    table = Table(("Baseline", "Created", "By", "Pages"), tuple(tuple(map(make_line, row)) for row in cells))
    entries = [
        {"name": row.name, "created": serialize_time(row.created), "author": row.author, "pages": count_pages(row)}
        for row in rows
    ]
    hint = make_paragraph(f"{pairing.project} has no baseline. Create one with `storytrace baseline NAME`.")
    cli_context.print_result({"baselines": entries}, lambda: (table if rows else hint,))


def _select_pairing(settings: "Settings", project: str | None) -> "Pairing":
    settings.require_site()
    keys = ", ".join(pairing.project for pairing in settings.pairings) or "none"
    if not project and len(settings.pairings) == 1:
        return settings.pairings[0]
    if not project:
        raise InputError(f"Name the project with --project. The paired projects are: {keys}.")
    if not (pairing := settings.get_pairing(project.strip().upper())):
        raise InputError(f"The project {project} is not paired. The paired projects are: {keys}.")
    return pairing
