"""Finds the stories, tests and alerts of each change, and keeps the changes that concern a scope."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache

from sqlalchemy import select

from agents.trace.requirements import list_requirements
from bot.reports.release_records import RequirementChange, get_block_texts
from bot.services.release.history import History
from bot.services.release.page_links import PageLinks
from bot.services.release.project_data import ProjectData, sort_keys
from bot.services.release.scope import Scope
from bot.store.tables import AlertRow, EditOutcomeRow


@dataclass(frozen=True, slots=True)
class LinkedChange:
    entry: RequirementChange
    direct_tests: frozenset[str]  # linked to the changed text or alerted about it, not only through a story
    weak_tests: frozenset[str]


def link_changes(data: ProjectData, scope: Scope, history: History, links: PageLinks) -> tuple[list[LinkedChange], int]:
    """Return the changed requirements that concern `scope` or no ticket at all, and the count of the others."""
    coverage_by_text = defaultdict(list)
    for entry in links.coverage:
        coverage_by_text[entry.requirement.document, entry.requirement.text].append(entry)

    @cache
    def list_requirement_texts(source_id: str) -> set[str]:
        """Return the old and the new ones, including the names in lists, which `coverage` may omit."""
        documents = history.old_documents[source_id], data.load_revision(source_id, data.sources[source_id].revision)
        return {requirement.text for document in documents for requirement in list_requirements(document)}

    alerted = defaultdict(list)
    for alert in data.alerts:
        for text, key, update_stories in _iter_alerted_items(data, alert):
            alerted[alert.source_id, text].append((alert.id, key, update_stories))
    outcomes = data.database.fetch_all(select(EditOutcomeRow).filter_by(project=data.pairing.project))
    # The rewordings that the model judged to keep their meaning.
    same_meaning = {(row.source_id, change_id) for row in outcomes for change_id in row.findings.same_meaning}
    suspects = _index_unalerted_suspects(outcomes)

    linked, other_count = [], 0
    for requirement_change in history.changes:
        source, change = requirement_change.source, requirement_change.change
        texts = [(source.id, text) for text in get_block_texts(change)]
        findings = [finding for text in requirement_change.texts for finding in alerted.get((source.id, text), ())]
        requirements = [entry for text in texts for entry in coverage_by_text.get(text, ())]
        # A block's text may occur in several sections, but only a rename changes it in all of them.
        requirements = [
            entry
            for entry in requirements
            if change.kind == "rename" or entry.requirement.section == change.context.heading_path
        ] or requirements
        is_requirement = requirements or source.kind == "story" or change.kind == "image"
        is_requirement = is_requirement or not list_requirement_texts(source.id).isdisjoint(get_block_texts(change))
        if not findings and (not is_requirement or (source.id, change.id) in same_meaning):
            continue
        keys = {key for _, key, _ in findings} | {
            key for entry in requirements for key in (*entry.stories, *entry.tests)
        }
        keys.update(links.section_keys.get((source.id, change.context.heading_path), ()))
        keys.update([source.title] if source.kind == "story" else ())
        stories, direct_tests = keys & data.tickets.keys(), keys & data.tests.keys()
        tests = direct_tests | data.list_story_tests(stories)
        # The story of an alerted test is affected, but its other tests need not be.
        stories = stories.union(*(update_stories for _, _, update_stories in findings))
        suspected = {key for text in requirement_change.texts for key in suspects.get((source.id, text), ())}
        if (stories or tests) and scope.keys.isdisjoint(stories | tests | suspected):
            other_count += 1
            continue
        alert_ids = tuple(sorted({alert_id for alert_id, _, _ in findings}))
        related_stories = (suspected & data.tickets.keys()) - stories
        if not stories:
            related_stories.update(key for entry in requirements for key in entry.weak_stories)
        requirement_change = replace(
            requirement_change,
            stories=sort_keys(stories),
            tests=sort_keys(tests),
            alert_ids=alert_ids,
            related_stories=sort_keys(related_stories),
        )
        weak_keys = suspected.union(*(entry.weak_tests for entry in requirements))
        weak_tests = frozenset(weak_keys & data.tests.keys()) - tests
        linked.append(LinkedChange(requirement_change, frozenset(direct_tests), weak_tests))
    linked.sort(key=lambda change: change.entry.source.kind == "story")
    return linked, other_count


def _iter_alerted_items(data: ProjectData, alert: AlertRow) -> Iterator[tuple[str, str, set[str]]]:
    """Yield (changed block text, item key, stories of a test) for each finding. The key of a test to add is empty."""
    findings = alert.findings
    entries = [(impact.change, impact.ticket, set[str]()) for impact in findings.impacts]
    entries += [
        (change_id, update.test, data.list_update_stories(alert, update))
        for update in findings.test_updates
        for change_id in update.change_ids
    ]
    entries += [(entry.change.id, entry.item, set()) for entry in findings.resolved]
    changes = (*findings.changes, *(entry.change for entry in findings.resolved))
    texts = {change.id: get_block_texts(change) for change in changes}
    return ((text, key, stories) for change_id, key, stories in entries for text in texts.get(change_id, ()))


def _index_unalerted_suspects(outcomes: Sequence[EditOutcomeRow]) -> dict[tuple[str, str], set[str]]:
    """Return the suspects of each source's last edit that were too uncertain for an alert, by source id and text."""
    suspects = defaultdict(set)
    for outcome in outcomes:
        changes = {change.id: change for change in outcome.findings.changes}
        for key, change_id in outcome.findings.suspected_changes:
            for text in get_block_texts(changes[change_id]):
                suspects[outcome.source_id, text].add(key)
    return suspects
