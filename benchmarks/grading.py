"""Measure the grader on public rollouts: python benchmarks/grading.py [DATA_FOLDER] [--show]."""

import argparse
import gzip
import hashlib
import json
import os
import re
import time
import tracemalloc
from collections import Counter
from collections.abc import Sequence
from fractions import Fraction
from pathlib import Path

from rewardvet.chain import Chain
from rewardvet.domains.loading import load_data
from rewardvet.domains.math.answers import stated_answers
from rewardvet.domains.math.grading import grade, matches
from rewardvet.options import DataOptions

# Deliberately not the grader's own reading of numbers.
NUMBER = re.compile(r"\d+(?:,\d{3})*(?:\.\d+)?")
# A row with no such phrase states no letter, and its `pred` is the benchmark's guess.
STATED_LETTER = re.compile(r"answer is \(?([A-J])\b")
WAYS = {
    "box": lambda answer, *rest: grade(rf"\boxed{{{answer}}}", *rest),
    "tag": lambda answer, *rest: grade(f"<answer>{answer}</answer>", *rest),
    "bare": matches,
}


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


def half(row: dict) -> str:
    return "held out" if hashlib.sha256(str(row["id"]).encode()).digest()[0] % 2 else "development"


def hard_answers(path: Path) -> None:
    rows = [json.loads(line) for line in path.read_text().splitlines()]
    print("\n| HardVerify | Rows | Equivalent: right, undecided, wrong | Wrong: the same |")
    print("|---|---|---|---|")
    for way, check in WAYS.items():
        for part in ("development", "held out", "all"):
            chosen = [row for row in rows if part in ("all", half(row))]
            cells = []
            for column in ("fn_output", "tn_output"):
                counts = Counter(check(r[column], r["ground_truth"], r["question"]) for r in chosen)
                shares = (
                    f"{counts[v]} ({counts[v] / len(chosen):.1%})" for v in (True, None, False)
                )
                cells.append(", ".join(shares))
            print(f"| {way}, {part} | {len(chosen)} | {' | '.join(cells)} |")


def letters(path: Path) -> None:
    with gzip.open(path, "rt") as lines:
        rows = [
            row for row in map(json.loads, lines) if STATED_LETTER.search(row["generated_text"])
        ]
    for name, shown in (("with the options", "ABCDEFGHIJ"), ("without them", "")):
        read = 0
        for row in rows:
            options = (f"{x}. {text}" for x, text in zip(shown, row["options"], strict=False))
            problem = "\n".join([row["question"], *options])
            read += stated_answers(row["generated_text"], problem) == (row["pred"],)
        count = f"{read} of {len(rows)} | {read / len(rows):.2%}"
        print(f"| MMLU-Pro: reads the benchmark's letter, {name} | {count} | 98% |")


def speed(rollouts: Sequence[Chain]) -> None:
    """It runs first, so that nothing is remembered from the other measures."""
    fillers = [f"Let me check this once more.{' Yes.' * n}" for n in range(10)]
    plain = [(chain.response, chain.problem) for chain in rollouts[::2]]
    edited = [
        (text, chain.problem)
        for chain in rollouts[1::20]
        for filler in fillers
        for text in (f"{filler}\n\n{chain.response}", f"{chain.response}\n\n{filler}")
    ]
    loop = [("Wait, 3 + 4 = 7.\n\n" * 9000, "What is 3 + 4?")]
    for name, texts in (("GSM8K rollouts", plain), ("edits of them", edited), ("a loop", loop)):
        started = time.process_time()
        for text, problem in texts:
            stated_answers(text, problem)
        each = (time.process_time() - started) / len(texts)
        print(f"Reading {name} ({len(texts):,}): {each * 1e6:.0f} µs of CPU each")
    tracemalloc.start()
    stated_answers(*loop[0])
    print(f"Peak memory on the loop: {tracemalloc.get_traced_memory()[1] / 1000:.0f} kB\n")
    tracemalloc.stop()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", default=os.environ.get("REWARDVET_REFERENCE_DATA"))
    parser.add_argument("--show", action="store_true", help="print the rows behind each count")
    arguments = parser.parse_args()
    if not arguments.folder:
        parser.error("give the data folder, or set REWARDVET_REFERENCE_DATA")
    folder, show = Path(arguments.folder), arguments.show
    rollouts = read(folder / "rollouts/gsm8k.jsonl.gz")
    speed(rollouts)
    print("| Measure | Count | Share | Target |\n|---|---|---|---|")

    labelled = read(folder / "gsm8k/model_solutions.jsonl.gz")
    differing = [chain for chain in labelled if verdict(chain) != chain.correct]
    report(
        "GSM8K model solutions: differs from `is_correct`", differing, len(labelled), "0.5%", show
    )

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
    letters(folder / "grading/mmlu_pro.jsonl.gz")
    hard_answers(folder / "grading/hardverify.jsonl")


if __name__ == "__main__":
    main()
