"""Runs the impact agent on two stored revisions, with the links, rules and moves that the bot knows."""

import time
from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace
from itertools import pairwise

from rapidfuzz import fuzz, process
from sqlalchemy import select

from agents.diff import DocumentDiff, IgnoredEdit, compute_diff
from agents.impact.assess import KnownLinks, assess_impact
from agents.impact.records import Assessment
from agents.text.credentials import mask_document
from bot.core.job_context import JobContext
from bot.core.project_cache import ProjectView
from bot.core.services import Services
from bot.services import moves, tracing
from bot.services.images import load_changed_images
from bot.services.rules import get_active_rules
from bot.store.revisions import load_revision
from bot.store.tables import AlertRow, IssueRow, RevisionRow, RuleDecisionRow, RuleRow, SourceRow
from connectors.document import Document

HANDLED_STATES = ("done", "agrees")
REVERT_WINDOW_SECONDS = 7 * 86_400
MAX_REVERTED_REVISIONS = 10
MIN_BLOCK_SIMILARITY = 85  # a block keeps its links through edits that leave this fuzzy ratio


def load_edit(services: Services, source: SourceRow, baseline: int, revision: int) -> tuple[Document, Document]:
    """Return both revisions. Text that moved to another page counts as still being in the new one."""
    old, new = (load_revision(services.database, source.id, number) for number in (baseline, revision))
    if source.kind != "story":
        return old, moves.restore_moved_blocks(services, source.id, baseline, revision, new)
    story = services.database.get(IssueRow, source.id.removeprefix("issue:"))
    return (replace(old, id=story.key), replace(new, id=story.key)) if story else (old, new)  # keys change


def list_recent_revisions(services: Services, source: SourceRow, baseline: int) -> list[Document]:
    """Return the assessed revisions before `baseline` that were current within the revert window, newest first."""
    query = select(RevisionRow.number, RevisionRow.assessed_at).filter_by(source_id=source.id)
    query = query.where(RevisionRow.number <= baseline, RevisionRow.assessed_at.is_not(None))
    rows = services.database.fetch_rows(query.order_by(RevisionRow.number.desc()).limit(MAX_REVERTED_REVISIONS + 1))
    return [
        load_revision(services.database, source.id, row.number)
        for successor, row in pairwise(rows)
        if successor.assessed_at > time.time() - REVERT_WINDOW_SECONDS
    ]


def assess_revisions(
    context: JobContext,
    view: ProjectView,
    source: SourceRow,
    baseline: int,
    revision: int,
    item_keys: list[str] | None = None,
    *,
    uses_model: bool = True,
) -> Assessment:
    services = context.services
    old, new = load_edit(services, source, baseline, revision)
    linked, unlinked = tracing.get_known_links(services, view, source, old, new)
    if source.kind == "story":  # its edit affects only its own tests
        linked = frozenset(linked & view.items.tests.keys())
        item_keys = list(linked) if item_keys is None else item_keys
        if not item_keys:
            return Assessment()
    diff = _ignore_known_additions(services, source, baseline, revision, compute_diff(old, new))
    if not diff.changes:
        return Assessment(ignored=diff.ignored)
    old, new = load_changed_images(services, source, old, new)
    links = KnownLinks(linked, unlinked, _find_block_links(services, view, source, old))
    rejected_rules = select(RuleRow.rule).filter_by(project=view.pairing.project, source_id=source.id)
    is_rejected = (RuleDecisionRow.id == RuleRow.id) & (RuleDecisionRow.project == RuleRow.project)
    assessment = assess_impact(
        old,
        new,
        view.items,
        diff=diff,
        rules=get_active_rules(services, view, source, baseline, old),
        rejected_rules=services.database.fetch_all(
            rejected_rules.join(RuleDecisionRow, is_rejected & RuleDecisionRow.rejected)
        ),
        links=links,
        only=item_keys,
        model=context.model if uses_model else None,
    )
    if source.kind == "story" or not view.secured_items.index.texts:
        return assessment
    # Assessed separately and without the model, so that no secured content appears in another ticket's alert.
    secured = assess_impact(old, new, view.secured_items, diff=diff, links=links, only=item_keys)
    secured_updates = tuple(entry for entry in secured.test_updates if entry.test)
    return replace(
        assessment, impacts=assessment.impacts + secured.impacts, test_updates=assessment.test_updates + secured_updates
    )


def _ignore_known_additions(
    services: Services, source: SourceRow, baseline: int, revision: int, diff: DocumentDiff
) -> DocumentDiff:
    """Ignore the additions that come from another page or restore recently removed text."""
    additions = [change for change in diff.changes if change.new_blocks and not change.old_blocks]
    if not additions:
        return diff
    recent_blocks = (block for entry in list_recent_revisions(services, source, baseline) for block in entry.blocks)
    digests_by_reason = {
        "move": moves.get_arrived_digests(services, source.id, baseline, revision),
        "revert": set(map(moves.compute_block_digest, recent_blocks)),
    }
    ignored = {
        change.id: IgnoredEdit("", change.after, reason, change.section)
        for reason, digests in digests_by_reason.items()
        for change in additions
        if digests.issuperset(map(moves.compute_block_digest, change.new_blocks))
    }
    changes = tuple(change for change in diff.changes if change.id not in ignored)
    return DocumentDiff(changes, (*diff.ignored, *ignored.values()))


def _find_block_links(
    services: Services, view: ProjectView, source: SourceRow, old: Document
) -> dict[str, Collection[str]]:
    """Return the items that were alerted about each block of `old`, here or on a page that the block came from."""
    source_ids = {source.id, *(move.origin for move in moves.list_moves(services, source.id))}
    query = select(AlertRow).where(
        AlertRow.project == view.pairing.project,
        AlertRow.source_id.in_(source_ids),
        AlertRow.state.not_in(("withdrawn", "replaced")),
    )
    alerts = services.database.fetch_all(query)
    active_issue_ids = {alert.issue_id for alert in alerts if alert.state not in HANDLED_STATES}
    keys_by_text: defaultdict[str, set[str]] = defaultdict(set)
    for alert in alerts:
        is_active = alert.state not in HANDLED_STATES
        if not is_active and alert.issue_id in active_issue_ids:
            continue
        changes = {change.id: change for change in alert.findings.changes}
        quotes = [(impact.ticket, impact.change, impact.quote) for impact in alert.findings.impacts]
        quotes += [
            (update.test, change_id, update.before.text)
            for update in alert.findings.test_updates
            for change_id in update.changes
            if update.before
        ]
        for key, change_id, quote in quotes:
            text = view.items.index.texts.get(key) or view.secured_items.index.texts.get(key, "")
            # An edit of the quoted words has to be able to resolve an active alert.
            if (change := changes.get(change_id)) and (not is_active or quote in text):
                for block in (*change.old_blocks, *change.new_blocks):
                    keys_by_text[block.text].add(key)
        for entry in () if is_active else alert.findings.resolved:
            for block in (*entry.change.old_blocks, *entry.change.new_blocks) if entry.item else ():
                keys_by_text[block.text].add(entry.item)
    block_texts = [block.text for block in mask_document(old).blocks] if keys_by_text else []
    links: defaultdict[str, set[str]] = defaultdict(set)
    for text, keys in keys_by_text.items():
        if match := process.extractOne(text, block_texts, scorer=fuzz.ratio, score_cutoff=MIN_BLOCK_SIMILARITY):
            links[match[0]] |= keys
    return dict(links)
