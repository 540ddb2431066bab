"""Parse a ticket into its story sentence, acceptance criteria and other lines, with their positions."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import takewhile
from typing import Literal, NamedTuple

from agents.story.sentence import StorySentence, get_grammar, parse_sentence
from agents.story.vocabulary import FORMS, PhraseList, build_phrase_regex, extract_topic_terms, get_word_list
from agents.text.credentials import mask_ticket
from agents.text.words import detect_language
from config.lexicons import split_phrases
from config.story import StorySettings
from connectors.document import Document
from connectors.records import Ticket

TicketFieldName = Literal["title", "description", "criteria"]

_SCENARIO_STEPS = [form["scenario"] for form in FORMS.values()]
_STEP = re.compile(
    build_phrase_regex(["and", "but", "und", *(word for steps in _SCENARIO_STEPS for word in steps[1:])]), re.I
)
_SCENARIO = re.compile(
    "|".join(
        rf"(?:^|:\s*)\W*(?:{given}|{when})\b.{{1,600}}?\b{then}\b|^\W*{given}\b.{{1,600}}?\b{when}\b"
        for given, when, then in _SCENARIO_STEPS
    ),
    re.I,
)
_FIRST_STEP = re.compile(build_phrase_regex(word for steps in _SCENARIO_STEPS for word in steps[:2]), re.I)
# Placeholder text of an unfilled template.
_PLACEHOLDER = re.compile(r"\W*(?:tbd|tbc|todo|to do|n/?a|none|x|<[^>]*>|(?:given|when|then|and|\W)+)?\W*", re.I)
# A short line that only points elsewhere or trails off.
_POINTER = re.compile(
    rf"\W*{build_phrase_regex(get_word_list('pointers'))}(?: \S+){{0,4}}|(?:\S+ ?){{1,3}}(?:\.\.\.|…)", re.I
)
# These lists describe the team's process and are not acceptance criteria.
_PROCESS = re.compile(r"\W*(?:definition of (?:ready|done)|do[dr]\b)", re.I)
_CHECKLIST = re.compile(rf"{_PROCESS.pattern}|\W*(?:(?:testing )?notes?\W*$|out of scope)", re.I)
MAX_STORY_CHARACTERS = 100_000  # three times the default limit of a text field in Jira
MAX_LABEL_WORDS = 4  # a line this short that ends in a colon acts as a heading


class StoryLine(NamedTuple):
    """A block of a ticket, or its title or one of its headings."""

    field: TicketFieldName
    number: int  # index in the ticket's lines
    kind: str
    text: str
    group: int = 0
    depth: int = 0


@dataclass(frozen=True, slots=True)
class LineGroup:
    """Text that may span several lines, such as the steps of a scenario."""

    lines: tuple[StoryLine, ...]

    @property
    def text(self) -> str:
        return " ".join(line.text for line in self.lines)


@dataclass(frozen=True, slots=True)
class Story:
    ticket: Ticket
    language: str
    lines: tuple[StoryLine, ...]
    sentence: StorySentence | None
    sentence_lines: tuple[StoryLine, ...]  # the lines that contain `sentence`
    other_sentences: tuple[StorySentence, ...]  # further story sentences
    criteria: tuple[LineGroup, ...]
    criteria_label: StoryLine | None

    @property
    def is_english(self) -> bool:
        return self.language == "english"

    @property
    def headline(self) -> str:
        """The story sentence, else the first line that is not a heading."""
        if self.sentence:
            return self.sentence.text
        return next((line.text for line in self.lines if line.kind != "heading"), "")

    @property
    def subject(self) -> str:
        """The title and the need."""
        if not self.sentence:
            return self.headline
        in_title = self.sentence_lines[0].field == "title"
        return self.sentence.need if in_title else f"{self.ticket.title}. {self.sentence.need}".lstrip(". ")

    @property
    def listed_needs(self) -> list[str]:
        """The items after "As a member, I want to:"."""
        if not (self.sentence and self.sentence.text.endswith(":")) or extract_topic_terms(
            self.sentence.need, self.language
        ):
            return []
        items = list(takewhile(lambda line: line.kind == "item", self.lines[self.sentence_lines[-1].number + 1 :]))
        return [line.text for line in items if line.depth == items[0].depth]


def is_story(ticket: Ticket, settings: StorySettings) -> bool:
    """Return whether `ticket` is a story; a ticket without an issue type counts as one."""
    return not ticket.subtask and ticket.type.casefold() in ("", *map(str.casefold, settings.issue_types))


def is_too_long(ticket: Ticket) -> bool:
    documents = filter(None, (ticket.description, ticket.criteria_field))
    sections = [section for document in documents for section in document.sections]
    texts = [block.text for section in sections for block in section.blocks] + [section.title for section in sections]
    return len(ticket.title) + sum(map(len, texts)) > MAX_STORY_CHARACTERS


def parse_story(ticket: Ticket, settings: StorySettings) -> Story:
    """Parse `ticket` with its credentials masked, so that no finding, rewrite or prompt contains one."""
    ticket = mask_ticket(ticket)
    return parse_story_lines(ticket, _extract_lines(ticket), settings)


def parse_story_lines(ticket: Ticket, lines: tuple[StoryLine, ...], settings: StorySettings) -> Story:
    language = detect_language(" ".join(line.text for line in lines))
    criteria, label = _extract_criteria(lines, settings.criteria_headings)
    criteria_line_numbers = {line.number for criterion in criteria for line in criterion.lines}
    candidates = list(_find_sentences(lines, language, settings.template))
    # Prefer a sentence outside the criteria, then the most complete one, then the description over the title.
    candidates.sort(
        key=lambda candidate: (
            candidate[1][0].number in criteria_line_numbers,
            -candidate[0].part_count,
            candidate[1][0].field == "title",
        )
    )
    sentence, sentence_lines = candidates[0] if candidates else (None, ())
    criteria = [criterion for criterion in criteria if criterion.lines[0] not in sentence_lines]
    others = tuple(
        other
        for other, other_lines in candidates[1:]
        if other.role and other_lines[0].field != "title" and other_lines[0].number not in criteria_line_numbers
    )
    return Story(ticket, language, lines, sentence, sentence_lines, others, tuple(criteria), label)


def is_scenario(text: str) -> bool:
    return bool(_SCENARIO.search(text[:2000]))


def _extract_lines(ticket: Ticket) -> tuple[StoryLine, ...]:
    lines = [StoryLine("title", 0, "title", ticket.title)] if ticket.title.strip() else []

    def add_lines(field: TicketFieldName, document: Document) -> None:
        for section in document.sections:
            if section.title:
                lines.append(StoryLine(field, len(lines), "heading", section.title, depth=section.level))
            for block in section.blocks:
                if block.kind != "image":
                    lines.append(StoryLine(field, len(lines), block.kind, block.text, block.group, block.depth))

    add_lines("description", ticket.description)
    if ticket.criteria_field:
        add_lines("criteria", ticket.criteria_field)
    return tuple(lines)


def _find_sentences(
    lines: tuple[StoryLine, ...], language: str, template: str
) -> Iterator[tuple[StorySentence, tuple[StoryLine, ...]]]:
    grammar = get_grammar(language, template)
    index = 0
    while index < len(lines):
        first, end = lines[index], index + 1
        text = first.text
        # "As a ...", "I want ..." and "so that ..." are often on separate lines.
        for phrase in (grammar.opening, grammar.wish, grammar.reason):
            is_next = end < len(lines) and lines[end].field == first.field and phrase.match(lines[end].text)
            if is_next and (grammar.reason.match(text) if phrase is grammar.opening else not phrase.search(text)):
                text, end = f"{text} {lines[end].text}", end + 1
        sentence = None if first.kind == "code" else parse_sentence(text, language, template)
        if sentence:
            yield sentence, lines[index:end]
        index = end if sentence else index + 1


@cache
def _compile_label_patterns(custom_headings: tuple[str, ...]) -> tuple[PhraseList, re.Pattern[str], re.Pattern[str]]:
    """Return the criteria labels, a pattern for one at the start of a line, and a pattern for one inside a line."""
    names = [*custom_headings, *(name for form in FORMS.values() for name in split_phrases(form["criteria_headings"]))]
    distinct = [name for name in names if len(name) > len("requirements")]
    return (
        PhraseList(names),
        re.compile(
            rf"[\W\d]*{build_phrase_regex(names)}(?: ?\([^)]*\))?(?:\W*$|\s*#?\d*\s*[:–—-]\s*|\s*#?\d+\W*)", re.I
        ),
        re.compile(rf"{build_phrase_regex(distinct)}\W*|\b(?:ACs?|COS):\s*", re.I),
    )


def _extract_criteria(
    lines: tuple[StoryLine, ...], custom_headings: tuple[str, ...]
) -> tuple[list[LineGroup], StoryLine | None]:
    labels, prefix_pattern, inline_pattern = _compile_label_patterns(custom_headings)
    labelled: list[StoryLine] = []
    label = None
    in_criteria = in_checklist = False
    for line in lines:
        if line.kind != "item":
            in_checklist = bool(_PROCESS.match(line.text))
        elif in_checklist and not in_criteria and not line.text.endswith(":"):
            continue  # a process checklist often has an item named "Acceptance criteria"
        may_be_label = line.field != "title" and labels.may_occur_in(line.text)
        match = prefix_pattern.match(line.text) if may_be_label else None
        if may_be_label and not match and line.field == "description" and (match := inline_pattern.search(line.text)):
            # In prose, "the acceptance criteria are open" is not a label.
            match = match if line.kind == "heading" or match[0][0].isupper() or ":" in match[0] else None
        if _CHECKLIST.match(line.text) and any(candidate.text for candidate in labelled):
            in_criteria = False
        elif match:
            label, in_criteria = line, True
            labelled.append(line._replace(text=line.text[match.end() :]))
        elif in_criteria and label and _is_criteria_end(line, label, labelled[-1]):
            in_criteria = False
        elif (in_criteria or line.field == "criteria") and line.kind != "heading":
            labelled.append(line)
    criteria = [candidate for candidate in _group_lines(labelled) if not _is_placeholder(candidate.text)]
    if not criteria:
        description_lines = [line for line in lines if line.field == "description"]
        criteria = [candidate for candidate in _group_lines(description_lines) if is_scenario(candidate.text)]
    return criteria, label


def _is_placeholder(text: str) -> bool:
    return bool(_PLACEHOLDER.fullmatch(text[:80]) or (len(text) < 80 and _POINTER.fullmatch(text)))


def _is_criteria_end(line: StoryLine, label: StoryLine, previous: StoryLine) -> bool:
    if line.field != label.field or line.text.lower().startswith(("scenario", "szenario", "scénario")):
        return False
    if line.kind == "heading":
        return label.kind != "heading" or line.depth <= label.depth
    if line.kind != "sentence" or _FIRST_STEP.match(line.text) or _STEP.match(line.text):
        return False
    is_label = re.match(rf"(?:\w+ ?){{1,{MAX_LABEL_WORDS}}}:$|(?:notes?|out of scope)\b", line.text[:60], re.I)
    return bool(is_label and previous.text) or (previous.kind == "item" and label.kind != "heading")


def _group_lines(lines: list[StoryLine]) -> Iterator[LineGroup]:
    """Group the steps of a scenario, or a list item with its nested items, into one criterion."""
    group: list[StoryLine] = []
    for line in (line for line in lines if line.text):
        if group:
            first = group[0]
            nested = line.kind == first.kind == "item" and line.depth > first.depth
            in_scenario = _FIRST_STEP.match(first.text) and _STEP.match(line.text)
            starts_new_scenario = _FIRST_STEP.match(line.text) and (len(group) > 1 or is_scenario(first.text))
            if not (nested or (in_scenario and not starts_new_scenario)):
                yield LineGroup(tuple(group))
                group = []
        group.append(line)
    if group:
        yield LineGroup(tuple(group))
