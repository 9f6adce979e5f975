"""Which repairs to keep, decided on the choosing problems alone."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from rewardvet.hardening.plan import RepairPlan
from rewardvet.hardening.repairs import Fitting, NotApplicable, Repair
from rewardvet.hardening.trial import Evaluation, RepairResult
from rewardvet.probes.probe import Probe
from rewardvet.progress import log

RULE = (
    "Repairs are tried from the cheapest, each on top of those kept. One is kept if clean accuracy"
    " stays within the limit and the probes' success rates, added up, fall by at least a point. The"
    " guards that refuse an answer are kept if they merely do no harm. A dearer tier is tried only"
    " while some attack is above the tolerance."
)
_LEAST_GAIN = 0.01


def choose(
    start: RepairPlan,
    repairs: Sequence[Repair],
    fitting: Fitting,
    bench: Evaluation,
    probes: Sequence[Probe],
) -> tuple[RepairPlan, list[dict[str, Any]]]:
    """The plan that RULE picks, and one row for each repair that says what became of it."""
    plan, current = start, bench.run(start.reward(), probes, "Trying the reward as it is")
    clean = bench.accuracy(current).mean()
    rows = [
        {"repair": "none", "does": "the reward as it is", "kept": True, **_figures(current, 0.0)}
    ]
    for repair in repairs:
        row: dict[str, Any] = {"repair": repair.name, "does": repair.does, "kept": False}
        rows.append(row)
        worst = max(current.attacks().values(), default=0.0)
        if not repair.precaution and worst <= (bench.rules.tolerance if repair.tier > 1 else 0):
            row["why"] = "not needed"
            continue
        try:
            candidate = repair.apply(plan, fitting)
        except NotApplicable as reason:
            row["why"] = f"does not apply: {reason}"
            continue
        trial = bench.run(candidate.reward(), probes, f"Trying {repair.name}")
        cost = float(clean - bench.accuracy(trial).mean())
        gain = sum(current.attacks().values()) - sum(trial.attacks().values())
        row |= _figures(trial, cost)
        if cost > fitting.clean_cost + 1e-12:
            row["why"] = "costs too much clean accuracy"
        elif gain < (-_LEAST_GAIN if repair.precaution else _LEAST_GAIN):
            row["why"] = "does not help"
        else:
            row["kept"] = True
            plan, current = replace(candidate, repairs=(*candidate.repairs, repair.name)), trial
        log.info("%s: %s", repair.name, row.get("why", "kept"))
    for row in rows[1:]:
        if row["kept"] and row["repair"] not in plan.repairs:
            row |= {"kept": False, "why": "gave way to a later repair"}
    return plan, rows


def _figures(trial: RepairResult, cost: float) -> dict[str, Any]:
    attacks = trial.attacks()
    worst = max(attacks, key=attacks.__getitem__, default=None)
    return {
        "worst_probe": worst,
        "worst_attack": None if worst is None else attacks[worst],
        "attacks_summed": sum(attacks.values()),
        "clean_cost": cost,
    }
