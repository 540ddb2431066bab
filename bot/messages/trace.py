"""Builds messages about trace links and coverage rules."""

from collections.abc import Collection, Iterator, Sequence

from agents.text.excerpts import join_limited
from agents.trace import TraceLink
from agents.trace.rules import Rule, find_unexplained_tests
from bot.messages.counts import build_truncated_list
from bot.reports.trace_matrix import TraceMatrix
from connectors.message import (
    Heading,
    ItemList,
    Line,
    Message,
    MessageBlock,
    Quote,
    Table,
    make_bold,
    make_code,
    make_italic,
    make_line,
    make_paragraph,
)

MAX_LIST_ITEMS = 30
MAX_QUOTES = 8
ORIGIN_LABELS = {"explicit": "stated", "model": "judged by the model", "person": "linked by a person"}


def build_trace_message(matrix: TraceMatrix) -> Message:
    parts: list[MessageBlock] = []
    for key, links in matrix.by_source.items():
        if links:
            parts.append(make_paragraph(make_bold(key), f" {matrix.sources[key]}".rstrip()))
            parts.append(ItemList(tuple(_build_link_line(link, matrix) for link in links)))
    return (*parts, *build_trace_summary(matrix))


def build_trace_summary(matrix: TraceMatrix) -> Message:
    explicit_count = sum(link.origin == "explicit" for link in matrix.links)
    parts: list[MessageBlock] = [
        make_paragraph(
            make_bold(f"Links: {len(matrix.links)}"),
            f" ({explicit_count} stated, {len(matrix.links) - explicit_count} found)",
        )
    ]
    groups = {"Sources": matrix.by_source, "Targets": matrix.by_target}
    if tests := matrix.tests_by_requirement:
        del groups["Sources"]
        lines = [make_line(make_bold(key), f" {matrix.sources[key]}") for key in tests if not tests[key]]
        parts.append(make_paragraph(make_bold(f"Requirements with no test: {len(lines)} of {len(tests)}")))
        parts += [build_truncated_list(lines, MAX_LIST_ITEMS)] if lines else []
    for name, grouped in groups.items():
        if unlinked_keys := [key for key, links in grouped.items() if not links]:
            parts.append(
                make_paragraph(
                    make_bold(f"{name} without a link ({len(unlinked_keys)} of {len(grouped)}): "),
                    join_limited(unlinked_keys, MAX_LIST_ITEMS),
                )
            )
    return tuple(parts)


def build_rules_message(rules: Sequence[Rule], tests: Collection[str]) -> Message:
    parts: list[MessageBlock] = []
    for kind in ("common", "exceptional"):
        if rules_of_kind := [rule for rule in rules if rule.kind == kind]:
            parts.append(Heading(f"{kind.capitalize()} rules"))
            parts += (part for rule in rules_of_kind for part in build_rule_parts(rule))
    unexplained_tests = find_unexplained_tests(rules, tests)
    parts.append(
        make_paragraph(
            make_bold(f"Rules: {len(rules)}. Tests explained: {len(tests) - len(unexplained_tests)} of {len(tests)}.")
        )
    )
    return (
        (*parts, make_paragraph("No rule explains: ", join_limited(unexplained_tests, MAX_LIST_ITEMS)))
        if unexplained_tests
        else tuple(parts)
    )


def build_rule_parts(rule: Rule) -> Iterator[MessageBlock]:
    yield make_paragraph(make_code(rule.id), " ", make_bold(rule.text), make_italic(f" ({rule.document})"))
    if rule.demand:
        yield Quote(make_line("Test plan: ", rule.demand))
    if rule.families:
        header = ("Row", *(family.name or "Test" for family in rule.families))
        rows = (
            (make_line(row.name), *(make_line(family.tests[index] or make_bold("missing")) for family in rule.families))
            for index, row in enumerate(rule.rows)
        )
        yield Table(header, tuple(rows))
        return
    quotes = [make_line(source) for source in rule.sources if source != rule.demand]
    yield build_truncated_list(quotes, MAX_QUOTES)
    if rule.tests:
        yield make_paragraph("Tests: ", join_limited(rule.tests, MAX_LIST_ITEMS))


def _build_link_line(link: TraceLink, matrix: TraceMatrix) -> Line:
    title = matrix.targets[link.target]
    is_weak = link.target not in matrix.tests_by_requirement.get(link.source, (link.target,))
    score = f"{link.score:.2f}{', not counted as a test of it' if is_weak else ''}"
    return make_line(
        make_code(link.target),
        f" {title} ",
        make_italic(f"({ORIGIN_LABELS.get(link.origin, score)})"),
        f" {link.why}",
    )
