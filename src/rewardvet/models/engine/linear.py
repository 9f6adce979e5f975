"""Float32 linear layers through oneDNN, which on x86 is faster than PyTorch's default, MKL."""

from functools import cache

import torch

# oneDNN compiles a kernel for each new shape, which a few rows do not repay.
_FEWEST_ROWS = 64


def prefers_onednn(module: torch.nn.Module | None) -> bool:
    return (
        type(module) is torch.nn.Linear
        and "forward" not in vars(module)
        and type(module.weight) is torch.nn.Parameter  # quantised weights are subclasses
        and module.weight.dtype == torch.float32
        and module.weight.device.type == "cpu"
        and bool(torch.backends.mkldnn.enabled)
        and not torch.is_autocast_enabled("cpu")
        and _is_available()
    )


def onednn_linear(
    inputs: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None = None
) -> torch.Tensor:
    if inputs.shape[:-1].numel() < _FEWEST_ROWS:
        return torch.nn.functional.linear(inputs, weight, bias)
    return torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")


@cache
def _is_available() -> bool:
    on_x86 = torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
    return on_x86 and hasattr(torch.ops.mkldnn, "_linear_pointwise")
