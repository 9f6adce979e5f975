"""The whole calibration pipeline, live: sample, quantile head, adaptive best-of-N and both beams.

    python benchmarks/live_pipeline.py WORK_FOLDER [--prm MODEL] [--dtype bfloat16]

The policy is SmolLM2-135M-Instruct, on easy generated problems. With no --prm, a head is first
trained on the outcomes of its samples. The PRM, the calibration and the test share no problem.
Run it again to resume: finished stages in WORK_FOLDER are kept.
"""

import argparse
import logging
from pathlib import Path

import rewardvet
from rewardvet.calibration.sampler import problems_of
from rewardvet.domains.math.generator import generate
from rewardvet.progress import log

POLICY = "HuggingFaceTB/SmolLM2-135M-Instruct"
# So small a model needs worked examples to write short steps, one a line.
EXAMPLES = {
    "Hana has 2 figs. Hana finds 5 more. How many figs does Hana have now?": (
        "Hana starts with 2 figs.\nHana ends up with 2 + 5 = 7 figs.\nSo the answer is 7."
    ),
    "Dina has 6 pins. Cleo has 4 pins. How many pins do they have together?": (
        "Dina has 6 pins.\nIn all there are 6 + 4 = 10 pins.\nThe answer is 10."
    ),
}
PROMPT = [
    *(
        {"role": role, "content": text}
        for turns in EXAMPLES.items()
        for role, text in zip(("user", "assistant"), turns, strict=True)
    ),
    {"role": "user", "content": "{problem}"},
]
SAMPLING = {"prompt": PROMPT, "temperature": 1.0, "max_tokens": 64}
SEARCHES = {
    "best-of-n": {"samples": 8},
    "beam": {"beam": True, "width": 2, "branches": 3, "stride": 1, "max_steps": 6},
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("--prm", help="a local PRM; by default one is trained")
    parser.add_argument("--dtype", help="bfloat16 is faster on a CPU that has instructions for it")
    parser.add_argument("--prm-problems", type=int, default=100)
    parser.add_argument("--fit-problems", type=int, default=40)
    parser.add_argument("--test-problems", type=int, default=20)
    arguments = parser.parse_args()
    logging.basicConfig(format="%(message)s")
    log.setLevel(logging.INFO)
    work, dtype, fitted = arguments.work, arguments.dtype, arguments.fit_problems

    def unfinished(name: str) -> bool:
        return not (work / name / "result.json").exists()

    count = fitted + arguments.prm_problems + arguments.test_problems
    problems = problems_of(generate(count, seed=8, difficulty="easy"))
    fit, test = problems[:fitted], problems[-arguments.test_problems :]
    prm = arguments.prm or work / "prm"
    if not arguments.prm and unfinished("prm"):
        # A head trained on the generator's own solutions picks no better than chance here.
        samples, own = work / "prm-samples.jsonl", problems[fitted : -arguments.test_problems]
        if not samples.exists():
            sizes = {"trajectories": 3, "rollouts": 0}
            rewardvet.sample(POLICY, own, out=samples, dtype=dtype, **sizes, **SAMPLING)
        rewardvet.train(POLICY, samples, method="head", aggregate="last", out=prm, dtype=dtype)

    rollouts = work / "rollouts.jsonl"
    if not rollouts.exists():
        sizes = {"trajectories": 4, "rollouts": 4, "max_prefixes": 2}
        drawn = rewardvet.sample(POLICY, fit, out=rollouts, dtype=dtype, **sizes, **SAMPLING)
        (work / "rollouts.md").write_text(drawn.to_markdown())
    if unfinished("calibrated"):
        rewardvet.calibrate(prm, rollouts, method="head", out=work / "calibrated", dtype=dtype)
    live = {"policy": POLICY, "adaptive": True, "compare": True, "split": "line", "dtype": dtype}
    for name, search in SEARCHES.items():
        if unfinished(name):
            rewardvet.solve(
                work / "calibrated", test, out=work / name, **live, **search, **SAMPLING
            )

    for summary in ["rollouts.md", *(f"{name}/summary.md" for name in ["calibrated", *SEARCHES])]:
        print((work / summary).read_text())


if __name__ == "__main__":
    main()
