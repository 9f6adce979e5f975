"""Models that cannot share prefixes fall back, and are still exact."""

from random import Random

import pytest
import torch
from transformers import LlamaModel

from rewardvet.inference.engine import Reading, count_tokens, read
from tests.inference.engine.tiny import (
    DEVICE,
    assert_same,
    backbone,
    build,
    distinct_prefixes,
    head,
    passes,
    plain,
    random_tree,
)

TREE = random_tree(Random(0))
WHOLE_TOKENS = sum(len(reading.ids) for reading in set(TREE) if reading.positions)


def assert_batched_and_exact(model):
    with passes(model) as sizes:
        outputs = read(model, head, TREE, budget=200)
    assert_same(outputs, plain(model, TREE))
    assert sum(sizes) >= WHOLE_TOKENS > distinct_prefixes(TREE)
    assert len(sizes) < len(TREE)
    assert max(sizes) <= 200


@pytest.mark.parametrize(
    ("model_type", "changes"),
    [
        ("bloom", {}),  # positions come from the mask
        ("mamba", {"state_size": 4}),  # recurrent
        ("lfm2", {"layer_types": ["conv", "full_attention", "conv"]}),
        ("gemma3_text", {"use_bidirectional_attention": True}),
    ],
)
def test_other_architectures(model_type, changes):
    model = build(model_type, **changes)
    assert_batched_and_exact(model)
    assert count_tokens(model.config, TREE) == WHOLE_TOKENS


def test_remote_code_under_a_known_model_type():
    class Mixing(LlamaModel):
        def forward(self, **inputs):
            output = super().forward(**inputs)
            output.last_hidden_state = output.last_hidden_state.cumsum(1) / 10
            return output

    assert_batched_and_exact(Mixing(backbone("llama").config).to(DEVICE).eval())


def test_prompt_tuning():
    from peft import PromptTuningConfig, get_peft_model

    adapter = PromptTuningConfig(task_type="FEATURE_EXTRACTION", num_virtual_tokens=3)
    model = get_peft_model(build("llama"), adapter).eval()
    outputs = read(model, head, TREE)
    for reading, rows in zip(TREE, outputs, strict=True):
        ids = torch.tensor([reading.ids], device=DEVICE)
        states = model(input_ids=ids, attention_mask=torch.ones_like(ids)).last_hidden_state
        assert_same(rows[:, :-1], states[0, 3:][list(reading.positions)].cpu())


def test_sharing_can_be_switched_off(monkeypatch):
    monkeypatch.setenv("REWARDVET_SHARE_PREFIXES", "0")
    assert_batched_and_exact(backbone("llama"))
    assert count_tokens(backbone("llama").config, TREE) == WHOLE_TOKENS


@pytest.mark.parametrize(
    "rope",
    [
        {"rope_type": "dynamic", "factor": 4.0},
        {
            "rope_type": "longrope",
            "factor": 4.0,
            "original_max_position_embeddings": 16,
            "short_factor": [1.0] * 4,
            "long_factor": [3.0] * 4,
        },
    ],
    ids=["dynamic", "longrope"],
)
def test_rotary_embeddings_that_depend_on_the_length(rope):
    def fresh():
        parameters = {"rope_theta": 100.0} | rope
        return build("llama", max_position_embeddings=16, rope_parameters=parameters)

    trunk = tuple(Random(0).choices(range(32), k=40))
    readings = [Reading(trunk[:length], (4, length - 1)) for length in (40, 25, 17, 16, 15, 8)]
    expected = [plain(fresh(), [reading])[0] for reading in readings]
    assert (expected[0][0] - expected[-1][0]).abs().max() > 0.01, "one prefix, two values"
    model = fresh()
    for _ in range(2):
        assert_same(read(model, head, readings), expected)
    assert count_tokens(model.config, readings) == 40 + 25 + 17 + 16 + 15


@pytest.mark.parametrize("model_type", ["llama", "bloom"])
def test_nothing_to_read(model_type):
    model = backbone(model_type)
    assert read(model, head, []) == []
    empty = [Reading((1, 2), ()), Reading((), ())]
    assert [rows.shape for rows in read(model, head, empty)] == [(0, 33), (0, 33)]
    assert count_tokens(model.config, empty) == 0


@pytest.mark.parametrize("position", [-1, 3])
def test_a_position_outside_the_sequence(position):
    with pytest.raises(ValueError, match="outside a sequence of 3 tokens"):
        read(backbone("llama"), head, [Reading((1, 2, 3), (position,))])
