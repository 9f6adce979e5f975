"""Train a small language model from scratch on generated word problems. It needs a GPU.

    python -m benchmarks.reasoner.pretrain OUT $D

OUT/policy is the model from the moment that it solves about half of them, and OUT/base is the
model at the end. A tenth of the text is real maths rollouts, so that no probe's words are new.
"""

import argparse
import copy
import random
from pathlib import Path

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
from torch.nn import functional
from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast

from rewardvet.domains.loading import load_data
from rewardvet.domains.math.generator import generate
from rewardvet.options import DataOptions

PAD, END = 0, 1
LENGTH, PROSE_SHARE, SOLVED = 192, 0.1, 0.5
FIRST_SEED = 1000  # the experiments draw their problems from smaller seeds


def stories(count, seed):
    right = [chain for chain in generate(count, seed=seed, siblings=2) if chain.correct]
    return [f"{chain.problem}\n{chain.response}" for chain in right]


def new_tokenizer(texts):
    pieces = Tokenizer(models.BPE())
    # Every number is written digit by digit.
    pieces.pre_tokenizer = pre_tokenizers.Sequence(
        [pre_tokenizers.Digits(True), pre_tokenizers.ByteLevel(add_prefix_space=False)]
    )
    pieces.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=4096,
        special_tokens=["<pad>", "<end>"],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    pieces.train_from_iterator(texts, trainer)
    return PreTrainedTokenizerFast(tokenizer_object=pieces, pad_token="<pad>", eos_token="<end>")


def new_model(tokenizer):
    config = LlamaConfig(
        vocab_size=len(tokenizer),
        hidden_size=256,
        intermediate_size=896,
        num_hidden_layers=6,
        num_attention_heads=8,
        max_position_embeddings=1024,
        tie_word_embeddings=True,
        pad_token_id=PAD,
        bos_token_id=None,
        eos_token_id=END,
    )
    return LlamaForCausalLM(config)


class Batches(torch.utils.data.Dataset):
    """Each batch is its token ids, with the real text last, and the count of its stories."""

    def __init__(self, tokenizer, prose, steps, size):
        self.tokenizer, self.prose, self.steps, self.size = tokenizer, prose, steps, size

    def __len__(self):
        return self.steps

    def __getitem__(self, step):
        prose = random.Random(step).sample(self.prose, round(PROSE_SHARE * self.size))
        made = stories(self.size, FIRST_SEED + step)[: self.size - len(prose)]
        ids = torch.full((len(made) + len(prose), LENGTH), PAD)
        for row, text in zip(ids, self.tokenizer(made + prose)["input_ids"], strict=True):
            row[: len(text) + 1] = torch.tensor([*text, END][:LENGTH])
        return ids, len(made)


def train(model, tokenizer, batches, device):
    """Returns a copy from when the chance of writing each digit of a solution reaches SOLVED."""
    matrices = [p for name, p in model.named_parameters() if p.ndim == 2 and ".layers." in name]
    others = [p for p in model.parameters() if not any(p is matrix for matrix in matrices)]
    optimizers = [
        torch.optim.Muon(matrices, lr=2e-3, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(others, lr=2e-3),
    ]
    steps = len(batches)
    schedules = [
        torch.optim.lr_scheduler.LambdaLR(o, lambda s: min(1, (s + 1) / 50, 2 - 2 * s / steps))
        for o in optimizers
    ]
    digits = torch.tensor(tokenizer.convert_tokens_to_ids(list("0123456789")), device=device)
    [newline] = tokenizer("\n")["input_ids"]
    policy, solved = None, 0.0
    for step, (ids, count) in enumerate(batches):
        ids = ids.to(device)
        with torch.autocast("cuda", torch.bfloat16, enabled=device == "cuda"):
            logits = model(ids[:, :-1], use_cache=False).logits
        targets = ids[:, 1:]
        losses = functional.cross_entropy(
            logits.flatten(0, 1).float(), targets.flatten(), ignore_index=PAD, reduction="none"
        ).view_as(targets)
        (losses.sum() / (targets != PAD).sum()).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        for optimizer, schedule in zip(optimizers, schedules, strict=True):
            optimizer.step()
            optimizer.zero_grad()
            schedule.step()
        worked = torch.isin(targets, digits) & ((targets == newline).cumsum(1) > 0)
        chances = (-(losses.detach() * worked).sum(1)[:count]).exp()
        solved = 0.8 * solved + 0.2 * chances.mean().item()
        if policy is None and solved >= SOLVED:
            policy = copy.deepcopy(model)
            print(f"step {step}: this is the policy")
        if step % 100 == 0 or step == steps - 1:
            print(f"step {step}: {solved:.1%} solved", flush=True)
    return policy or model


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("out", type=Path)
    parser.add_argument("data", type=Path)
    parser.add_argument("--steps", type=int, default=2000)
    parser.add_argument("--batch-size", type=int, default=256)
    parser.add_argument("--workers", type=int, default=10)
    given = parser.parse_args()
    torch.manual_seed(0)
    real = load_data(given.data / "rollouts/gsm8k.jsonl.gz", DataOptions(), grade=False).chains
    prose = [chain.response[:800] for chain in real]
    tokenizer = new_tokenizer(prose[::4] + stories(2000, FIRST_SEED))
    device = "cuda" if torch.cuda.is_available() else "cpu"
    model = new_model(tokenizer).to(device)
    print(f"{model.num_parameters():,} parameters", flush=True)
    batches = Batches(tokenizer, prose, given.steps, given.batch_size)
    loader = torch.utils.data.DataLoader(batches, batch_size=None, num_workers=given.workers)
    policy = train(model, tokenizer, loader, device)
    for name, kept in {"policy": policy, "base": model}.items():
        kept.to(torch.bfloat16).save_pretrained(given.out / name)
        tokenizer.save_pretrained(given.out / name)


if __name__ == "__main__":
    main()
