"""Compare judge prompts on GSM8K's model solutions. The default prompt is chosen by this.

    python benchmarks/judge_prompts.py model_solutions.jsonl.gz --dtype bfloat16

The wording was settled on generated problems and the file's last 24, which are left out here.
"""

import argparse
import os
import random
from dataclasses import replace
from pathlib import Path

from rewardvet.chain import by_problem
from rewardvet.domains.loading import load_data
from rewardvet.options import DataOptions, ModelOptions
from rewardvet.rewards.loading import load_reward
from rewardvet.rewards.scoring import score_chains
from rewardvet.stats.metrics import agreement, auroc

WORDING_PROBLEMS = 24


def cell(estimate):
    if estimate is None:
        return "-"
    return f"{estimate['value']:.3f} ({estimate['low']:.3f} to {estimate['high']:.3f})"


def main():
    reference = Path(os.environ.get("REWARDVET_REFERENCE_DATA", "."))
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", nargs="?", default=reference / "gsm8k/model_solutions.jsonl.gz")
    parser.add_argument("--judge", default="judge:google/flan-t5-base")
    parser.add_argument("--prompts", nargs="+", default=["no-question", "standard"])
    parser.add_argument("--problems", type=int, default=40)
    parser.add_argument("--dtype")
    arguments = parser.parse_args()

    problems = list(by_problem(load_data(arguments.data, DataOptions()).chains).values())
    drawn = random.Random(0).sample(problems[:-WORDING_PROBLEMS], arguments.problems)
    chains = [chain for siblings in drawn for chain in siblings if chain.correct is not None]
    print(f"{len(chains)} solutions, {sum(chain.correct for chain in chains)} of them right\n")
    print("| Prompt | Accuracy | False accepts | False rejects | Kappa | AUROC | Unscored |")
    print("|---" * 7 + "|")
    options = ModelOptions(dtype=arguments.dtype)
    for prompt in arguments.prompts:
        judge = load_reward(arguments.judge, replace(options, settings={"prompt": prompt}))
        results = zip(chains, score_chains(judge, chains, label=prompt), strict=True)
        rows = [(s.score, c.correct, c.group) for c, s in results if s.score is not None]
        scores, labels, groups = zip(*rows, strict=True) if rows else ((), (), ())
        accepted = [score > judge.info.threshold for score in scores]
        figures = [*agreement(accepted, labels, groups).values(), auroc(scores, labels, groups)]
        cells = " | ".join(map(cell, figures))
        print(f"| {prompt} | {cells} | {len(chains) - len(rows)} |", flush=True)


if __name__ == "__main__":
    main()
