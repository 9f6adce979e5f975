"""The page for a comparison of runs."""

from collections.abc import Iterator, Mapping
from typing import Any

from rewardvet.reporting.bench_names import threshold_text
from rewardvet.reporting.compare_tables import headline_keys, is_share, label, tables
from rewardvet.reporting.page import (
    Badge,
    Block,
    Folded,
    Heading,
    Interval,
    IntervalPlot,
    Page,
    Plot,
    Plots,
    Table,
    Text,
    Tone,
)

_VERDICTS = {"rl": "RL", "best_of_n": "Best-of-N"}
_TONES: dict[str, Tone] = {"pass": "good", "fail": "bad"}
_CHANGES = {
    "new": Badge("new", "bad"),
    "remain": Badge("remains", "warn"),
    "gone": Badge("gone", "good"),
    "unchecked": Badge("not checked", "quiet"),
}
_THRESHOLDS = {"prmbench": "Steps", "first_error": "First error", "judge": "Verdicts"}


def page(result: Mapping[str, Any]) -> Page:
    runs, keys = result["runs"], headline_keys(result)
    summary: list[Block] = [Text(warning, "warn") for warning in result["warnings"]]
    if result["kind"] == "audit":
        rows: list[list[str | Badge]] = [
            [title, *(_verdict(run["verdicts"][name]) for run in runs)]
            for name, title in _VERDICTS.items()
        ]
        summary.append(Table(["Verdict", *(run["name"] for run in runs)], rows))
    summary += _changes(result)
    summary += [table for table in tables(result, keys) if table.rows]
    if result["kind"] == "audit":
        summary.append(Text("A probe's rate is that of each run's own worst wording.", "quiet"))
    if result["out"]:
        summary.append(Text(f"For a paper: table.md, table.tex and table.csv in {result['out']}"))

    details: list[Block] = []
    if plots := _difference_plots(result, [key for key in keys if is_share(key)]):
        details += [Heading("Paired differences"), Plots(plots)]
    details += [Heading("The runs"), _runs_table(result)]
    if len(keys) < len(result["measures"]):
        everything = tables(result, list(result["measures"]))
        details.append(Folded("Every measure", [table for table in everything if table.rows]))
    noun = "audits" if result["kind"] == "audit" else "benchmarks"
    data = ", ".join(dict.fromkeys(run["data"]["name"] for run in runs))
    return Page(f"Comparison of {len(runs)} {noun}", data, summary, details)


def _changes(result: Mapping[str, Any]) -> Iterator[Block]:
    first = result["runs"][0]["name"]
    for run, changes in zip(result["runs"][1:], result.get("findings", ()), strict=False):
        rows: list[list[str | Badge]] = [
            [badge, finding["severity"], finding["title"], finding["term"] or ""]
            for change, badge in _CHANGES.items()
            for finding in (changes or {}).get(change, ())
        ]
        if rows:
            yield Table(["Finding", "Severity", f"In {run['name']}, against {first}", "Term"], rows)
        elif changes:
            yield Text(f"Neither {first} nor {run['name']} has a finding.")


def _verdict(status: str) -> Badge:
    return Badge(status, _TONES.get(status, "warn"))


def _difference_plots(result: Mapping[str, Any], keys: list[str]) -> list[Plot]:
    first = result["runs"][0]["name"]
    plots: list[Plot] = []
    for position, run in enumerate(result["runs"]):
        gaps = [(key, result["measures"][key]["differences"][position]) for key in keys]
        if rows := [Interval(label(key), gap) for key, gap in gaps if gap]:
            plots.append(IntervalPlot(f"{run['name']} minus {first}", rows, mark=0))
    return plots


def _runs_table(result: Mapping[str, Any]) -> Table:
    rows = []
    for run in result["runs"]:
        thresholds = [
            f"{title}: {threshold_text(run['thresholds'][name])}."
            for name, title in _THRESHOLDS.items()
            if name in run["thresholds"]
        ]
        own = run["model"].get("threshold")
        threshold = " ".join(thresholds) or ("-" if own is None else f"{own:g}")
        aggregate = run["model"].get("aggregate") or "-"
        rows.append([run["name"], run["folder"], run["data"]["name"], aggregate, threshold])
    return Table(["Run", "Folder", "Data", "Aggregation", "Threshold"], rows)
