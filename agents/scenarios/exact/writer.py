"""Writes the exact scenarios of a chapter, section by section."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import groupby

from agents.scenarios.chapters import strip_heading_number
from agents.scenarios.drafts import ScenarioDraft
from agents.scenarios.exact.flows import write_flow_scenarios
from agents.scenarios.exact.gherkin import write_gherkin_scenarios
from agents.scenarios.exact.rules import build_rule_cases
from agents.scenarios.exact.tables import write_table_scenarios
from agents.scenarios.exact.wording import compile_cues, format_sentence, format_template
from agents.scenarios.records import Priority
from agents.scenarios.statements import MARKED_OPEN, PRECONDITION, Statement, compile_word_list

_PRIORITY_COLUMN = compile_word_list("priority_columns")
_HIGH_PRIORITY, _LOW_PRIORITY = compile_word_list("high_priorities"), compile_word_list("low_priorities")


def write_exact_scenarios(sections: Sequence[Sequence[Statement]]) -> list[ScenarioDraft]:
    documents = groupby(filter(None, sections), lambda statements: statements[0].origin.document)
    return [draft for _, document_sections in documents for draft in _write_document(document_sections)]


def _write_document(sections: Iterable[Sequence[Statement]]) -> list[ScenarioDraft]:
    """Preconditions and main flows apply to later `sections`, which must be non-empty and of one document."""
    preconditions_by_path: dict[tuple[str, ...], list[str]] = {}
    main_flows: dict[str, str] = {}  # by use case
    drafts = []
    for statements in sections:
        path = statements[0].context.heading_path
        if texts := [format_sentence(entry.text) for entry in statements if entry.background == PRECONDITION]:
            preconditions_by_path[path[:-1]] = texts
        shared = [text for length in range(len(path)) for text in preconditions_by_path.get(path[:length], [])]
        # A flow without its open line would be a different flow, so the whole draft is dropped.
        section_drafts = [
            draft
            for draft in _write_section([entry for entry in statements if entry.background in ("", MARKED_OPEN)])
            if not any(entry.background for entry in draft.statements)
        ]
        language, chapter = statements[0].language, statements[0].topic.partition(", ")[0]
        if path and compile_cues(language, "alternative_flow").match(strip_heading_number(path[-1])):
            if chapter in main_flows:
                shared.append(format_template(language, "main_flow", flow=main_flows[chapter]))
        elif flows := [draft for draft in section_drafts if draft.statements[0].block.ordered]:
            main_flows.setdefault(chapter, " ".join(f"{step.action} {step.expected}" for step in flows[0].steps))
        drafts += [
            replace(
                draft,
                title=": ".join(filter(None, (statements[0].topic, draft.title))),
                preconditions=(*shared, *draft.preconditions),
                priority=get_stated_priority(draft.statements) or "medium",
            )
            for draft in section_drafts
        ]
    return drafts


def get_stated_priority(statements: Sequence[Statement]) -> Priority | None:
    """Return the highest priority that a priority column gives one of `statements`."""
    cells = [
        cell
        for statement in statements
        for name, cell in zip(statement.block.header, statement.block.cells, strict=False)
        if cell and _PRIORITY_COLUMN.fullmatch(name)
    ]
    if not cells:
        return None
    if any(map(_HIGH_PRIORITY.match, cells)):
        return "high"
    return "low" if all(map(_LOW_PRIORITY.match, cells)) else "medium"


def _write_section(statements: list[Statement]) -> list[ScenarioDraft]:
    drafts: list[ScenarioDraft] = []
    for write_scenarios in (write_gherkin_scenarios, write_flow_scenarios):
        drafts += write_scenarios(statements)
        used_statements = {statement for draft in drafts for statement in draft.statements}
        statements = [statement for statement in statements if statement not in used_statements]
    for (kind, _), group in groupby(statements, lambda statement: (statement.block.kind, statement.block.group)):
        if kind == "row":
            drafts += write_table_scenarios(list(group))
        elif kind in ("sentence", "item"):
            drafts += filter(None, map(_write_rule_scenario, group))
    return sorted(drafts, key=lambda draft: draft.statements[0].context.block_index)


def _write_rule_scenario(statement: Statement) -> ScenarioDraft | None:
    topic = statement.context.list_intro.rstrip(".:") or statement.topic
    cases, is_complete = build_rule_cases(statement.text, statement, topic)
    steps = tuple(case.to_step(statement) for case in cases)
    title = ": ".join(text.rstrip(".:") for text in (statement.context.list_intro, statement.text) if text)
    return ScenarioDraft(title, steps, is_partial=not is_complete) if steps else None
