"""Extracts the lines, rulings and bookmarks of a PDF with PDFium."""

import threading
from collections.abc import Iterator
from contextlib import closing
from itertools import chain
from typing import Any

import pypdfium2 as pdfium
from pypdfium2 import raw

from config.errors import InputError
from connectors.files.input_file import InputFile
from connectors.files.pdf.annotations import read_annotations
from connectors.files.pdf.check_boxes import read_check_boxes
from connectors.files.pdf.columns import separate_columns
from connectors.files.pdf.graphics import add_graphics, remove_rulings
from connectors.files.pdf.layout import Bookmark, PdfPage
from connectors.files.pdf.lines import build_lines
from connectors.files.pdf.strikes import mark_struck_text
from connectors.files.pdf.text_layer import TextLayer

MAX_PAGES = 5_000

_PDFIUM_LOCK = threading.Lock()  # PDFium is not thread-safe, even for different files


def extract_pdf(source: InputFile) -> tuple[list[PdfPage], list[Bookmark]]:
    with _PDFIUM_LOCK:
        try:
            with closing(pdfium.PdfDocument(source.data)) as pdf:
                if len(pdf) > MAX_PAGES:
                    raise InputError(f"{source.name} has more than {MAX_PAGES:,} pages. Split it into smaller files.")
                if pdf.get_formtype() == raw.FORMTYPE_ACRO_FORM:
                    pdf.init_forms()
                return [_extract_page(pdf, index) for index in range(len(pdf))], list(_iter_bookmarks(pdf))
        except pdfium.PdfiumError as error:
            if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
                raise InputError(f"{source.name} is encrypted. Save a copy without the password.") from None
            raise InputError(f"{source.name} is damaged or is not a PDF. Export it again.") from None


def _iter_bookmarks(pdf: Any) -> Iterator[Bookmark]:
    for entry in pdf.get_toc():
        destination = entry.get_dest()
        if destination is not None and (index := destination.get_index()) is not None:
            yield Bookmark(entry.get_title(), entry.level + 1, index)


def _extract_page(pdf: Any, index: int) -> PdfPage:
    with closing(pdf[index]) as pdfium_page, closing(pdfium_page.get_textpage()) as text:
        page = PdfPage(pdfium_page.get_width(), pdfium_page.get_height(), lines=[])
        display_matrix = _get_display_matrix(pdfium_page)
        small_paths = add_graphics(page, pdfium_page.raw, display_matrix)
        layer = TextLayer(text.raw, display_matrix)
        fields, strike_boxes = read_annotations(pdf, pdfium_page, display_matrix)
        runs = mark_struck_text(list(layer.iter_runs()), layer, page, strike_boxes)
        if small_paths:
            check_boxes = read_check_boxes(small_paths, [*chain.from_iterable(runs), *fields])
            fields += check_boxes.values()
            remove_rulings(page, check_boxes)
        page.lines = separate_columns(build_lines(runs, fields, layer, index))
        return page


def _get_display_matrix(page: Any) -> Any:
    """Return the matrix from PDF coordinates to the coordinates of the displayed `page`."""
    left, bottom, right, top = page.get_bbox()
    matrices_by_rotation = {
        0: (1, 0, 0, -1, -left, top),
        90: (0, 1, 1, 0, -bottom, -left),
        180: (-1, 0, 0, 1, right, -bottom),
        270: (0, -1, -1, 0, top, right),
    }
    return pdfium.PdfMatrix(*matrices_by_rotation[page.get_rotation()])
