"""Parse and normalize URLs entered by the user."""

import re
from urllib.parse import SplitResult, urlsplit

from config.errors import InputError

GATEWAY_URL = "https://api.atlassian.com"

_CLOUD_HOST_SUFFIXES = (".atlassian.net", ".jira.com")
# Matches the first product route, which ends a Data Center context path.
_PRODUCT_ROUTE = re.compile(
    r"/(?:browse|secure|projects|issues|servicedesk|display|spaces|pages|x|admin|users|plugins|rest"
    r"|[^/]+\.(?:jspa?|action))(?:[/;]|$)"
)
_GATEWAY_API_URL = re.compile(r"(https?://[^/\s]+)/ex/(?:jira|confluence)/([A-Za-z0-9-]+)\S*")
_CLOUD_ID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def normalize_url(text: str) -> str:
    """Return `text` as a URL with a scheme, and without a query or trailing slash."""
    parts = _split_url(text)
    return f"{parts.scheme}://{parts.netloc.lower()}{parts.path.rstrip('/')}"


def get_site_url(text: str, *, is_cloud: bool) -> str:
    """Return the site's base URL, given the URL of any of its pages in `text`."""
    parts = _split_url(text)
    context_path = "" if is_cloud else _PRODUCT_ROUTE.split(parts.path)[0]
    return normalize_url(f"{parts.scheme}://{parts.netloc}{context_path}")


def get_hostname(url: str) -> str:
    return _split_url(url).hostname or ""


def is_cloud_host(url: str) -> bool:
    return get_hostname(url).endswith(_CLOUD_HOST_SUFFIXES)


def is_unencrypted(url: str) -> bool:
    """Return whether `url` uses plain HTTP to a non-loopback host."""
    return _split_url(url).scheme == "http" and get_hostname(url) not in ("localhost", "127.0.0.1", "::1")


def build_gateway_url(text: str, product: str) -> str:
    """Return the API gateway URL for `product`. `text` is a cloud id or either product's gateway URL."""
    if match := _GATEWAY_API_URL.fullmatch(text):
        return f"{match[1]}/ex/{product}/{match[2]}"
    if cloud_id := _CLOUD_ID.search(text.lower()):
        return f"{GATEWAY_URL}/ex/{product}/{cloud_id[0]}"
    raise InputError("A cloud id has 36 characters: digits, the letters a to f and four hyphens.")


def _split_url(text: str) -> SplitResult:
    try:
        parts = urlsplit(text if "://" in text else f"https://{text}")
        is_valid = parts.scheme in ("http", "https") and parts.port != 0 and re.fullmatch(r"[\w.:\[\]-]+", parts.netloc)
    except ValueError:
        is_valid = False
    if not is_valid:
        raise InputError("That is not a web address. Give one such as https://example.com, with no user or password.")
    return parts
