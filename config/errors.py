"""Exceptions that a user or an administrator must act on."""


class InputError(Exception):
    """An invalid file, setting or request. The message is one line that names the cause and the fix."""


class ServiceUnavailableError(Exception):
    """A dependency (Qdrant, a model download, an embeddings endpoint) is down, and a retry may succeed.

    `message` is safe for anyone to read: it holds no server path, URL, secret or page text. `admin_detail` may name
    paths and URLs, so it is not part of `str(error)`, and only the command line and `doctor` print it.
    `retry_after` is the delay in seconds that the service requested.
    """

    def __init__(self, message: str, *, retry_after: float | None = None, admin_detail: str = "") -> None:
        super().__init__(message)
        self.retry_after = retry_after
        self.admin_detail = admin_detail

    def format_for_admin(self) -> str:
        return f"{self} {self.admin_detail}".strip()
