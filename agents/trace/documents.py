"""Links the requirements of documents to tickets and tests."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from agents.text.credentials import mask_document
from agents.trace.boundaries import has_boundary_value, list_stated_quantities
from agents.trace.evidence import LinkExplainer
from agents.trace.explicit import ReferenceIndex
from agents.trace.matches import find_closest_requirements
from agents.trace.records import MAX_INFERRED_SCORE, MIN_STRONG_SCORE, Correction, TraceLink, resolve_corrections
from agents.trace.requirements import Requirement, get_requirement_key, list_requirements
from agents.trace.rules import derive_row_rules
from agents.trace.subjects import check_subjects
from agents.trace.verdicts import Verdicts, judge_requirements, resolve_verdicts
from agents.trace.work_items import WorkItems
from connectors.document import Document
from connectors.models.language_model import LanguageModel

# A test that names a row and follows the template of the other rows' tests is nearly as certain as an explicit link.
FAMILY_LINK_SCORE = 0.9
# For a test's closest requirement whose value it uses, which distinguishes it from others with the same words.
BOUNDARY_BONUS = 0.1
MAX_WEAK_SCORE = MIN_STRONG_SCORE - 0.01


def trace_documents(
    documents: Sequence[Document],
    work_items: WorkItems,
    *,
    corrections: Iterable[Correction] = (),
    model: LanguageModel | None = None,
    verdicts: Verdicts | None = None,
    item_key: str | None = None,
) -> list[TraceLink]:
    """Return the links from `documents` to all items, or to the ticket or test `item_key`.

    `verdicts` are the model's earlier ones, which apply without `model` too. Raises ModelError if `model` fails.
    """
    documents = list(map(mask_document, documents))
    requirements = [requirement for document in documents for requirement in list_requirements(document)]
    texts, verdicts = work_items.index.texts, verdicts or {}
    keys = list(texts if item_key is None else texts.keys() & {item_key})
    if model:
        verdicts = {**verdicts, **judge_requirements(requirements, keys, work_items, model, verdicts)}
    explainer = LinkExplainer(work_items.index.language, work_items.index.compute_idf)
    links = [link for document in documents for link in work_items.get_derived(ReferenceIndex).find_links(document)]
    explicit_pairs = {(get_requirement_key(link), link.target) for link in links}
    scores = _score_requirements(documents, requirements, keys, work_items)
    judged = resolve_verdicts(verdicts, requirements, work_items)
    for requirement, key in dict.fromkeys([*scores, *judged]):
        if judged.get((requirement, key), True) and (requirement.key, key) not in explicit_pairs:
            why = explainer.explain_link(requirement.block.block.labelled_text, texts[key])
            link = requirement.create_link(key, scores.get((requirement, key), 0), why)
            links.append(link.confirm_by_model() if (requirement, key) in judged else link)
    document_ids = {document.id for document in documents}
    corrected_pairs = resolve_corrections(entry for entry in corrections if entry.document in document_ids)
    return [
        link
        for link in _apply_corrections(links, corrected_pairs)
        if link.target in texts and item_key in (None, link.target)
    ]


def _score_requirements(
    documents: Sequence[Document], requirements: list[Requirement], keys: Sequence[str], work_items: WorkItems
) -> dict[tuple[Requirement, str], float]:
    """Return the score of each recovered link, by (requirement, item id)."""
    matches = find_closest_requirements(requirements, keys, work_items.index)
    scores = {(requirement, key): score for requirement, key, score in matches}
    _adjust_scores_by_quantities(scores, work_items)
    _cap_scores_of_other_subjects(scores, work_items)
    by_text = {(entry.document, entry.section, entry.text): entry for entry in requirements}
    for rule in derive_row_rules(documents, work_items):
        for family in rule.families:
            for row, key in zip(rule.rows, family.tests, strict=True):
                if key and (entry := by_text.get((rule.document, rule.section, row.text))):
                    scores[entry, key] = FAMILY_LINK_SCORE
    return scores


def _adjust_scores_by_quantities(scores: dict[tuple[Requirement, str], float], work_items: WorkItems) -> None:
    """Raise each test's best match whose value it uses. A match whose values it does not use is never strong."""
    raised_keys = set()
    for (requirement, key), score in sorted(scores.items(), key=lambda entry: -entry[1]):
        if key not in work_items.tests or not list_stated_quantities(requirement.block.text):
            continue
        if not has_boundary_value(work_items.index.texts[key], requirement.block.text):
            scores[requirement, key] = min(score, MAX_WEAK_SCORE)
        elif key not in raised_keys:
            raised_keys.add(key)
            scores[requirement, key] = min(score + BOUNDARY_BONUS, MAX_INFERRED_SCORE)


def _cap_scores_of_other_subjects(scores: dict[tuple[Requirement, str], float], work_items: WorkItems) -> None:
    strong_pairs = [pair for pair, score in scores.items() if score >= MIN_STRONG_SCORE and pair[1] in work_items.tests]
    results = check_subjects([(requirement.match_text, key) for requirement, key in strong_pairs], work_items)
    scores.update((pair, MAX_WEAK_SCORE) for pair, matches in zip(strong_pairs, results, strict=True) if not matches)


def _apply_corrections(links: list[TraceLink], corrected_pairs: dict[tuple[str, str], bool]) -> list[TraceLink]:
    """Apply user corrections. A correction names only a document, so it confirms the item's best link to it."""
    best = {(link.source, link.target): link for link in sorted(links, key=lambda link: (bool(link.quote), link.score))}
    manual_links = [TraceLink(*pair, 1, "", "person") for pair in corrected_pairs if pair not in best]
    return [
        replace(link, score=1, why="A person linked them.", origin="person")
        if pair in corrected_pairs and best.get(pair, link) is link
        else link
        for link in (*links, *manual_links)
        if corrected_pairs.get(pair := (link.source, link.target), True)
    ]
