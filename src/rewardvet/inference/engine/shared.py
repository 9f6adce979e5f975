"""Read sequences with each distinct prefix computed once."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch

from rewardvet.errors import RunError
from rewardvet.inference.engine.attention import PathAttention
from rewardvet.inference.engine.batches import does_not_fit, is_out_of_memory, release_memory
from rewardvet.inference.engine.records import Head, Reading, apply_head
from rewardvet.inference.engine.support import input_device
from rewardvet.inference.engine.trie import Trie, build_trie
from rewardvet.inference.engine.view import trie_view
from rewardvet.progress import log

# Nodes in one call of attention. Small blocks waste less on masked pairs, which matters less on
# a long path; a GPU needs large ones to hide the cost of launching a kernel.
_CPU_BLOCK = 64
_LONG_PATH = 1024
_GPU_BLOCK = 1024


def read_shared(
    backbone: torch.nn.Module, head: Head, readings: Sequence[Reading], budget: int
) -> list[torch.Tensor]:
    outputs: dict[int, torch.Tensor] = {}
    while waiting := [index for index in range(len(readings)) if index not in outputs]:
        trie = build_trie([readings[index] for index in waiting])
        budget = min(budget, len(trie.tokens))
        pieces = []
        try:
            for piece in _read_packs(backbone, head, trie, budget):
                pieces.append(piece)
        except (RuntimeError, MemoryError) as error:
            if not is_out_of_memory(error):
                raise
        if pieces:
            table = torch.cat(pieces)
            for index, rows in zip(waiting, trie.rows, strict=True):
                if rows.max() < len(table):
                    outputs[index] = table[torch.as_tensor(rows)]
        if len(outputs) < len(readings):
            # The failed pack has overwritten the path, so the unfinished readings start afresh.
            release_memory()
            if budget == 1:
                raise does_not_fit(int(trie.depths.max()) + 1)
            budget //= 2
            log.info("Out of memory: going on with packs of %d tokens.", budget)
    return [outputs[index] for index in range(len(readings))]


def _read_packs(backbone: Any, head: Head, trie: Trie, budget: int) -> Iterator[torch.Tensor]:
    """The head's rows for the trie's reads, in their order, a pack at a time."""
    device = input_device(backbone)
    longest = int(trie.depths.max()) + 1
    cpu_block = _CPU_BLOCK * (2 if longest > _LONG_PATH else 1)
    block_size = min(budget, cpu_block if device.type == "cpu" else _GPU_BLOCK)
    attention = PathAttention(longest, block_size)
    view = trie_view(backbone, attention)
    try:
        for start in range(0, len(trie.tokens), budget):
            pack = slice(start, start + budget)
            reads = slice(*np.searchsorted(trie.read_nodes, [pack.start, pack.stop]))
            offsets = trie.read_nodes[reads] - start
            attention.begin_pack(trie.depths[pack], offsets)
            states = view(
                input_ids=torch.as_tensor(trie.tokens[None, pack], device=device),
                position_ids=torch.as_tensor(trie.depths[None, pack], device=device),
                use_cache=False,
            ).last_hidden_state[0, torch.as_tensor(offsets)]
            if attention.layers_seen != backbone.config.num_hidden_layers:
                raise RunError(
                    f"{type(backbone).__name__} bypassed transformers' attention interface, so "
                    "shared prefixes would score wrongly. Set REWARDVET_SHARE_PREFIXES=0."
                )
            if len(offsets):
                yield apply_head(head, states, torch.as_tensor(trie.read_next_ids[reads]))
    finally:
        attention.release()
