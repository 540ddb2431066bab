"""History agent: list a requirement's changes across versions and pages, with authors and dates."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import date
from functools import cache

from agents.qa.history_summary import generate_history
from agents.qa.moves import MAX_MOVE_DAYS, merge_moved_timelines, parse_day_ordinal
from agents.qa.response import RequirementRevision, Response, compute_response
from agents.qa.timelines import RequirementTimeline, build_timelines
from agents.qa.wording import compute_term_coverage, extract_topic
from agents.retrieval.authorized_retriever import AuthorizedRetriever
from agents.retrieval.index import IndexedDocument
from connectors.models.embeddings import Embedder
from connectors.models.language_model import LanguageModel

MAX_DOCUMENTS = 5  # documents whose versions are fetched, per lookup method
MAX_EMBEDDED_REQUIREMENTS = 60  # requirements, preselected by shared words, that are also compared by embedding
# A match score is the mean of the cosine similarity and the share of the topic's words.
MIN_MATCH_SCORE = 0.36
MATCH_SCORE_MARGIN = 0.08
CHANGED_BONUS = 0.08  # a history request is most likely about a requirement that changed
MAX_REQUIREMENTS = 10
MAX_MODEL_CANDIDATES = 20


def find_history(
    request: str,
    retriever: AuthorizedRetriever,
    model: LanguageModel | None,
    topic: str | None = None,
    previous_requests: Sequence[str] = (),
) -> Response:
    """Return the history of `topic`, by default that of `request`. If empty, the current page's last edit."""
    topic = extract_topic(request) if topic is None else topic
    page = retriever.get_entry(retriever.current_page)
    if topic:
        matching_entries = [hit.entry for hit in retriever.search(topic, 4 * MAX_DOCUMENTS) if hit.is_relevant]
        entries = list(dict.fromkeys([page, *matching_entries] if page else matching_entries))[:MAX_DOCUMENTS]
        scores = _score_topic_timelines(topic, entries, retriever)
        candidates, best = list(scores)[:MAX_MODEL_CANDIDATES], _select_best_timelines(scores)
    elif page:
        candidates = best = _get_last_edit(page, retriever)
    else:
        return Response(("history",), notes=("Name the requirement whose history you want.",))

    def compute(model: LanguageModel | None) -> Response:
        if model is None or not candidates:
            return _build_response(best)
        result = generate_history(request, previous_requests, candidates, model)
        response = _build_response(result.timelines if topic else best)
        notes = (*response.notes, *result.notes)
        return replace(response, summary=result.summary, notes=notes, prompt_documents=result.documents)

    return compute_response(model, compute)


def _build_response(selected: Sequence[RequirementTimeline]) -> Response:
    omitted_count = len(selected) - MAX_REQUIREMENTS
    notes = tuple(dict.fromkeys(note for timeline in selected[:MAX_REQUIREMENTS] for note in timeline.notes))
    notes += (f"{omitted_count} more requirements match. Name one to see its history.",) if omitted_count > 0 else ()
    return Response(("history",), history=_group_by_document(selected[:MAX_REQUIREMENTS]), notes=notes)


def _load_timelines(entries: Sequence[IndexedDocument], retriever: AuthorizedRetriever) -> list[RequirementTimeline]:
    return [timeline for entry in entries for timeline in build_timelines(entry, retriever.get_versions(entry.id))]


def _get_last_edit(entry: IndexedDocument, retriever: AuthorizedRetriever) -> list[RequirementTimeline]:
    changed = [timeline for timeline in _load_timelines([entry], retriever) if timeline.has_changed]
    return [
        replace(timeline, revisions=timeline.revisions[-1:])
        for timeline in changed
        if timeline.revisions[-1].version == entry.version
    ]


def _score_topic_timelines(
    topic: str, entries: list[IndexedDocument], retriever: AuthorizedRetriever
) -> dict[RequirementTimeline, float]:
    """Score the timelines of `entries` and of the documents from which a requirement may have moved."""
    get_coverage = cache(lambda text: compute_term_coverage(topic, text))
    timelines = _load_timelines(entries, retriever)
    selected = _select_best_timelines(_score_timelines(topic, timelines, get_coverage, retriever.embedder))
    # A page from which the requirement was removed no longer matches, but was edited at or after the move.
    added_day = min(
        (day for timeline in selected if (day := parse_day_ordinal(timeline.revisions[0].modified))), default=0
    )

    def score_move_source(entry: IndexedDocument) -> float:
        day_offset = parse_day_ordinal(entry.modified) - (added_day or date.today().toordinal())
        is_candidate = (
            entry not in entries and entry.version not in ("", "1") and (not added_day or day_offset >= -MAX_MOVE_DAYS)
        )
        return is_candidate / (1 + abs(day_offset))

    timelines += _load_timelines(retriever.find_entries(score_move_source, MAX_DOCUMENTS), retriever)
    return _score_timelines(topic, merge_moved_timelines(timelines), get_coverage, retriever.embedder)


def _score_timelines(
    topic: str, timelines: Sequence[RequirementTimeline], get_coverage: Callable[[str], float], embedder: Embedder
) -> dict[RequirementTimeline, float]:
    """Return the match scores of the most promising `timelines`, best first."""
    shares = {timeline: max(map(get_coverage, timeline.texts)) for timeline in timelines}
    candidates = sorted(timelines, key=lambda timeline: -shares[timeline] - CHANGED_BONUS * timeline.has_changed)[
        :MAX_EMBEDDED_REQUIREMENTS
    ]
    texts = [topic, *(text for timeline in candidates for text in timeline.texts)]
    vectors = dict(zip(texts, embedder.embed(texts), strict=True))
    cosines = {
        timeline: max(float(vectors[text] @ vectors[topic]) for text in timeline.texts) for timeline in candidates
    }
    scores = {
        timeline: (shares[timeline] + cosines[timeline]) / 2 + CHANGED_BONUS * timeline.has_changed
        for timeline in candidates
    }
    return dict(sorted(scores.items(), key=lambda pair: -pair[1]))


def _select_best_timelines(scores: dict[RequirementTimeline, float]) -> list[RequirementTimeline]:
    min_score = max(MIN_MATCH_SCORE, max(scores.values(), default=0) - MATCH_SCORE_MARGIN)
    selected = [timeline for timeline, score in scores.items() if score >= min_score]
    return [timeline for timeline in selected if timeline.has_changed or timeline is selected[0]]


def _group_by_document(timelines: Sequence[RequirementTimeline]) -> tuple[RequirementRevision, ...]:
    revisions = list(dict.fromkeys(revision for timeline in timelines for revision in timeline.revisions))
    documents = list(dict.fromkeys(revision.document for revision in revisions))
    return tuple(sorted(revisions, key=lambda revision: documents.index(revision.document)))
