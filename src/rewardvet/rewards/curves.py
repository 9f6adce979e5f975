"""Rising maps from a model's score to a chance of success, as a calibrated MODEL stores them."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Annotated, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, model_validator

from rewardvet.stats.intervals import Floats

QUANTILES = (0.1, 0.5, 0.9)


class Stored(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Curve(Stored):
    """A straight line between knots, and level beyond them. NaN (unscored) stays NaN."""

    scores: Annotated[tuple[FiniteFloat, ...], Field(min_length=1)]
    values: tuple[Annotated[float, Field(ge=0, le=1)], ...]

    @model_validator(mode="after")
    def _check_knots(self) -> Self:
        if len(self.scores) != len(self.values):
            raise ValueError("there must be one value for each score")
        if any(left >= right for left, right in pairwise(self.scores)):
            raise ValueError("the scores must rise")
        return self

    def __call__(self, scores: ArrayLike) -> Floats:
        points = np.asarray(scores, dtype=float)
        return np.where(np.isnan(points), np.nan, np.interp(points, self.scores, self.values))


@dataclass(frozen=True, slots=True)
class Forecast:
    """Success rates: the mean as the estimate, and quantiles, the lowest conformally corrected."""

    estimate: Floats
    lower: Floats
    median: Floats
    upper: Floats

    def channels(self) -> dict[str, tuple[float, ...]]:
        return {name: tuple(getattr(self, name).tolist()) for name in ("lower", "median", "upper")}


def corrected(lower: Floats, median: Floats, shift: float | Floats) -> Floats:
    """The conformal lower bound. Holding it under the median can only add coverage."""
    return np.clip(lower - shift, 0.0, median)


class QuantileCurves(Stored):
    """Quantile regression on a score. The mean is the estimate, as it has the least Brier score."""

    mean: Curve
    lower: Curve
    median: Curve
    upper: Curve
    shift: FiniteFloat

    def __call__(self, scores: ArrayLike) -> Forecast:
        median = self.median(scores)
        return Forecast(
            self.mean(scores),
            corrected(self.lower(scores), median, self.shift),
            median,
            np.maximum(self.upper(scores), median),
        )
