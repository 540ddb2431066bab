"""Ranks the tests to re-run, each with its strongest reason."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple, get_args

from agents.diff import Change
from agents.text.credentials import mask_test
from bot.reports.release_records import RerunKind, RerunTest, SourceVersion, get_block_texts
from bot.services.impact import ACTIVE_STATES
from bot.services.release.affected_items import LinkedChange
from bot.services.release.alerts import is_in_period
from bot.services.release.project_data import ProjectData, get_sort_key
from bot.services.release.scope import Period, Scope
from bot.store.tables import AlertRow

_RANKS = {kind: rank for rank, kind in enumerate(get_args(RerunKind))}


class _Reason(NamedTuple):
    test: str
    kind: RerunKind
    detail: str
    source: SourceVersion
    change: Change
    is_indirect: bool = False
    story: str = ""


def rank_tests(data: ProjectData, scope: Scope, period: Period, changes: list[LinkedChange]) -> list[RerunTest]:
    """Order by kind; within a kind, tests of the changed text itself come first, then those with more changes."""
    change_reasons = [(linked.entry, reason) for linked in changes for reason in _iter_change_reasons(data, linked)]
    keys = scope.keys.union(reason.test for _, reason in change_reasons)
    reasons: defaultdict[str, list[_Reason]] = defaultdict(list)
    alerted: set[tuple[str, str, str]] = set()  # test key, source id, block text
    # An alert counts however old its edit is. The newest comes first.
    for alert in (alert for alert in reversed(data.alerts) if is_in_period(alert, period)):
        for reason in _iter_alert_reasons(data, alert):
            if reason.test in keys or alert.issue_id in scope.issue_ids:
                reasons[reason.test].append(reason)
                alerted.update((reason.test, alert.source_id, text) for text in get_block_texts(reason.change))
    for entry, reason in change_reasons:
        if not any((reason.test, entry.source.id, text) in alerted for text in entry.texts):
            reasons[reason.test].append(reason)
    ranked = []
    for key, test_reasons in reasons.items():
        test_reasons.sort(key=lambda reason: (_RANKS[reason.kind], reason.is_indirect))
        first = test_reasons[0]
        distinct: dict[tuple[str, str], tuple[SourceVersion, Change]] = {}
        for reason in test_reasons:
            distinct.setdefault((reason.source.id, reason.change.id), (reason.source, reason.change))
        order = _RANKS[first.kind], first.is_indirect, -len(distinct), get_sort_key(key)
        story = data.items.get(first.story)
        ranked.append((order, RerunTest(data.items[key], first.kind, first.detail, tuple(distinct.values()), story)))
    return [rerun for _, rerun in sorted(ranked, key=lambda pair: pair[0])]


def _iter_alert_reasons(data: ProjectData, alert: AlertRow) -> Iterator[_Reason]:
    source = data.get_source_version(alert.source_id, alert.revision)
    changes = {change.id: change for change in alert.findings.changes}
    for update in alert.findings.test_updates:
        if update.test not in data.tests or update.change not in changes:
            continue
        change = changes[update.change]
        if alert.state in ACTIVE_STATES:
            kind: RerunKind = "check" if update.action == "review" else "edit"
            detail = "or retired, since its rule is gone" if update.action == "remove" else ""
            yield _Reason(update.test, kind, detail, source, change)
        elif update.before and update.before.text != mask_test(data.tests[update.test]).text:
            yield _Reason(update.test, "updated", "", source, change)
        elif alert.state == "done":
            yield _Reason(update.test, "unedited", "", source, change)
    for entry in alert.findings.resolved:
        if entry.item in data.tests:
            yield _Reason(entry.item, "updated", "", source, entry.change)


def _iter_change_reasons(data: ProjectData, linked: LinkedChange) -> Iterator[_Reason]:
    entry = linked.entry
    story_by_test = {
        test: story
        for story in sorted(entry.stories, key=lambda key: data.items[key].done)  # a Done story overwrites the others
        for test in data.tests_by_story.get(story, ())
    }
    for key in entry.tests:
        story, is_direct = story_by_test.get(key, ""), key in linked.direct_tests
        kind: RerunKind = "done_story" if story and data.items[story].done else "changed"
        detail = f"({story})" if kind == "done_story" else "" if is_direct else f"through {story}"
        yield _Reason(key, kind, detail, entry.source, entry.change, not is_direct, story if detail else "")
    yield from (_Reason(key, "related", "", entry.source, entry.change) for key in linked.weak_tests)
