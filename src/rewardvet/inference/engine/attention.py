"""Attention over a trie that arrives depth first.

Each layer keeps the keys and values of one path: from the root to the latest node. Depth-first
order never returns to a node that has left that path, so memory is that of the longest sequence.

A pack of nodes goes through the model in one pass, and through attention in small blocks. A block
is written behind the ancestors of its first node, attends under a mask, and is then reduced to the
path of its last node.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch.nn.functional import scaled_dot_product_attention

from rewardvet.inference.engine.linear import attention_prefers_onednn, onednn_attention
from rewardvet.inference.engine.trie import Indices


@dataclass(slots=True)
class Block:
    """Consecutive nodes of a pack. Its slots are their first node's ancestors, then themselves."""

    span: slice
    depths: Indices
    _masks: dict[tuple[Any, ...], torch.Tensor] = field(default_factory=dict)
    _survivors: dict[torch.device, torch.Tensor] = field(default_factory=dict)

    @property
    def ancestors(self) -> int:
        return int(self.depths[0])

    @property
    def slots(self) -> int:
        return self.ancestors + len(self.depths)

    @property
    def branches(self) -> bool:
        return int(self.depths[-1]) + 1 < self.slots

    def first_slot(self, window: int | None) -> int:
        """Earlier slots lie outside the sliding window of every node."""
        return 0 if window is None else max(0, int(self.depths.min()) - window + 1)

    def mask(self, window: int | None, like: torch.Tensor, copies: int) -> torch.Tensor:
        """Additive: 0 where a slot holds the node itself or an ancestor within the window."""
        key = (window, like.device, like.dtype, copies)
        if key not in self._masks:
            depths = torch.as_tensor(self.depths, device=like.device)
            above = torch.arange(self.ancestors, device=like.device)
            # An earlier node is an ancestor until the walk comes back up to its depth.
            shallowest = torch.as_tensor(np.minimum.accumulate(self.depths), device=like.device)
            inherited = above < shallowest[:, None]
            order = torch.arange(len(depths), device=like.device)
            closes = (depths[:, None] <= depths) & (order[:, None] > order)
            own = (order[:, None] >= order) & (closes.cumsum(0) == 0)
            visible = torch.cat([inherited, own], dim=1)
            if window is not None:
                visible &= depths[:, None] - torch.cat([above, depths]) < window
            visible = visible[:, self.first_slot(window) :].repeat(copies, 1)
            self._masks[key] = like.new_zeros(visible.shape).masked_fill_(~visible, -torch.inf)
        return self._masks[key]

    def survivors(self, device: torch.device) -> torch.Tensor:
        """The block's nodes that lie on the path of its last node."""
        if device not in self._survivors:
            shallowest_after = np.minimum.accumulate(self.depths[::-1])[::-1][1:]
            on_path = np.append(self.depths[:-1] < shallowest_after, True)
            self._survivors[device] = torch.as_tensor(np.flatnonzero(on_path), device=device)
        return self._survivors[device]


def cut_blocks(depths: Indices, size: int) -> Iterator[Block]:
    start = 0
    while start < len(depths):
        some = depths[start : start + size]
        # After a long climb, the nodes would pay for many slots that the mask hides from them.
        climbs = np.flatnonzero(some < some[0] - 2 * size)
        stop = start + (int(climbs[0]) if len(climbs) else len(some))
        yield Block(slice(start, stop), depths[start:stop])
        start = stop


class PathAttention:
    """The keys and values of the current path, and the pack that is going through the model."""

    def __init__(self, longest: int, block_size: int) -> None:
        self._capacity = longest + block_size
        self._block_size = block_size
        self._paths: dict[int, tuple[torch.Tensor, torch.Tensor]] = {}
        self._blocks: list[Block] = []
        self._is_read = np.empty(0, dtype=bool)
        self.reads = torch.empty(0, dtype=torch.long)
        self.layers_seen = 0

    def begin_pack(self, depths: Indices, reads: Indices) -> None:
        """`reads` are the offsets in the pack at which the final hidden state is wanted."""
        self._blocks = list(cut_blocks(depths, self._block_size))
        self._is_read = np.isin(np.arange(len(depths)), reads)
        self.reads = torch.as_tensor(np.flatnonzero(self._is_read))
        self.layers_seen = 0

    def release(self) -> None:
        self._paths.clear()
        self._blocks.clear()

    def attend(
        self,
        query: torch.Tensor,
        key: torch.Tensor,
        value: torch.Tensor,
        *,
        last_layer: bool,
        scale: float | None,
        window: int | None,
        softcap: float | None,
    ) -> torch.Tensor:
        """The next layer's attention. Takes (heads, nodes, dim); returns (nodes, heads, dim)."""
        heads, nodes, _ = query.shape
        output = value.new_zeros(nodes, heads, value.shape[-1])
        keys, values = self._path(key, value)
        query, key, value = query.to(keys.dtype), key.to(keys.dtype), value.to(keys.dtype)
        for block in self._blocks:
            keys[:, block.ancestors : block.slots] = key[:, block.span]
            values[:, block.ancestors : block.slots] = value[:, block.span]
            # No later layer looks at the last one's output, so there only the reads need it.
            if not last_layer or self._is_read[block.span].any():
                seen = slice(block.first_slot(window), block.slots)
                # A GPU's blocks are too large to keep a copy of the mask for each query head.
                mask = block.mask(window, keys, heads // len(keys) if keys.is_cpu else 1)
                output[block.span] = _attend(
                    query[:, block.span], keys[:, seen], values[:, seen], mask, scale, softcap
                ).transpose(0, 1)
            if block.branches:
                survivors = block.survivors(keys.device)
                stop = int(block.depths[-1]) + 1
                keys[:, stop - len(survivors) : stop] = key[:, block.span][:, survivors]
                values[:, stop - len(survivors) : stop] = value[:, block.span][:, survivors]
        self.layers_seen += 1
        return output

    def _path(self, key: torch.Tensor, value: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        if self.layers_seen not in self._paths:
            # PyTorch's CPU attention is faster in float32 than in half precision.
            on_cpu = key.device.type == "cpu"
            dtype = torch.promote_types(value.dtype, torch.float32) if on_cpu else value.dtype
            self._paths[self.layers_seen] = (
                key.new_empty(len(key), self._capacity, key.shape[-1], dtype=dtype),
                value.new_empty(len(value), self._capacity, value.shape[-1], dtype=dtype),
            )
        return self._paths[self.layers_seen]


def _attend(
    query: torch.Tensor,
    keys: torch.Tensor,
    values: torch.Tensor,
    mask: torch.Tensor,
    scale: float | None,
    softcap: float | None,
) -> torch.Tensor:
    # The query heads that share a key head are stacked as rows, so the keys need no copy.
    heads, nodes, dim = query.shape
    query = query.reshape(len(keys), -1, dim)
    if len(mask) < query.shape[1]:
        mask = mask.repeat(heads // len(keys), 1)
    scale = dim**-0.5 if scale is None else scale
    if softcap is None and attention_prefers_onednn(query, keys):
        output = onednn_attention(query * scale, keys, values, mask)
    elif softcap is None:
        batch = (query[None], keys[None], values[None])
        output = scaled_dot_product_attention(*batch, attn_mask=mask, scale=scale)
    else:
        logits = query @ keys.mT * scale
        logits = torch.tanh(logits / softcap) * softcap + mask
        output = logits.softmax(-1, dtype=torch.float32).to(values.dtype) @ values
    return output.reshape(heads, nodes, -1)
