"""Checks of the story sentence: Quality User Story criteria, missing benefit and prescribed solution."""

import re
from collections.abc import Iterator

from agents.retrieval.inverted_index import compute_jaccard
from agents.story.checks.conjunctions import Conjunction, find_action_conjunctions, find_conjunctions
from agents.story.checks.registry import Check, Conventions
from agents.story.checks.vagueness import MEASURABLE_REMEDIES, find_vague_words, get_remedy
from agents.story.omissions import has_benefit, has_long_description, has_own_content, list_description_lines
from agents.story.parsing import Story
from agents.story.results import StoryFinding
from agents.story.sentence import SentenceForm, StorySentence, get_grammar
from agents.story.vocabulary import (
    FORMS,
    extract_topic_terms,
    get_custom_phrase_list,
    get_phrase_list,
)
from agents.text.excerpts import truncate_words
from agents.text.quantities import find_quantities

# "(s)", "(re-)" and an abbreviation such as "(VAT)" are spelling, not extra information.
_BRACKETS = re.compile(r"\((?!e?s\)|\w+-\)|[A-Z][A-Za-z]?[A-Z0-9]+s?\))[^()]+\)|\[[^\[\]]+\]")
_TRAILING_CLAUSE = re.compile(r"(?:; | [-–—]{1,2} |—)\S.*")
# A clause after a comma that comments on the need or states a separate rule.
_REMARK = re.compile(r", ((?:which|(?:[\w'-]+ ){1,12}?(?:should|must|shall))\b.*)", re.I)
# A list of details after a colon, or a further sentence whose full stop is missing.
_DETAILS = re.compile(r"(?<=\w): [^,]{1,500},[^,]{1,500},.*")
_RUN_ON = re.compile(r"(?<=[a-z] )(?:The|This|These|It|They|There) (?=[a-z]).*")
_SECOND_REASON = re.compile(r"(?<=\w)[ ,]+(?:so that|in order to)\b.*", re.I)
MAX_QUOTE_WORDS = 12
MIN_SAME_NEED_OVERLAP = 0.5  # a second story sentence with at least this term overlap repeats the first


WELL_FORMED = Check("well_formed", "V", "not a full story", rank=40, is_stylistic=True)


@WELL_FORMED.register_finder
def _check_well_formed(story: Story, conventions: Conventions) -> Iterator[StoryFinding]:
    sentence, settings = story.sentence, conventions.settings
    if not sentence:
        if story.language not in FORMS and not settings.template:
            return
        template = settings.template.format(role="…", need="…", benefit="…") or "As a …, I want …, so that …"
        message = f"There is no story sentence. Say who needs what, and why: “{template}”"
        is_minor = not settings.template and has_own_content(story)
        yield WELL_FORMED.create_finding(
            truncate_words(story.headline), message, minor=is_minor, question="Who needs this, and what for?"
        )
    elif not sentence.role:
        message = "It does not say who wants this. Name the role."
        is_minor = not settings.template and has_own_content(story)
        yield WELL_FORMED.create_finding(
            truncate_words(sentence.text), message, minor=is_minor, question="Who needs this?"
        )
    elif not (extract_topic_terms(sentence.need, story.language) or story.listed_needs):
        message = "It does not say what is wanted. Name the need."
        yield WELL_FORMED.create_finding(truncate_words(sentence.text), message, question="What is needed?")


MISSING_BENEFIT = Check("missing_benefit", "V", "no benefit", rank=70)


@MISSING_BENEFIT.register_finder
def _check_benefit(story: Story, _: Conventions) -> Iterator[StoryFinding]:
    if not (sentence := story.sentence):
        return
    question = "What does this make possible, or what goes wrong without it?"
    if sentence.benefit:
        benefit_terms = extract_topic_terms(sentence.benefit, story.language)
        if benefit_terms and benefit_terms <= extract_topic_terms(sentence.need, story.language):
            message = "The benefit only repeats the need. Say what it is good for."
            yield MISSING_BENEFIT.create_finding(sentence.benefit, message, question=question)
        return
    if has_benefit(story):
        return
    message = "It does not say why. Add what the role gains."
    yield MISSING_BENEFIT.create_finding(
        truncate_words(sentence.need or sentence.text), message, minor=has_long_description(story), question=question
    )


UNIFORM = Check("uniform", "E", "unusual form", rank=150, is_stylistic=True)


@UNIFORM.register_finder
def _check_uniform(story: Story, conventions: Conventions) -> Iterator[StoryFinding]:
    sentence, usual_form, settings = story.sentence, conventions.form, conventions.settings
    if not (sentence and sentence.role) or sentence.form == usual_form:
        return
    if not settings.template and usual_form.wish and not _is_same_language(sentence, usual_form):
        return
    form_source = "The project's template" if settings.template else "Most of the backlog"
    for part, actual, written, expected in zip(
        SentenceForm._fields, sentence.form, sentence.written, usual_form, strict=True
    ):
        # An omitted, implied or causal benefit does not indicate a different template.
        if expected and actual != expected and (part != "reason" or actual not in ("", "because")):
            message = f"{form_source} says “{expected}” here. Use the same form."
            yield UNIFORM.create_finding(
                written or truncate_words(sentence.text, 8), message, minor=not settings.template, exact=True
            )
            return


def _is_same_language(sentence: StorySentence, usual_form: SentenceForm) -> bool:
    return bool(get_grammar(sentence.language).wish.fullmatch(usual_form.wish))


ATOMIC = Check("atomic", "S", "more than one feature", rank=50, is_stylistic=True)


@ATOMIC.register_finder
def _check_atomic(story: Story, _: Conventions) -> Iterator[StoryFinding]:
    if not (sentence := story.sentence):
        return
    need_terms = extract_topic_terms(sentence.need, story.language)
    if others := [
        other
        for other in story.other_sentences
        if compute_jaccard(need_terms, extract_topic_terms(other.need, story.language)) < MIN_SAME_NEED_OVERLAP
    ]:
        message = f"This ticket holds {len(others) + 1} stories. Give each its own ticket."
        yield ATOMIC.create_finding(truncate_words(others[0].text), message, about="several stories")
    elif len(needs := story.listed_needs) > 1:
        message = f"It lists {len(needs)} needs. Give each that is of use alone its own ticket."
        yield ATOMIC.create_finding(truncate_words(needs[1]), message, about="several stories")
    elif story.is_english and (conjunctions := find_conjunctions(sentence.need)):
        if actions := find_action_conjunctions(sentence.need):
            quote = _quote_conjunction(sentence.need, actions[0])
            message = "It asks for more than one action. Split it, so that each can be delivered alone."
            yield ATOMIC.create_finding(quote, message, about=actions[0].second_verb)
        else:
            message = "It asks for more than one thing. Split it if one of them is of use alone."
            yield ATOMIC.create_finding(_quote_conjunction(sentence.need, conjunctions[0]), message, minor=True)


def _quote_conjunction(need: str, conjunction: Conjunction) -> str:
    before = re.search(r"(?<!\S)(?:[^\s,]+ ){0,4}\S* ?$", need[max(0, conjunction.start - 80) : conjunction.start])
    start = conjunction.start - (len(before[0]) if before else 0)
    return truncate_words(need[start:].strip(" ,"), MAX_QUOTE_WORDS)


MINIMAL = Check("minimal", "N", "extra detail", rank=140, is_stylistic=True)


@MINIMAL.register_finder
def _check_minimal(story: Story, _: Conventions) -> Iterator[StoryFinding]:
    if story.sentence and (extra := _find_extra_detail(story, story.sentence)):
        message = "The sentence carries more than role, need and benefit. Move this to the notes or criteria."
        yield MINIMAL.create_finding(truncate_words(extra), message, minor=True)


def _find_extra_detail(story: Story, sentence: StorySentence) -> str:
    if match := _BRACKETS.search(sentence.text) or _TRAILING_CLAUSE.search(f"{sentence.need}\n{sentence.benefit}"):
        return match[0].strip("; -–—")
    if story.is_english:
        if (note := get_phrase_list("notes").search(sentence.text)) and extract_topic_terms(
            sentence.text[note.end() :]
        ):
            return sentence.text[note.start() :]
        if remark := _REMARK.search(sentence.need):
            return remark[1]
        if added := _RUN_ON.search(sentence.need) or _DETAILS.search(sentence.need):
            return added[0].lstrip(": ")
        if second := _SECOND_REASON.search(sentence.benefit):
            return second[0].strip(" ,")
    # With a title, the text after the sentence is the description; without one, it is part of the story.
    last = story.sentence_lines[-1]
    following = story.lines[last.number + 1 : last.number + 2]
    if (
        not (story.ticket.title or story.criteria or story.other_sentences)
        and following
        and following[0].group == last.group
    ):
        return following[0].text
    return ""


AMBIGUOUS = Check("ambiguous", "E", "vague", rank=110)


@AMBIGUOUS.register_finder
def _check_ambiguous(story: Story, conventions: Conventions) -> Iterator[StoryFinding]:
    """Check the need and the requirements for vague words; benefit and background are not built, so are exempt."""
    if not story.is_english:
        return
    lines = (line for line in list_description_lines(story) if line.kind in ("sentence", "item"))
    matches = (get_phrase_list("demands").search(line.text) for line in lines)
    requirements = [match.string[match.start() :] for match in matches if match]
    texts = [story.sentence.need, *requirements] if story.sentence else requirements
    for word in dict.fromkeys(word for text in texts for word in find_vague_words(text, conventions.settings)):
        remedy = get_remedy(word)
        yield AMBIGUOUS.create_finding(
            word,
            f"People will read this differently. Give {remedy}.",
            about=word,
            minor=has_long_description(story)
            or (bool(story.criteria) and (remedy not in MEASURABLE_REMEDIES or _has_quantities(story))),
            question=f"What counts as “{word}” here?",
        )


def _has_quantities(story: Story) -> bool:
    return any(find_quantities(criterion.text) for criterion in story.criteria)


SOLUTION = Check("solution", "N", "solution instead of need", rank=120)


@SOLUTION.register_finder
def _check_solution(story: Story, conventions: Conventions) -> Iterator[StoryFinding]:
    sentence, settings = story.sentence, conventions.settings
    if not (sentence and story.is_english):
        return
    match = get_custom_phrase_list("solutions", settings.solution_words, settings.allowed_words).search(sentence.need)
    if match and not get_phrase_list("technical_roles").search(sentence.role):
        message = "This prescribes how to build it. Say what the role must be able to do, and leave the way open."
        # Minor if a benefit shows the need, or if the title names the product, which is then the story's subject.
        is_subject = (
            not match[0].islower() and match[0] in story.ticket.title and story.sentence_lines[0].field != "title"
        )
        minor = bool(sentence.benefit or is_subject) and match[0].lower() not in map(str.lower, settings.solution_words)
        yield SOLUTION.create_finding(match[0], message, about=match[0], minor=minor)
