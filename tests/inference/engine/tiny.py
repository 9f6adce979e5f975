"""Tiny random backbones, random tries, and the plain pass that the engine must agree with."""

from contextlib import contextmanager
from functools import cache

import torch
from hypothesis import strategies as st
from transformers import AutoConfig, AutoModel

from rewardvet.inference.engine import Reading

VOCABULARY = 32
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"

SIZES = {
    "vocab_size": VOCABULARY,
    "hidden_size": 32,
    "intermediate_size": 48,
    "num_hidden_layers": 3,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 8,
    "pad_token_id": None,
    "bos_token_id": 1,
    "eos_token_id": 2,
    # The default weights are so small that attention is near uniform, and hides wrong positions.
    "initializer_range": 0.2,
}


def build(model_type, **changes):
    torch.manual_seed(0)
    config = AutoConfig.for_model(model_type, **SIZES | changes)
    model = AutoModel.from_config(config)
    for name, parameter in model.named_parameters():
        if name.endswith("bias"):  # they start at zero, where a lost one would not show
            torch.nn.init.normal_(parameter, std=0.2)
    return model.to(DEVICE).eval()


backbone = cache(build)


def head(states, next_ids):
    """Passes on all that the engine gives a head."""
    assert states.dtype == torch.float32
    return torch.cat([states, next_ids[:, None]], dim=1)


@torch.inference_mode()
def plain(model, readings):
    outputs = []
    for reading in readings:
        ids = torch.tensor([*reading.ids, -1], device=DEVICE)
        states = model(input_ids=ids[None, :-1], use_cache=False).last_hidden_state[0]
        states = states[-len(reading.ids) :].float()
        outputs.append(head(states, ids[1:])[list(reading.positions)].cpu())
    return outputs


def assert_same(actual, expected):
    torch.testing.assert_close(actual, expected, atol=1e-4, rtol=0)


def random_tree(rng, sequences=12, longest_branch=30, alphabet=VOCABULARY):
    """Each sequence leaves an earlier one at a random depth, which may be the root or its end."""
    readings = []
    for _ in range(sequences):
        parent = rng.choice(readings).ids if readings else ()
        ids = parent[: rng.randint(0, len(parent))]
        added = rng.randint(0 if ids else 1, longest_branch)
        ids += tuple(rng.randrange(alphabet) for _ in range(added))
        positions = [rng.randrange(len(ids)) for _ in range(rng.randint(0, 4))]
        if rng.random() < 0.7:
            positions.append(len(ids) - 1)
        readings.append(Reading(ids, tuple(positions)))
    return readings


trees = st.builds(
    random_tree,
    st.randoms(use_true_random=True),
    sequences=st.integers(1, 12),
    longest_branch=st.sampled_from([2, 10, 90]),
    alphabet=st.sampled_from([2, VOCABULARY]),
)


def distinct_prefixes(readings):
    return len(
        {r.ids[: end + 1] for r in readings for end in range(max(r.positions, default=-1) + 1)}
    )


@contextmanager
def passes(model, check=lambda ids: None):
    """The number of tokens in each forward pass that got past `check`."""
    sizes = []

    def record(module, inputs):
        check(inputs[0])
        sizes.append(inputs[0].numel())

    with model.get_input_embeddings().register_forward_pre_hook(record):
        yield sizes
