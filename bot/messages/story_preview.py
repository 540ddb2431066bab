"""Renders the story that a rewrite results in as clean text, with one note on what changes and on its sources."""

from collections.abc import Sequence
from difflib import SequenceMatcher
from itertools import groupby

from agents.story.results import PreviewLine, ProposedEdit, Rewrite, StoryCitation
from agents.text.excerpts import truncate_words
from bot.messages.translation import Translator
from connectors.message import (
    ItemList,
    Line,
    MessageBlock,
    Span,
    make_bold,
    make_code,
    make_italic,
    make_line,
    make_link,
    make_paragraph,
)

MAX_UNCHANGED_WORDS = 120  # with more, the comment would exceed one screen
MAX_QUOTED_WORDS = 8

LineGroup = list[PreviewLine]  # one sentence or criterion, such as the steps of a scenario


def build_preview_parts(rewrite: Rewrite, translate: Translator) -> list[MessageBlock]:
    """Show every edit that `apply` can write, among the unchanged story sentence and criteria if those are short."""
    lines = rewrite.preview or _list_changed_lines(rewrite)
    unchanged_word_count = sum(len(line.text.split()) for line in lines if not line.change)
    is_whole = bool(rewrite.preview) and not rewrite.split and unchanged_word_count <= MAX_UNCHANGED_WORDS
    lines = tuple(line for line in lines if is_whole or line.change)
    if not lines:
        return []
    titles, sentences, criteria, others = (
        _group_lines([line for line in lines if line.kind == kind]) for kind in ("title", "story", "criterion", "other")
    )

    def render_groups(groups: Sequence[LineGroup], *, quotes_old_text: bool = not is_whole) -> list[Line]:
        return [
            join_lines([_render_line(line, translate, quotes_old_text=quotes_old_text) for line in group], " ")
            for group in groups
        ]

    has_story = bool(titles or sentences or criteria)
    heading = translate("Suggested story" if is_whole and has_story else "Suggested changes")
    other_lines = render_groups(others, quotes_old_text=True)
    named_groups: list[tuple[str, LineGroup]] = [
        *((translate("title"), group) for group in titles),
        *((translate("story"), group) for group in sentences),
        *((str(number), group) for number, group in enumerate(criteria, 1)),
        *((translate("description"), group) for group in others),
        *[(translate("the rest of the ticket"), [])] * rewrite.has_other_text,
    ]
    return [
        make_paragraph(make_bold(heading), f" ({translate('model-written')})" * rewrite.by_model),
        *(make_paragraph(f"{translate('Title')}: ", line) for line in render_groups(titles, quotes_old_text=False)),
        *map(make_paragraph, render_groups(sentences)),
        *build_section(translate("Acceptance criteria"), render_groups(criteria), ordered=True),
        *(build_section(translate("Other changes"), other_lines) if has_story else [ItemList(tuple(other_lines))]),
        *(make_paragraph(note) for note in [_build_change_note(named_groups, translate)] if note),
    ]


def build_section(heading: str, lines: Sequence[Line], *, ordered: bool = False) -> list[MessageBlock]:
    return [make_paragraph(make_bold(heading)), ItemList(tuple(lines), ordered=ordered)] if lines else []


def build_source_link(source: StoryCitation, translate: Translator) -> Span:
    name = translate("your answer") if source.kind == "answer" else source.section or source.title
    return make_link(name.partition(" (")[0] or translate("see the page"), source.url)


def join_lines(lines: Sequence[Line], separator: str) -> Line:
    return make_line(*(make_line(separator * bool(index), line) for index, line in enumerate(lines)))


def _group_lines(lines: Sequence[PreviewLine]) -> list[LineGroup]:
    return [list(group) for _, group in groupby(lines, lambda line: line.group)]


def _build_change_note(named_groups: Sequence[tuple[str, LineGroup]], translate: Translator) -> Line:
    """Say which parts stay as they are, and which source states each of the others, unless it is the story itself."""
    names_by_link: dict[Span, list[str]] = {}
    for name, group in named_groups:
        for line in (line for line in group if line.change):
            source = line.change.source if line.change and not line.change.id else None
            if source and source.kind != "story":
                names_by_link.setdefault(build_source_link(source, translate), []).append(name)
    unchanged_names = [name for name, group in named_groups if not any(line.change for line in group)]
    sentences = [make_line(make_italic(f"{translate('Unchanged')}: {_format_names(unchanged_names)}."))] * bool(
        unchanged_names
    )
    if links := [make_line(link, f" ({_format_names(names)})") for link, names in names_by_link.items()]:
        sentences.append(make_line(make_italic(f"{translate('Sources')}:"), " ", join_lines(links, ", "), "."))
    return join_lines(sentences, " ")


def _format_names(names: Sequence[str]) -> str:
    """Join the distinct `names`, with three or more consecutive numbers as a range."""
    pairs = enumerate(dict.fromkeys(names))
    runs = (
        [name for _, name in run]
        for _, run in groupby(pairs, lambda pair: int(pair[1]) - pair[0] if pair[1].isdigit() else pair[1])
    )
    return ", ".join(f"{run[0]}–{run[-1]}" if run[2:] else ", ".join(run) for run in runs)


def _is_addition(line: PreviewLine) -> bool:
    return bool(line.change and line.change.edit.action != "replace")


def _list_changed_lines(rewrite: Rewrite) -> tuple[PreviewLine, ...]:
    """Return the edits of a stored `rewrite` that has no preview. Format 1 has its sources on the criteria."""
    changes = rewrite.changes or [
        ProposedEdit(
            edit, next((entry.source for entry in rewrite.criteria if edit.after in entry.text), rewrite.source)
        )
        for edit in rewrite.edits
    ]
    return tuple(
        PreviewLine("title" if entry.edit.field == "title" else "other", entry.edit.after, entry, index)
        for index, entry in enumerate((*changes, *rewrite.assumptions))
    )


def _render_line(line: PreviewLine, translate: Translator, *, quotes_old_text: bool) -> Line:
    if not (change := line.change):
        return make_line(line.text)
    before, after = change.edit.before, change.edit.after
    notes = [make_line(make_italic(translate("to confirm")), " ", make_code(change.id))] if change.id else []
    if after and not _is_addition(line):
        old_text = truncate_words(before, MAX_QUOTED_WORDS) if quotes_old_text else ""
        if old_text := _find_replaced_quantity(before, after) or old_text:
            notes.append(make_line(make_italic(f"{translate('was')} “{old_text}”")))
    text = make_line(after) if after else make_line(make_italic(f"{translate('Remove')}:"), f" “{before}”")
    return make_line(text, make_line(" (", join_lines(notes, ", "), ")") if notes else ())


def _find_replaced_quantity(before: str, after: str) -> str:
    """Return the old words if the only change is that of a quantity, which a reader would otherwise overlook."""
    old_words, new_words = ([word.strip(".,;:") for word in text.split()] for text in (before, after))
    opcodes = SequenceMatcher(None, old_words, new_words, autojunk=False).get_opcodes()
    match [opcode for opcode in opcodes if opcode[0] != "equal"]:
        case [("replace", start, end, new_start, new_end)] if end - start <= MAX_QUOTED_WORDS:
            return (
                " ".join(old_words[start:end]) if any(map(str.isdigit, "".join(new_words[new_start:new_end]))) else ""
            )
    return ""
