"""A weighted sum or minimum of several rewards."""

import hashlib
import math
from collections.abc import Callable, Sequence

from rewardvet.chain import Chain
from rewardvet.reward import Reward, RewardInfo, Score, unscored, whole_score

_RULES: dict[str, Callable[[list[float]], float]] = {"sum": sum, "min": min}


class Combination:
    """Combines the parts' scores of the whole response. Each part's own score is a channel.

    A chain that any part cannot score is unscored: the other parts alone are another reward.
    """

    def __init__(
        self, name: str, rule: str, parts: Sequence[Reward], weights: Sequence[float]
    ) -> None:
        self.parts = tuple(parts)
        self._weights = tuple(weights)
        self._combine = _RULES[rule]
        infos = [part.info for part in parts]
        names = [info.name for info in infos]
        self._names = [
            part if names.count(part) == 1 else f"{part} ({number})"
            for number, part in enumerate(names, 1)
        ]
        fingerprints = [info.fingerprint for info in infos]
        digest = hashlib.sha256(repr((rule, self._weights, fingerprints)).encode()).hexdigest()
        splits = {info.split for info in infos} - {None}
        self.info = RewardInfo(
            name,
            kind="combination",
            fingerprint=digest if all(fingerprints) else None,
            score_range=self._range(infos),
            needs_reference=any(info.needs_reference for info in infos),
            split=splits.pop() if len(splits) == 1 else None,
            by_id=any(info.by_id for info in infos),
        )

    def score(self, chains: Sequence[Chain]) -> list[Score]:
        columns = [part.score(chains) for part in self.parts]
        return [self._total(scores) for scores in zip(*columns, strict=True)]

    def _total(self, scores: Sequence[Score]) -> Score:
        channels = {}
        terms = []
        for name, weight, score in zip(self._names, self._weights, scores, strict=True):
            if score.score is None:
                return unscored(f"{score.unscored} (in {name})")
            channels[name] = (score.score,)
            terms.append(weight * score.score)
        return whole_score(self._combine(terms), channels)

    def _range(self, infos: Sequence[RewardInfo]) -> tuple[float, float] | None:
        ends = [
            sorted(weight * end for end in info.score_range)
            for weight, info in zip(self._weights, infos, strict=True)
            if info.score_range
        ]
        if len(ends) < len(infos):
            return None
        low, high = (self._combine(list(side)) for side in zip(*ends, strict=True))
        return (low, high) if math.isfinite(high - low) else None
