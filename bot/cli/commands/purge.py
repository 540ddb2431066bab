"""`storytrace purge`."""

from typing import Annotated

import typer

app = typer.Typer()


@app.command()
def purge(yes: Annotated[bool, typer.Option("--yes", help="Delete without asking.")] = False) -> None:
    """Delete what is stored of gone tickets and pages now, instead of after keep_days."""
    import time
    from contextlib import closing

    from bot.core.services import Services
    from bot.services import purging
    from config.settings import load_settings

    with closing(Services(load_settings())) as services:
        now = time.time()
        counts = purging.count_purgeable(services, now)
        summary = (
            f"{counts.tickets} ticket(s), {counts.pages} page(s) or attachment(s) "
            f"and {counts.retracted_comments} retracted comment(s)"
        )
        if counts.tests:
            summary = f"{counts.tests} test(s), {summary}"
        if not yes:
            typer.confirm(f"Delete {summary} for good, with their alerts, pauses and undo?", abort=True)
        purging.purge_hidden(services, now)
        purging.delete_hidden_containers(services)
        if counts.tickets or counts.pages or counts.tests:
            services.embedder.clear_cache()  # vectors reveal something of their text, and are not indexed by source
    print(f"Deleted {summary}.")
