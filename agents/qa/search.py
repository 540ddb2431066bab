"""Search agent: return the best relevant chunk of each document, in two relevance tiers."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from pydantic import BaseModel

from agents.qa.claims import NumberedPassages, WrittenClaim, format_passage, format_request
from agents.qa.controls import ControlledReply, ask_with_controls, render_longest_controls
from agents.qa.response import RelevanceTier, Response, SearchResult, compute_response
from agents.qa.statements import Passage, Statement, build_citation, extract_statements
from agents.retrieval.authorized_retriever import AuthorizedRetriever
from agents.retrieval.index import ChunkHit
from agents.text.words import detect_language, extract_terms
from connectors.models.language_model import LanguageModel

INITIAL_CHUNKS_PER_RESULT = 2  # more than one, because several hits may come from one document
MAX_CHUNKS_PER_RESULT = 16
MIN_TOP_TIER_RATIO = 0.75  # relative to the best score


class RelevanceVerdict(BaseModel):
    line: int
    relevance: Literal["most_relevant", "supplementary", "irrelevant"]
    summary: str


class RelevanceVerdicts(ControlledReply):
    verdicts: list[RelevanceVerdict]


def search_documents(
    query: str, retriever: AuthorizedRetriever, model: LanguageModel | None, limit: int = 10
) -> Response:
    hits = _retrieve_diverse_hits(query, retriever, limit)
    quotable = [(hit, source) for hit in hits if (source := extract_statements(hit.entry, hit.chunk))]
    language = detect_language(query)
    query_terms = set(extract_terms(query, language))
    results = [
        _build_result(hit, _select_excerpt(source, query_terms, language), hits[0].score) for hit, source in quotable
    ]

    def compute(model: LanguageModel | None) -> Response:
        if model is None:
            return Response(("search",), results=tuple(results))
        judged = _judge_results(query, list(zip(results, (source for _, source in quotable), strict=True)), model)
        return Response(("search",), results=judged, prompt_documents=frozenset(hit.document for hit, _ in quotable))

    return compute_response(model, compute)


def _retrieve_diverse_hits(query: str, retriever: AuthorizedRetriever, limit: int) -> list[ChunkHit]:
    """Return each document's best hit; if fewer than `limit` documents match, add hits from their other sections."""
    depth = limit * INITIAL_CHUNKS_PER_RESULT
    while True:
        hits = retriever.search(query, depth)
        if len(hits) < depth or len({hit.document for hit in hits}) >= limit or depth >= limit * MAX_CHUNKS_PER_RESULT:
            break
        depth *= 2
    sections: dict[tuple[str, tuple[str, ...]], ChunkHit] = {}
    for hit in hits:
        if hit.is_relevant:
            sections.setdefault((hit.document, hit.chunk.path), hit)
    hit_counts: Counter[str] = Counter()
    ranked_hits = []
    for hit in sections.values():
        ranked_hits.append((hit_counts[hit.document], hit))
        hit_counts[hit.document] += 1
    selected = [hit for _, hit in sorted(ranked_hits, key=lambda pair: pair[0])[:limit]]
    return sorted(selected, key=lambda hit: -hit.score)


def _select_excerpt(source: Passage, query_terms: set[str], language: str) -> Statement:
    def count_shared_terms(statement: Statement) -> int:
        return len(query_terms.intersection(extract_terms(statement.block.labelled_text, language)))

    return max(source, key=count_shared_terms) if len(source) > 1 else source[0]


def _build_result(hit: ChunkHit, excerpt: Statement, best_score: float) -> SearchResult:
    tier: RelevanceTier = "most_relevant" if hit.score >= MIN_TOP_TIER_RATIO * best_score else "supplementary"
    entry = hit.entry
    return SearchResult(
        build_citation([excerpt]), "", round(hit.score, 4), tier, entry.version, entry.author, entry.modified
    )


def _judge_results(
    query: str, candidates: Sequence[tuple[SearchResult, Passage]], model: LanguageModel
) -> tuple[SearchResult, ...]:
    def render_prompt(passages_text: str) -> str:
        return model.prompts.render("documents/search", query=format_request("query", query), passages=passages_text)

    def judge_batch(batch: list[tuple[SearchResult, Passage]]) -> list[SearchResult]:
        passages = NumberedPassages([passage for _, passage in batch])
        verdicts = ask_with_controls(model, render_prompt(passages.text), RelevanceVerdicts, "search").verdicts
        summaries = [
            WrittenClaim(lines=[verdict.line], text=verdict.summary)
            for verdict in verdicts
            if verdict.summary and verdict.relevance != "irrelevant"
        ]
        verified = passages.verify_claims(model, summaries, f"What is written about: {query}")
        summaries_by_excerpt = {claim.citations[0]: claim.text for claim in verified.claims if not claim.is_assumption}
        judged = []
        for result, passage in batch:
            verdict = next((entry for entry in verdicts if passages.lines.get(entry.line) in passage), None)
            if verdict is None:
                judged.append(result)
            elif verdict.relevance != "irrelevant":
                excerpt = build_citation([passages.lines[verdict.line]])
                summary = summaries_by_excerpt.get(excerpt, "")
                judged.append(replace(result, excerpt=excerpt, summary=summary, tier=verdict.relevance))
            elif result.tier == "most_relevant":  # a model may demote a strong match, but not hide it
                judged.append(replace(result, tier="supplementary"))
        return judged

    fixed_prompt = render_longest_controls(model) + render_prompt("")
    batches = model.split_into_batches(candidates, lambda pair: format_passage(pair[1]), fixed_prompt)
    results = [result for batch_results in model.map(judge_batch, batches) for result in batch_results]
    return tuple(sorted(results, key=lambda result: result.tier != "most_relevant"))
