import random

import pytest
import torch

from rewardvet.inference.engine import Reading
from rewardvet.training.adapters import Lora, add_lora, trainable
from rewardvet.training.forward import hidden_states
from tests.inference import tiny


def readings():
    draw = random.Random(0)
    stems = [draw.choices(range(50), k=30) for _ in range(4)]
    sequences = [
        (
            *draw.choice(stems)[: draw.randint(1, 30)],
            *draw.choices(range(50), k=draw.randint(1, 40)),
        )
        for _ in range(16)
    ]
    return [Reading(ids, (len(ids) // 2, len(ids) - 1)) for ids in [*sequences, sequences[0]]]


@pytest.mark.parametrize(
    ("kind", "config", "shares"),
    [
        ("qwen2", {}, True),
        ("gpt2", {}, True),
        ("gemma2", {"head_dim": 8}, True),
        ("mistral", {"sliding_window": 5}, False),
        ("opt", {"ffn_dim": 32}, False),
    ],
)
def test_states_and_gradients_equal_those_of_one_plain_pass_each(kind, config, shares):
    backbone = tiny.build(kind, **config)[0].base_model.eval()
    weight, batch, computed = backbone.get_input_embeddings().weight, readings(), []
    with backbone.get_input_embeddings().register_forward_hook(
        lambda _, ids, __: computed.append(ids[0].numel())
    ):
        ours = torch.cat(hidden_states(backbone, batch))
    plain = torch.cat(
        [backbone(torch.tensor([r.ids])).last_hidden_state[0, list(r.positions)] for r in batch]
    )
    torch.testing.assert_close(ours, plain, atol=1e-4, rtol=1e-4)
    gradients = [torch.autograd.grad(states[:, 0].sum(), weight)[0] for states in (ours, plain)]
    assert (gradients[0] - gradients[1]).norm() < 1e-3 * gradients[1].norm()
    assert (sum(computed) < sum(len(r.ids) for r in batch)) == shares


def test_adapters_on_a_bfloat16_model_are_float32_and_in_the_top_layers_only():
    backbone = tiny.build(num_hidden_layers=3)[0].base_model.to(torch.bfloat16)
    add_lora(backbone, Lora(rank=2, layers=1), seed=0)
    weights = trainable(backbone=backbone)
    torch.cat(hidden_states(backbone, readings()))[:, 0].sum().backward()
    assert len(weights) == 14 and all(".layers.2." in name for name in weights)
    assert {weight.grad.dtype for weight in weights.values()} == {torch.float32}
