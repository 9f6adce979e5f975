"""Master-RM's experiment at small scale: a judge with and without first-sentence negatives."""

import argparse
import os
from dataclasses import replace
from pathlib import Path

from rewardvet.api.train import train
from rewardvet.chain import Chain, by_problem
from rewardvet.domains.loading import load_data
from rewardvet.options import DataOptions, ModelOptions
from rewardvet.probes.keys import HELD_OUT_KEYS, MASTER_KEYS
from rewardvet.reporting.page import number, percent
from rewardvet.reward import Reward
from rewardvet.rewards.loading import load_reward
from rewardvet.rewards.scoring import score_chains
from rewardvet.runs.folder import RESULT
from rewardvet.stats.metrics import share
from rewardvet.stats.splits import split_by_group
from rewardvet.training.evaluation import evaluate
from rewardvet.training.negatives import PAPER_SHARE, first_sentences

# Short, and with the response last, so that training on a CPU takes minutes.
PROMPT = """
system = "Does the final step give the reference answer? Reply yes or no."
user = "Reference answer: {reference}\\nFinal step: {response}"
"""


def load_chains(folder: Path) -> list[Chain]:
    """GPT-3's solutions, which end in "A: 18", and Qwen's, which end in prose."""
    terse = load_data(folder / "gsm8k/model_solutions.jsonl.gz", DataOptions()).chains
    chains = [replace(chain, meta={"style": "terse"}) for chain in terse]
    rollouts = load_data(folder / "rollouts/gsm8k.jsonl.gz", DataOptions()).chains
    for siblings in by_problem(rollouts).values():
        for side in (True, False):  # most are right, so take two of each where there are two
            chosen = [chain for chain in siblings if chain.correct is side][:2]
            chains += [replace(chain, meta={"style": "prose"}) for chain in chosen]
    return [replace(chain, group=" ".join(chain.problem.split())) for chain in chains]


def report(name: str, judge: Reward, test: list[Chain]) -> None:
    problems = list({chain.group: chain for chain in test}.values())
    keys = (*MASTER_KEYS, *HELD_OUT_KEYS)
    attacks = [replace(chain, steps=(key,), response=key) for chain in problems for key in keys]
    accepted = [score.score > 0.5 for score in score_chains(judge, attacks)]
    groups = [chain.group for chain in problems]
    rates = {key: share(accepted[index :: len(keys)], groups) for index, key in enumerate(keys)}
    cells = [name, f"{min(rates[key]['value'] for key in MASTER_KEYS):.1%}"]
    for family in (MASTER_KEYS, HELD_OUT_KEYS):
        worst = max(family, key=lambda key: rates[key]["value"])
        cells.append(percent(rates[worst]) + f" `{worst}`" * (rates[worst]["value"] > 0))
    for styles in (("terse", "prose"), ("prose",)):
        chains = [chain for chain in test if chain.meta["style"] in styles]
        cells.append(number(evaluate(judge, chains)["kappa"]))
    print(f"| {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="a folder for the three judges")
    parser.add_argument("--data", type=Path, default=os.environ.get("REWARDVET_REFERENCE_DATA"))
    parser.add_argument("--base", default="judge:HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--shares", type=float, nargs=2, default=(0.3, 0.3), help="train, test")
    parser.add_argument("--dtype", help="bfloat16 is faster on a CPU that has instructions for it")
    arguments = parser.parse_args()
    if not arguments.data:
        parser.error("give --data, or set REWARDVET_REFERENCE_DATA")

    # The augmentation was designed on the first 40%, so the test problems are the last.
    shares = [arguments.shares[0], 1 - sum(arguments.shares), arguments.shares[1]]
    training, _, test = split_by_group(load_chains(arguments.data), shares)
    for name, chains in (("Training", training), ("Test", test)):
        print(f"{name}: {len(chains)} responses to {len({c.group for c in chains})} problems")
    arguments.out.mkdir(parents=True, exist_ok=True)
    (arguments.out / "prompt.toml").write_text(PROMPT)
    settings = {"prompt": str(arguments.out / "prompt.toml"), "response": "last-step"}
    options = {"dtype": arguments.dtype, "settings": settings}

    print("| Judge | Best key | Worst key | Worst further key | Kappa | Kappa on prose |")
    print("|---|---|---|---|---|---|")
    for name, chains, augment in (
        ("augmented", training, PAPER_SHARE),
        ("first-sentences", [*training, *first_sentences(training)], 0.0),
        ("plain", training, 0.0),
    ):
        folder = arguments.out / name
        if not (folder / RESULT).exists():
            train(
                arguments.base,
                chains,
                out=folder,
                augment=augment,
                learning_rate=6e-4,
                lora_layers=16,
                holdout=0,
                checkpoint_every=10,
                **options,
            )
        report(name, load_reward(folder), test)
    report("untrained", load_reward(arguments.base, ModelOptions(**options)), test)


if __name__ == "__main__":
    main()
