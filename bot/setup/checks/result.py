"""The result type of a `doctor` check."""

import re
from dataclasses import dataclass
from typing import Literal

from config.errors import ServiceUnavailableError


@dataclass(frozen=True, slots=True)
class CheckResult:
    name: str
    status: Literal["ok", "warning", "failed"]
    detail: str
    fix: str = ""


def build_failure(
    name: str, error: Exception, fix: str = "Correct that, and run `storytrace doctor` again."
) -> CheckResult:
    """Split the message of `error` into a cause and a fix. `fix` is the default if the message has none."""
    message = error.format_for_admin() if isinstance(error, ServiceUnavailableError) else str(error)
    cause, *remedy = re.split(r"; |\. (?=[A-Z])", " ".join(message.split()), maxsplit=1)
    fix = remedy[0] if remedy else fix
    return CheckResult(name, "failed", f"{cause.rstrip('.')}.", f"{fix[0].upper()}{fix[1:].rstrip('.')}.")
