"""The library project with its tests in a test management tool."""

import re
from dataclasses import dataclass
from datetime import timedelta

from bot.demo.site.tool_state import SiteStep
from tests.bot.library_project import GOOD_STORY, LOAN_STORY, SPEC, replace_page_text
from tests.running_bot import SPACE, RunningBot, to_storage

TOOLS = ("xray-cloud", "xray-datacenter", "zephyr-cloud")
SIGN_IN_STEP = ("Sign in as a member", "password: Troubador&horse", "The start page is shown")
LOAN_STEPS = [
    SIGN_IN_STEP,
    ("Borrow books as a member", "8 books", "The loan is accepted"),
    ("Borrow one more book", "9 books", "The loan is refused"),
]
UPDATED_STEPS = [
    SIGN_IN_STEP,
    ("Borrow books as a member", "12 books", "The loan is accepted"),
    ("Borrow one more book", "13 books", "The loan is refused"),
]
# The part of the fault path that identifies a write of steps, and the creation of a test.
STEP_WRITES = {
    "xray-cloud": ("POST", "updateTestStep"),
    "xray-datacenter": ("PUT", "/steps/"),
    "zephyr-cloud": ("POST", "/teststeps"),
}
CREATION_PATHS = {"xray-cloud": "createTest", "xray-datacenter": "/steps", "zephyr-cloud": "/testcases"}
TOOL_PATHS = {"xray-cloud": "/xray/", "xray-datacenter": "/raven/", "zephyr-cloud": "/zephyr/"}


def get_edition(tool):
    return "datacenter" if tool == "xray-datacenter" else "cloud"


def get_test_key(tool, number):
    return f"LIB-T{number}" if tool == "zephyr-cloud" else f"LIB-{number}"


def populate_tool(site, tool):
    """Add two stories, test number 5 and the specification, and return the page's id."""
    site.add_issue("LIB-1", "Borrow books", LOAN_STORY)
    site.add_issue("LIB-2", "Change e-mail address", GOOD_STORY)
    steps = [*LOAN_STEPS[:2], SiteStep(*LOAN_STEPS[2], custom_fields={"Device": "Kiosk"})]
    site.add_test(tool, get_test_key(tool, 5), "Loan limit", steps, covers=["LIB-1"])
    return site.add_page(SPACE, "Lending rules", to_storage(SPEC))


def get_cells(site, key):
    return [step.cells for step in site.get_test(key).steps]


@dataclass
class ToolProject:
    bot: RunningBot
    tool: str
    page: str

    @property
    def site(self):
        return self.bot.site

    @property
    def test_key(self):
        return get_test_key(self.tool, 5)

    @property
    def alert_key(self):
        """The ticket on which the test's updates are posted."""
        return "LIB-1" if self.tool == "zephyr-cloud" else self.test_key

    def start(self, **options):
        self.bot.start(test_management=self.site.build_test_management_table(self.tool), **options)
        return self

    def raise_limit(self):
        replace_page_text(self.site, self.page, "at most 8", "at most 12")
        self.bot.run_pending_jobs()

    def get_alert(self, key=None):
        return self.bot.get_bot_comments(key or self.alert_key, "alert")[-1]

    def get_apply_command(self, key=None, kind="alert"):
        comment = self.bot.get_bot_comments(key or self.alert_key, kind)[-1]
        return re.search(r"storytrace (apply \w+( a1)?)", comment)[1]

    def load_created_tests(self):
        self.site.advance_clock(timedelta(seconds=5))
        self.bot.run_delayed_jobs()
