"""Orders the lines of a page from top to bottom. Drawing order decides only between lines that are side by side."""

import heapq
import math
from bisect import bisect_left, bisect_right

from connectors.files.pdf.layout import PdfLine

MAX_BLOCK_GAP_RATIO = 2.5  # line distance within a block of text, in font sizes
MAX_LINE_DISTANCE_RATIO = 1.5  # within a paragraph


def sort_lines(entries: list[tuple[PdfLine, bool]]) -> list[PdfLine]:
    """Sort `entries`, which are in drawing order and pair each line with whether its position determines its order."""
    lines = [line for line, _ in entries]
    predecessors = _find_lines_above(
        {index: line for index, (line, is_positional) in enumerate(entries) if is_positional}
    )
    # A line that was drawn late takes the priority of the line below it, so that its column is not interrupted.
    priorities = list(range(len(lines)))
    for index in reversed(predecessors):
        for above in predecessors[index]:
            if lines[index].center_y - lines[above].center_y < MAX_BLOCK_GAP_RATIO * lines[index].size:
                priorities[above] = min(priorities[above], priorities[index])
    for index, indices_above in predecessors.items():
        if any(continues_sentence(lines[above], lines[index]) for above in indices_above):
            priorities[index] = -1  # directly after the line above
    successors: list[list[int]] = [[] for _ in lines]
    for index, indices_above in predecessors.items():
        for above in indices_above:
            successors[above].append(index)
    ready = sorted((priorities[index], index) for index in range(len(lines)) if not predecessors.get(index))
    sorted_lines = []
    while ready:
        _, index = heapq.heappop(ready)
        sorted_lines.append(lines[index])
        for below in successors[index]:
            predecessors[below].remove(index)
            if not predecessors[below]:
                heapq.heappush(ready, (priorities[below], below))
    return sorted_lines


def continues_sentence(above: PdfLine, line: PdfLine) -> bool:
    return (
        line.center_y - above.center_y < MAX_LINE_DISTANCE_RATIO * line.size
        and line.text[0].islower()
        and not above.text.endswith((".", "!", "?"))
    )


def _find_lines_above(lines: dict[int, PdfLine]) -> dict[int, set[int]]:
    """Return the indices of the lines directly above each of `lines`, with the keys ordered from top to bottom."""
    edges, lowest_lines = [-math.inf], [-1]  # from each edge to the next, the index of the lowest line so far
    predecessors: dict[int, set[int]] = {}
    for index, line in sorted(lines.items(), key=lambda entry: entry[1].center_y):
        left, right = line.left // 1, line.right // 1
        predecessors[index] = set()
        if left < right:
            first, last = bisect_right(edges, left), bisect_right(edges, right)
            predecessors[index] = set(lowest_lines[first - 1 : bisect_left(edges, right)]) - {-1}
            first = bisect_left(edges, left)
            edges[first:last], lowest_lines[first:last] = [left, right], [index, lowest_lines[last - 1]]
    return predecessors
