"""Scenarios from Given, When and Then. An outline gives one scenario for each row of its examples."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from agents.scenarios.drafts import ScenarioDraft, StepDraft
from agents.scenarios.exact.wording import compile_cues, format_sentence, format_template
from agents.scenarios.statements import Statement

_KEYWORDS = ("given", "when", "then")
_PARAMETER = re.compile(r"<([^<>\s][^<>]*)>")


@dataclass(frozen=True, slots=True)
class _Clause:
    keyword: str
    text: str
    statement: Statement


@dataclass
class _Outline:
    title: str = ""
    is_background: bool = False
    clauses: list[_Clause] = field(default_factory=list)
    labels: list[Statement] = field(default_factory=list)  # the title and "Examples:"
    examples: list[tuple[dict[str, str], Statement]] = field(default_factory=list)


def write_gherkin_scenarios(statements: Sequence[Statement]) -> list[ScenarioDraft]:
    drafts = []
    background: list[_Clause] = []
    for outline in _parse_outlines(statements):
        if outline.is_background:
            background = outline.clauses
            continue
        outline.clauses[:0] = background
        parameters = {name for clause in outline.clauses for name in _PARAMETER.findall(clause.text)}
        if not parameters:
            drafts.append(_build_draft(outline, {}, ()))
        else:
            drafts += [
                _build_draft(outline, values, (row,)) for values, row in outline.examples if parameters <= values.keys()
            ]
    return [draft for draft in drafts if draft.steps]


def _iter_lines(statements: Sequence[Statement]) -> Iterator[tuple[str, dict[str, str], Statement]]:
    """Yield (text, cells by column name, statement) for each line. A code block has several."""
    for statement in statements:
        block = statement.block
        if block.kind == "row":
            yield "", dict(zip(block.header, block.cells, strict=False)), statement
            continue
        header: list[str] = []
        for line in filter(None, map(str.strip, statement.text.splitlines())):
            cells = [cell.strip() for cell in line.strip("|").split("|")] if line.startswith("|") else []
            if not cells:
                yield line, {}, statement
            elif header:
                yield "", dict(zip(header, cells, strict=False)), statement
            header = cells and (header or cells)


def _parse_outlines(statements: Sequence[Statement]) -> list[_Outline]:
    outlines = [_Outline()]
    for line, cells, statement in _iter_lines(statements):
        current, language = outlines[-1], statement.language
        label, colon, title = line.partition(":")
        last_keyword = current.clauses[-1].keyword if current.clauses else ""
        if not line:
            current.examples.append((cells, statement))
        elif compile_cues(language, "examples").fullmatch(label):
            current.labels.append(statement)
        elif colon and compile_cues(language, "background").fullmatch(label):
            outlines.append(_Outline(is_background=True))
        elif colon and compile_cues(language, "scenario").fullmatch(label):
            outlines.append(_Outline(title.strip(), labels=[statement]))
        elif clauses := _split_clauses(line, last_keyword, statement):
            is_complete_line = len(clauses) > 1 and not compile_cues(language, "and").match(line)
            starts_scenario = clauses[0].keyword == "given" or is_complete_line
            if last_keyword == "then" and starts_scenario:
                outlines.append(_Outline())
            outlines[-1].clauses += clauses
        elif current.clauses:
            outlines.append(_Outline())
    return outlines


def _split_clauses(line: str, last_keyword: str, statement: Statement) -> list[_Clause]:
    language = statement.language
    keyword, start = next(
        ((name, match.end()) for name in (*_KEYWORDS, "and") if (match := compile_cues(language, name).match(line))),
        ("", 0),
    )
    if not keyword or (keyword in ("and", "then") and not last_keyword):
        return []
    keyword = last_keyword if keyword == "and" else keyword
    clauses = []
    # Only a later keyword splits a line, so "Then a warning appears when …" stays whole.
    for next_keyword in _KEYWORDS[_KEYWORDS.index(keyword) + 1 :]:
        if match := compile_cues(language, next_keyword).search(line, start):
            clauses.append(_Clause(keyword, line[start : match.start()], statement))
            keyword, start = next_keyword, match.end()
    clauses.append(_Clause(keyword, line[start:], statement))
    # "When it rains, the dome closes." is a whole rule, not the start of a scenario.
    is_rule = len(clauses) == 1 and keyword == "when" and not last_keyword and ", " in line and line.endswith(".")
    return [] if is_rule else [clause for clause in clauses if any(map(str.isalnum, clause.text))]


def _build_draft(outline: _Outline, values: dict[str, str], rows: tuple[Statement, ...]) -> ScenarioDraft:
    def format_clauses(clauses: Sequence[_Clause]) -> list[str]:
        return [format_sentence(_PARAMETER.sub(lambda match: values[match[1]], clause.text)) for clause in clauses]

    givens = [clause for clause in outline.clauses if clause.keyword == "given"]
    pairs: list[tuple[list[_Clause], list[_Clause]]] = []
    for clause in (clause for clause in outline.clauses if clause.keyword != "given"):
        if not pairs or (clause.keyword == "when" and pairs[-1][1]):
            pairs.append(([], []))
        pairs[-1][clause.keyword == "then"].append(clause)
    data = "; ".join(f"{name}: {value}" for name, value in values.items())
    steps = []
    for actions, results in pairs:
        if results and (actions or givens):
            cited = (*(clause.statement for clause in (*results, *actions, *givens)), *outline.labels, *rows)
            action = " ".join(format_clauses(actions)) or format_template(
                results[0].statement.language, "set_up", case=" ".join(format_clauses(givens))
            )
            steps.append(StepDraft(action, data, " ".join(format_clauses(results)), tuple(dict.fromkeys(cited))))
    title = outline.title or (steps[0].expected.rstrip(".") if steps else "")
    title = _PARAMETER.sub(lambda match: values.get(match[1], match[0]), title)
    return ScenarioDraft(f"{title} ({data})" if data else title, tuple(steps), tuple(format_clauses(givens)))
