"""When best-of-N stops drawing, and which sample it then picks.

Every function takes one problem's samples as arrays of shape (orders, samples): a row is one order
of drawing. A live run is the case of one row, so it follows the very rule that replays measure.
"""

import math

import numpy as np
from numpy.typing import NDArray

from rewardvet.benchmarking.voting import NO_ANSWER
from rewardvet.stats.intervals import Floats

Ints = NDArray[np.intp]

# No single score is allowed to settle or rule out an answer.
_LEAST_CHANCE, _MOST_CHANCE = 0.01, 0.99


def log_odds(probability: float) -> float:
    return math.log(probability) - math.log1p(-probability)


def best_so_far(scores: Floats) -> Ints:
    """After each draw, the position of the top score. The earliest wins a tie.

    An unscored sample is NaN, and is picked only while there is no other.
    """
    ranked = np.where(np.isnan(scores), -np.inf, scores)
    top = np.maximum.accumulate(ranked, axis=1)
    leads = np.ones(scores.shape, dtype=bool)
    leads[:, 1:] = top[:, 1:] > top[:, :-1]
    return np.maximum.accumulate(np.where(leads, np.arange(scores.shape[1]), 0), axis=1)


def evidence(chances: Floats, answers: Ints, picks: Ints) -> Floats:
    """After each draw, the log-odds that the picked sample's answer is right.

    Sample i is right with chance c_i. Take the samples as independent witnesses, and allow at most
    one answer to be right. An answer then has odds prod(1 / (1 - c_i)) - 1, over the samples that
    give it, against none being right. Agreement multiplies the odds, and a rival divides them.
    Samples of one policy are not independent, so this ranks well but overstates; that is why its
    threshold is chosen on data. A sample with no answer or no score is no witness.
    """
    heard = ~np.isnan(chances) & (answers != NO_ANSWER)
    weights = np.where(heard, -np.log1p(-np.clip(chances, _LEAST_CHANCE, _MOST_CHANCE)), 0.0)
    labels = np.arange(NO_ANSWER + 1, answers.max() + 1)
    support = np.cumsum(weights[..., None] * (answers[..., None] == labels), axis=1)
    with np.errstate(divide="ignore"):
        odds = support + np.log(-np.expm1(-support))  # log(exp(support) - 1), without overflow
    picked = np.take_along_axis(answers, picks, axis=1)[..., None] == labels
    own = np.where(picked, odds, -np.inf).max(axis=2, initial=-np.inf)
    rivals = np.where(picked, -np.inf, odds)
    largest = rivals.max(axis=2, initial=0.0)
    return (
        own - largest - np.log(np.exp(-largest) + np.exp(rivals - largest[..., None]).sum(axis=2))
    )


def draws_until(levels: Floats, thresholds: Floats) -> Ints:
    """For each order and threshold, the draws made until `levels` first reaches it, or all."""
    below = np.maximum.accumulate(levels, axis=1)[..., None] < thresholds
    return np.minimum(below.sum(axis=1) + 1, levels.shape[1])


def majority_so_far(answers: Ints) -> Ints:
    """After each draw, a sample that gives the commonest answer. The earliest wins a tie."""
    given = answers[..., None] == np.arange(NO_ANSWER + 1, answers.max() + 1)
    if not given.size:
        return np.zeros(answers.shape, dtype=np.intp)
    first = given.argmax(axis=1)
    votes = np.cumsum(given, axis=1)
    winner = (votes * answers.shape[1] - first[:, None, :]).argmax(axis=2)
    return np.where(votes.any(axis=2), np.take_along_axis(first, winner, axis=1), 0)
