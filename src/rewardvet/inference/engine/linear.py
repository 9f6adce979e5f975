"""Float32 linear layers through oneDNN, which with AVX-512 beats PyTorch's default, MKL."""

from functools import cache
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

# oneDNN compiles a kernel for each new shape, which a few rows do not repay.
_FEWEST_ROWS = 64


def prefers_onednn(module: torch.nn.Module | None) -> bool:
    return (
        type(module) is torch.nn.Linear and "forward" not in vars(module) and _suits(module.weight)
    )


class OnednnLinears(TorchFunctionMode):
    """Within this, and on this thread only, any model's linear layers use oneDNN. No gradients."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is torch.nn.functional.linear and not kwargs and _suits(args[1]):
            return onednn_linear(*args)
        return func(*args, **(kwargs or {}))


def _suits(weight: torch.Tensor) -> bool:
    return (
        type(weight) is torch.nn.Parameter  # quantised weights are subclasses
        and weight.dtype == torch.float32
        and weight.device.type == "cpu"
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
    # With AVX2 alone, MKL is as fast or faster.
    has_avx512 = torch.backends.cpu.get_cpu_capability() == "AVX512"
    return has_avx512 and hasattr(torch.ops.mkldnn, "_linear_pointwise")
