"""Drafts the test of an added row by substituting its cells into the tests of its siblings."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from rapidfuzz import fuzz

from agents.diff import Change
from agents.impact.context import ImpactContext
from agents.impact.findings import NewTest
from agents.impact.item_fields import ItemField, TextPatch, apply_patches, apply_wording, list_fields
from agents.impact.substitutions import (
    ValueReplacement,
    compile_name_pattern,
    find_value_mentions,
    list_unexplained_data,
)
from agents.text.quantities import find_quantities
from agents.text.words import extract_terms
from connectors.document import Block
from connectors.records import Step, TestCase

MIN_TEMPLATE_SIMILARITY = 85  # cells of two siblings with this fuzzy ratio belong to the template, not to one row
MAX_CATEGORY_WORDS = 2  # a longer cell is a description, which no test is expected to reflect


class SiblingVersion(NamedTuple):
    """A sibling's test, reworded for the added row."""

    test: TestCase
    wording: dict[ItemField, str]
    uncertain_fields: set[ItemField]  # may keep something of the sibling
    unapplied_cells: list[str]  # categories that differ from the sibling's, which the test may state in other words


def get_row_cells(row: Block) -> tuple[str, ...]:
    return row.cells or (row.text,)


def substitute_row(
    context: ImpactContext, test: TestCase, sibling: Block, row: Block, sibling_name: str
) -> SiblingVersion:
    language = context.language
    cell_pairs = [
        (old, new) for old, new in zip(get_row_cells(sibling), get_row_cells(row), strict=False) if old != new
    ]
    # A name may be the start of its cell, before a remark.
    cell_pairs += [
        (sibling_name, re.split(r"\s\(|[:;,]\s|\s[-–—]\s", new)[0])
        for old, new in cell_pairs
        if old.startswith(sibling_name) and old != sibling_name
    ]
    replacements = [
        ValueReplacement(old_value, new_value, sibling.labelled_text)
        for old, new in cell_pairs
        if len(old_values := find_quantities(old, language)) == len(new_values := find_quantities(new, language))
        for old_value, new_value in zip(old_values, new_values, strict=True)
    ]
    stemmer = context.work_items.index.language
    own_terms = set(extract_terms(sibling.text, stemmer)) - set(extract_terms(row.labelled_text, stemmer))
    wording, uncertain_fields = {}, set()
    for item_field in list_fields(test):
        mentions = [
            mention
            for replacement in replacements
            for mention in find_value_mentions(item_field, replacement, language)
        ]
        patches: list[TextPatch] = [patch for mention in mentions if (patch := mention.build_patch())]
        patches += [
            _build_name_patch(item_field.text, match, new)
            for old, new in cell_pairs
            if len(old) > 1
            for match in compile_name_pattern(old).finditer(item_field.text)
        ]
        wording[item_field] = text = apply_patches(item_field.text, patches)
        remainder = ItemField(item_field.name, apply_patches(item_field.text, [(*p[:2], ";") for p in patches]))
        is_ambiguous = len({patch[0] for patch in patches}) < len(set(patches))
        if (
            is_ambiguous
            or text == item_field.text
            or own_terms.intersection(extract_terms(remainder.text, stemmer))
            or list_unexplained_data([remainder], (), "", language)
        ):
            uncertain_fields.add(item_field)
    unapplied_cells = [
        f"{name}: {new}"
        for name, old, new in list(zip(row.header, sibling.cells, row.cells, strict=False))[1:]
        if old != new and len(old.split()) <= MAX_CATEGORY_WORDS and not find_quantities(old, language)
        if not (len(old) > 1 and compile_name_pattern(old).search(test.text))
    ]
    return SiblingVersion(test, wording, uncertain_fields, unapplied_cells)


def _build_name_patch(text: str, match: re.Match[str], name: str) -> TextPatch:
    """Include the ending of a preceding English "a" or "an", which depends on the first letter of `name`."""
    if (article := re.search(r"\b[Aa](n? )$", text[: match.start()])) and name[:1].lower() not in "uh":
        return article.start(1), match.end(), f"{'n' * (name[0].lower() in 'aeio')} {name}"
    return *match.span(), name


def choose_version(change: Change, why: str, versions: Sequence[SiblingVersion]) -> NewTest:
    """Return the version with the fewest cells that are specific to its sibling, without those cells."""

    def is_in_template(text: str, test: TestCase) -> bool:
        other_texts = (entry for other in versions if other.test is not test for entry in other.wording.values())
        return any(
            fuzz.ratio(text, other) >= MIN_TEMPLATE_SIMILARITY and re.findall(r"\d+", text) == re.findall(r"\d+", other)
            for other in other_texts
        )

    def list_specific_fields(version: SiblingVersion) -> list[ItemField]:
        return [entry for entry in version.uncertain_fields if not is_in_template(version.wording[entry], version.test)]

    def get_sort_key(version: SiblingVersion) -> tuple[bool, int, float]:
        fields = list_specific_fields(version)
        has_specific_title = any(entry.name == "title" for entry in fields)
        return has_specific_title, len(version.unapplied_cells), len(fields) / len(version.wording)

    version, row = min(versions, key=get_sort_key), change.new_blocks[0]
    specific_fields = list_specific_fields(version)
    edited = apply_wording(version.test, version.wording | dict.fromkeys(specific_fields, ""))
    steps = tuple(step for step in edited.steps if step.action)
    if specific_fields:
        steps += (Step(expected=row.labelled_text),)  # a quote, from which a tester completes the draft
    new_test = TestCase("", edited.title or get_row_cells(row)[0], edited.precondition, steps)
    assumption = f"The steps also fit “{'; '.join(version.unapplied_cells)}”." * bool(version.unapplied_cells)
    return NewTest(change, new_test, why, version.test.id, bool(specific_fields), assumption=assumption)
