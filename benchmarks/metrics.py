"""Metrics that the harness computes from the counts of a set's cases."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

CaseCounts = Sequence[Counter[str]]


@dataclass(frozen=True)
class Metric:
    name: str
    format_value: Callable[[CaseCounts], str]  # returns "" if the metric does not apply to these cases


def sum_counts(case_counts: CaseCounts, key: str) -> int:
    return sum(counts[key] for counts in case_counts)


def make_total(key: str) -> Metric:
    def format_total(case_counts: CaseCounts) -> str:
        return f"{sum_counts(case_counts, key):,}" if any(key in counts for counts in case_counts) else ""

    return Metric(key, format_total)


def make_ratio(name: str, numerator_key: str, denominator_key: str) -> Metric:
    def format_ratio(case_counts: CaseCounts) -> str:
        numerator, denominator = sum_counts(case_counts, numerator_key), sum_counts(case_counts, denominator_key)
        return f"{numerator / denominator:.2f} ({numerator}/{denominator})" if denominator else ""

    return Metric(name, format_ratio)


def make_f1(label: str) -> Metric:
    """Return the F1 score of the counts that `count_prediction` returns for `label`."""

    def format_f1(case_counts: CaseCounts) -> str:
        hits, predicted, expected = (
            sum_counts(case_counts, f"{label} {key}") for key in ("hits", "predicted", "expected")
        )
        if not predicted + expected:
            return ""
        return f"{2 * hits / (predicted + expected):.2f} ({hits} of {predicted} right, {expected} expected)"

    return Metric(f"F1, {label}", format_f1)


def count_prediction(label: str, is_predicted: bool, is_expected: bool) -> dict[str, int]:
    return {
        f"{label} hits": int(is_predicted and is_expected),
        f"{label} predicted": int(is_predicted),
        f"{label} expected": int(is_expected),
    }
