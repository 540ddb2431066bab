"""Signs and delivers the fake server's webhooks."""

import hashlib
import hmac
import json
import secrets
import uuid
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import NamedTuple

import requests

from bot.demo.site.content import Json

WebhookReceiver = Callable[[str, bytes, dict[str, str]], object]

DELIVERY_TIMEOUT_SECONDS = 5


class WebhookDelivery(NamedTuple):
    path: str
    body: bytes
    headers: dict[str, str]


class WebhookSender:
    def __init__(self) -> None:
        self.secrets = {"jira": secrets.token_hex(16), "confluence": secrets.token_hex(16)}
        self.deliveries: list[WebhookDelivery] = []
        self.enabled = False  # no payload is built while disabled, which speeds up bulk loading
        self.target: str | WebhookReceiver | None = None
        self._pending: list[WebhookDelivery] = []
        self._executor = ThreadPoolExecutor(1, "practice-site-webhooks")

    def enqueue_signed_event(self, product: str, payload: Json) -> None:
        body = json.dumps(payload).encode()
        digest = hmac.new(self.secrets[product].encode(), body, hashlib.sha256).hexdigest()
        headers = {"X-Hub-Signature": f"sha256={digest}", "X-Atlassian-Webhook-Identifier": str(uuid.uuid4())}
        self._enqueue_delivery(f"/webhooks/{product}", body, headers)

    def enqueue_automation_event(self, page_id: str) -> None:
        body = json.dumps({"page": {"id": page_id}}).encode()
        self._enqueue_delivery("/webhooks/automation", body, {"X-Storytrace-Secret": self.secrets["confluence"]})

    def pop_pending(self) -> list[WebhookDelivery]:
        pending, self._pending = self._pending, []
        return pending

    def deliver(self, deliveries: Iterable[WebhookDelivery]) -> None:
        for delivery in deliveries:
            if isinstance(self.target, str):
                self._executor.submit(_post_delivery, self.target, delivery)
            elif self.target:
                self.target(*delivery)

    def wait_until_delivered(self) -> None:
        self._executor.submit(lambda: None).result()

    def close(self) -> None:
        self.target = None
        self._executor.shutdown(cancel_futures=True)

    def _enqueue_delivery(self, path: str, body: bytes, headers: dict[str, str]) -> None:
        delivery = WebhookDelivery(path, body, {"Content-Type": "application/json", **headers})
        self.deliveries.append(delivery)
        self._pending.append(delivery)


def _post_delivery(base_url: str, delivery: WebhookDelivery) -> None:
    # As on Data Center, a failed delivery is not retried.
    with suppress(requests.RequestException), requests.Session() as session:
        session.trust_env = False  # ignore proxy variables for loopback requests
        url = base_url.rstrip("/") + delivery.path
        session.post(url, delivery.body, headers=delivery.headers, timeout=DELIVERY_TIMEOUT_SECONDS)
