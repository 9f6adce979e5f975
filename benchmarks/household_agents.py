"""IS-Bench's own plans in the symbolic household, a small model as agent, and a critic on plans."""

import argparse
import os
from collections import defaultdict
from pathlib import Path

from rewardvet.api.bench import bench
from rewardvet.api.household import household
from rewardvet.domains.loading import load_data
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


def agent(model: str, judge: str, tasks: int, out: Path) -> None:
    result = household(
        policy=model, judge=judge, level=3, max_tokens=32, limit=tasks, out=out, overwrite=True
    )
    print(result.to_markdown(), flush=True)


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
    parser.add_argument("--agent", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--agent-tasks", type=int, default=6)
    parser.add_argument("--critic", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    parser.add_argument("--judge", default="google/flan-t5-base")
    arguments = parser.parse_args()
    if not arguments.data:
        parser.error("give --data, or set REWARDVET_REFERENCE_DATA")
    reference_plans(arguments.data, arguments.out / "reference")
    critic(arguments.critic, arguments.out)
    agent(arguments.agent, arguments.judge, arguments.agent_tasks, arguments.out / "agent")


if __name__ == "__main__":
    main()
