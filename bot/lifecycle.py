"""Starts and stops the worker and the web server of a bot process."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

from bot.core.services import Services
from bot.jobs.worker import Worker
from bot.web.app import create_app
from bot.web.server import BackgroundServer
from config.errors import InputError
from config.settings import Settings

# A CPU-bound agent holds the GIL for this interval, and a webhook request acquires the GIL a few dozen times.
THREAD_SWITCH_INTERVAL_SECONDS = 0.0005


@contextmanager
def run_bot(services: Services, *, web: bool = True, jobs: bool = True) -> Iterator[str]:
    """Run the worker if `jobs` and the web server if `web`. Yield the server's URL, or an empty string."""
    _validate_settings(services.settings, jobs)
    sys.setswitchinterval(THREAD_SWITCH_INTERVAL_SECONDS)
    with ExitStack() as stack:
        stack.enter_context(closing(services))
        if jobs:
            stack.enter_context(Worker(services))
        if web:
            server = BackgroundServer(create_app(services), services.settings.port, services.settings.host)
            stack.callback(server.stop)
        yield server.url if web else ""


def create_stop_event() -> threading.Event:
    """Return an event that SIGINT or SIGTERM sets."""
    stop_event = threading.Event()
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, lambda *_: stop_event.set())
    return stop_event


def _validate_settings(settings: Settings, jobs: bool) -> None:
    if not jobs and not settings.qdrant_url and (settings.macro.forge or settings.macro.oauth):
        raise InputError(
            "The macro needs the index, which only one process can open; set QDRANT_URL or drop --no-jobs."
        )
