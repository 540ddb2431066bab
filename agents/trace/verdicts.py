"""Retrieves each item's candidate requirements, has the model judge them, and applies its verdicts to links."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from agents.retrieval.text_index import TextIndex
from agents.trace.judge import LinkQuestion, judge_links
from agents.trace.matches import find_closest_requirements
from agents.trace.requirements import Requirement, compute_text_digest
from agents.trace.work_items import WorkItems
from connectors.models.language_model import LanguageModel

# By (`Requirement.digest`, digest of the item's text). None means that the model was unsure, so the score decides.
Verdicts = Mapping[tuple[str, str], bool | None]

CANDIDATES_PER_TEST, CANDIDATES_PER_TICKET = 6, 10


def judge_requirements(
    requirements: Sequence[Requirement],
    keys: Sequence[str],
    work_items: WorkItems,
    model: LanguageModel,
    known: Verdicts,
    max_item_count: int | None = None,
) -> Verdicts:
    """Return new verdicts for the items of `keys` that have a candidate without a `known` verdict.

    For a test without a link, the model may ask for one more search. Raises ModelError if `model` fails.
    """
    texts = work_items.index.texts
    contexts = {requirement.digest: requirement.block.text_with_context for requirement in requirements}
    index = TextIndex(work_items.embedder, contexts, work_items.index.language)
    matched: defaultdict[str, list[str]] = defaultdict(list)
    for requirement, key, _ in find_closest_requirements(requirements, keys, work_items.index):
        matched[key].append(requirement.digest)
    verdicts: dict[tuple[str, str], bool | None] = {}

    def search_candidates(key: str, query: str, excluded: Sequence[str] = ()) -> list[str]:
        limit = CANDIDATES_PER_TEST if key in work_items.tests else CANDIDATES_PER_TICKET
        return [hit.key for hit in index.search([query], limit, exclude=excluded)]

    def judge_candidates(digests_by_key: Mapping[str, Sequence[str]]) -> dict[str, str]:
        """Add the verdicts, and return the model's search query for each test that stays unlinked."""
        questions = [
            LinkQuestion(texts[key], tuple(map(contexts.__getitem__, digests)))
            for key, digests in digests_by_key.items()
        ]
        queries = {}
        for (key, digests), answer in zip(digests_by_key.items(), judge_links(model, questions), strict=True):
            item_digest = compute_text_digest(texts[key])
            verdicts.update(
                {(digest, item_digest): answer.linked_by_source.get(contexts[digest]) for digest in digests}
            )
            if key in work_items.tests and answer.search_query and not any(answer.linked_by_source.values()):
                queries[key] = answer.search_query
        return queries

    candidates: dict[str, list[str]] = {}
    for key in keys:
        if len(candidates) == max_item_count:
            break
        digests, item_digest = [*matched[key], *search_candidates(key, texts[key])], compute_text_digest(texts[key])
        if any((digest, item_digest) not in known for digest in digests):
            candidates[key] = digests
    queries = judge_candidates(candidates)
    judge_candidates({key: search_candidates(key, query, candidates[key]) for key, query in queries.items()})
    return verdicts


def resolve_verdicts(
    verdicts: Verdicts, requirements: Sequence[Requirement], work_items: WorkItems
) -> dict[tuple[Requirement, str], bool]:
    """Return the linked state by (requirement, item id) for the verdicts whose two texts are unchanged."""
    if not verdicts:
        return {}
    keys_by_digest = work_items.get_derived(index_keys_by_digest)
    requirements_by_digest: defaultdict[str, list[Requirement]] = defaultdict(list)
    for requirement in requirements:
        requirements_by_digest[requirement.digest].append(requirement)
    return {
        (requirement, key): is_linked
        for (digest, item_digest), is_linked in verdicts.items()
        if is_linked is not None
        for requirement in requirements_by_digest[digest]
        for key in keys_by_digest.get(item_digest, ())
    }


def index_keys_by_digest(work_items: WorkItems) -> dict[str, list[str]]:
    keys_by_digest: dict[str, list[str]] = {}
    for key, text in work_items.index.texts.items():
        keys_by_digest.setdefault(compute_text_digest(text), []).append(key)
    return keys_by_digest
