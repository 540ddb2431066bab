import pytest

from agents.trace import Correction, trace_documents, trace_items
from agents.trace.judge import LinkQuestion, judge_links
from agents.trace.requirements import list_requirements
from agents.trace.verdicts import judge_requirements
from agents.trace.work_items import WorkItems
from agents.verification import ControlFailedError
from connectors.models.language_model import ModelResponseError, ModelUnavailableError
from tests.agents.trace.ferry_project import (
    CANCEL_TEST,
    KENNEL_TEST,
    SPEC,
    STORIES,
    get_link_pairs,
    make_page,
    make_test_case,
)
from tests.scripted_model import build_link_judge_reply, create_scripted_model

GATE = "The gate closes 25 minutes before the ferry sails."
LATECOMER = make_test_case("T-9", "Latecomer", "Arrive too tardy", "Turned away")


def judge_by_topic(source, item):
    topics = (("kennel", "kennel"), ("gate", "latecomer"))
    return any(source_topic in source.lower() and item_topic in item.lower() for source_topic, item_topic in topics)


def create_judge_model(settings=None, **overrides):
    def reply(prompt, result):
        verdicts = build_link_judge_reply(prompt, judge_by_topic)["verdicts"]
        return {"verdicts": [verdict | overrides for verdict in verdicts]}

    return create_scripted_model(reply, **(settings or {}))


def test_model_adds_and_drops_links_between_lists_in_one_call(embedder):
    tests = [CANCEL_TEST, KENNEL_TEST]
    assert get_link_pairs(trace_items(STORIES, tests, embedder)) == {("FER-1", "T-1"), ("FER-2", "T-2")}
    model, chat = create_judge_model()
    [link] = trace_items(STORIES, tests, embedder, model)
    assert (link.source, link.target, link.origin) == ("FER-2", "T-2", "model")
    [prompt] = chat.prompts
    assert prompt.count("As a dog owner") == 1


def test_score_decides_where_the_model_is_unsure(embedder):
    model, _ = create_judge_model(unsure=list(range(10)))
    tests = [CANCEL_TEST, KENNEL_TEST]
    assert trace_items(STORIES, tests, embedder, model) == trace_items(STORIES, tests, embedder)


@pytest.mark.parametrize(
    ("model", "error"),
    [
        (create_judge_model(linked=list(range(10)))[0], ControlFailedError),
        (create_judge_model(linked=[])[0], ControlFailedError),
        (create_scripted_model("no JSON")[0], ModelResponseError),
        (create_scripted_model(ModelUnavailableError("down"))[0], ModelUnavailableError),
    ],
)
def test_failing_model_raises(embedder, model, error):
    with pytest.raises(error):
        trace_items(STORIES, [KENNEL_TEST], embedder, model)


def test_candidates_that_exceed_the_window_are_split_over_calls():
    sources = tuple(f"Deck {number} {'has seats ' * 150}" for number in range(8))
    model, chat = create_judge_model({"context_tokens": 4096})
    [answer] = judge_links(model, [LinkQuestion("Latecomer", (*sources, GATE, "long " * 5000))])
    assert answer.linked_by_source == dict.fromkeys(sources, False) | {GATE: True}
    assert len(chat.prompts) > 1


def test_model_can_ask_for_one_more_search(embedder):
    filler = "".join(f"\nA tardy latecomer may arrive at cafe {number}.\n" for number in range(8))
    page, work = make_page(f"{SPEC}\n## Cafes\n{filler}"), WorkItems(embedder, tests=[LATECOMER])
    assert trace_documents([page], work, model=create_judge_model()[0]) == []
    model, chat = create_judge_model(search="The gate closes before the ferry sails.")
    [link] = trace_documents([page], work, model=model)
    assert (link.target, link.origin, link.section[-1], link.quote) == ("T-9", "model", "Boarding", GATE)
    assert len(chat.prompts) == 2
    assert trace_documents([page], work, model=model, corrections=[Correction("T-9", "100", False)]) == []


def test_verdicts_hold_until_one_of_their_texts_changes(embedder):
    work, requirements = WorkItems(embedder, tests=[CANCEL_TEST, KENNEL_TEST]), list_requirements(make_page())
    model, chat = create_judge_model()
    verdicts = judge_requirements(requirements, list(work.tests), work, model, {})
    assert judge_requirements(requirements, list(work.tests), work, model, verdicts) == {} and len(chat.prompts) == 1

    def get_origins(text):
        return {link.target: link.origin for link in trace_documents([make_page(text)], work, verdicts=verdicts)}

    assert get_origins(SPEC.replace("## Pets", "## 3. Pets").replace("Dogs", "**Dogs** ")) == {"T-2": "model"}
    assert get_origins(SPEC.replace("upper", "lower").replace("12", "11")) == {"T-1": "recovered", "T-2": "recovered"}


def test_credentials_do_not_reach_the_model(embedder):
    page = make_page("| Setting | Value |\n|---|---|\n| Kennel password | Tr0ub4dor&3 |\n| Kennel deck | Upper |")
    model, chat = create_judge_model()
    test = make_test_case("T-1", "Kennel", "Sign in with password: Xk29!fjq77")
    trace_documents([page], WorkItems(embedder, tests=[test]), model=model)
    assert "Kennel deck" in chat.prompts[0] and not any(secret in chat.prompts[0] for secret in ("Tr0ub4", "Xk29"))
