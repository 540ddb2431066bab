"""Lets the independent steps of a job run although one of them fails."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self


class FailureCollector:
    """Raises the first failure of its isolated steps on exit, so that the job is still reported and retried."""

    def __init__(self, abort_on: tuple[type[Exception], ...] = ()) -> None:
        self.errors: list[Exception] = []
        self._abort_on = abort_on

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        if self.errors and error_type is None:
            raise self.errors[0]

    @contextmanager
    def isolate(self) -> Iterator[None]:
        try:
            yield
        except self._abort_on:
            raise
        except Exception as error:  # noqa: BLE001
            self.errors.append(error)
