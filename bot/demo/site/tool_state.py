"""The fake server's tests in Xray and Zephyr. An Xray test is a Jira issue of the type "Test"; a Zephyr test is not."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from typing import Any

from bot.demo.site.base import DEFAULT_USER, Edition
from bot.demo.site.content import Json, SiteIssue
from bot.demo.site.jira_state import JiraState
from bot.demo.site.jira_store import LINK_TYPES
from config.test_management import ToolName
from connectors.records import Step
from connectors.test_management.records import TestKind
from connectors.test_management.rich_text import Markup

XRAY_PATH, ZEPHYR_PATH = "/xray", "/zephyr/v2"
XRAY_CLIENT_ID = "practice-client"


@dataclass
class SiteStep:
    action: str = ""  # raw markup, as are `data` and `expected`: wiki markup in Xray, HTML in Zephyr
    data: str = ""
    expected: str = ""
    attachments: list[str] = field(default_factory=list)  # file names
    custom_fields: Json = field(default_factory=dict)
    called_test: str = ""  # a key
    id: str = ""

    @property
    def cells(self) -> tuple[str, str, str]:
        return self.action, self.data, self.expected


@dataclass
class SiteTest:
    id: str  # numeric; in Xray, the issue's id
    modified: datetime
    issue: SiteIssue | None = None  # only in Xray; it holds the key, title, labels and links
    kind: TestKind = "steps"
    steps: list[SiteStep] = field(default_factory=list)
    script: str = ""
    shared_preconditions: list[str] = field(default_factory=list)  # Xray: issue keys; the description is the definition
    visible_from: datetime | None = None  # Xray Cloud omits the test before this time
    # Only in Zephyr:
    case_key: str = ""
    name: str = ""
    objective: str = ""
    precondition: str = ""
    covered_issue_ids: list[str] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)
    custom_fields: Json = field(default_factory=dict)

    @property
    def key(self) -> str:
        return self.issue.key if self.issue else self.case_key

    @property
    def title(self) -> str:
        return self.issue.summary if self.issue else self.name

    @property
    def project(self) -> str:
        return self.key.rpartition("-")[0]


StepInput = SiteStep | Step | tuple[str, ...]


class TestToolState(JiraState):
    def __init__(self, edition: Edition) -> None:
        super().__init__(edition)
        self.zephyr_tests: dict[str, SiteTest] = {}  # by key
        self.required_step_fields: list[str] = []  # custom fields without which a new step is rejected
        self.step_edits_are_reported = True  # whether they move Jira's `updated` on Data Center, and Zephyr's time
        self.normalizes_markup = False  # whether the APIs store another spelling of a step's markup
        self.xray_creation_lag = timedelta(seconds=3)
        self.xray_coverage_link = ("tests", "inward")  # the link type, and its direction from the story
        self.xray_calls_per_5_minutes: int | None = None  # None: unlimited
        self.xray_call_times: list[datetime] = []
        self.xray_tokens: dict[str, datetime] = {}  # bearer token -> expiry time
        self._xray_tests: dict[str, SiteTest] = {}  # by issue id

    def add_test(
        self,
        tool: ToolName,
        key: str,
        title: str,
        steps: Iterable[StepInput] = (),
        *,
        covers: Iterable[str] = (),
        **fields: Any,
    ) -> SiteTest:
        """Create a test. `key` is like "PROJ-12" for Xray and "PROJ-T12" for Zephyr. `covers` holds story keys.

        `fields` are `SiteTest` fields. Change an Xray test's issue, such as its security level, with `edit_issue`.
        """
        with self.begin_change():
            if tool == "zephyr-cloud":
                covered_ids = [self.issues[story].id for story in covers]
                test = SiteTest(self.generate_id(), self.now(), case_key=key, name=title, covered_issue_ids=covered_ids)
                self.zephyr_tests[key] = test
                if test.project not in self.projects:
                    self.add_project(test.project)
            else:
                links = [(self.get_coverage_relation(), story) for story in covers]
                test = self._get_xray_test(self.add_issue(key, title, type="Test", links=links))
            self.edit_test(key, steps=steps, **fields)
            return test

    def edit_test(self, key: str, *, by: str = DEFAULT_USER, **fields: Any) -> None:
        """Set `title` or any `SiteTest` fields. `steps` replaces all steps; a `SiteStep` with an id keeps it."""
        with self.begin_change():
            test = self.get_test(key)
            is_reported = self.step_edits_are_reported or fields.keys() != {"steps"}
            if "title" in fields and test.issue:
                self.edit_issue(test.key, by=by, summary=fields.pop("title"))
            if "steps" in fields:
                fields["steps"] = [self._build_step(step) for step in fields["steps"]]
            for name, value in fields.items():
                setattr(test, "name" if name == "title" else name, value)
            if is_reported or test.issue:
                test.modified = self.now()
            if test.issue and not self.cloud:
                steps_field = _serialize_steps_field(test.steps)
                if is_reported:
                    self.edit_issue(test.key, by=by, steps=steps_field)
                test.issue.steps = steps_field

    def edit_test_step(self, key: str, index: int, *, by: str = DEFAULT_USER, **fields: Any) -> None:
        """Set `SiteStep` fields of the step at the zero-based `index`."""
        with self.begin_change():
            steps = list(self.get_test(key).steps)
            steps[index] = replace(steps[index], **fields)
            self.edit_test(key, by=by, steps=steps)

    def delete_test(self, key: str) -> None:
        with self.begin_change():
            if not self.zephyr_tests.pop(key, None):
                self.delete_issue(key)

    def find_test(self, key_or_id: str) -> SiteTest | None:
        with self.hold_lock():
            issue = self.find_issue(key_or_id)
            return self._get_xray_test(issue) if issue and issue.type == "Test" else self.zephyr_tests.get(key_or_id)

    def get_test(self, key_or_id: str) -> SiteTest:
        if test := self.find_test(key_or_id):
            return test
        raise KeyError(key_or_id)

    def list_tests(self, tool: ToolName) -> list[SiteTest]:
        """Return the tests of all projects, oldest first."""
        with self.hold_lock():
            if tool == "zephyr-cloud":
                return list(self.zephyr_tests.values())
            return [self._get_xray_test(issue) for issue in self.issues.values() if issue.type == "Test"]

    def list_shown_tests(self, issue: SiteIssue) -> list[SiteTest]:
        """Return the tests whose steps the page of `issue` shows: its own in Xray, and those covering it in Zephyr."""
        with self.hold_lock():
            covering = [test for test in self.zephyr_tests.values() if issue.id in test.covered_issue_ids]
            return [test for test in (self.find_test(issue.id), *covering) if test and test.steps]

    def list_covered_issues(self, key: str) -> list[SiteIssue]:
        with self.hold_lock():
            test = self.get_test(key)
            if not test.issue:
                return [issue for issue in map(self.find_issue, test.covered_issue_ids) if issue]
            return [other for relation, other in self.get_links(test.issue) if relation == self.get_coverage_relation()]

    def get_coverage_relation(self) -> str:
        """Return the relation of an Xray test to a story that it covers."""
        outward, direction = self.xray_coverage_link
        return outward if direction == "inward" else LINK_TYPES[outward]

    def normalize_markup(self, source: str, markup: Markup) -> str:
        """Return `source` as an API stores it. The rules are examples: no vendor documents its own."""
        if not self.normalizes_markup:
            return source
        if markup == "wiki":
            return re.sub(r"\r?\n", "\r\n", source)
        return source.replace("<br>", "<br />").encode("ascii", "xmlcharrefreplace").decode()

    def _get_xray_test(self, issue: SiteIssue) -> SiteTest:
        if issue.id not in self._xray_tests:
            self._xray_tests[issue.id] = SiteTest(issue.id, issue.updated, issue)
        return self._xray_tests[issue.id]

    def _build_step(self, step: StepInput) -> SiteStep:
        if isinstance(step, Step):
            step = (step.action, step.data, step.expected)
        if isinstance(step, tuple):
            step = SiteStep(**dict[str, Any](zip(("action", "data", "expected"), step, strict=False)))
        return replace(step, id=step.id or self.generate_id())


def _serialize_steps_field(steps: list[SiteStep]) -> Json:
    names = ("Action", "Data", "Expected Result")
    return {
        "steps": [
            {"id": int(step.id), "index": index, "fields": dict(zip(names, step.cells, strict=True))}
            for index, step in enumerate(steps, 1)
        ]
    }
