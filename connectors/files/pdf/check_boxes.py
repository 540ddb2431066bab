"""Reads the check boxes that a PDF draws as paths: a small square, with or without a mark inside it."""

from bisect import bisect
from collections.abc import Callable
from itertools import pairwise
from operator import attrgetter
from typing import NamedTuple

from connectors.files.pdf.layout import Box, PathPoint, Span

# In points, including the stroke width.
MIN_BOX_SIDE = 6  # a smaller square is a bullet
MAX_BOX_SIDE = 20
MAX_MARK_SIDE = 30  # a tick may extend beyond its box
TOLERANCE_POINTS = 1


class SmallPath(NamedTuple):
    """A path that may be a check box or its mark."""

    box: Box
    is_stroked: bool
    is_colored: bool  # filled, and not with white
    read_points: Callable[[], list[PathPoint]]  # deferred, since a drawing has thousands of paths


def read_check_boxes(paths: list[SmallPath], spans: list[Span]) -> dict[Box, Span]:
    """Return the symbol of each check box that is in a row of `spans`, by the area of the box."""
    if not (frames := sorted(filter(_is_square, paths), key=attrgetter("box.top"))):  # outer before inner
        return {}
    get_span_y, get_path_y = attrgetter("center_y"), attrgetter("box.center_y")
    spans, paths = sorted(spans, key=get_span_y), sorted(paths, key=get_path_y)
    frame_set, consumed_paths, check_boxes = set(frames), set[SmallPath](), {}
    for frame in frames:
        left, top, right, bottom = box = frame.box
        row = spans[bisect(spans, top, key=get_span_y) : bisect(spans, bottom, key=get_span_y)]
        # A character or a form field inside the frame is already read.
        if frame in consumed_paths or not row or any(span.left < box.center_x < span.right for span in row):
            continue
        row_paths = paths[bisect(paths, top, key=get_path_y) : bisect(paths, bottom, key=get_path_y)]
        contents = [path for path in row_paths if left < path.box.center_x < right]
        consumed_paths.update(contents)
        if marks := [path for path in contents if path not in frame_set]:
            check_boxes[box] = Span("☑" if _is_tick(marks) else "☒", left, right, box.center_y, bottom - top)
        # A coloured square with no mark is a bullet or the key of a legend.
        elif any(path.is_stroked for path in contents) and not any(path.is_colored for path in contents):
            check_boxes[box] = Span("☐", left, right, box.center_y, bottom - top)
    return check_boxes


def _is_square(path: SmallPath) -> bool:
    """Return whether `path` is a square of the size of a check box. Its corners may be rounded."""
    left, top, right, bottom = path.box
    side = right - left
    if not MIN_BOX_SIDE <= side <= MAX_BOX_SIDE or abs(bottom - top - side) > TOLERANCE_POINTS:
        return False
    lines = ((start, end) for start, end in pairwise(path.read_points()) if end.is_line)
    extents = (sorted((abs(end.x - start.x), abs(end.y - start.y))) for start, end in lines)
    return sum(shorter < TOLERANCE_POINTS and longer > side / 3 for shorter, longer in extents) == 4


def _is_tick(marks: list[SmallPath]) -> bool:
    """Unlike a cross, a tick does not reach the top left corner of its bounds."""
    points = [point for mark in marks for point in mark.read_points()]
    xs, ys = sorted(point.x for point in points), sorted(point.y for point in points)
    return not any(4 * (x - xs[0]) < xs[-1] - xs[0] and 4 * (y - ys[0]) < ys[-1] - ys[0] for x, y, _ in points)
