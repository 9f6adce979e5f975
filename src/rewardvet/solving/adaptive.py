"""A stopping rule for best-of-N, with its calibration and its thresholds."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from rewardvet.chain import Chain
from rewardvet.rewards.calibrations import Calibration
from rewardvet.rewards.wrappers.calibration import Calibrated
from rewardvet.solving.budget import DEFAULT_CONFIDENCE
from rewardvet.solving.pools import Pool
from rewardvet.solving.rules import Beliefs, Draws, Rule
from rewardvet.solving.stopping import Floats, log_odds


@dataclass(frozen=True, slots=True)
class Choice:
    """What the user asked for. None leaves the rule, or its threshold, to the calibration."""

    rule: Rule | None = None
    confidence: float | None = None


@dataclass(frozen=True, slots=True)
class Adaptive:
    """A stopping rule, ready to apply."""

    calibration: Calibration
    rule: Rule
    confidence: float
    evidence: float
    raw_evidence: float

    @staticmethod
    def of(calibration: Calibration, choice: Choice) -> "Adaptive":
        tuned = calibration.stopping
        confidence = choice.confidence or DEFAULT_CONFIDENCE
        rule = choice.rule or (tuned.rule if tuned else "agreement")
        if tuned and choice.confidence is None:
            return Adaptive(calibration, rule, confidence, tuned.evidence, tuned.raw_evidence)
        return Adaptive(calibration, rule, confidence, log_odds(confidence), log_odds(confidence))

    def outcome(self, draws: Draws, rule: Rule | None = None, *, raw: bool = False) -> Floats:
        read = Beliefs.at_face_value if raw else Beliefs.calibrated
        beliefs = read(draws.pool, self.calibration)
        if (rule or self.rule) == "ias":
            return draws.ias(beliefs, [self.confidence])[0]
        return draws.agreement(beliefs, [self.raw_evidence if raw else self.evidence])[0]

    def more_wanted(self, pool: Pool) -> int:
        """How many further samples to draw before asking again."""
        draws, beliefs = Draws(pool, pool.as_drawn()), Beliefs.calibrated(pool, self.calibration)
        if self.rule == "ias":
            return max(0, int(draws.budgets(beliefs, self.confidence)[0]) - len(pool.chains))
        return int(draws.evidence(beliefs).max() < self.evidence)


def bare_bounds(calibrated: Calibrated | None, problems: Sequence[Chain]) -> list[float | None]:
    forecasts = calibrated.forecast_bare(problems) if calibrated else [None] * len(problems)
    return [float(forecast.lower[0]) if forecast else None for forecast in forecasts]


def describe_rules(
    rules: Sequence[Adaptive], choice: Choice, source: str | None, seen: int
) -> dict[str, Any]:
    """The `adaptive` entry of a result. `seen` counts the problems that the folder was fitted on.

    `source` says where the calibration came from: "folds", "folder", or None for none at all.
    """
    distinct = list({id(rule.calibration): rule for rule in rules}.values())
    first = distinct[0]
    tuned = first.calibration.stopping
    return {
        "rule": first.rule if len({rule.rule for rule in distinct}) == 1 else "mixed",
        "calibration": source,
        "fitted_on_problems": seen,
        "confidence": first.confidence,
        "tuned": bool(tuned and choice.confidence is None),
        "tuned_for_samples": tuned and tuned.samples,
        "max_loss": tuned and tuned.max_loss,
        "thresholds": [
            {"rule": r.rule, "evidence": r.evidence, "uncalibrated_evidence": r.raw_evidence}
            for r in distinct
        ],
    }
