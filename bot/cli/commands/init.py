"""`storytrace init`."""

import typer

app = typer.Typer()


@app.command()
def init() -> None:
    """Connect the bot to your Jira and Confluence, in a dry run."""
    from bot.cli.commands.serve import serve
    from bot.setup.wizard import run_wizard

    if run_wizard():
        serve()
