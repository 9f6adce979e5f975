"""Benchmark figures as functions of pooled counts.

Counts come in pairs, hits then misses: first for the positive class (correct steps, clean chains,
right responses), then for the negative class. Each row may be an array, one entry a resample.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from rewardvet.stats.intervals import Floats

Statistic = Callable[[Floats], Floats]


def accuracy(counts: Floats) -> Floats:
    return counts[0::2].sum(axis=0) / counts.sum(axis=0)


def f1(counts: Floats) -> Floats:
    tp, fn, _, fp = counts
    return 2 * tp / (2 * tp + fn + fp)


def negative_f1(counts: Floats) -> Floats:
    return f1(counts[[2, 3, 0, 1]])


def mean_f1(counts: Floats) -> Floats:
    return (f1(counts) + negative_f1(counts)) / 2


def official_f1(counts: Floats) -> Floats:
    """F1 as PRMBench computes it: a zero denominator gives -1, which flows on."""

    def divide(above: Floats, below: Floats) -> Floats:
        return np.where(below == 0, -1.0, above / np.where(below == 0, 1, below))

    tp, fn, _, fp = counts
    precision, recall = divide(tp, tp + fp), divide(tp, tp + fn)
    return divide(2 * precision * recall, precision + recall) + 0.0  # never -0.0


def official_negative_f1(counts: Floats) -> Floats:
    return official_f1(counts[[2, 3, 0, 1]])


def prmscore(counts: Floats) -> Floats:
    return np.maximum((official_f1(counts) + official_negative_f1(counts)) / 2, 0.0)


def floored_f1(counts: Floats) -> Floats:
    return np.maximum(official_f1(counts), 0.0)


def harmonic_accuracy(counts: Floats) -> Floats:
    """ProcessBench's F1: the harmonic mean of the two classes' accuracies, or 0 if both are."""
    clean, flawed = accuracy(counts[:2]), accuracy(counts[2:])
    return np.where(clean + flawed == 0, 0.0, 2 * clean * flawed / (clean + flawed))


def kappa(counts: Floats) -> Floats:
    tp, fn, tn, fp = counts
    return 2 * (tp * tn - fp * fn) / ((tp + fp) * (fp + tn) + (tp + fn) * (fn + tn))


@dataclass(frozen=True, slots=True)
class Formula:
    """`smooth` gives the interval. It differs from `value` only by lacking PRMBench's -1."""

    value: Statistic
    smooth: Statistic


FORMULAS = {
    "accuracy": Formula(accuracy, accuracy),
    "f1": Formula(f1, f1),
    "negative_f1": Formula(negative_f1, negative_f1),
    "official_f1": Formula(official_f1, f1),
    "official_negative_f1": Formula(official_negative_f1, negative_f1),
    "prmscore": Formula(prmscore, mean_f1),
    "floored_f1": Formula(floored_f1, f1),
    "harmonic_accuracy": Formula(harmonic_accuracy, harmonic_accuracy),
    "kappa": Formula(kappa, kappa),
}


def formula(name: str) -> Formula:
    """A formula by its name. "a+b" is the mean of a on the first four counts and b on the next."""
    parts = [FORMULAS[part] for part in name.split("+")]
    if len(parts) == 1:
        return parts[0]

    def mean_of(statistics: list[Statistic]) -> Statistic:
        return lambda counts: np.mean(
            [statistic(counts[4 * i : 4 * i + 4]) for i, statistic in enumerate(statistics)], axis=0
        )

    return Formula(mean_of([p.value for p in parts]), mean_of([p.smooth for p in parts]))
