import pytest
import torch

from rewardvet.inference.engine import linear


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
