"""The interface of a test management tool.

`connect.connect_test_tool(settings, jira)` takes the whole `Settings`. To apply and to undo a proposal:

    original = tool.read_test(id)
    target = planning.plan_update(original, proposed_test_case)  # pure; raises UpdateRefusedError
    tool.write_test(original, target)  # store both records first, and repeat the call after any SiteUnavailableError
    written = tool.read_test(id)  # equal to `target`, unless the tool normalizes markup
    tool.write_test(written, original)  # undo
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from datetime import datetime

from config.test_management import TOOL_LABELS, ToolName
from connectors.records import TestCase
from connectors.test_management.records import CreatedTest, ToolTest


class TestTool(ABC):
    """Thread-safe, but the caller must serialise writes to one test and calls with one marker.

    Every method can raise SiteUnavailableError (retry, after `retry_after` if set) or SiteRefusedError (status 401 for
    rejected credentials). A failure or a partial response is never reported as an empty result. `project` is a Jira
    project key. No method deletes a test.
    """

    __test__ = False  # not a pytest class

    name: ToolName
    tests_are_issues: bool  # if true, `ToolTest.id` and `key` are those of a Jira issue

    @property
    def label(self) -> str:
        return TOOL_LABELS[self.name]

    @abstractmethod
    def check_access(self, project: str) -> None:
        """Raise unless the credentials are accepted and the tool serves `project`."""

    @abstractmethod
    def list_test_ids(self, project: str, changed_since: datetime | None = None) -> list[str]:
        """Return the ids of all tests of `project`, or of those changed since the aware time `changed_since`.

        It takes one call per 100 tests in Xray and per 1,000 in Zephyr. The result can include unchanged tests. That a
        step edit counts as a change is unverified for Zephyr and Xray Data Center, so also re-read tests in rotation.
        """

    @abstractmethod
    def read_tests(self, ids: Iterable[str]) -> Iterator[ToolTest]:
        """Yield the tests with `ids`, lazily, omitting those that are deleted or hidden.

        Xray Cloud takes one call per 100 tests. Zephyr takes one or two per test. Xray Data Center takes four per
        test, so bulk reads should use `Issue.steps`.
        """

    def read_test(self, id: str) -> ToolTest | None:
        return next(self.read_tests([id]), None)

    @abstractmethod
    def write_test(self, original: ToolTest, target: ToolTest) -> None:
        """Make the test equal `target`. Idempotent; swapping the arguments undoes it, even if it was half done.

        Re-reads the test and raises StaleTestError unless it is `original`, `target` or a state between them.
        """

    @abstractmethod
    def create_test(self, project: str, test: TestCase, story_id: str, marker: str) -> CreatedTest:
        """Create `test` as a manual test that covers the Jira issue with the numeric id `story_id`.

        Idempotent by `marker`, any string that is unique to this test: a repeated call completes and returns the test
        of the first. A digest of `marker` becomes a label. In Xray, the precondition goes into the issue's description.
        Raises UpdateRefusedError if the tool cannot store `test`.
        """
