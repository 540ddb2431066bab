"""Cost per edit: model requests and tokens against two baselines, and CPU time on large inputs."""

import json
import random
import re
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from agents.diff import align_blocks, compute_diff
from agents.impact.assess import assess_impact
from agents.impact.decision import CONTROLS_NAME
from agents.trace.work_items import WorkItems
from benchmarks.bench_impact import LabelledProject
from benchmarks.data import DATA_DIRECTORY, list_project_directories
from config.controls import load_control_sets
from config.models import LanguageModelSettings
from config.prompts import fence_untrusted_text
from connectors.document import Document
from connectors.files.documents import read_document
from connectors.files.input_file import InputFile
from connectors.files.prose import read_prose
from connectors.models.embeddings import Embedder
from connectors.models.language_model import ChatMessage, ChatReply, LanguageModel, count_tokens
from connectors.records import Step, TestCase, Ticket

NEAREST_ITEM_COUNT = 4
BACKLOG_SIZE = 10_000
CHANGED_ROW_COUNT = 1000
# The cheapest conceivable prompt for one item. The other baseline asks with the agent's own prompt and controls.
QUESTION = "Does this edit make the item wrong? If so, give its new text."


class Answer(BaseModel):
    text: str


def _create_counting_model() -> LanguageModel:
    """Return a model that finds only its controls affected, which measures request size and not quality."""
    control_texts = [
        control.text
        for controls in load_control_sets(CONTROLS_NAME)
        for control in controls
        if control.expected_label == "affected"
    ]

    def chat(model: str, messages: list[ChatMessage], result: type[BaseModel], limit: int) -> ChatReply:
        items = re.findall(r"(\d+) <test>\n(.*)", messages[-1]["content"])
        change = messages[-1]["content"].count(" <change>\n")  # the control's change is the last
        affected = [{"item": key, "change": change, "quote": text} for key, text in items if text in control_texts]
        decision = {"affected": affected, "same_meaning": [], "untested": []}
        reply = json.dumps({"text": ""} if result is Answer else decision)
        return ChatReply(reply, count_tokens("".join(message["content"] for message in messages)), count_tokens(reply))

    return LanguageModel(LanguageModelSettings(name="counter", daily_tokens=10**12), chat)


def _pair_blocks_with_nearest_items(project: LabelledProject, new: Document) -> Iterator[tuple[str, str]]:
    """Yield each edited block with the texts of its four nearest tickets and its four nearest tests."""
    index = project.work.index
    for alignment in align_blocks(project.spec, new):
        if not alignment.is_unchanged:
            edit = "\n".join(indexed_block.block.text for indexed_block in alignment.old + alignment.new)
            ranked = [index.ids[item_index] for item_index in np.argsort(-index.score_dense([edit])[0])]
            for items in (project.work.tickets, project.work.tests):
                for key in [key for key in ranked if key in items][:NEAREST_ITEM_COUNT]:
                    yield edit, index.texts[key]


def _measure_tokens(embedder: Embedder) -> None:
    names = ("storytrace", "one by one, same instructions", "one by one, one-line prompt")
    calls, tokens, edit_count = Counter[str](), Counter[str](), 0
    for project in (LabelledProject.load(directory, embedder) for directory in list_project_directories("edits.jsonl")):
        for _, new in project.iterate_edits():
            models = [_create_counting_model() for _ in names]
            assess_impact(project.spec, new, project.work, model=models[0])
            edit_count += 1
            for edit, item in _pair_blocks_with_nearest_items(project, new):
                changes, items = fence_untrusted_text("change", edit), fence_untrusted_text("item", item)
                prompt = models[1].prompts.render("impact/decide", changes=changes, items=items)
                models[1].ask(prompt, Answer, purpose="baseline")
                models[2].ask(f"{QUESTION}\n{changes}\n{items}", Answer, purpose="baseline")
            for name, model in zip(names, models, strict=True):
                calls[name] += model.usage.calls.total()
                tokens[name] += model.usage.tokens
    print(f"Deciding on {edit_count} edits:")
    for name in names:
        cost = f"{calls[name] / edit_count:6.1f} requests {tokens[name] / edit_count:7.0f} tokens an edit"
        print(f"  {name:32} {cost}  ours: {tokens['storytrace'] / tokens[name]:.2f}")


def _measure_changed_rows(embedder: Embedder) -> None:
    def build_table(price: int) -> Document:
        rows = "".join(f"| Part P{number} | {price + number} EUR |\n" for number in range(CHANGED_ROW_COUNT))
        return read_document(InputFile("parts.md", f"| Part | Price |\n|---|---|\n{rows}".encode()))

    tests = [
        TestCase(f"T-{number}", f"Price of P{number}", steps=(Step(f"Order part P{number}", "", f"{10 + number} EUR"),))
        for number in range(CHANGED_ROW_COUNT)
    ]
    old, new, work = build_table(10), build_table(15), WorkItems(embedder, tests=tests)
    started = time.process_time()
    actions = Counter(update.action for update in assess_impact(old, new, work).test_updates)
    print(f"{CHANGED_ROW_COUNT} changed rows, each with a test: {time.process_time() - started:.1f} s, {dict(actions)}")


def _build_large_backlog(project: LabelledProject) -> WorkItems:
    """Return the items of `project` plus synthetic ones from the same vocabulary, which compete for every keyword."""
    rng, work = random.Random(1), project.work
    vocabulary = " ".join(work.index.texts.values()).split()

    def generate_phrase(length: int) -> str:
        return " ".join(rng.choices(vocabulary, k=length))

    count = (BACKLOG_SIZE - len(work.index.texts)) // 2
    tickets = [Ticket(f"S-{number}", generate_phrase(6), read_prose(generate_phrase(40))) for number in range(count)]
    steps = (
        tuple(Step(generate_phrase(8), generate_phrase(2), generate_phrase(8)) for _ in range(3)) for _ in range(count)
    )
    tests = [
        TestCase(f"T-{number}", generate_phrase(5), generate_phrase(8), test_steps)
        for number, test_steps in enumerate(steps)
    ]
    started = time.process_time()
    large = WorkItems(work.embedder, [*work.tickets.values(), *tickets], [*work.tests.values(), *tests])
    print(f"Indexing {len(large.index.texts)} items: {time.process_time() - started:.1f} s")
    return large


def _measure_large_backlog(embedder: Embedder) -> None:
    project = LabelledProject.load(list_project_directories("edits.jsonl")[-1], embedder)
    work = _build_large_backlog(project)
    edits = [new for edit, new in project.iterate_edits() if edit["kind"] != "cosmetic" and len(edit["replace"]) == 1]
    rules = project.rules
    embedder.embed(["Load the model, as the bot does at its start."])
    for state in ("nothing embedded yet", "embeddings cached"):
        times = []
        for new in edits:
            started = time.process_time()
            assess_impact(project.spec, new, work, rules=rules)
            times.append(time.process_time() - started)
        print(f"  one edit, {state}: median {np.median(times):.2f} s, slowest {max(times):.2f} s of {len(times)}")


def _measure_real_documents() -> None:
    started = time.process_time()
    old, new = (
        read_document(InputFile.from_path(path))
        for path in sorted((DATA_DIRECTORY / "docs/openetcs_docx").glob("*.docx"))
    )
    kinds = Counter(change.kind for change in compute_diff(old, new).changes)
    print(f"openETCS, read and compared with nothing cached: {time.process_time() - started:.1f} s, {dict(kinds)}")


def main() -> None:
    _measure_tokens(Embedder())
    _measure_changed_rows(Embedder())
    with tempfile.TemporaryDirectory() as directory:
        _measure_real_documents()
        _measure_large_backlog(Embedder(cache=Path(directory) / "backlog.sqlite"))


if __name__ == "__main__":
    main()
