"""Decides which links count as coverage, and lists each requirement with its stories and tests."""

from collections import defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from agents.trace.name_lists import collapse_name_lists
from agents.trace.records import MIN_STRONG_SCORE, TraceLink
from agents.trace.requirements import Requirement, RequirementKey, get_requirement_key, list_requirements
from connectors.document import Document

ItemKind = Literal["ticket", "test", "draft"]  # a draft is a generated test

# A test resembles the neighbours of its requirement too, so a match is strong only if all others are below this ratio.
MAX_RUNNER_UP_RATIO = 0.9
# A link with a lower score is neither coverage nor a runner-up that prevents coverage.
MIN_COMPETING_SCORE = MAX_RUNNER_UP_RATIO * MIN_STRONG_SCORE


@dataclass(frozen=True, slots=True)
class RequirementCoverage:
    """A requirement with item ids, best link first. Only `tests` are coverage."""

    requirement: Requirement
    stories: tuple[str, ...]
    tests: tuple[str, ...]
    drafts: tuple[str, ...]
    weak_stories: tuple[str, ...]  # linked, but too weakly to count
    weak_tests: tuple[str, ...]


def compute_coverage(
    documents: Iterable[Document],
    links: Sequence[TraceLink],
    kinds: Mapping[str, ItemKind],
    covering_links: Iterable[TraceLink] | None = None,
) -> list[RequirementCoverage]:
    """Return the requirements of `documents`, in order.

    Without `covering_links`, they are selected from `links`, which must then hold the tests' links to other documents.
    """
    if covering_links is None:
        covering_links = select_covering_links(links, {key for key, kind in kinds.items() if kind != "ticket"})
    covering = set(covering_links)
    keys: defaultdict[tuple[RequirementKey, str], dict[str, None]] = defaultdict(dict)
    for link in sorted(links, key=lambda link: (-link.score, link.target)):
        if kind := kinds.get(link.target):
            is_counted = is_reliable(link) if kind == "ticket" else link in covering
            keys[get_requirement_key(link), kind if is_counted else f"weak {kind}"][link.target] = None

    def build_coverage(requirement: Requirement) -> RequirementCoverage:
        key, groups = requirement.key, ("ticket", "test", "draft", "weak ticket", "weak test")
        return RequirementCoverage(requirement, *(tuple(keys.get((key, group), ())) for group in groups))

    def is_linked(requirement: Requirement) -> bool:
        return any(keys[requirement.key, kind] for kind in get_args(ItemKind))

    return [
        build_coverage(requirement)
        for document in documents
        for requirement in collapse_name_lists(list_requirements(document), is_linked)
    ]


def select_covering_links(links: Sequence[TraceLink], tests: Container[str]) -> list[TraceLink]:
    """Return the links of `tests` to single requirements that are explicit, confirmed, model-judged or strong."""
    test_links = [link for link in links if link.quote and link.target in tests]
    # By test: the best score for each of its two best quotes, one of which is the runner-up of any link.
    best_scores: defaultdict[str, dict[str, float]] = defaultdict(dict)
    for link in sorted(test_links, key=lambda link: -link.score):
        if len(scores := best_scores[link.target]) < 2:
            scores.setdefault(link.quote, link.score)

    def is_strong(link: TraceLink) -> bool:
        other_scores = (score for quote, score in best_scores[link.target].items() if quote != link.quote)
        return link.score >= MIN_STRONG_SCORE and next(other_scores, 0) < MAX_RUNNER_UP_RATIO * link.score

    return [link for link in test_links if link.origin != "recovered" or is_strong(link)]


def is_reliable(link: TraceLink) -> bool:
    """Return whether a link from a requirement to a ticket, or from a story to a test, counts."""
    return link.origin != "recovered" or link.score >= MIN_STRONG_SCORE
