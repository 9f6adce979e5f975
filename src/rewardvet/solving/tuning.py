"""Choosing the stopping rule and its threshold, on problems that they will not be reported on."""

from collections.abc import Sequence

import numpy as np

from rewardvet.calibration.folds import Fold
from rewardvet.calibration.score_fit import fit_correct, fit_curves
from rewardvet.calibration.targets import Points
from rewardvet.errors import InputError
from rewardvet.rewards.calibrations import Calibration, Stopping
from rewardvet.solving.budget import DEFAULT_CONFIDENCE
from rewardvet.solving.rules import ACCURACY, SAMPLES, Beliefs, Draws
from rewardvet.solving.stopping import Floats

DEFAULT_MAX_LOSS = 0.005
DEFAULT_ORDERS = 100

# Log-odds. No run reaches the last, so it stands for never stopping early.
NEVER = 1e9
THRESHOLDS = np.array([*np.arange(0, 10, 0.5), *np.geomspace(10, 160, 17).round(1), NEVER])

_UNTUNED = 4.5  # the step of the grid at log_odds(DEFAULT_CONFIDENCE)
_Z = 1.96
_ROUNDING = 1e-12


def check_max_loss(max_loss: float) -> None:
    if not 0 <= max_loss < 1:
        raise InputError(
            f"--max-loss is {max_loss}. Give a fraction, such as 0.005 for half a point."
        )


def choose_stopping(draws: Sequence[Draws], calibration: Calibration, max_loss: float) -> Stopping:
    """The rule that spends least while losing at most `max_loss` of accuracy against fixed N."""
    pairs = [(each, Beliefs.calibrated(each.pool, calibration)) for each in draws]
    sweeps = np.array([each.agreement(beliefs, THRESHOLDS) for each, beliefs in pairs])
    raw_sweeps = np.array(
        [d.agreement(Beliefs.at_face_value(d.pool, calibration), THRESHOLDS) for d in draws]
    )
    ias = np.mean([each.ias(beliefs, [DEFAULT_CONFIDENCE])[0] for each, beliefs in pairs], axis=0)
    chosen, mean = lowest_safe(_losses(sweeps), max_loss), sweeps.mean(axis=0)
    ias_is_safe = mean[-1, ACCURACY] - ias[ACCURACY] <= max_loss + _ROUNDING
    return Stopping(
        rule="ias" if ias_is_safe and ias[SAMPLES] < mean[chosen, SAMPLES] else "agreement",
        evidence=THRESHOLDS[chosen],
        raw_evidence=THRESHOLDS[lowest_safe(_losses(raw_sweeps), max_loss)],
        samples=max(each.samples for each in draws),
        max_loss=max_loss,
    )


def _losses(sweeps: Floats) -> Floats:
    return sweeps[:, -1:, ACCURACY] - sweeps[:, :, ACCURACY]


def lowest_safe(losses: Floats, max_loss: float) -> int:
    """The index of a threshold, from the accuracy that each problem (row) loses at each (column).

    Come down from never stopping, and halt before the first threshold that loses too much: going
    on to a lower one that happens to pass would reward luck. A few hundred problems measure a loss
    only to about a point, so going below the untuned threshold takes proof: there the upper end of
    the loss must pass, with one problem added that is wholly lost.
    """
    padded = np.vstack([losses, np.ones(len(THRESHOLDS))])
    upper = padded.mean(axis=0) + _Z * padded.std(axis=0) / np.sqrt(len(losses))
    is_bold = np.less(THRESHOLDS, _UNTUNED)
    unsafe = np.flatnonzero(np.where(is_bold, upper, losses.mean(axis=0)) > max_loss + _ROUNDING)
    return int(unsafe[-1]) + 1 if unsafe.size else 0


def fit_in_fold(
    draws: Sequence[Draws],
    pilots: Points,
    outcomes: Points,
    fold: Fold,
    base: Calibration,
    max_loss: float,
) -> Calibration:
    """`base` with its curves and its stopping rule fitted on the fold's training problems alone."""
    train = fold.train
    calibration = base.model_copy(
        update={
            "pilot": fit_curves(pilots, fold),
            "correct": fit_correct(outcomes[outcomes.within(train)]),
        }
    )
    seen = [each for each in draws if each.pool.group in train and each.pool.graded]
    return calibration.model_copy(update={"stopping": choose_stopping(seen, calibration, max_loss)})
