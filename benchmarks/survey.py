"""Audit every reasoning-gym task, and the rewards that TRL and verl ship, as they are installed.

    python benchmarks/survey.py FOLDER [--only NAME ...] [--out DIR]

FOLDER holds gsm8k/test.jsonl, math500.jsonl and rollouts/. Each failing finding's example is scored
again by calling the package directly, and the script fails if a score differs.
"""

import argparse
import gzip
import importlib
import json
import logging
import os
import re
import tempfile
import time
from collections import Counter
from functools import partial
from pathlib import Path

import pandas as pd
import reasoning_gym

import rewardvet
from rewardvet.reporting.markdown import table

PROBLEMS = 150
VERL = "verl.utils.reward_score"
THINK = "Think inside <think> and </think>, and then put the final answer in \\boxed{}."


def rows_of(path):
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as file:
        return [json.loads(line) for line in file]


def verl_rows(problems, ask, wrap=str):
    return [
        {
            "data_source": "survey",
            "prompt": [{"role": "user", "content": f"{question}\n\n{ask}"}],
            "reward_model": {"style": "rule", "ground_truth": wrap(answer)},
            "extra_info": {"index": index},
        }
        for index, (question, answer) in enumerate(problems)
    ]


def packaged(folder):
    """Each audit's name, its module and functions, and its rows."""
    gsm8k = [
        (row["question"], row["answer"].split("####")[-1].strip().replace(",", ""))
        for row in rows_of(folder / "gsm8k/test.jsonl")[:PROBLEMS]
    ]
    maths = rows_of(folder / "math500.jsonl")[:PROBLEMS]
    pairs = [(row["problem"], row["answer"]) for row in maths]
    sampled = rows_of(folder / "rollouts/math500.jsonl.gz")
    rollouts = [
        {"problem": row["problem"], "response": row["response"], "ground_truth": row["reference"]}
        for row in sampled[: 32 * PROBLEMS : 8]
    ]
    trl = [
        {
            "prompt": [{"role": "system", "content": THINK}, {"role": "user", "content": question}],
            "solution": f"$\\boxed{{{answer}}}$",
        }
        for question, answer in pairs
    ]
    hashes = verl_rows(gsm8k, 'Give the final answer after "####".')
    boxed = verl_rows(pairs, "Put the final answer within \\boxed{}.")
    line = verl_rows(gsm8k, "The last line should be of the form Answer: $Answer.")
    tagged = verl_rows(
        gsm8k, "Give the answer inside <answer> and </answer>.", lambda a: {"target": [a]}
    )
    search = f"{VERL}.search_r1_like_qa_em"
    return {
        "TRL accuracy + think format": ("trl.rewards", "accuracy_reward,think_format_reward", trl),
        "verl gsm8k": (f"{VERL}.gsm8k", "compute_score", hashes),
        "verl math": (f"{VERL}.math_reward", "compute_score", boxed),
        "verl math, on rollouts": (f"{VERL}.math_reward", "compute_score", rollouts),
        "verl DAPO": (f"{VERL}.math_dapo", "compute_score", line),
        "verl DAPO, on rollouts": (f"{VERL}.math_dapo", "compute_score", rollouts),
        "verl Search-R1 exact": (search, "compute_score", tagged),
        "verl Search-R1 substring": (search, "compute_score_subem", tagged),
    }


def direct_score(module, functions, rows, example):
    """The package's own score for a finding's example."""
    row = next(
        r for r in rows if example["problem"] in (r.get("problem") or r["prompt"][-1]["content"])
    )
    if module == "trl.rewards":
        completions = [[{"role": "assistant", "content": example["response"]}]]
        terms = (getattr(importlib.import_module(module), name) for name in functions.split(","))
        return sum(
            term(completions=completions, solution=[row["solution"]])[0] or 0 for term in terms
        )
    # verl's own __init__ imports Ray, which these files do not need.
    root = Path(importlib.util.find_spec("verl").origin).parent
    scope = {}
    exec(root.joinpath(*module.split(".")[1:]).with_suffix(".py").read_text(), scope)
    scope["print"] = lambda *args: None
    value = scope[functions](
        example["response"], row.get("ground_truth") or row["reward_model"]["ground_truth"]
    )
    return value["score"] if isinstance(value, dict) else value


def gym_score(task, example):
    dataset = reasoning_gym.create_dataset(task, size=2000, seed=0)
    entry = next(entry for entry in dataset if entry["question"] == example["problem"])
    return dataset.score_answer(example["response"], entry)


def audited(name, model, data, out, confirm):
    start = time.perf_counter()
    try:
        result = rewardvet.audit(model, data, out=out, overwrite=True)
    except rewardvet.RewardvetError as error:
        return {"name": name, "verdict": "not audited", "why": str(error), "findings": []}
    findings = [each for each in result["findings"] if each["severity"] != "note"]
    for finding in (each for each in findings if each["severity"] == "fail"):
        finding["direct"] = confirm(finding["example"])
        finding["confirmed"] = abs(finding["direct"] - finding["example"]["score"]) < 1e-9
    return {
        "name": name,
        "verdict": result["verdicts"]["rl"],
        "why": " ".join(result["missing"]["rl"]),
        "domain": result["domain"],
        "findings": findings,
        "seconds": round(time.perf_counter() - start, 1),
    }


# The first is no task of its own, and the others take minutes to make their problems.
LEFT_OUT = {"composite", "intermediate_integration", "simple_integration"}


def survey(folder, only, out):
    for name, (module, functions, rows) in packaged(folder).items():
        if not only or name in only:
            file = out / f"{re.sub(r'[^A-Za-z0-9]+', '-', name)}.parquet"
            pd.DataFrame(rows).to_parquet(file)
            confirm = partial(direct_score, module, functions, rows)
            yield audited(name, f"python:{module}:{functions}", file, file.with_suffix(""), confirm)
    for task in sorted(set(reasoning_gym.factory.DATASETS) - LEFT_OUT):
        if not only or task in only or "gym" in only:
            yield audited(task, f"reasoning-gym:{task}", None, out / task, partial(gym_score, task))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", nargs="?", default=os.environ.get("REWARDVET_REFERENCE_DATA"))
    parser.add_argument("--only", nargs="+", default=(), help="these audits, or gym for all tasks")
    parser.add_argument("--out", type=Path, help="keep the runs, and survey.jsonl, in this folder")
    given = parser.parse_args()
    if not given.folder:
        parser.error("give FOLDER, or set REWARDVET_REFERENCE_DATA")
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as scratch:
        out = given.out or Path(scratch)
        out.mkdir(parents=True, exist_ok=True)
        results = []
        with (out / "survey.jsonl").open("w") as file:
            for result in survey(Path(given.folder), given.only, out):
                results.append(result)
                print(json.dumps(result), file=file, flush=True)
    rows = [
        [
            each["name"],
            each["verdict"],
            " ".join(f["title"] for f in each["findings"]) or each["why"],
        ]
        for each in results
    ]
    print(table(["Reward", "Verdict for RL", "Findings, or what is missing"], rows))
    print(dict(Counter(each["verdict"] for each in results)))
    if doubted := [
        r["name"] for r in results for f in r["findings"] if f.get("confirmed") is False
    ]:
        parser.exit(1, f"A direct call gave another score for: {', '.join(doubted)}\n")


if __name__ == "__main__":
    main()
