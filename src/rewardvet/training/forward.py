"""Final hidden states at the positions that a format reads, with gradients or without."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
import torch

from rewardvet.inference.engine import Reading, pad, read, token_budget
from rewardvet.inference.engine.support import input_device, rope_limit, stock_backbone
from rewardvet.inference.engine.trie import build_trie, count_nodes

_MOST_NODES = 4096  # in one pass: the mask and the attention grow with the square


def autocast(model: torch.nn.Module) -> AbstractContextManager[object]:
    """Run float32 adapters at the precision of a half-precision model, on a CPU too."""
    weight = next(model.parameters())
    if weight.dtype == torch.float32:
        return torch.autocast(weight.device.type, enabled=False)
    return torch.autocast(weight.device.type, dtype=weight.dtype)


def hidden_states(backbone: torch.nn.Module, readings: Sequence[Reading]) -> list[torch.Tensor]:
    """Float32 states (positions, hidden) for each reading, with gradients.

    Where it is exact, a prefix that readings share is computed once, forwards and backwards.
    """
    longest = max(len(reading.ids) for reading in readings)
    most = min(max(token_budget(input_device(backbone)) // 4, 2 * longest), _MOST_NODES)
    with autocast(backbone):
        if longest > most or not _can_share(backbone, longest):
            return _padded(backbone, readings)
        found: dict[Reading, torch.Tensor] = {}
        for run in _runs(readings, most):
            found.update(zip(run, _shared(backbone, run), strict=True))
    return [found[reading] for reading in readings]


def frozen_states(backbone: torch.nn.Module, readings: Sequence[Reading]) -> list[torch.Tensor]:
    """The same states on the CPU, from the scoring engine. Compute them once to fit a head."""
    # Cloning turns inference tensors into ones that autograd accepts.
    return [states.clone() for states in read(backbone, lambda states, _: states, readings)]


def _padded(backbone: torch.nn.Module, readings: Sequence[Reading]) -> list[torch.Tensor]:
    # A causal model never looks to its right, so padding there needs no mask.
    ids, _ = pad([reading.ids for reading in readings], 0, device=input_device(backbone))
    states = backbone(input_ids=ids, use_cache=False).last_hidden_state
    return [states[row, list(reading.positions)].float() for row, reading in enumerate(readings)]


def _can_share(backbone: Any, longest: int) -> bool:
    """Our mask replaces the model's own, so no sliding window may come into play."""
    if stock_backbone(backbone) is None:
        return False
    config = backbone.config
    window = getattr(config, "sliding_window", None) or longest
    takes_mask = config._attn_implementation in ("sdpa", "eager")
    return takes_mask and longest <= window and longest < rope_limit(config)


def _runs(readings: Sequence[Reading], most: int) -> Iterator[list[Reading]]:
    """Neighbours in sorted order, with at most `most` distinct prefixes."""
    run: list[Reading] = []
    for reading in sorted(dict.fromkeys(readings), key=lambda reading: reading.ids):
        if run and count_nodes([*run, reading]) > most:
            yield run
            run = []
        run.append(reading)
    yield run


def _shared(backbone: torch.nn.Module, readings: Sequence[Reading]) -> list[torch.Tensor]:
    """One pass over the trie of the readings, in which each token sees its ancestors only."""
    trie = build_trie(readings)
    visible = np.eye(len(trie.tokens), dtype=bool)
    latest: dict[int, int] = {}  # in depth-first order, a parent is the latest node one level up
    for node, depth in enumerate(trie.depths.tolist()):
        latest[depth] = node
        if depth:
            visible[node] |= visible[latest[depth - 1]]
    device, dtype = input_device(backbone), next(backbone.parameters()).dtype
    mask = torch.zeros(visible.shape, dtype=dtype)
    mask.masked_fill_(torch.from_numpy(~visible), torch.finfo(dtype).min)
    states = backbone(
        input_ids=torch.from_numpy(trie.tokens)[None].to(device),
        position_ids=torch.from_numpy(trie.depths)[None].to(device),
        attention_mask=mask[None, None].to(device),
        use_cache=False,
    ).last_hidden_state[0]
    return [states[trie.read_nodes[rows].tolist()].float() for rows in trie.rows]
