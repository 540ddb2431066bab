"""Links two lists of tickets or tests."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from agents.retrieval.inverted_index import InvertedIndex
from agents.text.credentials import mask_item_text
from agents.text.words import detect_language, extract_terms
from agents.trace.evidence import LinkExplainer
from agents.trace.explicit import find_explicit_item_links
from agents.trace.judge import LinkQuestion, judge_links
from agents.trace.likelihood import MIN_LINK_LIKELIHOOD, CandidatePairs, build_candidate_pairs
from agents.trace.pairs import select_top_per_group
from agents.trace.records import MAX_INFERRED_SCORE, TraceLink, WorkItem, get_item_key
from agents.trace.work_items import LANGUAGE_SAMPLE_SIZE
from connectors.models.embeddings import Embedder
from connectors.models.language_model import LanguageModel
from connectors.records import TestCase

# The model sees each target's best sources, and each source's best targets.
SOURCES_PER_TARGET, TARGETS_PER_SOURCE = 8, 3
# A test with a declared requirement gets an additional link only from this score.
MIN_CONFIDENT_SCORE = 0.8


def trace_items(
    sources: Sequence[WorkItem],
    targets: Sequence[WorkItem],
    embedder: Embedder,
    model: LanguageModel | None = None,
) -> list[TraceLink]:
    """Return the links in the order of `sources`, then by descending score. Raises ModelError if `model` fails."""
    explicit = find_explicit_item_links(sources, targets)
    links = [TraceLink(source, target, 1, why, "explicit") for (source, target), why in explicit.items()]
    source_texts, target_texts = get_item_texts(sources), get_item_texts(targets)
    if source_texts and target_texts:
        language = detect_common_language([*source_texts.values(), *target_texts.values()])
        declared = _find_verifying_tests(targets, set(source_texts)) | _find_verifying_tests(sources, set(target_texts))
        scores = {
            pair: score
            for pair, score in _score_pairs(source_texts, target_texts, embedder, language, bool(model)).items()
            if pair not in explicit and (score >= MIN_CONFIDENT_SCORE or declared.isdisjoint(pair))
        }
        verdicts = _judge_pairs(model, scores, source_texts, target_texts) if model else {}
        texts = (*source_texts.values(), *target_texts.values())
        postings = InvertedIndex(enumerate(extract_terms(text, language) for text in texts))
        explainer = LinkExplainer(language, postings.compute_idf)
        for (source, target), score in scores.items():
            if verdicts.get((source, target), score >= MIN_LINK_LIKELIHOOD):
                why = explainer.explain_link(source_texts[source], target_texts[target])
                link = TraceLink(source, target, score, why, "recovered")
                links.append(link.confirm_by_model() if (source, target) in verdicts else link)
    indexes = {get_item_key(item): index for index, item in enumerate(sources)}
    return sorted(links, key=lambda link: (indexes[link.source], -link.score))


def get_item_texts(items: Sequence[WorkItem]) -> dict[str, str]:
    """Return masked, non-blank texts by id, without duplicate lines: exports repeat the title in the description."""
    texts = {get_item_key(item): "\n".join(dict.fromkeys(mask_item_text(item).splitlines())) for item in items}
    return {key: text for key, text in texts.items() if any(map(str.isalnum, text))}


def detect_common_language(texts: Sequence[str]) -> str:
    return detect_language(" ".join(text[:100] for text in texts[:: math.ceil(len(texts) / LANGUAGE_SAMPLE_SIZE)]))


def build_item_pairs(
    source_texts: dict[str, str], target_texts: dict[str, str], embedder: Embedder, language: str
) -> CandidatePairs:
    indexes = {key: index for index, key in enumerate(target_texts)}
    self_pairs = [
        (index, indexes[key]) for index, key in enumerate(source_texts) if target_texts.get(key) == source_texts[key]
    ]
    # Two files that are both numbered from 1 may have a few equal rows by chance.
    is_overlap = len(self_pairs) == len(source_texts.keys() & target_texts.keys())
    return build_candidate_pairs(
        list(source_texts.values()), list(target_texts.values()), embedder, language, self_pairs if is_overlap else ()
    )


def _find_verifying_tests(items: Sequence[WorkItem], others: set[str]) -> set[str]:
    return {item.id for item in items if isinstance(item, TestCase) and others.intersection(item.verifies)}


def _score_pairs(
    source_texts: dict[str, str], target_texts: dict[str, str], embedder: Embedder, language: str, for_model: bool
) -> dict[tuple[str, str], float]:
    """Return the likelihood of each likely pair, best first. `for_model` adds the best pairs of every item."""
    pairs = build_item_pairs(source_texts, target_texts, embedder, language)
    sources, targets, likelihoods = list(source_texts), list(target_texts), pairs.compute_likelihoods()
    is_selected = likelihoods >= MIN_LINK_LIKELIHOOD
    if for_model:
        is_selected[select_top_per_group(pairs.targets, likelihoods, SOURCES_PER_TARGET)] = True
        is_selected[select_top_per_group(pairs.sources, likelihoods, TARGETS_PER_SOURCE)] = True
    return {
        (sources[pairs.sources[index]], targets[pairs.targets[index]]): min(
            float(likelihoods[index]), MAX_INFERRED_SCORE
        )
        for index in sorted(np.flatnonzero(is_selected), key=lambda index: -likelihoods[index])
    }


def _judge_pairs(
    model: LanguageModel, pairs: Iterable[tuple[str, str]], source_texts: dict[str, str], target_texts: dict[str, str]
) -> dict[tuple[str, str], bool]:
    candidates: dict[str, list[str]] = {}
    for source, target in pairs:
        if (source, source_texts[source]) != (target, target_texts[target]):  # an item may be in both lists
            candidates.setdefault(target, []).append(source)
    questions = [
        LinkQuestion(target_texts[target], tuple(source_texts[source] for source in sources))
        for target, sources in candidates.items()
    ]
    return {
        (source, target): answer.linked_by_source[source_texts[source]]
        for (target, sources), answer in zip(candidates.items(), judge_links(model, questions), strict=True)
        for source in sources
        if source_texts[source] in answer.linked_by_source
    }
