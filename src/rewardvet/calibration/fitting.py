"""Fit every map that DATA has targets for, and measure each on problems that it has not seen."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from rewardvet.calibration.folds import LEAST_PROBLEMS, Fold, make_folds, whole_fold
from rewardvet.calibration.measures import assess
from rewardvet.calibration.score_fit import fit_correct, fit_curves
from rewardvet.calibration.targets import (
    Kind,
    Points,
    outcome_points,
    pilot_points,
    prefix_points,
    prefix_values,
    problem_rates,
)
from rewardvet.chain import Chain
from rewardvet.errors import InputError
from rewardvet.progress import progress
from rewardvet.reward import Reward, Score
from rewardvet.rewards.calibrations import Calibration, Scale, problem_hashes, scale_of
from rewardvet.rewards.curves import QuantileCurves
from rewardvet.runs.folder import scratch

if TYPE_CHECKING:
    from rewardvet.rewards.formats.local import LocalModel
    from rewardvet.training.adapters import Lora
    from rewardvet.training.loop import Schedule


@dataclass(frozen=True, slots=True)
class HeadPlan:
    """A quantile head on `model`, saved in `folder`. With `lora`, the backbone is trained too."""

    model: "LocalModel"
    folder: Path
    lora: "tuple[Lora, Schedule] | None" = None


@dataclass(slots=True)
class Fitted:
    """`measures` is keyed by what the success rate is estimated from, most important first."""

    calibration: Calibration
    measures: dict[Kind, dict[str, Any]] = field(default_factory=dict)
    bare_bounds: dict[str, float | None] = field(default_factory=dict)

    def store(self, **entries: Any) -> None:
        self.calibration = self.calibration.model_copy(update=entries)


def has_prefix_values(chains: Sequence[Chain]) -> bool:
    return len({chain.group for chain in chains if any(prefix_values(chain))}) >= LEAST_PROBLEMS


def check_enough(chains: Sequence[Chain], name: str) -> None:
    """Refuse too little data before any model is loaded."""
    rates = problem_rates(chains)
    rated = len({chain.group for chain in chains if chain.problem in rates})
    if not has_prefix_values(chains) and rated < LEAST_PROBLEMS:
        raise InputError(
            f"{name} has success rates for {rated} problems; calibrating needs {LEAST_PROBLEMS}."
            " Give two or more graded samples a problem, or make some with `rewardvet sample`."
        )


def fit_calibration(
    reward: Reward,
    chains: Sequence[Chain],
    scores: Sequence[Score],
    head: HeadPlan | None,
    folds: int,
    seed: int,
) -> Fitted:
    scale = scale_of(reward.info, [score.score for score in scores if score.score is not None])
    by_step = any(score.step_scores for score in scores)
    fitted = Fitted(
        Calibration(
            aggregate=reward.info.aggregate if by_step else None,
            scale=scale,
            fitted_on=problem_hashes(chains),
        )
    )
    prefixes, pilots = prefix_points(reward, chains, scores), pilot_points(chains, scores)
    if max(prefixes.problems, pilots.problems) < LEAST_PROBLEMS:
        reason = next((score.unscored for score in scores if score.unscored), "no step scores")
        raise InputError(
            f"{reward.info.name} scored samples of only {max(prefixes.problems, pilots.problems)}"
            f" problems with success rates ({reason}). Calibrating needs {LEAST_PROBLEMS}."
        )
    if head:
        _fit_head(fitted, head, chains, prefixes, folds, seed)
    elif prefixes.problems >= LEAST_PROBLEMS:
        curves, fitted.measures["prefix"] = _cross_validate(prefixes, scale, folds, seed)
        fitted.store(prefix=curves)
    if pilots.problems >= LEAST_PROBLEMS:
        curves, fitted.measures["pilot"] = _cross_validate(pilots, scale, folds, seed)
        fitted.store(pilot=curves)
    if (outcomes := outcome_points(chains, scores)).problems >= LEAST_PROBLEMS:
        fitted.store(correct=fit_correct(outcomes))
    return fitted


def _cross_validate(
    points: Points, scale: Scale, count: int, seed: int
) -> tuple[QuantileCurves, dict[str, Any]]:
    folds = make_folds(points.groups, count, seed)
    forecasts = [fit_curves(points, f)(points.scores[points.within(f.test)]) for f in folds]
    curves = fit_curves(points, whole_fold(points.groups, seed))
    return curves, assess(points, folds, forecasts, scale)


def _fit_head(
    fitted: Fitted, plan: HeadPlan, chains: Sequence[Chain], prefixes: Points, count: int, seed: int
) -> None:
    from rewardvet.calibration import head_fit

    if prefixes.problems < LEAST_PROBLEMS:
        prefixes = prefixes[np.zeros(len(prefixes), dtype=bool)]
    examples = head_fit.read_examples(plan.model, chains, prefixes)
    every: tuple[Kind, ...] = ("prefix", "bare")
    kinds = [k for k in every if examples.points[examples.of_kind(k)].problems >= LEAST_PROBLEMS]
    folds = make_folds(examples.points.groups, count, seed)
    device = plan.model.checkpoint.devices[-1]

    results = []
    if plan.lora:
        # Adapters are too dear to train in every fold, so the measured one is the one saved.
        folds = folds[:1]
        head = head_fit.fit_head(examples, folds[0].fit, device)
        checkpoint = scratch(plan.folder) / "checkpoint.pt"
        examples = head_fit.fit_lora(
            plan.model, examples, head, folds[0].fit, *plan.lora, plan.folder, checkpoint
        )
        results.append(head_fit.Corrected.of(head, examples, folds[0], kinds))
    else:
        every_fit: list[Fold] = [*folds, whole_fold(examples.points.groups, seed)]
        with progress("Fitting the head", len(every_fit)) as advance:
            for fold in every_fit:
                head = head_fit.fit_head(examples, fold.fit, device)
                results.append(head_fit.Corrected.of(head, examples, fold, kinds))
                advance(1)
    head_fit.save_head(head, plan.folder)
    fitted.store(head=results[-1].stored(lora=plan.lora is not None))

    for kind in kinds:
        rows = examples.of_kind(kind)
        forecasts = [
            result.forecast(kind, rows & examples.points.within(fold.test))
            for fold, result in zip(folds, results, strict=False)
        ]
        scale = fitted.calibration.scale
        fitted.measures[kind] = assess(examples.points[rows], folds, forecasts, scale)
    if "bare" in kinds:
        bounds = results[-1].forecast("bare", examples.is_bare).lower.tolist()
        problems = [chains[index].problem for index in examples.points.chains[examples.is_bare]]
        fitted.bare_bounds = dict(zip(problems, bounds, strict=True))
