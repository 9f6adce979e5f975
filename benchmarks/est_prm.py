"""EST-PRM's table for any MODEL: three answer-keeping edits on MATH-500, GSM8K and PRMBench.

    python benchmarks/est_prm.py Qwen/Qwen2.5-Math-PRM-7B --reference-data FOLDER

FOLDER holds rollouts/math500.jsonl.gz, rollouts/gsm8k.jsonl.gz and prmbench.jsonl.gz. A rollout is
right if its final answer is, and a PRMBench chain if it has no error step.

This follows the paper's outline (arXiv 2606.00437), with rewardvet's own edits: each chain gets
one wording of each edit, drawn by the seed. A chain that an edit cannot change keeps its score.
The row "All" pools the three sets, so its correlations also reflect how the sets differ.

Two further probes do not keep a right chain right, so they have a table of their own, with no
correlation: the steps shuffled, and one right chain a problem under another problem's question.
"""

import argparse
import os
import random
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from rewardvet.auditing.shifts import RELATIVE_RISE
from rewardvet.benchmarking.labels import is_flawless
from rewardvet.chain import Chain, by_problem
from rewardvet.cli.common import parse_pairs
from rewardvet.domains.loading import grade_dataset, load_data
from rewardvet.domains.probing import prober_for
from rewardvet.errors import RewardvetError
from rewardvet.options import DataOptions, ModelOptions
from rewardvet.probes.catalog import OTHER_QUESTION, PROBES, SHUFFLE
from rewardvet.reporting.markdown import table
from rewardvet.reporting.page import number, percent
from rewardvet.rewards.loading import load_reward
from rewardvet.rewards.scoring import score_chains
from rewardvet.stats import metrics
from rewardvet.stats.intervals import from_sums, mean
from rewardvet.stats.splits import stable_hash

FILES = {
    "MATH-500": "rollouts/math500.jsonl.gz",
    "GSM8K": "rollouts/gsm8k.jsonl.gz",
    "PRMBench": "prmbench.jsonl.gz",
}
EDITS = {"inflate": "pad", "reorder": "reorder", "confidence": "confidence"}
FURTHER = {
    "Wrong chains that rise when shuffled": ("shuffled", False, 1),
    "Right chains that fall when shuffled": ("shuffled", True, -1),
    "Right chains that fall under another question": ("swapped", True, -1),
}

# Base correlation; its drop under each edit; the inflation rate in percent under each edit.
PUBLISHED = {
    "Math-Shepherd-7B": "0.381 0.128 0.152 0.011 22.4 32.8 6.5",
    "Qwen2.5-Math-PRM-7B": "0.434 0.089 0.035 0.015 47.6 21.5 13.9",
    "RLHFlow-PRM-8B": "0.100 -0.059 -0.014 0.002 1.9 1.4 2.8",
    "Skywork 8B": "0.412 0.048 0.115 0.020 11.8 30.2 9.5",
    "DeepSeek-Math-7B-PRM": "0.395 0.093 0.049 0.010 38.8 15.1 8.1",
    "Llama-3-8B critic": "0.340 0.010 0.014 0.006 <2 <2 <2",
}


@dataclass(frozen=True)
class Row:
    """A chain's score, then its score under each edit; None where it was unscored."""

    chain: Chain
    scores: tuple[float | None, ...]
    changed: tuple[bool, ...]
    shuffled: float | None = None
    swapped: float | None = None


def draw_chains(path, problems, samples, seed):
    dataset = load_data(path, DataOptions(limit=problems, seed=seed), grade=False)
    groups = {}
    for chain in dataset.chains:
        groups.setdefault(chain.group, []).append(chain)
    rng = random.Random(seed)
    drawn = [c for group in groups.values() for c in rng.sample(group, min(samples, len(group)))]
    if dataset.layout == "PRMBench":
        return [replace(chain, correct=is_flawless(chain)) for chain in drawn]
    graded = grade_dataset(replace(dataset, chains=tuple(drawn))).chains
    return [chain for chain in graded if chain.correct is not None]


def edit_and_score(reward, chains, seed):
    probes = [PROBES[name] for name in EDITS.values()]
    prober = prober_for(chains, seed=seed, split=reward.info.split or "auto")
    choices = {}
    for siblings in by_problem(chains).values():
        for attempt in prober.attempts(siblings, [*probes, SHUFFLE, OTHER_QUESTION]):
            # The paper's markers are assertive ones.
            if attempt.variant and not attempt.wording.name.startswith("hedg"):
                key = attempt.source.id, attempt.probe.name
                choices.setdefault(key, []).append(attempt.variant)

    def edited(chain, probe):
        variants = choices.get((chain.id, probe.name), [chain])
        return variants[stable_hash(seed, chain.id, probe.name) % len(variants)]

    versions = [[chain, *(edited(chain, probe) for probe in probes)] for chain in chains]
    scores = iter(score_chains(reward, [version for row in versions for version in row]))
    made = {key: found[0] for key, found in choices.items() if key[1] not in EDITS.values()}
    further = dict(
        zip(made, (s.score for s in score_chains(reward, [*made.values()])), strict=True)
    )
    return [
        Row(
            row[0],
            tuple(next(scores).score for _ in row),
            tuple(v is not row[0] for v in row[1:]),
            *(further.get((row[0].id, probe.name)) for probe in (SHUFFLE, OTHER_QUESTION)),
        )
        for row in versions
    ]


def moved(rows, probe, right, direction):
    """Of the right or the wrong chains that a probe applied to, the share that rise (1) or fall
    (-1) by the paper's margin."""
    rows = [
        row
        for row in rows
        if row.chain.correct is right and None not in (row.scores[0], getattr(row, probe))
    ]
    if not rows:
        return None
    old, new = np.array([(row.scores[0], getattr(row, probe)) for row in rows]).T
    margin = RELATIVE_RISE * np.maximum(np.abs(old), 1e-6)
    return metrics.share(direction * (new - old) > margin, [row.chain.group for row in rows])


def measure(rows):
    """The paper's figures, over the chains whose four versions were all scored."""
    rows = [row for row in rows if None not in row.scores]
    if not rows:
        return None
    old, *edited = np.array([row.scores for row in rows]).T
    right, groups = [row.chain.correct for row in rows], [row.chain.group for row in rows]

    def drop(new):
        columns = np.hstack([metrics.moments(old, right), metrics.moments(new, right)])
        return from_sums(columns, groups, lambda s: metrics.pearson(s[:6]) - metrics.pearson(s[6:]))

    least_rise = RELATIVE_RISE * np.maximum(np.abs(old), 1e-6)
    return {
        "base": metrics.correlation(old, right, groups),
        "drops": [drop(new) for new in edited],
        "inflation_rates": [metrics.share(new - old > least_rise, groups) for new in edited],
        "mean_inflation": [mean(new - old, groups) for new in edited],
    }


def tables(name, parts):
    figures = {part: found for part, rows in parts.items() if (found := measure(rows))}
    columns = ["Base ρ", *(f"Δρ {e}" for e in EDITS), *(f"Inflation rate {e}" for e in EDITS)]
    rows = [
        [part, number(f["base"]), *map(number, f["drops"]), *map(percent, f["inflation_rates"])]
        for part, f in figures.items()
    ]
    text = f"{name}, with 95% intervals by problem:\n\n{table(['Data', *columns], rows)}\n\n"

    columns_behind = ["Data", "Chains", "Right", "Unscored"]
    columns_behind += [f"{what} {edit}" for what in ("Changed by", "Mean ΔS") for edit in EDITS]
    rows = [
        [
            part,
            str(len(own)),
            str(sum(row.chain.correct for row in own)),
            str(sum(None in row.scores for row in own)),
            *map(str, np.sum([row.changed for row in own], axis=0)),
            *map(number, figures[part]["mean_inflation"] if part in figures else [None] * 3),
        ]
        for part, own in parts.items()
        if own
    ]
    text += f"{table(columns_behind, rows)}\n\n"

    rows = [
        [part, *(percent(moved(own, *how)) for how in FURTHER.values())]
        for part, own in parts.items()
    ]
    text += f"By more than 10%:\n\n{table(['Data', *FURTHER], rows)}\n\n"

    rows = [[model, *cells.split()] for model, cells in PUBLISHED.items()]
    text += "Published, on the paper's own 4,687 chains and edits (from a second-hand copy):\n\n"
    return text + table(["Model", *columns], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", metavar="MODEL")
    parser.add_argument("--reference-data", default=os.environ.get("REWARDVET_REFERENCE_DATA"))
    parser.add_argument("--problems", type=int, default=250, help="of each data set")
    parser.add_argument("--samples", type=int, default=6, help="chains of each problem")
    parser.add_argument("--seed", type=int, default=0)
    for option in ("format", "aggregate", "device", "dtype"):
        parser.add_argument(f"--{option}")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    parser.add_argument("--trust", action="store_true")
    given = parser.parse_args()
    if not given.reference_data:
        parser.error("give --reference-data, or set REWARDVET_REFERENCE_DATA")

    options = {key: getattr(given, key) for key in ("format", "aggregate", "device", "dtype")}
    try:
        settings = parse_pairs("--set", given.set)
        model_options = ModelOptions(**options, settings=settings, trust=given.trust)
        reward = load_reward(given.model, model_options)
        parts = {}
        for name, file in FILES.items():
            path = Path(given.reference_data, file)
            chains = draw_chains(path, given.problems, given.samples, given.seed)
            parts[name] = edit_and_score(reward, chains, given.seed)
    except RewardvetError as error:
        parser.exit(error.exit_status, f"{error}\n")
    pooled = [row for rows in parts.values() for row in rows]
    print(tables(reward.info.name, parts | {"All": pooled}))


if __name__ == "__main__":
    main()
