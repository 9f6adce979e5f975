"""Final hidden states at the positions that a format reads, with gradients or without."""

from collections.abc import Sequence
from contextlib import AbstractContextManager

import torch

from rewardvet.models.engine import Reading, read


def weights_dtype(model: torch.nn.Module) -> torch.dtype:
    return next(model.parameters()).dtype


def autocast(model: torch.nn.Module) -> AbstractContextManager[object]:
    """Run float32 adapters at the precision of a half-precision model, on a CPU too."""
    weight = next(model.parameters())
    if weight.dtype == torch.float32:
        return torch.autocast(weight.device.type, enabled=False)
    return torch.autocast(weight.device.type, dtype=weight.dtype)


def hidden_states(backbone: torch.nn.Module, readings: Sequence[Reading]) -> list[torch.Tensor]:
    """Float32 states (positions, hidden) for each reading, with gradients."""
    device = next(backbone.parameters()).device
    # A causal model never looks to its right, so padding there needs no mask.
    ids = torch.nn.utils.rnn.pad_sequence(
        [torch.tensor(reading.ids) for reading in readings], batch_first=True
    )
    with autocast(backbone):
        states = backbone(input_ids=ids.to(device), use_cache=False).last_hidden_state
    return [states[row, list(reading.positions)].float() for row, reading in enumerate(readings)]


def frozen_states(backbone: torch.nn.Module, readings: Sequence[Reading]) -> list[torch.Tensor]:
    """The same states on the CPU, from the scoring engine. Compute them once to fit a head."""
    # Cloning turns inference tensors into ones that autograd accepts.
    return [states.clone() for states in read(backbone, lambda states, _: states, readings)]
