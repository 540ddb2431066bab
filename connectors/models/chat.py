"""The interface to a chat server: messages, replies and errors."""

from dataclasses import dataclass
from typing import Any, Protocol

from pydantic import BaseModel

ChatMessage = dict[str, Any]


class ModelError(Exception):
    """The model returned no usable result. The message is safe to display and contains no user text."""


class ModelUnavailableError(ModelError):
    """The model is unavailable or the daily token budget is exhausted; a later retry may succeed."""


class ModelOutageError(ModelUnavailableError):
    """The server is unreachable, overloaded or rate-limited. `retry_after` is the delay it asked for, in seconds."""

    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class ModelTimeoutError(ModelOutageError):
    """The request timed out. It is not retried, since that would double the wait."""


class ModelResponseError(ModelError):
    """The model refused or its reply was invalid; a retry would give the same result."""


@dataclass(frozen=True, slots=True)
class ChatReply:
    text: str
    prompt_tokens: int = 0
    reply_tokens: int = 0  # reasoning included
    is_truncated: bool = False
    discarded: "ChatReply | None" = None  # an earlier billed completion of the same request
    context_tokens: int | None = None  # the window as served, if the server reports it


class ChatClient(Protocol):
    def __call__(self, model: str, messages: list[ChatMessage], result: type[BaseModel], limit: int) -> ChatReply: ...


def append_text(message: ChatMessage, text: str) -> ChatMessage:
    """Return a copy of `message` with `text` after its content, which is a string or a list of parts."""
    content = message["content"]
    joined = f"{content}\n\n{text}" if isinstance(content, str) else [*content, {"type": "text", "text": text}]
    return message | {"content": joined}
