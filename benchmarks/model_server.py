"""A loopback Chat Completions server that imitates a vendor's documented or reported behaviour.

It answers with placeholder values, so it tests the connector and says nothing about quality.
"""

import json
import threading
import time
from dataclasses import dataclass, field

from flask import Flask, request

from bot.web.server import BackgroundServer

AZURE_REFUSED_KEYWORDS = ("default", "minLength", "maxLength", "pattern", "format", "minimum", "maximum", "maxItems")


@dataclass(frozen=True)
class Vendor:
    refused_keywords: tuple[str, ...] = ()
    requires_strict_schema: bool = False
    ignores_response_format: bool = False
    refuses_max_tokens: bool = False
    refuses_system_role: bool = False
    requires_alternating_roles: bool = False
    context_tokens: int | None = None  # the prompt and the reply limit together must fit
    ollama_context_tokens: int | None = None  # a longer prompt is truncated without an error
    reasoning_tokens: int = 0  # at the default reasoning_effort; "low" takes a tenth
    reasoning_only_in_total: bool = False
    writes_think_block: bool = False


VENDORS = {
    "openai": Vendor(requires_strict_schema=True, refuses_max_tokens=True, reasoning_tokens=3000),
    "azure": Vendor(AZURE_REFUSED_KEYWORDS, requires_strict_schema=True, refuses_max_tokens=True),
    "anthropic": Vendor(ignores_response_format=True),
    "gemini": Vendor(("default", "$ref", "$defs", "const"), reasoning_tokens=3000, reasoning_only_in_total=True),
    "vllm": Vendor(refuses_system_role=True, requires_alternating_roles=True, context_tokens=8192),
    "ollama": Vendor(reasoning_tokens=3000, writes_think_block=True, ollama_context_tokens=32768),
}


def build_example(schema):
    if "anyOf" in schema:
        return build_example(schema["anyOf"][0])
    if "enum" in schema:
        return schema["enum"][0]
    if schema["type"] == "object":
        return {name: build_example(child) for name, child in schema["properties"].items()}
    if schema["type"] == "array":
        return [build_example(schema["items"])]
    return {"string": "red", "integer": 1, "number": 1.0, "boolean": True, "null": None}[schema["type"]]


def walk_schema(schema):
    yield schema
    children = [*schema.get("properties", {}).values(), *schema.get("anyOf", ()), *schema.get("$defs", {}).values()]
    for child in children + ([schema["items"]] if "items" in schema else []):
        yield from walk_schema(child)


@dataclass
class FakeModelServer:
    vendor: Vendor = field(default_factory=Vendor)
    latency_seconds: float = 0
    requests: list[dict] = field(default_factory=list)
    queued_responses: list = field(default_factory=list)  # sent before any completion
    billed_tokens: int = 0

    def __enter__(self):
        app = Flask(__name__)
        app.json.sort_keys = False
        app.post("/v1/chat/completions")(self._handle_request)
        app.get("/api/ps")(self._list_loaded_models)
        self._lock = threading.Lock()
        self._server = BackgroundServer(app)
        self.url = f"{self._server.url}/v1"
        return self

    def __exit__(self, *_):
        self._server.stop()

    def _handle_request(self):
        body = request.json
        self.requests.append(body)
        time.sleep(self.latency_seconds)
        if self.queued_responses:
            return self.queued_responses.pop(0)
        prompt_tokens = len(json.dumps(body["messages"])) // 4
        limit = body.get("max_tokens") or body["max_completion_tokens"]
        if refusal := self._find_refusal(body, prompt_tokens + limit):
            return {"error": {"message": refusal, "type": "invalid_request_error"}}, 400
        if window := self.vendor.ollama_context_tokens:
            # Ollama's runners keep either the whole window or half of it.
            kept_tokens = prompt_tokens if prompt_tokens < window else window // 2
            return self._build_completion(body, kept_tokens, limit) | {"system_fingerprint": "fp_ollama"}
        return self._build_completion(body, prompt_tokens, limit)

    def _list_loaded_models(self):
        name = f"{self.requests[-1]['model']}:latest"
        return {"models": [{"name": name, "context_length": self.vendor.ollama_context_tokens}]}

    def _find_refusal(self, body, requested_tokens):
        vendor, roles = self.vendor, [message["role"] for message in body["messages"]]
        if vendor.refuses_max_tokens and "max_tokens" in body:
            return (
                "Unsupported parameter: 'max_tokens' is not supported with this model. "
                "Use 'max_completion_tokens' instead."
            )
        if vendor.refuses_system_role and "system" in roles:
            return "System role not supported"
        turns = [role for role in roles if role != "system"]
        if vendor.requires_alternating_roles and turns != ["user", "assistant"] * (len(turns) // 2) + ["user"]:
            return "Conversation roles must alternate user/assistant/user/assistant/..."
        if vendor.context_tokens and requested_tokens > vendor.context_tokens:
            return f"This model's maximum context length is {vendor.context_tokens} tokens."
        for node in walk_schema(body.get("response_format", {}).get("json_schema", {}).get("schema", {})):
            if keyword := next((keyword for keyword in vendor.refused_keywords if keyword in node), None):
                return f"Invalid schema for response_format: In context=(), '{keyword}' is not permitted."
            is_open = (
                node.get("additionalProperties", True) or {*node.get("required", ())} != {*node["properties"]}
                if "properties" in node
                else False
            )
            if vendor.requires_strict_schema and is_open:
                return "Invalid schema for response_format: In context=(), 'required' must list every property."
        return ""

    def _build_completion(self, body, prompt_tokens, limit):
        vendor = self.vendor
        if vendor.ignores_response_format or "response_format" not in body:
            last_line = body["messages"][0]["content"].splitlines()[-1]
            value = build_example(json.loads(last_line)) if last_line.startswith("{") else {"answer": "red"}
            content = f"```json\n{json.dumps(value)}\n```"
        else:
            content = json.dumps(build_example(body["response_format"]["json_schema"]["schema"]))
        reasoning_tokens = min(limit, vendor.reasoning_tokens // (10 if body.get("reasoning_effort") == "low" else 1))
        is_cut_off = reasoning_tokens == limit
        visible_tokens = 0 if is_cut_off else len(content) // 4
        if vendor.writes_think_block:
            content = '<think>\nPerhaps {"name": "blue"}.' + ("" if is_cut_off else f"\n</think>\n\n{content}")
        elif is_cut_off:
            content = None
        total_tokens = prompt_tokens + reasoning_tokens + visible_tokens
        with self._lock:
            self.billed_tokens += total_tokens
        completion_tokens = visible_tokens + (0 if vendor.reasoning_only_in_total else reasoning_tokens)
        message = {"role": "assistant", "content": content}
        return {
            "choices": [{"index": 0, "message": message, "finish_reason": "length" if is_cut_off else "stop"}],
            "usage": {
                "prompt_tokens": prompt_tokens,
                "completion_tokens": completion_tokens,
                "total_tokens": total_tokens,
            },
        }
