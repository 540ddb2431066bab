"""Formats question-answering responses as messages and as plain text."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from agents.qa.response import Citation, Claim, RequirementRevision, Response, SearchResult
from bot.messages.differences import build_diff_line
from connectors.message import (
    Heading,
    ItemList,
    Line,
    Message,
    MessageBlock,
    Quote,
    Span,
    make_bold,
    make_italic,
    make_line,
    make_link,
    make_paragraph,
)

HeadingUrlBuilder = Callable[[str, str, str], str]  # (page URL, page title, heading) -> URL

NO_RESULT_MESSAGES = {
    "answer": "The documents do not say.",
    "search": "Nothing matches. Try other words or a wider scope.",
    "history": "No version of the documents mentions this.",
    "reading": "No such text was found.",
}
UNCERTAIN_MESSAGE = "No certain answer was found."
CLOSEST_PASSAGES_HEADING = "Closest passages"
SCOPE_LABELS = {"in_scope": "", "out_of_scope": "out of scope", "open_question": "open question"}
DISAGREEMENT_MESSAGE = "The sources disagree."
TIER_LABELS = {"most_relevant": "Most relevant", "supplementary": "Supplementary"}
REVISION_KIND_LABELS = {
    "first_seen": "first seen",
    "added": "added",
    "changed": "changed",
    "removed": "removed",
    "moved_in": "moved here from",
    "moved_out": "moved to",
}
_LIST_MARKER = re.compile(r"\n *- ")


def build_response_message(response: Response, heading_url: HeadingUrlBuilder | None = None) -> Message:
    def build_source_link(source: Citation | RequirementRevision) -> Span:
        url = (
            heading_url(source.url, source.title, source.section)
            if heading_url and source.url and source.section
            else source.url
        )
        return make_link(_format_location(source), url)

    parts: list[MessageBlock] = (
        [] if response.answered else [make_paragraph(response.summary or _get_no_result_message(response))]
    )
    if response.claims:
        parts += _build_claim_parts(response, build_source_link)
    elif response.related and not response.answered:
        parts.append(Heading(CLOSEST_PASSAGES_HEADING))
        parts += _build_quote_parts(response.related, build_source_link, is_numbered=False)
    for tier, results in groupby(response.results, lambda result: result.tier):
        parts += [
            Heading(TIER_LABELS[tier]),
            ItemList(tuple(_build_search_result_line(result, build_source_link(result.excerpt)) for result in results)),
        ]
    if response.summary and response.answered:
        parts.append(make_paragraph(response.summary))
    for _, group in groupby(response.history, lambda revision: revision.document):
        revisions = list(group)
        parts += [
            make_paragraph(make_bold("History in "), build_source_link(_get_common_location(revisions))),
            ItemList(tuple(map(_build_revision_line, revisions))),
        ]
    return (*parts, *(make_paragraph(make_italic(note)) for note in response.notes))


def format_response_text(response: Response) -> str:
    """Return the claims or the history as plain text, numbered by `response.citations`."""
    lines = [DISAGREEMENT_MESSAGE] if response.sources_disagree else []
    lines += [
        f"{_format_section_prefix(response, claim)}{_format_claim(claim)} {_format_citation_numbers(response, claim)}"
        for claim in response.claims
    ]
    lines += [response.summary] if response.summary else []
    for revision in response.history:
        wording = (
            f"{revision.before} → {revision.after}" if revision.kind == "changed" else revision.after or revision.before
        )
        lines.append(f"{revision.title or revision.document}, {_describe_revision(revision)}: {wording}")
    return "\n".join(lines) or _get_no_result_message(response)


def _get_no_result_message(response: Response) -> str:
    """Only a model that read the passages can say that they hold no answer."""
    is_uncertain = (response.tasks[0] == "answer" or response.related) and not response.is_declined
    return UNCERTAIN_MESSAGE if is_uncertain else NO_RESULT_MESSAGES[response.tasks[0]]


def _build_claim_parts(response: Response, build_source_link: Callable[[Citation], Span]) -> Iterator[MessageBlock]:
    if response.sources_disagree:
        yield make_paragraph(make_bold(DISAGREEMENT_MESSAGE))
    if all(claim.verbatim for claim in response.claims):  # a claim followed by its quote would be a duplicate
        yield from _build_quote_parts(response.citations, build_source_link, is_numbered=False)
        return
    is_numbered = len(response.claims) > 1 and len(response.citations) > 1
    lines = [
        make_line(
            make_bold(_format_section_prefix(response, claim)),
            _format_claim(claim),
            f" {_format_citation_numbers(response, claim)}" if is_numbered else "",
        )
        for claim in response.claims
    ]
    if "reading" in response.tasks and len(lines) > 1:
        yield from (ItemList(tuple(lines)), Heading("Sources"))
    else:
        yield from map(make_paragraph, lines)
    yield from _build_quote_parts(response.citations, build_source_link, is_numbered)


def _build_quote_parts(
    citations: Sequence[Citation], build_source_link: Callable[[Citation], Span], is_numbered: bool
) -> Iterator[MessageBlock]:
    """Yield the quotes, with one source line after each run of quotes from the same section."""
    for (source, scope), group in groupby(
        enumerate(citations, 1), lambda pair: (build_source_link(pair[1]), pair[1].scope)
    ):
        shown_text = ""
        for number, citation in group:
            text = _get_display_quote(citation, shown_text)
            shown_text += text
            yield Quote(make_line(f"[{number}] {text}" if is_numbered else text))
        yield make_paragraph("— ", source, make_bold(SCOPE_LABELS[scope] and f" ({SCOPE_LABELS[scope]})"))


def _format_claim(claim: Claim) -> str:
    labels = {SCOPE_LABELS[citation.scope] for citation in claim.citations}
    # A model's claim states its scope itself, and a verbatim one has no other way to.
    label = labels.pop() if claim.verbatim and len(labels) == 1 else ""
    return f"{'To confirm: ' * claim.is_assumption}{claim.text}{label and f' ({label})'}"


def _format_citation_numbers(response: Response, claim: Claim) -> str:
    return "".join(f"[{response.citations.index(citation) + 1}]" for citation in claim.citations)


def _format_section_prefix(response: Response, claim: Claim) -> str:
    section = claim.citations[0].section
    return f"{section}: " if section not in claim.text and "reading" in response.tasks else ""


def _get_common_location(revisions: list[RequirementRevision]) -> RequirementRevision:
    return (
        revisions[-1] if len({revision.section for revision in revisions}) == 1 else replace(revisions[-1], section="")
    )


def _format_location(source: Citation | RequirementRevision) -> str:
    return " › ".join(dict.fromkeys(filter(None, (source.title or source.document, source.section))))


def _get_display_quote(citation: Citation, shown_text: str = "") -> str:
    """Return the quote on one line, with its column names, and with its lead unless that is in `shown_text`."""
    lead = "" if citation.lead in shown_text else citation.lead
    return _LIST_MARKER.sub(" • ", f"{lead}\n{citation.labelled or citation.quote}").replace("\n", " ").strip()


def _build_search_result_line(result: SearchResult, source_link: Span) -> Line:
    metadata = ", ".join(
        filter(None, (result.version and f"version {result.version}", result.author, result.modified[:10]))
    )
    return make_line(
        source_link,
        make_italic(f" ({metadata})" if metadata else ""),
        ": ",
        f"{result.summary} " if result.summary not in ("", result.excerpt.quote) else "",
        f"“{_get_display_quote(result.excerpt)}”",
    )


def _describe_revision(revision: RequirementRevision) -> str:
    author_text = f"by {revision.author}" if revision.author and revision.kind != "first_seen" else ""
    date_text = f"on {revision.modified[:10]}" if revision.modified else ""
    return " ".join(
        filter(
            None,
            (
                f"version {revision.version},",
                REVISION_KIND_LABELS[revision.kind],
                revision.other_title,
                author_text,
                date_text,
            ),
        )
    )


def _build_revision_line(revision: RequirementRevision) -> Line:
    description = _describe_revision(revision)
    label = make_bold(f"{description[0].upper()}{description[1:]}: ")
    if revision.kind == "changed":
        return make_line(label, build_diff_line(revision.before, revision.after))
    return make_line(label, revision.after or revision.before)
