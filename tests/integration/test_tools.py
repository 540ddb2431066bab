"""What only a real Xray or Zephyr can settle."""

from dataclasses import replace

import pytest
from pydantic import SecretStr

from config.settings import Settings
from config.test_management import REQUIRED_SECRETS
from connectors.atlassian.errors import SiteRefusedError
from connectors.atlassian.jira import connect_jira
from connectors.records import Step, TestCase
from connectors.test_management.connect import connect_test_tool
from connectors.test_management.planning import plan_update
from tests.integration.content import STORY, build_rules
from tests.integration.polling_bot import find_apply_command, wait_until

# Characters that are markup in one format or that a tool may store differently.
LITERAL_STEP = Step('Type "Zurück" & <Enter>\nthen *wait*', "{id} [a|b] 5 €", "It's shown")


def connect_tool(settings, project):
    bot_settings = Settings(jira=project.settings, test_management=settings)
    return connect_test_tool(bot_settings, connect_jira(project.settings))


def wait_for_steps(tool_api, test_id):
    return wait_until(lambda: tool_api.list_steps(test_id), lambda: "the steps of the new test")


def test_steps_are_updated_by_apply_and_restored_by_undo(project, space, tool_api, start_bot):
    is_zephyr = tool_api.settings.tool == "zephyr-cloud"
    story = project.create_issue("Borrow books", STORY)
    action = "Borrow books as a <strong>member</strong>" if is_zephyr else "Borrow books as a *member*"
    steps = [(action, "8 books", "The loan is accepted"), ("Borrow one more book", "9 books", "The loan is refused")]
    test_id = tool_api.create_test("Loan limit", steps, story)
    page = space.create_page("Lending rules", build_rules(8))
    original = wait_for_steps(tool_api, test_id)
    bot = start_bot(test_management=tool_api.settings)
    space.edit_page(page, build_rules(12))
    issue_id = story if is_zephyr else test_id
    alert = bot.wait_for_comment(issue_id, "alert", "13 books")

    assert "Updated" in bot.send_command(issue_id, f"storytrace {find_apply_command(alert)}")
    assert tool_api.list_steps(test_id) == [
        tuple(cell.replace("8 books", "12 books").replace("9 books", "13 books") for cell in step) for step in original
    ]
    assert "Not restored" not in bot.send_command(issue_id, "storytrace undo")
    assert tool_api.list_steps(test_id) == original


def test_markup_that_the_tool_normalizes_stays_text_and_can_be_repeated_and_undone(project, tool_api):
    test_id = tool_api.create_test("Return", [("Open the desk", "North", "It opens")], project.create_issue("Return"))
    original_steps, tool = wait_for_steps(tool_api, test_id), connect_tool(tool_api.settings, project)
    original = tool.read_test(test_id)
    proposed_steps = (Step("Open the desk", "Süd\nEast", "It opens"), LITERAL_STEP)
    target = plan_update(original, replace(original.to_test_case(), steps=proposed_steps))
    for _ in range(2):  # as after a lost response
        tool.write_test(original, target)
    written = tool.read_test(test_id)
    assert written.to_test_case().steps == proposed_steps and len(tool_api.list_steps(test_id)) == 2

    tool.write_test(written, original)
    assert tool_api.list_steps(test_id) == original_steps


def test_created_test_covers_its_story_and_is_created_once(project, workspace, tool_api):
    story, tool = project.create_issue("Return books"), connect_tool(tool_api.settings, project)
    test = TestCase("", workspace.mark_title("Return"), "A book is lent.", (Step("Open the desk"), LITERAL_STEP))
    try:
        created, repeated = [tool.create_test(project.key, test, story, workspace.marker) for _ in range(2)]
    finally:
        links = project.get_field(story, "issuelinks")
        linked_issues = [link.get("inwardIssue") or link["outwardIssue"] for link in links]
        for issue in linked_issues:
            if workspace.marker in issue["fields"]["summary"]:
                project.register_issue(issue["id"])
    assert created == repeated
    assert [issue["id"] for issue in linked_issues] == ([created.id] if tool.tests_are_issues else [])
    covered_ids = wait_until(lambda: tool_api.list_covered_ids(created.id), lambda: "the tool to report coverage")
    assert covered_ids == [story]
    stored = tool.read_test(created.id)
    assert stored.covered_issue_ids == (story,) and stored.to_test_case().steps == test.steps


def test_rejected_credentials_are_never_read_as_no_tests(project, tool_api):
    invalid = SecretStr("not-a-valid-token")
    settings = tool_api.settings.model_copy(update=dict.fromkeys(REQUIRED_SECRETS[tool_api.settings.tool], invalid))
    site = project.settings.model_copy(update={"token": invalid})  # Xray Data Center uses Jira's token
    tool = connect_test_tool(Settings(jira=site, test_management=settings), connect_jira(site))
    for read in (tool.check_access, tool.list_test_ids):
        with pytest.raises(SiteRefusedError) as raised:
            read(project.key)
        assert raised.value.status == 401
