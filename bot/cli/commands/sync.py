"""`storytrace sync`."""

import typer

app = typer.Typer()


@app.command()
def sync() -> None:
    """Load the paired projects and spaces. Posts nothing."""
    from bot.cli.context import CliContext

    cli_context = CliContext()
    cli_context.settings.require_site()

    from bot.cli.sync_runner import sync_with_progress

    print(sync_with_progress(cli_context))
