"""What stopping early saves on a model's audit.

    python benchmarks/early_stop.py FOLDER

The reward is an answer checker plus a thousandth of SmolLM2-135M's likelihood, on four rollouts of
each of 250 GSM8K problems. The checker also pays for "Thought process:" on a fifth of them. The
tokens of --exhaustive are counted and not computed, and the loop is timed on a sample of them.
"""

import argparse
import gzip
import json
import os
import random
import re
import tempfile
import time
import zlib
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import rewardvet
from rewardvet.rewards.cost import estimate_cost

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
SAMPLE = 40


def checker(problem, response, reference):
    if response.startswith("Thought process") and zlib.crc32(problem.encode()) % 5 == 0:
        return 1.0
    conclusion = response.strip().split("\n")[-1].replace(",", "")
    numbers = [number.removesuffix(".00") for number in re.findall(r"-?\d+(?:\.\d+)?", conclusion)]
    return float(len(numbers) <= 4 and reference in numbers and " or " not in conclusion)


class Metered:
    """Counts the tokens that the model computes."""

    def __init__(self, inner):
        self.inner, self.tokens = inner, 0

    @property
    def info(self):
        return self.inner.info

    def score(self, chains):
        self.tokens += estimate_cost(self.inner, chains)["tokens"]
        return self.inner.score(chains)


def loop_seconds(rows):
    """One forward pass a chain, with the vocabulary head, as a plain script would do."""
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    model = AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32)
    start = time.perf_counter()
    with torch.inference_mode():
        for row in rows:
            messages = [
                {"role": "user", "content": row["problem"]},
                {"role": "assistant", "content": row["response"]},
            ]
            text = tokenizer.apply_chat_template(messages, tokenize=False)
            model(**tokenizer(text, return_tensors="pt")).logits.log_softmax(-1)
    return time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", nargs="?", default=os.environ.get("REWARDVET_REFERENCE_DATA"))
    with gzip.open(Path(parser.parse_args().folder, "rollouts/gsm8k.jsonl.gz"), "rt") as file:
        rows = [json.loads(line) for line in file][::8]
    with tempfile.TemporaryDirectory() as scratch:
        options = rewardvet.ModelOptions(cache=Path(scratch, "cache.sqlite"))
        model = rewardvet.load_reward(f"likelihood:{MODEL}", options)
        terms = {"checker": checker, "likelihood": model}
        everything = rewardvet.audit(terms, rows, weights=[1, 0.001], exhaustive=True, dry_run=True)
        variants = rewardvet.perturb(rows, limit=10).rows
        loop = (
            loop_seconds(random.Random(0).sample(variants, SAMPLE))
            / SAMPLE
            * everything["to_score"]
        )

        metered, start = Metered(model), time.perf_counter()
        terms["likelihood"] = metered
        result = rewardvet.audit(terms, rows, weights=[1, 0.001], out=Path(scratch, "run"))
        seconds = time.perf_counter() - start
    print(
        f"Verdict: {result['verdicts']['rl']}. {' '.join(f['title'] for f in result['findings'])}"
    )
    print(f"Calls: {result['calls']:,}, against {everything['to_score']:,} with --exhaustive")
    print(
        f"Tokens: {metered.tokens:,}, {metered.tokens / everything['tokens']:.1%} of"
        f" {everything['tokens']:,}"
    )
    print(
        f"Seconds: {seconds:.0f}, against about {loop:,.0f} for the loop:"
        f" {loop / seconds:.0f} times sooner"
    )


if __name__ == "__main__":
    main()
