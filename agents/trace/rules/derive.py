"""Selects a minimal set of coverage rules that explains the most tests."""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from agents.text.credentials import mask_document
from agents.trace.plans import find_plan_requirements, is_test_plan
from agents.trace.records import Correction, TraceLink, resolve_corrections
from agents.trace.rules.abstraction import abstract_rules, refresh_rules
from agents.trace.rules.mentions import RowMentionFinder
from agents.trace.rules.records import Rule
from agents.trace.rules.row_rules import build_row_rules
from agents.trace.rules.statement_rules import build_limits_rule, build_statement_rule
from agents.trace.work_items import WorkItems
from connectors.document import Document
from connectors.models.language_model import LanguageModel


def derive_rules(
    documents: Sequence[Document],
    work_items: WorkItems,
    links: Sequence[TraceLink],
    plans: Sequence[Document] = (),
    model: LanguageModel | None = None,
    corrections: Sequence[Correction] = (),
    previous_rules: Sequence[Rule] = (),
) -> list[Rule]:
    """Return the rules, common ones first. `links` are the tests' links that count as coverage.

    Of `previous_rules`, those by the model keep their ids or, without `model`, stay as far as `links` support them.
    Raises ModelError if `model` fails.
    """
    documents = list(map(mask_document, documents))
    rules = derive_row_rules(documents, work_items, plans, corrections)
    plan_requirements = _collect_plan_requirements(documents, plans)
    plan_sentences = list_plan_sentences(documents, plans)
    links_by_document: defaultdict[str, list[TraceLink]] = defaultdict(list)
    for link in links:
        links_by_document[link.source].append(link)

    def list_unexplained_links(document: Document) -> list[TraceLink]:
        explained = {key for rule in rules if rule.document == document.id for key in rule.tests}
        return [link for link in links_by_document[document.id] if link.target not in explained]

    def derive_model_rules(document: Document) -> list[Rule]:
        previous = [rule for rule in previous_rules if rule.by_model and rule.document == document.id]
        remaining = list_unexplained_links(document)
        if model:
            return abstract_rules(document, remaining, work_items, plan_sentences, previous, model)
        return refresh_rules(document, remaining, plan_sentences, previous)

    for model_rules in model.map(derive_model_rules, documents) if model else map(derive_model_rules, documents):
        # A table's rule with tests is exact. One without tests only repeats the test plan.
        exact_ids = {rule.id for rule in rules if rule.tests}
        additions = {rule.id: rule for rule in model_rules if rule.id not in exact_ids}
        rules = [*(rule for rule in rules if rule.id not in additions), *additions.values()]
    for document in documents:
        if not any(rule.by_model and rule.document == document.id for rule in rules):
            rules += build_limits_rule(document, list_unexplained_links(document), work_items, plan_requirements)
        sections: defaultdict[tuple[str, ...], list[TraceLink]] = defaultdict(list)
        for link in list_unexplained_links(document):
            sections[link.section].append(link)
        rules += _select_covering_rules([build_statement_rule(document, *entry) for entry in sections.items()])
    return sorted(rules, key=lambda rule: rule.kind != "common")


def derive_row_rules(
    documents: Sequence[Document],
    work_items: WorkItems,
    plans: Sequence[Document] = (),
    corrections: Sequence[Correction] = (),
) -> list[Rule]:
    """Return only the table and list rules, which suffice for test updates and need no embeddings."""
    plan_requirements, mentions = _collect_plan_requirements(documents, plans), work_items.get_derived(RowMentionFinder)
    corrected_pairs = resolve_corrections(corrections)
    candidates: list[Rule] = []
    for document in map(mask_document, documents):
        unlinked = {item for (source, item), linked in corrected_pairs.items() if source == document.id and not linked}
        candidates += build_row_rules(document, mentions, plan_requirements, unlinked)
    return _select_covering_rules(candidates)


def list_plan_sentences(documents: Sequence[Document], plans: Sequence[Document]) -> list[str]:
    """Return the block texts of `plans` and of the test plan sections of `documents`."""
    blocks = (block for plan in _collect_plans(documents, plans) for block in plan.blocks)
    return list(dict.fromkeys(block.text for block in blocks if block.text))


def _collect_plan_requirements(documents: Sequence[Document], plans: Sequence[Document]) -> list[str]:
    return list(find_plan_requirements(_collect_plans(documents, plans)))


def _collect_plans(documents: Sequence[Document], plans: Sequence[Document]) -> list[Document]:
    embedded = (replace(document, sections=tuple(filter(is_test_plan, document.sections))) for document in documents)
    return list(map(mask_document, (*plans, *embedded)))


def find_unexplained_tests(rules: Sequence[Rule], tests: Iterable[str]) -> list[str]:
    explained = {key for rule in rules for key in rule.tests}
    return [key for key in tests if key not in explained]


def _select_covering_rules(candidates: list[Rule]) -> list[Rule]:
    """Select rules by greedy set cover. A rule that the test plan requires is kept even with zero gain."""
    explained: set[str] = set()
    selected = []
    queue = [(-len(rule.tests), not rule.demand, index) for index, rule in enumerate(candidates)]
    heapq.heapify(queue)
    while queue:
        negated_gain, is_optional, index = heapq.heappop(queue)
        gain = len(set(candidates[index].tests) - explained)
        if gain < -negated_gain:
            heapq.heappush(queue, (-gain, is_optional, index))
        elif gain or not is_optional:
            selected.append(candidates[index])
            explained.update(candidates[index].tests)
    return selected
