"""Classifies an HTTP error response as a service outage or a configuration error."""

from collections.abc import Mapping
from http import HTTPStatus

from config.errors import InputError, ServiceUnavailableError


def create_status_error(
    service: str, status_code: int, headers: Mapping[str, str], remedy: str
) -> InputError | ServiceUnavailableError:
    """Return ServiceUnavailableError for 408, 429 and 5xx, with any Retry-After in seconds, or else InputError."""
    is_transient = status_code in (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)
    if not (is_transient or status_code >= HTTPStatus.INTERNAL_SERVER_ERROR):
        return InputError(f"{service} answered {status_code}; {remedy}")
    delay = headers.get("retry-after", "")
    return ServiceUnavailableError(
        f"{service} answered {status_code}; try again later.", retry_after=float(delay) if delay.isdecimal() else None
    )
