"""Concurrent calls and the circuit breaker."""

import threading
from contextvars import ContextVar

import pytest

from config.models import LanguageModelSettings
from connectors.models.chat import ModelOutageError
from connectors.models.gateway import FAILURE_THRESHOLD, OPEN_SECONDS, ChatGateway
from connectors.models.language_model import LanguageModel, ModelUnavailableError, ReplySchema
from tests.scripted_model import ScriptedChat, create_scripted_model


class Echo(ReplySchema):
    text: str


def ask_echo(model, text):
    return model.ask(str(text), Echo, purpose="test").value.text


@pytest.mark.parametrize("parallel_calls", [1, 8])
def test_nested_maps_keep_their_order_and_reach_but_never_exceed_the_limit(parallel_calls):
    barrier, in_flight, peaks = threading.Barrier(parallel_calls, timeout=30), set(), []

    def echo(prompt, result):
        in_flight.add(prompt)
        barrier.wait()
        peaks.append(len(in_flight))
        in_flight.remove(prompt)
        return {"text": prompt.splitlines()[-1]}

    model, _ = create_scripted_model(echo, parallel_calls=parallel_calls)
    expected = [[f"{row}.{column}" for column in range(8)] for row in range(8)]
    assert model.map(lambda row: model.map(lambda text: ask_echo(model, text), row), expected) == expected
    assert max(peaks) == parallel_calls and model.usage.calls == {"test": 64}


def test_map_keeps_context_variables_and_deduplicates_requests():
    model, chat = create_scripted_model({"text": "same"})
    job_id = ContextVar("job_id")
    job_id.set(7)
    assert model.map(lambda _: (job_id.get(), ask_echo(model, "same")), range(20)) == [(7, "same")] * 20
    assert len(chat.prompts) == 1


def test_map_raises_the_earliest_error_and_starts_no_further_item():
    started = []

    def fail(index):
        started.append(index)
        raise ValueError(f"item {index}")

    with pytest.raises(ValueError, match="item 0"):
        create_scripted_model("")[0].map(fail, range(100))
    assert len(started) == 8


def test_the_circuit_is_shared_and_admits_one_trial_after_it_opened(clock):
    chat = ScriptedChat(ModelOutageError("The server is down"))
    gateway = ChatGateway(chat, 8)

    def ask_as_new_job():
        return ask_echo(LanguageModel(LanguageModelSettings(), gateway), "Hello")

    for _ in range(FAILURE_THRESHOLD):
        with pytest.raises(ModelOutageError):
            ask_as_new_job()
    chat.prompts.clear()
    with pytest.raises(ModelUnavailableError, match="down"):
        ask_as_new_job()
    assert not chat.prompts

    def answer_trial(prompt, result):
        chat.replies = [{"text": "up"}]
        with pytest.raises(ModelUnavailableError):
            ask_as_new_job()
        return {"text": "trial"}

    chat.replies = [answer_trial]
    clock.now += OPEN_SECONDS + 1
    assert [ask_as_new_job(), ask_as_new_job()] == ["trial", "up"]
