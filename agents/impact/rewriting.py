"""The model rewrites the affected items and drafts new tests. `proposal_checks` verifies what it writes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from pydantic import BaseModel

from agents.diff import Change
from agents.impact.context import ImpactContext, format_change
from agents.impact.findings import Finding, NewTest
from agents.impact.item_fields import ItemField, list_fields
from agents.verification import DeclaredQuantity
from config.prompts import fence_untrusted_text
from connectors.models.language_model import LanguageModel, ReplySchema, count_tokens
from connectors.records import Step, TestCase, Ticket

CONTEXT_DISTANCES = (6, 2, 0)  # the first that fits a quarter of the prompt is used
MAX_TASKS_PER_CALL = 12


class LineText(BaseModel):
    line: int
    text: str


class NewLine(BaseModel):
    after_line: int
    text: str


class StepText(BaseModel):
    action: str
    data: str
    expected: str


class ItemRewrite(BaseModel):
    item: int
    why: str
    lines: list[LineText]
    new_lines: list[NewLine] = []
    new_steps: list[StepText] = []
    obsolete: bool = False
    quantities: list[DeclaredQuantity] = []


class TestDraft(BaseModel):
    __test__ = False  # not a pytest class

    request: int
    template: int = 0
    title: str
    precondition: str
    steps: list[StepText]
    quantities: list[DeclaredQuantity] = []


class ImpactRewrites(ReplySchema):
    items: list[ItemRewrite]
    new_tests: list[TestDraft]


@dataclass(frozen=True, slots=True)
class TestRequest:
    """Asks for one test for `change`, or for one like each of `templates`."""

    __test__ = False

    change: Change
    why: str
    templates: tuple[TestCase, ...] = ()
    conventions: tuple[str, ...] = ()  # texts of the coverage rules that apply


@dataclass(frozen=True, slots=True)
class WritingTask:
    subject: Finding | TestRequest
    rejection: str = ""  # why the previous attempt failed

    @property
    def changes(self) -> list[Change]:
        subject = self.subject
        return [cause.change for cause in subject.causes] if isinstance(subject, Finding) else [subject.change]


@dataclass(frozen=True, slots=True)
class WrittenProposal:
    task: WritingTask
    result: Finding | NewTest
    why: str = ""
    quantities: tuple[DeclaredQuantity, ...] = ()


def describe_change(model: LanguageModel, context: ImpactContext, change: Change) -> str:
    texts = [format_change(context, change, distance) for distance in CONTEXT_DISTANCES]
    return next((text for text in texts if count_tokens(text) <= model.max_prompt_tokens // 4), texts[-1])


def write_proposals(
    model: LanguageModel, context: ImpactContext, tasks: Sequence[WritingTask]
) -> list[WrittenProposal]:
    """Return the unverified proposals. A task that exceeds the window, or that the model skips, has none."""
    batches: list[list[WritingTask]] = []

    def fits_window(batch: list[WritingTask]) -> bool:
        prompt = _render_prompt(model, context, batch)
        return len(batch) <= MAX_TASKS_PER_CALL and count_tokens(prompt) <= model.max_prompt_tokens

    for task in tasks:
        if batches and fits_window([*batches[-1], task]):
            batches[-1].append(task)
        elif fits_window([task]):
            batches.append([task])
    results = model.map(lambda batch: _request_proposals(model, context, batch), batches)
    return [proposal for proposals in results for proposal in proposals]


def _request_proposals(model: LanguageModel, context: ImpactContext, tasks: list[WritingTask]) -> list[WrittenProposal]:
    reply = model.ask(_render_prompt(model, context, tasks), ImpactRewrites, purpose="impact wording").value
    rewrites = {rewrite.item: rewrite for rewrite in reply.items}
    proposals = []
    for number, task in enumerate(tasks, 1):
        if isinstance(task.subject, TestRequest):
            drafts = {draft.template: draft for draft in reply.new_tests if draft.request == number and draft.steps}
            proposals += [
                WrittenProposal(task, _convert_draft(task.subject, draft), "", tuple(draft.quantities))
                for draft in list(drafts.values())[: len(task.subject.templates) or 1]
            ]
        elif rewrite := rewrites.get(number):
            finding = _convert_rewrite(task.subject, rewrite)
            proposals.append(WrittenProposal(task, finding, rewrite.why.strip(), tuple(rewrite.quantities)))
    return proposals


def _convert_rewrite(finding: Finding, rewrite: ItemRewrite) -> Finding:
    fields = dict(enumerate(list_fields(finding.item), 1))
    is_ticket = isinstance(finding.item, Ticket)
    if rewrite.obsolete and not is_ticket:
        return replace(finding, is_obsolete=True)
    wording = {
        fields[entry.line]: entry.text.strip()
        for entry in rewrite.lines
        if entry.line in fields and entry.text.strip() != fields[entry.line].text
    }
    insertions: dict[ItemField, tuple[str, ...]] = {}
    for entry in rewrite.new_lines:
        if is_ticket and (anchor := fields.get(entry.after_line)) and anchor.name != "title" and entry.text.strip():
            insertions[anchor] = (*insertions.get(anchor, ()), entry.text.strip())
    new_steps = () if is_ticket else _convert_steps(rewrite.new_steps)
    return replace(finding, wording=wording, insertions=insertions, new_steps=new_steps)


def _convert_draft(request: TestRequest, draft: TestDraft) -> NewTest:
    test = TestCase("", draft.title.strip(), draft.precondition.strip(), _convert_steps(draft.steps))
    template = dict(enumerate(request.templates, 1)).get(draft.template)
    return NewTest(request.change, test, request.why, template.id if template else "", by_model=True)


def _convert_steps(steps: Sequence[StepText]) -> tuple[Step, ...]:
    return tuple(Step(step.action.strip(), step.data.strip(), step.expected.strip()) for step in steps)


def _render_prompt(model: LanguageModel, context: ImpactContext, tasks: Sequence[WritingTask]) -> str:
    changes = dict.fromkeys(change for task in tasks for change in task.changes)
    change_numbers = {change: number for number, change in enumerate(changes, 1)}
    items: list[str] = []
    requests: list[str] = []
    for number, task in enumerate(tasks, 1):
        numbers = ", ".join(str(change_numbers[change]) for change in task.changes)
        if isinstance(subject := task.subject, Finding):
            kind = "ticket" if isinstance(subject.item, Ticket) else "test"
            parts = [f"Item {number}, for change {numbers}", fence_untrusted_text(kind, _format_lines(subject.item))]
        else:
            parts = [f"Request {number}, for change {numbers}"]
            parts += [fence_untrusted_text("convention", text) for text in subject.conventions]
            parts += [
                f"Template {index}\n{fence_untrusted_text('test', _format_lines(template))}"
                for index, template in enumerate(subject.templates, 1)
            ]
        if task.rejection:
            parts.append(model.prompts.render("impact/repair", reason=fence_untrusted_text("reason", task.rejection)))
        (items if isinstance(subject, Finding) else requests).append("\n".join(parts))
    return model.prompts.render(
        "impact/rewrite",
        changes="\n".join(
            f"Change {number}\n{fence_untrusted_text('change', describe_change(model, context, change))}"
            for change, number in change_numbers.items()
        ),
        items="\n".join(items),
        requests="\n".join(requests),
        quantities=model.prompts.render("verification/quantities"),
    )


def _format_lines(item: Ticket | TestCase) -> str:
    return "\n".join(
        f"{number} ({f'step {entry.index + 1} ' * bool(entry.step_text)}{entry.name}) {entry.text}"
        for number, entry in enumerate(list_fields(item), 1)
    )
