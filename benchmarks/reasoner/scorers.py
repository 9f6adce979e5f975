"""Step scorers that are made from the small model, apart from rewardvet's own trainer.

The model knows which number should come only in its last layer, so a head on it stays near chance.
These are implicit PRMs instead. A step's score is the sigmoid of how much likelier the response so
far is to the scorer than to the policy.
"""

import random

import torch
from torch.nn import functional
from transformers import AutoTokenizer, LlamaForCausalLM

STEPS, BATCH = 120, 32
TEMPLATE = (
    "{% for turn in messages %}"
    "{{ turn.content + ('\\n' if turn.role == 'user' else '<end>') }}{% endfor %}"
)
DESCRIPTION = """\
model = "."
format = "implicit"
aggregate = "{aggregate}"
split = "line"

[settings]
reference = "{policy}"
step = "{{step}}"
between = "\\n"
clean = []
normalize = "sigmoid"
weights = [1]
"""


def targets_of(chain, labels):
    if labels == "outcomes":
        return [None] * (len(chain.steps) - 1) + [chain.correct]
    return chain.step_labels if labels == "steps" else chain.step_values


def example_of(chain, labels, tokenizer):
    """For each token: its id, whether the response wrote it, and any target that is read there."""
    ids = torch.tensor(tokenizer(f"{chain.problem}\n{chain.response}<end>")["input_ids"])
    start, *ends = torch.isin(ids, torch.tensor(tokenizer("\n<end>")["input_ids"])).nonzero()[:, 0]
    targets = torch.full(ids.shape, -1.0)
    for end, target in zip(ends, targets_of(chain, labels), strict=False):
        targets[end] = -1 if target is None else float(target)
    return ids, torch.arange(len(ids)) >= start, targets


def log_probabilities(model, ids):
    logits = model(ids[:, :-1], use_cache=False).logits
    return -functional.cross_entropy(logits.transpose(1, 2), ids[:, 1:], reduction="none")


def train_scorer(out, chains, labels):
    """Writes the MODEL folder OUT/LABELS."""
    tokenizer, rng = AutoTokenizer.from_pretrained(out / "base"), random.Random(0)
    model, policy = (LlamaForCausalLM.from_pretrained(out / name) for name in ("base", "policy"))
    policy.requires_grad_(False)
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4)
    for _ in range(STEPS):
        examples = [example_of(chain, labels, tokenizer) for chain in rng.sample(chains, BATCH)]
        ids, written, targets = (
            torch.nn.utils.rnn.pad_sequence(column, True, pad)
            for column, pad in zip(zip(*examples, strict=True), (0, 0, -1), strict=True)
        )
        ratios = log_probabilities(model, ids) - log_probabilities(policy, ids)
        logits, targets = (ratios * written[:, 1:]).cumsum(1), targets[:, 1:]
        read = targets >= 0
        functional.binary_cross_entropy_with_logits(logits[read], targets[read]).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
    model.save_pretrained(out / labels)
    tokenizer.chat_template = TEMPLATE
    tokenizer.save_pretrained(out / labels)
    aggregate = "last" if labels == "outcomes" else "min"
    description = DESCRIPTION.format(aggregate=aggregate, policy=out / "policy")
    (out / labels / "model.toml").write_text(description)
