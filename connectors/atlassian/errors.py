"""Errors of the Jira and Confluence clients. Messages contain no secrets and no site content."""


class SiteError(Exception):
    """Base class. The message is one line that states the cause and the remedy."""


class SiteUnavailableError(SiteError):
    """A transient failure that can be retried. A write that raises it may still have been applied."""

    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class SiteRefusedError(SiteError):
    """A permanent failure: retrying the same request would fail again."""

    def __init__(self, message: str, status: int = 400) -> None:
        super().__init__(message)
        self.status = status
