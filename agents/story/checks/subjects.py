"""Compares what a story's quantity is about with what a statement's is about, by the terms that precede them."""

from difflib import SequenceMatcher
from itertools import pairwise
from typing import Literal

from agents.story.parsing import Story
from agents.story.specification import SpecificationStatement
from agents.story.vocabulary import extract_topic_terms
from agents.text.quantities import Quantity
from agents.text.words import split_words

SubjectComparison = Literal["unknown", "narrower", "different"]

MAX_SUBJECT_WORDS = 3


def compare_subjects(
    story: Story, claim: str, value: Quantity, statement: SpecificationStatement, specified_value: Quantity
) -> SubjectComparison:
    """`claim` is the text of `story` that holds `value`."""
    language, claim_start = story.language, claim.partition(value.text)[0]
    claim_terms = _list_terms(claim_start, language)
    rule_terms = _list_terms(statement.block.text.partition(specified_value.text)[0], language)
    story_terms = extract_topic_terms(story.ticket.text, language)
    context_terms = extract_topic_terms(statement.context.text_with_context, language)
    # The ranges of `rule_terms` in whose position the claim has only foreign terms.
    swaps = [
        (rule_start, rule_end)
        for tag, start, end, rule_start, rule_end in SequenceMatcher(None, claim_terms, rule_terms).get_opcodes()
        if tag == "replace" and context_terms.isdisjoint(claim_terms[start:end])
    ]
    # "Invoices are kept" and "recordings are kept". Directly before the quantity, a swap is often just another verb.
    if any(end < len(rule_terms) and story_terms.isdisjoint(rule_terms[start:end]) for start, end in swaps):
        return "different"
    # A foreign term before a shared one: "night ticket" and "ticket".
    opening = [extract_topic_terms(word, language) for word in claim_start.split()[:MAX_SUBJECT_WORDS]]
    if any(first - context_terms and second & context_terms for first, second in pairwise(opening)):
        return "narrower"
    return "unknown"


def _list_terms(text: str, language: str) -> list[str]:
    return [term for word in split_words(text) if word.isalpha() for term in extract_topic_terms(word, language)]
