"""Float32 matrix products through oneDNN, which with AVX-512 beats PyTorch's default, MKL."""

from functools import cache
from typing import Any

import torch
from torch.nn.functional import pad
from torch.overrides import TorchFunctionMode

# oneDNN compiles a kernel for each new shape, which a few rows do not repay.
_FEWEST_ROWS = 64
# One head's attention logits. Fewer do not repay the kernels, and more outgrow the caches.
_ATTENTION_LOGITS = range(2**16, 2**22)
_SLOT_MULTIPLE = 64  # a kernel is compiled and kept for each number of keys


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


def attention_prefers_onednn(query: torch.Tensor, keys: torch.Tensor) -> bool:
    """Both are (heads, rows, dim)."""
    return (
        keys.is_cpu
        and keys.dtype == torch.float32
        and query.shape[1] * keys.shape[1] in _ATTENTION_LOGITS
        and bool(torch.backends.mkldnn.enabled)
        and not torch.is_autocast_enabled("cpu")
        and _mkl_is_slow()
    )


def onednn_attention(
    query: torch.Tensor, keys: torch.Tensor, values: torch.Tensor, mask: torch.Tensor
) -> torch.Tensor:
    """A head at a time, so that its logits stay in the cache. `query` is already scaled."""
    slots = keys.shape[1]
    padding = (0, 0, 0, -slots % _SLOT_MULTIPLE)
    heads = []
    for rows, key, value in zip(query, keys, values, strict=True):
        logits = onednn_linear(rows, pad(key, padding))
        logits[:, :slots] += mask
        logits[:, slots:] = -torch.inf
        heads.append(onednn_linear(logits.softmax(-1), pad(value, padding).T))
    return torch.stack(heads)


@cache
def _mkl_is_slow() -> bool:
    """PyTorch's fused attention multiplies with MKL, which on AMD runs at half oneDNN's speed."""
    capabilities: dict[str, Any] = getattr(torch.cpu, "get_capabilities", dict)()
    return _is_available() and "AMD" in capabilities.get("cpu_name", "")


@cache
def _is_available() -> bool:
    # With AVX2 alone, MKL is as fast or faster.
    has_avx512 = torch.backends.cpu.get_cpu_capability() == "AVX512"
    return has_avx512 and hasattr(torch.ops.mkldnn, "_linear_pointwise")
