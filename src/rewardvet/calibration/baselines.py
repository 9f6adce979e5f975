"""The usual calibrations, as baselines. Each maps (scores, targets, new scores) to estimates."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import expit, log_expit, logit
from sklearn.isotonic import IsotonicRegression

from rewardvet.rewards.curves import Floats

_BINS = 10
_EDGE = 1e-6
_LOG_TEMPERATURES = (-5.0, 7.0)


def temperature_scaling(scores: Floats, targets: Floats, new: Floats) -> Floats:
    """Divide the logits by the one number that gives the least cross-entropy."""
    logits = _logits(scores)

    def cross_entropy(log_temperature: float) -> float:
        scaled = logits / np.exp(log_temperature)
        return -float(np.mean(targets * log_expit(scaled) + (1 - targets) * log_expit(-scaled)))

    best = minimize_scalar(cross_entropy, bounds=_LOG_TEMPERATURES, method="bounded")
    return expit(_logits(new) / np.exp(best.x))


def isotonic_regression(scores: Floats, targets: Floats, new: Floats) -> Floats:
    return IsotonicRegression(out_of_bounds="clip").fit(scores, targets).predict(new)


def histogram_binning(scores: Floats, targets: Floats, new: Floats) -> Floats:
    """The mean target of each equal-width bin. An empty bin gives the overall mean."""
    bins = _bin_of(scores)
    counts = np.bincount(bins, minlength=_BINS)
    means = np.bincount(bins, targets, minlength=_BINS) / np.maximum(counts, 1)
    return np.where(counts > 0, means, targets.mean())[_bin_of(new)]


def constant(scores: Floats, targets: Floats, new: Floats) -> Floats:
    """The mean target, whatever the score. A calibration that cannot beat it has learnt nothing."""
    return np.full(len(new), targets.mean())


def _logits(scores: Floats) -> Floats:
    return logit(np.clip(scores, _EDGE, 1 - _EDGE))


def _bin_of(scores: Floats) -> np.ndarray:
    return np.minimum((scores * _BINS).astype(int), _BINS - 1)


BASELINES: dict[str, Callable[[Floats, Floats, Floats], Floats]] = {
    "temperature": temperature_scaling,
    "isotonic": isotonic_regression,
    "histogram": histogram_binning,
    "constant": constant,
}
