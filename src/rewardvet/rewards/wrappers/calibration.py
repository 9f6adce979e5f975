"""A reward whose outputs are one policy's chances of success."""

import dataclasses
import hashlib
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from rewardvet.chain import Chain
from rewardvet.errors import InputError
from rewardvet.progress import log
from rewardvet.reward import (
    AGGREGATIONS,
    Reward,
    RewardInfo,
    Score,
    step_score,
    unscored,
    whole_score,
)
from rewardvet.rewards.calibrations import (
    ADAPTER_FOLDER,
    CALIBRATION_FILE,
    HEAD_FILE,
    Calibration,
    read_calibration,
)
from rewardvet.rewards.curves import Floats, Forecast, Stored
from rewardvet.rewards.identity import Reads, reading
from rewardvet.rewards.layers import Layer, core
from rewardvet.rewards.wrappers import WrapperContext
from rewardvet.rewards.wrappers.guards import term_channels

if TYPE_CHECKING:
    from rewardvet.rewards.quantile_head import HeadReader

# A fitted curve has level stretches. This much of the raw score keeps best-of-N's order on them.
_TIE_BREAK = 1e-4


class _Config(Stored):
    """`files` is the folder of the calibration's files, relative to model.toml."""

    files: str = "."


def wrap(reward: Reward, config: Mapping[str, Any], context: WrapperContext) -> Reward:
    folder = context.folder / _Config.model_validate(config).files
    calibration = read_calibration(folder / CALIBRATION_FILE)
    if calibration.aggregate not in (None, reward.info.aggregate):
        raise InputError(
            f"{context.folder} was calibrated with --aggregate {calibration.aggregate}. Leave out"
            f" --aggregate, or calibrate again with {reward.info.aggregate}."
        )
    return Calibrated(reward, calibration, folder)


def find_calibrated(reward: Reward) -> "Calibrated | None":
    """The calibration, if nothing around it changes the scores."""
    found = core(reward)
    return found if isinstance(found, Calibrated) else None


def prefix_scores(score: Score, aggregate: str | None) -> list[float]:
    """The score that each prefix would get. A whole-response model gives only the last."""
    if score.step_scores and aggregate:
        steps = score.step_scores
        return [AGGREGATIONS[aggregate](steps[:end]) for end in range(1, len(steps) + 1)]
    return [] if score.score is None else [score.score]


class Calibrated(Layer):
    """Scores are chances, with the quantiles in the channels `lower`, `median` and `upper`.

    Fitted on Monte Carlo values, a step's score is the success rate after it, and a response's
    score is the chance that it is right. Fitted on siblings alone, the score is the problem's
    success rate, given this response, and the chance that it is right is the channel `correct`.
    Either way responses keep their order.
    """

    def __init__(self, inner: Reward, calibration: Calibration, folder: Path) -> None:
        self.inner, self.calibration, self.folder = inner, calibration, folder
        head = calibration.head
        self.reads_bare = head is not None and head.bare is not None
        self._head_reads_prefixes = head is not None and head.prefix is not None
        self.reads_prefixes = self._head_reads_prefixes or calibration.prefix is not None
        self._warned = False
        by_step = self._head_reads_prefixes or (self.reads_prefixes and calibration.aggregate)
        self._info = dataclasses.replace(
            inner.info,
            fingerprint=inner.info.fingerprint and f"{inner.info.fingerprint}/{self._digest()}",
            aggregate="last" if by_step else None,
            threshold=None,
            score_range=(0.0, 1.0),
            format=None,
            policy=calibration.policy,
        )

    @property
    def info(self) -> RewardInfo:
        return self._info

    @property
    def reads(self) -> Reads:
        return reading("problem", "meta")

    @property
    def inside(self) -> Sequence[Reward]:
        return (self.inner,)

    def score(self, chains: Sequence[Chain]) -> list[Score]:
        for chain in chains:
            self.check_policy(chain.meta.get("policy"), chain.meta.get("sampling"))
        raw = self.inner.score(chains)
        forecasts = self.forecast(chains, raw)
        return [self._score(*each) for each in zip(chains, raw, forecasts, strict=True)]

    def check_policy(self, policy: str | None, sampling: Mapping[str, Any] | None) -> None:
        if not self._warned and (warning := self.calibration.mismatch(policy, sampling)):
            self._warned = True
            log.warning("%s", warning)

    def forecast(self, chains: Sequence[Chain], raw: Sequence[Score]) -> list[Forecast | None]:
        """For each chain, the success rate after each step, or one for the whole chain."""
        found: dict[int, Forecast | None] = {}
        if self._head_reads_prefixes:
            scored = [i for i, score in enumerate(raw) if chains[i].steps and not score.unscored]
            found = dict(zip(scored, self._head.read([chains[i] for i in scored]), strict=True))
        elif self.calibration.prefix:
            for i, score in enumerate(raw):
                if not score.unscored:
                    aggregate = self.calibration.aggregate
                    found[i] = self.calibration.prefix(prefix_scores(score, aggregate))
        elif self.calibration.pilot:
            pilot = self.calibration.pilot
            found = {i: pilot([s.score]) for i, s in enumerate(raw) if s.score is not None}
        return [found.get(i) for i in range(len(chains))]

    def forecast_bare(self, problems: Sequence[Chain]) -> list[Forecast | None]:
        """Each problem's success rate before any sample. Only a quantile head can give it."""
        if not self.reads_bare:
            return [None] * len(problems)
        return self._head.read([Chain(each.id, each.problem, ()) for each in problems])

    def _score(self, chain: Chain, raw: Score, forecast: Forecast | None) -> Score:
        if raw.score is None or forecast is None:
            return unscored(raw.unscored or "no steps: the response is empty")
        values, channels = forecast.estimate.copy(), forecast.channels()
        correct = self.calibration.correct
        if correct and self.reads_prefixes:
            values[-1] = _keep_order(correct(raw.score), raw.score)
        elif not self._head_reads_prefixes:
            values[-1] = _keep_order(values[-1], raw.score)
        if self.info.aggregate and len(values) == len(chain.steps):
            return step_score(chain, values.tolist(), "last", {**raw.channels, **channels})
        if correct:
            channels["correct"] = (float(correct(raw.score)),)
        return whole_score(values[-1], term_channels(raw, self.info) | channels)

    @cached_property
    def _head(self) -> "HeadReader":
        from rewardvet.rewards.quantile_head import HeadReader

        assert self.calibration.head is not None
        return HeadReader(self.inner, self.folder, self.calibration.head)

    def _digest(self) -> str:
        paths = [self.folder / CALIBRATION_FILE]
        if head := self.calibration.head:
            paths.append(self.folder / HEAD_FILE)
            if head.lora:
                paths.append(self.folder / ADAPTER_FOLDER / "adapter_model.safetensors")
        try:
            return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()[:32]
        except OSError as error:
            raise InputError(f"{error.filename}: {error.strerror}. Run calibrate again.") from error


def _keep_order(chance: Floats, raw: float) -> float:
    return float((1 - _TIE_BREAK) * chance + _TIE_BREAK * (0.5 + np.arctan(raw) / np.pi))
