"""Check that the test management tool accepts the credentials, serves each project and returns its tests."""

from collections.abc import Iterator

from bot.messages.counts import format_count
from bot.setup.checks.result import CheckResult, build_failure
from config.errors import InputError
from config.settings import Settings
from connectors.atlassian.errors import SiteError
from connectors.atlassian.jira import Jira, connect_jira, get_type_names
from connectors.test_management.base import TestTool
from connectors.test_management.connect import connect_test_tool

CHECK_NAME = "test management"
SAMPLE_SIZE = 5


def check_test_tool(settings: Settings) -> Iterator[CheckResult]:
    if settings.test_management is None:
        return
    jira = connect_jira(settings.require_site(), get_type_names(settings))
    for pairing in settings.pairings:
        try:
            project = jira.find_project(pairing.project)
            if tool := connect_test_tool(settings, jira):
                yield _check_project(tool, jira, project.key if project else pairing.project)
        except (SiteError, InputError) as error:
            yield build_failure(CHECK_NAME, error)


def _check_project(tool: TestTool, jira: Jira, project: str) -> CheckResult:
    tool.check_access(project)
    ids = tool.list_test_ids(project)
    sample = [test for test in tool.read_tests(ids[:SAMPLE_SIZE]) if test.to_test_case().steps]
    detail = f"Signed in to {tool.label}, which lists {format_count(len(ids), 'test')} in {project}."
    if not sample:
        fix = "If the project has tests, give the bot's account the right to browse them."
        return CheckResult(CHECK_NAME, "warning", f"{detail} No steps were read.", fix)
    issue = jira.get_issue(sample[0].id) if tool.name == "xray-datacenter" and sample[0].steps else None
    if issue and not issue.steps:
        fix = "Set jira.steps_field to the name of Xray's steps field."
        return CheckResult(CHECK_NAME, "failed", f"{detail} Jira does not return the steps of {sample[0].key}.", fix)
    return CheckResult(CHECK_NAME, "ok", f"{detail} Read the steps of {sample[0].key}. Writing was not tried.")
