"""A test as its tool stores it. `model_dump_json` and `model_validate_json` preserve a record exactly."""

from collections.abc import Collection, Mapping
from typing import Literal

from pydantic import BaseModel, ConfigDict, JsonValue

from config.test_management import ToolName
from connectors.records import Step, TestCase
from connectors.test_management.rich_text import Markup, read_markup

# "gherkin" and "generic" scripts are plain text; a "text" script is in the tool's markup.
TestKind = Literal["steps", "gherkin", "generic", "text"]


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True)


class ToolStep(_Record):
    id: str = ""  # empty in Zephyr, and for a step that is not written yet
    action: str = ""  # raw markup, as are `data` and `expected`
    data: str = ""
    expected: str = ""
    attachments: tuple[str, ...] = ()  # ids; Zephyr's API does not report them
    custom_fields: dict[str, JsonValue] = {}
    called_test: str = ""  # the key or id of the test that this step calls; such a step is read-only and has no text
    extra: dict[str, JsonValue] = {}  # other properties that a write must send back, such as a call's parameters

    @property
    def cells(self) -> tuple[str, str, str]:
        return self.action, self.data, self.expected

    @property
    def filled_fields(self) -> dict[str, JsonValue]:
        """The custom fields that have a value. A tool also reports the empty ones and cleared checkboxes."""
        fields = self.custom_fields.items()
        return {name: value for name, value in fields if value is not False and value not in (None, "", [])}

    def replace_cells(self, source: "ToolStep") -> "ToolStep":
        return self.model_copy(update={"action": source.action, "data": source.data, "expected": source.expected})

    def to_step(self, markup: Markup) -> Step:
        if self.called_test:
            return Step(f"Call test {self.called_test}")
        return Step(*(read_markup(cell, markup).text.strip() for cell in self.cells))


class SharedPrecondition(_Record):
    """An Xray precondition. It is a separate issue, which is read-only here and may be restricted."""

    key: str
    definition: str = ""  # wiki markup

    def format_text(self, is_disclosed: bool) -> str:
        label = f"Shared precondition {self.key}"
        return f"{label}: {read_markup(self.definition, 'wiki').text}".strip() if is_disclosed else label


class ToolTest(_Record):
    tool: ToolName
    id: str  # Xray: the Jira issue id. Zephyr: the key, by which its API addresses a case
    key: str  # "PROJ-12" or "PROJ-T12"
    title: str = ""  # plain text
    kind: TestKind = "steps"
    steps: tuple[ToolStep, ...] = ()
    script: str = ""  # the definition, unless `kind` is "steps"
    objective: str = ""  # raw markup; only in Zephyr; read-only
    precondition: str = ""  # raw markup; only in Zephyr
    shared_preconditions: tuple[SharedPrecondition, ...] = ()
    covered_issue_ids: tuple[str, ...] = ()  # Jira ids of the stories that the test covers
    labels: tuple[str, ...] = ()
    custom_fields: dict[str, JsonValue] = {}  # only in Zephyr; Xray's are fields of the Jira issue
    required_step_fields: tuple[str, ...] = ()  # custom fields that a new step needs, if the tool reports them
    url: str = ""  # for a browser

    @property
    def project(self) -> str:
        return self.key.rpartition("-")[0]

    @property
    def markup(self) -> Markup:
        return "html" if self.tool == "zephyr-cloud" else "wiki"

    def to_test_case(
        self, issue_keys: Mapping[str, str] | None = None, disclosed_keys: Collection[str] = ()
    ) -> TestCase:
        """Return the test as plain text, with `key` as its id. Raise InputError for markup over the parsers' limits.

        `issue_keys` maps Jira ids to keys, for `verifies`; a covered issue that is not in it is omitted.
        A called test is only named. So is a shared precondition, unless its key is in `disclosed_keys`.
        Each non-blank line of a "gherkin" or "generic" script is one step's action; a "text" script is one step.
        """
        keys = issue_keys or {}
        shared = (item.format_text(item.key in disclosed_keys) for item in self.shared_preconditions)
        precondition = "\n".join(filter(None, (read_markup(self.precondition, self.markup).text, *shared)))
        sources = [self.objective, self.precondition, *(cell for step in self.steps for cell in step.cells)]
        if self.kind == "steps":
            steps = tuple(step.to_step(self.markup) for step in self.steps)
        elif self.kind == "text":
            steps = (Step(read_markup(self.script, self.markup).text),)
            sources.append(self.script)
        else:
            steps = tuple(Step(line.strip()) for line in self.script.split("\n") if line.strip())
        references = (reference for source in sources for reference in read_markup(source, self.markup).references)
        verifies = tuple(keys[id] for id in self.covered_issue_ids if id in keys)
        return TestCase(self.key, self.title, precondition, steps, verifies, tuple(dict.fromkeys(references)))


class CreatedTest(_Record):
    """Identifies a new test, which Xray Cloud may omit from reads for some seconds."""

    id: str
    key: str
    url: str
