"""The fake Atlassian server's public interface for tests and the demo."""

import random
import sys
from collections.abc import Iterable
from typing import Any, Literal, Self, get_args

from bot.demo.site.app import SiteApp
from bot.demo.site.base import BOT_USER, CLOUD_ID, Edition
from bot.demo.site.faults import TRANSIENT_KINDS, Fault, FaultKind
from bot.demo.site.state import SiteState
from bot.demo.site.tool_state import XRAY_CLIENT_ID, XRAY_PATH, ZEPHYR_PATH
from bot.demo.site.webhooks import WebhookDelivery, WebhookReceiver
from bot.web.server import BackgroundServer
from config.site import JiraSettings, SiteSettings
from config.test_management import TestManagementSettings, ToolName


class FakeAtlassianServer(SiteState):
    """A fake Jira and Confluence that listens on a loopback port while used as a context manager."""

    def __init__(self, edition: Edition = "cloud", port: int = 0) -> None:
        super().__init__(edition)
        self.app = SiteApp(self)
        self.requests, self.observers = self.app.requests, self.app.observers
        self.faults, self.expired_products = self.app.faults, self.app.expired_products
        self._port = port

    def __enter__(self) -> Self:
        self._server = BackgroundServer(self.app, self._port)
        self.url = self._server.url
        return self

    def __exit__(self, *_: object) -> None:
        self.faults.stop_event.set()
        self.webhooks.target = None
        self._server.stop()
        self.webhooks.close()

    def get_jira_settings(self, *, gateway: bool = False, **overrides: Any) -> JiraSettings:
        return JiraSettings(**self._build_settings("jira", self.jira_path, gateway) | overrides)

    def get_confluence_settings(self, *, gateway: bool = False, **overrides: Any) -> SiteSettings:
        return SiteSettings(**self._build_settings("confluence", self.confluence_path, gateway) | overrides)

    def get_test_management_settings(self, tool: ToolName, **overrides: Any) -> TestManagementSettings:
        return TestManagementSettings(**self.build_test_management_table(tool) | overrides)

    def build_test_management_table(self, tool: ToolName) -> dict[str, Any]:
        """Return the `[test_management]` table, with plain secrets. Xray's edition must be the site's."""
        table: dict[str, Any] = {"tool": tool}
        if tool == "zephyr-cloud":
            table |= {"url": self.url + ZEPHYR_PATH, "token": self.get_token(tool)}
        elif tool == "xray-cloud":
            table |= {"url": self.url + XRAY_PATH, "client_id": XRAY_CLIENT_ID, "client_secret": self.get_token(tool)}
            table["calls_per_5_minutes"] = self.xray_calls_per_5_minutes or 1_000_000
        return table

    def get_gateway_url(self, product: str) -> str:
        return f"{self.url}/ex/{product}/{CLOUD_ID}"

    def send_webhooks_to(self, target: str | WebhookReceiver | None) -> None:
        """Deliver webhooks to `target`: asynchronously to a URL, synchronously to a callable.

        If `target` is None, events are not delivered. After the first call, all are recorded in `deliveries`.
        """
        self.webhooks.target = target
        self.webhooks.enabled = True

    @property
    def deliveries(self) -> list[WebhookDelivery]:
        return self.webhooks.deliveries

    def replay_webhooks(self, deliveries: Iterable[WebhookDelivery]) -> None:
        self.webhooks.deliver(list(deliveries))

    def wait_for_webhooks(self) -> None:
        self.webhooks.wait_until_delivered()

    def fail_next(
        self, kind: FaultKind | int, times: int = 1, *, method: str | None = None, path: str = "", seconds: float = 0
    ) -> None:
        """Fail the next `times` requests whose path contains `path`. "lost reply" applies to writes, which succeed.

        `seconds` is the Retry-After of a 429, or the delay before "no response" closes the connection.
        `path` can also be a GraphQL operation, such as "addTestStep".
        """
        kinds_by_name = {str(name): name for name in get_args(FaultKind)}
        self.faults.scheduled.append(Fault(kinds_by_name[str(kind)], times, method, path, seconds))

    def fail_randomly(self, rate: float, *, seed: int = 0, kinds: Iterable[FaultKind] = TRANSIENT_KINDS) -> None:
        self.faults.rate, self.faults.random, self.faults.kinds = rate, random.Random(seed), tuple(kinds)

    def refuse_downloads(self, product: Literal["jira", "confluence"], status: int = 403) -> None:
        """Reject only the attachment downloads of `product` with `status`, until `clear_faults`."""
        jira_path = "/attachment/content/" if self.cloud else "/secure/attachment/"
        self.fail_next(status, sys.maxsize, path=jira_path if product == "jira" else "/download")

    def clear_faults(self) -> None:
        """Cancel `fail_next` and `fail_randomly`. An expired token stays expired."""
        self.faults.scheduled, self.faults.rate = [], 0.0

    def expire_token(self, product: Literal["jira", "confluence", "test_management"]) -> None:
        """Make `product` reject the bot's token until `renew_token`."""
        self.expired_products.add(product)

    def renew_token(self, product: Literal["jira", "confluence", "test_management"]) -> None:
        self.expired_products.discard(product)

    def _build_settings(self, product: str, path: str, gateway: bool) -> dict[str, Any]:
        return {
            "url": self.url + path,
            "api_url": self.get_gateway_url(product) if gateway else "",
            "user": f"{BOT_USER}@example.com" if self.cloud else "",
            "token": self.get_token(BOT_USER),
            "edition": self.edition,
            "webhook_secret": self.webhooks.secrets[product],
        }
