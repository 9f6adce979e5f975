"""Accuracy against samples and tokens, for each way of spending them on the same problems."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rewardvet.chain import Chain
from rewardvet.reward import Score
from rewardvet.solving.adaptive import Adaptive
from rewardvet.solving.pools import Pool, has_token_count
from rewardvet.solving.rules import ACCURACY, SAMPLES, TOKENS, Beliefs, Draws, Rule
from rewardvet.solving.stopping import Floats
from rewardvet.solving.tuning import THRESHOLDS
from rewardvet.stats import intervals
from rewardvet.stats.intervals import Estimate
from rewardvet.stats.metrics import share

_CONFIDENCES = (0.5, 0.7, 0.8, 0.9, 0.95, 0.99, 0.999, 0.9999)
# Below this many problems on which two methods differ, a bootstrap's interval is far too narrow.
_FEW_DIFFERENCES = 10


@dataclass(frozen=True, slots=True)
class Run:
    """The entries of the result, each problem's pick as a row, and the samples that were drawn."""

    values: dict[str, Any]
    picks: list[dict[str, Any]]
    drawn: Sequence[Chain] = ()


def count_samples(chains: Sequence[Chain], scores: Sequence[Score]) -> dict[str, Any]:
    """What a reader must know of the samples before trusting an accuracy."""
    return {
        "unscored": dict(Counter(s.failure for s in scores if s.unscored)),
        "undecided": sum(c.correct is None and c.reference is not None for c in chains),
        "cut_off": sum(bool(chain.meta.get("cut_off")) for chain in chains),
        "tokens_estimated": not all(map(has_token_count, chains)),
    }


def describe(
    outcomes: Floats, fixed: Floats | None, groups: Sequence[str], graded: Sequence[bool]
) -> dict[str, Any]:
    """One method's figures, from one outcome a problem. `fixed` holds the fixed budget's."""
    known = np.flatnonzero(graded)
    judged = [groups[index] for index in known.tolist()]
    figures: dict[str, Any] = {
        "accuracy": share(outcomes[known, ACCURACY], judged),
        "samples": float(outcomes[:, SAMPLES].mean()),
        "tokens": float(outcomes[:, TOKENS].mean()),
        "change": None,
        "budget_share": None,
        "token_share": None,
    }
    if fixed is not None:
        figures["change"] = _paired((outcomes - fixed)[known, ACCURACY], judged)
        figures["budget_share"] = ratio(outcomes[:, SAMPLES], fixed[:, SAMPLES], groups)
        figures["token_share"] = ratio(outcomes[:, TOKENS], fixed[:, TOKENS], groups)
    return figures


def ratio(spent: Floats, allowed: Floats, groups: Sequence[str]) -> Estimate | None:
    if len(set(groups)) == 1:  # a bootstrap needs two problems
        return intervals.rate([min(1.0, spent.sum() / allowed.sum())]) if allowed.any() else None
    columns = np.column_stack([spent, allowed])
    return intervals.from_sums(columns, groups, lambda sums: sums[0] / sums[1])


def _paired(differences: Floats, groups: Sequence[str]) -> Estimate | None:
    if not len(groups):
        return None
    means = intervals.group_means(differences, groups)
    if np.count_nonzero(means) < _FEW_DIFFERENCES:
        return intervals.rate(means, lowest=-1.0)
    return intervals.mean(means, np.arange(len(means)))


def compare_best_of_n(draws: Sequence[Draws], rules: Sequence[Adaptive] | None) -> dict[str, Any]:
    """Replay every method on the same orders of the same samples. `rules` has one a problem."""
    most = max(each.samples for each in draws)
    sizes = range(1, most + 1)
    fixed = np.array([each.fixed(sizes) for each in draws])
    majority = np.array([each.majority(sizes) for each in draws])
    outcomes: dict[str, Floats] = {}
    sweeps = {"fixed": fixed, "majority": majority}
    equal = None
    if rules is not None:
        outcomes |= _adaptive_outcomes(list(zip(draws, rules, strict=True)))
        sweeps |= _adaptive_sweeps(list(zip(draws, rules, strict=True)))
        equal = math.ceil(outcomes["adaptive"][:, SAMPLES].mean().round(9))
        if 1 < equal < most:
            outcomes["fixed_same_budget"] = fixed[:, equal - 1]
    outcomes |= {"fixed": fixed[:, -1], "majority": majority[:, -1], "first": fixed[:, 0]}
    groups, graded = [d.pool.group for d in draws], [d.pool.graded for d in draws]
    return {
        "methods": {
            name: describe(o, fixed[:, -1], groups, graded) for name, o in outcomes.items()
        },
        "same_budget_samples": equal,
        "curves": _curves(sweeps, graded),
    }


def compare_drawn(pools: Sequence[Pool], most: int) -> dict[str, Any]:
    """What can be said of an adaptive run without the samples that it saved."""
    draws = [Draws(pool, pool.as_drawn()) for pool in pools]
    outcomes = {
        "adaptive": np.array([each.fixed([each.samples])[0] for each in draws]),
        "majority_of_drawn": np.array([each.majority([each.samples])[0] for each in draws]),
        "first": np.array([each.fixed([1])[0] for each in draws]),
    }
    groups, graded = [pool.group for pool in pools], [pool.graded for pool in pools]
    allowed = np.full(len(pools), float(most))
    methods = {
        name: describe(outcome, None, groups, graded)
        | {"budget_share": ratio(outcome[:, SAMPLES], allowed, groups)}
        for name, outcome in outcomes.items()
    }
    return {"methods": methods, "curves": {}}


def _adaptive_outcomes(pairs: Sequence[tuple[Draws, Adaptive]]) -> dict[str, Floats]:
    outcomes = {"adaptive": np.array([rule.outcome(each) for each, rule in pairs])}
    calibration = pairs[0][1].calibration
    has_bound = calibration.pilot or pairs[0][0].pool.bare_bound is not None
    has_fit: dict[Rule, object] = {"agreement": calibration.correct, "ias": has_bound}
    for name, is_calibrated in has_fit.items():
        if is_calibrated:
            outcomes[name] = np.array([rule.outcome(each, name) for each, rule in pairs])
        outcomes[f"{name}_uncalibrated"] = np.array(
            [rule.outcome(each, name, raw=True) for each, rule in pairs]
        )
    return outcomes


def _adaptive_sweeps(pairs: Sequence[tuple[Draws, Adaptive]]) -> dict[str, Floats]:
    believed = [(each, Beliefs.calibrated(each.pool, rule.calibration)) for each, rule in pairs]
    return {
        "agreement": np.array([each.agreement(beliefs, THRESHOLDS) for each, beliefs in believed]),
        "ias": np.array([each.ias(beliefs, _CONFIDENCES) for each, beliefs in believed]),
    }


def _curves(sweeps: Mapping[str, Floats], graded: Sequence[bool]) -> dict[str, Any]:
    if not any(graded):
        return {}
    means = {name: sweep[np.asarray(graded)].mean(axis=0) for name, sweep in sweeps.items()}
    columns = {"accuracy": ACCURACY, "samples": SAMPLES, "tokens": TOKENS}
    return {
        name: {key: mean[:, column].tolist() for key, column in columns.items()}
        for name, mean in means.items()
    }
