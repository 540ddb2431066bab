"""Ask for the optional language model settings, and confirm the host that receives the text."""

import os
import re

from pydantic import SecretStr

from bot.setup.checks.models import OPENAI_URL, check_model_connection
from bot.setup.site_settings import parse_secure_url
from bot.setup.terminal import (
    ask_for_secret,
    ask_until_valid,
    ask_yes_no,
    print_error,
    print_heading,
    print_wrapped,
    require_nonempty,
)
from bot.setup.urls import get_hostname
from config.errors import InputError
from config.models import MIN_CONTEXT_TOKENS, LanguageModelSettings
from connectors.models.language_model import LanguageModel


def ask_for_model(context_tokens: int) -> LanguageModelSettings | None:
    """Return the model settings, or None. OPENAI_API_KEY is used for the connection test but is not returned.

    `context_tokens` is the default answer for the context window.
    """
    print_heading("Language model")
    print_wrapped(
        "Without one, the bot reports only what it can check exactly, and no text leaves this machine. A model "
        "judges meaning and writes rewrites, test updates and answers. Any server with OpenAI's API will do: "
        "OpenAI, Azure, Anthropic, Gemini, vLLM, Ollama."
    )
    environment_url, environment_key = os.environ.get("OPENAI_BASE_URL"), os.environ.get("OPENAI_API_KEY")
    question, url, name = "Use a language model?", OPENAI_URL, ""
    while ask_yes_no(question, default=False):
        question = "Try again? No goes on without a model"
        if environment_url:
            print_wrapped("The address comes from OPENAI_BASE_URL.")
        url = environment_url or ask_until_valid("Address of its API", parse_secure_url, url)
        data_description = "the text of stories, pages, tests and questions" + (
            ", and OPENAI_API_KEY," if environment_key else ""
        )
        if not ask_yes_no(f"May the bot send {data_description} to {get_hostname(url)}?"):
            continue
        name = ask_until_valid("Name of the model", require_nonempty, name)
        api_key = "" if environment_key else ask_for_secret("API key, or Enter for none", required=False)
        print_wrapped(
            "The window is in the model's documentation, or is --max-model-len (vLLM) or OLLAMA_CONTEXT_LENGTH."
        )
        context_tokens = ask_until_valid("Context window in tokens", _parse_context_tokens, str(context_tokens))
        settings = LanguageModelSettings(
            name=name, base_url=url, api_key=SecretStr(api_key) if api_key else None, context_tokens=context_tokens
        )
        if _test_connection(
            settings.model_copy(update={"api_key": SecretStr(environment_key)}) if environment_key else settings
        ):
            return settings
    return None


def _parse_context_tokens(answer: str) -> int:
    """Parse `answer`, such as 128000, 128,000, 128k or 1M. A k is 1000, which never exceeds the real window."""
    match = re.fullmatch(r"(\d+)([km]?)", re.sub(r"[,_ ]", "", answer.lower()))
    token_count = int(match[1]) * {"": 1, "k": 10**3, "m": 10**6}[match[2]] if match else 0
    if token_count < MIN_CONTEXT_TOKENS:
        raise InputError(f"Give a number of tokens from {MIN_CONTEXT_TOKENS} up, such as 32768 or 128k.")
    return token_count


def _test_connection(settings: LanguageModelSettings) -> bool:
    from connectors.models.openai_chat import OpenAIChat

    print_wrapped("Sending one short test request, with none of your text...")
    result = check_model_connection(LanguageModel(settings, OpenAIChat(settings)))
    (print_wrapped if result.status == "ok" else print_error)(result.detail)
    return result.status == "ok"
