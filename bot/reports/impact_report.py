"""The impact report as an HTML or Markdown file: summary, proposals, suspects, changes by section, ignored edits."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from agents.diff import Change, IgnoredEdit
from agents.impact.records import Assessment, Impact, TestUpdate
from bot.messages.differences import build_diff_line, iter_changed_fields
from bot.messages.findings import GAPS_LABEL, NO_FINDINGS_LABEL, NO_FINDINGS_NOTICE, format_quote
from bot.reports.change_markup import describe_location, list_changed_words, render_change, render_text
from connectors.markup.render.html import part_to_html, render_inline
from connectors.markup.render.standalone import convert_html_to_markdown, wrap_html_page
from connectors.message import Heading, Table, make_line, make_paragraph

REPORT_SUFFIXES = (".html", ".md")
MIN_FOLDED_COUNT = 3
MAX_SUMMARY_SECTIONS = 10

_ACTION_LABELS = {"modify": "Update", "add": "New test", "remove": "Remove", "review": "Check"}


@dataclass(frozen=True, slots=True)
class _Folded:
    """Content that is collapsed under `summary`. Both are HTML."""

    summary: str
    content: str


def render_impact_report(assessment: Assessment, title: str, suffix: str, has_work_items: bool = True) -> str:
    """Return the report in the format of `suffix`, which is one of REPORT_SUFFIXES."""
    parts = [part_to_html(Heading(title), 1), *_ReportBuilder(assessment, has_work_items).iter_parts()]
    is_html = suffix.lower() == ".html"
    convert = str if is_html else convert_html_to_markdown
    body = "\n\n".join(
        convert(part)
        if isinstance(part, str)
        else f"<details><summary>{part.summary}</summary>\n\n{convert(part.content)}\n\n</details>"
        for part in parts
    )
    return wrap_html_page(body, title) if is_html else f"{body}\n"


class _ReportBuilder:
    def __init__(self, assessment: Assessment, has_work_items: bool) -> None:
        self.assessment, self.has_work_items = assessment, has_work_items
        self.changes = {change.id: change for change in assessment.changes}
        findings: list[Impact | TestUpdate] = [*assessment.impacts, *assessment.test_updates]
        self.proposals = [finding for finding in findings if finding.confidence == "high"]
        self.suspects = [finding for finding in findings if finding.confidence != "high"]
        self.gap_ids = {change.id for change in assessment.gaps}
        self.ids_without_findings = assessment.change_ids_without_findings
        self.same_meaning_ids = set(assessment.same_meaning)
        self.items_by_change: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
        for finding in findings:
            for change_id in _list_change_ids(finding):
                self.items_by_change[change_id, finding.confidence].append(_get_item_name(finding))
        repetitions = defaultdict(list)
        for change in assessment.changes:
            repetitions[change.kind, *list_changed_words(change)].append(change)
        self.repetitions = [group for group in repetitions.values() if len(group) >= MIN_FOLDED_COUNT]

    def iter_parts(self) -> Iterator[str | _Folded]:
        yield from self._iter_summary()
        yield from self._iter_findings("Proposals", "", self.proposals)
        yield from self._iter_findings(
            "Suspects", "These may be affected. Check them; no wording is proposed.", self.suspects
        )
        if self.repetitions:
            yield _render_heading("Repeated edits", 2)
        for group in sorted(self.repetitions, key=len, reverse=True):
            yield f"<p>{render_change(group[0], is_excerpt=True)}</p>"
            entries = (self._render_entry(change, _get_section_name(change)) for change in group)
            yield _Folded(f"{len(group)} times", _render_list(entries))
        folded_ids = {change.id for group in self.repetitions for change in group}
        sections = _group_by_section(change for change in self.assessment.changes if change.id not in folded_ids)
        if sections:
            yield _render_heading("Changes by section", 2)
        for name, changes in sections.items():
            yield _render_heading(name, 3)
            for location, entries_of_location in groupby(changes, describe_location):
                if location:
                    yield f"<p><em>{render_text(location)}</em></p>"
                yield _render_list(map(self._render_entry, entries_of_location))
        yield from _iter_ignored_edits(self.assessment.ignored)

    def _iter_summary(self) -> Iterator[str]:
        assessment, sections = self.assessment, _group_by_section(self.assessment.changes)
        counts = {
            "Changes": len(assessment.changes),
            "Sections with changes": len(sections),
            "Changes that repeat one edit": sum(map(len, self.repetitions)) or None,
            "Changes that the model judged to keep the meaning": len(assessment.same_meaning) or None,
            "Cosmetic edits, ignored": len(assessment.ignored),
        }
        if self.has_work_items:
            counts |= {
                "Tickets and tests with a proposal": _count_items(self.proposals),
                "Tickets and tests to check": _count_items(self.suspects),
                NO_FINDINGS_LABEL: len(self.ids_without_findings),
                GAPS_LABEL: len(assessment.gaps),
            }
        yield _render_heading("Summary", 2)
        yield _render_table((), ((name, count) for name, count in counts.items() if count is not None))
        notes = [*assessment.notes, *["No tickets or tests were assessed."] * (not self.has_work_items)]
        yield from (part_to_html(make_paragraph(note)) for note in notes)
        if len(sections) > 1:
            largest = sorted(sections.items(), key=lambda item: -len(item[1]))[:MAX_SUMMARY_SECTIONS]
            header = "Sections with the most changes" if len(sections) > len(largest) else "Section", "Changes"
            yield _render_table(header, ((name, len(changes)) for name, changes in largest))

    def _iter_findings(self, title: str, introduction: str, findings: Sequence[Impact | TestUpdate]) -> Iterator[str]:
        """Yield the `findings` under the change that causes them."""
        if not findings:
            return
        yield _render_heading(title, 2)
        if introduction:
            yield part_to_html(make_paragraph(introduction))
        findings_by_change = defaultdict(list)
        for finding in findings:
            findings_by_change[finding.change].append(finding)
        causes = (change for change in self.assessment.changes if change.id in findings_by_change)
        for name, changes in _group_by_section(causes).items():
            yield _render_heading(name, 3)
            for change in changes:
                location = describe_location(change)
                prefix = f"<em>{render_text(location)}</em><br />" if location else ""
                yield f"<blockquote><p>{prefix}{render_change(change)}</p></blockquote>"
                yield _render_list(map(_render_finding, findings_by_change[change.id]))

    def _render_entry(self, change: Change, section_name: str = "") -> str:
        notes = [
            f"{label}: {', '.join(dict.fromkeys(items))}."
            for label, confidence in (("Proposals", "high"), ("To check", "low"))
            if (items := self.items_by_change[change.id, confidence])
        ]
        notes += [NO_FINDINGS_NOTICE] * (self.has_work_items and change.id in self.ids_without_findings)
        notes += ["This is a gap."] * (self.has_work_items and change.id in self.gap_ids)
        notes += ["The model judged that the meaning is the same."] * (change.id in self.same_meaning_ids)
        location = " › ".join(filter(None, (section_name, describe_location(change)))) if section_name else ""
        lines = [f"<em>{render_text(text)}</em>" if text else "" for text in (location, " ".join(notes))]
        return "<br />".join(filter(None, (lines[0], render_change(change), lines[1])))


def _render_finding(finding: Impact | TestUpdate) -> str:
    if isinstance(finding, Impact):
        title = finding.ticket
        lines = [render_inline(build_diff_line(edit.before, edit.after)) for edit in finding.edits]
        lines = lines or [render_text(format_quote(finding.quote))]
    else:
        title = f"{_ACTION_LABELS[finding.action]} {finding.test}".strip() + " (draft)" * finding.draft
        lines = [render_text(finding.text)]
        if finding.before and finding.after:
            lines = [
                render_inline(make_line(f"{location}: ", build_diff_line(before, after)))
                for location, before, after in iter_changed_fields(finding.before, finding.after)
            ]
    notes = [f"To confirm: {finding.assumption}"] * bool(finding.assumption)
    reason = finding.why + " (The model's judgement.)" * finding.by_model
    return "<br />".join(
        (f"<strong>{render_text(title)}</strong>: {render_text(reason)}", *lines, *map(render_text, notes))
    )


def _iter_ignored_edits(edits: Sequence[IgnoredEdit]) -> Iterator[str | _Folded]:
    if edits:
        yield _render_heading("Ignored edits", 2)
    edits_by_reason: defaultdict[str, Counter[tuple[str, str, str]]] = defaultdict(Counter)
    for edit in edits:
        edits_by_reason[edit.reason][edit.section, edit.before, edit.after] += 1
    for reason, counts in edits_by_reason.items():
        entries = (
            (f"<em>{render_text(section)}</em>: " if section else "")
            + (render_text(before) if before == after else render_inline(build_diff_line(before, after)))
            + (f" ({count} times)" if count > 1 else "")
            for (section, before, after), count in counts.items()
        )
        yield _Folded(render_text(f"{reason.capitalize()} ({counts.total()})"), _render_list(entries))


def _list_change_ids(finding: Impact | TestUpdate) -> Sequence[str]:
    return finding.change_ids if isinstance(finding, TestUpdate) else (finding.change,)


def _get_item_name(finding: Impact | TestUpdate) -> str:
    return finding.ticket if isinstance(finding, Impact) else finding.test or "a new test"


def _count_items(findings: Iterable[Impact | TestUpdate]) -> int:
    return len({item.ticket if isinstance(item, Impact) else item.test or id(item) for item in findings})


def _get_section_name(change: Change) -> str:
    path = change.renamed_heading_path or change.context.heading_path
    return " › ".join(path[-2:]) or change.section or "Before the first heading"


def _group_by_section(changes: Iterable[Change]) -> dict[str, list[Change]]:
    sections = defaultdict(list)
    for change in changes:
        sections[_get_section_name(change)].append(change)
    return sections


def _render_heading(text: str, level: int) -> str:
    return part_to_html(Heading(text), level)


def _render_list(entries: Iterable[str]) -> str:
    return f"<ul>{''.join(f'<li>{entry}</li>' for entry in entries)}</ul>"


def _render_table(header: tuple[str, ...], rows: Iterable[tuple[str, int]]) -> str:
    return part_to_html(Table(header, tuple((make_line(name), make_line(str(count))) for name, count in rows)))
