"""Builds messages about generated test scenarios."""

from collections import Counter

from agents.scenarios.records import Coverage, Origin, Scenario, ScenarioSet
from bot.messages.counts import build_truncated_list, format_count
from connectors.message import (
    Heading,
    Message,
    MessageBlock,
    Table,
    make_bold,
    make_italic,
    make_line,
    make_link,
    make_paragraph,
)

# Keeps the comment short; the workbook has the full list.
MAX_SUMMARY_ITEMS = 8


def build_scenario_summary(scenario_set: ScenarioSet, file_name: str = "") -> Message:
    """Build a summary for a comment, or for the terminal after `file_name` was written."""
    parts: list[MessageBlock] = [
        make_paragraph(make_bold(_format_headline(scenario_set)), " ", format_coverage(scenario_set))
    ]
    if scenario_set.scenarios:
        if file_name:
            parts.append(make_paragraph(f"The steps and their sources are in {file_name}."))
        parts.append(
            build_truncated_list(
                [make_line(f"{scenario.id} {scenario.title}") for scenario in scenario_set.scenarios], MAX_SUMMARY_ITEMS
            )
        )
    if assumptions := [
        make_line(f"{scenario.id}: {scenario.to_confirm}") for scenario in scenario_set.scenarios if scenario.to_confirm
    ]:
        parts += [make_paragraph(make_bold("To confirm")), build_truncated_list(assumptions, MAX_SUMMARY_ITEMS)]
    return (
        *parts,
        *_build_uncovered_parts(scenario_set.uncovered, MAX_SUMMARY_ITEMS),
        *_build_note_parts(scenario_set),
    )


def build_scenario_message(scenario_set: ScenarioSet) -> Message:
    """Build the full listing: every step with its source."""
    scenarios = (part for scenario in scenario_set.scenarios for part in _build_scenario_parts(scenario))
    totals = make_paragraph(make_bold(_format_headline(scenario_set)), " ", format_coverage(scenario_set))
    return (
        *scenarios,
        totals,
        *_build_uncovered_parts(scenario_set.uncovered, len(scenario_set.uncovered)),
        *_build_note_parts(scenario_set),
    )


def format_coverage(scenario_set: ScenarioSet) -> str:
    counts = Counter(entry.status for entry in scenario_set.coverage)
    testable = counts["covered"] + counts["uncovered"]
    covered = f"Covered: {counts['covered']} of {format_count(testable, 'testable statement')}." if testable else ""
    return f"{covered} Left out as background: {counts['background']}.".strip() if counts["background"] else covered


def format_origin(origin: Origin) -> str:
    document = origin.document if origin.is_ticket else origin.title or origin.document
    version = f"version {origin.version}" if origin.version else ""
    return ", ".join(dict.fromkeys(filter(None, (document, origin.section, version))))


def _format_headline(scenario_set: ScenarioSet) -> str:
    subject = f" for {scenario_set.title}" if scenario_set.title else ""
    if not scenario_set.scenarios:
        return f"No test scenarios{subject}."
    steps = sum(len(scenario.steps) for scenario in scenario_set.scenarios)
    return f"{format_count(len(scenario_set.scenarios), 'test scenario')} with {format_count(steps, 'step')}{subject}."


def _build_scenario_parts(scenario: Scenario) -> list[MessageBlock]:
    parts: list[MessageBlock] = [Heading(f"{scenario.id} {scenario.title}")]
    parts.append(make_paragraph(make_bold("Priority: "), scenario.priority))
    if scenario.to_confirm:
        parts.append(make_paragraph(make_bold("To confirm: "), scenario.to_confirm))
    if scenario.preconditions:
        parts.append(make_paragraph(make_bold("Preconditions: "), " ".join(scenario.preconditions)))
    rows = tuple(
        (make_line(str(number)), make_line(step.action), make_line(step.data), make_line(step.expected))
        for number, step in enumerate(scenario.steps, 1)
    )
    parts.append(Table(("#", "Action", "Data", "Expected result"), rows))
    step_numbers_by_source: dict[tuple[str, Origin], list[str]] = {}
    for number, step in enumerate(scenario.steps, 1):
        step_numbers_by_source.setdefault((step.source, step.origin), []).append(str(number))
    for (source, origin), step_numbers in step_numbers_by_source.items():
        label = "Source" if len(step_numbers_by_source) == 1 else f"Source of {', '.join(step_numbers)}"
        parts.append(
            make_paragraph(f"{label}: ", make_italic(source), " (", make_link(format_origin(origin), origin.url), ")")
        )
    return parts


def _build_uncovered_parts(uncovered: tuple[Coverage, ...], limit: int) -> list[MessageBlock]:
    if not uncovered:
        return []
    lines = [make_line(make_italic(entry.text), f" ({entry.reason})") for entry in uncovered]
    return [make_paragraph(make_bold("Not covered")), build_truncated_list(lines, limit)]


def _build_note_parts(scenario_set: ScenarioSet) -> list[MessageBlock]:
    return [make_paragraph(make_italic(note)) for note in scenario_set.notes]
