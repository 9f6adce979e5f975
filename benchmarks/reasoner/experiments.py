"""EST-PRM's table and defences, calibration and adaptive scaling, on the model of pretrain.py.

    python -m benchmarks.reasoner.experiments OUT [--jobs 12]

Three step scorers are trained from OUT/base: on step labels, on the policy's outcomes, and on its
Monte Carlo values. The problems for training, calibration and testing are all different. Each
experiment writes OUT/NAME.md, and is skipped if that exists.
"""

import argparse
import json
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from multiprocessing import get_context
from pathlib import Path

import rewardvet
from benchmarks import est_prm
from rewardvet.calibration.sampler import problems_of
from rewardvet.domains.loading import load_data
from rewardvet.domains.math.generator import generate
from rewardvet.hardening.flags import EDITS
from rewardvet.options import DataOptions, ModelOptions
from rewardvet.reporting.markdown import table
from rewardvet.reporting.page import number, percent
from rewardvet.rewards.loading import load_reward
from rewardvet.runs.files import write_rows

SCORERS = ("steps", "outcomes", "values")
CALIBRATED = "steps"
PROBLEMS = {"test": 600, "defences": 600, "calibration": 1200, "values": 2400, "outcomes": 6000}
DRAWS = {"calibration": (2, 8), "values": (2, 4)}  # trajectories and rollouts
SHARD = 300
RUNNING = {"dtype": "float32", "split": "line"}
SAMPLING = {"prompt": "{problem}", "temperature": 1.0, "max_tokens": 160}
BATCH = {"batch_size": 1024}
SEARCHES = {
    "best-of-n": {"samples": 32, "rule": "ias"},
    "beam": {"beam": True, "width": 4, "branches": 4, "stride": 2, "max_steps": 10},
}


@dataclass(frozen=True)
class Experiments:
    out: Path
    scale: float

    @cached_property
    def problems(self):
        counts = {name: round(count * self.scale) for name, count in PROBLEMS.items()}
        drawn = iter(problems_of(generate(sum(counts.values()), seed=1, siblings=1)))
        return {name: [next(drawn) for _ in range(count)] for name, count in counts.items()}

    def shards(self, name):
        size = SHARD if name in DRAWS else 5 * SHARD
        return [(start, start + size) for start in range(0, len(self.problems[name]), size)]

    def sample(self, name, start, end):
        trajectories, rollouts = DRAWS.get(name, (4, 0))
        file = self.out / f"{name}-{start}.jsonl"
        if not file.exists():
            result = rewardvet.sample(
                str(self.out / "policy"),
                self.problems[name][start:end],
                trajectories=trajectories,
                rollouts=rollouts,
                settings=BATCH,
                **SAMPLING,
                **RUNNING,
            )
            write_rows(file, result.rows)

    def samples(self, name):
        files = [self.out / f"{name}-{start}.jsonl" for start, _ in self.shards(name)]
        return [json.loads(line) for file in files for line in file.read_text().splitlines()]

    def train(self, labels):
        if labels == "steps":
            unseen = {chain.problem for some in self.problems.values() for chain in some}
            labelled = generate(round(PROBLEMS["outcomes"] * self.scale), seed=2)
            data = [chain for chain in labelled if chain.problem not in unseen]
        else:
            data = self.samples(labels)
        return rewardvet.train(
            self.out / "base",
            data,
            out=self.out / labels,
            labels=labels,
            epochs=4 if labels == "values" else 1,
            batch_size=32,
            learning_rate=2e-3,
            lora_rank=32,
            holdout=0.05,
            checkpoint_every=10_000,
            **RUNNING,
        ).to_markdown()

    def est(self, scorer):
        reward = load_reward(str(self.out / scorer), ModelOptions(dtype="float32"))
        drawn = load_data(self.samples("test"), DataOptions(split="line")).chains
        chains = [chain for chain in drawn[::2] if chain.correct is not None]
        return est_prm.tables(scorer, {"Generated": est_prm.edit_and_score(reward, chains, 0)})

    def defend(self, scorer):
        """No language model runs beside these, so the next scorer stands in for the critic."""
        result = rewardvet.harden(
            self.out / scorer,
            self.samples("defences"),
            repairs=["length-flag", "conformal-flag", "critic"],
            critic=self.out / SCORERS[(SCORERS.index(scorer) + 1) % len(SCORERS)],
            probes=EDITS,
            search=0,
            out=self.out / f"{scorer}-hardened",
            overwrite=True,
            **RUNNING,
        )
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
        return f"{result.to_markdown()}\n{table(columns, rows)}"

    def calibrate(self, scorer):
        data, out = self.samples("calibration"), self.out / f"{scorer}-calibrated"
        return rewardvet.calibrate(
            self.out / scorer, data, method="head", out=out, overwrite=True, **RUNNING
        ).to_markdown()

    def solve(self, search):
        return rewardvet.solve(
            self.out / f"{CALIBRATED}-calibrated",
            self.problems["test"],
            policy=str(self.out / "policy"),
            policy_settings=BATCH,
            adaptive=True,
            compare=True,
            out=self.out / search,
            overwrite=True,
            **SEARCHES[search],
            **SAMPLING,
            **RUNNING,
        ).to_markdown()

    def run(self, step, name):
        file, began = self.out / f"{step}-{name}.md", time.monotonic()
        if not file.exists():
            file.write_text(getattr(self, step)(name))
            print(f"{file.stem}: {time.monotonic() - began:.0f} s", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("out", type=Path)
    parser.add_argument("--jobs", type=int, default=12, help="processes, which share the GPU")
    parser.add_argument("--scale", type=float, default=1.0, help="the share of the problems to use")
    parser.add_argument("--only", nargs="+", default=["est", "defend", "calibrate", "solve"])
    given = parser.parse_args()
    work = Experiments(given.out.resolve(), given.scale)
    stages = [
        [(work.run, "train", "steps")]
        + [(work.sample, name, *shard) for name in PROBLEMS for shard in work.shards(name)],
        [(work.run, "train", labels) for labels in SCORERS] + [(work.run, "calibrate", CALIBRATED)],
        [(work.run, "solve", search) for search in SEARCHES if "solve" in given.only]
        + [(work.run, step, s) for step in given.only if step != "solve" for s in SCORERS],
    ]
    with ProcessPoolExecutor(given.jobs, get_context("spawn")) as pool:
        for stage in stages:
            for future in [pool.submit(*call) for call in stage]:
                future.result()
    for file in sorted(given.out.glob("*.md")):
        print(f"\n# {file.stem}\n\n{file.read_text()}")


if __name__ == "__main__":
    main()
