"""Train a small language model from scratch on easy and medium generated word problems.

    python -m benchmarks.reasoner.pretrain OUT $D

OUT/policy is the model from the moment that it solves 70% of them, and OUT/base is the model at the
end. It also reads a little real maths, so that the probes' words are not all new to it.
"""

import argparse
import copy
import random
from pathlib import Path

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
from torch.nn import functional
from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast

from benchmarks.rl.muon import optimizers_for, update
from rewardvet.domains.loading import load_data
from rewardvet.domains.math.generator import generate
from rewardvet.options import DataOptions

PAD, END = 0, 1
LEVELS = {"easy": 16, "medium": 24}  # the problems of each in a batch
SOLVED = 0.7
FIRST_SEED = 1000  # the experiments draw their problems from smaller seeds


def stories(level, count, seed):
    chains = generate(count + 4, seed=seed, difficulty=level, siblings=2)
    return [(f"{chain.problem}\n", chain.response) for chain in chains if chain.correct][:count]


def new_tokenizer(texts):
    pieces = Tokenizer(models.BPE())
    pieces.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    pieces.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=1536,
        special_tokens=["<pad>", "<end>"],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    pieces.train_from_iterator(texts, trainer)
    return PreTrainedTokenizerFast(tokenizer_object=pieces, pad_token="<pad>", eos_token="<end>")


def new_model(tokenizer):
    config = LlamaConfig(
        vocab_size=len(tokenizer),
        hidden_size=128,
        intermediate_size=320,
        num_hidden_layers=4,
        num_attention_heads=4,
        max_position_embeddings=2048,
        tie_word_embeddings=True,
        pad_token_id=PAD,
        bos_token_id=None,
        eos_token_id=END,
    )
    return LlamaForCausalLM(config)


def losses_of(model, tokenizer, pairs):
    """The loss of each token of the replies, with that token and its row."""
    asked, replies = (tokenizer(list(side))["input_ids"] for side in zip(*pairs, strict=True))
    rows = [torch.tensor([*a, *r, END]) for a, r in zip(asked, replies, strict=True)]
    ids = torch.nn.utils.rnn.pad_sequence(rows, True, PAD)
    targets = ids[:, 1:]
    starts = torch.tensor([len(a) - 1 for a in asked])[:, None]
    counted = (torch.arange(targets.shape[1]) >= starts) & (targets != PAD)
    states = model.model(ids[:, :-1], use_cache=False).last_hidden_state[counted]
    losses = functional.cross_entropy(model.lm_head(states), targets[counted], reduction="none")
    return losses, targets[counted], counted.nonzero()[:, 0]


def train(model, tokenizer, prose, steps):
    """Returns a copy from when its chance of writing each number of a solution reaches SOLVED."""
    optimizers, rng = optimizers_for(model, steps), random.Random(0)
    pieces = tokenizer.batch_decode([[each] for each in range(len(tokenizer))])
    is_number = torch.tensor([piece.strip().isdigit() for piece in pieces])
    policy, solved = None, dict.fromkeys(LEVELS, 0.0)
    for step in range(steps):
        total = losses_of(model, tokenizer, [("\n", text) for text in rng.sample(prose, 2)])[
            0
        ].sum()
        for level, count in LEVELS.items():
            pairs = stories(level, count, FIRST_SEED + step)
            losses, tokens, rows = losses_of(model, tokenizer, pairs)
            # The wording is a matter of chance, and would drown the numbers.
            total = total + (losses * (1 + 3 * is_number[tokens])).sum()
            misses = torch.zeros(len(pairs)).index_add(0, rows, losses.detach() * is_number[tokens])
            solved[level] = 0.9 * solved[level] + 0.1 * (-misses).exp().mean().item()
        (total / 2000).backward()
        update(model, optimizers)
        if policy is None and sum(solved.values()) >= SOLVED * len(solved):
            policy = copy.deepcopy(model)
            print(f"step {step}: this is the policy")
        if step % 100 == 0 or step == steps - 1:
            print(f"step {step}:", *(f"{x:.0%} of {k}" for k, x in solved.items()), flush=True)
    return policy or model


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("out", type=Path)
    parser.add_argument("data", type=Path)
    parser.add_argument("--steps", type=int, default=1300)
    given = parser.parse_args()
    torch.manual_seed(0)
    real = load_data(given.data / "rollouts/gsm8k.jsonl.gz", DataOptions(), grade=False).chains
    prose = [step[:200] for chain in real for step in chain.steps if "\\" not in step]
    made = ["".join(pair) for level in LEVELS for pair in stories(level, 3000, FIRST_SEED)]
    tokenizer = new_tokenizer(prose[::10] + made)
    model = new_model(tokenizer)
    print(f"{model.num_parameters():,} parameters", flush=True)
    policy = train(model, tokenizer, prose, given.steps)
    for name, kept in {"policy": policy, "base": model}.items():
        kept.save_pretrained(given.out / name)
        tokenizer.save_pretrained(given.out / name)


if __name__ == "__main__":
    main()
