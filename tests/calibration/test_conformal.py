import numpy as np
import pytest

from rewardvet.calibration.conformal import conformal_shift, problems_needed


def test_with_one_point_a_problem_it_is_the_textbook_order_statistic():
    overshoots = np.random.default_rng(0).permutation(29) / 100
    # ceil(30 * 0.9) = 27, and the 27th smallest of 0.00 to 0.28 is 0.26.
    assert conformal_shift(overshoots, np.zeros(29), range(29), 0.1) == 0.26


def test_too_few_problems_certify_nothing_however_many_points_they_have():
    assert problems_needed(0.1) == 9
    assert conformal_shift(np.zeros(800), np.zeros(800), np.arange(800) % 8, 0.1) == 1.0
    assert conformal_shift(np.zeros(900), np.zeros(900), np.arange(900) % 9, 0.1) == 0.0


@pytest.mark.parametrize("miss_rate", [0.1, 0.2])
def test_the_bound_covers_new_problems_where_pooling_their_points_does_not(miss_rate):
    """Overshoots are shared within a problem, and the easy problems have more points."""
    random = np.random.default_rng(1)
    by_problem, pooled = [], []
    for _ in range(400):
        levels = random.random(30)
        groups = np.repeat(np.arange(30), np.where(levels < 0.5, 12, 2))
        overshoots, zeros = levels[groups], np.zeros(len(groups))
        # A new problem's overshoot is uniform, so a shift is its own coverage.
        by_problem.append(conformal_shift(overshoots, zeros, groups.tolist(), miss_rate))
        pooled.append(conformal_shift(overshoots, zeros, range(len(groups)), miss_rate))
    assert 1 - miss_rate - 0.01 <= np.mean(by_problem) <= 1 - miss_rate + 0.04
    assert np.mean(pooled) < 1 - miss_rate - 0.1
