"""The macro's request error and its user-facing error messages."""

import logging

from connectors.atlassian.errors import SiteError, SiteRefusedError

log = logging.getLogger(__name__)


class MacroRequestError(Exception):
    """A rejected request, with an HTTP `status` and a user-facing `message`."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def describe_site_error(error: SiteError) -> str:
    """Return a user-facing message for `error`. Log the error itself, whose advice is for the administrator."""
    log.warning("The macro could not check a user's permissions: %s", error)
    if isinstance(error, SiteRefusedError):
        return "Confluence would not say which pages you may read, so nothing is shown. Reload the page and try again."
    return "Confluence did not answer, so your rights could not be checked. Try again in a moment."
