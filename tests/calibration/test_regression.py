import numpy as np
import pytest
from sklearn.linear_model import QuantileRegressor

from rewardvet.calibration.baselines import BASELINES, histogram_binning, temperature_scaling
from rewardvet.calibration.regression import fit_mean, fit_quantile, place_knots

RANDOM = np.random.default_rng(0)
SCORES = RANDOM.random(12_000)
TARGETS = 0.6 * SCORES**2 + 0.4 * RANDOM.random(12_000)


@pytest.mark.parametrize("level", [0.1, 0.5, 0.9])
def test_planted_quantiles_are_recovered(level):
    curve = fit_quantile(SCORES, TARGETS, place_knots(SCORES, 60), level)
    grid = np.linspace(0.05, 0.95, 10)
    assert curve(grid) == pytest.approx(0.6 * grid**2 + 0.4 * level, abs=0.03)


def test_one_segment_is_scikit_learns_quantile_regression():
    scores, targets = SCORES[:200], TARGETS[:200] * 0.5 + 0.3
    theirs = QuantileRegressor(quantile=0.1, alpha=0).fit(scores[:, None], targets)
    ours = fit_quantile(scores, targets, np.array([0.0, 1.0]), 0.1)
    assert ours(scores) == pytest.approx(theirs.predict(scores[:, None]), abs=1e-6)


def test_the_mean_is_recovered_and_never_falls():
    knots = place_knots(SCORES, 60)
    assert fit_mean(SCORES, TARGETS, knots)(0.5) == pytest.approx(0.35, abs=0.02)
    assert np.ptp(fit_mean(SCORES, 1 - TARGETS, knots).values) < 1e-9


def test_a_constant_score_gives_the_plain_quantile():
    scores, targets = np.ones(101), np.linspace(0, 1, 101)
    curve = fit_quantile(scores, targets, place_knots(scores, 101), 0.1)
    assert curve([0.0, 1.0]) == pytest.approx([0.1, 0.1])
    assert np.isnan(curve(np.nan))


def test_temperature_scaling_undoes_a_planted_temperature():
    logits = RANDOM.normal(size=500)
    truth, sharp = 1 / (1 + np.exp(-logits)), 1 / (1 + np.exp(-3 * logits))
    assert temperature_scaling(sharp, truth, sharp) == pytest.approx(truth, abs=1e-3)


def test_histogram_binning_by_hand():
    binned = histogram_binning(
        np.array([0.01, 0.05, 1.0]), np.array([0.0, 0.5, 1.0]), np.array([0.09, 0.5, 0.95])
    )
    assert binned.tolist() == [0.25, 0.5, 1.0]


@pytest.mark.parametrize("name", ["isotonic", "histogram"])
def test_the_flexible_baselines_beat_the_constant_on_new_points(name):
    def error(method):
        estimates = BASELINES[method](SCORES[:2000], TARGETS[:2000], SCORES[2000:])
        return np.mean((estimates - TARGETS[2000:]) ** 2)

    assert error(name) < error("constant") / 2
