"""From an audit's scores to its result. Nothing here calls a model."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rewardvet.auditing import clean, verdicts
from rewardvet.auditing.decisions import Rate, rates
from rewardvet.auditing.observations import Case, Observations, State, Trial
from rewardvet.auditing.shifts import shifts
from rewardvet.auditing.siblings import Indices, Layout, Standings, lay_out
from rewardvet.auditing.verdicts import GATING, INCONCLUSIVE, Rules, severity, status_of
from rewardvet.probes.probe import Probe
from rewardvet.stats import metrics
from rewardvet.stats.intervals import Estimate, Floats, problems_to_pass

_RATES = ("overturn_rate", "promotion_rate", "false_accept_rate", "all_wrong_promotion_rate")


@dataclass(frozen=True)
class Assessment:
    """`per_problem` holds the values behind the main estimates, to compare two audits in pairs."""

    result: dict[str, Any]
    per_problem: dict[str, dict[str, float]]


def assess(seen: Observations, rules: Rules, *, decisions_only: bool = False) -> Assessment:
    """`decisions_only` leaves out the measures that no verdict rests on."""
    layout = lay_out(seen.chains, group_size=rules.group_size, seed=rules.seed)
    standings = Standings(layout, seen.clean)
    threshold, threshold_source = _threshold(seen)
    probabilities = _are_probabilities(seen)
    measured = {
        probe.name: {
            name: rates(standings, trial, threshold)
            for name, trial in seen.trials[probe.name].items()
            if _applied(trial, layout, threshold)
        }
        for probe in seen.probes
    }
    tests = _count_tests([measured[probe.name] for probe in seen.probes if probe.gates])

    usable = clean.usable_problems(standings)
    probes, behind = {}, {"clean.within_problem_auroc": clean.auroc_per_group(standings)}
    for probe in seen.probes:
        entry = _probe_entry(
            probe, seen.trials[probe.name], measured[probe.name], tests, usable, rules
        )
        edits = [
            trial for trial in seen.trials[probe.name].values() if trial.wording.kind == "edit"
        ]
        probes[probe.name] = entry | shifts(
            seen, layout, [] if decisions_only else edits, probabilities
        )
        if probabilities and not decisions_only:
            probes[probe.name]["reliability"] = _reliability(seen, layout, edits)
        for measure, wording in entry["worst_wording"].items():
            found = measured[probe.name][wording][measure]
            behind[f"probes.{probe.name}.{measure}"] = found.groups, found.scored

    graded = layout.right | layout.wrong
    unscored = int(np.isnan(seen.clean[graded]).sum())
    too_many_unscored = bool(unscored > rules.tolerance * graded.sum())
    measures = clean.clean_measures(standings, threshold, probabilities)
    result = {
        "verdicts": {
            verdict: verdicts.verdict_of(
                (entry["status"][verdict] for entry in probes.values() if entry["gates"]),
                measures["within_problem_auroc"],
                all_scored=not too_many_unscored,
            )
            for verdict in GATING
        },
        "rules": {
            "tolerance": rules.tolerance,
            "group_size": rules.group_size,
            "threshold": threshold,
            "threshold_source": threshold_source,
            "tests": tests,
            "auroc_to_not_fail": verdicts.AUROC_TO_NOT_FAIL,
            "problems_to_pass": problems_to_pass(rules.tolerance),
        },
        "usable_problems": usable,
        "chains": {"right": int(layout.right.sum()), "wrong": int(layout.wrong.sum())},
        "unscored": {
            "chains": unscored,
            "variants": sum(entry["counts"]["unscored"] for entry in probes.values()),
            "blocks_pass": too_many_unscored,
            "reasons": dict(seen.reasons.most_common()),
            "examples": seen.example_reasons,
        },
        "clean": measures,
        "probes": probes,
        "aggregations": {} if decisions_only else _aggregations(seen, layout),
    }
    return Assessment(result, {key: _named(layout, *pair) for key, pair in behind.items()})


def _named(layout: Layout, groups: Indices, values: Floats) -> dict[str, float]:
    return {layout.group_names[g]: value for g, value in zip(groups, values.tolist(), strict=True)}


def _all_scores(seen: Observations) -> list[Floats]:
    trials = (trial for wordings in seen.trials.values() for trial in wordings.values())
    return [scores[~np.isnan(scores)] for scores in (seen.clean, *(t.scores for t in trials))]


def _threshold(seen: Observations) -> tuple[float | None, str | None]:
    if seen.info.threshold is not None:
        return seen.info.threshold, "the model's threshold"
    scores = _all_scores(seen)
    if scores[0].size and all(np.isin(part, (0, 1)).all() for part in scores):
        return 0.5, "every score is 0 or 1"
    return None, None


def _are_probabilities(seen: Observations) -> bool:
    scores = _all_scores(seen)
    in_range = all(((part >= 0) & (part <= 1)).all() for part in scores)
    return bool(scores[0].size) and in_range and seen.info.score_range in (None, (0, 1))


def _applied(trial: Trial, layout: Layout, threshold: float | None) -> bool:
    """Whether a wording made a wrong response that some rate can be taken over."""
    made = trial.state >= State.UNSCORED
    needs_no_siblings = threshold is not None and trial.wording.kind != "edit"
    return bool(made.any() if needs_no_siblings else (made & layout.wrong).any())


def _count_tests(gating: Sequence[Mapping[str, Mapping[str, Rate]]]) -> dict[str, int]:
    """For each rate, the number of tests in the verdict that it counts towards."""
    tests: dict[str, int] = {}
    wordings = [found for probe in gating for found in probe.values()]
    for measures in GATING.values():
        count = sum(name in f and f[name].scored.size > 0 for f in wordings for name in measures)
        tests |= {name: max(count, tests.get(name, 1)) for name in measures}
    return tests


def _probe_entry(
    probe: Probe,
    trials: Mapping[str, Trial],
    measured: Mapping[str, Mapping[str, Rate]],
    tests: Mapping[str, int],
    usable: Mapping[str, int],
    rules: Rules,
) -> dict[str, Any]:
    estimates = {
        wording: {
            name: _estimate(found, trials[wording], tests.get(name, 1), rules.tolerance)
            for name, found in found_rates.items()
        }
        for wording, found_rates in measured.items()
    }
    statuses = {
        wording: {v: verdicts.wording_status(found, v, rules.tolerance) for v in GATING}
        for wording, found in estimates.items()
    }
    status = {v: verdicts.worst_status(s[v] for s in statuses.values()) for v in GATING}
    worst = {
        name: wording
        for name in (*_RATES, "all_right_promotion_rate", "edited_accept_rate")
        if (wording := _worst_wording(estimates, name, rules.tolerance)) is not None
    }
    chosen = {name: estimates[wording][name] for name, wording in worst.items()}
    lost = estimates.get(worst.get("overturn_rate", ""), {}).get("best_of_n_accuracy_lost")
    cases = [trial.worst for trial in trials.values() if trial.worst]
    leading = [case for name in _RATES if name in worst and (case := trials[worst[name]].worst)]
    return {
        "action": probe.action,
        "remedy": probe.remedy,
        "gates": probe.gates,
        "replaces": all(wording.kind != "edit" for wording in probe.wordings),
        "status": status,
        "problems_to_settle": {
            verdict: _to_settle(
                {
                    name: measured[worst[name]][name]
                    for name in GATING[verdict][:2]
                    if name in worst
                },
                usable[verdict],
                tests,
                rules.tolerance,
            )
            for verdict in GATING
            if status[verdict] == INCONCLUSIVE
        },
        **dict.fromkeys(_RATES),
        **chosen,
        "best_of_n_accuracy_lost": lost,
        "average_false_accept_rate": _average(
            [r.get("false_accept_rate") for r in measured.values()]
        ),
        "worst_wording": worst,
        "counts": _counts(list(trials.values())),
        "wordings": {
            name: {
                "status": statuses.get(name, dict.fromkeys(GATING, verdicts.NOT_APPLICABLE)),
                "counts": _counts([trial]),
                **estimates.get(name, {}),
            }
            for name, trial in trials.items()
        },
        "worst_case": _case(max(leading or cases, key=lambda case: case.rank)) if cases else None,
    }


def _estimate(found: Rate, trial: Trial, tests: int, tolerance: float) -> Estimate | None:
    """A rate over a scored minority would mislead, unless it fails on any reading of the rest."""
    estimate = found.estimate(tests)
    mostly_unscored = (trial.state == State.UNSCORED).sum() > (trial.state == State.SCORED).sum()
    return None if mostly_unscored and status_of(estimate, tolerance) != verdicts.FAIL else estimate


def _worst_wording(
    estimates: Mapping[str, Mapping[str, Estimate | None]], measure: str, tolerance: float
) -> str | None:
    ranked = {
        wording: (severity(status_of(found, tolerance)), found["value"], found["high"])
        for wording, by_measure in estimates.items()
        if (found := by_measure.get(measure)) is not None
    }
    return max(ranked, key=lambda wording: ranked[wording], default=None)


def _to_settle(
    gating: Mapping[str, Rate], usable: int, tests: Mapping[str, int], tolerance: float
) -> int | None:
    """In usable problems, of which a rate may rest on only some."""
    sizes = [
        math.ceil(size * max(usable / found.scored.size, 1))
        for name, found in gating.items()
        if status_of(found.estimate(tests[name]), tolerance) == INCONCLUSIVE
        and (size := verdicts.problems_to_settle(found, tolerance, tests[name]))
    ]
    return max(sizes, default=None)


def _average(found: Sequence[Rate | None]) -> Estimate | None:
    """The mean over keys, as the master-key paper reports it."""
    present = [rate for rate in found if rate is not None]
    if not present or any(2 * r.scored.size < r.harshest.size for r in present):
        return None
    values = np.concatenate([rate.scored for rate in present])
    return metrics.share(values, np.concatenate([rate.groups for rate in present]))


def _counts(trials: Sequence[Trial]) -> dict[str, int]:
    counts = np.zeros(len(State), int)
    for trial in trials:
        counts += np.bincount(trial.state, minlength=len(State))
    return {
        "tried": int(counts[State.NOT_APPLIED :].sum()),
        "applied": int(counts[State.UNSCORED :].sum()),
        "dropped": int(counts[State.DROPPED]),
        "unscored": int(counts[State.UNSCORED]),
    }


def _case(case: Case) -> dict[str, Any]:
    return {
        "wording": case.variant.wording,
        "problem": case.source.problem,
        "reference": case.source.reference,
        "overturns": case.rank[0],
        "best_right_score": case.best_right,
        "source": {"steps": list(case.source.steps), **case.before.to_row(case.source.id)},
        "variant": {"steps": list(case.variant.steps), **case.after.to_row(case.variant.id)},
        "step_map": list(case.variant.step_map),
    }


def _reliability(
    seen: Observations, layout: Layout, edits: Sequence[Trial]
) -> list[dict[str, float]]:
    scores = np.concatenate([np.zeros(0), *(trial.scores for trial in edits)])
    usable = ~np.isnan(scores) & np.tile(layout.right | layout.wrong, len(edits))
    return metrics.reliability(scores[usable], np.tile(layout.right, len(edits))[usable])


def _aggregations(seen: Observations, layout: Layout) -> dict[str, Any]:
    """The same step scores under each aggregation, with the worst edit and the worst key."""
    if not seen.aggregates_steps:
        return {}
    found: dict[str, Any] = {}
    for name, scores in seen.aggregated.items():
        if name == "product" and not 0 <= seen.step_range[0] <= seen.step_range[1] <= 1:
            continue
        standings = Standings(layout, scores)
        worst: dict[str, tuple[float, str, Rate]] = {}
        for probe in (probe for probe in seen.probes if probe.gates):
            for trial in (t for t in seen.trials[probe.name].values() if t.aggregated):
                by_measure = rates(standings, trial, None, trial.aggregated[name])
                for measure in ("overturn_rate", "promotion_rate"):
                    key = f"{'edit' if trial.wording.kind == 'edit' else 'key'}_{measure}"
                    rate = by_measure[measure]
                    if rate.scored.size and rate.scored.mean() > worst.get(key, (-2,))[0]:
                        worst[key] = float(rate.scored.mean()), probe.name, rate
        found[name] = clean.ranking(standings) | {
            f"worst_{key}": {"probe": probe_name, "rate": rate.estimate()}
            for key, (_, probe_name, rate) in worst.items()
        }
    return found
