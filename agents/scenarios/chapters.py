"""Find the chapter that a request names, with its subsections and the sections that it references."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from rapidfuzz import fuzz

from agents.scenarios.records import SourceSection
from agents.text.excerpts import join_limited
from agents.text.words import detect_language, extract_terms, split_words, stem_word
from config.errors import InputError
from config.words import load_word_lists
from connectors.document import Document, Section

# A heading with one or two typos scores above this; a different word does not.
MIN_TYPO_SCORE = 85
# A larger referenced section is a separate feature, whose tests would outnumber the chapter's.
MAX_REFERRED_BLOCKS = 30
# Two forms of one word ("cancel", "cancellation") score above this.
MIN_WORD_FORM_SCORE = 65
MAX_LISTED_CHAPTERS = 25

_LISTS = load_word_lists("scenarios")
_REQUEST_WORDS = frozenset(_LISTS["request"].split())
_NUMBERED = re.compile(r"^((?:[A-Z]\.)?\d+(?:\.\d+)*)[.)]?\s+(.*)")
_NUMBER = re.compile(r"(?<![\w.])(?:[A-Z]\.)?\d+(?:\.\d+)*(?!\w)")
_CONJUNCTION = re.compile(r" (?:and|or|&|und|oder) |[,;/]", re.I)
_REFERENCE_CUE = re.compile(rf"\b(?:{'|'.join(_LISTS['pointers'])})\b", re.I)
_NUMBERED_REFERENCE = re.compile(
    r"(?:\b(?:section|chapter|clause|abschnitt|kapitel|see)|§) ?(\d+(?:\.\d+)*)(?!\w)", re.I
)


class UnresolvedChapterError(InputError):
    """The request matches no chapter or several chapters."""

    def __init__(self, problem: str, choices: Sequence[str]) -> None:
        self.choices = tuple(choices)
        choice_list = join_limited(choices, MAX_LISTED_CHAPTERS, "; ")
        super().__init__(f"{problem}. Name one of: {choice_list}" if choices else f"{problem}: it has no headings.")


@dataclass(frozen=True, slots=True)
class Chapter:
    title: str
    passages: tuple[SourceSection, ...]
    notes: tuple[str, ...] = ()


def retrieve_chapter(document: Document, request: str | None) -> Chapter:
    sections = document.sections
    if not any(section.blocks for section in sections):
        raise InputError(f"{document.title or 'The document'} holds no text to test; give a specification with text.")
    if not (request and request.strip()):
        return Chapter(document.title, tuple(SourceSection(document, section) for section in sections))
    start = _find_chapter_index(document, request.strip())
    selected = list(_get_subtree_range(sections, start))
    notes = []
    for referred in _find_referenced_sections(sections, selected):
        subtree = [index for index in _get_subtree_range(sections, referred) if index not in selected]
        if sum(len(sections[index].blocks) for index in subtree) > MAX_REFERRED_BLOCKS:
            notes.append(
                f"The chapter refers to “{_format_label(sections[referred])}”; ask for that one to test it too."
            )
        elif subtree:
            notes.append(f"“{_format_label(sections[referred])}” is included because the chapter refers to it.")
            selected += subtree
    return Chapter(
        _format_label(sections[start]),
        tuple(SourceSection(document, sections[index]) for index in selected),
        tuple(notes),
    )


def strip_heading_number(heading: str) -> str:
    """Return `heading` without its number."""
    numbered = _NUMBERED.match(heading)
    return (numbered[2] if numbered else heading).rstrip(": ")


def _get_section_number(section: Section) -> str:
    numbered = _NUMBERED.match(section.title)
    return section.number.rstrip(".") or (numbered[1] if numbered else "")


def _format_label(section: Section) -> str:
    return f"{_get_section_number(section)} {strip_heading_number(section.title)}".strip()


def _format_full_label(section: Section) -> str:
    return _format_label(section) if _get_section_number(section) else " > ".join(section.path[-2:])


def _find_chapter_index(document: Document, request: str) -> int:
    titled_sections = {index: section for index, section in enumerate(document.sections) if section.title}
    language = detect_language(document.text)
    matches = _match_sections(titled_sections, request, language)
    # If all matches are nested in the first one, the request refers to that chapter.
    if matches and set(matches) <= set(_get_subtree_range(document.sections, matches[0])):
        return matches[0]
    if matches:
        raise UnresolvedChapterError(
            f"Several chapters fit “{request}”", [_format_full_label(titled_sections[index]) for index in matches]
        )
    query_terms = [word for word in extract_terms(request, language) if word not in _REQUEST_WORDS]
    nearest = sorted(
        titled_sections.values(),
        key=lambda section: -_count_similar_terms(query_terms, extract_terms(section.title, language)),
    )
    labels = list(dict.fromkeys(map(_format_label, nearest)))
    raise UnresolvedChapterError(f"No chapter of {document.title or 'the document'} fits “{request}”", labels)


def _count_similar_terms(query_terms: Sequence[str], heading: Sequence[str]) -> int:
    """Return the number of `query_terms` that have a similar term in `heading`."""
    return sum(
        any(
            word[0] == heading_term[0] and fuzz.ratio(word, heading_term) >= MIN_WORD_FORM_SCORE
            for heading_term in heading
        )
        for word in query_terms
    )


def _match_sections(sections: dict[int, Section], request: str, language: str) -> list[int]:
    """Return the indexes of the best-matching `sections`, using the strictest comparison that finds any."""
    names = {index: split_words(strip_heading_number(section.title)) for index, section in sections.items()}
    query_terms = split_words(request)
    transforms = (strip_heading_number, lambda title: title)
    exact = [
        index
        for index, section in sections.items()
        if query_terms
        in [
            split_words(text)
            for text in (_format_full_label(section), *(transform(section.title) for transform in transforms))
        ]
    ]
    if exact and query_terms:
        return exact
    numbers = set(_NUMBER.findall(request))
    numbered = [index for index, section in sections.items() if _get_section_number(section) in numbers]
    topic = " ".join(word for word in query_terms if word not in _REQUEST_WORDS)
    topic_terms = set(extract_terms(topic, language))
    heading_stems = {index: {stem_word(word, language) for word in name} for index, name in names.items()}
    if numbered:
        # A heading may contain a number, as in "4.2 Limits of tier 2", so the match with most shared terms wins.
        max_overlap = max(len(heading_stems[index] & topic_terms) for index in numbered)
        return [index for index in numbered if len(heading_stems[index] & topic_terms) == max_overlap]
    phrase = f" {' '.join(query_terms)} "
    name_matches = [
        index for index, name in names.items() if f" {' '.join(name)} " in phrase and heading_stems[index] & topic_terms
    ]
    paths = {index: set(extract_terms(" ".join(section.path), language)) for index, section in sections.items()}
    path_matches = [index for index in sections if heading_stems[index] & topic_terms and topic_terms <= paths[index]]
    if not path_matches and len(parts := _CONJUNCTION.split(request)) > 1:
        # If "Fares and refunds" matches no single chapter, it may name two.
        part_matches = sorted(
            {index for part in parts[:MAX_LISTED_CHAPTERS] for index in _match_sections(sections, part, language)}
        )
        if len(part_matches) > 1 and not any(_CONJUNCTION.search(sections[index].title) for index in name_matches):
            return part_matches
    if candidates := [index for index in name_matches if index in path_matches] or path_matches or name_matches:
        max_overlap = max(len(heading_stems[index] & topic_terms) for index in candidates)
        return [index for index in candidates if len(heading_stems[index] & topic_terms) == max_overlap]
    return [index for index, name in names.items() if topic and fuzz.ratio(topic, " ".join(name)) >= MIN_TYPO_SCORE]


def _get_subtree_range(sections: Sequence[Section], start: int) -> range:
    end = start + 1
    while end < len(sections) and sections[end].level > sections[start].level:
        end += 1
    return range(start, end)


def _find_referenced_sections(sections: Sequence[Section], selected: Sequence[int]) -> list[int]:
    referencing_texts = [
        block.text for index in selected for block in sections[index].blocks if _REFERENCE_CUE.search(block.text)
    ]
    numbers = {number for text in referencing_texts for number in _NUMBERED_REFERENCE.findall(text)}
    text = f" {' '.join(split_words(' '.join(referencing_texts)))} "
    names = [" ".join(split_words(strip_heading_number(section.title))) for section in sections]
    counts, selected_indexes = Counter(names), set(selected)

    def is_named(name: str) -> bool:
        forms = (form.format(name) for form in _LISTS["named_sections"])
        return bool(name) and name in text and any(f" {form} " in text for form in forms) and counts[name] == 1

    return [
        index
        for index, section in enumerate(sections)
        if index not in selected_indexes
        and (_get_section_number(section) in numbers or is_named(names[index]))
        and selected[0] not in _get_subtree_range(sections, index)
    ]
