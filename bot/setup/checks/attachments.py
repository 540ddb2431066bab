"""Test one attachment download per product, since downloads use a separate token scope and host."""

from collections.abc import Callable, Iterable

from bot.setup.checks.result import CheckResult, build_failure
from connectors.atlassian.errors import SiteError
from connectors.atlassian.records import Attachment
from connectors.atlassian.transport import MAX_DOWNLOAD_BYTES


def check_download(
    name: str, attachments: Iterable[Attachment], download: Callable[[Attachment], bytes], search_scope: str
) -> CheckResult:
    """Download the smallest of `attachments`. `search_scope` describes where they were searched for."""
    candidates = [attachment for attachment in attachments if attachment.size <= MAX_DOWNLOAD_BYTES]
    if not candidates:
        return CheckResult(name, "ok", f"No download was tried: there is no attachment to try {search_scope}.")
    try:
        content = download(min(candidates, key=lambda attachment: attachment.size))
    except SiteError as error:
        fix = (
            "Give a scoped token the scopes for attachments in docs/install-cloud.md, and let downloads "
            "(on Cloud, from Atlassian's media hosts) pass any proxy or sign-in page."
        )
        return CheckResult(name, "failed", f"Attachments cannot be read. {build_failure(name, error).detail}", fix)
    return CheckResult(name, "ok", f"Downloaded an attachment of {len(content):,} bytes.")
