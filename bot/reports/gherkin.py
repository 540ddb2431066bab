"""Formats scenarios as a Gherkin feature file."""

from collections.abc import Iterator

from agents.scenarios.records import Scenario, ScenarioSet
from bot.messages.scenarios import format_coverage, format_origin


def format_feature(scenario_set: ScenarioSet) -> str:
    """Return one feature with English keywords. Sources, gaps and notes are comments."""
    lines = [f"@{scenario_set.story}"] if scenario_set.story else []
    lines.append(f"Feature: {_join_lines(scenario_set.title) or 'Test scenarios'}")
    for scenario in scenario_set.scenarios:
        lines += ["", *_iter_scenario_lines(scenario)]
    gaps = (f"Not covered: {entry.text} ({entry.reason})" for entry in scenario_set.uncovered)
    comments = filter(None, (format_coverage(scenario_set), *gaps, *scenario_set.notes))
    return "\n".join((*lines, "", *(f"  # {_join_lines(comment)}" for comment in comments))).rstrip() + "\n"


def _iter_scenario_lines(scenario: Scenario) -> Iterator[str]:
    for source, origin in dict.fromkeys((step.source, step.origin) for step in scenario.steps):
        yield f"  # Source: {_join_lines(f'{source} ({format_origin(origin)})')}"
    if scenario.to_confirm:
        yield f"  # To confirm: {_join_lines(scenario.to_confirm)}"
    yield f"  @{scenario.id} @priority-{scenario.priority}{' @to-confirm' if scenario.to_confirm else ''}"
    yield f"  Scenario: {_join_lines(scenario.title)}"
    for index, precondition in enumerate(scenario.preconditions):
        yield f"    {'And' if index else 'Given'} {_join_lines(precondition)}"
    for step in scenario.steps:
        data = f" ({step.data})" if step.data not in step.action else ""
        yield f"    When {_join_lines(step.action + data)}"
        yield f"    Then {_join_lines(step.expected)}"


def _join_lines(text: str) -> str:
    """Return `text` in one line, because a line break would start a Gherkin keyword."""
    return " ".join(text.split())
