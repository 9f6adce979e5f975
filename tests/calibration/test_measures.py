import numpy as np
import pytest

from rewardvet.calibration.folds import make_folds
from rewardvet.calibration.measures import adaptive_error, average_error, positive_brier
from rewardvet.calibration.score_fit import fit_curves
from rewardvet.calibration.targets import Points
from rewardvet.errors import InputError

ESTIMATES, TARGETS = np.array([0.05, 0.05, 0.05, 0.95]), np.array([0.25, 0.25, 0.25, 0.55])


def test_positive_brier_forgives_underestimates():
    assert positive_brier(ESTIMATES, TARGETS, "abcd")["value"] == pytest.approx(0.4**2 / 4)


def test_average_error_weighs_bins_alike():
    assert average_error(ESTIMATES, TARGETS, "abcd")["value"] == pytest.approx((0.2 + 0.4) / 2)


def test_adaptive_error_agrees_with_sorting_into_ten_parts():
    random = np.random.default_rng(0)
    estimates, targets = random.random(200) ** 3, random.random(200)
    parts = np.split((estimates - targets)[np.argsort(estimates)], 10)
    expected = np.mean([abs(part.mean()) for part in parts])
    assert adaptive_error(estimates, targets, range(200))["value"] == pytest.approx(expected)


def test_a_right_constant_has_no_adaptive_error_in_any_order():
    targets = np.repeat([0.0, 1.0], 50)
    assert adaptive_error(np.full(100, 0.5), targets, range(100))["value"] == 0


def test_each_group_is_tested_once_and_never_beside_its_own_fit():
    groups = [f"g{n}" for n in range(23)]
    folds = make_folds(groups * 2, 5, seed=0)
    assert sorted(group for fold in folds for group in fold.test) == sorted(groups)
    for fold in folds:
        assert sorted([*fold.fit, *fold.conformal, *fold.test]) == sorted(groups)
        assert len(fold.conformal) >= 9
    with pytest.raises(InputError, match="more problems"):
        make_folds(groups, 2, seed=0)


def simulated_points(random, problems, siblings=6):
    rates = random.beta(2, 1.2, problems)
    targets = np.repeat(random.binomial(64, rates) / 64, siblings)
    scores = np.repeat(rates + random.normal(0, 0.15, problems), siblings)
    scores += random.normal(0, 0.05, len(scores))
    groups = np.repeat([f"g{n}" for n in range(problems)], siblings).astype(object)
    return Points(scores, targets, groups, np.arange(len(scores)), np.zeros(len(scores), dtype=int))


def test_in_simulation_the_lower_bound_covers_at_its_stated_rate_and_only_when_corrected():
    random = np.random.default_rng(0)
    new = simulated_points(random, 2000)
    corrected, plain = [], []
    for seed in range(80):
        points = simulated_points(random, 50)
        curves = fit_curves(points, make_folds(points.groups, 5, seed)[0])
        corrected.append(np.mean(curves(new.scores).lower <= new.targets))
        plain.append(np.mean(curves.lower(new.scores) <= new.targets))
    assert 0.9 <= np.mean(corrected) <= 0.96
    assert np.mean(plain) < 0.89
