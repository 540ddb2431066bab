"""The model writes a batch's scenarios. Code checks them against the checklist, and the verifier against the text."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from pydantic import BaseModel

from agents.scenarios.batches import Batch
from agents.scenarios.checklist import find_gaps, list_boundary_texts
from agents.scenarios.drafts import ScenarioDraft, StepDraft
from agents.scenarios.exact.writer import get_stated_priority
from agents.scenarios.records import Priority
from agents.scenarios.statements import Statement, is_binding
from agents.text.quantities import find_quantities
from agents.verification import DeclaredQuantity, Draft, Verification, find_invented_facts, verify_items
from config.prompts import fence_untrusted_text
from connectors.models.language_model import LanguageModel, ModelResponseError, ReplySchema

MODEL_BACKGROUND = "States no behaviour, according to the model"
UNSPECIFIED_ASSUMPTION = "It expects something that the text does not state."


class WrittenStep(BaseModel):
    action: str
    data: str
    expected: str
    statements: list[int]
    negative: bool


class WrittenScenario(BaseModel):
    title: str
    priority: Priority
    preconditions: list[str]
    steps: list[WrittenStep]
    quantities: list[DeclaredQuantity]


class WrittenScenarios(ReplySchema):
    scenarios: list[WrittenScenario]
    untestable: list[int]


@dataclass
class BatchResult:
    drafts: list[ScenarioDraft] = field(default_factory=list)
    gaps: dict[Statement, str] = field(default_factory=dict)
    background: dict[Statement, str] = field(default_factory=dict)
    rejected_count: int = 0
    decided: set[Statement] = field(default_factory=set)  # the model tested these, or chose not to


def write_batch(batch: Batch, model: LanguageModel) -> BatchResult:
    """Write and verify scenarios. A second call repairs the rejected ones and fills the gaps. Raises ModelError."""
    result = BatchResult()
    specification = fence_untrusted_text("specification", batch.format_text(is_numbered=True))
    quantities = model.prompts.render("verification/quantities")
    instructions = model.prompts.render("scenarios/write", specification=specification, quantities=quantities)
    rejected = _write_and_verify(instructions, batch, model, result)
    if result.gaps or rejected:
        repair_prompt = _build_repair_prompt(instructions, batch, rejected, result, model)
        with suppress(ModelResponseError):  # an unusable second reply leaves the verified scenarios and the gaps
            rejected = _write_and_verify(repair_prompt, batch, model, result)
    result.rejected_count = len(rejected)
    if result.drafts:  # an empty or wholly rejected reply decides only what it calls untestable
        result.decided.update(batch.checklist)
    return result


def _write_and_verify(
    prompt: str, batch: Batch, model: LanguageModel, result: BatchResult
) -> list[Verification[WrittenScenario]]:
    """Add the accepted parts of the reply to `result`, and return the rejected scenarios."""
    reply = model.ask(prompt, WrittenScenarios, purpose="scenarios").value
    source = batch.format_text(is_numbered=False)
    boundary_texts = [text for statement in batch.checklist for text in list_boundary_texts(statement)]
    result.decided.update(_get_statements(batch, reply.untestable))
    # A statement with an obligation or a limit is never background, whatever the model says.
    untestable = [entry for entry in _get_statements(batch, reply.untestable) if not is_binding(entry.text)]

    def create_draft(item: WrittenScenario | Statement) -> Draft:
        if isinstance(item, Statement):
            return Draft(model.prompts.render("scenarios/untestable", statement=item.text), (source,))
        draft = _convert_scenario(item, batch)
        # Weekdays and words such as "daily" are left to the verifier; writers do not take them for values.
        words = [
            DeclaredQuantity(text=quantity.text, kind="example")
            for quantity in find_quantities(draft.text)
            if quantity.implied or quantity.kind == "weekday"
        ]
        invented = find_invented_facts(draft.text, [source, *boundary_texts], [*item.quantities, *words])
        return Draft(_format_scenario(draft), (source,), (*_find_structure_problems(draft), *invented))

    items: list[WrittenScenario | Statement] = [*reply.scenarios, *untestable]
    rejected = []
    for verification in verify_items(
        model, items, create_draft, requirement=model.prompts.render("scenarios/requirement")
    ):
        item, reason = verification.item, verification.reason
        if isinstance(item, Statement):
            if verification.status == "supported":
                result.background[item] = MODEL_BACKGROUND
        elif not verification.is_accepted:
            rejected.append(Verification(item, verification.status, reason))
        else:
            draft = _convert_scenario(item, batch)
            if verification.status == "assumption":
                is_safe = reason and not find_invented_facts(reason, [source, draft.text])
                draft = replace(draft, to_confirm=reason if is_safe else UNSPECIFIED_ASSUMPTION)
            if all(draft.steps != other.steps for other in result.drafts):
                result.drafts.append(draft)
    result.gaps = find_gaps((entry for entry in batch.checklist if entry not in result.background), result.drafts)
    return rejected


def _build_repair_prompt(
    instructions: str,
    batch: Batch,
    rejected: Sequence[Verification[WrittenScenario]],
    result: BatchResult,
    model: LanguageModel,
) -> str:
    problems = [f"[{batch.checklist.index(statement) + 1}]: {gap}" for statement, gap in result.gaps.items()]
    problems += [f"Rejected, “{entry.item.title}”: {entry.reason}" for entry in rejected]
    problems += [f"Accepted, “{draft.title}”" for draft in result.drafts]
    repair = model.prompts.render("scenarios/repair", findings=fence_untrusted_text("findings", "\n".join(problems)))
    return f"{instructions}\n\n{repair}"


def _get_statements(batch: Batch, numbers: Sequence[int]) -> tuple[Statement, ...]:
    return tuple(batch.checklist[number - 1] for number in dict.fromkeys(numbers) if 0 < number <= len(batch.checklist))


def _convert_scenario(scenario: WrittenScenario, batch: Batch) -> ScenarioDraft:
    steps = tuple(
        StepDraft(
            step.action.strip(),
            step.data.strip(),
            step.expected.strip(),
            _get_statements(batch, step.statements),
            step.negative,
        )
        for step in scenario.steps
    )
    draft = ScenarioDraft(scenario.title.strip(), steps, tuple(filter(None, map(str.strip, scenario.preconditions))))
    return replace(draft, priority=get_stated_priority(draft.statements) or scenario.priority)


def _find_structure_problems(draft: ScenarioDraft) -> list[str]:
    is_complete = (
        draft.title and draft.steps and all(step.action and step.expected and step.statements for step in draft.steps)
    )
    return (
        [] if is_complete else ["it needs a title, and each step an action, an expected result and a statement number"]
    )


def _format_scenario(draft: ScenarioDraft) -> str:
    lines = [f"Test: {draft.title}", *(f"Precondition: {text}" for text in draft.preconditions)]
    for step in draft.steps:
        lines.append(f"- Action: {step.action}{step.data and f' Data: {step.data}'} Expected: {step.expected}")
    lines += [f"Covers: {statement.text}" for statement in draft.statements]
    return "\n".join(lines)
