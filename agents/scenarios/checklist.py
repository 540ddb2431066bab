"""What a chapter's steps must test, and the check of scenarios against it."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from agents.scenarios.drafts import ScenarioDraft
from agents.scenarios.notation import format_boundary_values
from agents.scenarios.records import Coverage, Scenario
from agents.scenarios.statements import Statement, compile_word_list
from agents.text.limits import find_limits
from agents.text.quantities import find_quantities

_ONLY = compile_word_list("only_words")
_UNCOVERED_REASONS = {"image": "The picture was not read", "code": "Code is not turned into steps"}
PARTIAL_REASON = "Only a part of it is tested"


def list_boundary_texts(statement: Statement) -> list[str]:
    values = (
        value
        for limit in find_limits(statement.text, statement.language)
        for value in format_boundary_values(statement.text, limit, statement.decimal_separator)
    )
    return list(dict.fromkeys(value.text for value in values))


def has_restriction(statement: Statement) -> bool:
    return bool(_ONLY.search(statement.text))


def group_by_statement(drafts: Iterable[ScenarioDraft]) -> defaultdict[Statement, list[ScenarioDraft]]:
    drafts_by_statement = defaultdict(list)
    for draft in drafts:
        for statement in draft.statements:
            drafts_by_statement[statement].append(draft)
    return drafts_by_statement


def find_gaps(statements: Iterable[Statement], drafts: Iterable[ScenarioDraft]) -> dict[Statement, str]:
    """Return what the model's `drafts` leave untested, for each of `statements` that has a gap."""
    drafts_by_statement = group_by_statement(drafts)
    gaps = {statement: _find_gap(statement, drafts_by_statement[statement]) for statement in statements}
    return {statement: gap for statement, gap in gaps.items() if gap}


def _find_gap(statement: Statement, drafts: Sequence[ScenarioDraft]) -> str:
    if not drafts:
        return "No verified step tests it"
    steps = [step for draft in drafts for step in draft.steps if statement in step.statements]
    if has_restriction(statement) and not any(step.is_negative for step in steps):
        return "No step tries the case that it excludes"
    quantities = find_quantities("\n".join(draft.text for draft in drafts), statement.language)
    for limit in find_limits(statement.text, statement.language):
        if limit.value.kind != "number" or limit.value.implied or limit.value.number == 1:
            # A measure has no next value, so any amount up to one step beyond the limit tests that side.
            missing = [
                value
                for value in limit.boundary_values
                if limit.bound
                and limit.value.kind not in ("number", "clock")
                and limit.phrase != "within"
                and not any(_is_near(entry.amount, value.amount, limit.value.amount) for entry in quantities)
            ]
        else:
            numbers = {quantity.number for quantity in quantities}
            missing = [value for value in limit.boundary_values if value.amount not in numbers]
        if missing:
            return f"No step tries {missing[0].text}"
    return ""


def _is_near(amount: float, boundary: float, limit: float) -> bool:
    """Return whether `amount` is `boundary`, or lies between it and `limit`."""
    return (
        abs(amount - boundary) < max(abs(limit - boundary), 1e-9) and (amount - boundary) * (limit - boundary) > -1e-9
    )


def build_coverage(
    statements: Iterable[Statement],
    drafts: Sequence[ScenarioDraft],
    scenarios: Sequence[Scenario],
    gaps: Mapping[Statement, str],
    background: Mapping[Statement, str],
) -> tuple[Coverage, ...]:
    """Return an entry for each statement. `scenarios` is parallel to `drafts`; `background` adds to the known one."""
    ids_by_statement = defaultdict(list)
    for draft, scenario in zip(drafts, scenarios, strict=True):
        for statement in draft.statements:
            ids_by_statement[statement].append(scenario.id)

    def build_entry(statement: Statement) -> Coverage:
        ids = tuple(ids_by_statement[statement])
        if not ids and (reason := statement.background or background.get(statement)):
            return Coverage(statement.quote, statement.origin, "background", reason=reason)
        if ids and statement not in gaps:
            return Coverage(statement.quote, statement.origin, "covered", ids)
        reason = (
            gaps.get(statement) or _UNCOVERED_REASONS.get(statement.block.kind) or _format_default_reason(statement)
        )
        return Coverage(statement.quote, statement.origin, "uncovered", ids, reason)

    return tuple(map(build_entry, statements))


def _format_default_reason(statement: Statement) -> str:
    values = "; ".join(list_boundary_texts(statement))
    return f"Needs a tester or a model{values and f'. Boundary values: {values}'}"
