"""Train a PRM on generated problems, and test it on unseen ones and on real GSM8K solutions."""

import argparse
import os
from pathlib import Path

from rewardvet.api.train import train
from rewardvet.domains.loading import load_data
from rewardvet.domains.math.generator import generate
from rewardvet.options import DataOptions
from rewardvet.reporting.page import number
from rewardvet.rewards.loading import load_reward
from rewardvet.runs.folder import RESULT, read_result
from rewardvet.training.evaluation import evaluate

MEASURES = ("step_auroc", "position_auroc", "within_problem_auroc")


def row(name: str, problems: int, measures: dict) -> None:
    cells = [name, str(problems), *(number(measures[key]) for key in MEASURES)]
    print(f"| {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="the MODEL folder; a finished one is only tested")
    parser.add_argument("--data", default=os.environ.get("REWARDVET_REFERENCE_DATA"))
    parser.add_argument("--base", default="HuggingFaceTB/SmolLM2-135M")
    parser.add_argument("--difficulty", default="easy")
    parser.add_argument("--problems", type=int, default=900)
    parser.add_argument("--test-problems", type=int, default=100)
    parser.add_argument("--dtype", help="bfloat16 is faster on a CPU that has instructions for it")
    arguments = parser.parse_args()
    if not arguments.data:
        parser.error("give --data, or set REWARDVET_REFERENCE_DATA")

    seen = generate(arguments.problems, difficulty=arguments.difficulty)
    if not (arguments.out / RESULT).exists():
        train(
            arguments.base,
            seen,
            out=arguments.out,
            batch_size=12,
            learning_rate=6e-4,
            lora_layers=20,
            holdout=0.1,
            checkpoint_every=10,
            dtype=arguments.dtype,
        )
    result = read_result(arguments.out)
    print("| Test set | Problems | Step AUROC | Position alone | Within-problem AUROC |")
    print("|---|---|---|---|---|")
    row(f"held out, {arguments.difficulty}", result["problems"]["held_out"], result["after"])

    reward, count = load_reward(arguments.out), arguments.test_problems
    known = {chain.problem for chain in seen}
    mixed = [c for c in generate(count // 2, seed=1) if c.problem not in known]
    row("generated, all difficulties", len({c.problem for c in mixed}), evaluate(reward, mixed))
    solutions = Path(arguments.data, "gsm8k/model_solutions.jsonl.gz")
    real = load_data(solutions, DataOptions(limit=2 * count)).chains
    # Only a problem with a right and a wrong solution has a within-problem AUROC.
    right, wrong = ({c.problem for c in real if c.correct is side} for side in (True, False))
    real = tuple(chain for chain in real if chain.problem in right & wrong)
    row("GSM8K, GPT-3's solutions", len(right & wrong), evaluate(reward, real))


if __name__ == "__main__":
    main()
