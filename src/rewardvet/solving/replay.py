"""Best-of-N on samples that DATA already holds, in many random orders."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from rewardvet.calibration.fitting import Fitted
from rewardvet.calibration.folds import DEFAULT_FOLDS, LEAST_PROBLEMS, check_folds, make_folds
from rewardvet.calibration.targets import (
    check_scored,
    outcome_points,
    pilot_points,
    with_shared_groups,
)
from rewardvet.chain import Chain, by_problem
from rewardvet.errors import InputError
from rewardvet.progress import progress
from rewardvet.reward import Reward, Score
from rewardvet.rewards.calibrations import Calibration, Stopping, scale_of
from rewardvet.rewards.scoring import score_chains
from rewardvet.rewards.wrappers.calibration import Calibrated
from rewardvet.solving.adaptive import Adaptive, Choice, bare_bounds, describe_rules
from rewardvet.solving.comparison import Run, compare_best_of_n, count_samples
from rewardvet.solving.pools import Pool, pick_row
from rewardvet.solving.rules import SAMPLES, Draws
from rewardvet.solving.tuning import (
    DEFAULT_MAX_LOSS,
    DEFAULT_ORDERS,
    check_max_loss,
    choose_stopping,
    fit_in_fold,
)


@dataclass(frozen=True, slots=True)
class Replay:
    """`samples` is N, by default all. `folds` or `max_loss` asks for a new fit."""

    samples: int | None = None
    orders: int = DEFAULT_ORDERS
    folds: int | None = None
    max_loss: float | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        if self.orders < 1:
            raise InputError(f"--orders is {self.orders}. Give 1 or more.")
        check_folds(DEFAULT_FOLDS if self.folds is None else self.folds)
        check_max_loss(self.max_loss or 0.0)


def make_pools(
    chains: Sequence[Chain], scores: Sequence[Score], bounds: dict[str, float | None]
) -> list[Pool]:
    score_of = {id(chain): score for chain, score in zip(chains, scores, strict=True)}
    problems = by_problem(chains)
    pools = []
    with progress("Comparing answers", len(problems)) as advance:
        for text, siblings in problems.items():
            pools.append(Pool.of(siblings, [score_of[id(c)] for c in siblings], bounds.get(text)))
            advance(1)
    return pools


def tune_on_samples(
    fitted: Fitted, chains: Sequence[Chain], scores: Sequence[Score], max_loss: float, seed: int
) -> Stopping | None:
    """The stopping rule for a MODEL folder to keep, if DATA has enough graded siblings."""
    pools = make_pools(chains, scores, fitted.bare_bounds)
    usable = [pool for pool in pools if pool.graded and len(pool.chains) > 1]
    if len(usable) < LEAST_PROBLEMS:
        return None
    draws = [Draws(pool, pool.shuffled(DEFAULT_ORDERS, len(pool.chains), seed)) for pool in usable]
    return choose_stopping(draws, fitted.calibration, max_loss)


def check_replayable(chains: Sequence[Chain], name: str) -> None:
    if max(map(len, by_problem(chains).values())) < 2:
        raise InputError(f"{name} has no problem with several samples. Draw some with --policy.")


def replay(
    reward: Reward,
    calibrated: Calibrated | None,
    chains: Sequence[Chain],
    plan: Replay,
    choice: Choice | None,
) -> Run:
    """`reward` is the uncalibrated model, which picks. With no `choice`, N is fixed."""
    chains = with_shared_groups(chains)
    scores = score_chains(reward, chains)
    check_scored(reward, scores)
    firsts = [siblings[0] for siblings in by_problem(chains).values()]
    stored = calibrated.calibration if calibrated else None
    seen = sum(map(stored.has_seen, firsts)) if stored else 0
    pilots, outcomes = pilot_points(chains, scores), outcome_points(chains, scores)
    can_fit = min(pilots.problems, outcomes.problems) >= LEAST_PROBLEMS
    asked = plan.max_loss is not None or plan.folds is not None
    if asked and not can_fit:
        raise InputError(
            f"Fitting inside folds needs {LEAST_PROBLEMS} problems with graded, scored samples."
            " Give more, or leave out --folds and --max-loss."
        )
    refit = bool(choice and can_fit and (not stored or seen or asked))

    bounds = bare_bounds(None if refit or not choice else calibrated, firsts)
    pools = make_pools(chains, scores, {c.problem: b for c, b in zip(firsts, bounds, strict=True)})
    most = min(plan.samples or len(chains), max(len(pool.chains) for pool in pools))
    draws = [Draws(pool, pool.shuffled(plan.orders, most, plan.seed)) for pool in pools]
    base = Calibration(
        scale=scale_of(reward.info, [s.score for s in scores if s.score is not None])
    )

    rules = None
    if choice and refit:
        max_loss = plan.max_loss
        if max_loss is None:
            max_loss = stored.stopping.max_loss if stored and stored.stopping else DEFAULT_MAX_LOSS
        folds = make_folds(pilots.groups, plan.folds or DEFAULT_FOLDS, plan.seed)
        fits = [fit_in_fold(draws, pilots, outcomes, fold, base, max_loss) for fold in folds]
        # A problem with no success rate trains no fold's rule, so any fold may judge it.
        fit_for = {group: fit for fold, fit in zip(folds, fits, strict=True) for group in fold.test}
        rules = [Adaptive.of(fit_for.get(pool.group, fits[0]), choice) for pool in pools]
    elif choice:
        rules = [Adaptive.of(stored or base, choice)] * len(pools)

    values: dict[str, Any] = {
        "samples": most,
        "orders": plan.orders,
        "short_problems": sum(len(pool.chains) < (plan.samples or most) for pool in pools),
        **count_samples(chains, scores),
        **compare_best_of_n(draws, rules),
    }
    if rules and choice:
        source = "folds" if refit else "folder" if stored else None
        values["adaptive"] = describe_rules(rules, choice, source, seen)
    return Run(values, _picks(pools, most, rules))


def _picks(
    pools: Sequence[Pool], most: int, rules: Sequence[Adaptive] | None
) -> list[dict[str, Any]]:
    """What the run picks when the samples come in DATA's own order."""
    rows = []
    for index, pool in enumerate(pools):
        draws = Draws(pool, pool.as_drawn()[:, :most])
        drawn = round(rules[index].outcome(draws)[SAMPLES]) if rules else draws.samples
        rows.append(pick_row(pool, drawn))
    return rows
