"""The anytime interval, looked at after every problem."""

import numpy as np
import pytest

from rewardvet.stats.anytime import anytime_rate, problems_to_pass_anytime
from rewardvet.stats.intervals import rate


def chance_of_ever(is_wrong, truth, looks):
    """Exactly, for 0/1 values: follow the chance of each count of hits that has not yet erred."""
    alive = np.ones(1)
    for size in range(1, looks + 1):
        alive = np.convolve(alive, [1 - truth, truth])
        # Errors lie at the two ends of the counts that are still alive.
        for order in (np.flatnonzero(alive), np.flatnonzero(alive)[::-1]):
            for hits in order:
                if not is_wrong(np.arange(size) < hits):
                    break
                alive[hits] = 0
    return 1 - alive.sum()


@pytest.mark.parametrize("truth", [0.05, 0.5])
def test_each_end_errs_in_under_one_run_in_forty(truth):
    assert 0 < chance_of_ever(lambda x: anytime_rate(x)["low"] > truth, truth, 300) <= 0.025
    assert 0 < chance_of_ever(lambda x: anytime_rate(x)["high"] < truth, truth, 300) <= 0.025


def test_the_fixed_interval_would_not_do():
    assert chance_of_ever(lambda x: rate(x)["high"] < 0.05, 0.05, 300) > 0.04


def test_it_covers_a_net_rate_with_rare_large_losses():
    rng, values, chances = np.random.default_rng(0), [-1, 0.25, 1], [0.05, 0.85, 0.1]
    truth, missed = np.dot(values, chances), 0
    for run in rng.choice(values, (100, 80), p=chances):
        looks = (anytime_rate(run[:size], lowest=-1) for size in range(4, 81, 4))
        missed += any(not each["low"] <= truth <= each["high"] for each in looks)
    assert missed <= 5


@pytest.mark.parametrize("tolerance", [0.01, 0.05, 0.2])
def test_the_problems_to_pass_are_the_fewest_that_do(tolerance):
    size = problems_to_pass_anytime(tolerance)
    assert anytime_rate(np.zeros(size))["high"] < tolerance
    assert anytime_rate(np.zeros(size - 1))["high"] > 0.999 * tolerance
