"""What a calibrated MODEL folder stores, in calibration.json."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike
from pydantic import FiniteFloat, ValidationError

from rewardvet.chain import Chain
from rewardvet.errors import InputError
from rewardvet.reward import RewardInfo
from rewardvet.rewards.curves import Curve, Floats, QuantileCurves, Stored
from rewardvet.rewards.description import first_fault
from rewardvet.runs.files import read_versioned
from rewardvet.stats.splits import stable_hash

FORMAT_VERSION = 1
CALIBRATION_FILE = "calibration.json"
HEAD_FILE = "quantile_head.safetensors"
ADAPTER_FOLDER = "quantile_adapter"

Scale = tuple[float, float] | None


class HeadShifts(Stored):
    """The conformal corrections of a quantile head. None where it was not fitted."""

    bare: FiniteFloat | None
    prefix: FiniteFloat | None
    lora: bool = False


class Stopping(Stored):
    """The cheapest rule that lost at most `max_loss` against best-of-`samples`.

    `evidence` holds the log-odds at which the agreement rule stops, and `raw_evidence` the same
    for uncalibrated scores.
    """

    rule: Literal["agreement", "ias"]
    evidence: FiniteFloat
    raw_evidence: FiniteFloat
    samples: int
    max_loss: float


class Calibration(Stored):
    """Maps from a model's outputs to one policy's chances. Each is None where DATA had no targets.

    `pilot` gives a problem's success rate from the score of one response. `prefix` gives the
    success rate after a prefix, from its score. `correct` gives the chance that a finished response
    is right. `fitted_on` holds hashes of the problems and groups that were used.
    """

    format_version: int = FORMAT_VERSION
    policy: str | None = None
    sampling: dict[str, Any] | None = None
    aggregate: str | None = None
    scale: Scale = (0.0, 1.0)
    pilot: QuantileCurves | None = None
    prefix: QuantileCurves | None = None
    correct: Curve | None = None
    head: HeadShifts | None = None
    stopping: Stopping | None = None
    fitted_on: frozenset[str] = frozenset()

    def has_seen(self, chain: Chain) -> bool:
        return not self.fitted_on.isdisjoint(problem_hashes([chain]))

    def mismatch(self, policy: str | None, sampling: Mapping[str, Any] | None) -> str | None:
        """A warning, if these are not the policy and settings that the calibration is for."""
        consequence = "Its success rates and its lower bound may not hold: calibrate again."
        if policy and self.policy and policy != self.policy:
            return f"This model was calibrated for {self.policy}, not {policy}. {consequence}"
        if isinstance(sampling, Mapping) and self.sampling:
            changed = [key for key, value in self.sampling.items() if sampling.get(key) != value]
            if changed:
                return f"This model was calibrated with another {', '.join(changed)}. {consequence}"
        return None

    def to_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json") | {"fitted_on": sorted(self.fitted_on)}


def read_calibration(path: Path) -> Calibration:
    try:
        calibration = Calibration.model_validate(read_versioned(path, newest=FORMAT_VERSION))
    except ValidationError as error:
        raise InputError(f"{path}: {first_fault(error)}. Run calibrate again.") from error
    if not (calibration.pilot or calibration.prefix or calibration.head):
        raise InputError(f"{path} holds no calibration. Run calibrate again.")
    return calibration


def problem_hashes(chains: Iterable[Chain]) -> frozenset[str]:
    texts = {text for chain in chains for text in (chain.problem, chain.group)}
    return frozenset(f"{stable_hash(' '.join(text.split())):016x}" for text in texts)


def scale_of(info: RewardInfo, scores: ArrayLike) -> Scale:
    """The scores that stand for 0 and 1 before calibration. None means that they are logits."""
    points = np.asarray(scores, dtype=float)
    if info.score_range:
        return info.score_range
    return None if ((points < 0) | (points > 1)).any() else (0.0, 1.0)


def as_probability(scores: ArrayLike, scale: Scale) -> Floats:
    """Uncalibrated scores, taken at face value."""
    points = np.asarray(scores, dtype=float)
    if scale is None:
        return (1 + np.tanh(points / 2)) / 2
    return np.clip((points - scale[0]) / (scale[1] - scale[0]), 0.0, 1.0)
