import io
import json
from types import SimpleNamespace

import pytest
from flask import Flask, request

from bot.web.server import BackgroundServer


@pytest.fixture
def init(storytrace, monkeypatch):
    """Run `storytrace init` with (prompt substring, answer) pairs. Further prompts get EOF."""

    def run_init(*script):
        pending_answers = list(script)

        def fake_input(prompt):
            print(prompt)
            if not pending_answers:
                raise EOFError
            expected, answer = pending_answers.pop(0)
            assert expected in prompt
            if isinstance(answer, BaseException):
                raise answer
            return answer() if callable(answer) else answer

        monkeypatch.setattr("sys.stdin", io.StringIO())
        monkeypatch.setattr("builtins.input", fake_input)
        result = storytrace("init")
        assert not pending_answers, result.out + result.err
        result.normalized_output = " ".join(result.out.split())
        return result

    return run_init


@pytest.fixture
def model_server():
    """A fake Chat Completions server that accepts only the API key "right"."""
    app, state = Flask(__name__), SimpleNamespace(requests=[], content=json.dumps({"days": 7}))

    @app.post("/v1/chat/completions")
    def complete():
        state.requests.append(request.get_data(as_text=True))
        if request.authorization.token != "right":
            return {"error": {}}, 401
        return {"choices": [{"finish_reason": "stop", "message": {"role": "assistant", "content": state.content}}]}

    server = BackgroundServer(app)
    state.url = f"{server.url}/v1"
    yield state
    server.stop()
