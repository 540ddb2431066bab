"""Translates a chat server's HTTP errors. Response bodies may echo the prompt, so they are never displayed."""

import re
import time
from contextlib import suppress
from email.utils import parsedate_to_datetime

import openai

from connectors.models.chat import ModelError, ModelOutageError, ModelResponseError, ModelUnavailableError

# OpenAI sends the first with status 429, Anthropic the second with 400.
_NO_CREDIT = re.compile(r"insufficient_quota|credit balance is too low")
_INVALID_KEY = re.compile(r"API key not valid|valid API key|API key expired")  # Gemini, with status 400
_RETRY_DELAY = re.compile(r'"retryDelay":\s*"(\d+(?:\.\d+)?)s"')  # Gemini, in place of Retry-After
_KEY_REMEDY = "check OPENAI_API_KEY and the model's name"

# The first pattern that matches the server's message gives the remedy.
REMEDIES = {
    "invalid schema|response_schema": "it does not accept the reply's JSON schema",
    "content_filter|content management": "its content filter objected to the text",
    "context.(length|window|size)|too long|input token count": "set llm.context_tokens to the model's real window",
    "reasoning.effort|support thinking|thinking (level|budget)": "change or remove llm.reasoning_effort",
    "max_(completion_)?tokens": "lower llm.reply_tokens",
    "temperature": "this model takes no llm.temperature",
    "image|multimodal": "llm.vision_name must name a model that reads pictures",
    "too large": "lower llm.context_tokens",
}


def translate_status_error(error: openai.APIStatusError) -> ModelError:
    status, body = error.status_code, error.response.text
    if status == 402 or _NO_CREDIT.search(body):
        return ModelUnavailableError(
            "The account at the model's provider has no quota left; check its plan and billing"
        )
    if status in (401, 403, 404) or _INVALID_KEY.search(body):
        return ModelUnavailableError(f"The model's server answered {status}; {_KEY_REMEDY}")
    if status in (400, 413, 422):
        remedies = (remedy for pattern, remedy in REMEDIES.items() if re.search(pattern, body, re.IGNORECASE))
        remedy = next(remedies, "check the model's name and the server's log")
        return ModelResponseError(f"The model's server refused the request ({status}); {remedy}")
    if status in (408, 409, 429) or status >= 500:
        return ModelOutageError(f"The model's server answered {status}; try later", _parse_retry_after(error))
    return ModelUnavailableError(f"The model's server answered {status}; check OPENAI_BASE_URL")


def _parse_retry_after(error: openai.APIStatusError) -> float | None:
    """Return the delay in seconds that the response asks for, if any."""
    headers = error.response.headers
    for name, seconds_per_unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if re.fullmatch(r"\d+(\.\d+)?", headers.get(name, "")):
            return float(headers[name]) * seconds_per_unit
    with suppress(ValueError):
        return max(0.0, parsedate_to_datetime(headers.get("retry-after", "")).timestamp() - time.time())
    match = _RETRY_DELAY.search(error.response.text)
    return float(match[1]) if match else None
