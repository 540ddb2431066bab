"""`storytrace serve` and `storytrace worker`."""

from typing import Annotated

import typer

app = typer.Typer()


@app.command()
def serve(
    jobs: Annotated[
        bool, typer.Option(help="With --no-jobs, only take requests and leave the work to workers.")
    ] = True,
) -> None:
    """Run the bot: webhooks, macro, console and jobs."""
    _run_until_stopped(web=True, jobs=jobs)


@app.command()
def worker() -> None:
    """Run only the jobs, beside `serve --no-jobs`."""
    _run_until_stopped(web=False, jobs=True)


def _run_until_stopped(*, web: bool, jobs: bool) -> None:
    import logging

    from config.settings import load_settings

    settings = load_settings()
    settings.require_site()

    from bot.core.logs import configure_logging
    from bot.core.services import Services
    from bot.lifecycle import create_stop_event, run_bot

    configure_logging(settings.log_level)
    logger = logging.getLogger("bot")
    stop_event = create_stop_event()
    with run_bot(Services(settings), web=web, jobs=jobs) as address:
        logger.info("Listening on %s" if web else "Working%s", address)
        if settings.dry_run:
            logger.info("Dry run: nothing is written to Jira or Confluence; the console shows what would be")
        stop_event.wait()
        logger.info("Stopping")
