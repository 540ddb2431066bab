import random
import re

import pytest

from agents.diff import align_blocks, compute_diff, index_blocks
from connectors.markup.markdown import read_markdown

SECTIONS = [
    "# Loans\n\nA member may borrow up to 5 books. The loan ends after 21 days, unless it is renewed.\n\n"
    "Staff can:\n\n- extend a loan\n- waive the fee\n- block a card\n",
    "# Fees\n\nThe fee is (days - grace) * rate if days >= 3. A notice is sent to the member after 30 minutes.\n\n"
    "| Item | Rate | Renewable |\n|---|---|---|\n| Book | 10 EUR | ✅ |\n| Film | 15 EUR | ❌ |\n",
    "# Returns\n\n1. Scan the received book\n2. Check its colour code\n3. Print a receipt\n\n"
    "See the [policy](https://a.example) before closing.\n",
]
PAGE = "\n".join(SECTIONS)
# The words, numbers and symbols of the text, without Markdown syntax.
CONTENT = re.compile(r"(?P<syntax>\]\(\S+\)|^\d\.|^- |-{3})|[A-Za-z]+|\d+|>=|[()*✅❌,-]", re.MULTILINE)
REPLACEMENTS = ["not", "in", "out", "from", "must", "down", "only", "77", "<", "+", "✗", "MB", "xq_id"]
COSMETIC_EDITS = [
    ("21 days", "three weeks"),
    ("5 books", "five books"),
    ("30 minutes", "half an hour"),
    ("10 EUR", "€10"),
    ("received", "recieved"),
    ("colour", "color"),
    ("a.example", "a.example?utm_source=mail"),
    ("a member", "a  member"),
    ("a receipt", "a **receipt**."),
    (">= 3", "≥3"),
    ("# Fees", "# 2. Fees"),
    ("books. The", "books.\n\nThe"),
    ("- extend a loan\n- waive the fee", "- waive the fee\n- extend a loan"),
]


def apply_cosmetic_edits(generator):
    page = "\n".join(generator.sample(SECTIONS, len(SECTIONS)))
    for before, after in generator.sample(COSMETIC_EDITS, 5):
        page = page.replace(before, after)
    return page


@pytest.mark.parametrize("seed", range(2))
def test_every_mutation_of_a_token_is_listed(seed):
    generator = random.Random(seed)
    for token in (match for match in CONTENT.finditer(PAGE) if not match["syntax"]):
        word = generator.choice(REPLACEMENTS)
        mutation = generator.choice([f" {word} ", f"{token[0]} {word} ", ""])
        mutated_page = PAGE[: token.start()] + mutation + PAGE[token.end() :]
        old = read_markdown(apply_cosmetic_edits(generator))
        assert compute_diff(old, read_markdown(mutated_page)).changes, mutated_page


def test_cosmetic_edits_are_never_listed():
    for seed in range(50):
        page = apply_cosmetic_edits(random.Random(seed))
        diff = compute_diff(read_markdown(page), read_markdown(PAGE))
        assert diff.changes == (), page
        assert diff.ignored


def test_every_block_is_aligned_once_and_every_new_word_is_listed():
    fragments = [*PAGE.split("\n\n"), "## B 5 kg", "...", "```\nx = 1\n```", "| a |\n|---|\n| |\n| b |", "4.2.1", "- "]
    for seed in range(100):
        generator = random.Random(seed)
        old, new = (read_markdown("\n\n".join(generator.choices(fragments, k=generator.randrange(9)))) for _ in "ab")
        alignments = align_blocks(old, new)
        assert sorted(block.index for item in alignments for block in item.old) == list(range(len(index_blocks(old))))
        assert [block.index for item in alignments for block in item.new] == list(range(len(index_blocks(new))))
        changes = compute_diff(old, new).changes
        assert len({change.id for change in changes}) == len(changes)
        listed_text = " ".join(f"{change.after} {change.context.text}" for change in changes)
        assert all(word in old.text or word in listed_text for word in re.findall("[A-Za-z]+", new.text))
        assert compute_diff(old, old) == compute_diff(new, new)
