"""Lists the requirements of a scope with their stories and tests, from the trace links and the alerts."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import product

from sqlalchemy import select

from agents.diff import Change
from bot.messages.release_changes import format_block
from bot.reports.release_records import ReportRequirement
from bot.services.release.page_links import KeysByText, PageLinks
from bot.services.release.project_data import ProjectData, sort_keys
from bot.services.release.scope import Scope
from bot.store.tables import AlertRow, LinkCorrectionRow

MAX_SIMILAR_ITEMS = 3


def list_report_requirements(data: ProjectData, scope: Scope, links: PageLinks) -> list[ReportRequirement]:
    """Return the requirements of the scope's pages, except those that belong only to other stories."""
    proposed, suspected = _index_alerted_keys(data)
    stories_by_test = defaultdict(list)
    for story in sort_keys(data.tests_by_story):
        for test in data.tests_by_story[story]:
            stories_by_test[test].append(story)
    requirements = []
    for entry in links.coverage:
        requirement = entry.requirement
        text_key = requirement.document, requirement.text
        keys = {*entry.stories, *entry.tests, *proposed[text_key]}
        stories, tests = sort_keys(keys & data.tickets.keys()), sort_keys(keys & data.tests.keys())
        similar = [*suspected[text_key], *entry.weak_stories, *entry.weak_tests, *links.weak_keys[text_key]]
        if not stories:
            # A similar story is confirmed if one of the requirement's tests verifies it.
            verified = [story for test in tests for story in stories_by_test[test]]
            stories, similar = sort_keys(set(verified).intersection(similar)), [*verified, *similar]
        if stories and scope.keys.isdisjoint((*stories, *tests)):
            continue
        similar_stories = [key for key in dict.fromkeys(similar) if key in data.tickets][:MAX_SIMILAR_ITEMS]
        similar_tests = [key for key in dict.fromkeys(similar) if key in data.tests][:MAX_SIMILAR_ITEMS]
        requirements.append(
            ReportRequirement(
                data.get_source_version(requirement.document),
                " > ".join(requirement.section),
                requirement.text,
                format_block(requirement.block.block),
                stories,
                tests,
                bool(entry.drafts),
                () if stories else tuple(similar_stories),
                () if tests else tuple(similar_tests),
                () if tests else sort_keys(data.list_story_tests(stories).difference(similar_tests)),
            )
        )
    return requirements


def _index_alerted_keys(data: ProjectData) -> tuple[KeysByText, KeysByText]:
    """Return the items that got a proposal for a block, which proves a link, and those that were only suspected."""
    proposed: KeysByText = defaultdict(list)
    suspected: KeysByText = defaultdict(list)
    corrections = data.database.fetch_all(select(LinkCorrectionRow).filter_by(linked=False))
    unlinked = {(row.issue_id, row.page_id) for row in corrections}
    for alert in data.alerts:
        if (alert.issue_id, data.sources[alert.source_id].page_id) in unlinked:
            continue
        for change, key, is_proposal in _iter_findings(data, alert):
            # A finding on a change of several blocks, such as a rename, does not identify one requirement.
            if len(change.new_blocks) == 1:
                (proposed if is_proposal else suspected)[alert.source_id, change.new_blocks[0].text].append(key)
    return proposed, suspected


def _iter_findings(data: ProjectData, alert: AlertRow) -> Iterator[tuple[Change, str, bool]]:
    """Yield (change, item key, whether it is a proposal). A test's finding also applies to the test's story."""
    entries = defaultdict(list)  # by change id
    for impact in alert.findings.impacts:
        entries[impact.change].append((impact.ticket, impact.confidence == "high"))
    for update in (update for update in alert.findings.test_updates if update.action in ("modify", "review")):
        for change_id, key in product(update.change_ids, (update.test, *data.list_update_stories(alert, update))):
            entries[change_id].append((key, update.action == "modify"))
    return ((change, *entry) for change in alert.findings.changes for entry in entries[change.id])
