"""Builds the `each_row` and `all_rows` rules of tables and lists."""

from collections.abc import Iterator, Sequence

from agents.text.words import extract_terms
from agents.trace.rules.families import find_families
from agents.trace.rules.listings import Listing, RowNaming, find_listings
from agents.trace.rules.mentions import RowMentionFinder
from agents.trace.rules.records import RowTestFamily, Rule, RuleEntry, RuleScope, build_rule_id
from connectors.document import Document

# An `all_rows` test must mention at least this count and this ratio of the rows.
MIN_ALL_ROWS_COUNT = 3
MIN_ALL_ROWS_RATIO = 0.75


def build_row_rules(
    document: Document, mentions: RowMentionFinder, plan_requirements: Sequence[str], unlinked: set[str]
) -> Iterator[Rule]:
    language = mentions.language
    listings = [listing for listing in find_listings(document) if listing.find_namings(language)]
    requirement_by_listing = _assign_plan_requirements(listings, plan_requirements, language)
    for listing in listings:
        options = []
        for naming in listing.find_namings(language):
            rows_by_test = {key: rows for key, rows in mentions.find_named_rows(naming).items() if key not in unlinked}
            min_rows = max(MIN_ALL_ROWS_COUNT, MIN_ALL_ROWS_RATIO * len(listing.blocks))
            row_mentions = mentions.find_single_row_mentions(listing, naming, rows_by_test)
            families = find_families(listing, naming, row_mentions, language)
            in_family = set(_list_test_ids(families))
            all_rows_tests = [
                key for key, rows in rows_by_test.items() if len(rows) >= min_rows and key not in in_family
            ]
            options.append((naming, families, all_rows_tests))
        naming, families, all_rows_tests = max(
            options, key=lambda option: (len(_list_test_ids(option[1])), len(option[2]))
        )
        demand = requirement_by_listing.get(listing.key, "")
        if families or (demand and not all_rows_tests):
            text = _format_each_row_text(listing, families)
            yield _build_rule(
                document, listing, naming, "each_row", text, _list_test_ids(families), demand, tuple(families)
            )
        if all_rows_tests:
            text = f"One test goes through every {_describe_listing(listing)}."
            yield _build_rule(
                document, listing, naming, "all_rows", text, tuple(all_rows_tests), "" if families else demand, ()
            )


def _assign_plan_requirements(
    listings: list[Listing], plan_requirements: Sequence[str], language: str
) -> dict[tuple[str, ...], str]:
    """Assign each plan requirement to the listings whose first column name or heading it matches best."""
    names = [
        [set(extract_terms(name, language)) for name in (*listing.header[:1], listing.section.title)]
        for listing in listings
    ]
    requirement_by_listing: dict[tuple[str, ...], tuple[int, str]] = {}
    for demand in plan_requirements:
        requirement_terms = set(extract_terms(demand, language))
        scores = [sum(len(name) for name in listing_names if name <= requirement_terms) for listing_names in names]
        best = max(scores, default=0)
        for listing, score in zip(listings, scores, strict=True):
            if score == best > requirement_by_listing.get(listing.key, (0, ""))[0]:
                requirement_by_listing[listing.key] = score, demand
    return {key: demand for key, (_, demand) in requirement_by_listing.items()}


def _build_rule(
    document: Document,
    listing: Listing,
    naming: RowNaming,
    scope: RuleScope,
    text: str,
    tests: tuple[str, ...],
    demand: str,
    families: tuple[RowTestFamily, ...],
) -> Rule:
    rows = tuple(
        RuleEntry(" ".join(name), block.text) for name, block in zip(naming.names, listing.blocks, strict=True)
    )
    return Rule(
        id=build_rule_id(document.id, scope, *listing.key),
        kind="common" if scope == "each_row" or len(tests) > 1 or demand else "exceptional",
        scope=scope,
        text=text,
        sources=tuple(filter(None, (demand, *(row.text for row in rows)))),
        tests=tests,
        document=document.id,
        section=listing.section.path,
        demand=demand,
        header=listing.header,
        rows=rows,
        families=families,
    )


def _list_test_ids(families: list[RowTestFamily]) -> tuple[str, ...]:
    return tuple(key for row in zip(*(family.tests for family in families), strict=True) for key in row if key)


def _format_each_row_text(listing: Listing, families: list[RowTestFamily]) -> str:
    if not families:
        return f"The test plan asks for tests of each {_describe_listing(listing)}, but none were recognised."
    count = "a test" if len(families) == 1 else f"{len(families)} tests"
    names = ", ".join(f"“{family.name}”" for family in families if family.name)
    return f"Each {_describe_listing(listing)} has {count}{f': {names}' if names else ' of its own'}."


def _describe_listing(listing: Listing) -> str:
    description = "row of the table" if listing.is_table else "item of the list"
    return f"{description} under “{listing.section.title}”" if listing.section.title else description
