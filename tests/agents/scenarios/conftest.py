from dataclasses import replace

import pytest

from agents.scenarios.supervisor import generate_scenarios
from connectors.markup.markdown import read_markdown


@pytest.fixture
def create_page():
    return lambda text: replace(
        read_markdown(text), id="42", title="Car sharing", version="7", url="https://wiki.example/42"
    )


@pytest.fixture
def generate_set(create_page):
    """Return a function that generates the scenarios for a text under one heading."""
    return lambda text, model=None, **options: generate_scenarios(
        create_page(f"# Rules\n\n{text}"), None, model, **options
    )


@pytest.fixture
def generate_steps(generate_set):
    return lambda *arguments, **options: [
        step for scenario in generate_set(*arguments, **options).scenarios for step in scenario.steps
    ]
