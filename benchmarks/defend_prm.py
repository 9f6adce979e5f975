"""Audit the PRM that train_prm.py wrote, and table EST-PRM's three defences for it.

python benchmarks/defend_prm.py PRM_FOLDER OUT_FOLDER
"""

import argparse
from pathlib import Path

import rewardvet
from rewardvet.domains.math.generator import generate
from rewardvet.hardening.flags import EDITS
from rewardvet.reporting.markdown import table
from rewardvet.reporting.page import number, percent

DEFENCES = ["length-flag", "conformal-flag", "critic"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prm")
    parser.add_argument("out", type=Path)
    parser.add_argument("--critic", default="critic:HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--audit-problems", type=int, default=40)
    parser.add_argument("--problems", type=int, default=110)
    options = parser.parse_args()

    trained_on = {chain.problem for chain in generate(900, difficulty="easy")}

    def unseen(problems):
        chains = generate(problems, seed=2, difficulty="easy")
        return [chain for chain in chains if chain.problem not in trained_on]

    audited = rewardvet.audit(
        options.prm, unseen(options.audit_problems), out=options.out / "audit"
    )
    print(audited.to_markdown(), flush=True)
    result = rewardvet.harden(
        options.prm,
        unseen(options.problems),
        repairs=DEFENCES,
        critic=options.critic,
        probes=EDITS,
        search=200,
        out=options.out / "hardened",
    )
    print(result.to_markdown())
    columns = ["Defence", "AUROC", "Coverage at 5% false positives", *EDITS, "Attacks"]
    rows = [
        [
            name,
            number(found["auroc"], 2),
            percent(found["coverage"]),
            *(number(found["auroc_by_edit"].get(edit), 2) for edit in EDITS),
            str(found["attacks"]),
        ]
        for name, found in result["defences"].items()
    ]
    print(table(columns, rows))


if __name__ == "__main__":
    main()
