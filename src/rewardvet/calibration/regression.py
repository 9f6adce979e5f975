"""Monotone regression of success rates on a model's scores: the mean, and any quantile."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import linprog, nnls

from rewardvet.errors import RunError
from rewardvet.rewards.curves import Curve, Floats

_MOST_KNOTS = 17
_PROBLEMS_PER_KNOT = 8


def place_knots(scores: ArrayLike, problems: int) -> Floats:
    """Knots at even quantiles of the distinct scores, since PRM scores pile up at 1."""
    count = min(_MOST_KNOTS, 2 + problems // _PROBLEMS_PER_KNOT)
    distinct = np.unique(np.asarray(scores, dtype=float))
    return np.unique(np.quantile(distinct, np.linspace(0, 1, count), method="nearest"))


def fit_mean(scores: ArrayLike, targets: ArrayLike, knots: Floats) -> Curve:
    """The rising curve with the least squared error."""
    rises, _ = nnls(_ramps(scores, knots), np.asarray(targets, dtype=float))
    return _curve(knots, rises)


def fit_quantile(scores: ArrayLike, targets: ArrayLike, knots: Floats, level: float) -> Curve:
    """The rising curve with the least quantile loss at `level`."""
    ramps = _ramps(scores, knots)
    # The dual has one constraint a knot, where the primal has one a point. Its multipliers are
    # the curve's rises.
    solved = linprog(
        -np.asarray(targets, dtype=float),
        A_ub=ramps.T,
        b_ub=np.zeros(len(knots)),
        bounds=(level - 1, level),
        options={"presolve": False},
    )
    if not solved.success:
        raise RunError(f"quantile regression at level {level} failed: {solved.message}")
    return _curve(knots, np.maximum(-solved.ineqlin.marginals, 0.0))


def _ramps(scores: ArrayLike, knots: Floats) -> Floats:
    """A constant, then one column for each segment, going from 0 to 1 across it."""
    points = np.asarray(scores, dtype=float)[:, None]
    inside = np.clip(points, knots[:-1], knots[1:])
    return np.hstack([np.ones_like(points), (inside - knots[:-1]) / np.diff(knots)])


def _curve(knots: Floats, rises: Floats) -> Curve:
    return Curve(scores=knots.tolist(), values=np.clip(np.cumsum(rises), 0, 1).tolist())
