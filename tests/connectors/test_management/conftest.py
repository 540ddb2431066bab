from dataclasses import dataclass

import pytest

from bot.demo.site import FakeAtlassianServer
from config.settings import Settings
from connectors.atlassian.jira import connect_jira
from connectors.test_management.base import TestTool
from connectors.test_management.connect import connect_test_tool
from tests.site import start_validated_site


@dataclass
class ToolFixture:
    site: FakeAtlassianServer
    name: str
    client: TestTool = None

    def connect(self, **overrides):
        table = self.site.get_test_management_settings(self.name, **overrides)
        settings = Settings(jira=self.site.get_jira_settings(), test_management=table)
        return connect_test_tool(settings, connect_jira(settings.jira))

    @property
    def is_zephyr(self):
        return self.name == "zephyr-cloud"

    @property
    def story_id(self):
        return self.site.issues["PAY-1"].id

    def add_test(self, steps=(), title="Refund", **fields):
        """Return the key and the client's id of a new test."""
        number = 100 + len(self.site.list_tests(self.name))
        key = f"PAY-T{number}" if self.is_zephyr else f"PAY-{number}"
        test = self.site.add_test(self.name, key, title, steps, **fields)
        return key, key if self.is_zephyr else test.id

    def get_cells(self, key):
        return [step.cells for step in self.site.get_test(key).steps]

    def list_writes(self):
        return [request for request in self.site.requests if self.is_write(request)]

    @staticmethod
    def is_write(request):
        if request.path.endswith("/graphql"):
            return request.json["query"].startswith("mutation")
        return request.method != "GET" and not request.path.endswith("/authenticate")


@pytest.fixture(params=["xray-cloud", "xray-datacenter", "zephyr-cloud"])
def tool(request):
    with start_validated_site("datacenter" if request.param == "xray-datacenter" else "cloud") as site:
        site.add_issue("PAY-1", "Refund a payment")
        fixture = ToolFixture(site, request.param)
        fixture.client = fixture.connect()
        yield fixture
