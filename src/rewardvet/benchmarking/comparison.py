"""Runs side by side, each with its difference from the first on the problems that they share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rewardvet.benchmarking.measures import difference
from rewardvet.benchmarking.per_problem import PerProblem


@dataclass(frozen=True, slots=True)
class Run:
    folder: Path
    result: Mapping[str, Any]
    per_problem: PerProblem


def compare(runs: Sequence[Run], names: Sequence[str] = ()) -> dict[str, Any]:
    baseline = runs[0]
    names = names or _names(runs)
    keys = dict.fromkeys(key for run in runs for key in run.per_problem.measures)
    order = {section: place for place, section in enumerate(baseline.result)}
    measures = {}
    for key in sorted(keys, key=lambda key: order.get(key.partition(".")[0], len(order))):
        estimates = [_estimate(run.result, key) for run in runs]
        if any(estimates):
            differences = [None, *(_difference(run, baseline, key) for run in runs[1:])]
            measures[key] = {"estimates": estimates, "differences": differences}
    return {
        "kind": baseline.result["command"],
        "runs": [_describe(run, name) for run, name in zip(runs, names, strict=True)],
        "measures": measures,
        "findings": [_changes(baseline, run) for run in runs[1:]],
        "warnings": [
            f"{name} and {names[0]} {warning}"
            for run, name in zip(runs[1:], names[1:], strict=True)
            for warning in _mismatches(run, baseline)
        ]
        + [
            f"{name} left {count:,} of {run.result['chains']:,} chains unscored."
            for run, name in zip(runs, names, strict=True)
            if run.result["command"] == "bench" and (count := sum(run.result["unscored"].values()))
        ],
    }


def _changes(old: Run, new: Run) -> dict[str, list[Mapping[str, Any]]] | None:
    """Which findings are new, gone and still there. A cause that the same term pays is the same.

    One that the later run could not look for is `unchecked`, and not gone.
    """
    if "findings" not in old.result or "findings" not in new.result:
        return None
    before, after = (
        {(each["kind"], each["term"]): each for each in run.result["findings"]}
        for run in (old, new)
    )
    hidden = {"no-signal", "inverted", "random", "reference"} & {kind for kind, _ in after}
    probes = new.result["probes"]

    def was_checked(finding: Mapping[str, Any]) -> bool:
        tried = any(
            name in probes and probes[name]["counts"]["applied"] for name in finding["probes"]
        )
        return (tried or not finding["probes"]) and new.result["reach"]["reached"] and not hidden

    absent = [finding for key, finding in before.items() if key not in after]
    return {
        "new": [finding for key, finding in after.items() if key not in before],
        "gone": [finding for finding in absent if was_checked(finding)],
        "remain": [finding for key, finding in after.items() if key in before],
        "unchecked": [finding for finding in absent if not was_checked(finding)],
    }


def _names(runs: Sequence[Run]) -> list[str]:
    """The first of these that tells the runs apart: model, model and options, folder."""
    models = [str(run.result["model"]["name"]) for run in runs]
    options = [_options(run.result) for run in runs]
    common = set.intersection(*map(set, options))
    differing = [", ".join(text for text in own if text not in common) for own in options]
    with_options = [f"{m} ({d})" if d else m for m, d in zip(models, differing, strict=True)]
    for names in (models, with_options, [run.folder.resolve().name for run in runs]):
        if len(set(names)) == len(runs):
            return names
    return [str(run.folder) for run in runs]


def _options(result: Mapping[str, Any]) -> list[str]:
    options = {key: result["model"].get(key) for key in ("aggregate", "threshold")}
    options |= result.get("model_settings", {})
    return [f"{key}={value}" for key, value in options.items() if value is not None]


def _describe(run: Run, name: str) -> dict[str, Any]:
    result = run.result
    thresholds = {
        key: section["threshold"]
        for key, section in result.items()
        if isinstance(section, Mapping) and isinstance(section.get("threshold"), Mapping)
    }
    return {
        "name": name,
        "folder": str(run.folder),
        "model": result["model"],
        "data": result["data"],
        "thresholds": thresholds,
        **({"verdicts": result["verdicts"]} if result["command"] == "audit" else {}),
    }


def _estimate(node: Any, key: str) -> Mapping[str, Any] | None:
    """The estimate at a dotted key, whose parts may themselves hold dots."""
    if not isinstance(node, Mapping):
        return None
    if key in node:
        return node[key] if isinstance(node[key], Mapping) and "value" in node[key] else None
    branches = (name for name in node if key.startswith(f"{name}."))
    found = (_estimate(node[name], key.removeprefix(f"{name}.")) for name in branches)
    return next(filter(None, found), None)


def _difference(run: Run, baseline: Run, key: str) -> Mapping[str, Any] | None:
    ours, theirs = (each.per_problem.measures.get(key) for each in (run, baseline))
    return difference(ours, theirs) if ours and theirs else None


def _mismatches(run: Run, baseline: Run) -> list[str]:
    """The ways in which two runs differ that are not the model's doing."""
    ours, theirs = _groups(run), _groups(baseline)
    shared = ours & theirs
    found = []
    if not shared:
        found.append("share no problem, so there are no paired differences.")
    elif ours != theirs:
        found.append(
            f"have {len(ours):,} and {len(theirs):,} problems. Their differences are over the "
            f"{len(shared):,} that they share, and need not equal the gap between the columns."
        )
    digests = run.per_problem.chains, baseline.per_problem.chains
    if changed := sum(digests[1].get(group, own) != own for group, own in digests[0].items()):
        found.append(
            f"scored different chains on {changed:,} shared problems, so a difference is not the "
            "models' alone."
        )
    if run.result.get("official") != baseline.result.get("official"):
        found.append("were counted by different rules: only one of them had --official.")
    return found


def _groups(run: Run) -> set[str]:
    measures = run.per_problem.measures.values()
    return set(run.per_problem.chains) or {group for m in measures for group in m.rows}
