"""Accuracy against N when the reward picks among a problem's samples, beside simpler pickers."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from statistics import median_high
from typing import Any

import numpy as np
from scipy import special

from rewardvet.benchmarking import voting
from rewardvet.benchmarking.labels import is_sample
from rewardvet.benchmarking.measures import Measure, averaged, difference
from rewardvet.benchmarking.thresholds import Scored
from rewardvet.chain import Chain, by_problem
from rewardvet.progress import progress
from rewardvet.reward import AGGREGATIONS, RewardInfo, Score
from rewardvet.stats.intervals import Floats
from rewardvet.stats.ranking import best_of_n

Picker = Callable[[Chain, Score], float]
Curve = dict[str, Measure]

BASELINES: dict[str, Picker] = {
    "random": lambda chain, score: 0.0,
    "shortest": lambda chain, score: -len(chain.response),
    "longest": lambda chain, score: len(chain.response),
    "oracle": lambda chain, score: float(bool(chain.correct)),
}
_LAST = -math.inf  # an unscored sample is picked only when the whole draw is unscored


def pools(chains: Sequence[Chain]) -> list[list[Chain]]:
    """The graded samples of each problem that has more than one."""
    return [pool for pool in by_problem(filter(is_sample, chains)).values() if len(pool) > 1]


def run(scored: Sequence[Scored], info: RewardInfo, seed: int) -> dict[str, Any]:
    """Every N is measured on the same problems; one with fewer than N samples uses all it has."""
    score_of = {id(chain): score for chain, score in scored}
    problems = [[(c, score_of[id(c)]) for c in pool] for pool in pools([c for c, _ in scored])]
    scores = [score for problem in problems for _, score in problem]
    groups = [problem[0][0].group for problem in problems]
    correct = [np.array([c.correct for c, _ in problem], dtype=float) for problem in problems]
    largest = median_high(map(len, problems))
    sizes = sorted({largest, *(2**power for power in range(largest.bit_length()))})

    def curve(accuracies: Sequence[Sequence[float]]) -> Curve:
        columns = zip(sizes, np.array(accuracies).T, strict=True)
        return {str(size): averaged(groups, column) for size, column in columns}

    def ranks(picker: Picker) -> list[Floats]:
        return [np.array([picker(*pair) for pair in problem]) for problem in problems]

    def picked_by(picker: Picker) -> Curve:
        pairs = zip(ranks(picker), correct, strict=True)
        return curve([[best_of_n(rank, right, size) for size in sizes] for rank, right in pairs])

    pickers = {"reward": _own_score, **_aggregations(scores)}
    curves = {name: picked_by(picker) for name, picker in pickers.items()}
    reward = curves.pop("reward")
    others = {name: picked_by(picker) for name, picker in BASELINES.items()}
    votes = _votes(problems, correct, _vote_weight(scores, info), sizes, seed)
    others |= {name: curve(accuracies) for name, accuracies in votes.items()}
    top = str(largest)
    return {
        "reward": reward,
        "aggregations": curves,
        "majority_vote": None,
        "weighted_vote": None,
        **others,
        "gain_over": {name: difference(reward[top], other[top]) for name, other in others.items()},
        "tie_rate": {
            name: averaged(groups, [tie_chance(rank, largest) for rank in ranks(picker)])
            for name, picker in pickers.items()
        },
        "sizes": sizes,
        "problems": len(problems),
        "problems_with_fewer": sum(len(problem) < largest for problem in problems),
        "samples": len(scores),
        "unscored": sum(score.score is None for score in scores),
    }


def tie_chance(scores: Floats, size: int) -> float:
    """The chance that the top score among `size` of the samples is shared."""
    counts = np.unique(scores, return_counts=True)[1]
    total, size = len(scores), min(size, len(scores))
    below = np.cumsum(counts) - counts
    # The top is alone when one sample comes from a level and all the others from below it.
    chances = (
        int(count) * math.comb(int(lower), size - 1) / math.comb(total, size)
        for count, lower in zip(counts, below, strict=True)
    )
    return max(0.0, 1 - math.fsum(chances))


def _own_score(chain: Chain, score: Score) -> float:
    return _LAST if score.score is None else score.score


def _aggregated(name: str, chain: Chain, score: Score) -> float:
    return AGGREGATIONS[name](score.step_scores) if score.step_scores else _LAST


def _aggregations(scores: Sequence[Score]) -> dict[str, Picker]:
    steps = [value for score in scores for value in score.step_scores or ()]
    if not steps:
        return {}
    probabilities = min(steps) >= 0 and max(steps) <= 1  # else a product means nothing
    names = [name for name in AGGREGATIONS if probabilities or name != "product"]
    return {name: partial(_aggregated, name) for name in names}


def _vote_weight(scores: Sequence[Score], info: RewardInfo) -> Callable[[float], float]:
    """A vote cannot be negative: a known range is shifted, and other such scores are logits."""
    if all(score.score is None or score.score >= 0 for score in scores):
        return float
    if (bounds := info.score_range) is not None:
        return lambda value: max(value - bounds[0], 0.0)
    return special.expit


def _votes(
    problems: Sequence[Sequence[Scored]],
    correct: Sequence[Floats],
    weight_of: Callable[[float], float],
    sizes: Sequence[int],
    seed: int,
) -> dict[str, list[list[float]]]:
    """Each vote's accuracy by problem and size; nothing if most samples state no one answer."""
    answers = []
    with progress("Counting votes", len(problems)) as advance:
        for problem in problems:
            answers.append(voting.answer_numbers([chain for chain, _ in problem]))
            advance(1)
    if np.mean(np.concatenate(answers) == voting.NO_ANSWER) > 0.5:
        return {}
    votes: dict[str, list[list[float]]] = {"majority_vote": [], "weighted_vote": []}
    for problem, numbers, right in zip(problems, answers, correct, strict=True):
        weights = np.array([0.0 if s.score is None else weight_of(s.score) for _, s in problem])
        for accuracies, weight in zip(votes.values(), (np.ones(len(right)), weights), strict=True):
            accuracies.append(voting.vote_accuracy(numbers, right, weight, sizes, seed))
    return votes
