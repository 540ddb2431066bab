"""Entry point of the `storytrace` command."""

import atexit
import gc
import importlib
import pkgutil
import sys
from typing import Annotated

import typer

from bot import __version__
from bot.cli import commands
from config.errors import InputError, ServiceUnavailableError

INPUT_ERROR_EXIT_CODE = 2
# Allocations between garbage collections. Modules and parsed input are long-lived, so the default only rescans them.
GC_THRESHOLD = 100_000

app = typer.Typer(
    help="Keeps stories, specifications and tests in agreement. New here? Run `storytrace demo`.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for module in pkgutil.iter_modules(commands.__path__):
    app.add_typer(importlib.import_module(f"{commands.__name__}.{module.name}").app)


def _print_version(is_requested: bool) -> None:
    if is_requested:
        print(f"storytrace {__version__}")
        raise typer.Exit


@app.callback()
def _declare_global_options(
    _: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version and exit.")] = False,
) -> None:
    """Typer takes the options that come before a command from a callback."""


def main() -> None:
    gc.set_threshold(GC_THRESHOLD)
    atexit.register(gc.freeze)  # skips the full collection at exit
    try:
        app(prog_name="storytrace")
    except (InputError, OSError, ServiceUnavailableError) as error:
        message = error.format_for_admin() if isinstance(error, ServiceUnavailableError) else str(error)
        print(f"storytrace: {' '.join(message.split())}", file=sys.stderr)
        sys.exit(INPUT_ERROR_EXIT_CODE)
