"""Language model client: typed replies with validation, one repair attempt, caching and usage accounting."""

import base64
import hashlib
import json
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Generic, TypeVar

from pydantic import BaseModel, ValidationError

from config.models import LanguageModelSettings
from config.prompts import PromptLoader
from connectors.models.call_store import MemoryCallStore, ModelCallStore
from connectors.models.chat import (
    ChatClient,
    ChatMessage,
    ChatReply,
    ModelError,
    ModelResponseError,
    ModelUnavailableError,
    append_text,
)
from connectors.models.concurrency import map_concurrently
from connectors.models.gateway import ChatGateway
from connectors.models.structured_output import ReplySchema, extract_json

__all__ = [
    "BYTES_PER_TOKEN",
    "ChatClient",
    "ChatMessage",
    "ChatReply",
    "CheckedReply",
    "LanguageModel",
    "MemoryCallStore",
    "ModelCallStore",
    "ModelError",
    "ModelResponseError",
    "ModelUnavailableError",
    "ReplySchema",
    "Usage",
    "count_tokens",
]

ReplyT = TypeVar("ReplyT", bound=ReplySchema)
ParsedT = TypeVar("ParsedT", bound=BaseModel)
Item = TypeVar("Item")
Output = TypeVar("Output")
# Runs one uncached request. It may stop waiting and raise ModelUnavailableError; a late reply is still cached.
RequestRunner = Callable[[Callable[[], ChatReply]], ChatReply]

# No tokenizer fits every model. Prose averages about four bytes per token, so three is conservative.
BYTES_PER_TOKEN = 3
# A higher ratio of prompt bytes to reported tokens means that the server truncated the prompt.
IMPLAUSIBLE_BYTES_PER_TOKEN = 8
# Reserved for the schema, the system prompt and a repair request.
OVERHEAD_TOKENS = 400
MAX_REPLY_TOKENS = 8192
# When reasoning exhausts the reply limit, the limit is multiplied by this factor, up to the maximum and the window.
REPLY_LIMIT_FACTOR = 4
MAX_RAISED_REPLY_TOKENS = 32768
# By leading bytes, since an embedded image has no file name, and some servers refuse a wrong media type.
IMAGE_SUBTYPES = {b"\xff\xd8": "jpeg", b"GIF8": "gif", b"RIFF": "webp"}


@dataclass
class Usage:
    """Usage of uncached requests. `calls` is keyed by purpose, with repairs under "repair"."""

    calls: Counter[str] = field(default_factory=Counter)
    tokens: int = 0

    def to_json(self) -> dict[str, int]:
        return {"model_calls": self.calls.total(), "tokens": self.tokens}


@dataclass(frozen=True, slots=True)
class CheckedReply(Generic[ReplyT]):
    value: ReplyT
    problems: list[str]  # remaining validation problems; the caller drops the affected parts


def count_tokens(text: str) -> int:
    return -(-len(text.encode()) // BYTES_PER_TOKEN)


class LanguageModel:
    """One job's or command's client. Thread-safe. Instances that are given the same `ChatGateway` share its limits."""

    def __init__(
        self,
        settings: LanguageModelSettings,
        chat: ChatClient,
        call_store: ModelCallStore | None = None,
        run_request: RequestRunner = lambda send: send(),
    ) -> None:
        self.settings = settings
        self.prompts = PromptLoader(settings.prompts)
        self.usage = Usage()
        self.reads_cache = True
        self.served_context_tokens: int | None = None  # from the latest reply
        self._disabling_error: ModelError | None = None
        self._gateway = chat if isinstance(chat, ChatGateway) else ChatGateway(chat, settings.parallel_calls)
        self._call_store = call_store or MemoryCallStore()
        self._run_request = run_request
        self._default_reply_tokens = min(settings.context_tokens // 4, MAX_REPLY_TOKENS)
        self._reply_tokens = settings.reply_tokens or self._default_reply_tokens
        self._usage_lock = threading.Lock()
        self._request_locks: dict[str, threading.Lock] = {}

    @property
    def max_prompt_tokens(self) -> int:
        """The maximum prompt size that leaves enough context for the reply and its repair."""
        # A repair repeats the first reply, but not its reasoning.
        repeated_tokens = min(self._reply_tokens, self._default_reply_tokens)
        return self.settings.context_tokens - self._reply_tokens - repeated_tokens - OVERHEAD_TOKENS

    def disable(self, error: ModelError) -> None:
        """Make every later request of this instance raise `error`, even one whose reply is cached."""
        self._disabling_error = error

    def raise_if_disabled(self) -> None:
        if self._disabling_error:
            raise self._disabling_error

    def map(
        self,
        function: Callable[[Item], Output],
        items: Iterable[Item],
        on_progress: Callable[[int, int], None] | None = None,
    ) -> list[Output]:
        """Apply `function`, which may call this model, to independent items concurrently, and keep their order.

        Calls may be nested: at most `parallel_calls` requests are in flight in all. See `map_concurrently` for errors.
        """
        return map_concurrently(function, items, self.settings.parallel_calls, on_progress)

    def split_into_batches(
        self, items: Iterable[Item], get_text: Callable[[Item], str], fixed_prompt: str = "", *, rewrites: bool = False
    ) -> Iterator[list[Item]]:
        """Split `items`, in order, into batches that each fit one prompt together with `fixed_prompt`.

        With `rewrites`, the reply is up to half as long as a batch, so the reply limit also bounds the batch.
        """
        batch: list[Item] = []
        limit = min(self.max_prompt_tokens, 2 * self._reply_tokens) if rewrites else self.max_prompt_tokens
        capacity = free_tokens = limit - count_tokens(fixed_prompt)
        for item in items:
            token_count = count_tokens(get_text(item)) + 1
            if batch and token_count > free_tokens:
                yield batch
                batch, free_tokens = [], capacity
            batch.append(item)
            free_tokens -= token_count
        if batch:
            yield batch

    def ask(
        self,
        prompt: str,
        result: type[ReplyT],
        *,
        purpose: str,
        check: Callable[[ReplyT], list[str]] | None = None,
        history: Sequence[tuple[str, str]] = (),
    ) -> CheckedReply[ReplyT]:
        """Request a reply of type `result`. `check` returns its problems; `history` holds (prompt, reply) turns."""
        token_count = count_tokens(prompt + "".join(text for turn in history for text in turn))
        if token_count > self.max_prompt_tokens:
            raise ModelResponseError(
                f"The text needs about {token_count} tokens, more than fit; raise llm.context_tokens"
            )
        turns = [
            _build_message(role, text)
            for turn in history
            for role, text in zip(("user", "assistant"), turn, strict=True)
        ]
        return self._request_with_repair(
            self.settings.name, [*turns, _build_message("user", prompt)], result, purpose, check
        )

    def describe_image(self, image: bytes, prompt: str, result: type[ReplyT]) -> ReplyT:
        """Send `image` and `prompt` to the vision model; `settings.vision_name` must be set."""
        subtype = next((name for signature, name in IMAGE_SUBTYPES.items() if image.startswith(signature)), "png")
        data_url = f"data:image/{subtype};base64,{base64.b64encode(image).decode()}"
        content = [{"type": "text", "text": prompt}, {"type": "image_url", "image_url": {"url": data_url}}]
        return self._request_with_repair(
            self.settings.vision_name, [_build_message("user", content)], result, "picture", None
        ).value

    def probe_schema(self, result: type[ReplySchema]) -> bool:
        """Request an example of `result`, bypassing the cache, and return whether the reply is valid.

        Raises ModelError if the server refuses the request.
        """
        messages = [self._build_system_message(), _build_message("user", self.prompts.render("probe"))]
        return _parse_reply(self._send(self.settings.name, messages, result, "trial"), result)[0] is not None

    def _build_system_message(self) -> ChatMessage:
        language = self.settings.language or "the language of that data"
        return _build_message("system", self.prompts.render("system", language=language))

    def _request_with_repair(
        self,
        model: str,
        turns: list[ChatMessage],
        result: type[ReplyT],
        purpose: str,
        check: Callable[[ReplyT], list[str]] | None,
    ) -> CheckedReply[ReplyT]:
        messages = [self._build_system_message(), *turns]
        last_valid: CheckedReply[ReplyT] | None = None
        for attempt in (purpose, "repair"):
            try:
                reply = self._get_reply(model, messages, result, attempt)
            except ModelError:
                if last_valid is None:
                    raise
                break  # the valid parts of the first reply are still usable
            value, problems = _parse_reply(reply, result)
            if value is not None:
                problems = check(value) if check else []
                last_valid = CheckedReply(value, problems)
            if not problems:
                break
            problem_list = "\n".join(f"- {problem[:160]}" for problem in problems[:5])
            repair = self.prompts.render("repair", problems=problem_list)
            if value is None:
                # An unusable reply is not repeated, and many chat templates refuse two user turns in a row.
                messages = [*messages[:-1], append_text(messages[-1], repair)]
            else:
                messages = [*messages, _build_message("assistant", reply.text), _build_message("user", repair)]
        if last_valid is None:
            raise ModelResponseError(f"The model's reply was unusable twice: {problems[0]}")
        return last_valid

    def _get_reply(self, model: str, messages: list[ChatMessage], result: type[BaseModel], purpose: str) -> ChatReply:
        key = hashlib.sha256(json.dumps([model, messages, result.model_json_schema()]).encode()).hexdigest()

        def send_and_cache() -> ChatReply:
            reply = self._send(model, messages, result, purpose)
            if _parse_reply(reply, result)[0] is not None:
                self._call_store.set_reply(key, reply.text)
            return reply

        # Identical concurrent requests are sent only once.
        with self._request_locks.setdefault(key, threading.Lock()):
            self.raise_if_disabled()
            cached_text = self._call_store.get_reply(key) if self.reads_cache else None
            return self._run_request(send_and_cache) if cached_text is None else ChatReply(cached_text)

    def _send(self, model: str, messages: list[ChatMessage], result: type[BaseModel], purpose: str) -> ChatReply:
        """Send a request, and repeat it with a higher reply limit while reasoning exhausts the limit."""
        prompt_text = "".join(message["content"] for message in messages if isinstance(message["content"], str))
        free_tokens = self.settings.context_tokens - count_tokens(prompt_text) - OVERHEAD_TOKENS
        max_limit = max(self._reply_tokens, min(free_tokens, MAX_RAISED_REPLY_TOKENS))
        limit = min(max(self._reply_tokens, self._gateway.raised_reply_limits.get(model, 0)), max_limit)
        while True:
            if self._call_store.get_tokens_used_today() >= self.settings.daily_tokens:
                raise ModelUnavailableError("Today's token budget (llm.daily_tokens) is spent")
            reply = self._gateway(model, messages, result, limit)
            self._record_usage(reply, prompt_text, purpose)
            self.served_context_tokens = reply.context_tokens
            _require_whole_prompt(reply, prompt_text)
            reply = replace(reply, text=extract_json(reply.text))
            reasoning_tokens = reply.reply_tokens - count_tokens(reply.text)
            if not reply.is_truncated or (reply.text and reasoning_tokens < limit / 2):
                return reply
            if limit == max_limit:
                raise ModelResponseError(
                    f"The model's reasoning used up the reply limit of {limit} tokens; "
                    "lower llm.reasoning_effort, or raise llm.context_tokens and llm.reply_tokens"
                )
            limit = self._gateway.raised_reply_limits[model] = min(limit * REPLY_LIMIT_FACTOR, max_limit)

    def _record_usage(self, reply: ChatReply, prompt_text: str, purpose: str) -> None:
        for completion in filter(None, (reply.discarded, reply)):
            tokens = completion.prompt_tokens + completion.reply_tokens or count_tokens(prompt_text + completion.text)
            with self._usage_lock:
                self.usage.calls[purpose] += 1
                self.usage.tokens += tokens
                self._call_store.record_usage(tokens)


def _build_message(role: str, content: object) -> ChatMessage:
    return {"role": role, "content": content}


def _require_whole_prompt(reply: ChatReply, prompt_text: str) -> None:
    """Raise ModelResponseError if the server truncated `prompt_text`, before or while it generated `reply`."""
    # `prompt_tokens` counts only what remains after truncation.
    needed_tokens = max(count_tokens(prompt_text), reply.prompt_tokens + reply.reply_tokens)
    if reply.context_tokens and needed_tokens >= reply.context_tokens:
        raise ModelResponseError(
            f"The request exceeds the served window of {reply.context_tokens} tokens; "
            "raise OLLAMA_CONTEXT_LENGTH or lower llm.context_tokens"
        )
    if 1000 < reply.prompt_tokens < len(prompt_text) / IMPLAUSIBLE_BYTES_PER_TOKEN:
        raise ModelResponseError("The model's server cut the prompt; set llm.context_tokens to its real window")


def _parse_reply(reply: ChatReply, result: type[ParsedT]) -> tuple[ParsedT | None, list[str]]:
    if reply.is_truncated:
        return None, ["it was cut off; be much shorter"]
    try:
        return result.model_validate_json(reply.text), []
    except ValidationError as error:
        details = error.errors(include_input=False)
        return None, [f"{'.'.join(map(str, detail['loc'])) or 'it'}: {detail['msg']}" for detail in details]
