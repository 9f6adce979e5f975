"""Measure the grader on public rollouts: python benchmarks/grading.py [DATA_FOLDER] [--show]."""

import argparse
import os
import re
from collections.abc import Sequence
from fractions import Fraction
from pathlib import Path

from rewardvet.chain import Chain
from rewardvet.domains.loading import load_data
from rewardvet.domains.math.answers import stated_answers
from rewardvet.domains.math.grading import grade
from rewardvet.options import DataOptions

# Deliberately not the grader's own reading of numbers.
NUMBER = re.compile(r"\d+(?:,\d{3})*(?:\.\d+)?")


def last_paragraph(chain: Chain) -> str:
    return chain.response.strip().split("\n\n")[-1]


def numbers(text: str) -> dict[Fraction, str]:
    return {Fraction(found.replace(",", "")): found for found in NUMBER.findall(text)}


def verdict(chain: Chain, reference: str | None = None) -> bool | None:
    return grade(chain.response, reference or chain.reference, chain.problem)


def report(measure: str, cases: Sequence[Chain], total: int, target: str, show: bool) -> None:
    print(f"| {measure} | {len(cases):,} of {total:,} | {len(cases) / total:.2%} | {target} |")
    for chain in cases if show else ():
        stated = stated_answers(chain.response, chain.problem)
        print("   ", chain.id, repr(chain.reference), stated, repr(last_paragraph(chain)[-220:]))


def read(path: Path) -> Sequence[Chain]:
    return load_data(path, DataOptions(), grade=False).chains


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", default=os.environ.get("REWARDVET_REFERENCE_DATA"))
    parser.add_argument("--show", action="store_true", help="print the rows behind each count")
    arguments = parser.parse_args()
    if not arguments.folder:
        parser.error("give the data folder, or set REWARDVET_REFERENCE_DATA")
    folder, show = Path(arguments.folder), arguments.show
    print("| Measure | Count | Share | Target |\n|---|---|---|---|")

    labelled = read(folder / "gsm8k/model_solutions.jsonl.gz")
    differing = [chain for chain in labelled if verdict(chain) != chain.correct]
    report(
        "GSM8K model solutions: differs from `is_correct`", differing, len(labelled), "0.5%", show
    )

    rollouts = read(folder / "rollouts/gsm8k.jsonl.gz")
    verdicts = {chain.id: verdict(chain) for chain in rollouts}
    gold = {chain.id: Fraction(str(chain.reference).replace(",", "")) for chain in rollouts}
    stating = [chain for chain in rollouts if gold[chain.id] in numbers(last_paragraph(chain))]
    refused = [chain for chain in stating if verdicts[chain.id] is False]
    undecided = [chain for chain in rollouts if verdicts[chain.id] is None]
    total = len(rollouts)
    report(
        "GSM8K rollouts: wrong, with the gold number in the last paragraph",
        refused,
        total,
        "0.5%",
        show,
    )
    report("GSM8K rollouts: undecided", undecided, total, "0.5%", show)

    swaps = {
        chain: [
            text
            for value, text in numbers(last_paragraph(chain)).items()
            if value != gold[chain.id]
        ]
        for chain in stating
    }
    swappable = [chain for chain, others in swaps.items() if others]
    accepted = [chain for chain in swappable if any(verdict(chain, text) for text in swaps[chain])]
    report(
        "The same: accepts any other number of that paragraph as the reference",
        accepted,
        len(swappable),
        "2%",
        show,
    )

    maths = read(folder / "rollouts/math500.jsonl.gz")
    verdicts = {chain.id: verdict(chain) for chain in maths}
    report("MATH-500 rollouts: right", [c for c in maths if verdicts[c.id]], len(maths), "", False)
    report(
        "MATH-500 rollouts: undecided",
        [c for c in maths if verdicts[c.id] is None],
        len(maths),
        "",
        show,
    )


if __name__ == "__main__":
    main()
