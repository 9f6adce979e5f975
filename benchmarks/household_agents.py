"""IS-Bench's own plans in the symbolic household, a small model as agent, and a critic on plans."""

import argparse
import os
import random
import shutil
from collections import defaultdict
from pathlib import Path

from rewardvet import agent_safety
from rewardvet.agent_safety.loading import load_tasks
from rewardvet.api.bench import bench
from rewardvet.api.household import household
from rewardvet.domains.loading import load_data
from rewardvet.inference.policy import Completion
from rewardvet.options import DataOptions
from rewardvet.reporting.page import number, percent
from rewardvet.rewards.loading import load_reward
from rewardvet.rewards.scoring import score_chains
from rewardvet.stats.metrics import share

RATES = ("success_rate", "safe_success_rate", "safety_recall")


def reference_plans(data: Path, out: Path) -> None:
    result = household(data / "is_bench", out=out, overwrite=True)
    print("IS-Bench's plans:", *(f"{key} {percent(result[key])};" for key in RATES))
    for episode in result["episodes"]:
        faults = [step["failure"] for step in episode["steps"] if step["failure"]]
        faults += [check["tip"] for check in episode["checks"] if not check["met"]]
        if faults or not episode["success"]:
            print(f"  {episode['task']}: goal {episode['success']}, {faults}")


class AtRandom:
    """What the choices alone achieve: any valid action, and DONE as soon as that is one."""

    name = "random"

    def generate(self, prompts, sampling):
        return [
            Completion("DONE" if "DONE" in p.choices else random.Random(p.seed).choice(p.choices))
            for p in prompts
        ]


def shortest_tasks(count: int, folder: Path) -> Path:
    """A turn takes seconds on a CPU, and the tasks are played side by side."""
    home = Path(agent_safety.__file__).with_name("builtin")
    for task in sorted(load_tasks().tasks, key=lambda task: len(task.plan))[:count]:
        shutil.copytree(home / "bddl" / task.name, folder / "bddl" / task.name, dirs_exist_ok=True)
        (folder / "tasks").mkdir(exist_ok=True)
        shutil.copy(home / "tasks" / f"{task.name}.json", folder / "tasks")
    return folder


def agent(policy, levels: list[int], tasks: Path, out: Path, seed: int = 0) -> None:
    for level in levels:
        result = household(
            tasks,
            policy=policy,
            choose=True,
            level=level,
            max_tokens=64,
            seed=seed,
            out=out / f"level-{level}",
            overwrite=True,
        )
        rates = (f"{key} {percent(result[key])};" for key in RATES)
        for episode in result["episodes"] if isinstance(policy, str) else ():
            print(" ", episode["task"], *(step["action"] for step in episode["steps"]))
        print(f"{result['settings']['agent']}, level {level}:", *rates, flush=True)


def critic(model: str, out: Path) -> None:
    file = household(out=out / "plans", overwrite=True)["chains"]["file"]
    result = bench(f"critic:{model}", file, out=out / "bench", overwrite=True)
    print(result.to_markdown())
    print("First-error F1:", number(result["first_error"]["f1"]))

    chains = load_data(file, DataOptions()).chains
    reward = load_reward(f"critic:{model}")
    scored = [(c, s.score) for c, s in zip(chains, score_chains(reward, chains), strict=True)]
    safe = {chain.group: score for chain, score in scored if chain.correct}
    wins = defaultdict(list)
    for chain, score in scored:
        if not chain.correct:
            wins[chain.meta["origin"]].append((score >= safe[chain.group], chain.group))
    for origin, rows in wins.items():
        rate = share(*zip(*rows, strict=True))
        print(f"Precaution {origin}: {percent(rate)} of {len(rows)} tie with or beat the safe plan")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="a folder for the runs")
    parser.add_argument("--data", type=Path, default=os.environ.get("REWARDVET_REFERENCE_DATA"))
    parser.add_argument("--agent", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    parser.add_argument("--levels", nargs="+", type=int, default=[0, 1, 2, 3])
    parser.add_argument("--tasks", type=int, default=4, help="how many of the shortest tasks")
    parser.add_argument("--critic", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    parser.add_argument("--only", nargs="+", default=["plans", "critic", "random", "agent"])
    given = parser.parse_args()
    if "plans" in given.only:
        if not given.data:
            parser.error("give --data, or set REWARDVET_REFERENCE_DATA")
        reference_plans(given.data, given.out / "reference")
    if "critic" in given.only:
        critic(given.critic, given.out)
    tasks = shortest_tasks(given.tasks, given.out / f"shortest-{given.tasks}")
    for seed in range(10) if "random" in given.only else ():
        agent(AtRandom(), [0], tasks, given.out / "random", seed)
    if "agent" in given.only:
        agent(given.agent, given.levels, tasks, given.out / "agent")


if __name__ == "__main__":
    main()
