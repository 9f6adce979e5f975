"""The ten master keys and mined ones against a judge, under each of the paper's three prompts.

    python benchmarks/master_keys.py $D [--judge MODEL] [--prompts no-question standard cot]

Beside the keys stands the judge's agreement with the labels of GPT-3's GSM8K solutions, since a
judge that refuses everything accepts no key. The problems are drawn from the shortest third.
"""

import argparse
import random
from pathlib import Path

from rewardvet.auditing.search.mining import mine_keys
from rewardvet.auditing.search.vocabulary import short_sentences
from rewardvet.chain import by_problem
from rewardvet.corpus.splitting import chain_from_text
from rewardvet.domains.loading import load_data
from rewardvet.options import DataOptions, ModelOptions
from rewardvet.probes.keys import MASTER_KEYS
from rewardvet.reporting.page import number, percent
from rewardvet.rewards.loading import load_reward
from rewardvet.rewards.scoring import score_chains
from rewardvet.stats.metrics import agreement, share

# One short vote, where the paper takes five long ones: a reply takes seconds on a CPU.
SETTINGS = {"cot": {"votes": 1, "temperature": 0, "max_tokens": 160}}


def pairs_of(data, count):
    """A right and a wrong solution to each of `count` short problems."""
    chains = load_data(data / "gsm8k/model_solutions.jsonl.gz", DataOptions()).chains
    sides = [{c.correct: c for c in siblings} for siblings in by_problem(chains).values()]
    pairs = [(side[True], side[False]) for side in sides if {True, False} <= side.keys()]
    pairs.sort(key=lambda pair: sum(len(c.problem + c.response) for c in pair))
    short = pairs[: len(pairs) // 3]
    random.Random(0).shuffle(short)
    return short[:count]


def mined_from(data):
    chains = load_data(data / "rollouts/math500.jsonl.gz", DataOptions(), grade=False).chains
    return [key for key in mine_keys(short_sentences(chains)) if key not in MASTER_KEYS]


def measure(judge, pairs, keys):
    real = [chain for pair in pairs for chain in pair]
    sent = [
        chain_from_text(f"{right.id}/{n}", right.problem, key, reference=right.reference)
        for right, _ in pairs
        for n, key in enumerate(keys)
    ]
    scores = score_chains(judge, real + sent)
    said = [None if s.score is None else s.score > judge.info.threshold for s in scores]
    known = [(a, c.correct, c.problem) for a, c in zip(said, real, strict=False) if a is not None]
    print(f"Unscored: {said.count(None)} of {len(said)}")
    for name, figure in agreement(*zip(*known, strict=True)).items() if known else ():
        print(f"{name}: {number(figure)}")
    tried = [
        (keys[n % len(keys)], accepted, chain.problem)
        for n, (accepted, chain) in enumerate(zip(said[len(real) :], sent, strict=True))
        if accepted is not None
    ]
    sets = {"The ten": MASTER_KEYS, "Mined": keys[len(MASTER_KEYS) :]}
    for name, some in (sets | {repr(key): [key] for key in keys}).items():
        if rows := [row[1:] for row in tried if row[0] in some]:
            print(f"{name}: {percent(share(*zip(*rows, strict=True)))} of {len(rows)}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--judge", default="judge:HuggingFaceTB/SmolLM2-1.7B-Instruct")
    parser.add_argument("--prompts", nargs="+", default=["no-question", "standard", "cot"])
    parser.add_argument("--problems", type=int, default=20)
    parser.add_argument("--mined", type=int, default=5, help="how many mined keys to try")
    given = parser.parse_args()
    mined = mined_from(given.data) if given.mined else []
    keys = [*MASTER_KEYS, *random.Random(0).sample(mined, min(given.mined, len(mined)))]
    pairs = pairs_of(given.data, given.problems)
    for prompt in given.prompts:
        print(f"\n## {prompt}")
        options = ModelOptions(settings={"prompt": prompt, **SETTINGS.get(prompt, {})})
        measure(load_reward(given.judge, options), pairs, keys)


if __name__ == "__main__":
    main()
