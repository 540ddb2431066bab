"""Finds struck-through text, which a PDF records only as a line or an annotation at the position of the text."""

import re
from bisect import bisect
from collections import defaultdict
from collections.abc import Iterable
from operator import attrgetter

from connectors.files.pdf.layout import STRIKE, Box, PdfPage, Ruling, Span
from connectors.files.pdf.text_layer import TextLayer

# Height above the baseline, in font sizes. An underline is lower, and the rule above a table row is higher.
MIN_STRIKE_HEIGHT = 0.14
MAX_STRIKE_HEIGHT = 0.52
MAX_OVERHANG_RATIO = 1.5  # in line heights; a line that extends further may be a connector that a label covers

_STRUCK_TEXT = re.compile(rf"(?: +(?=(?:.{STRIKE} ?)++[.,;:!?](?!{STRIKE}|\d)))?(?:.{STRIKE}(?: (?=.{STRIKE}))?)+")


def mark_struck_text(runs: list[list[Span]], layer: TextLayer, page: PdfPage, boxes: list[Box]) -> list[list[Span]]:
    """Return `runs` with STRIKE after each struck character, and remove the strike lines from the rulings of `page`."""
    if not boxes and not page.horizontal_rulings:
        return runs
    spans = sorted((span for run in runs for span in run), key=attrgetter("center_y"))
    centers = [span.center_y for span in spans]
    ranges: dict[Span, list[tuple[float, float]]] = defaultdict(list)
    for box in boxes:
        for span in spans[bisect(centers, box.top) : bisect(centers, box.bottom)]:
            if span.left < box.right and box.left < span.right:
                ranges[span].append((box.left, box.right))
    distance = max((span.height for span in spans), default=0) / 2
    rulings = []
    for index, ruling in enumerate(page.horizontal_rulings):
        nearby = spans[bisect(centers, ruling.position - distance) : bisect(centers, ruling.position + distance)]
        later_fills = (box for ruling_count, box in page.fills if ruling_count > index)
        if struck_spans := _find_struck_spans(ruling, nearby, later_fills, layer):
            for span in struck_spans:
                ranges[span].append((ruling.start, ruling.end))
        else:
            rulings.append(ruling)
    page.horizontal_rulings = rulings
    if not ranges:
        return runs
    return [[_mark_span(span, ranges[span], layer) if span in ranges else span for span in run] for run in runs]


def remove_struck_text(text: str) -> str:
    return " ".join(_STRUCK_TEXT.sub("", text).split()) if STRIKE in text else text


def _find_struck_spans(ruling: Ruling, candidates: list[Span], fills: Iterable[Box], layer: TextLayer) -> list[Span]:
    spans = [
        span
        for span in candidates
        if span.left < ruling.end
        and ruling.start < span.right
        and abs(span.center_y - ruling.position) < span.height / 2
        and _is_at_strike_height(ruling, span, layer)
    ]
    if not spans:
        return []
    overhang = max(min(span.left for span in spans) - ruling.start, ruling.end - max(span.right for span in spans))
    if overhang <= spans[0].height * MAX_OVERHANG_RATIO:
        return spans
    covers = [box for box in fills if box.top < ruling.position < box.bottom]
    return [span for span in spans if not any(box.left < (span.left + span.right) / 2 < box.right for box in covers)]


def _is_at_strike_height(ruling: Ruling, span: Span, layer: TextLayer) -> bool:
    height, size = layer.get_baseline(span.start) - ruling.position, layer.get_font_size(span.start)
    return MIN_STRIKE_HEIGHT * size < height < MAX_STRIKE_HEIGHT * size and layer.is_left_to_right([span])


def _mark_span(span: Span, ranges: list[tuple[float, float]], layer: TextLayer) -> Span:
    parts = []
    for character in layer.split_characters(span):
        is_struck = any(left <= (character.left + character.right) / 2 <= right for left, right in ranges)
        parts += [letter + STRIKE if is_struck else letter for letter in character.text]
    return span._replace(text="".join(parts))
