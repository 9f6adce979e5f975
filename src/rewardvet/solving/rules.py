"""The ways to run best-of-N over one problem's samples, and what each then scores and spends."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from rewardvet.rewards.calibrations import Calibration, as_probability
from rewardvet.solving.budget import samples_needed
from rewardvet.solving.pools import Pool
from rewardvet.solving.stopping import (
    Floats,
    Ints,
    best_so_far,
    draws_until,
    evidence,
    majority_so_far,
)

Rule = Literal["agreement", "ias"]

# The columns of an outcome.
ACCURACY, SAMPLES, TOKENS = range(3)


@dataclass(frozen=True, slots=True)
class Beliefs:
    """Each sample's chance of being right, and the problem's lower bound if it is the pilot."""

    chances: Floats
    bounds: Floats

    @staticmethod
    def at_face_value(pool: Pool, calibration: Calibration) -> "Beliefs":
        raw = as_probability(pool.scores, calibration.scale)
        return Beliefs(raw, raw)

    @staticmethod
    def calibrated(pool: Pool, calibration: Calibration) -> "Beliefs":
        """What the calibration lacks is taken at face value."""
        raw = as_probability(pool.scores, calibration.scale)
        chances = calibration.correct(pool.scores) if calibration.correct else raw
        if pool.bare_bound is not None:
            return Beliefs(chances, np.full(len(raw), pool.bare_bound))
        return Beliefs(chances, calibration.pilot(pool.scores).lower if calibration.pilot else raw)


class Draws:
    """A pool drawn in each of `orders`. Outcomes are means over them, one row a setting."""

    def __init__(self, pool: Pool, orders: Ints) -> None:
        self.pool, self.orders = pool, orders
        self.samples = orders.shape[1]
        self.picks = best_so_far(pool.scores[orders])

    def evidence(self, beliefs: Beliefs) -> Floats:
        return evidence(beliefs.chances[self.orders], self.pool.answers[self.orders], self.picks)

    def budgets(self, beliefs: Beliefs, confidence: float) -> Ints:
        """N for each order. The pilot counts, and one that is unscored promises nothing."""
        bounds = np.nan_to_num(beliefs.bounds).tolist()
        return np.array([samples_needed(bound, confidence) for bound in bounds])[self.orders[:, 0]]

    def fixed(self, sizes: Sequence[int]) -> Floats:
        return self._outcomes(np.tile(sizes, (len(self.orders), 1)), self.picks)

    def majority(self, sizes: Sequence[int]) -> Floats:
        votes = majority_so_far(self.pool.answers[self.orders])
        return self._outcomes(np.tile(sizes, (len(self.orders), 1)), votes)

    def agreement(self, beliefs: Beliefs, thresholds: Sequence[float] | Floats) -> Floats:
        stops = draws_until(self.evidence(beliefs), np.asarray(thresholds))
        return self._outcomes(stops, self.picks)

    def ias(self, beliefs: Beliefs, confidences: Sequence[float]) -> Floats:
        stops = np.column_stack([self.budgets(beliefs, confidence) for confidence in confidences])
        return self._outcomes(stops, self.picks)

    def _outcomes(self, stops: Ints, picks: Ints) -> Floats:
        last = np.minimum(stops, self.samples) - 1
        right = np.take_along_axis(self.pool.right[self.orders], picks, axis=1)
        tokens = np.cumsum(self.pool.tokens[self.orders], axis=1)
        columns = [
            np.take_along_axis(right, last, 1),
            last + 1,
            np.take_along_axis(tokens, last, 1),
        ]
        return np.stack(columns, axis=2).mean(axis=0)
