from agents.trace.judge import LinkVerdicts
from bot.setup.checks.models import CONTROL_RUNNERS, check_model_judgement
from config.controls import CONTROL_DIRECTORY
from connectors.models.language_model import ModelUnavailableError
from tests.scripted_model import build_link_judge_reply, build_verifier_reply, create_scripted_model


def reply_correctly(prompt, result):
    return build_link_judge_reply(prompt, None) if result is LinkVerdicts else build_verifier_reply(prompt)


def accept_everything(prompt, result):
    verdicts = reply_correctly(prompt, result)["verdicts"]
    return {"verdicts": [verdict | {"linked": [1], "status": "supported"} for verdict in verdicts]}


def test_judgement_check_scores_all_controls_and_bypasses_the_cache(monkeypatch):
    runners = {name: CONTROL_RUNNERS[name] for name in ("verification", "trace")}
    monkeypatch.setattr("bot.setup.checks.models.CONTROL_RUNNERS", runners)
    model, chat = create_scripted_model(reply_correctly)
    result = check_model_judgement(model)
    assert result.status == "ok" and "verification 30 of 30, trace 18 of 18" in result.detail
    chat.replies = [accept_everything]
    result = check_model_judgement(model)
    assert result.status == "failed" and "verification 12 of 30, trace 9 of 18" in result.detail


def test_judgement_check_reports_an_outage():
    result = check_model_judgement(create_scripted_model(ModelUnavailableError("Down"))[0])
    assert (result.status, result.detail) == ("failed", "Down.")


def test_every_control_file_has_a_runner():
    assert set(CONTROL_RUNNERS) == {path.stem for path in CONTROL_DIRECTORY.glob("*.toml")}
