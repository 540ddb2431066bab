"""Runs functions on daemon threads, so that a request that hangs never delays Ctrl-C or a shutdown."""

import threading
from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextvars import copy_context
from functools import partial
from typing import TypeVar

Item = TypeVar("Item")
Output = TypeVar("Output")


def start_thread(function: Callable[[], Output]) -> Future[Output]:
    """Run `function` on a new daemon thread, with a copy of the caller's context variables."""
    future: Future[Output] = Future()

    def run() -> None:
        try:
            future.set_result(function())
        except BaseException as error:  # noqa: BLE001
            future.set_exception(error)

    threading.Thread(target=copy_context().run, args=(run,), name="model", daemon=True).start()
    return future


def map_concurrently(
    function: Callable[[Item], Output],
    items: Iterable[Item],
    max_threads: int,
    on_progress: Callable[[int, int], None] | None = None,
) -> list[Output]:
    """Return the outputs in the order of `items`. `on_progress(done, total)` is called on the caller's thread.

    After an exception no further item is started, the running ones finish, and the earliest item's error is raised.
    """
    inputs = list(items)
    report_progress = on_progress or (lambda done, total: None)
    if max_threads == 1 or len(inputs) == 1:
        outputs = []
        for index, item in enumerate(inputs):
            report_progress(index, len(inputs))
            outputs.append(function(item))
        return outputs
    futures: list[Future[Output]] = []
    running: set[Future[Output]] = set()
    has_failed = False
    while running or (len(futures) < len(inputs) and not has_failed):
        report_progress(len(futures) - len(running), len(inputs))
        while len(running) < max_threads and len(futures) < len(inputs) and not has_failed:
            futures.append(start_thread(partial(function, inputs[len(futures)])))
            running.add(futures[-1])
        finished, running = wait(running, return_when=FIRST_COMPLETED)
        has_failed |= any(future.exception() for future in finished)
    return [future.result() for future in futures]
