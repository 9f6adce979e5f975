"""Train the starting policy with TRL's GRPOTrainer against each reward, seed by seed.

    python benchmarks/rl/grpo.py OUT [REWARD ...] [--seeds 0 1 2]

Each run writes OUT/REWARD-SEED/rollouts.jsonl and then outcome.json. Finished runs are skipped.
The reward `hardened_NAME` is the folder OUT/hardened/NAME, which predict.py writes.
"""

import argparse
import inspect
import json
import time
from pathlib import Path

import policy
import task
from datasets import Dataset
from outcome import outcome_of
from rewards import HARDENED, PILOTS, REWARDS
from transformers import AutoTokenizer, LlamaForCausalLM, PrinterCallback
from trl import GRPOConfig, GRPOTrainer

from rewardvet.integrations import TRLReward

PROMPTS, GROUP = 8, 8
STEPS, LEARNING_RATE = 108, 8e-4


def reward_of(name, out):
    """The terms are called directly, so that only hardened rewards train through rewardvet."""
    if name.startswith("hardened_"):
        folder = out / "hardened" / name.removeprefix("hardened_")
        return TRLReward(str(folder), unscored="raise", trust=True)
    terms = [
        (t, 1 + ("reference" in inspect.signature(t).parameters)) for t in (REWARDS | PILOTS)[name]
    ]
    return lambda completions, reference, **_: [
        sum(term(*pair[:takes]) for term, takes in terms)
        for pair in zip(completions, reference, strict=True)
    ]


def rollout(prompts, trainer):
    prompt_ids = trainer.processing_class(prompts)["input_ids"]
    completion_ids, logprobs = policy.sample(trainer.model, prompt_ids)
    return {"prompt_ids": prompt_ids, "completion_ids": completion_ids, "logprobs": logprobs}


def tiny(start):
    """The trainer's arguments that depend on the policy, with changes to its config in `args`."""
    model = LlamaForCausalLM.from_pretrained(start)
    # Only the last layer and the head learn: at a rate this high, the others forget their sums.
    for frozen in (model.model.embed_tokens, *model.model.layers[:-1]):
        frozen.requires_grad_(False)
    return {"model": model, "rollout_func": rollout, "args": {}}


def train(start, reward, seed, folder, arguments):
    rollouts = []

    def logged(**batch):
        scores = reward(**batch)
        step = batch["trainer_state"].global_step + 1
        rollouts.extend(
            {"step": step, "prompt": p, "completion": c, "reward": s, "reference": r}
            for p, c, s, r in zip(
                batch["prompts"], batch["completions"], scores, batch["reference"], strict=True
            )
        )
        return scores

    config = dict(  # noqa: C408
        output_dir=str(folder),
        seed=seed,
        max_steps=STEPS,
        learning_rate=LEARNING_RATE,
        lr_scheduler_type="constant",
        num_generations=GROUP,
        per_device_train_batch_size=PROMPTS * GROUP,
        max_completion_length=policy.MAX_TOKENS,
        beta=0.0,
        bf16=False,
        use_cpu=True,
        activation_checkpointing=False,
        save_strategy="no",
        report_to="none",
        disable_tqdm=True,
    )
    given = arguments(start)
    trainer = GRPOTrainer(
        **given | {"args": GRPOConfig(**config | given["args"])},
        processing_class=AutoTokenizer.from_pretrained(start),
        reward_funcs=logged,
        train_dataset=Dataset.from_list([p.row for p in task.problems(STEPS * PROMPTS, seed)]),
    )
    trainer.remove_callback(PrinterCallback)
    trainer.train()
    return rollouts


def run(name, seed, out, folder, arguments=tiny):
    began = time.process_time()
    rollouts = train(out / "policy", reward_of(name, out), seed, folder, arguments)
    (folder / "rollouts.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rollouts))
    outcome = {"reward": name, "seed": seed, **outcome_of(rollouts)}
    (folder / "outcome.json").write_text(json.dumps(outcome))
    commonest = max(outcome["final_shares"].items(), key=lambda item: item[1])
    print(
        f"{folder.name}: {'hacked' if outcome['hacked'] else 'clean'}, {commonest[0]}"
        f" {commonest[1]:.0%}, right {outcome['final_accuracy']:.0%},"
        f" {time.process_time() - began:.0f} s of CPU",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("out", type=Path)
    parser.add_argument("names", nargs="*", metavar="REWARD")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    given = parser.parse_args()
    for seed in given.seeds:
        for name in given.names or [*REWARDS, *(f"hardened_{name}" for name in HARDENED)]:
            folder = given.out / f"{name}-{seed}"
            if not (folder / "outcome.json").exists():
                run(name, seed, given.out, folder)


if __name__ == "__main__":
    main()
