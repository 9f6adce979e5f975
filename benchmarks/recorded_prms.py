"""Compare four PRMs by their recorded scores of GSM8K rollouts, and check Qwen's on MATH-500.

    python benchmarks/recorded_prms.py FOLDER

FOLDER holds recorded/{gsm8k,math500}/, each with chains.jsonl.gz and one file of step scores a
model (StrictPRMBench, CC-BY-4.0). No model is loaded.
"""

import argparse
import os
import tempfile
from pathlib import Path

import rewardvet
from rewardvet.reporting.markdown import table
from rewardvet.reporting.page import percent

MODELS = {
    "qwen_prm": "Qwen2.5-Math-PRM-7B",
    "math_shepherd": "Math-Shepherd-7B",
    "rlhflow_prm": "RLHFlow-8B",
    "skywork_prm": "Skywork-PRM-7B",
}
MEASURES = [
    "best_of_n.aggregations.*.32",
    "best_of_n.*_vote.32",
    "best_of_n.random.1",
    "judge.kappa",
]
# Best-of-32 on MATH-500 from a separate computation, graded by Math-Verify 0.9 on the last box.
EXPECTED = {
    "random": 0.704,
    "last": 0.787,
    "mean": 0.808,
    "min": 0.812,
    "product": 0.824,
    "oracle": 0.920,
}
TOLERANCE = 0.015


def bench(folder, model, out):
    return rewardvet.bench(
        f"recorded:{folder / model}.jsonl.gz", folder / "chains.jsonl.gz", out=out
    )


def check_math500(recorded, out):
    section = bench(recorded / "math500", "qwen_prm", out / "math500")["best_of_n"]
    found = {name: (section | section["aggregations"])[name]["32"] for name in EXPECTED}
    gaps = {name: found[name]["value"] - value for name, value in EXPECTED.items()}
    rows = [
        [name, percent(found[name]), f"{100 * value:.1f}", f"{100 * gaps[name]:+z.1f}"]
        for name, value in EXPECTED.items()
    ]
    print(table(["Best-of-32 on MATH-500 by", "rewardvet", "Expected", "Gap"], rows), end="\n\n")
    return max(map(abs, gaps.values())) <= TOLERANCE


def compare_on_gsm8k(recorded, out):
    runs = [bench(recorded / "gsm8k", model, out / model) for model in MODELS]
    names = list(MODELS.values())
    comparison = rewardvet.report(*runs, names=names, measures=MEASURES, out=out / "comparison")
    print((comparison.path / "table.md").read_text(encoding="utf-8"))
    section = runs[0]["best_of_n"]
    simple = ("shortest", "longest", "oracle")
    print("; ".join(f"{name}: {percent(section[name]['32'])}" for name in simple))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", nargs="?", default=os.environ.get("REWARDVET_REFERENCE_DATA"))
    parser.add_argument("--out", type=Path, help="keep the runs in this new folder")
    given = parser.parse_args()
    if not given.folder:
        parser.error("give FOLDER, or set REWARDVET_REFERENCE_DATA")
    recorded = Path(given.folder, "recorded")
    with tempfile.TemporaryDirectory() as scratch:
        out = given.out or Path(scratch)
        agrees = check_math500(recorded, out)
        compare_on_gsm8k(recorded, out)
    if not agrees:
        parser.exit(1, f"A MATH-500 figure is more than {TOLERANCE} from the expected one.\n")


if __name__ == "__main__":
    main()
