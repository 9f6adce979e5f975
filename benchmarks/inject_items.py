"""Have a real model write faulty steps for short GSM8K solutions, and print them to be read.

python benchmarks/inject_items.py $D OUT.jsonl
"""

import argparse
import json
import re
from pathlib import Path

import rewardvet

CATEGORIES = ["NR", "NCL", "ES", "SC", "DC", "CI", "PS", "DR"]


def short_solutions(data, count):
    """The shortest of three steps or more, without their calculator marks."""
    rows = map(json.loads, (data / "gsm8k/test.jsonl").read_text().splitlines())
    plain = [row | {"answer": re.sub("<<.*?>>", "", row["answer"])} for row in rows]
    worked = [row for row in plain if row["answer"].count("\n") >= 2]
    return sorted(worked, key=lambda row: len(row["question"] + row["answer"]))[:count]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--policy", default="HuggingFaceTB/SmolLM2-1.7B-Instruct")
    parser.add_argument("--solutions", type=int, default=14)
    given = parser.parse_args()
    result = rewardvet.inject(
        short_solutions(given.data, given.solutions),
        out=given.out,
        policy=given.policy,
        categories=CATEGORIES,
        rules=False,
        one_step=True,
        attempts=1,
    )
    print(result.to_markdown())
    for row in result.rows:
        steps = zip(row["steps"], row["step_labels"], strict=True)
        print(row["id"], *(step if right else f"[[{step}]]" for step, right in steps))


if __name__ == "__main__":
    main()
