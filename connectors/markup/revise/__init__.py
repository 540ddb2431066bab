"""Applies text edits to a Jira field and preserves all other content."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from connectors.markup.body import Body
from connectors.markup.lines import LayoutEntry, LayoutLine, build_layout
from connectors.markup.render.adf import build_document
from connectors.markup.render.spans import replace_unprintable
from connectors.markup.revise.adf import AdfEditor
from connectors.markup.revise.changes import (
    CharacterEdit,
    SourcePosition,
    UnsafeEditError,
    compute_word_edits,
    get_positions,
    quote_excerpt,
)
from connectors.markup.revise.wiki import WikiEditor
from connectors.markup.tree import CodeBlock, Image, ParserNote
from connectors.message import Heading, ItemList, Span
from connectors.records import TextEdit
from connectors.sentences import split_sentences

__all__ = ["UnsafeEditError", "apply_edits"]

Editor = AdfEditor | WikiEditor


@dataclass(frozen=True, slots=True)
class _TextMatch:
    line: LayoutLine
    start: int
    end: int

    @property
    def head(self) -> str:
        return self.line.raw_text[: self.start]

    @property
    def tail(self) -> str:
        return self.line.raw_text[self.end :]


def apply_edits(body: Body, edits: Sequence[TextEdit], *, adf: bool) -> Body:
    """Apply all `edits` in order, or raise UnsafeEditError. `adf` selects the format of an empty `body`."""
    for edit in edits:
        editor = _create_editor(body or (build_document([]) if adf else ""))
        entries = build_layout(editor.root)
        lines = [entry for entry in entries if isinstance(entry, LayoutLine)]
        expected_texts = _apply_edit(editor, lines, edit)
        body = editor.get_result()
        _verify_edit(entries, expected_texts, build_layout(_create_editor(body).root), edit)
    return body


def _create_editor(body: Body) -> Editor:
    return AdfEditor(body) if isinstance(body, dict) else WikiEditor(body or "")


def _apply_edit(editor: Editor, lines: list[LayoutLine], edit: TextEdit) -> list[str]:
    """Apply `edit` and return the expected line texts."""
    before, after = edit.before.strip(), replace_unprintable(edit.after).strip()
    expected_texts = {line: line.text for line in lines}
    if edit.action == "replace":
        matches = _find_matches(lines, before)
        _replace_text(editor, matches[0], after)
        expected_texts |= {match.line: match.head + after + match.tail for match in matches}
    elif not after:
        pass
    elif edit.action == "prepend":
        editor.prepend(after)
        return [after, *expected_texts.values()]
    elif edit.action == "insert":
        match = _find_matches(lines, before)[0]
        if match.line.kind == "paragraph" and match.tail.strip():
            editor.apply_changes(
                [
                    CharacterEdit.from_range(
                        get_positions(match.line), match.end, match.end, f" {' '.join(after.split())}"
                    )
                ]
            )
            expected_texts[match.line] = f"{match.line.raw_text[: match.end]} {after}{match.tail}"
        else:
            last = _find_last_descendant(lines, match.line)
            editor.insert_after(match.line, last, _parse_cells(match.line, after) if match.line.table else [after])
            expected_texts[last] += f" {after}"
    else:
        return [*expected_texts.values(), *_append_item(editor, lines, before, after)]
    return list(expected_texts.values())


def _replace_text(editor: Editor, match: _TextMatch, after: str) -> None:
    line, start, end = match.line, match.start, match.end
    removes_line = not after and not (match.head + match.tail).strip()
    if removes_line and line.table:
        editor.remove_row(line)
        return
    if removes_line:
        start, end = 0, len(line.raw_text)
    elif not after and match.tail[:1].isspace() and match.tail.strip() and not match.head[-1:].strip():
        end += len(match.tail) - len(match.tail.lstrip())
    elif not after and not match.tail[:1].isalnum():
        start = len(match.head.rstrip())
    editor.apply_changes(compute_word_edits(line, start, end, " ".join(after.split())))
    if removes_line:
        editor.remove_empty_line(line)


def _append_item(editor: Editor, lines: list[LayoutLine], heading: str, text: str) -> list[str]:
    items: list[LayoutLine] = []
    above = list(lines)
    while above and above[-1].kind == "item":
        items.append(above.pop())
    if heading and above and above[-1].text == heading:
        heading = ""  # an earlier edit created the list
    if items and not heading:
        editor.insert_after(min(items, key=lambda item: item.node.level), lines[-1], [text])
        return [text]
    bullets = ItemList(((Span(text),),))
    editor.append((Heading(heading), bullets) if heading else (bullets,))
    return [replace_unprintable(heading), text]


def _find_matches(lines: list[LayoutLine], text: str) -> list[_TextMatch]:
    """Return the unique match of `text`; for a merged cell, one match per spanned row."""
    words = r"\s+".join(map(re.escape, text.split()))
    pattern = re.compile(rf"(?:(?<!\w)|(?!\w)){words}(?:(?!\w)|(?<!\w))")
    matches = [
        _TextMatch(line, *regex_match.span())
        for line in lines
        if words
        for regex_match in pattern.finditer(line.raw_text)
    ]
    if not matches:
        raise UnsafeEditError(f"{quote_excerpt(text)} is not in the text.")
    normalized = " ".join(text.split())
    whole_blocks = [match for match in matches if normalized in (match.line.text, *_split_line(match.line))]
    matches = whole_blocks or matches
    if any(_get_first_position(match) != _get_first_position(matches[0]) for match in matches[1:]):
        raise UnsafeEditError(f"{quote_excerpt(text)} occurs more than once, so it is not clear which is meant.")
    return matches


def _split_line(line: LayoutLine) -> list[str]:
    return split_sentences(line.text) if line.kind == "paragraph" else []


def _get_first_position(match: _TextMatch) -> SourcePosition:
    return get_positions(match.line)[match.start]


def _find_last_descendant(lines: list[LayoutLine], line: LayoutLine) -> LayoutLine:
    """Return the last item nested in `line`, or `line` itself."""
    last = line
    for following in lines[lines.index(line) + 1 :] if line.kind == "item" else ():
        if following.kind != "item" or (following.node.level <= line.node.level and following.node is not line.node):
            break
        last = following
    return last


def _parse_cells(row: LayoutLine, text: str) -> list[str]:
    cells = [cell.strip() for cell in re.split(r"(?<!\S)\|(?!\S)", text.removeprefix("|").removesuffix("|"))]
    if len(cells) > len(row.cells):
        raise UnsafeEditError(f"{quote_excerpt(text)} has more cells than the table has columns.")
    return cells + [""] * (len(row.cells) - len(cells))


def _verify_edit(old: list[LayoutEntry], expected_texts: list[str], new: list[LayoutEntry], edit: TextEdit) -> None:
    subject = quote_excerpt(edit.before or edit.after)
    if _collect_non_text(old) != _collect_non_text(new):
        raise UnsafeEditError(f"Editing {subject} would remove or alter an image, link, mention or code block.")
    if _split_words(expected_texts) != _split_words([entry.text for entry in new if isinstance(entry, LayoutLine)]):
        raise UnsafeEditError(f"Editing {subject} would change how the text around it reads.")


def _collect_non_text(entries: list[LayoutEntry]) -> list[object]:
    # Deduplicate by run, because a merged cell repeats its runs in several rows.
    runs = dict.fromkeys(
        run for entry in entries if isinstance(entry, LayoutLine) for run in entry.runs if run.reference
    )
    return [
        *(entry for entry in entries if isinstance(entry, Image | CodeBlock | ParserNote)),
        *(run.reference for run in runs),
    ]


def _split_words(texts: list[str]) -> list[str]:
    """Split `texts` into words, ignoring the bars and semicolons that table parsing adds."""
    return re.findall(r"[^\s|;]+", " ".join(texts))
