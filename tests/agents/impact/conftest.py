from dataclasses import replace
from pathlib import Path

import pytest

from agents.impact.assess import assess_impact
from agents.trace.work_items import WorkItems
from benchmarks.bench_impact import LabelledProject
from connectors.markup.markdown import read_markdown

CLINIC = Path(__file__).with_name("clinic")


@pytest.fixture(scope="session")
def clinic(embedder):
    """A synthetic, model-labelled project."""
    return LabelledProject.load(CLINIC, embedder)


@pytest.fixture
def edit(clinic):
    """Return a function that assesses the clinic specification after the given (before, after) replacements."""

    def run(*texts, items=None, **options):
        text = (CLINIC / "spec.md").read_text(encoding="utf-8")
        for before, after in zip(texts[::2], texts[1::2], strict=True):
            assert before in text
            text = text.replace(before, after)
        work = clinic.work
        if items is not None:
            work = WorkItems(work.embedder)
            for item in items:
                work.put(item)
        new = replace(read_markdown(text), id=clinic.spec.id)
        return assess_impact(clinic.spec, new, work, **{"rules": clinic.rules, **options})

    return run
