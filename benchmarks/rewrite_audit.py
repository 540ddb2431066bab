"""Finds invented and lost facts in a rewritten story. It shares no code with the product's checks."""

import re

NUMBER = re.compile(
    r"\d+(?:[.,:]\d+)*|\b(?:two|three|four|five|six|seven|eight|nine|ten|twenty|thirty|hundred)\b", re.I
)
TEMPLATE_WORDS = {"want", "would", "like", "need", "able", "ability", "that", "have", "order", "should", "with", "from"}
STEM_LENGTH = 4


def find_invented_numbers(before, after):
    return sorted(set(NUMBER.findall(after.lower())) - set(NUMBER.findall(before.lower())))


def find_lost_facts(before, after):
    """Return the numbers, negations and long words (compared by prefix) of `before` that `after` lacks."""
    stems = {word[:STEM_LENGTH] for word in re.findall(r"\w+", after.lower())}
    facts = set(re.findall(r"\b(?:[a-z]{4,}|no|not)\b", before.lower())) - TEMPLATE_WORDS
    return sorted(word for word in facts if word[:STEM_LENGTH] not in stems) + find_invented_numbers(after, before)
