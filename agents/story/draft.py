"""Turns changes of a story's lines into a rewrite and its Jira edits."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Literal

from agents.story.parsing import LineGroup, Story, StoryLine, TicketFieldName, parse_story_lines
from agents.story.results import (
    Criterion,
    PreviewKind,
    PreviewLine,
    ProposedEdit,
    Rewrite,
    SplitStory,
    StoryCitation,
    order_edits,
)
from agents.story.vocabulary import FORMS
from agents.text.credentials import MASK
from agents.text.digests import compute_short_id
from agents.text.excerpts import truncate_words
from config.lexicons import split_phrases
from config.story import StorySettings
from connectors.records import TextEdit

MAX_QUESTIONS = 3
MAX_TITLE_CHARACTERS = 255  # Jira's limit


@dataclass(frozen=True, slots=True)
class LineChange:
    target: StoryLine | Literal["opening", "criterion"]  # the line to replace, or the kind of line to add
    text: str  # empty to remove the line
    source: StoryCitation | None = None
    is_assumption: bool = False


def list_editable_lines(story: Story) -> list[StoryLine]:
    """Return the lines that an edit can address unambiguously. Editing a masked line would lose its credential."""
    counts = Counter((line.field, line.text) for line in story.lines)
    return [
        line
        for line in story.lines
        if line.kind in ("title", "sentence", "item") and counts[line.field, line.text] == 1 and MASK not in line.text
    ]


def build_rewrite(
    story: Story,
    settings: StorySettings,
    changes: Sequence[LineChange],
    questions: Sequence[str],
    split: Sequence[SplitStory],
    *,
    by_model: bool = False,
    criteria_numbers: Collection[int] | None = None,
) -> Rewrite | None:
    """`criteria_numbers` are the lines to show as criteria, in place of those that the parser found."""
    if not (changes or questions or split):
        return None
    supported = [change for change in changes if not change.is_assumption]
    proposed = tuple(ProposedEdit(_build_edit(story, settings, change), change.source) for change in supported)
    assumptions = tuple(
        ProposedEdit(_build_edit(story, settings, change), change.source, f"a{number}")
        for number, change in enumerate((change for change in changes if change.is_assumption), 1)
    )
    revised, changes_by_number = _apply_changes(story, settings, supported)

    def get_source(lines: Sequence[StoryLine]) -> StoryCitation | None:
        return next((changes_by_number[line.number].source for line in lines if line.number in changes_by_number), None)

    added_numbers = {number for number, change in changes_by_number.items() if change.target == "criterion"}
    criteria = tuple(
        Criterion(LineGroup(lines).text, get_source(lines), any(line.number in changes_by_number for line in lines))
        for lines in _list_criteria(revised, None if criteria_numbers is None else {*criteria_numbers, *added_numbers})
    )
    # A changed line may become the story sentence.
    new_sentence_numbers = {line.number for line in _apply_changes(story, settings, changes)[0].sentence_lines}
    sentence_lines = story.sentence_lines or [line for line in story.lines if line.number in new_sentence_numbers]
    criterion_groups = _list_criteria(story, criteria_numbers)
    shown_lines = {
        story.criteria_label,
        *sentence_lines,
        *(change.target for change in changes),
        *chain(*criterion_groups),
    }
    has_title = bool(story.ticket.title.strip())
    title = revised.lines[0].text if has_title else truncate_words(revised.subject.removeprefix("to "), 10)
    prose = " ".join(line.text for line in revised.lines if line.field == "description" and line.kind == "sentence")
    edits = order_edits(entry.edit for entry in proposed)
    questions = tuple(dict.fromkeys(questions))[:MAX_QUESTIONS]
    return Rewrite(
        compute_short_id("r", edits, assumptions, questions, split),
        title,
        revised.sentence.text if revised.sentence else prose or revised.headline,
        criteria,
        questions,
        tuple(part.sentence for part in split),
        edits,
        get_source(revised.sentence_lines),
        by_model and bool(changes or split),
        proposed,
        assumptions,
        tuple(split),
        _build_preview(story, (*proposed, *assumptions), sentence_lines, criterion_groups),
        any(line.kind not in ("title", "heading") and line not in shown_lines for line in story.lines),
    )


def list_open_assumptions(story: Story, rewrite: Rewrite) -> list[LineChange]:
    """Return the assumptions of `rewrite` that `story`, its applied result, does not contain yet."""
    lines = {(line.field, line.text): line for line in list_editable_lines(story)}
    changes = []
    for assumption in rewrite.assumptions:
        edit = assumption.edit
        if edit.action == "replace":
            if line := lines.get((edit.field, edit.before)):
                changes.append(LineChange(line, edit.after, assumption.source, True))
        elif edit.after not in " ".join(story.ticket.text.split()):
            changes.append(
                LineChange("opening" if edit.action == "prepend" else "criterion", edit.after, assumption.source, True)
            )
    return changes


def format_rewrite(rewrite: Rewrite) -> str:
    """Return `rewrite` as plain text for a prompt, numbered as in the comment."""
    return "\n".join(
        [
            *(f"Change: {entry.edit.after}" for entry in rewrite.changes if entry.edit.after),
            *(
                f"To confirm, {entry.id}: {entry.edit.after or 'remove ' + entry.edit.before}"
                for entry in rewrite.assumptions
            ),
            *(f"Split, story {number}: {sentence}" for number, sentence in enumerate(rewrite.split, 1)),
            *(f"Question {number}: {question}" for number, question in enumerate(rewrite.questions, 1)),
        ]
    )


def _list_criteria(story: Story, line_numbers: Collection[int] | None) -> list[tuple[StoryLine, ...]]:
    groups = [criterion.lines for criterion in story.criteria]
    if line_numbers is None:
        return groups
    groups_by_line = {line: group for group in groups for line in group}
    lines = (line for line in story.lines if line.number in line_numbers and line not in story.sentence_lines)
    return list(dict.fromkeys(groups_by_line.get(line, (line,)) for line in lines if line.field != "title"))


def _build_preview(
    story: Story,
    entries: Sequence[ProposedEdit],
    sentence_lines: Sequence[StoryLine],
    criteria: Sequence[Sequence[StoryLine]],
) -> tuple[PreviewLine, ...]:
    """Return the story sentence, the criteria and the other changed lines, as they are if `apply` writes `entries`."""
    if not entries:
        return ()
    replacements = {(entry.edit.field, entry.edit.before): entry for entry in entries if entry.edit.action == "replace"}
    openings = [entry for entry in entries if entry.edit.action == "prepend"]
    additions = [entry for entry in entries if entry.edit.action in ("insert", "append")]
    # A new story sentence takes over from one in the title, which is then shown as a title.
    sentence_lines = [line for line in sentence_lines if not (openings and line.field == "title")]
    preview: list[PreviewLine] = []

    def add_group(kind: PreviewKind, lines: Sequence[StoryLine] = (), addition: ProposedEdit | None = None) -> None:
        group = len(preview)
        for line in lines:
            change = replacements.pop((line.field, line.text), None)
            line_kind = (
                kind if not change else "title" if line.field == "title" else kind if change.edit.after else "other"
            )
            preview.append(PreviewLine(line_kind, change.edit.after if change else line.text, change, group))
        if addition:
            preview.append(PreviewLine(kind, addition.edit.after, addition, group))

    for entry in openings:
        add_group("story", addition=entry)
    add_group("story", sentence_lines)
    for lines in criteria:
        add_group("criterion", [line for line in lines if line not in sentence_lines])
    for entry in additions:
        add_group("criterion", addition=entry)
    for line in story.lines:
        if (line.field, line.text) in replacements:
            add_group("other", [line])
    return tuple(preview)


def _apply_changes(
    story: Story, settings: StorySettings, changes: Sequence[LineChange]
) -> tuple[Story, dict[int, LineChange]]:
    """Return the changed story, and each change by the number of its line in that story."""
    lines, changes_by_number = list(story.lines), {}
    for change in changes:
        if isinstance(change.target, StoryLine):
            number = change.target.number
            lines[number] = change.target._replace(text=change.text)
        elif change.target == "opening":
            lines.append(StoryLine("description", number := len(lines), "sentence", change.text, -1))
        else:
            lines.append(StoryLine("criteria", number := len(lines), "item", change.text, -2))
        changes_by_number[number] = change
    return parse_story_lines(story.ticket, tuple(lines), settings), changes_by_number


def _build_edit(story: Story, settings: StorySettings, change: LineChange) -> TextEdit:
    if isinstance(change.target, StoryLine):
        return TextEdit(change.target.field, "replace", change.target.text, change.text)
    if change.target == "opening":
        return TextEdit("description", "prepend", "", change.text)
    last = story.criteria[-1].lines[0] if story.criteria else None
    if last and last.kind == "item" and last in list_editable_lines(story):
        return TextEdit(last.field, "insert", last.text, change.text)
    field: TicketFieldName = "description" if story.ticket.criteria_field is None else "criteria"
    label = story.criteria_label
    # An append continues a final list, so a label with only items below it needs no new heading.
    if field == "criteria" or (label and all(line.kind == "item" for line in story.lines[label.number + 1 :])):
        return TextEdit(field, "append", "", change.text)
    default_heading = split_phrases(FORMS.get(story.language, FORMS["english"])["criteria_headings"])[0].capitalize()
    return TextEdit(field, "append", next(iter(settings.criteria_headings), default_heading), change.text)
