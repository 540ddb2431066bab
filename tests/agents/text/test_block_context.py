import random

import pytest

from agents.text.block_context import list_context_blocks
from connectors.markup.markdown import read_markdown


def parse_blocks(markdown):
    return list_context_blocks(read_markdown(markdown))


@pytest.mark.parametrize(
    "label", ["6.4", "6.4.", "4.1.3.2a", "4.1.3.2a.", "R3", "R3.", "REQ-12:", "REQ-12.", "[FR-UI-7]", "(b)", "§ 4"]
)
@pytest.mark.parametrize("text", ["A loan lasts 14 days.", "Days off are paid."])
def test_label_is_separated_from_the_sentence(label, text):
    assert [(block.label, block.text) for block in parse_blocks(f"{label} {text}")] == [(label, text)]


@pytest.mark.parametrize(
    "text",
    [
        "2.5 days are added.",
        "2.5 GB are free.",
        "1.5 users share a desk.",
        "S3 buckets are private.",
        "3 Members vote.",
        "1.250 Pakete sind in der Halle.",
        "2.5 Tage sind für die Prüfung.",
        "99.9 % of calls succeed.",
        "ABC-12",
    ],
)
def test_leading_quantity_or_name_is_not_a_label(text):
    assert [(block.label, block.text) for block in parse_blocks(text)] == [("", text)]


def test_row_has_caption_columns_and_key():
    row = parse_blocks("# Billing\n\nTable 2: Prices\n\n| Plan | Price |\n|-|-|\n| Basic | 5 |")[-1]
    assert (row.caption, row.column_names, row.row_key) == ("Table 2: Prices", ("Plan", "Price"), "Basic")
    assert row.text_with_context == "Billing > Table 2: Prices: Plan: Basic; Price: 5"


def test_captions_below_tables_belong_to_the_table_above():
    table = "| A | B |\n|-|-|\n| x | y |\n\n"
    blocks = parse_blocks(f"{table}Table 1: Fees\n\n{table}Table 2: Limits")
    assert {block.caption for block in blocks[:1]} == {"Table 1: Fees"}
    assert [block.caption for block in blocks if block.block.kind == "row"][-1] == "Table 2: Limits"


@pytest.mark.parametrize(
    ("column", "cell", "label"), [("ID", "2.5", "2.5"), ("Weight", "2.5", ""), ("Rule", "R3", "R3")]
)
def test_first_cell_is_a_label_only_if_it_is_an_id(column, cell, label):
    assert parse_blocks(f"| {column} | Text |\n|-|-|\n| {cell} | Pay |")[-1].label == label


def test_item_is_introduced_by_its_parent_or_the_preceding_sentence():
    blocks = parse_blocks("Intro text. A member may:\n\n- borrow\n  - books\n- renew\n\nFees apply.\n\n- cash")
    intros = {block.text: block.list_intro for block in blocks if block.block.kind == "item"}
    assert intros == {"borrow": "A member may:", "books": "borrow", "renew": "A member may:", "cash": ""}


@pytest.mark.parametrize(
    ("prefix", "scope"),
    [
        ("# 7. Out-of-scope\n\n## Payments", "out_of_scope"),
        ("# What we’re not doing", "out_of_scope"),
        ("# Offene Fragen", "open_question"),
        ("# Hors périmètre", "out_of_scope"),
        ("# Preguntas abiertas", "open_question"),
        ("The following are not in scope.", "out_of_scope"),
        ("**Open questions**", "open_question"),
        ("# Goals and non-goals", "in_scope"),
        ("# Scope", "in_scope"),
        ("# 9. Obsolete\n\n## Payments", "out_of_scope"),
        ("# Nicht mehr gültig", "out_of_scope"),
        ("# N’est plus valable", "out_of_scope"),
        ("# Outdated browsers", "in_scope"),
        ("Refunds are out of scope.", "in_scope"),
        ("Out of scope:\n\n- fax\n\nWe support:", "in_scope"),
    ],
)
def test_scope_comes_from_the_heading_or_the_list_intro(prefix, scope):
    assert parse_blocks(f"{prefix}\n\n- vouchers")[-1].scope == scope


def test_indexes_resolve_and_no_word_is_lost():
    generator = random.Random(1)
    lines = ["# Title", "R3.", "6.4", "REQ-1. It works.", "- a\n  - R2: b", "Note:", "| ID | B |\n|-|-|\n| R1 | x |"]
    for _ in range(100):
        document = read_markdown("\n\n".join(generator.choices(lines, k=8)))
        blocks = list_context_blocks(document)
        assert all(document.sections[each.section_index].blocks[each.block_index] is each.block for each in blocks)
        actual = " ".join(f"{block.label} {block.text}" for block in blocks)
        expected = " ".join(block.text for block in document.blocks)
        assert actual.replace("|", "").split() == expected.replace("|", "").split()
