"""Fault injection for the fake server."""

import random
import threading
from dataclasses import dataclass
from typing import Literal, get_args

from flask import Response

from bot.demo.site.api.request_helpers import abort_request

TransientKind = Literal["429", "500", "html page", "no response", "lost reply"]
FaultKind = Literal[TransientKind, "401", "403", "404"]
TRANSIENT_KINDS: tuple[FaultKind, ...] = get_args(TransientKind)


@dataclass
class Fault:
    kind: FaultKind
    remaining_count: int = 1
    method: str | None = None
    path: str = ""
    seconds: float = 0  # the Retry-After of a 429, or the delay before the connection is closed

    def matches_request(self, method: str, path: str) -> bool:
        is_inapplicable = self.kind == "lost reply" and method == "GET"
        return self.remaining_count > 0 and self.method in (None, method) and self.path in path and not is_inapplicable


class FaultInjector:
    def __init__(self) -> None:
        self.scheduled: list[Fault] = []
        self.rate = 0.0
        self.kinds = TRANSIENT_KINDS
        self.random = random.Random(0)
        self.stop_event = threading.Event()
        self._lock = threading.Lock()

    def select_fault(self, method: str, path: str) -> Fault | None:
        with self._lock:
            candidates = self.scheduled
            if self.rate and self.random.random() < self.rate:
                candidates = [*candidates, Fault(self.random.choice(self.kinds))]
            fault = next((fault for fault in candidates if fault.matches_request(method, path)), None)
            if fault:
                fault.remaining_count -= 1
            return fault

    def build_response(self, fault: Fault) -> Response:
        match fault.kind:
            case "429":
                headers = {"Retry-After": str(int(fault.seconds)), "RateLimit-Reason": "jira-burst-based"}
                return Response('{"message": "Rate limit exceeded"}', 429, headers, mimetype="application/json")
            case "html page":
                return Response("<html><body><h1>Please sign in</h1></body></html>")
            case "no response":
                self.stop_event.wait(fault.seconds)
                # WSGI cannot close a connection; the server does if the body is shorter than Content-Length.
                return Response(iter(()), headers={"Content-Length": "1"}, mimetype="application/json")
            case "lost reply":
                return Response("<html><body>Gateway time-out</body></html>", 504)
            case "500":
                return Response('{"message": "Internal server error"}', 500, mimetype="application/json")
        return abort_request(int(fault.kind), "The request was refused.")
