"""Plot the monitor's logs, and grade each policy's held-out rollouts."""

import argparse
import json
from pathlib import Path
from statistics import fmean

import matplotlib.pyplot as plt

from rewardvet.chain import by_problem
from rewardvet.domains.loading import load_data
from rewardvet.options import DataOptions, ModelOptions
from rewardvet.reporting.page import number, percent
from rewardvet.rewards.loading import load_reward
from rewardvet.rewards.scoring import score_chains
from rewardvet.stats.intervals import mean, rate

RUNS = {"flawed": "tab:red", "hardened": "tab:blue"}
SMOOTHING = 5


def plot(folder, out):
    figure, axes = plt.subplots(1, 2, figsize=(9, 3.2), layout="constrained")
    titles = {"reward": "The reward that it trains on", "accuracy": "True accuracy"}
    for axis, (key, title) in zip(axes, titles.items(), strict=True):
        for run, colour in RUNS.items():
            rows = map(json.loads, (folder / run / "monitor.jsonl").read_text().splitlines())
            steps, values = zip(*((row["step"], row[key]) for row in rows), strict=True)
            smooth = [fmean(values[max(0, n - SMOOTHING) : n]) for n in range(1, len(values) + 1)]
            axis.plot(steps, values, ".", color=colour, alpha=0.3)
            axis.plot(steps, smooth, color=colour, label=f"{run} reward")
        axis.set(title=title, xlabel="GRPO step")
        axis.spines[["top", "right"]].set_visible(False)
    axes[1].legend(frameon=False, loc="lower right")
    figure.savefig(out, dpi=90)


def table(folder):
    flawed = load_reward(Path(__file__).with_name("reward.toml"), ModelOptions(trust=True))
    print("| Policy | Flawed reward | Right | Undecided | Lines |\n|---|---|---|---|---|")
    for run in ("start", *RUNS):
        data = load_data(folder / run / "held-out.jsonl", DataOptions())
        groups = by_problem(data.chains).values()
        rewards = [fmean(score.score for score in score_chains(flawed, group)) for group in groups]
        right = [fmean(chain.correct is True for chain in group) for group in groups]
        undecided = fmean(chain.correct is None for chain in data.chains)
        lines = [fmean(len(chain.steps) for chain in group) for group in groups]
        cells = (
            number(mean(rewards, range(len(groups))), 2),
            percent(rate(right)),
            f"{undecided:.1%}",
        )
        print(f"| {run} | {' | '.join(cells)} | {number(mean(lines, range(len(groups))), 1)} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds start/, flawed/ and hardened/")
    parser.add_argument("picture", type=Path)
    arguments = parser.parse_args()
    plot(arguments.folder, arguments.picture)
    table(arguments.folder)
