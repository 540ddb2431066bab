import random
from collections import Counter

import pytest

from agents.verification import ControlFailedError, Draft, mix_controls, run_with_fallback, verify_items
from config.controls import CONTROL_DIRECTORY, load_control_sets
from connectors.models.language_model import ModelResponseError, ModelUnavailableError
from tests.scripted_model import build_verifier_reply, create_scripted_model, create_verified_model, parse_drafts

SOURCE = "The gate closes 25 minutes before the ferry sails."
STATUSES = ("supported", "assumption", "contradicted")


def create_draft(text):
    return Draft(text, (SOURCE,), ("bad key",) if "FER-" in text else ())


def get_statuses(model, texts, **options):
    return [verification.status for verification in verify_items(model, texts, create_draft, **options)]


def create_guessing_model(get_status):
    def reply(prompt, result):
        return {"verdicts": [{"draft": key, "status": get_status(), "reason": ""} for key in parse_drafts(prompt)]}

    return create_scripted_model(reply)


def test_one_call_classes_all_drafts_and_sends_a_shared_source_once():
    model, chat = create_verified_model(statuses={"Beta": "assumption", "Gamma": "contradicted"})
    verifications = verify_items(model, ["Alpha", "Beta", "Gamma", "FER-1", "Alpha"], create_draft)
    assert [(entry.status, entry.is_accepted, entry.reason) for entry in verifications] == [
        ("supported", True, ""),
        ("assumption", True, "Scripted reason."),
        ("contradicted", False, "Scripted reason."),
        ("invalid", False, "bad key"),
        ("supported", True, ""),
    ]
    (prompt,) = chat.prompts
    assert (prompt.count(SOURCE), prompt.count("Alpha"), prompt.count("FER-1")) == (1, 1, 0)


def test_no_drafts_send_no_request():
    model, chat = create_verified_model()
    assert get_statuses(model, []) == chat.prompts == []


def test_failed_items_get_one_batched_repair_and_a_second_verdict():
    model, _ = create_verified_model(statuses={"Wrong": "contradicted"})
    requests = []

    def repair(failures):
        requests.append([failure.item for failure in failures])
        return ["Fixed", "Wrong again", None, "Keyless"]

    verifications = verify_items(
        model, ["Wrong A", "Right", "Wrong B", "Wrong C", "FER-1"], create_draft, repair=repair
    )
    assert requests == [["Wrong A", "Wrong B", "Wrong C", "FER-1"]]
    assert [entry.item for entry in verifications if entry.is_accepted] == ["Fixed", "Right", "Keyless"]
    assert model.usage.calls == {"verification": 2}


def test_unchanged_repair_gets_no_second_verdict():
    model, chat = create_verified_model(statuses={"Wrong": "contradicted"})
    assert get_statuses(model, ["Right", "Wrong"], repair=lambda _: ["Wrong"]) == ["supported", "contradicted"]
    assert len(chat.prompts) == 1


def test_requirement_violation_is_invalid():
    model, chat = create_verified_model(statuses={"Long": "invalid"})
    assert get_statuses(model, ["Short", "Long"], requirement="Be brief.") == ["supported", "invalid"]
    assert "Be brief." in chat.prompts[0]


def test_draft_with_no_verdict_or_two_is_not_accepted():
    def reply(prompt, result):
        verdicts = build_verifier_reply(prompt, {"Skipped": "unverified"})["verdicts"]
        repeated_id = next(key for key, text in parse_drafts(prompt).items() if text == "Repeated")
        return {"verdicts": [{"draft": repeated_id, "status": "contradicted", "reason": ""}, *verdicts]}

    statuses = get_statuses(create_scripted_model(reply)[0], ["Skipped", "Repeated", "Right"])
    assert statuses == ["unverified", "unverified", "supported"]


@pytest.mark.parametrize("separator", ["\n", " ", ""])
@pytest.mark.parametrize(("last_status", "expected"), [(status, status) for status in STATUSES])
def test_oversized_source_is_split_without_loss(separator, last_status, expected):
    source = separator.join(f"{index}жжжжжжжжж" for index in range(600)) + "§"

    def reply(prompt, result):
        return build_verifier_reply(prompt, {"Claim": last_status if "§" in prompt else "assumption"})

    model, chat = create_scripted_model(reply, context_tokens=4096)
    verifications = verify_items(model, ["Claim A", "Claim B"], lambda text: Draft(text, (source,)))
    assert [entry.status for entry in verifications] == [expected] * 2
    assert len(chat.prompts) > 1 and "".join(chat.prompts).count("ж") >= 5400


def test_many_drafts_are_split_over_calls_and_an_oversized_one_is_unverified():
    model, _ = create_verified_model(context_tokens=4096)
    texts = [f"Claim {index} " * 20 for index in range(50)]
    assert get_statuses(model, [*texts, "word " * 3000]) == ["supported"] * 50 + ["unverified"]


@pytest.mark.parametrize("status", STATUSES)
def test_constant_model_fails_and_is_not_consulted_again(status):
    model, chat = create_guessing_model(lambda: status)
    for text in ("First", "Second"):
        with pytest.raises(ControlFailedError):
            get_statuses(model, [text])
    assert len(chat.prompts) == 1


def test_random_model_nearly_always_fails():
    generator = random.Random(0)
    pass_count = 0
    for index in range(200):
        model, _ = create_guessing_model(lambda: generator.choice(STATUSES))
        pass_count += not run_with_fallback(
            model, lambda model, text=str(index): model and get_statuses(model, [text])
        ).notes
    assert pass_count <= 3


def test_controls_are_deterministic_and_uniformly_placed():
    def mix(seed):
        return mix_controls("verification", [f"{seed}a", f"{seed}b"], lambda control: control.text)

    batches = list(map(mix, range(350)))
    assert batches[0] == mix(0)
    assert [batches[0].items[key] for key in batches[0].real_ids] == ["0a", "0b"]
    counts = Counter(key for batch in batches for key in batch.real_ids)
    assert sorted(counts) == list(range(1, 8)) and min(counts.values()) > 70


@pytest.mark.parametrize("name", [path.stem for path in CONTROL_DIRECTORY.glob("*.toml")])
def test_no_control_set_has_a_constant_answer(name):
    assert all(len({control.expected_label for control in controls}) > 1 for controls in load_control_sets(name))


@pytest.mark.parametrize(
    ("error", "is_pending"), [(ModelUnavailableError("Down"), True), (ModelResponseError("Down."), False)]
)
def test_failure_gives_the_result_without_a_model_and_a_note(error, is_pending):
    model, _ = create_scripted_model(error)
    outcome = run_with_fallback(model, lambda model: get_statuses(model, ["Claim"]) if model else "fallback")
    assert (outcome.value, outcome.model_pending) == ("fallback", is_pending)
    assert outcome.notes == ("Down. This result was worked out without the model.",)


def test_result_is_discarded_if_a_concurrent_call_failed_its_controls():
    model, _ = create_verified_model()
    assert not run_with_fallback(model, bool).notes
    model.disable(ControlFailedError("Failed"))
    assert run_with_fallback(model, bool).value is False
