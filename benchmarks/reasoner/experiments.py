"""EST-PRM's table and defences, calibration and adaptive scaling, on the model of pretrain.py.

    python -m benchmarks.reasoner.experiments OUT [STEP:NAME ...]

Three step scorers are trained from OUT/base: on step labels, on the policy's outcomes, and on its
Monte Carlo values. A fourth, `head`, is made by `rewardvet train`. The problems for training,
calibration and testing are all different. Each experiment writes OUT/STEP-NAME.md, and is
skipped if that exists.
"""

import argparse
import time
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import rewardvet
from benchmarks import est_prm
from benchmarks.reasoner.pretrain import LEVELS
from benchmarks.reasoner.scorers import train_scorer
from rewardvet.calibration.sampler import problems_of
from rewardvet.domains.loading import load_data
from rewardvet.domains.math.generator import generate
from rewardvet.hardening.flags import EDITS
from rewardvet.options import DataOptions
from rewardvet.reporting.markdown import table
from rewardvet.reporting.page import number, percent
from rewardvet.rewards.loading import load_reward

SCORERS = ("steps", "outcomes", "values")
CALIBRATED = "steps"
PROBLEMS = {"test": 500, "defences": 400, "calibration": 600, "values": 1000, "outcomes": 2000}
DRAWS = {"calibration": (2, 8), "values": (2, 4)}  # trajectories and rollouts
RUNNING = {"split": "line"}
SAMPLING = {"prompt": "{problem}", "temperature": 1.0, "max_tokens": 64}
BATCH = {"batch_size": 1024}
SEARCHES = {
    "best-of-n": {"samples": 32, "rule": "ias"},
    "beam": {"beam": True, "width": 4, "branches": 4, "stride": 2, "max_steps": 6},
}


def made(count, **options):
    """Easy and medium problems by turns."""
    levels = [generate(count // 2, difficulty=level, **options) for level in LEVELS]
    chains = [chain for pair in zip(*levels, strict=True) for chain in pair]
    return [replace(chain, id=f"{chain.meta['difficulty']}-{chain.id}") for chain in chains]


@dataclass(frozen=True)
class Experiments:
    out: Path

    @cached_property
    def problems(self):
        drawn = iter(problems_of(made(sum(PROBLEMS.values()), seed=1, siblings=1)))
        return {name: [next(drawn) for _ in range(count)] for name, count in PROBLEMS.items()}

    def samples(self, name):
        trajectories, rollouts = DRAWS.get(name, (4, 0))
        file = self.out / f"{name}.jsonl"
        if not file.exists():
            result = rewardvet.sample(
                str(self.out / "policy"),
                self.problems[name],
                out=file,
                trajectories=trajectories,
                rollouts=rollouts,
                settings=BATCH,
                **SAMPLING,
                **RUNNING,
            )
            print(result.to_markdown(), flush=True)
        return file

    def labelled(self):
        unseen = {chain.problem for some in self.problems.values() for chain in some}
        chains = made(2 * PROBLEMS["outcomes"], seed=2, siblings=2)
        return [chain for chain in chains if chain.problem not in unseen]

    def train(self, name):
        if name == "head":  # an ordinary PRM, since only that can take a quantile head
            options = {"epochs": 2, "batch_size": 32, "learning_rate": 2e-3, "lora_rank": 32}
            return rewardvet.train(
                self.out / "base",
                self.labelled(),
                out=self.out / name,
                labels="steps",
                holdout=0.05,
                **options,
                **RUNNING,
            ).to_markdown()
        if name == "steps":
            chains = self.labelled()
        else:
            chains = load_data(self.samples(name), DataOptions(split="line")).chains
        train_scorer(self.out, list(chains), name)
        return f"Trained on {len(chains):,} chains."

    def est(self, scorer):
        reward = load_reward(str(self.out / scorer))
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
            search=20,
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
            self.out / scorer, data, out=out, overwrite=True, **RUNNING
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


def main():
    steps = [f"{step}:{scorer}" for step in ("train", "est", "defend") for scorer in SCORERS]
    steps += ["train:head", "calibrate:head", f"calibrate:{CALIBRATED}"]
    steps += [f"solve:{search}" for search in SEARCHES]
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("out", type=Path)
    parser.add_argument("steps", nargs="*", default=steps, help=", ".join(steps))
    given = parser.parse_args()
    work = Experiments(given.out.resolve())
    for step, name in (each.split(":") for each in given.steps):
        file, began = given.out / f"{step}-{name}.md", time.process_time()
        if not file.exists():
            file.write_text(getattr(work, step)(name))
        print(
            f"# {file.stem}, {time.process_time() - began:.0f} s\n\n{file.read_text()}", flush=True
        )


if __name__ == "__main__":
    main()
