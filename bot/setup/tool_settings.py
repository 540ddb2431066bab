"""Ask for the test management tool and its credentials until it accepts them for every project."""

from pydantic import SecretStr

from bot.setup.site_settings import parse_secure_url
from bot.setup.terminal import (
    ask_for_secret,
    ask_until_valid,
    ask_yes_no,
    print_choices,
    print_error,
    print_heading,
    print_wrapped,
)
from config.errors import InputError
from config.settings import Pairing, Settings
from config.site import JiraSettings
from config.test_management import DEFAULT_URLS, TOOL_LABELS, TestManagementSettings, ToolName
from connectors.atlassian.errors import SiteError
from connectors.atlassian.jira import connect_jira
from connectors.test_management.connect import connect_test_tool

NO_TOOL = "none"


def ask_for_test_tool(
    site: JiraSettings, pairings: list[Pairing], default: str, default_url: str
) -> TestManagementSettings | None:
    jira, projects = connect_jira(site), [pairing.project for pairing in pairings]
    print_heading("Test management")
    names: list[ToolName] = ["xray-cloud", "zephyr-cloud"] if jira.cloud else ["xray-datacenter"]
    print_wrapped("With a tool, the bot follows the tests in it, and `storytrace apply` updates and creates them.")
    print_choices({str(name): TOOL_LABELS[name] for name in names})

    def parse_name(answer: str) -> ToolName | None:
        name = next((name for name in names if answer.casefold() in (name, TOOL_LABELS[name].casefold())), None)
        if name is None and answer.casefold() != NO_TOOL:
            raise InputError(f"Please answer {', '.join(names)} or {NO_TOOL}.")
        return name

    while name := ask_until_valid("Test management tool", parse_name, default if default in names else NO_TOOL):
        settings = _ask_for_credentials(name, default_url if name == default else "")
        tool = connect_test_tool(Settings.model_construct(jira=site, pairings=pairings, test_management=settings), jira)
        assert tool
        try:
            for project in projects:
                tool.check_access(project)
        except SiteError as error:
            print_error(error)
        else:
            print_wrapped(f"{tool.label} serves {', '.join(projects)}.")
            return settings
        if not ask_yes_no("Try again? No goes on without a tool", default=True):
            break
        default, default_url = name, settings.url
    return None


def _ask_for_credentials(name: ToolName, default_url: str) -> TestManagementSettings:
    if name == "xray-datacenter":
        return TestManagementSettings(tool=name)
    print_wrapped("With data residency, put the region before the host, as in https://eu.…")
    url = ask_until_valid("Address of its API", parse_secure_url, default_url or DEFAULT_URLS[name])
    if name == "zephyr-cloud":
        print_wrapped("The bot's account makes its key under its Jira profile > Zephyr API keys.")
        return TestManagementSettings(tool=name, url=url, token=SecretStr(ask_for_secret("Zephyr API key")))
    print_wrapped("An admin makes a key for the bot's account under Xray's global settings > API Keys.")
    client_id, client_secret = SecretStr(ask_for_secret("Client id")), SecretStr(ask_for_secret("Client secret"))
    return TestManagementSettings(tool=name, url=url, client_id=client_id, client_secret=client_secret)
