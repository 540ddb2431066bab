"""Builds the report of one edit for the terminal and the console."""

from collections import defaultdict

from agents.impact.records import Assessment, Impact
from bot.messages.counts import build_truncated_list, format_count
from bot.messages.differences import build_change_line, build_diff_line
from bot.messages.findings import (
    MAX_LIST_ITEMS,
    MODEL_ATTRIBUTION,
    NO_FINDINGS_LABEL,
    NO_FINDINGS_NOTICE,
    build_test_update_parts,
    build_unresolved_parts,
    list_edit_texts,
)
from connectors.message import (
    Heading,
    ItemList,
    Line,
    Message,
    MessageBlock,
    make_bold,
    make_italic,
    make_line,
    make_paragraph,
)

NOT_ASSESSED_NOTICE = "Not assessed: what the new wording means for each item. That takes a model (STORYTRACE_MODEL)."
SAME_MEANING_NOTICE = f"The meaning is the same{MODEL_ATTRIBUTION}."


def build_impact_report(findings: Assessment, has_work_items: bool = True) -> Message:
    """Build the full report of one edit, with totals. Without `has_work_items`, list only the changes."""
    ignored_parts = _build_ignored_parts(findings)
    if not findings.changes:
        return (make_paragraph("Nothing changed in meaning."), *ignored_parts)
    totals = [format_count(len(findings.changes), "change")]
    if has_work_items:
        tickets = {impact.ticket for impact in findings.impacts if impact.confidence == "high"}
        suspects = {impact.ticket for impact in findings.impacts} - tickets
        suspects |= {update.test for update in findings.test_updates if update.action == "review"}
        totals += [
            f"{format_count(len(tickets), 'ticket')} to update",
            format_count(sum(update.action != "review" for update in findings.test_updates), "test update"),
            f"{len(suspects)} to check",
            format_count(len(findings.gaps), "gap"),
        ]
    no_findings_count = len(findings.change_ids_without_findings) if has_work_items else 0
    needs_model = not findings.by_model and any(change.kind not in ("value", "rename") for change in findings.changes)
    return (
        *build_impact_details(findings, has_work_items),
        *_build_withdrawn_parts(findings),
        *ignored_parts,
        *[make_paragraph(f"{NO_FINDINGS_LABEL}: {no_findings_count}.")] * bool(no_findings_count),
        make_paragraph(make_bold(f"{', '.join(totals)}.")),
        *[make_paragraph(make_italic(NOT_ASSESSED_NOTICE))] * (needs_model and has_work_items),
    )


def build_impact_details(findings: Assessment, has_work_items: bool = True) -> Message:
    """List each change with its impacts, then the test updates and gaps."""
    parts: list[MessageBlock] = []
    ids_without_findings = findings.change_ids_without_findings
    lines_by_change = defaultdict(list)
    for impact in findings.impacts:
        lines_by_change[impact.change].append(_build_ticket_line(impact))
    for change in findings.changes:
        parts.append(make_paragraph(build_change_line(change)))
        lines = lines_by_change[change.id]
        if change.id in findings.same_meaning:
            lines = [make_line(make_italic(SAME_MEANING_NOTICE))]
        elif has_work_items and change.id in ids_without_findings:
            lines = [make_line(make_italic(NO_FINDINGS_NOTICE))]
        parts += [ItemList(tuple(lines))] if lines else []
    if findings.test_updates:
        parts += [
            Heading("Tests"),
            *(part for update in findings.test_updates for part in build_test_update_parts(update)),
        ]
    parts += build_unresolved_parts(findings.gaps if has_work_items else (), (), len(findings.changes))
    return tuple(parts)


def build_unalerted_details(findings: Assessment) -> Message:
    """Describe what an edit's outcome did not alert about, for the console."""
    withdrawn_ids = {entry.change for entry in findings.withdrawn}
    parts: list[MessageBlock] = []
    for change in findings.changes:
        if change.id in findings.same_meaning:
            parts.append(make_paragraph(build_change_line(change), "\n", make_italic(SAME_MEANING_NOTICE)))
        elif change.id in withdrawn_ids:
            parts.append(make_paragraph(build_change_line(change)))
    if findings.unalerted_suspects:
        parts.append(make_paragraph(make_bold("Possibly related: "), ", ".join(findings.unalerted_suspects)))
    return (*parts, *_build_withdrawn_parts(findings))


def _build_withdrawn_parts(findings: Assessment) -> Message:
    """List the findings of code that the model overruled."""
    sections = {change.id: change.section for change in findings.changes}
    lines = tuple(
        make_line(
            make_bold(entry.item),
            ": a proposal" if entry.confidence == "high" else ": a suspect",
            f" for the change in {sections[entry.change]}" if sections.get(entry.change) else "",
        )
        for entry in findings.withdrawn
    )
    title = make_paragraph(make_bold("Found by code, but withdrawn by the language model:"))
    return (title, ItemList(lines)) if lines else ()


def _build_ignored_parts(findings: Assessment) -> Message:
    lines = [
        make_line(make_italic(edit.reason), ": ", build_diff_line(edit.before, edit.after)) for edit in findings.ignored
    ]
    title = make_paragraph(make_bold("Ignored as cosmetic:"))
    return (title, build_truncated_list(lines, MAX_LIST_ITEMS)) if lines else ()


def _build_ticket_line(impact: Impact) -> Line:
    if impact.confidence == "low":
        remark = " Possibly related." if impact.report_only else " Check this."
    else:  # the first impact of a ticket holds all its edits
        remark = "" if impact.edits else " Part of this ticket's other proposal."
    remark += f" {impact.why}{MODEL_ATTRIBUTION}" * impact.by_model
    texts = "\n".join(list_edit_texts(impact))
    return make_line(make_bold(impact.ticket), " ", texts, make_italic(remark) if remark else ())
