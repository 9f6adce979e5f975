"""Calibration from scores alone, for models that cannot be opened."""

from rewardvet.calibration.conformal import conformal_shift
from rewardvet.calibration.folds import MISS_RATE, Fold
from rewardvet.calibration.regression import fit_mean, fit_quantile, place_knots
from rewardvet.calibration.targets import Points
from rewardvet.rewards.curves import QUANTILES, Curve, QuantileCurves


def fit_curves(points: Points, fold: Fold) -> QuantileCurves:
    """Only the lower quantile must stay clear of the problems that correct it."""
    train, fit, held = (points[points.within(g)] for g in (fold.train, fold.fit, fold.conformal))
    low, middle, high = QUANTILES
    knots = place_knots(train.scores, train.problems)
    lower = fit_quantile(fit.scores, fit.targets, place_knots(fit.scores, fit.problems), low)
    return QuantileCurves(
        mean=fit_mean(train.scores, train.targets, knots),
        lower=lower,
        median=fit_quantile(train.scores, train.targets, knots, middle),
        upper=fit_quantile(train.scores, train.targets, knots, high),
        shift=conformal_shift(lower(held.scores), held.targets, list(held.groups), MISS_RATE),
    )


def fit_correct(outcomes: Points) -> Curve:
    """From a finished response's score to the chance that it is right."""
    return fit_mean(
        outcomes.scores, outcomes.targets, place_knots(outcomes.scores, outcomes.problems)
    )
