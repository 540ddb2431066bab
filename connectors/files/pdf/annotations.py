"""Reads the form fields and StrikeOut annotations of a page, which are not part of its text layer."""

import ctypes
from collections.abc import Iterator
from typing import Any

from pypdfium2 import raw

from connectors.files.pdf.layout import Box, Span

MAX_FIELD_LINE_HEIGHT = 24  # points; a taller field has several lines
FIELD_LINE_HEIGHT = 12

_INVISIBLE_FLAGS = raw.FPDF_ANNOT_FLAG_HIDDEN | raw.FPDF_ANNOT_FLAG_NOVIEW


def read_annotations(pdf: Any, page: Any, display_matrix: Any) -> tuple[list[Span], list[Box]]:
    """Return the values of the form fields of `page`, and the areas that are marked as struck through."""
    fields: list[Span] = []
    strike_boxes: list[Box] = []
    for index in range(raw.FPDFPage_GetAnnotCount(page.raw)):
        annotation = raw.FPDFPage_GetAnnot(page.raw, index)
        try:
            subtype = raw.FPDFAnnot_GetSubtype(annotation)
            if raw.FPDFAnnot_GetFlags(annotation) & _INVISIBLE_FLAGS:
                continue
            if subtype == raw.FPDF_ANNOT_STRIKEOUT:
                strike_boxes += list(_iter_quads(annotation, display_matrix)) or [_get_box(annotation, display_matrix)]
            elif (
                subtype == raw.FPDF_ANNOT_WIDGET and pdf.formenv and (value := _read_value(pdf.formenv.raw, annotation))
            ):
                left, top, right, bottom = _get_box(annotation, display_matrix)
                height = bottom - top if bottom - top <= MAX_FIELD_LINE_HEIGHT else FIELD_LINE_HEIGHT
                fields.append(Span(value, left, right, top + height / 2, height))
        finally:
            raw.FPDFPage_CloseAnnot(annotation)
    return fields, strike_boxes


def _get_box(annotation: Any, display_matrix: Any) -> Box:
    box = raw.FS_RECTF()
    raw.FPDFAnnot_GetRect(annotation, box)
    return Box(*display_matrix.on_rect(box.left, box.bottom, box.right, box.top))


def _iter_quads(annotation: Any, display_matrix: Any) -> Iterator[Box]:
    quad = raw.FS_QUADPOINTSF()
    for index in range(raw.FPDFAnnot_CountAttachmentPoints(annotation)):
        raw.FPDFAnnot_GetAttachmentPoints(annotation, index, quad)
        xs, ys = (quad.x1, quad.x2, quad.x3, quad.x4), (quad.y1, quad.y2, quad.y3, quad.y4)
        yield Box(*display_matrix.on_rect(min(xs), min(ys), max(xs), max(ys)))


def _read_value(form: Any, widget: Any) -> str:
    """Return the displayed value of `widget`; a button, a signature and a password have none."""
    field_type = raw.FPDFAnnot_GetFormFieldType(form, widget)
    if field_type in (raw.FPDF_FORMFIELD_CHECKBOX, raw.FPDF_FORMFIELD_RADIOBUTTON):
        return "☑" if raw.FPDFAnnot_IsChecked(form, widget) else "☐"
    if field_type in (raw.FPDF_FORMFIELD_COMBOBOX, raw.FPDF_FORMFIELD_LISTBOX):
        labels = [
            _read_string(raw.FPDFAnnot_GetOptionLabel, form, widget, index)
            for index in range(raw.FPDFAnnot_GetOptionCount(form, widget))
            if raw.FPDFAnnot_IsOptionSelected(form, widget, index)
        ]
        return ", ".join(labels) or _read_string(raw.FPDFAnnot_GetFormFieldValue, form, widget)
    is_password = raw.FPDFAnnot_GetFormFieldFlags(form, widget) & raw.FPDF_FORMFLAG_TEXT_PASSWORD
    if field_type == raw.FPDF_FORMFIELD_TEXTFIELD and not is_password:
        return _read_string(raw.FPDFAnnot_GetFormFieldValue, form, widget)
    return ""


def _read_string(getter: Any, *arguments: Any) -> str:
    byte_count = getter(*arguments, None, 0)
    buffer = (ctypes.c_ushort * (byte_count // 2))()
    getter(*arguments, buffer, byte_count)
    return " ".join(bytes(buffer).decode("utf-16-le", errors="replace").replace("\0", "").split())
