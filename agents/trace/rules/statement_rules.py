"""Builds the `limits` and `statements` rules of sentences."""

from collections.abc import Iterator, Sequence

from agents.trace.boundaries import has_boundary_value
from agents.trace.plans import is_about_limits
from agents.trace.records import TraceLink
from agents.trace.rules.records import Rule, build_rule_id, get_natural_sort_key
from agents.trace.work_items import WorkItems
from connectors.document import Document

# Fewer tested limits than this do not indicate a convention.
MIN_TESTED_LIMITS = 3


def build_limits_rule(
    document: Document, links: Sequence[TraceLink], work_items: WorkItems, plan_requirements: Sequence[str]
) -> Iterator[Rule]:
    boundary_links = [link for link in links if has_boundary_value(work_items.tests[link.target].text, link.quote)]
    quotes = get_ordered_quotes(document, boundary_links)
    demand = next(filter(is_about_limits, plan_requirements), "")
    if len(quotes) >= (1 if demand else MIN_TESTED_LIMITS):
        yield Rule(
            id=build_rule_id(document.id, "limits"),
            kind="common",
            scope="limits",
            text="Stated limits and other figures are tested at or right next to their value.",
            sources=tuple(filter(None, (demand, *quotes))),
            tests=list_test_ids(boundary_links),
            document=document.id,
            demand=demand,
        )


def build_statement_rule(document: Document, section: tuple[str, ...], links: Sequence[TraceLink]) -> Rule:
    """Return the rule for the tests of `section` that no other rule explains."""
    quotes = get_ordered_quotes(document, links)
    location = f"under “{section[-1]}”" if section else f"of “{document.title}”"
    return Rule(
        id=build_rule_id(document.id, "statements", *get_section_location(document, section)),
        kind="exceptional",
        scope="statements",
        text=f"Single statements {location} have tests of their own.",
        sources=quotes,
        tests=list_test_ids(links),
        document=document.id,
        section=section,
    )


def get_section_location(document: Document, section: tuple[str, ...]) -> tuple[str, ...]:
    """Return `section` without the document title, which often contains a version and must not affect a rule's id."""
    return ("", *section[1:]) if section[:1] == (document.title,) else section


def get_ordered_quotes(document: Document, links: Sequence[TraceLink]) -> tuple[str, ...]:
    quotes, paths = {link.quote for link in links}, {link.section for link in links}
    blocks = (block for section in document.sections if section.path in paths for block in section.blocks)
    return tuple(dict.fromkeys(block.text for block in blocks if block.text and block.text in quotes))


def list_test_ids(links: Sequence[TraceLink]) -> tuple[str, ...]:
    return tuple(sorted({link.target for link in links}, key=get_natural_sort_key))
