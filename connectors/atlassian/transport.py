"""The HTTP client for one site: authentication, timeouts, and translation of all failures to `SiteError`."""

import logging
import re
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any
from urllib.parse import urljoin, urlsplit

import requests
from atlassian.rest_client import AtlassianRestAPI
from urllib3.exceptions import InvalidHeader
from urllib3.util import Retry

from config.site import SiteSettings
from connectors.atlassian.decoding import decode_json
from connectors.atlassian.errors import SiteRefusedError, SiteUnavailableError

Json = dict[str, Any]
Query = Mapping[str, str | int]

MAX_DOWNLOAD_BYTES = 50 * 2**20  # a file is held in memory while it is read
MAX_RETRY_AFTER_SECONDS = 5  # longer delays are left to the job queue, so as not to block a worker thread
MAX_READ_ATTEMPTS = 3
MAX_REDIRECTS = 5

_REMEDIES = {
    401: "check the user and the token, which may have expired",
    403: "give the bot's account the permission, or its token the scope",
    404: "check the address with its context path, and that the bot's account may see the item",
    410: "check whether the site is Cloud or Data Center",
    413: "the item is too large or the issue is full; remove old comments or attachments",
}

# At debug level the library logs complete requests and responses.
logging.getLogger("atlassian.rest_client").disabled = True


class Transport:
    """Thread-safe: each thread uses a separate HTTP client."""

    def __init__(
        self,
        product: str,
        settings: SiteSettings,
        base_url: str,
        current_user_path: str,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        self._product = product
        self._settings = settings
        self._base_url = base_url.rstrip("/")
        self._current_user_path = current_user_path
        self._headers = headers or {}
        self._local = threading.local()

    def confirm_identity(self) -> Json:
        """Return the authenticated user, or raise. With a rejected token, a site can report all items as missing."""
        problem = f"The sign-in to {self._product} could not be confirmed"
        try:
            response = self._get_with_retries(self._current_user_path, None)
            user = self._parse_json(self._check_status(response))
            if not isinstance(user, dict):
                raise self.build_invalid_response_error()
        except SiteUnavailableError as error:
            raise SiteUnavailableError(f"{problem}: {error}", error.retry_after) from None
        except SiteRefusedError as error:
            if error.status not in (403, 404):
                raise SiteRefusedError(f"{problem}: {error}", error.status) from None
            remedy = f"{_REMEDIES[401]}, and the address with its context path"
            raise SiteRefusedError(
                f"{problem}: the current-user route answered {error.status}; {remedy}.", 401
            ) from None
        if not any(user.get(name) for name in ("accountId", "userKey", "key")):
            raise SiteRefusedError(f"{problem}: the account is anonymous; {_REMEDIES[401]}.", 401)
        return user

    def get(self, path: str, query: Query | None = None, *, required_key: str) -> Json:
        """Return a JSON object. `required_key` must be in it, which distinguishes the API's response from a proxy's."""
        return self._parse_object(self._check_response(self._get_with_retries(path, query)), required_key)

    def get_list(self, path: str, query: Query | None = None) -> list[Json]:
        return self._parse_list(self._check_response(self._get_with_retries(path, query)))

    def find(self, path: str, query: Query | None = None, *, required_key: str) -> Json | None:
        """Like `get`, but return None for a deleted or hidden item, after confirming the account's identity."""
        response = self._get_with_retries(path, query)
        if not self._is_absent(response):
            return self._parse_object(self._check_response(response), required_key)
        self.confirm_identity()
        return None

    def create(self, path: str, body: Json) -> str:
        return str(self.post(path, body, required_key="id")["id"])

    def post(self, path: str, body: Json, *, required_key: str) -> Json:
        return self._parse_object(self._check_response(self._send_request("POST", path, json=body)), required_key)

    def post_json(self, path: str, body: Json) -> Any:
        """Like `post`, but return any JSON value."""
        return self._parse_json(self._check_response(self._send_request("POST", path, json=body)))

    def write(self, method: str, path: str, body: Json) -> None:
        self._check_write_response(self._send_request(method, path, json=body))

    def delete(self, path: str) -> None:
        """Delete the resource. A missing resource is not an error, so that jobs are idempotent."""
        response = self._send_request("DELETE", path)
        if response.status_code == 404 and _is_json(response):
            self.confirm_identity()
        else:
            self._check_write_response(response)

    def upload(self, path: str, name: str, data: bytes) -> str:
        headers = {"X-Atlassian-Token": "no-check", "Accept": "application/json"}
        attachments = self._parse_list(
            self._check_response(self._send_request("POST", path, files={"file": (name, data)}, headers=headers))
        )
        if not attachments:
            raise self.build_invalid_response_error()
        return str(attachments[0]["id"])

    def download(self, path: str) -> bytes:
        """Download a file. Cloud's media store gets no credentials; only trusted hosts' redirects are followed."""
        url = f"{self._base_url}/{path.lstrip('/')}"
        with self._translate_errors(), requests.Session() as anonymous_session:
            anonymous_session.auth = lambda request: request  # disables .netrc authentication
            for _ in range(MAX_REDIRECTS):
                is_same_origin = urlsplit(url)[:2] == urlsplit(self._base_url)[:2]
                session = self._client.session if is_same_origin else anonymous_session
                timeout = self._settings.timeout_seconds
                with session.get(url, stream=True, allow_redirects=False, timeout=timeout) as response:
                    if not response.is_redirect:
                        return self._read_file(self._check_response(response, "a download"))
                    target = urljoin(url, response.headers["Location"])
                is_allowed_scheme = urlsplit(target).scheme in ("https", urlsplit(self._base_url).scheme)
                is_trusted_host = is_same_origin or (urlsplit(url).hostname or "").endswith(".atlassian.com")
                if not (is_allowed_scheme and is_trusted_host):
                    break
                url = target
        raise SiteRefusedError(
            f"A download was redirected away from {self._product}; check the proxy in front of it.", 302
        )

    def build_invalid_response_error(self) -> SiteUnavailableError:
        return SiteUnavailableError(
            f"{self._product} did not answer as its API does; check the address, and for a sign-in page in the way."
        )

    @property
    def _client(self) -> AtlassianRestAPI:
        if not hasattr(self._local, "client"):
            user, token = self._settings.user, self._settings.token.get_secret_value().strip()
            credentials: Json = {"username": user, "password": token} if user else {"token": token or None}
            client: Any = AtlassianRestAPI(
                self._base_url, backoff_and_retry=False, retry_with_header=False, **credentials
            )
            client.timeout = self._settings.timeout_seconds  # the constructor truncates it to an integer
            client.session.headers.update(self._headers)
            self._local.client = client
        return self._local.client  # type: ignore[no-any-return]

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        # Exception causes are suppressed: their messages contain URLs with query strings, and headers.
        try:
            yield
        except requests.exceptions.SSLError:
            remedy = "name your certificate authority's file in REQUESTS_CA_BUNDLE"
            raise SiteUnavailableError(f"{self._product}'s certificate is not trusted; {remedy}.") from None
        except requests.Timeout:
            remedy = "try again later or raise timeout_seconds"
            raise SiteUnavailableError(f"{self._product} did not answer in time; {remedy}.") from None
        except ValueError:
            raise SiteRefusedError(
                f"The address or the token for {self._product} is malformed; copy it again."
            ) from None
        except requests.RequestException:
            raise SiteUnavailableError(
                f"{self._product} cannot be reached; check its address and the network."
            ) from None

    def _send_request(self, method: str, path: str, **request: Any) -> requests.Response:
        with self._translate_errors():
            response: requests.Response = self._client.request(
                method, path, advanced_mode=True, allow_redirects=False, **request
            )
        # Jira treats an invalid token as anonymous access, for which every project appears empty.
        failed = re.search("FAILED|DENIED", response.headers.get("X-Seraph-LoginReason", ""))
        if failed or (response.status_code < 500 and response.headers.get("X-AUSERNAME") == "anonymous"):
            raise SiteRefusedError(f"{self._product} did not accept the sign-in; {_REMEDIES[401]}.", 401)
        return response

    def _get_with_retries(self, path: str, query: Query | None) -> requests.Response:
        for _ in range(MAX_READ_ATTEMPTS - 1):
            response = self._send_request("GET", path, params=query)
            delay_seconds = _parse_retry_after(response)
            if (
                response.status_code not in (429, 503)
                or delay_seconds is None
                or delay_seconds > MAX_RETRY_AFTER_SECONDS
            ):
                return response
            time.sleep(delay_seconds)
        return self._send_request("GET", path, params=query)

    def _check_response(self, response: requests.Response, operation: str = "") -> requests.Response:
        if response.status_code in (403, 404):  # Confluence Cloud's statuses for a rejected token
            self.confirm_identity()
        return self._check_status(response, operation)

    def _check_status(self, response: requests.Response, operation: str = "") -> requests.Response:
        status = response.status_code
        if status < 300:
            return response
        operation = operation or f"{response.request.method} {urlsplit(response.url).path}"
        if status in (408, 409, 429) or status >= 500:
            message = f"{self._product} answered {status} to {operation}; try again later."
            raise SiteUnavailableError(message, _parse_retry_after(response))
        if status < 400:
            remedy = "use the address that the browser ends up at, and let API calls past any sign-in page"
        else:
            remedy = _REMEDIES.get(status, "check the settings, and that the bot's account may see and edit the item")
        raise SiteRefusedError(f"{self._product} answered {status} to {operation}; {remedy}.", status)

    def _is_absent(self, response: requests.Response) -> bool:
        """Only a JSON error proves absence, unlike a proxy's page. Jira Data Center returns 403 for hidden issues."""
        hidden = response.status_code == 403 and self._product == "Jira" and not self._settings.is_cloud
        return (response.status_code == 404 or hidden) and _is_json(response)

    def _check_write_response(self, response: requests.Response) -> None:
        if self._check_response(response).content:
            self._parse_json(response)

    def _parse_json(self, response: requests.Response) -> Any:
        try:
            return decode_json(response.content)
        except ValueError:
            raise self.build_invalid_response_error() from None

    def _parse_object(self, response: requests.Response, required_key: str) -> Json:
        payload = self._parse_json(response)
        if not isinstance(payload, dict) or required_key not in payload:
            raise self.build_invalid_response_error()
        return payload

    def _parse_list(self, response: requests.Response) -> list[Json]:
        payload = self._parse_json(response)
        if not isinstance(payload, list) or not all(isinstance(entry, dict) for entry in payload):
            raise self.build_invalid_response_error()
        return payload

    def _read_file(self, response: requests.Response) -> bytes:
        if "html" in response.headers.get("Content-Type", "") and "Content-Disposition" not in response.headers:
            raise self.build_invalid_response_error()
        data = bytearray()
        for chunk in response.iter_content(2**16):
            data += chunk
            if len(data) > MAX_DOWNLOAD_BYTES:
                raise SiteRefusedError(
                    f"The attachment is over {MAX_DOWNLOAD_BYTES // 2**20} MB; split it to have it read.", 413
                )
        return bytes(data)


def _is_json(response: requests.Response) -> bool:
    return "json" in response.headers.get("Content-Type", "")


def _parse_retry_after(response: requests.Response) -> float | None:
    try:
        return Retry().parse_retry_after(response.headers.get("Retry-After", "none"))
    except InvalidHeader:
        return None
