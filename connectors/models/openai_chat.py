"""Chat Completions client that adapts to each server's detected capabilities."""

import json
import re
from collections import defaultdict
from dataclasses import replace
from enum import Enum, auto
from typing import Any, cast

import openai
from openai.types.chat import ChatCompletion
from pydantic import BaseModel

from config.models import LanguageModelSettings
from config.prompts import PromptLoader
from config.prompts.overrides import validate_overrides
from connectors.models.chat import (
    ChatMessage,
    ChatReply,
    ModelOutageError,
    ModelResponseError,
    ModelTimeoutError,
    ModelUnavailableError,
    append_text,
)
from connectors.models.http_errors import translate_status_error
from connectors.models.structured_output import build_strict_schema, has_schema_structure

CONNECT_TIMEOUT_SECONDS = 10
OLLAMA_FINGERPRINT = "fp_ollama"


class Quirk(Enum):
    NEEDS_MAX_COMPLETION_TOKENS = auto()  # reasoning models on Azure
    REFUSES_SYSTEM_ROLE = auto()  # Gemma
    REFUSES_RESPONSE_FORMAT = auto()
    IGNORES_RESPONSE_FORMAT = auto()  # Anthropic


# Patterns of the 400 responses that reveal a quirk.
QUIRK_PATTERNS = {
    Quirk.NEEDS_MAX_COMPLETION_TOKENS: r"use .?max_completion_tokens",
    Quirk.REFUSES_SYSTEM_ROLE: r"system role|does not support .system|developer instruction is not enabled",
    Quirk.REFUSES_RESPONSE_FORMAT: (
        r"(response_format|json_schema|json mode)\b[^.:]* (not supported|unavailable|not enabled)"
    ),
}


class _OllamaModel(BaseModel):
    name: str
    context_length: int


class _OllamaProcessList(BaseModel):
    models: list[_OllamaModel]


class OpenAIChat:
    """Thread-safe. It sends each request once; `ChatGateway` retries outages."""

    def __init__(self, settings: LanguageModelSettings) -> None:
        validate_overrides(settings.prompts)
        self._settings = settings
        self._prompts = PromptLoader(settings.prompts)
        self._client = openai.OpenAI(
            base_url=settings.base_url,
            # Local servers need no API key, but the client requires one.
            api_key=settings.api_key.get_secret_value() if settings.api_key else "none",
            timeout=openai.Timeout(settings.timeout_seconds, connect=CONNECT_TIMEOUT_SECONDS),
            max_retries=0,
        )
        self._quirks: defaultdict[str, set[Quirk]] = defaultdict(set)  # by model name

    def __call__(self, model: str, messages: list[ChatMessage], result: type[BaseModel], limit: int) -> ChatReply:
        quirks = self._quirks[model].copy()
        try:
            completion = self._send(model, messages, result, limit, quirks)
            reply = _read_completion(completion)
        except openai.APIStatusError as error:
            detected_quirks = {
                quirk
                for quirk, pattern in QUIRK_PATTERNS.items()
                if error.status_code == 400 and re.search(pattern, error.response.text, re.IGNORECASE)
            }
            if detected_quirks <= quirks:
                raise translate_status_error(error) from error
            self._quirks[model].update(detected_quirks)
            return self(model, messages, result, limit)
        except openai.APITimeoutError as error:
            raise ModelTimeoutError("The model's server did not answer in time (llm.timeout_seconds)") from error
        except openai.APIConnectionError as error:
            raise ModelOutageError("The model's server did not answer; check OPENAI_BASE_URL") from error
        except (openai.APIError, ValueError) as error:
            raise ModelUnavailableError("The model's server sent no completion; check OPENAI_BASE_URL") from error
        if completion.system_fingerprint == OLLAMA_FINGERPRINT:
            reply = replace(reply, context_tokens=self._fetch_ollama_context_tokens(model))
        if _needs_schema_in_prompt(quirks) or reply.is_truncated or has_schema_structure(reply.text, result):
            return reply
        self._quirks[model].add(Quirk.IGNORES_RESPONSE_FORMAT)
        return replace(self(model, messages, result, limit), discarded=reply)

    def _fetch_ollama_context_tokens(self, model: str) -> int | None:
        """Return the window with which `model` is loaded. Ollama truncates a longer prompt without an error."""
        url = str(self._client.base_url.join("../api/ps"))
        try:
            listing = self._client.get(url, cast_to=bytes, options={"timeout": CONNECT_TIMEOUT_SECONDS})
            loaded_models = _OllamaProcessList.model_validate_json(listing).models
        except (openai.APIError, ValueError):  # a proxy or an old version
            return None
        names = (model.lower(), f"{model.lower()}:latest")
        return next((loaded.context_length for loaded in loaded_models if loaded.name.lower() in names), None)

    def _send(
        self, model: str, messages: list[ChatMessage], result: type[BaseModel], limit: int, quirks: set[Quirk]
    ) -> ChatCompletion:
        schema = build_strict_schema(result)
        if _needs_schema_in_prompt(quirks):
            instruction = self._prompts.render("schema", schema=json.dumps(schema, separators=(",", ":")))
            messages = [append_text(messages[0], instruction), *messages[1:]]
        if Quirk.REFUSES_SYSTEM_ROLE in quirks:
            messages = _merge_system_message(messages)
        # Ollama supports only max_tokens, and without a limit generation may never end.
        uses_max_tokens = self._settings.base_url and Quirk.NEEDS_MAX_COMPLETION_TOKENS not in quirks
        options: dict[str, object] = {"max_tokens" if uses_max_tokens else "max_completion_tokens": limit}
        if self._settings.temperature is not None:
            options["temperature"] = self._settings.temperature
        if self._settings.reasoning_effort and model == self._settings.name:
            options["reasoning_effort"] = self._settings.reasoning_effort
        if Quirk.REFUSES_RESPONSE_FORMAT not in quirks:
            json_schema = {"name": re.sub(r"[^A-Za-z0-9]", "", result.__name__), "schema": schema, "strict": True}
            options["response_format"] = {"type": "json_schema", "json_schema": json_schema}
        return self._client.chat.completions.create(model=model, messages=cast(Any, messages), extra_body=options)


def _needs_schema_in_prompt(quirks: set[Quirk]) -> bool:
    return not quirks.isdisjoint((Quirk.IGNORES_RESPONSE_FORMAT, Quirk.REFUSES_RESPONSE_FORMAT))


def _merge_system_message(messages: list[ChatMessage]) -> list[ChatMessage]:
    system, first, *rest = messages
    if isinstance(first["content"], str):
        return [append_text(system | {"role": "user"}, first["content"]), *rest]
    return [first | {"content": [{"type": "text", "text": system["content"]}, *first["content"]]}, *rest]


def _read_completion(completion: ChatCompletion) -> ChatReply:
    """The client does not validate responses, so any attribute may be None."""
    choice = completion.choices[0] if getattr(completion, "choices", None) else None
    if choice is None or not (choice.message or choice.finish_reason):
        raise ValueError("The response has no choice with a message.")
    message, usage = choice.message, completion.usage
    if (message and message.refusal) or str(choice.finish_reason).startswith("content_filter"):
        raise ModelResponseError("The model refused to answer")
    prompt_tokens = (usage and usage.prompt_tokens) or 0
    # Gemini counts reasoning only in total_tokens.
    reply_tokens = max(usage.completion_tokens or 0, (usage.total_tokens or 0) - prompt_tokens) if usage else 0
    text = message.content if message and isinstance(message.content, str) else ""
    return ChatReply(text, prompt_tokens, reply_tokens, is_truncated=choice.finish_reason == "length")
