"""Parses a test's precondition and steps from free text without dropping any words."""

import re
from dataclasses import dataclass, field

from connectors.files.columns import TEST_SCHEMA
from connectors.records import Step
from connectors.test_management.xray_steps import parse_steps_json

_LABEL = re.compile(
    r"(?:(?P<precondition>pre-?conditions?|prerequisites?|background)"
    r"|(?P<action>(?:test )?steps(?: to \w+)?|(?:test )?procedure|actions?|step)"
    r"|(?P<data>(?:test )?data|inputs?)"
    r"|(?P<expected>expected(?: results?| outcomes?| behaviou?r)?|results?))\s*(?::\s*|$)",
    re.IGNORECASE,
)
_INLINE_LABEL = re.compile(
    r"(?<!\w)(?=(?:(?i:expected(?: results?)?|test data)|(?<!Test )(?:Data|Steps)|Pre-?conditions?):)"
)
_GHERKIN = re.compile(r"(given|when|then|and|but)\b", re.IGNORECASE)
_GHERKIN_PARTS = {"given": "precondition", "when": "action", "then": "expected"}
_NUMBER = re.compile(r"(?:step\s*(\d{1,3})\s*[.):-]?|(\d{1,3})[.)])(?:\s+|$|(?=[^\W\d]))", re.IGNORECASE)
_QUOTED_ITEM = re.compile(r'^ *(\d+(?:\.\d+)*)\.? "(.*?)(?:"(?=\s*\Z|\s*\n *[\d.]+ ")|\Z)', re.MULTILINE | re.DOTALL)
_BULLET = re.compile(r"[-*•]\s+")
_ARROW = re.compile(r"\s(?:->|=>|→)\s")


@dataclass(slots=True)
class ParsedScript:
    """The lines of a test's text, grouped by role."""

    introduction: list[str] = field(default_factory=list)
    precondition: list[str] = field(default_factory=list)
    step_parts: list[dict[str, list[str]]] = field(default_factory=list)

    @property
    def steps(self) -> tuple[Step, ...]:
        return tuple(Step(**{part: "\n".join(lines) for part, lines in parts.items()}) for parts in self.step_parts)

    def add_line(self, part: str, text: str, starts_step: bool = False) -> None:
        if part == "introduction":
            self.introduction.append(text)
        elif part == "precondition":
            self.precondition.append(text)
        else:
            if starts_step or not self.step_parts or (part == "action" and "expected" in self.step_parts[-1]):
                self.step_parts.append({})
            self.step_parts[-1].setdefault(part, []).append(text)


def parse_script(text: str) -> ParsedScript:
    """Parse numbered steps, labels such as "Expected:", or Given/When/Then. Unstructured `text` is one step."""
    lines = [piece.strip() for line in text.split("\n") for piece in _INLINE_LABEL.split(line) if piece.strip()]
    script = _parse_gherkin(lines) or _parse_labelled_script(lines)
    if script.introduction and not (script.step_parts and "action" in script.step_parts[0]):
        script.step_parts[:1] = [{"action": script.introduction, **(script.step_parts[0] if script.step_parts else {})}]
        script.introduction = []
    return script


def parse_step_cells(action: str, data: str, expected: str) -> tuple[Step, ...]:
    """Parse the steps of a single-row test, whose cells may each contain a numbered list."""
    if json_steps := parse_steps_json(action, TEST_SCHEMA.locate_columns):
        return (*json_steps, Step("", data, expected)) if data or expected else json_steps
    actions = _parse_numbered_list(action)
    if len(actions) < 2 or 1 not in actions:
        return (Step(action, data, expected),)
    if not data and not expected:
        script = parse_script(action)
        if not script.precondition:
            return script.steps
    inputs, results = _parse_numbered_list(data), _parse_numbered_list(expected)
    if not inputs or inputs.keys() - actions.keys():
        inputs = {1: data}
    if not results or results.keys() - actions.keys():
        results = {max(actions): expected}
    return tuple(Step(text, inputs.get(number, ""), results.get(number, "")) for number, text in actions.items())


def parse_quoted_steps(action: str, data: str, expected: str) -> tuple[Step, ...]:
    """Parse Qase's cells, in which each item is `1. "text"`. Return no steps if a cell has any other text."""
    if any(_QUOTED_ITEM.sub("", cell).strip() for cell in (action, data, expected)):
        return ()
    columns = [dict(_QUOTED_ITEM.findall(cell)) for cell in (action, data, expected)]
    numbers = dict.fromkeys(number for items in columns for number in items)
    return tuple(Step(*(items.get(number, "").strip() for items in columns)) for number in numbers)


def _parse_numbered_list(cell: str) -> dict[int, str]:
    """Return the items of an ascending numbered list by number; empty unless `cell` starts with one."""
    items: dict[int, list[str]] = {}
    last_number = 0
    for line in cell.split("\n"):
        marker = _NUMBER.match(line)
        if marker and (number := int(marker[1] or marker[2])) > last_number:
            items[number], last_number = [line[marker.end() :]], number
        elif items:
            items[last_number].append(line)
        else:
            return {}
    return {number: "\n".join(lines).strip() for number, lines in items.items()}


def _parse_labelled_script(lines: list[str]) -> ParsedScript:
    script = ParsedScript()
    part, in_results_list = "introduction", False
    for line in lines:
        if label := _LABEL.match(line):
            part, line = str(label.lastgroup), line[label.end() :]
            in_results_list = part == "expected" and not line
        number, bullet = _NUMBER.match(line), _BULLET.match(line)
        step_number = int(number[1] or number[2]) if number else 0
        if number and in_results_list and 0 < step_number <= len(script.step_parts):
            script.step_parts[step_number - 1].setdefault("expected", []).append(line[number.end() :])
        elif number and not (part == "precondition" and (step_number > 1 or not script.precondition)):
            part, in_results_list = "action", False
            _start_step(script, line[number.end() :])
        elif bullet and part == "action":
            _start_step(script, line[bullet.end() :])
        elif line:
            script.add_line(part, line[bullet.end() :] if bullet and part != "introduction" else line)
    return script


def _start_step(script: ParsedScript, text: str) -> None:
    action, *result = _ARROW.split(text)
    if len(result) == 1:  # multiple arrows denote a menu path
        script.add_line("action", action, starts_step=True)
        script.add_line("expected", result[0])
    elif text:
        script.add_line("action", text, starts_step=True)
    else:
        script.step_parts.append({})


def _parse_gherkin(lines: list[str]) -> ParsedScript | None:
    """Parse Given/When/Then `lines`, keeping the keywords for readability; return None for other text."""
    lines = [line[bullet.end() :] if (bullet := _BULLET.match(line)) else line for line in lines]
    keywords = [match[1].lower() if (match := _GHERKIN.match(line)) else "" for line in lines]
    if "then" not in keywords or not {"given", "when"} & set(keywords) or any(map(_NUMBER.match, lines)):
        return None
    script, part = ParsedScript(), "introduction"
    for keyword, line in zip(keywords, lines, strict=True):
        part = _GHERKIN_PARTS.get(keyword, part)
        if script.step_parts and (part == "precondition" or line.lower().startswith("scenario")):
            part = "action"  # the setup of a subsequent scenario
        script.add_line(part, line)
    return script
