"""Answers without a model: a statement that very probably is the answer, or else the closest passages."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from agents.qa.response import Citation, Response
from agents.qa.statements import (
    Passage,
    Statement,
    build_citation,
    build_verbatim_claim,
    can_quote_together,
    extract_statements,
)
from agents.qa.wording import add_previous_questions, extract_keywords, get_expected_value_kinds, has_cue
from agents.retrieval.authorized_retriever import AuthorizedRetriever
from agents.retrieval.chunks import Chunk
from agents.retrieval.index import IndexedDocument
from agents.text.quantities import find_quantities, find_unsupported_quantities
from agents.text.words import detect_language, extract_terms, split_words, stem_word

HITS_PER_QUERY = 10
MAX_EMBEDDED_STATEMENTS = 60  # further chunks are skipped once this many statements are candidates
MIN_CANDIDATE_CHUNKS = 3
COVERAGE_WEIGHT, CHUNK_SCORE_WEIGHT = 0.15, 0.3  # added to a statement's cosine
MAX_PASSAGES = 3
MIN_RELATED_COSINE = 0.2  # below it, a statement that has no keyword is unrelated

# An answer is the only statement with every keyword of the question, and meets both of these.
MIN_KEYWORD_COUNT = 2
MIN_ANSWER_COSINE = 0.5  # not required of a statement with the kind of value that the question asks for


@dataclass(frozen=True, slots=True)
class Candidate:
    statements: Passage  # of the whole chunk
    index: int
    cosine: float
    coverage: float  # ratio of the question's keywords that the statement and its headings have
    score: float

    @property
    def statement(self) -> Statement:
        return self.statements[self.index]


def find_extractive_answer(
    question: str, retriever: AuthorizedRetriever, previous_questions: Sequence[str]
) -> Response:
    candidates = rank_statements(question, retriever, previous_questions)
    answers = _select_answers(question, candidates)
    return Response(
        ("answer",),
        tuple(build_verbatim_claim(_add_required_context(answer)) for answer in answers),
        sources_disagree=len(answers) > 1,
        related=() if answers else select_closest_passages(candidates),
    )


def find_closest_passages(
    question: str, retriever: AuthorizedRetriever, previous_questions: Sequence[str]
) -> tuple[Citation, ...]:
    return select_closest_passages(rank_statements(question, retriever, previous_questions))


def rank_statements(
    question: str, retriever: AuthorizedRetriever, previous_questions: Sequence[str]
) -> list[Candidate]:
    """Return the statements of the best chunks, best first."""
    queries = list(dict.fromkeys([question, add_previous_questions(question, previous_questions)]))
    chunk_scores: dict[tuple[IndexedDocument, Chunk], float] = defaultdict(float)
    for query in queries:
        for hit in retriever.search(query, HITS_PER_QUERY):
            chunk_scores[hit.entry, hit.chunk] += hit.score / len(queries)
    chunks: list[tuple[Chunk, Passage, float]] = []
    for (entry, chunk), score in sorted(chunk_scores.items(), key=lambda pair: -pair[1]):
        statement_count = sum(len(statements) for _, statements, _ in chunks)
        if len(chunks) < MIN_CANDIDATE_CHUNKS or statement_count < MAX_EMBEDDED_STATEMENTS:
            chunks.append((chunk, extract_statements(entry, chunk), score))
    texts = [statement.text_with_heading for _, statements, _ in chunks for statement in statements]
    vectors = retriever.embedder.embed([*queries, *texts])
    cosines = dict(zip(texts, (vectors[len(queries) :] @ vectors[: len(queries)].mean(axis=0)).tolist(), strict=True))
    language = detect_language(" ".join([question, *texts]))
    keywords = {stem_word(word, language) for word in extract_keywords(question, language)}
    candidates = []
    for chunk, statements, chunk_score in chunks:
        for index, statement in enumerate(statements):
            shared = keywords.intersection(extract_terms(f"{chunk.headings} {statement.text}", language))
            coverage, cosine = len(shared) / max(len(keywords), 1), cosines[statement.text_with_heading]
            score = cosine + COVERAGE_WEIGHT * coverage + CHUNK_SCORE_WEIGHT * chunk_score
            if coverage or cosine >= MIN_RELATED_COSINE:
                candidates.append(Candidate(statements, index, cosine, coverage, score))
    return sorted(candidates, key=lambda candidate: -candidate.score)


def select_closest_passages(candidates: Sequence[Candidate]) -> tuple[Citation, ...]:
    passages: list[Passage] = []
    shown_texts: set[str] = set()
    for candidate in candidates:
        if len(passages) < MAX_PASSAGES and candidate.statement.text not in shown_texts:
            # The other items of a list are separate rules, and would hide the one that matches.
            is_item = candidate.statement.block.kind == "item"
            passages.append([candidate.statement] if is_item else _widen_to_passage(candidate, shown_texts))
            shown_texts.update(statement.text for statement in passages[-1])
    return tuple(map(build_citation, passages))


def _widen_to_passage(candidate: Candidate, shown_texts: set[str]) -> Passage:
    """Return the statement with as much of its paragraph or list as fits one quote and is not yet shown."""
    statements, start, end = candidate.statements, candidate.index, candidate.index + 1

    def is_valid_span(start: int, end: int) -> bool:
        span = statements[start:end] if 0 <= start < end <= len(statements) else ()
        return bool(span) and shown_texts.isdisjoint(entry.text for entry in span) and can_quote_together(span)

    while span := next(
        (span for span in ((start - 1, end + 1), (start, end + 1), (start - 1, end)) if is_valid_span(*span)), None
    ):
        start, end = span
    return statements[start:end]


def _select_answers(question: str, candidates: Sequence[Candidate]) -> list[Candidate]:
    """Return the answer followed by its copies in other documents that have another value, or nothing if in doubt."""
    if not (candidates and _is_possible_answer(question, best := candidates[0])):
        return []
    answers = [best]
    for other in candidates[1:]:
        text, best_text = other.statement.text, best.statement.text
        is_copy = other.statement.entry != best.statement.entry and _get_subject(text) == _get_subject(best_text)
        if is_copy and other.statement.scope == "in_scope":
            if all(find_unsupported_quantities(text, answer.statement.text) for answer in answers):
                answers.append(other)
        elif other.coverage == 1 and other.statement not in _add_required_context(best):
            return []
    return answers[:MAX_PASSAGES]


def _is_possible_answer(question: str, candidate: Candidate) -> bool:
    statement = candidate.statement
    if candidate.coverage < 1 or len(extract_keywords(question)) < MIN_KEYWORD_COUNT or statement.scope != "in_scope":
        return False
    if has_cue("unverifiable_question", question):
        return False
    # A title or an FAQ's question repeats the question without answering it.
    text = " ".join(entry.block.labelled_text for entry in _add_required_context(candidate))
    is_lone_line = statement.block.kind == "sentence" and text == statement.block.text
    if is_lone_line and _is_title(text, question):
        return False
    if text.endswith("?") or set(extract_terms(f"{statement.lead} {text}")) <= set(extract_terms(question)):
        return False
    kinds = get_expected_value_kinds(question)
    if kinds is None:
        return candidate.cosine >= MIN_ANSWER_COSINE
    return any(not kinds or quantity.kind in kinds for quantity in find_quantities(text))


def _is_title(line: str, question: str) -> bool:
    """Return whether `line` is neither a sentence nor "label: value" with the terms of `question` only in its label."""
    value_terms = set(extract_terms(line.partition(": ")[2]))
    is_field = value_terms and value_terms.isdisjoint(extract_terms(question))
    return not (is_field or line.endswith((".", "!", "。")))


def _add_required_context(candidate: Candidate) -> Passage:
    """Return the statement with the list that it introduces or belongs to, or the sentence that it refers to."""
    statement, index = candidate.statement, candidate.index
    if statement.block.text.endswith(":") or (statement.block.kind == "item" and statement.lead):
        return _widen_to_passage(candidate, set())
    with_previous = candidate.statements[max(index - 1, 0) : index + 1]
    is_dependent = has_cue("continuation", statement.block.text) and can_quote_together(with_previous)
    return with_previous if is_dependent else [statement]


def _get_subject(text: str) -> list[str]:
    """Return the words of `text` outside its quantities."""
    for quantity in reversed(find_quantities(text)):
        text = f"{text[: quantity.start]} {text[quantity.end :]}"
    return split_words(text)
