"""Lists the requirements of documents, finds the story that covers each, and drafts stories for the rest."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from agents.epics.coverage import judge_coverage
from agents.epics.drafting import draft_stories
from agents.epics.records import RequirementCoverage, StoryBreakdown
from agents.retrieval.text_index import SearchHit, TextIndex
from agents.text.block_context import list_context_blocks
from agents.text.credentials import mask_document, mask_ticket
from agents.trace.plans import is_test_plan
from agents.verification import run_with_fallback
from config.errors import InputError
from connectors.document import Document
from connectors.models.embeddings import Embedder
from connectors.models.language_model import LanguageModel
from connectors.records import Ticket, TicketSource

# A person reviews every draft, so a larger input is refused and should be split by chapter.
MAX_REQUIREMENTS = 400
CANDIDATES_PER_REQUIREMENT = 4
# The embedding cosine from which a story is worth reading beside a requirement.
MIN_SUSPECT_SIMILARITY = 0.5


def break_down(
    documents: Sequence[Document], stories: Sequence[Ticket], embedder: Embedder, model: LanguageModel | None
) -> StoryBreakdown:
    """`stories` are all existing stories, so that none is drafted a second time."""
    requirements = [
        requirement for document in documents for requirement in _list_requirements(mask_document(document))
    ]
    if len(requirements) > MAX_REQUIREMENTS:
        raise InputError(f"That is {len(requirements)} statements; name a chapter with at most {MAX_REQUIREMENTS}.")
    index = TextIndex(embedder, {story.key: mask_ticket(story).text for story in stories})
    # The outer headings are the same for all statements, and would make the most general story closest to each.
    queries = (": ".join((*each.source.section[-1:], each.source.quote)) for each in requirements)
    hits = [index.search([query], CANDIDATES_PER_REQUIREMENT) for query in queries]

    def compute_breakdown(model: LanguageModel | None) -> StoryBreakdown:
        if model is None:
            matched = tuple(map(_match_closest_story, requirements, hits))
            return StoryBreakdown(matched, consulted_stories=tuple(sorted({each.story for each in matched} - {""})))
        candidates = [{hit.key: index.texts[hit.key] for hit in own_hits} for own_hits in hits]
        judged = judge_coverage(model, requirements, candidates)
        drafts = draft_stories(model, [requirement for requirement in judged if requirement.status == "uncovered"])
        consulted = tuple(sorted({key for own_candidates in candidates for key in own_candidates}))
        return StoryBreakdown(tuple(judged), tuple(drafts), consulted, by_model=True)

    outcome = run_with_fallback(model, compute_breakdown)
    return replace(outcome.value, notes=outcome.notes)


def _list_requirements(document: Document) -> Iterator[RequirementCoverage]:
    section_texts = ["\n".join(filter(None, (" > ".join(each.path), each.text))) for each in document.sections]
    is_plan = list(map(is_test_plan, document.sections))
    for block in list_context_blocks(document):
        is_statement = block.block.kind in ("sentence", "item", "row") and not block.text.endswith((":", "?"))
        if is_statement and block.scope == "in_scope" and not is_plan[block.section_index]:
            source = TicketSource(
                document.id, document.title, document.url, block.heading_path, block.block.labelled_text
            )
            yield RequirementCoverage(source, block.text_with_context, section_texts[block.section_index])


def _match_closest_story(requirement: RequirementCoverage, hits: list[SearchHit[str]]) -> RequirementCoverage:
    closest = next((hit for hit in hits if hit.shares_words and hit.similarity >= MIN_SUSPECT_SIMILARITY), None)
    return replace(requirement, status="suspect", story=closest.key) if closest else requirement
