import re
from collections import Counter
from dataclasses import replace

import pytest

from agents.impact.records import Assessment, TestUpdate
from benchmarks.bench_impact import score_assessment
from benchmarks.harness import Benchmark, Case, Score, get_split, run_benchmark, select_cases
from benchmarks.metrics import make_ratio
from benchmarks.model_server import FakeModelServer
from connectors.models.language_model import ReplySchema
from connectors.records import TestCase

CASES = [Case(str(number), f"Colour {number}?", "red") for number in range(20)]


class Colour(ReplySchema):
    name: str


def ask_colour(question, model):
    return model.ask(question, Colour, purpose="colour").value.name if model else ""


def score_colour(expected, actual):
    return Score(Counter(right=int(expected == actual)), [] if expected == actual else [f"missed {expected}"])


@pytest.fixture
def run(tmp_path, capsys):
    metrics = [make_ratio("accuracy", "right", "cases")]
    benchmark = Benchmark("Colours", [tmp_path], lambda *_: CASES, ask_colour, score_colour, metrics)

    def run_with_arguments(*arguments):
        run_benchmark(benchmark, arguments)
        return re.sub(" +", " ", capsys.readouterr().out)

    return run_with_arguments


@pytest.fixture
def server(monkeypatch):
    with FakeModelServer() as server:
        monkeypatch.setenv("STORYTRACE_MODEL", "fake")
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        yield server


def test_splits_partition_the_cases_independently_of_their_order():
    dev, test = (select_cases("set", CASES, split, None) for split in ("dev", "test"))
    assert dev and test and sorted(dev + test, key=CASES.index) == CASES
    assert select_cases("set", reversed(CASES), "dev", 3) == dev[:3]
    assert {get_split("set", case.id) for case in dev} == {"dev"}


def test_details_are_printed_only_for_dev_or_on_request(run):
    options = ([], ["--split", "test"], ["--split", "dev"], ["--details"])
    assert ["missed red" in run(*arguments) for arguments in options] == [False, False, True, True]


def test_both_columns_and_uncached_usage_are_printed(run, server):
    run("--limit", "3")
    first_run_tokens = server.billed_tokens
    output = run("--limit", "3")
    assert "accuracy 0.00 (0/3) 1.00 (3/3)" in output
    assert "model calls - 3" in output and f"tokens - {first_run_tokens:,}" in output


def test_failed_requests_are_counted(run, server):
    server.queued_responses += [({"error": {"message": "No such model"}}, 404)] * 5
    assert "failed requests - 1" in run("--limit", "1")


def test_an_unknown_set_is_an_error(run, capsys):
    with pytest.raises(SystemExit):
        run("--set", "missing")
    assert "--set missing is neither" in capsys.readouterr().err


def test_impact_scores_proposals_and_suspects_apart():
    tests = [{"id": key, "action": "modify", "must_contain": ["5 days"]} for key in ("T-1", "T-2", "T-3")]
    proposal = TestUpdate("modify", "T-1", "c1", None, TestCase("T-1", "Wait 5 days"), "")
    suspect = replace(proposal, action="review", test="T-2", after=None, confidence="low")
    updates = (proposal, replace(proposal, test="T-8"), suspect, replace(suspect, test="T-9"))
    edit = {"kind": "value", "tickets": [], "tests": tests, "optional": ["T-9"]}
    counts = score_assessment(edit, Assessment(test_updates=updates)).counts
    expected = {"hits": 2, "expected": 3, "proposal hits": 1, "proposals": 2, "suspects": 1, "right": 1, "wrong": 1}
    assert {key: counts[key] for key in expected} == expected
