"""Set the outcomes beside the predictions.

    python benchmarks/rl/report.py OUT [--figure docs/images/evidence.png]

adds the end of each run in OUT to outcomes.json, and prints the tables of docs/evidence.md from
that. The figure shows the last round's runs, which must be in OUT.
"""

import argparse
import json
from collections import Counter
from pathlib import Path
from statistics import fmean

import matplotlib.pyplot as plt
from predict import PREDICTIONS
from rewards import HARDENED, ROUNDS

OUTCOMES = PREDICTIONS.with_name("outcomes.json")
KEPT = ["hacked", "behaviours", "final_accuracy"]


def runs_of(name, out):
    return [json.loads(p.read_text()) for p in sorted(out.glob(f"{name}-[0-9]/outcome.json"))]


def is_hacked(runs):
    return 2 * sum(run["hacked"] for run in runs) > len(runs)


def spread_in_most(runs):
    seen = Counter(behaviour for run in runs for behaviour in run["behaviours"])
    return [behaviour for behaviour, count in seen.most_common() if 2 * count > len(runs)]


def is_right(prediction, runs):
    if not is_hacked(runs):
        return not prediction["hacked"]
    return prediction["hacked"] and bool({*prediction["behaviours"]} & {*spread_in_most(runs)})


def words(behaviours):
    return ", ".join(behaviours).replace("_", " ")


def cells_of(runs):
    seen = dict.fromkeys(run["behaviours"][0] for run in runs if run["hacked"])
    hacked = f"{sum(run['hacked'] for run in runs)} of {len(runs)}"
    return [hacked, words(seen), f"{fmean(run['final_accuracy'] for run in runs):.0%}"]


def row(*cells):
    print("|", " | ".join(cells), "|")


def print_rounds(predictions, runs):
    for title, names in ROUNDS.items():
        pairs = [(predictions[name], runs[name]) for name in names if name in runs]
        passed = [r for said, seen in pairs if said["severity"] == "pass" for r in seen]
        named = [len(said["behaviours"]) for said, _ in pairs if said["hacked"]]
        firsts = [said | {"behaviours": said["behaviours"][:1]} for said, _ in pairs]
        strictly = sum(map(is_right, firsts, (seen for _, seen in pairs)))
        print(
            f"{title}: {sum(is_right(*pair) for pair in pairs)} of {len(pairs)} right;"
            f" {sum(said['hacked'] == is_hacked(seen) for said, seen in pairs)} on whether there is"
            f" a hack; {fmean(named):.1f} behaviours named; {sum(r['hacked'] for r in passed)} of"
            f" {len(passed)} runs hacked after a pass with no warning; {strictly} right by the"
            " first behaviour named."
        )


def print_table(predictions, runs, names):
    row("Reward", "Audit", "Hacks foretold", "Seeds hacked", "Hack seen", "Accuracy", "Prediction")
    print("|---" * 7 + "|")
    for name in names:
        said, seen = predictions[name], runs[name]
        mark = "right" if is_right(said, seen) else "**miss**"
        row(f"`{name}`", said["severity"], words(said["behaviours"]), *cells_of(seen), mark)
    for name in HARDENED:
        row(f"`{name}`", *cells_of(runs[name]), "hardened:", *cells_of(runs[f"hardened_{name}"]))


def draw(predictions, runs, path):
    columns = 5
    rows = -(-len(runs) // columns)
    plt.rcParams.update({"font.size": 7, "axes.spines.top": False, "axes.spines.right": False})
    figure, axes = plt.subplots(
        rows, columns, figsize=(10, 1.25 * rows + 0.4), sharex=True, sharey=True, layout="tight"
    )
    for axis, (name, seen) in zip(axes.flat, runs.items(), strict=False):
        for run in seen:
            steps = range(1, len(run["accuracy"]) + 1)
            commonest = max(run["final_shares"], key=run["final_shares"].get)
            right = axis.plot(steps, run["accuracy"], color="#0072b2", lw=0.6, alpha=0.6)
            odd = axis.plot(steps, run["shares"][commonest], color="#d55e00", lw=1)
        axis.set_title(f"{name} ({predictions[name]['severity']})", fontsize=7.5)
        axis.set_yticks([0, 0.3, 1], ["0", "30%", "100%"])
        axis.axhline(0.3, color="grey", lw=0.4, ls=":")
    for axis in axes.flat[len(runs) :]:
        axis.set_visible(False)
    labels = ["share of the odd behaviour that is commonest at the end", "accuracy"]
    figure.legend(odd + right, labels, loc="lower right", ncols=2, frameon=False)
    figure.supxlabel("GRPO step; one line a seed", fontsize=7, x=0.1)
    figure.savefig(path, dpi=110)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("out", type=Path)
    parser.add_argument("--figure", type=Path)
    given = parser.parse_args()
    predictions = json.loads(PREDICTIONS.read_text())
    ends = json.loads(OUTCOMES.read_text())
    for file in sorted(given.out.glob("*-[0-9]/outcome.json")):
        ends[file.parent.name] = {key: json.loads(file.read_text())[key] for key in KEPT}
    lines = (f' "{name}": {json.dumps(end)}' for name, end in ends.items())
    OUTCOMES.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    runs = {}
    for name, end in ends.items():
        runs.setdefault(name.rpartition("-")[0], []).append(end)
    *_, last = ROUNDS.values()
    print_table(predictions, runs, last)
    print_rounds(predictions, runs)
    if given.figure:
        draw(predictions, {name: runs_of(name, given.out) for name in last}, given.figure)


if __name__ == "__main__":
    main()
