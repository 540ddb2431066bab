"""The Atlassian transport for a tool that has its own host and a bearer token."""

from collections.abc import Iterator
from contextlib import contextmanager

from pydantic import SecretStr

from config.site import SiteSettings
from config.test_management import TOOL_LABELS, TestManagementSettings
from connectors.atlassian.errors import SiteUnavailableError
from connectors.atlassian.transport import Json, Transport


class ToolTransport(Transport):
    """`probe_path` is a paged list that shows that the URL and the token are valid; Xray has none."""

    def __init__(self, settings: TestManagementSettings, token: SecretStr | None, probe_path: str = "") -> None:
        url = settings.base_url
        site = SiteSettings(url=url, token=token or SecretStr(""), timeout_seconds=settings.timeout_seconds)
        super().__init__(TOOL_LABELS[settings.tool], site, url, probe_path)

    def confirm_identity(self) -> Json:
        if not self._current_user_path:
            return {}
        response = self._get_with_retries(self._current_user_path, {"maxResults": 1})
        return self._parse_object(self._check_status(response), "values")


@contextmanager
def translate_shape_errors(label: str) -> Iterator[None]:
    """Report JSON that lacks expected parts as a failure of the tool. The cause is suppressed: it can quote a test."""
    try:
        yield
    except (AttributeError, LookupError, TypeError, ValueError):
        raise SiteUnavailableError(f"{label} sent an incomplete response; try again later.") from None
