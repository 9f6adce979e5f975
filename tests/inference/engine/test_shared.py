"""The shared path gives what one plain pass a sequence gives, for less work."""

from concurrent.futures import ThreadPoolExecutor
from random import Random

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from rewardvet.errors import RunError
from rewardvet.inference.engine import Reading, count_tokens, read
from rewardvet.inference.engine.support import ARCHITECTURES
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
    trees,
)

TREE = random_tree(Random(0))


def assert_shared_and_exact(model, readings, budget=None):
    with passes(model) as sizes:
        outputs = read(model, head, readings, budget=budget)
    assert_same(outputs, plain(model, readings))
    if any(reading.positions for reading in readings):
        assert sum(sizes) == distinct_prefixes(readings) == count_tokens(model.config, readings)


@pytest.mark.parametrize(
    ("model_type", "changes"),
    [
        ("llama", {}),
        ("qwen2", {}),
        ("qwen2", {"use_sliding_window": True, "sliding_window": 5, "max_window_layers": 1}),
        ("mistral", {"sliding_window": None}),
        ("mistral", {"sliding_window": 7}),
    ],
    ids=["llama", "qwen2", "qwen2-window", "mistral", "mistral-window"],
)
@settings(max_examples=25)
@given(readings=trees, budget=st.sampled_from([7, 50, 200, None]))
def test_random_trees(model_type, changes, readings, budget):
    assert_shared_and_exact(backbone(model_type, **changes), readings, budget)


@pytest.mark.parametrize("model_type", sorted(ARCHITECTURES))
def test_every_listed_architecture(model_type):
    # All get a window, since one that ignores the key must be seen to ignore it here too.
    changes = {"sliding_window": 6, "use_sliding_window": True, "max_window_layers": 1}
    if model_type in ("gemma3_text", "olmo3", "ministral", "smollm3"):
        changes["layer_types"] = ["sliding_attention", "full_attention", "sliding_attention"]
    if model_type == "qwen3_moe":
        changes |= {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 16}
    if model_type == "gemma2":
        changes |= {"attn_logit_softcapping": 0.5, "attn_implementation": "eager"}
    assert_shared_and_exact(build(model_type, **changes), TREE, budget=100)


def test_a_long_climb_between_branches():
    trunk = tuple(Random(1).choices(range(1, 30), k=400))
    branches = [trunk, (*trunk[:390], 31, 4), (*trunk[:20], 31, 5, 6), (31, 2)]
    readings = [Reading(ids, (0, len(ids) - 1)) for ids in branches]
    assert_shared_and_exact(backbone("llama"), readings)


def test_a_shared_position_has_one_value_and_its_own_next_token():
    readings = [Reading((3, 4, 5), (1,)), Reading((3, 4, 6), (1, 2)), Reading((3, 4), (1,))]
    rows = torch.stack([output[0] for output in read(backbone("llama"), head, readings)])
    assert rows[:, -1].tolist() == [5, 6, -1]
    assert (rows[:, :-1] == rows[0, :-1]).all()


def test_the_head_and_the_last_layer_work_only_where_they_are_read():
    model = backbone("llama")
    trunk = tuple(range(20))
    readings = [Reading((*trunk, last), (4, 9, 20)) for last in (1, 2, 3)]
    head_rows, mlp_rows = [], []

    def counting_head(states, next_ids):
        head_rows.append(len(states))
        return states

    def record(module, inputs):
        mlp_rows.append(inputs[0].shape[1])

    with model.layers[-1].mlp.register_forward_pre_hook(record):
        read(model, counting_head, readings)
    assert head_rows == mlp_rows == [5]


def test_lora():
    from peft import LoraConfig, get_peft_model

    adapter = LoraConfig(target_modules="all-linear", init_lora_weights=False)
    model = get_peft_model(build("qwen2"), adapter).eval()
    assert_shared_and_exact(model, TREE)
    adapted = torch.cat(read(model, head, TREE))
    with model.disable_adapter():
        assert_same(read(model, head, TREE), plain(backbone("qwen2"), TREE))
        assert (torch.cat(read(model, head, TREE)) - adapted).abs().max() > 0.1


def test_a_model_spread_over_devices(tmp_path):
    from accelerate import dispatch_model

    main = 0 if DEVICE == "cuda" else "cpu"
    places = {"embed_tokens": "disk", "layers.0": main, "layers.1": "cpu", "layers.2": "disk"}
    places |= {"norm": main, "rotary_emb": main}
    model = dispatch_model(build("llama"), places, offload_dir=tmp_path)
    assert model.layers[2].mlp.up_proj.weight.is_meta
    with passes(model) as sizes:
        assert_same(read(model, head, TREE, budget=50), plain(backbone("llama"), TREE))
    assert sum(sizes) == distinct_prefixes(TREE)


def test_threads_share_a_model_with_plain_callers():
    model = backbone("mistral", sliding_window=7)
    work = [random_tree(Random(seed), sequences=5) for seed in range(8)]
    expected = [plain(model, readings) for readings in work]
    with ThreadPoolExecutor(4) as pool:
        futures = [
            (
                pool.submit(read, model, head, readings, budget=16),
                pool.submit(plain, model, readings),
            )
            for readings in work
        ]
    for pair, wanted in zip(futures, expected, strict=True):
        for future in pair:
            assert_same(future.result(), wanted)


def test_running_out_of_memory_in_the_middle_of_a_pass():
    model = backbone("llama")
    calls = []

    def fail(module, inputs):
        calls.append(inputs[0].shape[1])
        if len(calls) > 2 and calls[-1] > 10:
            raise torch.OutOfMemoryError("CUDA out of memory")

    # By then, two layers have already replaced their keys and values.
    with model.layers[1].mlp.register_forward_pre_hook(fail):
        outputs = read(model, head, TREE, budget=40)
    assert_same(outputs, plain(model, TREE))
    assert calls[:5] == [40, 40, 40, 20, 10]
    assert sum(calls[4:]) < distinct_prefixes(TREE), "finished sequences were computed again"


@pytest.mark.parametrize(
    ("error", "raised", "message"),
    [
        (torch.OutOfMemoryError("CUDA out of memory"), RunError, "one sequence of 3 tokens"),
        (RuntimeError("shapes differ"), RuntimeError, "shapes differ"),
    ],
)
def test_errors_that_no_smaller_pack_cures(error, raised, message):
    def fail(ids):
        raise error

    model = backbone("llama")
    with passes(model, fail), pytest.raises(raised, match=message):
        read(model, head, [Reading((1, 2, 3), (2,))])


def test_a_layer_that_bypasses_the_attention_interface_is_caught():
    class OwnAttention(torch.nn.Module):
        def forward(self, hidden_states, **options):
            return hidden_states.cumsum(1), None

    model = build("llama")
    model.layers[1].self_attn = OwnAttention()
    with pytest.raises(RunError, match="REWARDVET_SHARE_PREFIXES=0"):
        read(model, head, TREE)
