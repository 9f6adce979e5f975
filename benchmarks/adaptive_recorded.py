"""Calibration and adaptive best-of-32 on recorded Qwen2.5-Math-PRM-7B scores.

    python benchmarks/adaptive_recorded.py [--reference-data FOLDER] [--set math500] [--seeds 3]

FOLDER holds recorded/SET/chains.jsonl.gz and recorded/SET/qwen_prm.jsonl.gz. Each seed draws new
folds and orders. The last two rows fit a folder on one half of the problems and solve the other.
"""

import argparse
import os
import tempfile
from collections.abc import Sequence
from pathlib import Path

import rewardvet
from rewardvet.chain import Chain
from rewardvet.domains.loading import load_data
from rewardvet.options import DataOptions
from rewardvet.reporting.markdown import table
from rewardvet.reporting.page import number, percent
from rewardvet.stats.splits import split_by_group

COLUMNS = ["Run", "Brier", "Bound holds", "Accuracy", "Against fixed", "Samples"]


def row(label: str, fit: rewardvet.Result, solved: rewardvet.Result) -> list[str]:
    shares = (solved[key] for key in ("accuracy", "accuracy_change", "budget_share"))
    return [
        label,
        number(fit["brier"]["after"]),
        percent(fit["lower_bound_coverage"]),
        *map(percent, shares),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--reference-data", default=os.environ.get("REWARDVET_REFERENCE_DATA"))
    parser.add_argument("--set", default="math500")
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    if not arguments.reference_data:
        parser.error("give --reference-data, or set REWARDVET_REFERENCE_DATA")
    home = Path(arguments.reference_data, "recorded", arguments.set)
    model = f"recorded:{home / 'qwen_prm.jsonl.gz'}"
    chains = load_data(home / "chains.jsonl.gz", DataOptions()).chains

    def run(
        fit_on: Sequence[Chain], solve_on: Sequence[Chain], seed: int
    ) -> tuple[rewardvet.Result, rewardvet.Result]:
        with tempfile.TemporaryDirectory() as work:
            folder, out = Path(work, "calibrated"), Path(work, "solved")
            fit = rewardvet.calibrate(model, fit_on, aggregate="product", out=folder, seed=seed)
            return fit, rewardvet.solve(folder, solve_on, adaptive=True, out=out, seed=seed)

    runs = [run(chains, chains, seed) for seed in range(arguments.seeds)]
    rows = [row(f"Folds, seed {seed}", *results) for seed, results in enumerate(runs)]
    first, second = split_by_group(chains, [1, 1])
    rows.append(row("First half to second", *run(first, second, 0)))
    rows.append(row("Second half to first", *run(second, first, 0)))
    print(*(result.to_markdown() for result in runs[0]), table(COLUMNS, rows), sep="\n")


if __name__ == "__main__":
    main()
