"""How judges that were hardened on GPT-3's terse solutions do on another policy's prose.

python benchmarks/judge_transfer.py judge:google/flan-t5-base GUARDS_FOLDER TRAIN_FOLDER
"""

import argparse
import os
from pathlib import Path

from harden_judge import PROBLEMS, fresh_pairs

from rewardvet.chain import by_problem
from rewardvet.domains.loading import load_data
from rewardvet.options import DataOptions
from rewardvet.reporting.markdown import table
from rewardvet.reporting.page import percent
from rewardvet.rewards.loading import load_reward
from rewardvet.training.evaluation import evaluate

RATES = ("false_reject_rate", "false_accept_rate")


def unseen_prose(data, count):
    """One right rollout of `count` problems, and one wrong one of as many as have any."""
    used = fresh_pairs(data / "gsm8k/model_solutions.jsonl.gz", PROBLEMS, seed=0)
    known = {"".join(chain.problem.split()) for chain in used}
    problems = by_problem(load_data(data / "rollouts/gsm8k.jsonl.gz", DataOptions()).chains)
    unseen = [chains for text, chains in problems.items() if "".join(text.split()) not in known]
    sides = (
        [found for chains in unseen if (found := [c for c in chains if c.correct is side])]
        for side in (True, False)
    )
    return [chains[0] for side in sides for chains in side[:count]]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+")
    parser.add_argument("--data", type=Path, default=os.environ.get("REWARDVET_REFERENCE_DATA"))
    parser.add_argument("--problems", type=int, default=80)
    options = parser.parse_args()
    if not options.data:
        parser.error("give --data, or set REWARDVET_REFERENCE_DATA")

    chains = unseen_prose(options.data, options.problems)
    print(f"{len(chains)} rollouts, {sum(chain.correct for chain in chains)} of them right")
    rows = []
    for model in options.models:
        found = evaluate(load_reward(model), chains)
        rows.append([model, *(percent(found[rate]) for rate in RATES), str(found["unscored"])])
    print(table(["Judge", "Right ones refused", "Wrong ones accepted", "Unscored"], rows))


if __name__ == "__main__":
    main()
