"""Sends GraphQL operations to Xray Cloud: token renewal, the rate limit, and errors that come with status 200."""

import threading
import time
from collections import deque
from typing import Any

from pydantic import SecretStr

from config.test_management import TestManagementSettings
from connectors.atlassian.errors import SiteRefusedError, SiteUnavailableError
from connectors.atlassian.transport import Json
from connectors.test_management.transport import ToolTransport

RATE_LIMIT_SECONDS = 300


class XrayGraphQL:
    def __init__(self, settings: TestManagementSettings) -> None:
        self._settings = settings
        self._http: ToolTransport | None = None
        self._call_times: deque[float] = deque(maxlen=settings.calls_per_5_minutes)
        self._lock = threading.Lock()

    def execute(self, operation: str, variables: Json) -> Any:
        """Return the value of the only root field of `operation`, which is named like that field."""
        kind, name = operation.partition("(")[0].split()
        payload = self._post({"operationName": name, "query": operation, "variables": variables})
        if not isinstance(payload, dict) or not payload.keys() & {"data", "errors"}:
            raise self._get_transport().build_invalid_response_error()
        # Xray's messages are not passed on: they can quote the variables.
        if payload.get("errors") and name == "getTests":
            raise SiteUnavailableError(f"Xray Cloud reported an error for {name}; try again later.")
        if payload.get("errors"):
            permission = "create, edit and link" if kind == "mutation" else "see"
            raise SiteRefusedError(
                f"Xray Cloud rejected {name}; check the project's Xray settings and screens, "
                f"and that the API key's user may {permission} its tests."
            )
        if not isinstance(payload["data"], dict) or name not in payload["data"]:
            raise self._get_transport().build_invalid_response_error()
        return payload["data"][name]

    def _post(self, body: Json) -> Any:
        self._reserve_call()
        http = self._get_transport()
        try:
            return http.post_json("api/v2/graphql", body)
        except SiteRefusedError as error:
            if error.status != 401:
                raise
        self._http = None  # the token expired; the rejected operation was not executed
        return self._get_transport().post_json("api/v2/graphql", body)

    def _get_transport(self) -> ToolTransport:
        if http := self._http:
            return http
        secrets = {"client_id": self._settings.client_id, "client_secret": self._settings.client_secret}
        api_key = {name: secret.get_secret_value().strip() for name, secret in secrets.items() if secret}
        anonymous_http = ToolTransport(self._settings, None)
        try:
            token = anonymous_http.post_json("api/v2/authenticate", api_key)
        except SiteRefusedError as error:
            if error.status != 401:
                raise
            raise SiteRefusedError("Xray Cloud rejected the API key; check client_id and client_secret.", 401) from None
        if not isinstance(token, str) or not token:
            raise anonymous_http.build_invalid_response_error()
        http = self._http = ToolTransport(self._settings, SecretStr(token))
        return http

    def _reserve_call(self) -> None:
        with self._lock:
            now, times = time.monotonic(), self._call_times
            if len(times) == times.maxlen and (delay_seconds := times[0] + RATE_LIMIT_SECONDS - now) > 0:
                message = f"Xray Cloud's limit of {times.maxlen} calls in 5 minutes is reached; try again later."
                raise SiteUnavailableError(message, delay_seconds)
            times.append(now)
