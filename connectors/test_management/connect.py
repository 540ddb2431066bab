"""Creates the client for the configured test management tool."""

from config.errors import InputError
from config.settings import Settings
from connectors.atlassian.jira import Jira
from connectors.test_management.base import TestTool
from connectors.test_management.xray_cloud import XrayCloud
from connectors.test_management.xray_datacenter import XrayDataCenter
from connectors.test_management.zephyr_cloud import ZephyrCloud


def connect_test_tool(settings: Settings, jira: Jira) -> TestTool | None:
    """Return a client without sending a request, or None if `settings` has no `[test_management]` table."""
    table = settings.test_management
    if table is None:
        return None
    if table.tool == "zephyr-cloud":
        return ZephyrCloud(table, settings.jira.url if settings.jira else "")
    if jira.cloud != (table.tool == "xray-cloud"):
        expected = "xray-cloud" if jira.cloud else "xray-datacenter"
        raise InputError(f"test_management.tool is {table.tool}, but this edition of Jira needs {expected}.")
    if table.tool == "xray-cloud":
        return XrayCloud(table, jira)
    return XrayDataCenter(jira, table.link_type, {pairing.project: pairing.test_types for pairing in settings.pairings})
