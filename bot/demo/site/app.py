"""The fake server's Flask application: fault injection, authentication and recording of REST requests."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any
from wsgiref.types import StartResponse, WSGIEnvironment

from flask import Flask, Response, g, request
from flask.typing import ResponseReturnValue

from bot.demo.site import browser
from bot.demo.site.api import (
    attachments,
    confluence,
    confluence_cloud,
    confluence_datacenter,
    jira,
    jira_comments,
    jira_issues,
    jira_search,
    webhook_registration,
    xray_cloud,
    xray_datacenter,
    zephyr,
)
from bot.demo.site.api.request_helpers import abort_request
from bot.demo.site.base import BOT_USER, CLOUD_ID
from bot.demo.site.faults import FaultInjector
from bot.demo.site.nesting import NestedJsonProvider
from bot.demo.site.state import SiteState
from bot.demo.site.tool_state import XRAY_PATH, ZEPHYR_PATH

_GATEWAY_PREFIX = re.compile(rf"^/ex/(?:jira/{CLOUD_ID}(?!/wiki)|confluence/{CLOUD_ID}(?=/wiki/))")
_REST_PATH = re.compile(r"(/wiki|/jira|/confluence|/ex/\w+/[^/]+)*/(rest|api/v2|secure|download)/")


@dataclass(frozen=True, slots=True)
class RecordedRequest:
    method: str
    path: str  # without the gateway's prefix
    query: dict[str, str]
    json: Any
    user: str | None
    status: int
    fault: str | None


class SiteApp(Flask):
    def __init__(self, site: SiteState) -> None:
        super().__init__(__name__)
        self.site = self.extensions["site"] = site
        self.requests: list[RecordedRequest] = []  # all REST requests received
        self.observers: list[Callable[[RecordedRequest, bytes], None]] = []  # also receive the response body
        self.faults = FaultInjector()
        self.expired_products: set[str] = set()  # the products that reject the bot's token
        self.config["TRUSTED_HOSTS"] = ["127.0.0.1", "localhost"]  # prevents DNS rebinding
        self.json = NestedJsonProvider(self)
        self.after_request(self._record_request)
        jira_api = "/rest/api/3" if site.cloud else "/jira/rest/api/2"
        confluence_api = f"{site.confluence_path}/rest/api"
        blueprints_by_prefix = {
            "": [browser.routes],
            jira_api: [jira.routes, jira_issues.routes, jira_comments.routes],
            confluence_api: [confluence.routes],
            ZEPHYR_PATH: [zephyr.routes],
        }
        if site.cloud:
            blueprints_by_prefix[""] += [attachments.cloud_routes, webhook_registration.cloud_routes]
            blueprints_by_prefix[jira_api] += [jira.cloud_routes, jira_search.cloud_routes]
            blueprints_by_prefix["/wiki/api/v2"] = [confluence_cloud.routes]
            blueprints_by_prefix[f"{XRAY_PATH}/api/v2"] = [xray_cloud.routes]
        else:
            blueprints_by_prefix[""] += [attachments.datacenter_routes, webhook_registration.datacenter_routes]
            blueprints_by_prefix[jira_api] += [jira.datacenter_routes, jira_search.datacenter_routes]
            blueprints_by_prefix[confluence_api] += [confluence_datacenter.routes]
            blueprints_by_prefix["/jira/rest/raven"] = [xray_datacenter.routes]
        for prefix, blueprints in blueprints_by_prefix.items():
            for blueprint in blueprints:
                self.register_blueprint(blueprint, url_prefix=prefix)

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        if self.site.cloud:
            environ["PATH_INFO"] = _GATEWAY_PREFIX.sub("", environ["PATH_INFO"])
        return super().__call__(environ, start_response)

    def dispatch_request(self) -> ResponseReturnValue:
        is_tool_request = request.path.startswith((f"{XRAY_PATH}/", f"{ZEPHYR_PATH}/"))
        if not (is_tool_request or _REST_PATH.match(request.path)):
            return super().dispatch_request()
        fault = g.fault = self.faults.select_fault(request.method, _get_fault_path())
        product = "confluence" if request.path.startswith(f"{self.site.confluence_path}/") else "jira"
        product = "test_management" if is_tool_request else product
        user = self._authenticate()
        g.user = None if user == BOT_USER and product in self.expired_products else user
        if fault and fault.kind != "lost reply":
            return self.faults.build_response(fault)
        if g.user is None and self.site.cloud and product == "confluence":
            abort_request(
                *((404, "Not Found") if "/api/v2/" in request.path else (403, "Not permitted to use Confluence."))
            )
        if g.user is None:
            abort_request(401, "The credentials are missing or wrong.")
        with self.site.hold_lock():
            response = self.make_response(super().dispatch_request())
        return self.faults.build_response(fault) if fault else response

    def _authenticate(self) -> str | None:
        credentials = request.authorization
        if request.path.startswith(f"{XRAY_PATH}/"):
            return xray_cloud.authenticate_request()
        if request.path.startswith(f"{ZEPHYR_PATH}/"):
            return BOT_USER if credentials and credentials.token == self.site.get_token("zephyr-cloud") else None
        if credentials is None:
            return None
        if credentials.type == "bearer":
            return self.site.find_user_by_token(credentials.token or "")
        user = self.site.find_user_by_token(credentials.password or "")
        return user if self.site.cloud and credentials.username == f"{user}@example.com" else None

    def _record_request(self, response: Response) -> Response:
        if "fault" in g:
            fault = g.fault.kind if g.fault else None
            request_body = request.get_json(silent=True)
            recorded_request = RecordedRequest(
                request.method, request.path, request.args.to_dict(), request_body, g.user, response.status_code, fault
            )
            self.requests.append(recorded_request)
            for observer in self.observers:
                observer(recorded_request, response.get_data() if response.is_json and not fault else b"")
        return response


def _get_fault_path() -> str:
    """Return the request's path, followed by a GraphQL request's operation name."""
    body = request.get_json(silent=True) if request.path.endswith("/graphql") else None
    return f"{request.path}/{body.get('operationName')}" if isinstance(body, dict) else request.path
