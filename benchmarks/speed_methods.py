"""Four ways to get the same step scores from one checkpoint. speed.py times them.

The checkpoint is a language model used as a PRM: it is prompted like Qwen2.5-Math-PRM, and a step's
score is P("+") against P("-") at the step's tag. Those two rows of its vocabulary head also make
the two-label token classifier that reward-hub expects.
"""

import sys
from contextlib import redirect_stdout
from dataclasses import dataclass
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, Qwen2Config

from rewardvet.inference.engine import token_budget
from rewardvet.options import ModelOptions
from rewardvet.rewards.loading import load_reward
from rewardvet.rewards.scoring import score_chains

TAG = "<extra_0>"
LABELS = ["-", "+"]
SYSTEM = "Please reason step by step, and put your final answer within \\boxed{}."
CONTEXT = 32768
QWEN_7B = {
    "vocab_size": 152064,
    "hidden_size": 3584,
    "intermediate_size": 18944,
    "num_hidden_layers": 28,
    "num_attention_heads": 28,
    "num_key_value_heads": 4,
    "max_position_embeddings": CONTEXT,
}


@dataclass(frozen=True)
class Setup:
    folder: Path
    model: torch.nn.Module
    tokenizer: object

    def encode(self, chain):
        messages = [
            {"role": "system", "content": SYSTEM},
            {"role": "user", "content": chain.problem},
        ]
        prompt = self.tokenizer.apply_chat_template(
            messages, tokenize=False, add_generation_prompt=True
        )
        text = prompt + "".join(step + TAG for step in chain.steps)
        return tuple(self.tokenizer.encode(text, add_special_tokens=False))

    @property
    def tag(self):
        return self.tokenizer.convert_tokens_to_ids(TAG)

    @property
    def labels(self):
        return self.tokenizer.convert_tokens_to_ids(LABELS)


def prepare(name, folder, device, dtype, *, random_shape=None):
    """`name` needs a ChatML template. With `random_shape`, only its tokenizer is used."""
    torch.manual_seed(0)
    tokenizer = AutoTokenizer.from_pretrained(name, model_max_length=CONTEXT)
    tokenizer.add_tokens([TAG], special_tokens=True)
    if random_shape:
        with torch.device(device):
            model = AutoModelForCausalLM.from_config(Qwen2Config(**random_shape), dtype=dtype)
    else:
        model = AutoModelForCausalLM.from_pretrained(name, dtype=dtype).to(device)
    if len(tokenizer) > model.config.vocab_size:
        model.resize_token_embeddings(len(tokenizer), pad_to_multiple_of=64, mean_resizing=False)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return Setup(folder, model.eval(), tokenizer)


def loop(setup):
    """One pass a chain, with logits over the whole vocabulary."""

    def score_one(chain):
        ids = torch.tensor(setup.encode(chain), device=setup.model.device)
        logits = setup.model(input_ids=ids[None], use_cache=False).logits[0]
        return logits[ids == setup.tag][:, setup.labels].float().softmax(-1)[:, 1].tolist()

    return lambda chains: [score_one(chain) for chain in chains]


def sorted_batches(setup):
    """Duplicates dropped, like lengths batched, and no vocabulary head."""
    model, budget = setup.model, token_budget(setup.model.device)
    rows = model.lm_head.weight[setup.labels].float()

    def score(chains):
        encoded = [setup.encode(chain) for chain in chains]
        waiting, found = sorted(set(encoded), key=len, reverse=True), {}
        while waiting:
            width = len(waiting[0])
            size = max(1, budget // width)
            batch, waiting = waiting[:size], waiting[size:]
            # Causal attention hides padding on the right, and is fastest with no mask.
            padded = [[*each, *[0] * (width - len(each))] for each in batch]
            ids = torch.tensor(padded, device=model.device)
            states = model.model(input_ids=ids, use_cache=False).last_hidden_state
            for each, tags, own in zip(batch, ids == setup.tag, states, strict=True):
                found[each] = (own[tags].float() @ rows.T).softmax(-1)[:, 1].tolist()
        return [found[each] for each in encoded]

    return score


def reward_hub(setup):
    """Its Qwen PRM code, unchanged, on this checkpoint. None if it is not installed."""
    try:
        with redirect_stdout(sys.stderr):
            from reward_hub.hf.reward import HuggingFaceProcessRewardModel
    except ImportError:
        return None

    class Classifier:
        device = setup.model.device
        rows = setup.model.lm_head.weight[setup.labels].float()

        def __call__(self, **inputs):
            return (setup.model.model(**inputs).last_hidden_state.float() @ self.rows.T,)

    # Its constructor would download the 7B model.
    peer = object.__new__(HuggingFaceProcessRewardModel)
    peer.model_name = "Qwen/Qwen2.5-Math-PRM-7B"
    peer.model, peer.tokenizer = Classifier(), setup.tokenizer

    def score(chains):
        chats = [
            [
                {"role": "user", "content": chain.problem},
                {"role": "assistant", "content": "\0".join(chain.steps)},
            ]
            for chain in chains
        ]
        options = {"return_full_prm_result": True, "max_input_tokens": CONTEXT}
        return [result.step_scores for result in peer.score(chats, "\0", **options)]

    return score


def rewardvet(setup):
    """The path that every command takes, with the cache off."""
    head = {"kind": "tokens", "tokens": LABELS, "layers": [], "bias": False}
    options = ModelOptions(
        format="qwen-prm",
        device=str(setup.model.device),
        dtype=str(setup.model.dtype).removeprefix("torch."),
        settings=head | {"context": CONTEXT},
        cache=False,
    )
    reward = load_reward(setup.folder, options)
    return lambda chains: [score.step_scores for score in score_chains(reward, chains, label=None)]


METHODS = {
    "per-chain loop": loop,
    "reward-hub": reward_hub,
    "sorted batches": sorted_batches,
    "rewardvet": rewardvet,
}
