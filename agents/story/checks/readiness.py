"""Readiness checks: a story's acceptance criteria, size and dependencies."""

import re
from collections.abc import Iterator
from functools import cache

from agents.story.checks.registry import Check, Conventions
from agents.story.checks.vagueness import find_vague_words, get_remedy
from agents.story.omissions import has_list, has_long_description
from agents.story.parsing import Story
from agents.story.results import StoryFinding
from agents.story.vocabulary import FORMS, build_phrase_regex, get_phrase_list, get_word_list
from agents.text.excerpts import truncate_words

MAX_SENTENCE_WORDS = 60
MAX_CRITERIA = 7
MAX_ACTION_WORDS = 6  # the action is among the first words of the need
MAX_VACUOUS_WORDS = 10  # a longer criterion usually has something to test beside its vague word
# A long checklist is often only thorough; from this length on it indicates several stories.
MIN_CRITERIA_FOR_DEFECT = 12
_JUST_WORKS = re.compile(
    r"((?:it|this|everything|(?:the )?feature) (?:(?:should|must) )?works?(?: fine| ok)?)[.!]?", re.I
)
_BLOCKING_RELATION = re.compile(r"blocked by|depends on|requires|has to be done after|is preceded by", re.I)
_TICKET_KEY = rf"(?-i:(?!(?:{'|'.join(get_word_list('standards'))})-)[A-Z][A-Z0-9_]{{1,9}}-[1-9]\d*|\#\d+|US\ ?\d+)\b"
_DEPENDENCE, _BUILT = (build_phrase_regex(get_word_list(name)) for name in ("dependence", "built"))
_DEPENDENCY_REGEX = rf"""
    \b(?:we|this(?:\ story)?|work)\ (?:can\ only|cannot|can['’]t)\ (?:be\ )?(?:start|begin|begun)\w*(?:\ this)?
        \ (?:once|after|when|until|before)(?:\ [\w-]+){{1,8}}
  | (?<!\bno\ )(?<!not\ )(?<!n't\ ){_DEPENDENCE}:?\ (?!this\b|it\b|that\b)(?:
        (?:(?:the|story|ticket|issue|task|completion|of)\ ){{0,3}}(?P<key>{_TICKET_KEY})
      | (?:the\ |an?\ )?(?!the\ |an?\ )(?:[\w"'“”-]+\ ){{1,4}}?(?:story|stories|epic)\b
        (?!\ (?!is\b|are\b|has\b|being\b|to\b)\w)
      | story\ \d+
      | (?:[\w"'“”-]+\ ){{1,6}}?(?:is|are|been|being)\ {_BUILT}
    )"""


MISSING_CRITERIA = Check("missing_criteria", "T", "no criteria", rank=80)


@MISSING_CRITERIA.register_finder
def _check_missing_criteria(story: Story, conventions: Conventions) -> Iterator[StoryFinding]:
    if story.criteria:
        return
    quote, question, label = truncate_words(story.headline), "How will you see that this is done?", story.criteria_label
    if label and story.sentence_lines and story.sentence_lines[0].number - label.number in (0, 1):
        message = "The only criterion is the story itself. Add what a tester can check."
        yield MISSING_CRITERIA.create_finding(quote, message, question=question)
    elif label:
        message = "The criteria are empty, or only point elsewhere. Add what a tester can check."
        yield MISSING_CRITERIA.create_finding(quote, message, question=question)
    elif has_list(story) or has_long_description(story):
        message = "No part is marked as acceptance criteria. If the description holds them, mark them as such."
        yield MISSING_CRITERIA.create_finding(quote, message, minor=True)
    elif story.language in FORMS or conventions.settings.criteria_headings or len(story.lines) <= 2:
        message = "There are no acceptance criteria. Add what a tester can check."
        yield MISSING_CRITERIA.create_finding(quote, message, question=question)


UNMEASURABLE = Check("unmeasurable", "T", "not measurable", rank=90)


@UNMEASURABLE.register_finder
def _check_unmeasurable(story: Story, conventions: Conventions) -> Iterator[StoryFinding]:
    if not story.is_english:
        return
    for line in (line for criterion in story.criteria for line in criterion.lines if line.kind != "code"):
        vacuous_match = _JUST_WORKS.fullmatch(line.text)
        for word in [vacuous_match[1]] if vacuous_match else find_vague_words(line.text, conventions.settings):
            message = f"A tester cannot tell when this criterion is met. Give {get_remedy(word)}."
            is_minor = len(line.text.split()) > MAX_VACUOUS_WORDS
            yield UNMEASURABLE.create_finding(
                word, message, about=word, minor=is_minor, question=f"What counts as “{word}” here?"
            )


NO_FAILURE_CASE = Check("no_failure_case", "T", "no failure case", rank=130)


@NO_FAILURE_CASE.register_finder
def _check_failure_case(story: Story, _: Conventions) -> Iterator[StoryFinding]:
    if not (story.is_english and story.sentence and story.criteria):
        return
    need, actions = story.sentence.need, get_phrase_list("can_fail")
    if not (action := actions.may_occur_in(need) and actions.search(truncate_words(need, MAX_ACTION_WORDS))):
        return
    criteria = " ".join(criterion.text for criterion in story.criteria)
    if not get_phrase_list("failures").search(criteria) and not re.search(r"\b(?:not?|cannot)\b|n['’]t", criteria):
        message = "The criteria cover only success. Add what happens when this fails or is refused."
        question = f"What should happen when “{action[0]}” fails?"
        yield NO_FAILURE_CASE.create_finding(action[0], message, minor=True, question=question)


TOO_BIG = Check("too_big", "S", "too big", rank=60)


@TOO_BIG.register_finder
def _check_size(story: Story, conventions: Conventions) -> Iterator[StoryFinding]:
    points, criterion_count, settings = story.ticket.points, len(story.criteria), conventions.settings
    # The sentences of one paragraph are often one criterion.
    paragraphs = {criterion.lines[0].group for criterion in story.criteria if criterion.lines[0].kind == "sentence"}
    distinct_count = len(paragraphs) + sum(criterion.lines[0].kind in ("item", "row") for criterion in story.criteria)
    if points and points > settings.max_points:
        message = f"It is estimated at {points:g} points; the limit is {settings.max_points:g}. Split it."
        yield TOO_BIG.create_finding(truncate_words(story.headline), message, about="points", exact=True)
    if distinct_count > MAX_CRITERIA:
        message = f"It has {criterion_count} criteria. Split it into stories of at most {MAX_CRITERIA}."
        quote = truncate_words(story.criteria[MAX_CRITERIA].lines[0].text)
        yield TOO_BIG.create_finding(quote, message, about="criteria", minor=distinct_count < MIN_CRITERIA_FOR_DEFECT)
    if not story.sentence:
        return
    if (word_count := len(story.sentence.text.split())) > MAX_SENTENCE_WORDS:
        message = (
            f"The story sentence has {word_count} words. Keep it to {MAX_SENTENCE_WORDS}; move detail to the criteria."
        )
        yield TOO_BIG.create_finding(truncate_words(story.sentence.text), message, about="sentence")
    if story.is_english and (unbounded_match := get_phrase_list("sweeping").search(story.sentence.need)):
        message = "This has no end. Name the part that is needed first."
        yield TOO_BIG.create_finding(unbounded_match[0], message, about=unbounded_match[0], minor=bool(story.criteria))


DEPENDENT = Check("dependent", "I", "dependency", rank=100)


@DEPENDENT.register_finder
def _check_dependencies(story: Story, _: Conventions) -> Iterator[StoryFinding]:
    ticket = story.ticket
    remedy = "Finish that first, or cut this story so that it can be delivered alone."
    for link in ticket.links:
        if _BLOCKING_RELATION.search(link.relation) and not link.done:
            quote = f"{link.relation} {link.key}"
            yield DEPENDENT.create_finding(
                quote, f"It waits for {link.key}. {remedy}", about=link.key, exact=True, tickets=(link.key,)
            )
    if not story.is_english:
        return
    resolved_keys = {ticket.key, *(link.key for link in ticket.links if link.done)}
    for line in (line for line in story.lines if line.kind != "code" and _may_state_dependency(line.text)):
        for match in _compile_dependency_pattern().finditer(line.text):
            if not (key := match["key"]):
                yield DEPENDENT.create_finding(match[0], f"It waits for other work. {remedy}", about="other work")
            elif key not in resolved_keys:
                ticket_keys = (key,) if "-" in key else ()
                yield DEPENDENT.create_finding(
                    match[0], f"It waits for {key}. {remedy}", about=key, tickets=ticket_keys
                )


def _may_state_dependency(text: str) -> bool:
    """Return False if `text` lacks the words that `_DEPENDENCY_REGEX` needs, which is much faster than its search."""
    lowered = text.lower()
    return "start" in lowered or "beg" in lowered or get_phrase_list("dependence").may_occur_in(text)


@cache
def _compile_dependency_pattern() -> re.Pattern[str]:
    return re.compile(_DEPENDENCY_REGEX, re.IGNORECASE | re.VERBOSE)
