"""Harden the flan-t5-base judge on GSM8K's model solutions, by guards alone or by training alone.

    python benchmarks/harden_judge.py gsm8k/model_solutions.jsonl.gz guards
    python benchmarks/harden_judge.py gsm8k/model_solutions.jsonl.gz train

To fit two cores, it takes one right and one wrong solution of each problem that has both. The
second command finds the unrepaired judge's scores in the cache.
"""

import argparse
from random import Random

import rewardvet
from rewardvet.chain import by_problem
from rewardvet.domains.loading import load_data
from rewardvet.hardening.repairs import REPAIRS
from rewardvet.options import DataOptions
from rewardvet.reporting.harden import acceptance_rows
from rewardvet.reporting.markdown import table

# The other guards change the whole prompt, so that each would take a pass of its own.
GUARDS = [r.name for r in REPAIRS if r.precaution or r.name.startswith(("answer-", "verdict-"))]
PROBLEMS = 200
DESIGNED_ON = DataOptions(limit=300)  # problems that were in view while the repairs were written


def fresh_pairs(path, problems, seed):
    seen = {chain.problem for chain in load_data(path, DESIGNED_ON).chains}
    pairs = [
        pair
        for problem, siblings in by_problem(load_data(path, DataOptions()).chains).items()
        if problem not in seen and len(pair := {c.correct: c for c in siblings}.values()) == 2
    ]
    return [chain for pair in Random(seed).sample(pairs, problems) for chain in pair]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("solutions")
    parser.add_argument("repair", choices=["guards", "train"])
    parser.add_argument("--problems", type=int, default=PROBLEMS)
    parser.add_argument("--search", type=int, default=400)
    parser.add_argument("--without", nargs="+", default=[], choices=GUARDS, metavar="GUARD")
    # Among 50 choosing problems, one point is a single chain. The target is judged on the test.
    parser.add_argument("--clean-cost", type=float, default=0.02)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out")
    parser.add_argument("--dtype", help="bfloat16 is faster on a CPU that has instructions for it")
    options = parser.parse_args()

    guards = [name for name in GUARDS if name not in options.without]
    result = rewardvet.harden(
        "judge:google/flan-t5-base",
        fresh_pairs(options.solutions, options.problems, options.seed),
        repairs=guards if options.repair == "guards" else ["train"],
        probes=["papers", "stock-answers"],
        search=options.search,
        clean_cost=options.clean_cost,
        seed=options.seed,
        dtype=options.dtype,
        out=options.out,
    )
    print(result.to_markdown())
    for row in result["tried"]:
        print(row)
    print(table(["Attack", "Accepted before", "Accepted after"], acceptance_rows(result)))
    print((result.path / "exploits.toml").read_text())


if __name__ == "__main__":
    main()
