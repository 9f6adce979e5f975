"""In bfloat16, two plain passes in different batches already differ by far more than 1e-4. So the
shared path must be as near to float32 as the plain pass is."""

from random import Random

import pytest
import torch
from transformers import AutoModel, Qwen2Config

from rewardvet.inference.engine import read
from tests.inference.engine.tiny import DEVICE, SIZES, head, plain, random_tree

QWEN_7B = {
    "vocab_size": 152064,
    "hidden_size": 3584,
    "intermediate_size": 18944,
    "num_hidden_layers": 28,
    "num_attention_heads": 28,
    "num_key_value_heads": 4,
}

needs_gpu = pytest.mark.skipif(
    DEVICE != "cuda" or torch.cuda.mem_get_info()[0] < 20e9, reason="needs 20 GB on a CUDA GPU"
)


def compute_in_float32(model):
    """A layer at a time, so that the weights need no more room."""

    def widen(layer, inputs):
        layer.float()

    def narrow(layer, inputs, output):
        layer.bfloat16()

    model.embed_tokens.float()
    model.norm.float()
    for layer in model.layers:
        layer.register_forward_pre_hook(widen)
        layer.register_forward_hook(narrow)
    return model


@pytest.mark.parametrize(
    ("sizes", "longest_branch"),
    [pytest.param(SIZES, 90, id="tiny"), pytest.param(QWEN_7B, 900, id="7b", marks=needs_gpu)],
)
def test_as_near_to_float32_as_the_plain_pass(sizes, longest_branch):
    torch.manual_seed(0)
    with torch.device(DEVICE):
        model = AutoModel.from_config(Qwen2Config(**sizes), dtype=torch.bfloat16).eval()
    readings = random_tree(Random(0), sequences=24, longest_branch=longest_branch)
    shared = torch.cat(read(model, head, readings, budget=2048))
    alone = torch.cat(plain(model, readings))
    truth = torch.cat(plain(compute_in_float32(model), readings))

    shared_errors, plain_errors = ((rows - truth).norm(dim=1) for rows in (shared, alone))
    assert 0 < shared_errors.mean() < 1.5 * plain_errors.mean()
    assert shared_errors.max() < 3 * plain_errors.max()
