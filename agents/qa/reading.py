"""Reading agent: summarize a document or chapter, or find the chapter on a topic."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from agents.qa.answering import generate_answer
from agents.qa.extractive_answer import (
    find_closest_passages,
    find_extractive_answer,
    rank_statements,
    select_closest_passages,
)
from agents.qa.extractive_summary import build_extractive_summary
from agents.qa.note_taking import generate_notes
from agents.qa.response import Response, StatusCallback, compute_response, ignore_status
from agents.qa.statements import build_verbatim_claim, extract_statements
from agents.qa.wording import TASK_CUES, compute_term_coverage, extract_topic, has_cue
from agents.retrieval.authorized_retriever import AuthorizedRetriever
from agents.retrieval.chunks import Chunk, split_document
from agents.retrieval.index import IndexedDocument
from connectors.document import Document
from connectors.models.language_model import LanguageModel

MAX_HEADING_HITS = 10
UNKNOWN_TITLE_MESSAGE = "No page or chapter has this title. For the current page, ask “Summarise this page”."

NamedText = tuple[IndexedDocument, Document, list[Chunk]]


def read_documents(
    request: str,
    retriever: AuthorizedRetriever,
    model: LanguageModel | None,
    report_status: StatusCallback = ignore_status,
    *,
    topic: str | None = None,
    previous_requests: Sequence[str] = (),
    reads_current_page: bool = False,
) -> Response:
    """Read the page or chapter whose title is `topic`, by default that of `request`; if empty, the current page.

    If there is none, the model reads the search results, or with `reads_current_page` the whole current page.
    """
    topic = extract_topic(request) if topic is None else topic
    current = retriever.get_entry(retriever.current_page) if retriever.current_page else None
    if not (topic or current):
        return Response(("reading",), notes=("Name the page or file to read.",))
    names_current_page = has_cue("this_document", request)
    if current and names_current_page:
        retriever = retriever.restrict_to_document(current.id)
    is_chapter_request = bool(TASK_CUES["chapter"].search(request))
    named = None if is_chapter_request else _find_named_text(topic, current, retriever)

    def compute(model: LanguageModel | None) -> Response:
        if model:
            reads_whole_page = names_current_page or reads_current_page
        else:
            reads_whole_page = names_current_page and is_summary_request(request)
        if target := named or (reads_whole_page and _find_named_text("", current, retriever)):
            return _read_chunks(request, *target, model, report_status)
        if model:
            return generate_answer(request, retriever, model, previous_requests, report_status)
        if is_chapter_request:
            return _find_chapter(topic, retriever)
        if not is_summary_request(request):
            return find_extractive_answer(request, retriever, ())
        related = find_closest_passages(topic, retriever, ())
        return Response(("reading",), summary=UNKNOWN_TITLE_MESSAGE, related=related)

    return replace(compute_response(model, compute), tasks=("reading",))


def is_summary_request(request: str) -> bool:
    return bool(TASK_CUES["summary"].search(request)) or not extract_topic(request)


def _find_chapter(topic: str, retriever: AuthorizedRetriever) -> Response:
    """Quote the best statement that, with its headings, has every word of `topic`."""
    candidates = rank_statements(topic, retriever, ())
    if best := next((candidate for candidate in candidates if candidate.coverage == 1), None):
        return Response(("reading",), (build_verbatim_claim([best.statement]),))
    return Response(("reading",), related=select_closest_passages(candidates))


def _read_chunks(
    request: str,
    entry: IndexedDocument,
    document: Document,
    chunks: list[Chunk],
    model: LanguageModel | None,
    report_status: StatusCallback,
) -> Response:
    passages = [passage for chunk in chunks if (passage := extract_statements(entry, chunk))]
    if model and passages:
        response = generate_notes(request, passages, model, report_status)
    else:
        response = build_extractive_summary(entry, chunks)
    return replace(response, notes=(*document.notes, *response.notes))


def _find_named_text(topic: str, current: IndexedDocument | None, retriever: AuthorizedRetriever) -> NamedText | None:
    """Return the document or chapter whose title, with those above it, has every word of `topic`."""
    for entry in _iter_candidate_entries(topic, current, retriever):
        document = retriever.get_document(entry.id)
        numbered_paths = [section.path for section in document.sections if section.number == topic]
        chunks = [
            chunk
            for chunk in split_document(document)
            if not topic
            or _is_named(topic, " ".join((entry.title or entry.id, *chunk.path)))
            or any(chunk.path[: len(path)] == path for path in numbered_paths)
        ]
        if chunks or not topic:
            return entry, document, chunks
    return None


def _iter_candidate_entries(
    topic: str, current: IndexedDocument | None, retriever: AuthorizedRetriever
) -> Iterator[IndexedDocument]:
    """Yield a document with exactly this title, the current page, a longer title, then a matching heading."""
    if not any(map(str.isalpha, topic)):  # the whole current page, or one of its chapter numbers
        yield from filter(None, [current])
        return

    def score_title(entry: IndexedDocument) -> float:
        title = entry.title or entry.id
        return _is_named(topic, title) * (1 + compute_term_coverage(title, topic))

    titled = retriever.find_entries(score_title, 1)
    yield from (entry for entry in titled if _is_named(entry.title, topic))
    yield from filter(None, [current, *titled])
    yield from (hit.entry for hit in retriever.search(topic, MAX_HEADING_HITS) if _is_named(topic, hit.chunk.headings))


def _is_named(topic: str, title: str) -> bool:
    return compute_term_coverage(topic, title) == 1
