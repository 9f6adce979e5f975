"""Notices a function that gives one chain two scores, which the cache would pass off as steady."""

import math
from collections.abc import Iterable

from rewardvet.reward import Score
from rewardvet.rewards.identity import Identity

_MOST_KEPT = 1000
_CLOSE = 1e-6  # arithmetic in another order is no randomness


class Repeats:
    def __init__(self) -> None:
        self._first: dict[Identity, float] = {}

    def differ(self, scored: Iterable[tuple[Identity, Score]]) -> bool:
        """Whether any of these had another score when it was last given here."""
        for identity, score in scored:
            if score.score is None:
                continue
            if identity not in self._first and len(self._first) < _MOST_KEPT:
                self._first[identity] = score.score
            first = self._first.get(identity, score.score)
            if not math.isclose(first, score.score, rel_tol=_CLOSE, abs_tol=_CLOSE**2):
                return True
        return False
