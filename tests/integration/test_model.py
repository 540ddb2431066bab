"""What only a real model server can settle."""

import os
from contextlib import contextmanager

import pytest
from sqlalchemy import func, select

from agents.text.quantities import find_unsupported_quantities
from benchmarks.model_server import VENDORS, FakeModelServer
from bot.setup.checks.models import find_reply_schemas
from bot.store.tables import JobRow
from connectors.markup.body import read_body
from connectors.models.language_model import LanguageModel
from connectors.models.openai_chat import OpenAIChat
from tests.integration.content import STORY, build_rules
from tests.integration.polling_bot import find_apply_command
from tests.integration.variables import MODEL, read_model, select_variables

UNUSABLE_COMPLETION = {"choices": [{"message": {"content": "No JSON."}, "finish_reason": "stop"}]}
REPLY_SCHEMAS = find_reply_schemas()
POOR_STORY = "As a member I want to search the catalogue and export my list. It should be fast and user-friendly."


@contextmanager
def open_model(**fake_options):
    """Yield the settings of the named model, or of a server that enforces the rules of Azure's strict mode."""
    with FakeModelServer(VENDORS["azure"], **fake_options) as server:
        yield read_model(select_variables(os.environ, MODEL) or {f"{MODEL}_URL": server.url})


@pytest.fixture(scope="module")
def language_model():
    with open_model() as settings:
        yield LanguageModel(settings, OpenAIChat(settings))


@pytest.fixture
def model_settings():
    """The fake server has no judgement, so its replies are unusable and the bot works without them."""
    with open_model(queued_responses=[UNUSABLE_COMPLETION] * 100) as settings:
        yield settings


@pytest.mark.parametrize("name", REPLY_SCHEMAS)
def test_server_accepts_the_reply_schema_and_returns_a_valid_reply(language_model, name):
    assert language_model.probe_schema(REPLY_SCHEMAS[name])


def test_text_applied_with_the_model_contains_no_invented_values(project, space, start_bot, model_settings):
    story, page = project.create_issue("Borrow books", STORY), space.create_page("Lending rules", build_rules(8))
    poor_story = project.create_issue("Catalogue", POOR_STORY)
    bot = start_bot(model=model_settings.name, llm=model_settings)
    space.edit_page(page, build_rules(12))
    project.add_comment(poor_story, "storytrace review")
    alert = bot.wait_for_comment(story, "alert", "12 books")
    assert "user-friendly" in bot.wait_for_comment(poor_story, "review")
    assert bot.database.fetch_first(select(func.sum(JobRow.tokens))) > 0

    bot.send_command(story, f"storytrace {find_apply_command(alert)}")
    text = read_body(project.get_field(story, "description")).text
    assert "12 books" in text and not find_unsupported_quantities(text, build_rules(12))
