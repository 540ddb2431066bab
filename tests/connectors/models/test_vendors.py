"""The connector against loopback servers that imitate each vendor."""

import json
import stat
import time
from contextlib import ExitStack
from email.utils import formatdate
from os import utime
from pathlib import Path
from typing import Literal

import pytest
from pydantic import BaseModel, Field, ValidationError

from benchmarks.model_server import VENDORS, FakeModelServer, Vendor
from bot.setup.checks import models as model_checks
from config.models import LanguageModelSettings
from connectors.models.language_model import LanguageModel, ModelResponseError, ModelUnavailableError, ReplySchema
from connectors.models.openai_chat import OpenAIChat
from connectors.models.structured_output import build_strict_schema, extract_json
from tests.bot.library_project import POOR_STORY


class Shade(BaseModel):
    default: bool = False
    title: str = Field("", max_length=20)


class Colour(ReplySchema):
    name: str
    kind: Literal["paint"] = "paint"
    shade: Shade | None = Field(None, description="The main shade")
    others: list[Shade] = Field([], max_length=3)


@pytest.fixture
def connect():
    """Yield a factory that returns a model and its fake server."""
    with ExitStack() as stack:

        def connect_to(vendor=None, **changes):
            server = stack.enter_context(FakeModelServer(VENDORS.get(vendor, vendor) or Vendor()))
            settings = LanguageModelSettings(name="any", base_url=server.url, **changes)
            return LanguageModel(settings, OpenAIChat(settings)), server

        yield connect_to


def ask_colour(model, prompt="Name a colour.", **options):
    return model.ask(prompt, Colour, purpose="test", **options)


def get_limits(server):
    return [body.get("max_tokens") or body["max_completion_tokens"] for body in server.requests]


@pytest.mark.parametrize("vendor", VENDORS)
def test_each_vendor_gives_typed_replies_and_later_requests_are_not_repeated(connect, vendor):
    model, server = connect(vendor)
    assert ask_colour(model).value.name == "red"
    server.requests.clear()
    checked = ask_colour(model, "Another.", check=lambda colour: ["too plain"], history=[("Hello.", "{}")])
    assert checked.problems == ["too plain"] and len(server.requests) == 2
    assert model.usage.tokens == server.billed_tokens


@pytest.mark.parametrize("vendor", VENDORS)
def test_doctor_tries_every_schema_with_each_vendor(connect, vendor):
    model, server = connect(vendor)
    result, schemas = model_checks.check_language_model(model), model_checks.find_reply_schemas()
    assert result.status == "ok" and f"all {len(schemas)} reply schemas; {len(schemas)} got" in result.detail
    sent = [body["response_format"]["json_schema"]["schema"] for body in server.requests]
    assert schemas and all(build_strict_schema(schema) in sent for schema in schemas.values())


def test_doctor_names_refused_schemas_and_bypasses_the_cache(connect):
    model, server = connect()
    assert model_checks.check_language_model(model).status == "ok"
    server.vendor = Vendor(refused_keywords=("items",))
    result = model_checks.check_language_model(model)
    expected = [
        name
        for name, schema in model_checks.find_reply_schemas().items()
        if '"items"' in json.dumps(build_strict_schema(schema))
    ]
    assert result.status == "failed" and ", ".join(expected) in result.detail
    assert "JSON schema" in result.detail and "context_tokens" not in result.detail


def test_a_reply_to_a_prompt_that_ollama_truncated_slightly_is_discarded(connect):
    model, _ = connect(Vendor(ollama_context_tokens=1600), context_tokens=16384)
    assert ask_colour(model, "word " * 800).value.name == "red"
    for _ in range(2):  # the reply is not cached
        with pytest.raises(ModelResponseError, match="window of 1600 tokens"):
            ask_colour(model, "word " * 1300)


def test_a_reply_that_overran_the_window_of_ollama_is_discarded(connect):
    model, _ = connect(Vendor(ollama_context_tokens=1600, reasoning_tokens=700), context_tokens=16384)
    with pytest.raises(ModelResponseError, match="window of 1600 tokens"):
        ask_colour(model, "word " * 800)


@pytest.mark.parametrize(("context_tokens", "status"), [(4096, "ok"), (4097, "failed")])
def test_doctor_compares_the_window_of_ollama_with_the_setting(connect, context_tokens, status):
    model, _ = connect(Vendor(ollama_context_tokens=4096), context_tokens=context_tokens)
    assert model_checks.check_model_connection(model).status == status


@pytest.mark.parametrize(("image", "media_type"), [(b"\x89PNG", "image/png"), (b"\xff\xd8\xff", "image/jpeg")])
def test_an_image_is_sent_with_the_media_type_of_its_content(connect, image, media_type):
    model, server = connect(vision_name="eyes")
    model.describe_image(image, "Which colour?", Colour)
    assert f"data:{media_type};" in json.dumps(server.requests)


def test_a_strict_schema_keeps_properties_named_like_keywords_and_describes_constraints():
    shade = build_strict_schema(Colour)["properties"]["others"]["items"]
    assert shade["required"] == ["default", "title"]
    assert shade["properties"]["title"] == {"type": "string", "description": "(maxLength: 20)"}


def test_a_schema_that_strict_servers_cannot_take_is_a_programming_error():
    class Counts(ReplySchema):
        counts: dict[str, int]

    with pytest.raises(TypeError, match="Counts"):
        build_strict_schema(Counts)


@pytest.mark.parametrize("vendor", VENDORS)
def test_the_schema_is_in_the_prompt_only_if_the_server_ignores_response_format(connect, vendor):
    model, server = connect(vendor)
    ask_colour(model)
    assert ("properties" in str(server.requests[-1]["messages"])) == (vendor == "anthropic")
    assert "repair" not in model.usage.calls


def test_a_server_that_refuses_response_format_gets_the_schema_in_the_prompt(connect):
    model, server = connect()
    refusal = "Invalid parameter: 'response_format' of type 'json_schema' is not supported with this model."
    server.queued_responses = [({"error": {"message": refusal}}, 400)]
    assert ask_colour(model).value.name == "red" and "response_format" not in server.requests[-1]


def test_roles_alternate_after_an_unusable_reply(connect):
    model, server = connect(Vendor(requires_alternating_roles=True))
    server.queued_responses = [{"choices": [{"message": {"content": '{"na'}, "finish_reason": "length"}]}]
    assert ask_colour(model).value.name == "red" and model.usage.calls["repair"] == 1


def test_a_picture_reaches_a_model_without_a_system_role(connect):
    model, server = connect("vllm", vision_name="vision", reasoning_effort="low")
    assert model.describe_image(b"picture", "Which colour?", Colour).name == "red"
    (message,) = server.requests[-1]["messages"]
    assert [part["type"] for part in message["content"]] == ["text", "text", "image_url"]
    assert "reasoning_effort" not in server.requests[-1]


@pytest.mark.parametrize(
    "template",
    ["%s", "```json\n%s\n```", "Here it is:\n```\n%s\n```\nDone.", "<think>{a}</think>\n%s", "So.</think>```json%s```"],
)
def test_json_is_extracted_with_tags_and_fences_in_its_strings_intact(template):
    text = json.dumps({"quote": "</think> and ```json {} ```"})
    assert extract_json(template % text) == text


@pytest.mark.parametrize("vendor", ["openai", "gemini", "ollama"])
def test_the_limit_is_raised_within_the_window_when_reasoning_exhausts_it(connect, vendor):
    model, server = connect(vendor)
    ask_colour(model)
    assert get_limits(server)[0] == 2048 and 3000 < get_limits(server)[-1] < 8192
    assert "shorter" not in str(server.requests)


def test_endless_reasoning_fails_with_the_settings_to_change(connect):
    model, server = connect(Vendor(reasoning_tokens=10**6), context_tokens=200_000)
    with pytest.raises(ModelResponseError, match=r"llm\.reasoning_effort"):
        ask_colour(model)
    assert get_limits(server) == [8192, 32768]


def test_reply_tokens_and_reasoning_effort_are_sent(connect):
    model, server = connect("gemini", reply_tokens=500, reasoning_effort="low")
    ask_colour(model)
    assert [(body["max_tokens"], body["reasoning_effort"]) for body in server.requests] == [(500, "low")]
    with pytest.raises(ValidationError, match="half of context_tokens"):
        LanguageModelSettings(reply_tokens=5000)


@pytest.mark.parametrize(
    ("response", "remedy"),
    [
        (({"error": {"message": "You exceeded your current quota.", "code": "insufficient_quota"}}, 429), "billing"),
        (({"error": {"message": "Your credit balance is too low to access the Anthropic API."}}, 400), "billing"),
        (([{"error": {"message": "API key not valid. Please pass a valid API key."}}], 400), "OPENAI_API_KEY"),
    ],
)
def test_an_account_problem_is_named_and_not_retried(connect, response, remedy):
    model, server = connect()
    server.queued_responses = [response]
    with pytest.raises(ModelUnavailableError, match=remedy):
        ask_colour(model)
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    "response",
    [
        ({"error": {}}, 429, {"Retry-After": "20"}),
        ({"error": {}}, 429, {"retry-after-ms": "20000"}),
        ({"error": {}}, 529, {"Retry-After": "20"}),
        ([{"error": {"message": "You exceeded your current quota", "details": [{"retryDelay": "20s"}]}}], 429),
    ],
)
def test_retry_after_is_waited_for(connect, clock, response):
    model, server = connect()
    server.queued_responses = [response] * 4
    assert ask_colour(model).value.name == "red" and clock.sleeps == [20] * 4


def test_a_long_retry_after_opens_the_circuit_for_that_time(connect, clock):
    model, server = connect()
    server.queued_responses = [({"error": {}}, 429, {"Retry-After": formatdate(time.time() + 3600, usegmt=True)})]
    for seconds in (3000, 1000):
        with pytest.raises(ModelUnavailableError, match="429"):
            ask_colour(model)
        clock.now += seconds
    assert len(server.requests) == 1 and not clock.sleeps
    assert ask_colour(model).value.name == "red"


def test_a_timeout_is_not_retried_and_opens_the_circuit(connect):
    model, server = connect(timeout_seconds=0.05)
    server.latency_seconds = 0.5
    for _ in range(2):
        with pytest.raises(ModelUnavailableError, match="timeout_seconds"):
            ask_colour(model)
    assert len(server.requests) <= 1


def test_a_file_command_caches_replies_in_private_files_that_expire(connect, storytrace, monkeypatch, tmp_path):
    _, server = connect()
    directory = tmp_path / "replies"
    directory.mkdir()
    monkeypatch.setattr("bot.cli.context.get_cache_directory", lambda name: directory)
    monkeypatch.setenv("STORYTRACE_MODEL", "any")
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    Path("stories.csv").write_text(f"Issue key,Summary,Description\nX-1,Search,{POOR_STORY}\n")

    def run_review():
        return storytrace("review", "stories.csv", "--json").json

    first, second = run_review(), run_review()
    assert first["usage"]["model_calls"] == len(server.requests) > 0
    assert second == first | {"usage": {"model_calls": 0, "tokens": 0}}
    assert {stat.S_IMODE(path.stat().st_mode) for path in directory.iterdir()} == {0o600}
    for path in directory.iterdir():
        utime(path, (0, time.time() - 31 * 86400))
    assert run_review() == first
    monkeypatch.setenv("OPENAI_BASE_URL", connect()[1].url)
    assert run_review() == first
