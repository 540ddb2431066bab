"""Fits the trace weights, and measures without a model how F1 depends on them and on the order and size of files."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import mean

import numpy as np
from scipy.optimize import minimize

from agents.trace import trace_items
from agents.trace.items import build_item_pairs, detect_common_language, get_item_texts
from agents.trace.likelihood import MIN_LINK_LIKELIHOOD, WEIGHTS, CandidatePairs
from agents.trace.records import WorkItem, get_item_key
from benchmarks.bench_trace import read_gold_links
from benchmarks.data import DATA_DIRECTORY, read_jsonl
from connectors.files.input_file import InputFile
from connectors.files.items import read_items
from connectors.models.embeddings import Embedder

L2_PENALTY = 0.003  # regularization strength
SOURCE_SAMPLING_STRIDE = 8  # every n-th source is kept

LinkSet = set[tuple[str, str]]


@dataclass(frozen=True)
class TraceDataset:
    directory: Path
    sources: Sequence[WorkItem]
    targets: Sequence[WorkItem]
    gold: LinkSet

    @classmethod
    def load(cls, directory: Path) -> "TraceDataset":
        sources, targets = (
            read_items(InputFile.from_path(directory / f"{side}.jsonl")) for side in ("sources", "targets")
        )
        return cls(directory, sources, targets, read_gold_links(directory))

    def select_subset(self, sources: Sequence[WorkItem], targets: Sequence[WorkItem]) -> "TraceDataset":
        source_keys, target_keys = set(map(get_item_key, sources)), set(map(get_item_key, targets))
        return TraceDataset(
            self.directory,
            sources,
            targets,
            {(source, target) for source, target in self.gold if source in source_keys and target in target_keys},
        )

    def predict_links(self, embedder: Embedder) -> LinkSet:
        return {(link.source, link.target) for link in trace_items(self.sources, self.targets, embedder)}

    def compute_f1(self, predicted: LinkSet) -> float:
        return 2 * len(predicted & self.gold) / max(1, len(predicted) + len(self.gold))


@dataclass(frozen=True)
class TrainingExamples:
    pairs: CandidatePairs
    labels: np.ndarray
    gold_count: int

    @classmethod
    def from_dataset(cls, dataset: TraceDataset, embedder: Embedder) -> "TrainingExamples":
        source_texts, target_texts = get_item_texts(dataset.sources), get_item_texts(dataset.targets)
        pairs = build_item_pairs(
            source_texts,
            target_texts,
            embedder,
            detect_common_language([*source_texts.values(), *target_texts.values()]),
        )
        sources, targets = list(source_texts), list(target_texts)
        labels = [
            (sources[source_index], targets[target_index]) in dataset.gold
            for source_index, target_index in zip(pairs.sources, pairs.targets, strict=True)
        ]
        return cls(pairs, np.array(labels), len(dataset.gold))

    def compute_f1(self, weights: np.ndarray) -> float:
        predicted = self.pairs.compute_likelihoods(weights.tolist()) >= MIN_LINK_LIKELIHOOD
        return float(2 * (predicted & self.labels).sum() / (predicted.sum() + self.gold_count))


def fit_weights(example_sets: Sequence[TrainingExamples]) -> np.ndarray:
    """Fit a logistic regression in which each of `example_sets` has equal weight."""
    features = np.concatenate([examples.pairs.features for examples in example_sets])
    labels = np.concatenate([examples.labels for examples in example_sets])
    sample_weights = np.concatenate(
        [np.full(len(examples.labels), 1 / examples.gold_count / len(example_sets)) for examples in example_sets]
    )
    penalty = L2_PENALTY * (np.arange(len(WEIGHTS)) > 0)

    def compute_loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logits = features @ weights
        softplus = np.logaddexp(0, logits)
        gradient = features.T @ (sample_weights * (np.exp(logits - softplus) - labels)) + penalty * weights
        return sample_weights @ (softplus - labels * logits) + penalty @ weights**2 / 2, gradient

    return minimize(compute_loss, np.zeros(len(WEIGHTS)), jac=True).x


def compute_sample_f1(dataset: TraceDataset, embedder: Embedder) -> float:
    """Return the mean F1 on the subsets that the authors of `dataset` published."""
    sources, targets = ({get_item_key(item): item for item in side} for side in (dataset.sources, dataset.targets))
    subsets = [
        dataset.select_subset(
            [sources[key] for key in sample["source_ids"]], [targets[key] for key in sample["target_ids"]]
        )
        for sample in read_jsonl(dataset.directory / "samples.jsonl")
    ]
    return mean(subset.compute_f1(subset.predict_links(embedder)) for subset in subsets)


def main() -> None:
    embedder, rng = Embedder(), random.Random(1)
    datasets = [TraceDataset.load(directory) for directory in sorted((DATA_DIRECTORY / "trace").iterdir())]
    examples = [TrainingExamples.from_dataset(dataset, embedder) for dataset in datasets]
    print(f"{'set':18}", *(f"{name:>9}" for name in ("precision", "recall", "F1", "left out", "shuffled", "1/8")))
    rows = []
    for dataset, dataset_examples in zip(datasets, examples, strict=True):
        predicted = dataset.predict_links(embedder)
        correct_count = len(predicted & dataset.gold)
        shuffled = dataset.select_subset(*(rng.sample(side, len(side)) for side in (dataset.sources, dataset.targets)))
        subsampled = dataset.select_subset(dataset.sources[::SOURCE_SAMPLING_STRIDE], dataset.targets)
        held_out_f1 = dataset_examples.compute_f1(
            fit_weights([other for other in examples if other is not dataset_examples])
        )
        variant_scores = [subset.compute_f1(subset.predict_links(embedder)) for subset in (shuffled, subsampled)]
        rows.append(
            (
                correct_count / len(predicted),
                correct_count / len(dataset.gold),
                dataset.compute_f1(predicted),
                held_out_f1,
                *variant_scores,
            )
        )
        print(f"{dataset.directory.name:18}", *(f"{value:9.3f}" for value in rows[-1]))
    print(f"{'mean':18}", *(f"{mean(column):9.3f}" for column in zip(*rows, strict=True)))
    print("left out: weights fitted on the other sets; shuffled: rows in random order; 1/8: every eighth source only")
    for dataset in (dataset for dataset in datasets if (dataset.directory / "samples.jsonl").exists()):
        print(f"{dataset.directory.name}, mean F1 of its published samples: {compute_sample_f1(dataset, embedder):.3f}")
    mismatched = [
        dataset.select_subset(dataset.sources, other.targets)
        for dataset, other in zip(datasets, datasets[1:] + datasets[:1], strict=True)
    ]
    false_link_count = sum(len(subset.predict_links(embedder)) for subset in mismatched)
    target_count = sum(len(subset.targets) for subset in mismatched)
    print(f"Each set's sources with the next set's targets: {false_link_count} links for {target_count} targets")
    print("Weights fitted on all sets:", dict(zip(WEIGHTS, fit_weights(examples).round(2).tolist(), strict=True)))


if __name__ == "__main__":
    main()
