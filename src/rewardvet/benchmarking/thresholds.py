"""Which threshold turns scores into decisions, and where it came from.

A chain is never judged at a threshold that was fitted on its own problem.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from rewardvet.benchmarking.formulas import Statistic
from rewardvet.chain import Chain
from rewardvet.reward import RewardInfo, Score
from rewardvet.stats.splits import split_by_group

Scored = tuple[Chain, Score]

FOLDS = 5


class ScoredItems(NamedTuple):
    """One thing to get right, which a threshold does if `low <= threshold < high`."""

    positive: bool
    low: float
    high: float


def single_item(right: bool, score: float) -> ScoredItems:
    """Accept what is right, and reject what is wrong."""
    return ScoredItems(True, -math.inf, score) if right else ScoredItems(False, score, math.inf)


@dataclass(frozen=True, slots=True)
class Threshold:
    """A score above the threshold is accepted. With `by_group`, `value` is the folds' median."""

    value: float
    source: str
    fitted_on: str | None = None
    by_group: Mapping[str, float] = field(default_factory=dict)

    def cut(self, chain: Chain) -> float:
        return self.by_group.get(chain.group, self.value)

    def describe(self) -> dict[str, Any]:
        entry: dict[str, Any] = {
            "value": self.value,
            "source": self.source,
            "fitted_on": self.fitted_on,
        }
        if self.by_group:
            entry["range"] = [min(self.by_group.values()), max(self.by_group.values())]
        return entry


@dataclass(frozen=True, slots=True)
class ThresholdPlan:
    """Use `fixed` if there is one; else fit on `others`; else cross-fit; else use `fallback`."""

    fixed: Threshold | None
    fallback: float
    seed: int = 0
    others: Sequence[Scored] = ()
    others_name: str = ""

    def choose(
        self,
        scored: Sequence[Scored],
        trials_of: Callable[[Chain, Score], Iterable[ScoredItems]],
        objective: Statistic,
    ) -> Threshold:
        if self.fixed is not None:
            return self.fixed
        outside = {(chain.id, chain.group): list(trials_of(chain, s)) for chain, s in self.others}
        cut = best_cut([trial for trials in outside.values() for trial in trials], objective)
        if cut is not None:
            problems = len({group for (_, group), trials in outside.items() if trials})
            return Threshold(cut, "other-data", f"{problems:,} problems of {self.others_name}")

        trials: dict[str, list[ScoredItems]] = {}
        for chain, score in scored:
            trials.setdefault(chain.group, []).extend(trials_of(chain, score))
        parts = split_by_group((chain for chain, _ in scored), [1] * FOLDS, seed=self.seed)
        folds = [{chain.group for chain in part} for part in parts if part]
        cuts = [
            best_cut([t for group in trials if group not in fold for t in trials[group]], objective)
            for fold in folds
        ]
        if all(cut is None for cut in cuts):
            return Threshold(self.fallback, "default")
        filled = [self.fallback if cut is None else cut for cut in cuts]
        by_group = {group: cut for fold, cut in zip(folds, filled, strict=True) for group in fold}
        where = f"the other problems of DATA, in {len(folds)} folds"
        return Threshold(float(np.median(filled)), "cross-fitted", where, by_group)


def middle_of(info: RewardInfo) -> float:
    """The threshold for a model that has none, when none may or can be fitted."""
    return 0.5 if info.score_range is None else sum(info.score_range) / 2


def best_cut(trials: Sequence[ScoredItems], objective: Statistic) -> float | None:
    """The point between two observed scores at which the objective is highest.

    None if all scores are the same. Of equally good points, the middle one is taken.
    """
    table = np.array(trials, dtype=float).reshape(-1, 3)
    edges = np.unique(table[:, 1:][np.isfinite(table[:, 1:])])
    if len(edges) < 2:
        return None
    halfway = edges[:-1] / 2 + edges[1:] / 2
    cuts = np.where(halfway < edges[1:], halfway, edges[:-1])  # neighbouring floats have no middle
    counts = []
    for positive in (True, False):
        _, low, high = table[table[:, 0] == positive].T
        opened, closed = (
            np.searchsorted(np.sort(ends[low < high]), cuts, side="right") for ends in (low, high)
        )
        counts += [opened - closed, len(low) - (opened - closed)]
    with np.errstate(divide="ignore", invalid="ignore"):
        quality = np.nan_to_num(objective(np.array(counts, dtype=float)), nan=-np.inf)
    if not np.isfinite(quality.max()):
        return None
    best = np.flatnonzero(quality == quality.max())
    return float(cuts[best[len(best) // 2]])
