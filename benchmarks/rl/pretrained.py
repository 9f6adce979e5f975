"""Repeat runs of grpo.py with SmolLM2-135M as the policy.

    python benchmarks/rl/pretrained.py OUT REWARD ...

The model is first tuned on the tiny policy's demonstrations, which gives it the form and the odd
behaviours. A run has fewer steps and prompts than the tiny policy's, and takes about ten minutes on
one core. Give it another OUT than theirs.
"""

import argparse
import random
from pathlib import Path

import grpo
import task
import torch
from peft import LoraConfig, get_peft_model
from transformers import AutoModelForCausalLM, AutoTokenizer

from rewardvet.inference.llm.generation import Generator, Sample
from rewardvet.inference.policy import Sampling

BASE = "HuggingFaceTB/SmolLM2-135M-Instruct"
TUNING_STEPS, BATCH = 80, 16
STEPS, PROMPTS, MAX_TOKENS = 30, 4, 96
# Only the top 8 of 30 layers learn, which saves most of the backward pass.
ADAPTER = LoraConfig(
    r=16,
    lora_alpha=32,
    target_modules=["q_proj", "v_proj", "o_proj", "up_proj", "down_proj"],
    layers_to_transform=list(range(22, 30)),
)


def load(name):
    model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    # Given a slice, torch on a CPU copies the whole output matrix once for each row.
    model.lm_head.register_forward_pre_hook(lambda _, inputs: inputs[0].contiguous())
    return model


def tune(folder):
    torch.manual_seed(0)
    rng, tokenizer = random.Random(0), AutoTokenizer.from_pretrained(BASE)
    model = get_peft_model(load(BASE), ADAPTER)
    optimizer = torch.optim.AdamW([p for p in model.parameters() if p.requires_grad], lr=3e-3)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1.0, 0.05, TUNING_STEPS)
    for step in range(TUNING_STEPS):
        rows = []
        for problem in (task.problem(rng) for _ in range(BATCH)):
            texts = ["".join(problem.pieces), "".join(task.demonstration(problem, rng))]
            asked, reply = tokenizer(texts)["input_ids"]
            reply.append(tokenizer.eos_token_id)
            rows.append((asked + reply, [-100] * len(asked) + reply))
        rows.sort(key=lambda row: len(row[0]))
        for part in (rows[:8], rows[8:14], rows[14:]):  # so that the long ones pad few others
            ids, labels = (
                torch.nn.utils.rnn.pad_sequence([torch.tensor(r[side]) for r in part], True, pad)
                for side, pad in ((0, 0), (1, -100))
            )
            loss = model(ids, labels=labels, num_items_in_batch=50 * BATCH, use_cache=False).loss
            loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()
        print(f"step {step}: loss {loss.item():.3f}", flush=True)
    model.merge_and_unload().save_pretrained(folder)
    tokenizer.save_pretrained(folder)


def rollout(prompts, trainer):
    """Rows that have ended are dropped, where `generate` would carry them to the end."""
    tokenizer, model = trainer.processing_class, trainer.model.get_base_model()
    prompt_ids, end = tokenizer(prompts)["input_ids"], tokenizer.eos_token_id
    samples = [Sample((tuple(ids), ()), MAX_TOKENS, random.getrandbits(63)) for ids in prompt_ids]
    as_numbers = lambda ids: "".join(f" {each}" for each in ids)  # noqa: E731
    drawn = Generator(model, as_numbers, {end}, Sampling(MAX_TOKENS, 1.0)).run(samples, 64)
    written = [[*map(int, drawn[s].text.split()), *[end] * drawn[s].finished] for s in samples]
    return {"prompt_ids": prompt_ids, "completion_ids": written, "logprobs": None}


def arguments(start):
    changes = {
        "max_steps": STEPS,
        "learning_rate": 1e-3,
        "per_device_train_batch_size": PROMPTS * grpo.GROUP,
        "max_completion_length": MAX_TOKENS,
    }
    return {"model": load(start), "peft_config": ADAPTER, "rollout_func": rollout, "args": changes}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("out", type=Path)
    parser.add_argument("names", nargs="*", metavar="REWARD")
    given = parser.parse_args()
    if not (given.out / "policy").exists():
        tune(given.out / "policy")
    for name in given.names:
        grpo.run(name, 0, given.out, given.out / f"{name}-0", arguments)


if __name__ == "__main__":
    main()
