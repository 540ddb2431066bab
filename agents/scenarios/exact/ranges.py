"""The ranges in the rows of a table, and the values that two rows claim."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from agents.scenarios.notation import format_boundary_value
from agents.scenarios.statements import Statement
from agents.text.boundary_values import BoundaryValue
from agents.text.limits import Limit, find_limits

_TIER_DIRECTIONS = {"at_most": -1, "below": -1, "at_least": 1, "above": 1}

RowAmount = tuple[float, Statement]


@dataclass(frozen=True, slots=True)
class RangeEdge:
    """The first or last value of the range in one cell."""

    column_index: int
    text: str
    overlapping_cell: str  # another row's range that contains the value too; empty if there is none


def find_range_edges(rows: Sequence[Statement], inputs: Sequence[int]) -> dict[Statement, list[RangeEdge]]:
    """Return, for each of `rows`, the edges of the ranges in its columns `inputs`."""
    edges: dict[Statement, list[RangeEdge]] = {row: [] for row in rows}
    for index in inputs:
        # Ranges compete if they have the same kind of value and their rows' other inputs are equal.
        groups: dict[tuple[str, ...], dict[Statement, Limit]] = defaultdict(dict)
        for row in rows:
            if limit := _parse_range(row, index):
                other_inputs = (row.block.cells[column] for column in inputs if column != index)
                groups[limit.value.kind, *other_inputs][row] = limit
        for limits in groups.values():
            overlapping_cells = {edge: row.block.cells[index] for edge, row in _find_overlaps(limits).items()}
            for row, limit in limits.items():
                edges[row] += [
                    RangeEdge(
                        index,
                        format_boundary_value(value, limit.value, row.decimal_separator),
                        overlapping_cells.get((value.amount, row), ""),
                    )
                    for value in _list_inside_values(limit)
                ]
    return edges


def _parse_range(row: Statement, index: int) -> Limit | None:
    cell = row.block.cells[index]
    limits = find_limits(cell, row.language)
    return next((limit for limit in limits if (limit.start, limit.end + len(limit.suffix)) == (0, len(cell))), None)


def _list_inside_values(limit: Limit) -> list[BoundaryValue]:
    return [value for value in limit.boundary_values if value.is_inside]


def _find_overlaps(limits: dict[Statement, Limit]) -> dict[RowAmount, Statement]:
    """Return, for each edge that the range of another row contains, the first such row."""
    directions = {row: _TIER_DIRECTIONS.get(limit.bound or "", 0) for row, limit in limits.items()}
    overlaps: dict[RowAmount, Statement] = {}
    for direction in set(directions.values()):
        rows = (row for row in limits if directions[row] == direction)
        pending = [(value.amount, row) for row in rows for value in _list_inside_values(limits[row])]
        pending.sort(key=lambda edge: edge[0])
        for row, limit in limits.items():
            # In tiers such as "up to 5 kg" and "up to 10 kg", the narrowest one applies.
            if direction and directions[row] == direction:
                continue
            for value in _list_inside_values(limit):
                span = _find_nearest_edges(pending, limit, value)
                overlaps |= {edge: row for edge in pending[span] if edge[1] is not row}
                pending[span] = [edge for edge in pending[span] if edge[1] is row]
    return overlaps


def _find_nearest_edges(edges: list[RowAmount], limit: Limit, value: BoundaryValue) -> slice:
    """Return the slice of the sorted `edges` for which `value` is the nearest boundary value of `limit`."""

    def is_nearest(edge: RowAmount) -> bool:
        return min(limit.boundary_values, key=lambda other: abs(other.amount - edge[0])) is value

    middle = bisect_left(edges, value.amount, key=lambda edge: edge[0])
    start = bisect_left(edges, True, hi=middle, key=is_nearest)
    return slice(start, bisect_left(edges, True, lo=middle, key=lambda edge: not is_nearest(edge)))
