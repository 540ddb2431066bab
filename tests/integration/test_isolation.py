"""The suite's own guarantees: it changes nothing else, deletes its content, and explains wrong variables."""

import io
from contextlib import ExitStack

import pytest
import requests

from tests.integration import variables
from tests.integration.content import STORY, build_rules
from tests.integration.vendor_apis import ApiClient, ConfluenceSpace, JiraProject, Workspace


def test_content_of_another_workspace_is_not_changed_and_is_deleted_with_it(site_variables, project, space, start_bot):
    with ExitStack() as cleanup:
        other = Workspace(cleanup)
        other_story = JiraProject(variables.read_jira(site_variables), other).create_issue("Borrow books", STORY)
        other_space = ConfluenceSpace(variables.read_confluence(site_variables), other)
        other_page = other_space.create_page("Lending rules", build_rules(8))
        story, page = project.create_issue("Borrow books", STORY), space.create_page("Lending rules", build_rules(8))
        bot = start_bot()
        project.add_comment(other_story, "storytrace help")
        other_space.edit_page(other_page, build_rules(20))
        space.edit_page(page, build_rules(12))
        bot.wait_for_comment(story, "alert", "12 books")
        assert "20 books" not in str(project.list_comments(story))
        assert project.list_comments(other_story) == project.get_field(other_story, "labels") == []
        assert space.list_comments(other_page) == []
    with pytest.raises(requests.HTTPError, match="returned 404"):
        project.get_field(other_story, "labels")
    assert bot.services.confluence.get_page(other_page) is None


@pytest.mark.parametrize(
    ("read", "given", "expected"),
    [
        (variables.read_jira, {"TEST_JIRA_URL": "x"}, "TEST_JIRA_TOKEN is not set; TEST_JIRA_PROJECT is not set"),
        (variables.read_jira, {"TEST_JIRA_URL": "https://example.atlassian.net"}, "TEST_JIRA_USER is not set"),
        (variables.read_confluence, {"TEST_CONFLUENCE_SPACES": "x"}, "TEST_CONFLUENCE_SPACES is not a known"),
        (variables.read_tool, {"TEST_TOOL_TOKEN": "x"}, "Set TEST_TOOL to one of xray-cloud"),
        (variables.read_tool, {"TEST_TOOL": "xray-cloud", "TEST_TOOL_CLIENT_ID": "x"}, "CLIENT_SECRET is not set"),
        (variables.read_model, {"TEST_MODEL": "x"}, "TEST_MODEL_URL is not set"),
    ],
)
def test_incomplete_variables_are_named(read, given, expected):
    with pytest.raises(pytest.fail.Exception, match=expected):
        read(given)


def test_secrets_are_masked_in_reports():
    given = {"TEST_JIRA_TOKEN": "abc123", "TEST_MODEL_KEY": "sk-1", "TEST_JIRA_PROJECT": "LIB"}
    assert variables.mask_secrets("LIB: abc123, sk-1", given) == "LIB: <TEST_JIRA_TOKEN>, <TEST_MODEL_KEY>"


@pytest.mark.parametrize("status", [200, 404])
def test_an_html_response_gives_a_short_error(monkeypatch, status):
    response = requests.Response()
    response.status_code, response.raw = status, io.BytesIO(b"<html><body>Nothing here</body></html>")
    response.headers["Content-Type"] = "text/html"
    monkeypatch.setattr(requests, "request", lambda *_, **__: response)
    with pytest.raises(requests.HTTPError, match=f"myself returned {status}: .*URL") as error:
        ApiClient("https://jira.example.org").send("GET", "myself")
    assert "<" not in str(error.value)
