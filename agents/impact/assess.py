"""Assesses the impact of a page or story edit on tickets and tests: code retrieves, the model decides, both verify."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import chain, zip_longest

from agents.diff import Change, DocumentDiff, compute_diff
from agents.impact.code_findings import CodeAssessor, find_unreadable_tests
from agents.impact.context import ImpactContext, KnownLinks
from agents.impact.decision import MIN_PAGE_SIZE, Decision, decide_impact
from agents.impact.findings import Finding, NewTest, build_test_addition, build_test_update, build_ticket_impacts
from agents.impact.images import describe_image_change
from agents.impact.proposal_checks import write_verified_proposals
from agents.impact.records import Assessment, Impact, TestUpdate, WithdrawnFinding
from agents.impact.relevance import ItemRetriever
from agents.impact.rewriting import TestRequest, WritingTask
from agents.impact.row_tests import RowAnalyzer
from agents.text.credentials import mask_document
from agents.trace.records import get_item_key
from agents.trace.rules import Rule
from agents.trace.work_items import WorkItems
from agents.verification import run_with_fallback
from connectors.document import Document
from connectors.models.language_model import LanguageModel
from connectors.records import TestCase, Ticket

__all__ = ["Assessment", "Impact", "KnownLinks", "TestUpdate", "assess_impact"]

MAX_RANKED_ITEMS = 400
NO_LINKS = KnownLinks()
EMPTY_VERSION_NOTE = "The new version is empty, so everything counts as removed. Check that it is the right one."
TOO_LONG_NOTE = "A change is too long for the model and was assessed without it; raise llm.context_tokens."
NEW_TEST_REASON = "No test checks the new text."


def assess_impact(
    old: Document,
    new: Document,
    work_items: WorkItems,
    *,
    diff: DocumentDiff | None = None,
    rules: Sequence[Rule] = (),
    rejected_rules: Sequence[Rule] = (),
    links: KnownLinks = NO_LINKS,
    only: Collection[str] | None = None,
    model: LanguageModel | None = None,
) -> Assessment:
    """Assess the edit from `old` to `new`, or the part of it in `diff`. `only` restricts it to the given item keys."""
    diff = diff or compute_diff(old, new)
    notes = (*old.notes, *new.notes, *[EMPTY_VERSION_NOTE] * (any(old.blocks) and not any(new.blocks)))
    assessment = Assessment()
    if diff.changes:
        context = ImpactContext(
            mask_document(old), mask_document(new), diff.changes, work_items, rules, rejected_rules, links, only
        )
        outcome = run_with_fallback(model, lambda model: _assess_changes(context, model))
        assessment = replace(outcome.value, model_pending=outcome.model_pending)
        notes += outcome.notes
    return replace(assessment, ignored=diff.ignored, notes=tuple(dict.fromkeys((*notes, *assessment.notes))))


def _assess_changes(context: ImpactContext, model: LanguageModel | None) -> Assessment:
    changes = [describe_image_change(model, change, context.old, context.new) for change in context.changes]
    text_changes = [change for change in changes if change.kind != "image"]
    findings: dict[str, Finding] = {}
    weak_suspects: dict[str, Finding] = {}
    new_tests: list[NewTest] = []
    covered_ids: set[str] = set()
    decision, assessment = Decision(), Assessment(tuple(changes))
    if text_changes:
        retriever = ItemRetriever(context, text_changes, always_embed=model is not None)
        rows = RowAnalyzer(context)
        assessor = CodeAssessor(
            context, [change for change in text_changes if not change.is_topic_move], retriever, rows
        )
        findings, covered_ids = assessor.find_findings(), assessor.covered_change_ids
        new_tests = [test for change in text_changes for test in rows.build_row_tests(change)]
        weak_suspects = assessor.find_weak_suspects(findings)
        if model:
            decision = _decide_changes(model, context, text_changes, retriever, weak_suspects | findings)
            tasks = [WritingTask(subject) for subject in _iter_writing_subjects(context, rows, decision, new_tests)]
            results = write_verified_proposals(model, context, tasks)
            assessment = replace(
                assessment,
                notes=(TOO_LONG_NOTE,) * (len(decision.judged) < len(text_changes)),
                same_meaning=tuple(change.id for change in changes if change.id in decision.same_meaning),
                withdrawn=tuple(_iter_withdrawn_findings(findings, decision)),
                context_items=_list_task_items(tasks),
                by_model=True,
            )
            findings, weak_suspects = (_drop_cleared_findings(entry, decision) for entry in (findings, weak_suspects))
            findings |= {get_item_key(entry.item): entry for entry in results if isinstance(entry, Finding)}
            new_tests = [test for test in new_tests if test.change.id not in decision.judged]
            new_tests += [entry for entry in results if isinstance(entry, NewTest)]
        findings |= find_unreadable_tests(context, findings)
    affected_ids = {cause.change.id for finding in findings.values() for cause in finding.causes}
    open_changes = [change for change in changes if change.id not in affected_ids]
    return replace(
        _add_findings(assessment, list((weak_suspects | findings).values()), new_tests),
        gaps=tuple(change for change in open_changes if _is_gap(change, decision, covered_ids)),
        to_review=tuple(
            c for c in changes if (c.kind in ("reworded", "image") or c.is_topic_move) and c.id not in decision.judged
        ),
    )


def _decide_changes(
    model: LanguageModel,
    context: ImpactContext,
    changes: Sequence[Change],
    retriever: ItemRetriever,
    findings: dict[str, Finding],
) -> Decision:
    """Let the model judge the search results, the closest linked items and every finding of code."""
    rankings: dict[str, list[str]] = {}
    required_keys, work_items = {}, context.work_items
    for change in changes:
        ranking = retriever.search(change, MAX_RANKED_ITEMS, context.only)
        keys = list(filter(context.is_eligible, ranking))
        # Tickets and tests alternate, since tests repeat more of a rule's words and would fill the first page.
        kinds = ([key for key in keys if key in items] for items in (work_items.tests, work_items.tickets))
        rankings[change.id] = list(filter(None, chain.from_iterable(zip_longest(*kinds))))
        linked_keys = retriever.rank_by_keywords(change, MIN_PAGE_SIZE, context.links.linked)
        required_keys[change.id] = list(
            filter(context.is_eligible, chain(linked_keys, sorted(context.get_block_links(change))))
        )
    for key, finding in findings.items():
        for change_id in dict.fromkeys(cause.change.id for cause in finding.causes):
            required_keys[change_id].append(key)
    return decide_impact(model, context, rankings, required_keys)


def _iter_writing_subjects(
    context: ImpactContext, rows: RowAnalyzer, decision: Decision, row_tests: Sequence[NewTest]
) -> Iterator[Finding | TestRequest]:
    for key, causes in decision.causes.items():
        yield Finding(context.get_item(key), tuple(causes.values()), by_model=True)
    tests_by_change = defaultdict(list)
    for test in row_tests:
        tests_by_change[test.change.id].append(test)
    for change in context.changes:
        if change.id not in decision.judged or change.id in decision.same_meaning:
            continue
        if tests := tests_by_change[change.id]:
            yield TestRequest(change, tests[0].why, tuple(context.work_items.tests[test.sibling] for test in tests))
        elif change.id in decision.untested and context.work_items.tests and not _is_rejected(context, rows, change):
            rules = [rule for rule in context.rules if rule.by_model or rule.section == change.context.heading_path]
            yield TestRequest(change, NEW_TEST_REASON, conventions=tuple(rule.text for rule in rules))


def _is_rejected(context: ImpactContext, rows: RowAnalyzer, change: Change) -> bool:
    """Return whether users rejected the rule that would call for a test of `change`."""
    rules = context.rejected_rules
    return bool(rows.list_row_rules(change, [rule for rule in rules if rule.scope == "each_row"])) or any(
        rule.scope == "statements" and rule.section == change.context.heading_path for rule in rules
    )


def _list_task_items(tasks: Sequence[WritingTask]) -> tuple[str, ...]:
    subjects = [task.subject for task in tasks]
    items = (item for entry in subjects for item in ([entry.item] if isinstance(entry, Finding) else entry.templates))
    return tuple(sorted(set(map(get_item_key, items))))


def _iter_withdrawn_findings(findings: dict[str, Finding], decision: Decision) -> Iterator[WithdrawnFinding]:
    for key, finding in findings.items():
        handled_ids = {cause.change.id for cause in finding.causes if cause.is_handled}
        for change_id in dict.fromkeys(cause.change.id for cause in finding.causes):
            if key not in decision.causes and (key, change_id) in decision.cleared:
                yield WithdrawnFinding(key, change_id, "high" if change_id in handled_ids else "low")


def _drop_cleared_findings(findings: dict[str, Finding], decision: Decision) -> dict[str, Finding]:
    """Keep the findings of code that have a cause on which the model gave no usable verdict."""
    return {
        key: finding
        for key, finding in findings.items()
        if any((key, cause.change.id) not in decision.cleared for cause in finding.causes)
    }


def _add_findings(assessment: Assessment, findings: list[Finding], new_tests: Sequence[NewTest]) -> Assessment:
    findings = sorted(findings, key=lambda finding: (finding.confidence == "low", finding.report_only))
    impacts = [
        impact
        for finding in findings
        if isinstance(finding.item, Ticket)
        for impact in build_ticket_impacts(finding.item, finding)
    ]
    updates = [build_test_update(finding.item, finding) for finding in findings if isinstance(finding.item, TestCase)]
    return replace(assessment, impacts=tuple(impacts), test_updates=(*updates, *map(build_test_addition, new_tests)))


def _is_gap(change: Change, decision: Decision, covered_ids: set[str]) -> bool:
    """Return whether nothing covers `change`, which affects no item."""
    if change.id in decision.judged:
        return change.id in decision.untested
    return change.kind in ("value", "added", "row_added") and change.id not in covered_ids
