"""Running beam search, and its rivals on the same problems."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rewardvet.calibration.sampler import Sampler
from rewardvet.calibration.targets import check_scored
from rewardvet.chain import Chain
from rewardvet.domains.grading import grade_chains
from rewardvet.errors import RunError
from rewardvet.reward import Reward
from rewardvet.rewards.wrappers.calibration import Calibrated
from rewardvet.solving.beam import Beam, BeamRule, BeamSearch, Search
from rewardvet.solving.comparison import Run, count_samples, describe, ratio
from rewardvet.solving.pools import Pool, pick_row
from rewardvet.solving.rules import ACCURACY, Draws
from rewardvet.stats.intervals import Floats

_RULES: tuple[BeamRule, ...] = ("ias-m", "ias-k")


def live_beam(
    sampler: Sampler,
    reward: Reward,
    calibrated: Calibrated | None,
    problems: Sequence[Chain],
    beam: Beam,
    rule: BeamRule,
    confidence: float,
    compare: bool,
) -> Run:
    """`compare` runs the fixed beam and both rules, calibrated and not, from the same seeds."""
    if calibrated and not calibrated.reads_prefixes:
        calibrated = None
    plans: dict[str, tuple[BeamRule, Calibrated | None]] = {"fixed": ("fixed", calibrated)}
    for other in _RULES:
        if calibrated:
            plans[other] = other, calibrated
        plans[f"{other}_uncalibrated"] = other, None
    main = rule if rule in plans else f"{rule}_uncalibrated"
    searches = {
        name: BeamSearch(sampler, reward, used, beam, chosen, confidence).run(problems)
        for name, (chosen, used) in plans.items()
        if compare or name == main
    }
    # Where every generation failed there is no answer to judge, under any method.
    kept = [i for i in range(len(problems)) if all(found[i].ended for found in searches.values())]
    if not kept:
        raise RunError(f"{sampler.name} finished no response: {dict(sampler.failures)}.")
    searches = {name: [found[i] for i in kept] for name, found in searches.items()}
    pools = {name: [_pool(search) for search in found] for name, found in searches.items()}
    scores = [score for search in searches[main] for score in search.responses()[1]]
    check_scored(reward, scores)

    chains = [chain for pool in pools[main] for chain in pool.chains]
    values = count_samples(chains, scores) | {
        "methods": _methods(searches, pools, main),
        "curves": {},
    }
    if rule != "fixed":
        seen = sum(map(calibrated.calibration.has_seen, problems)) if calibrated else 0
        values["adaptive"] = {
            "rule": rule,
            "calibration": "folder" if calibrated else None,
            "fitted_on_problems": seen,
            "confidence": confidence,
        }
    picks = [
        pick_row(pool, len(pool.chains)) | {"samples": search.samples, "tokens": search.tokens}
        for pool, search in zip(pools[main], searches[main], strict=True)
    ]
    return Run(values, picks, chains)


def _pool(search: Search) -> Pool:
    chains, scores = search.responses()
    return Pool.of(grade_chains(chains), scores)


def _methods(
    searches: dict[str, list[Search]], pools: dict[str, list[Pool]], main: str
) -> dict[str, Any]:
    outcomes = {name: _outcomes(searches[name], pools[name]) for name in searches}
    if main != "fixed":
        outcomes = {"adaptive": outcomes[main], **outcomes}
    fixed = outcomes.pop("fixed", None)
    if fixed is None:
        outcomes["majority_of_drawn"] = _outcomes(searches[main], pools[main], vote=True)
    else:
        outcomes["fixed"] = fixed
        outcomes["majority"] = _outcomes(searches["fixed"], pools["fixed"], vote=True)
    groups, graded = [p.group for p in pools[main]], [p.graded for p in pools[main]]
    methods = {name: describe(outcome, fixed, groups, graded) for name, outcome in outcomes.items()}
    if fixed is None:
        drawn, allowed = np.array([(s.samples, s.allowed) for s in searches[main]], dtype=float).T
        for figures in methods.values():
            figures["budget_share"] = ratio(drawn, allowed, groups)
    return methods


def _outcomes(searches: Sequence[Search], pools: Sequence[Pool], *, vote: bool = False) -> Floats:
    rows = []
    for search, pool in zip(searches, pools, strict=True):
        draws = Draws(pool, pool.as_drawn())
        right = (draws.majority if vote else draws.fixed)([draws.samples])[0, ACCURACY]
        rows.append((right, search.samples, search.tokens))
    return np.array(rows, dtype=float)
