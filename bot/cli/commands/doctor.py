"""`storytrace doctor`."""

import typer

from bot.cli.options import AsJson

app = typer.Typer()


@app.command()
def doctor(as_json: AsJson = False) -> None:
    """Check the installation and name the fix for each fault. Exits with 1 if a check fails."""
    from bot.setup.doctor import run_doctor

    if not run_doctor(as_json):
        raise typer.Exit(1)
