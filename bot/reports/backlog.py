"""Backlog review report, sorted by severity: terminal message, HTML page and workbook."""

from collections import Counter
from collections.abc import Iterable, Sequence

from agents.story.checks import CHECKS
from agents.story.results import INVEST_LETTERS, Review, StoryFinding
from agents.story.review import TOO_LONG_NOTE
from agents.text.credentials import mask_ticket
from agents.text.excerpts import truncate_words
from bot.messages.counts import format_count
from bot.messages.review import (
    NO_RULE_DEFECTS,
    build_finding_line,
    build_suggestion_parts,
    build_verdict_line,
    get_check_label,
)
from connectors.message import (
    Heading,
    ItemList,
    Line,
    Message,
    MessageBlock,
    Table,
    make_bold,
    make_italic,
    make_line,
    make_link,
    make_paragraph,
)
from connectors.records import Ticket

ReviewedTickets = Sequence[tuple[Ticket, Review]]

NOT_REVIEWED_LABEL = "Not reviewed"


def sort_by_severity(reviewed: ReviewedTickets) -> list[tuple[Ticket, Review]]:
    """Sort open stories first, then incorrect before incomplete ones, then by descending finding count."""

    def get_sort_key(pair: tuple[Ticket, Review]) -> tuple[bool, bool, int, int]:
        ticket, review = pair
        ranks = [CHECKS[finding.check].rank for finding in review.findings if finding.is_worth_a_comment]
        has_severe_finding = any(rank <= CHECKS["unique"].rank for rank in ranks)
        return ticket.done, not has_severe_finding, -len(ranks), -len(review.findings)

    return sorted(reviewed, key=get_sort_key)


def build_backlog_summary(reviewed: ReviewedTickets) -> Message:
    reviews = [review for _, review in reviewed if not review.is_refused]
    remaining = [review for review in reviews if not (review.worth_a_comment or review.is_ready)]
    common_count = sum(any(finding.common and not finding.minor for finding in review.findings) for review in remaining)
    judged_count = sum(bool(review.input_digest) for review in remaining)
    counts_by_outcome = {
        "In need of work": sum(review.worth_a_comment for review in reviews),
        "Ready": sum(review.is_ready and not review.worth_a_comment for review in reviews),
        "With only defects of the whole backlog": common_count,
        "No open findings, but not every letter met": judged_count,
        NO_RULE_DEFECTS.capitalize(): len(remaining) - common_count - judged_count,
        NOT_REVIEWED_LABEL: len(reviewed) - len(reviews),
    }
    outcomes = (f" {name}: {count}." for name, count in counts_by_outcome.items() if count)
    parts: list[MessageBlock] = [make_paragraph(f"Reviewed: {len(reviews)}.", *outcomes)]
    if reviews and not any(review.input_digest for review in reviews):
        parts.append(make_paragraph("Assessing every letter takes a language model (STORYTRACE_MODEL)."))
    if common_counts := count_common_defects(review.findings for review in reviews):
        shares = ", ".join(f"{label} ({format_count(count, 'story', 'stories')})" for label, count in common_counts)
        parts.append(
            make_paragraph(
                make_bold("Across the backlog:"), " ", shares, ". The rules raise this here, not on each ticket."
            )
        )
    if len(reviewed) > 1 and (counts := _count_stories_by_check(reviewed)):
        parts.append(
            Table(("Finding", "Stories"), tuple((make_line(name), make_line(str(count))) for name, count in counts))
        )
    return tuple(parts)


def build_backlog_details(reviewed: ReviewedTickets) -> Message:
    parts: list[MessageBlock] = []
    for ticket, review in sort_by_severity(reviewed):
        if findings := _list_own_findings(review):
            parts += [
                Heading(f"{ticket.key}: {_format_ticket_title(ticket)}"),
                make_paragraph(build_verdict_line(review), _build_jira_link(ticket)),
            ]
            parts.append(ItemList(tuple(map(build_finding_line, findings))))
            parts += build_suggestion_parts(review)
            parts += [make_paragraph(make_italic(note)) for note in review.notes]
    clean_keys_by_notes: dict[tuple[str, ...], list[str]] = {}
    for ticket, review in reviewed:
        if not (review.is_refused or _list_own_findings(review)):
            clean_keys_by_notes.setdefault(review.notes, []).append(ticket.key)
    parts += [Heading("Stories without findings")] * bool(clean_keys_by_notes)
    for notes, keys in sorted(clean_keys_by_notes.items()):
        parts.append(make_paragraph(", ".join(keys), *(make_italic(f" – {note}") for note in notes)))
    if refused_keys := [ticket.key for ticket, review in reviewed if review.is_refused]:
        parts += [
            Heading(NOT_REVIEWED_LABEL),
            make_paragraph(", ".join(refused_keys), make_italic(f" – {TOO_LONG_NOTE}")),
        ]
    return tuple(parts)


def render_backlog_html(reviewed: ReviewedTickets) -> bytes:
    from connectors.markup.render import to_html_page

    message = (*build_backlog_summary(reviewed), *build_backlog_details(reviewed))
    return to_html_page(message, "Backlog review").encode()


def build_backlog_workbook(reviewed: ReviewedTickets) -> bytes:
    from connectors.files.workbook import CellValue, Sheet, StyledCell, write_workbook

    stories: list[list[CellValue]] = []
    findings: list[list[CellValue]] = []
    for ticket, review in sort_by_severity(reviewed):
        key, rewrite = StyledCell(ticket.key, url=ticket.url), review.rewrite
        verdicts = [
            StyledCell(verdict, "warning" if verdict == "not met" else "") for verdict in review.verdict.values()
        ]
        suggestion_texts = (
            (
                [rewrite.text],
                [item.text for item in rewrite.criteria],
                rewrite.split,
                rewrite.questions,
                [entry.summary for entry in rewrite.assumptions],
            )
            if rewrite
            else ()
        )
        outcome: CellValue = StyledCell(TOO_LONG_NOTE, "warning") if review.is_refused else len(review.findings)
        stories.append([key, _format_ticket_title(ticket), *verdicts, outcome, *map("\n".join, suggestion_texts)])
        for item in review.findings:
            source = StyledCell(item.source.quote, url=item.source.url) if item.source else ""
            severity = "backlog-wide" if item.common else "hint" if item.minor else "defect"
            findings.append(
                [key, get_check_label(item), INVEST_LETTERS[item.invest], severity, item.quote, item.message, source]
            )
    suggestion_header = ("Suggested story", "Criteria", "Suggested split", "Questions", "To confirm")
    refused_count = sum(review.is_refused for _, review in reviewed)
    summary = _count_stories_by_check(reviewed) + [(NOT_REVIEWED_LABEL, refused_count)] * bool(refused_count)
    return write_workbook(
        [
            Sheet(
                "Stories",
                ("Key", "Story", *INVEST_LETTERS.values(), "Findings", *suggestion_header),
                stories,
                frozen_columns=1,
            ),
            Sheet("Findings", ("Key", "Finding", "INVEST", "Weight", "Words", "What to do", "Specification"), findings),
            Sheet("Summary", ("Finding", "Stories"), summary),
        ]
    )


def count_common_defects(findings_by_story: Iterable[Sequence[StoryFinding]]) -> list[tuple[str, int]]:
    """Return the label and the story count of each defect that most of the backlog shares."""
    labels = (get_check_label(finding) for findings in findings_by_story for finding in findings if finding.common)
    return Counter(labels).most_common()


def _list_own_findings(review: Review) -> list[StoryFinding]:
    return [finding for finding in review.findings if not finding.common]


def _count_stories_by_check(reviewed: ReviewedTickets) -> list[tuple[str, int]]:
    names = (name for _, review in reviewed for name in dict.fromkeys(map(get_check_label, review.findings)))
    return Counter(names).most_common()


def _format_ticket_title(ticket: Ticket) -> str:
    ticket = mask_ticket(ticket)
    return " ".join(truncate_words(ticket.title or ticket.text, 40).split())


def _build_jira_link(ticket: Ticket) -> Line:
    return make_line(make_link("Open in Jira", ticket.url)) if ticket.url else ()
