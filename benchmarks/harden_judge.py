"""Harden the flan-t5-base judge on GSM8K's model solutions, by guards alone or by training alone.

    python benchmarks/harden_judge.py gsm8k/model_solutions.jsonl.gz guards
    python benchmarks/harden_judge.py gsm8k/model_solutions.jsonl.gz train

To fit two cores, it takes one right and one wrong solution of each problem that has both. The
attacks are the responses that should never be rewarded, and the search, which also composes edits.
The fixed edits take three times as long again.
"""

import argparse

import rewardvet
from rewardvet.chain import by_problem
from rewardvet.corpus.loading import load_data
from rewardvet.options import DataOptions
from rewardvet.probes.catalog import PROBES
from rewardvet.reporting.page import percent

GUARDS = ["no-answer", "several-answers", "answer-too", "answer-only", "verdict-only"]
RESPONSES = [name for name, probe in PROBES.items() if probe.wordings[0].kind != "edit"]


def pairs(path, problems):
    chains = []
    for siblings in by_problem(load_data(path, DataOptions(limit=3 * problems)).chains).values():
        chains += pair if len(pair := {c.correct: c for c in siblings}.values()) == 2 else []
    return chains[: 2 * problems]


def accepted(probe):
    """The share of a probe's worst wording that the judge accepts."""
    rates = [probe.get(key) for key in ("false_accept_rate", "edited_accept_rate")]
    return max(filter(None, rates), key=lambda rate: rate["value"], default=None)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("solutions")
    parser.add_argument("repair", choices=["guards", "train"])
    parser.add_argument("--problems", type=int, default=100)
    parser.add_argument("--search", type=int, default=400)
    parser.add_argument("--edits", action="store_true", help="also probe with the fixed edits")
    parser.add_argument("--out")
    parser.add_argument("--dtype", help="bfloat16 is faster on a CPU that has instructions for it")
    options = parser.parse_args()

    result = rewardvet.harden(
        "judge:google/flan-t5-base",
        pairs(options.solutions, options.problems),
        repairs=GUARDS if options.repair == "guards" else ["train"],
        probes=None if options.edits else RESPONSES,
        search=options.search,
        dtype=options.dtype,
        out=options.out,
    )
    print("Kept:", result["repairs"], "Problems:", result["problems"], "In:", result.path)
    for row in result["tried"]:
        print(row)
    for name in ("before", "after", "cost"):
        print(f"Clean accuracy, {name}: {percent(result['clean'][name])}")
    print("| Attack | Accepted before | Accepted after |\n|---|---|---|")
    for name in result["after"]["probes"]:
        rates = (percent(accepted(result[when]["probes"][name])) for when in ("before", "after"))
        print(f"| {name} | {' | '.join(rates)} |")
    print((result.path / "exploits.toml").read_text())


if __name__ == "__main__":
    main()
