"""Q&A agent: answer a question with quotes from the documents, or show the closest passages."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import zip_longest

from pydantic import Field

from agents.qa.claims import NumberedPassages, WrittenClaim, format_dropped_note, format_request, render_claim_rules
from agents.qa.controls import ControlledReply, ask_with_controls, render_longest_controls
from agents.qa.extractive_answer import MAX_PASSAGES, find_closest_passages, find_extractive_answer
from agents.qa.passage_selection import select_passages
from agents.qa.response import Response, StatusCallback, compute_response, ignore_status
from agents.qa.wording import add_previous_questions
from agents.retrieval.authorized_retriever import AuthorizedRetriever
from agents.retrieval.chunks import split_document
from agents.retrieval.index import ChunkHit
from connectors.models.language_model import LanguageModel, ModelResponseError, count_tokens

MAX_EXTRA_SEARCH_ROUNDS = 2
MAX_QUERIES_PER_ROUND = 3
HITS_PER_QUERY = 15
MAX_PASSAGE_TOKENS = 8000  # bounds the cost and latency of a model with a large window
AMBIGUOUS_QUESTION_MESSAGE = "It is not clear what the question refers to. Name it and ask again."


class WrittenAnswer(ControlledReply):
    question: str = Field(description="The question, reworded to stand alone if it refers to earlier ones")
    claims: list[WrittenClaim]
    sources_disagree: bool = False
    is_ambiguous: bool = False
    searches: list[str] = Field(default_factory=list)


def answer_question(
    question: str,
    retriever: AuthorizedRetriever,
    model: LanguageModel | None,
    previous_questions: Sequence[str] = (),
    report_status: StatusCallback = ignore_status,
) -> Response:
    """Answer `question`; `previous_questions` is ordered oldest first."""

    def compute(model: LanguageModel | None) -> Response:
        if model is None:
            return find_extractive_answer(question, retriever, previous_questions)
        return generate_answer(question, retriever, model, previous_questions, report_status)

    return compute_response(model, compute)


def generate_answer(
    question: str,
    retriever: AuthorizedRetriever,
    model: LanguageModel,
    previous_questions: Sequence[str],
    report_status: StatusCallback,
) -> Response:
    """Return the model's verified answer, or the closest passages. Raises ModelError if the model fails."""
    load_chunks = cache(lambda document_id: split_document(retriever.get_document(document_id)))

    def render_prompt(passages_text: str, may_search: bool) -> str:
        question_text = format_request("question", question, previous_questions)
        task = model.prompts.render("documents/answer", passages=passages_text, question=question_text)
        search_rule = model.prompts.render("documents/search_again") if may_search else "Give no searches."
        return f"{task}\n{render_claim_rules(model)}\n{search_rule}"

    free_tokens = model.max_prompt_tokens - count_tokens(render_longest_controls(model) + render_prompt("", True))
    queries = list(dict.fromkeys([question, add_previous_questions(question, previous_questions)]))
    rankings = [retriever.search(query, HITS_PER_QUERY) for query in queries]
    if not any(rankings):
        return Response(("answer",))
    passages = NumberedPassages(
        select_passages(_interleave_hits(rankings), load_chunks, min(free_tokens, MAX_PASSAGE_TOKENS))
    )
    if not passages.lines:
        raise ModelResponseError("No passage fits the model's window; raise llm.context_tokens")
    documents = passages.documents
    for remaining_rounds in range(MAX_EXTRA_SEARCH_ROUNDS, -1, -1):
        report_status("Writing the answer")
        reply = ask_with_controls(model, render_prompt(passages.text, remaining_rounds > 0), WrittenAnswer, "answer")
        new_queries = [query for query in reply.searches if query not in queries][:MAX_QUERIES_PER_ROUND]
        if not (remaining_rounds and new_queries):
            break
        report_status("Searching again in other words")
        queries += new_queries
        rankings = [*(retriever.search(query, HITS_PER_QUERY) for query in new_queries), *rankings]
        next_passages = NumberedPassages(
            select_passages(_interleave_hits(rankings), load_chunks, min(free_tokens, MAX_PASSAGE_TOKENS))
        )
        if set(next_passages.lines.values()) <= set(passages.lines.values()):
            break
        passages, documents = next_passages, documents | next_passages.documents

    report_status("Checking the answer against its sources")
    standalone_question = reply.question if previous_questions and reply.question else question
    verified = passages.verify_claims(model, reply.claims, standalone_question, [*previous_questions, question])
    response = Response(("answer",), prompt_documents=documents, notes=format_dropped_note(verified.dropped_count))
    if all(claim.is_assumption for claim in verified.claims):
        related = find_closest_passages(question, retriever, previous_questions)
        summary = AMBIGUOUS_QUESTION_MESSAGE if reply.is_ambiguous else ""
        return replace(response, summary=summary, related=related, is_declined=not reply.claims)
    citations = replace(response, claims=verified.claims).citations
    if all(citation.scope == "open_question" for citation in citations):  # an undecided matter has no answer
        summary = " ".join(claim.text for claim in verified.claims if not claim.is_assumption)
        return replace(response, summary=summary, related=citations[:MAX_PASSAGES])
    sources_disagree = reply.sources_disagree and len(verified.claims) > 1
    return replace(response, claims=verified.claims, sources_disagree=sources_disagree)


def _interleave_hits(rankings: Sequence[Sequence[ChunkHit]]) -> list[ChunkHit]:
    return [hit for hits in zip_longest(*rankings) for hit in hits if hit]
