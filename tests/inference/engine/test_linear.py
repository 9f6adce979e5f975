from random import Random

import pytest
import torch

from rewardvet.inference.engine import attention, linear, read
from tests.inference.engine.tiny import assert_same, build, head, plain, random_tree


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="torch lacks oneDNN")
@pytest.mark.parametrize("bias", [True, False])
def test_onednn_takes_over_float32_layers_and_gives_their_results(monkeypatch, bias):
    monkeypatch.setattr(linear, "_is_available", lambda: True)
    calls, kernel = [], linear.onednn_linear
    monkeypatch.setattr(linear, "onednn_linear", lambda *args: calls.append(1) or kernel(*args))
    torch.manual_seed(0)
    layer, inputs = torch.nn.Linear(24, 40, bias=bias), torch.randn(50, 3, 24).transpose(0, 1)
    with torch.no_grad():
        expected = layer(inputs)
        with linear.OnednnLinears():
            torch.testing.assert_close(layer(inputs), expected)
            torch.testing.assert_close(layer.double()(inputs.double()).float(), expected)
    assert len(calls) == 1


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="torch lacks oneDNN")
@pytest.mark.parametrize(
    ("model_type", "changes"),
    [
        ("qwen2", {}),
        ("mistral", {"sliding_window": 600}),
        ("granite", {"attention_multiplier": 0.1}),
    ],
)
def test_onednn_attention_on_long_paths_equals_the_plain_pass(monkeypatch, model_type, changes):
    model = build(model_type, **changes)
    if model.device.type != "cpu":
        pytest.skip("the models are on a GPU")
    monkeypatch.setattr(linear, "_mkl_is_slow", lambda: True)
    calls, kernel = [], attention.onednn_attention
    monkeypatch.setattr(attention, "onednn_attention", lambda *a: calls.append(1) or kernel(*a))
    readings = random_tree(Random(0), sequences=6, longest_branch=900)
    assert_same(read(model, head, readings), plain(model, readings))
    assert calls
