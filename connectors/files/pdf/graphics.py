"""Reads the paths and pictures of a page from PDFium."""

import ctypes
from collections.abc import Collection, Iterator
from functools import partial
from itertools import pairwise, repeat
from typing import Any

import pypdfium2 as pdfium
from pypdfium2 import raw

from connectors.files.pdf.check_boxes import MAX_MARK_SIDE, SmallPath
from connectors.files.pdf.layout import Box, PathPoint, PdfPage, Ruling

MAX_RULING_WIDTH = 3  # points; Word draws a border as a thin filled box
MAX_PATH_SEGMENTS = 500  # a longer path is a drawing, not a table grid
MAX_FORM_DEPTH = 4
MIN_PICTURE_SIDE = 80  # points; a smaller picture is a logo or an icon
MIN_WHITE_LEVEL = 230  # of each colour channel, out of 255


def add_graphics(page: PdfPage, raw_page: Any, display_matrix: Any) -> list[SmallPath]:
    """Add the rulings, fills and pictures of `raw_page` to `page`, and return its small paths."""
    small_paths = []
    objects = map(raw.FPDFPage_GetObject, repeat(raw_page), range(raw.FPDFPage_CountObjects(raw_page)))
    for page_object, kind, box, matrix in _iter_graphics(objects, display_matrix, depth=0):
        shorter_side, longer_side = sorted((box.right - box.left, box.bottom - box.top))
        if kind == raw.FPDF_PAGEOBJ_IMAGE:
            page.has_picture |= shorter_side >= MIN_PICTURE_SIDE
            page.fills.append((len(page.horizontal_rulings), box))
        elif kind == raw.FPDF_PAGEOBJ_PATH and shorter_side <= MAX_RULING_WIDTH:
            _add_ruling(page, *box)
        elif kind == raw.FPDF_PAGEOBJ_PATH:
            is_filled, is_stroked = ctypes.c_int(), ctypes.c_int()
            raw.FPDFPath_GetDrawMode(page_object, is_filled, is_stroked)
            if is_filled:
                page.fills.append((len(page.horizontal_rulings), box))
            if is_stroked:
                _add_outline(page, _read_points(page_object, matrix))
            if longer_side <= MAX_MARK_SIDE:
                is_colored = bool(is_filled) and not _has_white_fill(page_object)
                small_paths.append(
                    SmallPath(box, bool(is_stroked), is_colored, partial(_read_points, page_object, matrix))
                )
    return small_paths


def remove_rulings(page: PdfPage, boxes: Collection[Box]) -> None:
    """Remove the rulings of `page` that lie within one of `boxes`, so that they do not form a table."""
    for left, top, right, bottom in boxes:
        page.horizontal_rulings = [
            ruling
            for ruling in page.horizontal_rulings
            if not (top <= ruling.position <= bottom and left <= ruling.start and ruling.end <= right)
        ]
        page.vertical_rulings = [
            ruling
            for ruling in page.vertical_rulings
            if not (left <= ruling.position <= right and top <= ruling.start and ruling.end <= bottom)
        ]


def _iter_graphics(objects: Iterator[Any], matrix: Any, depth: int) -> Iterator[tuple[Any, int, Box, Any]]:
    """Yield each object other than text, with its type, its displayed bounds and the matrix of its parent."""
    bounds = [ctypes.c_float() for _ in range(4)]
    for page_object in objects:
        kind = raw.FPDFPageObj_GetType(page_object)
        if kind == raw.FPDF_PAGEOBJ_FORM and depth < MAX_FORM_DEPTH:
            child_count = raw.FPDFFormObj_CountObjects(page_object)
            children = map(raw.FPDFFormObj_GetObject, repeat(page_object), range(child_count))
            yield from _iter_graphics(children, _get_object_matrix(page_object).multiply(matrix), depth + 1)
        elif kind != raw.FPDF_PAGEOBJ_TEXT and raw.FPDFPageObj_GetBounds(page_object, *bounds):
            yield page_object, kind, Box(*matrix.on_rect(*[bound.value for bound in bounds])), matrix


def _get_object_matrix(page_object: Any) -> Any:
    matrix = raw.FS_MATRIX()
    raw.FPDFPageObj_GetMatrix(page_object, matrix)
    return pdfium.PdfMatrix.from_raw(matrix)


def _has_white_fill(path: Any) -> bool:
    channels = [ctypes.c_uint() for _ in range(4)]
    raw.FPDFPageObj_GetFillColor(path, *channels)
    return all(channel.value >= MIN_WHITE_LEVEL for channel in channels[:3])


def _read_points(path: Any, parent_matrix: Any) -> list[PathPoint]:
    x, y = ctypes.c_float(), ctypes.c_float()
    count = raw.FPDFPath_CountSegments(path)
    if count > MAX_PATH_SEGMENTS:
        return []
    matrix, points = _get_object_matrix(path).multiply(parent_matrix), []
    for index in range(count):
        segment = raw.FPDFPath_GetPathSegment(path, index)
        raw.FPDFPathSegment_GetPoint(segment, x, y)
        is_line = raw.FPDFPathSegment_GetType(segment) == raw.FPDF_SEGMENT_LINETO
        points.append(PathPoint._make((*matrix.on_point(x.value, y.value), is_line)))
    return points


def _add_outline(page: PdfPage, points: list[PathPoint]) -> None:
    """Add the rulings of a cell border or grid that is stroked as a single path through `points`."""
    for (x0, y0, _), (x1, y1, is_line) in pairwise(points):
        if is_line:
            _add_ruling(page, min(x0, x1), min(y0, y1), max(x0, x1), max(y0, y1))


def _add_ruling(page: PdfPage, left: float, top: float, right: float, bottom: float) -> None:
    if bottom - top <= MAX_RULING_WIDTH < right - left:
        page.horizontal_rulings.append(Ruling((top + bottom) / 2, left, right))
    elif right - left <= MAX_RULING_WIDTH < bottom - top:
        page.vertical_rulings.append(Ruling((left + right) / 2, top, bottom))
