"""Synthetic stories and pages for scale benchmarks, with realistic structure and unrelated topics."""

import random

from agents.text.words import split_words

ROLES = split_words("clerk auditor planner buyer editor nurse pilot teacher analyst trainer courier chemist")
VERBS = split_words("approve archive assign compare export import merge print publish renew schedule validate")
ADJECTIVES = split_words("draft urgent foreign signed monthly shared rejected internal pending seasonal bulk manual")
NOUNS = split_words("""invoice contract timetable sample manifest budget licence survey voucher roster permit dossier
quotation forecast certificate shipment inspection lecture recipe ledger patent tender warranty audit""")
UNITS = split_words("seconds minutes hours days pages entries")
SENTENCE_TEMPLATES = (
    "The {role} can {verb} at most {number} {kind} {thing}s in one {other}.",
    "A {kind} {thing} is kept for {number} {unit} after the {other} was closed.",
    "Only the {role} may {verb} a {thing} that belongs to a {kind} {other}.",
    "If the {thing} has no {other}, the {role} is asked to {verb} it again.",
)
SENTENCES_PER_SECTION = 5
SECTIONS_PER_PRINTED_PAGE = 6


class TextGenerator:
    def __init__(self):
        self._rng = random.Random(1)

    def _choose_words(self):
        choose = self._rng.choice
        word_lists = {"role": ROLES, "verb": VERBS, "kind": ADJECTIVES, "thing": NOUNS, "other": NOUNS, "unit": UNITS}
        return {name: choose(candidates) for name, candidates in word_lists.items()} | {
            "number": self._rng.randrange(2, 100)
        }

    def generate_sentence(self):
        return self._rng.choice(SENTENCE_TEMPLATES).format(**self._choose_words())

    def generate_story(self):
        """Return a (title, description) pair."""
        chosen_words = self._choose_words()
        need = "{verb} a {kind} {thing} of each {other}".format(**chosen_words)
        criteria = "".join(f"\n* {self.generate_sentence()}" for _ in range(2))
        return (
            need.capitalize(),
            f"As a {chosen_words['role']}, I want to {need} so that none is late.\n\nAcceptance criteria:{criteria}",
        )

    def generate_markdown(self, section_count):
        def generate_section(number):
            title = "{kind} {thing}s".format(**self._choose_words()).capitalize()
            return (
                f"## {title} {number}\n\n{' '.join(self.generate_sentence() for _ in range(SENTENCES_PER_SECTION))}\n\n"
            )

        return "".join(map(generate_section, range(section_count)))
