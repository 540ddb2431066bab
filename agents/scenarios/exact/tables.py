"""Scenarios from tables: a table of steps, each cell of a permission matrix, and rows with an input and its outcome."""

from collections.abc import Sequence
from itertools import groupby

from agents.scenarios.drafts import ScenarioDraft
from agents.scenarios.exact.forms import format_result
from agents.scenarios.exact.ranges import RangeEdge, find_range_edges
from agents.scenarios.exact.rules import build_rule_cases
from agents.scenarios.exact.wording import Case, format_sentence, format_template
from agents.scenarios.notation import format_boundary_value, format_boundary_values
from agents.scenarios.statements import Statement, compile_word_list
from agents.text.boundary_values import build_boundary_values
from agents.text.limits import find_limits
from agents.text.quantities import find_quantities

MAX_VALUE_WORDS = 6  # a longer cell is prose

_YES, _NO = compile_word_list("yes_cells"), compile_word_list("no_cells")
_ROLE_COLUMN, _FUNCTION_COLUMN = compile_word_list("role_columns"), compile_word_list("function_columns")
_INPUT_COLUMN, _OUTCOME_COLUMN = compile_word_list("input_columns"), compile_word_list("outcome_columns")
_REMARK_COLUMN, _PROSE_COLUMN = compile_word_list("remark_columns"), compile_word_list("prose_columns")
_MAXIMUM_COLUMN, _MINIMUM_COLUMN = compile_word_list("maximum_columns"), compile_word_list("minimum_columns")
_ACTION_COLUMN, _RESPONSE_COLUMN = compile_word_list("action_columns"), compile_word_list("response_columns")
_EMPTY_CELLS = ("", "-", "–", "—", "n/a")


def write_table_scenarios(rows: Sequence[Statement]) -> list[ScenarioDraft]:
    """Return one scenario for each of `rows`, which belong to one table, that has an exact case."""
    header = rows[0].block.header
    if not header or any(row.block.header != header for row in rows):
        return []
    if drafts := _write_step_table(rows):
        return drafts
    has_requirements = any(row.context.label for row in rows) or any(map(_PROSE_COLUMN.fullmatch, header))
    columns = _list_content_columns(header)
    if _is_permission_matrix(rows):
        results = [_build_permission_cases(row) for row in rows]
    elif not has_requirements and _is_value_table(rows, columns):
        edges = find_range_edges(rows, _list_input_columns(header, columns))
        results = [_build_value_cases(row, edges[row], columns) for row in rows]
    else:
        results = [_build_prose_cases(row, columns) for row in rows]
    return [
        ScenarioDraft(
            _get_row_name(row),
            tuple(case.to_step(row) for case in cases),
            is_partial=not is_complete,
        )
        for row, (cases, is_complete) in zip(rows, results, strict=True)
        if cases
    ]


def list_overlap_notes(statements: Sequence[Statement]) -> list[str]:
    """Return a note for each pair of rows, among the `statements` of one section, whose ranges share a value."""
    notes: dict[frozenset[str], str] = {}
    testable_rows = (entry for entry in statements if entry.block.header and not entry.background)
    for (_, header), group in groupby(testable_rows, lambda row: (row.block.group, row.block.header)):
        inputs = _list_input_columns(header, _list_content_columns(header))
        for row, edges in find_range_edges(list(group), inputs).items():
            for edge in edges:
                cell, other_cell = row.block.cells[edge.column_index], edge.overlapping_cell
                if other_cell and other_cell != cell:
                    notes.setdefault(
                        frozenset((cell, other_cell)),
                        f"The ranges “{cell}” and “{other_cell}” overlap: the table has two rows for {edge.text}.",
                    )
    return list(notes.values())


def _write_step_table(rows: Sequence[Statement]) -> list[ScenarioDraft]:
    """Return the scenarios of a table of actions and responses: one if its rows are numbered, or else one a row."""
    *other_names, action_name, response_name = ("", *rows[0].block.header)
    # Another column, such as a role or a state, would be a precondition that the steps lack.
    is_numbered = len(other_names) == 2 and all(row.block.cells[0].rstrip(".").isdigit() for row in rows)
    has_columns = _ACTION_COLUMN.fullmatch(action_name) and _RESPONSE_COLUMN.fullmatch(response_name)
    if not has_columns or not (is_numbered or len(other_names) == 1):
        return []
    steps = []
    for row in rows:
        action, response = row.block.cells[-2:]
        if {action, response}.isdisjoint(_EMPTY_CELLS):
            steps.append(Case(format_sentence(action), "", format_sentence(response)).to_step(row))
        elif is_numbered:
            break  # later steps depend on this one
    groups = [steps] if is_numbered else [[step] for step in steps]
    return [ScenarioDraft(group[0].action.rstrip("."), tuple(group)) for group in groups if group]


def _get_row_name(row: Statement) -> str:
    cells = row.block.cells
    has_title = row.context.label and len(cells[1].split()) <= MAX_VALUE_WORDS and not find_limits(cells[1])
    return cells[1] if has_title else row.context.row_key


def _is_boolean(cell: str) -> bool:
    return bool(_YES.fullmatch(cell) or _NO.fullmatch(cell))


def _is_permission_matrix(rows: Sequence[Statement]) -> bool:
    corner = rows[0].block.header[0]
    cells = [cell for row in rows for cell in row.block.cells[1:] if cell not in _EMPTY_CELLS]
    has_axis = not corner or _ROLE_COLUMN.search(corner) or _FUNCTION_COLUMN.search(corner)
    return bool(has_axis) and len(rows[0].block.header) > 2 and 2 * sum(map(_is_boolean, cells)) > len(cells)


def _build_permission_cases(row: Statement) -> tuple[list[Case], bool]:
    (corner, *names), (key, *cells) = row.block.header, row.block.cells
    has_role_rows = _ROLE_COLUMN.match(corner)
    cases = []
    is_complete = True
    for name, cell in zip(names, cells, strict=True):
        role, function = (key, name) if has_role_rows else (name, key)
        action = format_template(row.language, "try_as_role", role=role, function=function)
        limits = find_limits(cell, row.language)
        if _is_boolean(cell) or cell in ("-", "–", "—"):
            cases.append(
                Case(action, "", format_template(row.language, "allowed" if _YES.fullmatch(cell) else "denied"))
            )
        elif len(limits) == 1 and (limits[0].start, limits[0].end) == (0, len(cell)):
            cases += [
                Case(
                    format_template(row.language, "try_as_role_with", role=role, function=function, value=value.text),
                    value.text,
                    format_template(row.language, "allowed" if value.is_inside else "denied"),
                )
                for value in format_boundary_values(cell, limits[0], row.decimal_separator)
            ]
        else:
            is_complete = False  # an empty or qualified cell takes judgement
    return cases, is_complete


def _is_value_table(rows: Sequence[Statement], columns: Sequence[int]) -> bool:
    """Return whether a column other than the first holds outcomes, amounts, or yes and no."""

    def is_value(cell: str) -> bool:
        has_amount = any(quantity.kind != "date" and not quantity.implied for quantity in find_quantities(cell))
        return _is_boolean(cell) or (len(cell.split()) <= MAX_VALUE_WORDS and has_amount)

    return len(columns) > 1 and (
        any(find_limits(row.block.cells[columns[0]]) for row in rows)
        or any(
            _OUTCOME_COLUMN.search(rows[0].block.header[index])
            or 2 * sum(is_value(row.block.cells[index]) for row in rows) > len(rows)
            for index in columns[1:]
        )
    )


def _list_content_columns(header: Sequence[str]) -> list[int]:
    return [index for index, name in enumerate(header) if not _REMARK_COLUMN.fullmatch(name)]


def _find_outcome_column(header: Sequence[str], columns: Sequence[int]) -> int:
    """Return the index of the first column of outcomes, or 0."""
    return next((index for index in columns[1:] if _OUTCOME_COLUMN.search(header[index])), 0)


def _list_input_columns(header: Sequence[str], columns: Sequence[int]) -> list[int]:
    """Return the first of `columns`, those before the first column of outcomes, and those named as inputs."""
    first_outcome = _find_outcome_column(header, columns)
    return [
        index
        for index in columns
        if index == columns[0] or index < first_outcome or _INPUT_COLUMN.fullmatch(header[index])
    ]


def _build_value_cases(row: Statement, edges: Sequence[RangeEdge], columns: Sequence[int]) -> tuple[list[Case], bool]:
    language, header = row.language, row.block.header
    cells = [
        format_template(language, "yes" if _YES.fullmatch(cell) else "no")
        if _is_boolean(cell) and len(cell) < 3
        else cell
        for cell in row.block.cells
    ]
    inputs = _list_input_columns(header, columns)
    outputs = [index for index in columns if index not in inputs and cells[index].casefold() not in _EMPTY_CELLS]
    if not outputs or not cells[columns[0]]:
        return [], False

    def format_cells(indexes: Sequence[int], replacements: dict[int, str]) -> str:
        pairs = ((header[index], replacements.get(index, cells[index])) for index in indexes)
        return "; ".join(f"{name}: {cell}" if name else cell for name, cell in pairs if cell)

    def format_inputs(replacements: dict[int, str]) -> str:
        quoted = (format_template(language, "quote", text=replacements.get(index, cells[index])) for index in inputs)
        return ", ".join(f"{header[index]} {text}".strip() for index, text in zip(inputs, quoted, strict=True))

    cases = []
    for index in list(outputs):
        direction = 1 if _MAXIMUM_COLUMN.search(header[index]) else -1 if _MINIMUM_COLUMN.search(header[index]) else 0
        quantities = find_quantities(cells[index], language)
        if direction and len(quantities) == 1:
            outputs.remove(index)
            bound_word = _MAXIMUM_COLUMN if direction > 0 else _MINIMUM_COLUMN
            column = bound_word.sub("", header[index]).strip(" .:") or header[index]  # "load" for "Max load"
            for value in build_boundary_values((quantities[0], 0, True), (quantities[0], direction, False)):
                text = format_boundary_value(value, quantities[0], row.decimal_separator)
                action = format_template(language, "try_cell", case=format_inputs({}), value=text, column=column)
                result = "accepted" if value.is_inside else "refused"
                cases.append(Case(action, text, format_result(language, result, rule=format_cells([index], {}))))
    # Without a range to enter or a column of outcomes, a row does not say which operation shows its values.
    variants = [{edge.column_index: edge.text} for edge in edges if not edge.overlapping_cell]
    if _find_outcome_column(header, columns) and not edges:
        variants = [{}]
    for replacements in variants if outputs else ():
        names = ", ".join(format_template(language, "quote", text=header[index]) for index in outputs)
        action = format_template(
            language, "try_row" if edges else "set_up", case=format_inputs(replacements), columns=names
        )
        cases.append(Case(action, format_cells(inputs, replacements), format_cells(outputs, {})))
    return cases, not outputs or len(variants) == max(len(edges), 1)


def _build_prose_cases(row: Statement, columns: Sequence[int]) -> tuple[list[Case], bool]:
    name = _get_row_name(row)
    cases: list[Case] = []
    is_complete = True
    for cell in (row.block.cells[index] for index in columns):
        if cell != name and len(cell.split()) > 1:
            cell_cases, is_cell_complete = build_rule_cases(cell, row, row.topic if name == row.context.label else name)
            is_complete &= is_cell_complete
            cases += cell_cases
    return cases, is_complete
