"""Best-of-N with a live policy, which draws only as far as the rule says."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rewardvet.calibration.sampler import Request, Sampler
from rewardvet.calibration.targets import check_scored
from rewardvet.chain import Chain
from rewardvet.domains.grading import grade_chains
from rewardvet.reward import Reward, Score
from rewardvet.rewards.calibrations import Calibration, scale_of
from rewardvet.rewards.scoring import score_chains
from rewardvet.rewards.wrappers.calibration import Calibrated
from rewardvet.solving.adaptive import Adaptive, Choice, bare_bounds, describe_rules
from rewardvet.solving.comparison import Run, compare_best_of_n, compare_drawn, count_samples
from rewardvet.solving.pools import Pool, pick_row
from rewardvet.solving.rules import Draws

# A model that can score none of this many is broken, and the policy should not be paid for more.
_SAMPLES_TO_GIVE_UP = 16


def live_best_of_n(
    sampler: Sampler,
    reward: Reward,
    calibrated: Calibrated | None,
    problems: Sequence[Chain],
    samples: int,
    choice: Choice | None,
    compare: bool,
) -> Run:
    """`reward` is the uncalibrated model, which picks. `compare` then draws all N after all."""
    stored = calibrated.calibration if calibrated else None
    live = _LivePools(
        sampler, reward, problems, bare_bounds(calibrated if choice else None, problems)
    )
    if choice:
        live.draw_adaptively(samples, stored, choice)
    else:
        live.fill(samples)
    drawn = live.pools()
    rules = [Adaptive.of(stored or live.at_face_value(), choice)] if choice else None
    if rules and not compare:
        figures = compare_drawn(drawn, samples)
    else:
        live.fill(samples)
        draws = [Draws(pool, pool.as_drawn()) for pool in live.pools()]
        figures = compare_best_of_n(draws, rules and rules * len(draws))
    chains, scores = live.everything()
    check_scored(reward, scores)
    values: dict[str, Any] = {"samples": samples, **count_samples(chains, scores), **figures}
    if rules and choice:
        seen = sum(map(stored.has_seen, problems)) if stored else 0
        values["adaptive"] = describe_rules(rules, choice, "folder" if stored else None, seen)
    return Run(values, [pick_row(pool, len(pool.chains)) for pool in drawn], chains)


class _LivePools:
    """Samples that are drawn and scored only when asked for, all problems in one batch."""

    def __init__(
        self,
        sampler: Sampler,
        reward: Reward,
        problems: Sequence[Chain],
        bare_bounds: Sequence[float | None],
    ) -> None:
        self._sampler, self._reward = sampler, reward
        self._problems, self._bare_bounds = problems, bare_bounds
        self._asked = [0] * len(problems)
        self._drawn: list[list[tuple[Chain, Score]]] = [[] for _ in problems]
        self._pools: list[Pool | None] = [None] * len(problems)

    def pools(self) -> list[Pool]:
        """A problem for which every generation failed has no pool."""
        return [pool for pool in self._pools if pool is not None]

    def everything(self) -> tuple[list[Chain], list[Score]]:
        pairs = [pair for drawn in self._drawn for pair in drawn]
        return [chain for chain, _ in pairs], [score for _, score in pairs]

    def at_face_value(self) -> Calibration:
        scores = np.concatenate([pool.scores for pool in self.pools()])
        return Calibration(scale=scale_of(self._reward.info, scores))

    def fill(self, samples: int) -> None:
        self._draw([samples - asked for asked in self._asked])

    def draw_adaptively(
        self, samples: int, calibration: Calibration | None, choice: Choice
    ) -> None:
        self._draw([1] * len(self._problems))
        while True:
            adaptive = Adaptive.of(calibration or self.at_face_value(), choice)
            wanted = [
                asked < samples and min(samples - asked, adaptive.more_wanted(pool) if pool else 1)
                for asked, pool in zip(self._asked, self._pools, strict=True)
            ]
            if not any(wanted):
                return
            self._draw(wanted)

    def _draw(self, counts: Sequence[int]) -> None:
        owners = [i for i, count in enumerate(counts) for _ in range(count)]
        requests = []
        for i in owners:
            requests.append(Request(self._problems[i], str(self._asked[i])))
            self._asked[i] += 1
        completions = self._sampler.draw(requests, "Sampling")
        done = [n for n, completion in enumerate(completions) if completion.error is None]
        chains = grade_chains([self._sampler.chain(requests[n], completions[n]) for n in done])
        for n, chain, score in zip(done, chains, score_chains(self._reward, chains), strict=True):
            self._drawn[owners[n]].append((chain, score))
        if sum(map(len, self._drawn)) >= _SAMPLES_TO_GIVE_UP:
            check_scored(self._reward, self.everything()[1])
        for i in {owners[n] for n in done}:
            drawn, scores = zip(*self._drawn[i], strict=True)
            self._pools[i] = Pool.of(drawn, scores, self._bare_bounds[i])
