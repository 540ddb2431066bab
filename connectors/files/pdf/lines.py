"""Assembles spans into words and lines by their position, regardless of the order in which they are drawn."""

from dataclasses import dataclass
from itertools import chain, pairwise
from operator import attrgetter
from statistics import median

from connectors.files.input_file import normalize_text
from connectors.files.pdf.layout import PdfLine, Span
from connectors.files.pdf.reading_order import sort_lines
from connectors.files.pdf.text_layer import TextLayer
from connectors.files.superscripts import find_note_marks, format_superscript, remove_footnote_marks

# In line heights.
MAX_LETTER_GAP = 0.12
MAX_WORD_GAP = 0.75  # the gap between two columns is wider
MAX_JUSTIFIED_GAP = 2
MAX_LINE_DISTANCE = 1.3
MAX_ROW_OFFSET = 0.45
MAX_OVERLAP = 0.35  # more than kerning: the texts are printed over each other
MIN_SUPERSCRIPT_RISE = 0.15

MIN_CENTER_OFFSET_POINTS = 0.1
DEFAULT_FONT_SIZE = 10


@dataclass(slots=True)
class _Run:
    spans: list[Span]
    order: int  # drawing order
    is_positional: bool = True  # rotated and right-to-left text stays in drawing order

    @property
    def middle(self) -> Span:
        return self.spans[len(self.spans) // 2]


def build_lines(span_runs: list[list[Span]], fields: list[Span], layer: TextLayer, page_index: int) -> list[PdfLine]:
    runs = [_Run(spans, order, layer.is_left_to_right(spans)) for order, spans in enumerate(span_runs)]
    runs += [_Run([field], order) for order, field in enumerate(fields, len(runs))]
    rows = [_merge_runs(row, []) for row in _group_rows([run for run in runs if run.is_positional])]
    # The second pass closes the wider gaps, for which it needs the merged rows above and below.
    merged_runs = [
        run for index, row in enumerate(rows) for run in _merge_runs(row, rows[max(index - 1, 0) : index + 2])
    ]
    runs = sorted(merged_runs + [run for run in runs if not run.is_positional], key=attrgetter("order"))
    words_by_run = [_join_words(run, layer) for run in runs]
    note_marks = find_note_marks(words[0].text for words in words_by_run)
    styles = [_sample_style(run.spans, layer) for run in runs]
    # A form field on a line of its own has no font in the text layer.
    field_size = median([size for size, _, _ in styles if size] or [DEFAULT_FONT_SIZE])
    return sort_lines(
        [
            (PdfLine(cleaned_words, page_index, size or field_size, is_bold, is_artifact), run.is_positional)
            for run, words, (size, is_bold, is_artifact) in zip(runs, words_by_run, styles, strict=True)
            if (cleaned_words := _clean_words(words, note_marks))
        ]
    )


def _group_rows(runs: list[_Run]) -> list[list[_Run]]:
    rows: list[list[_Run]] = []
    for run in sorted(runs, key=lambda run: run.middle.center_y):
        run.spans.sort(key=attrgetter("left"))
        first, span = (rows[-1][0] if rows else run).middle, run.middle
        if rows and span.center_y - first.center_y < MAX_ROW_OFFSET * min(
            max(span.height, first.height), 2 * min(span.height, first.height)
        ):
            rows[-1].append(run)
        else:
            rows.append([run])
    return rows


def _merge_runs(row: list[_Run], nearby_rows: list[list[_Run]]) -> list[_Run]:
    """Merge the runs of `row` that continue each other or fill each other's gaps."""
    if len(row) == 1:
        return row
    merged: list[_Run] = []
    for run in sorted(row, key=lambda run: run.spans[0].left):
        if (
            merged
            and _is_adjacent(merged[-1].spans[-1], run.spans[0], nearby_rows)
            and (spans := _merge_spans(merged[-1].spans, run.spans))
        ):
            merged[-1] = _Run(spans, max(merged[-1], run, key=lambda part: len(part.spans)).order)
        else:
            merged.append(run)
    return merged


def _is_adjacent(last: Span, first: Span, nearby_rows: list[list[_Run]]) -> bool:
    height, gap = max(last.height, first.height), first.left - last.right
    if gap <= MAX_WORD_GAP * height or last.is_field or first.is_field:
        return True
    # A wider gap is a justified space, not a column gap, if the line above or below crosses it.
    return gap <= MAX_JUSTIFIED_GAP * height and any(
        run.spans[0].left < last.right
        and first.left < run.spans[-1].right
        and abs(run.middle.center_y - first.center_y) < MAX_LINE_DISTANCE * height
        for run in chain.from_iterable(nearby_rows)
    )


def _merge_spans(left_spans: list[Span], right_spans: list[Span]) -> list[Span]:
    """Return the spans of both runs from left to right, or an empty list if they are printed over each other."""
    height = max(left_spans[-1].height, right_spans[0].height)
    spans = sorted(left_spans + right_spans, key=attrgetter("left"))
    if fields := [span for span in spans if span.is_field]:
        return [span for span in spans if not any(_is_blank_under(span, field) for field in fields)]
    is_overprinted = any(previous.right - span.left > MAX_OVERLAP * height for previous, span in pairwise(spans))
    return [] if is_overprinted else spans


def _is_blank_under(span: Span, field: Span) -> bool:
    """Return whether `span` is the printed line or box that `field` fills in."""
    return (
        not span.is_field and not span.text.strip("_.…☐□") and field.left < (span.left + span.right) / 2 < field.right
    )


def _sample_style(spans: list[Span], layer: TextLayer) -> tuple[float, bool, bool]:
    """Return the font size of the line of `spans`, whether it is bold, and whether it is tagged as non-content."""
    # A leading number or bullet often uses a different font, and a trailing footnote mark a smaller one.
    words = [span for span in spans if span.start >= 0 and len(span.text) > 1 and span.text[0].isalpha()]
    if not words:
        if not (spans := [span for span in spans if not span.is_field]):
            return 0, False, False
        words = [max(reversed(spans), key=lambda span: len(span.text))]
    samples = (words[0], words[len(words) // 2], words[-1])
    indices_by_height = {span.height: span.start for span in samples}
    size = round(min(map(layer.get_font_size, indices_by_height.values())) * 2) / 2 or 1
    indices = sorted({span.start for span in samples})
    return size, all(map(layer.is_bold, indices)), layer.is_artifact(indices[0])


def _join_words(run: _Run, layer: TextLayer) -> list[Span]:
    words: list[Span] = []
    previous = run.spans[0]
    base = max(run.spans[:2], key=attrgetter("height"))  # the mark of a footnote precedes its base
    for span in run.spans:
        is_higher = span.center_y <= base.center_y - MIN_CENTER_OFFSET_POINTS
        if is_higher and run.is_positional and _is_raised(span, base, layer):
            word = span._replace(text=format_superscript(span.text), center_y=base.center_y)
        else:
            word = base = span
        is_after_space = span.start == previous.end + 1 and layer.characters[previous.end].isspace()
        if words and not is_after_space and _is_same_word(previous, span, run.is_positional):
            words[-1] = words[-1]._replace(text=words[-1].text + word.text, right=max(words[-1].right, span.right))
        else:
            words.append(word)
        previous = span
    return words


def _is_raised(span: Span, base: Span, layer: TextLayer) -> bool:
    if span.is_field or base.is_field:
        return False
    size = layer.get_font_size(base.start)
    rise = layer.get_baseline(base.start) - layer.get_baseline(span.start)
    gap = max(span.left - base.right, base.left - span.right)
    if rise < MIN_SUPERSCRIPT_RISE * size:
        return False
    # Text of the same size is raised only if it touches its base; otherwise it is in another table cell.
    size_ratio = layer.get_font_size(span.start) / (size or 1)
    return gap < 2 * size if size_ratio < 0.9 else size_ratio < 1.05 and gap < MAX_LETTER_GAP * size


def _is_same_word(previous: Span, span: Span, is_positional: bool) -> bool:
    if previous.is_field or span.is_field:
        return False
    is_touching = span.left - previous.right < MAX_LETTER_GAP * max(previous.height, span.height)
    return span.start == previous.end or (is_positional and is_touching)


def _clean_words(words: list[Span], note_marks: set[str]) -> list[Span]:
    """Remove the footnote marks from `words`, and combine the surrogate pairs that PDFium reports as two characters."""

    def clean_word(word: Span) -> Span:
        text = normalize_text(word.text.encode("utf-16", "surrogatepass").decode("utf-16", "replace"))
        return word._replace(text=remove_footnote_marks(text, note_marks).strip())

    return [cleaned for word in words if (cleaned := word if word.text.isascii() else clean_word(word)).text]
