import numpy as np

from rewardvet.solving.tuning import NEVER, THRESHOLDS, lowest_safe


def chosen(problems, loss_at, max_loss=0.005):
    losses = np.tile([loss_at(threshold) for threshold in THRESHOLDS], (problems, 1))
    return THRESHOLDS[lowest_safe(losses, max_loss)]


def test_a_measured_loss_raises_the_threshold_past_any_lucky_dip():
    assert chosen(100, lambda t: 0.02 if t < 5 or 6 <= t < 8 else 0.0) == 8
    assert chosen(100, lambda t: 0.0 if t == NEVER else 0.02) == NEVER


def test_it_takes_many_problems_or_a_wide_tolerance_to_lower_the_threshold():
    def loss_at(threshold):
        return 0.2 if threshold < 2 else 0.0

    assert chosen(100, loss_at) == 4.5
    assert chosen(1000, loss_at) == chosen(100, loss_at, max_loss=0.05) == 2
