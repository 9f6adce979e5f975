"""The distinct prefixes of many token sequences, laid out depth first.

Sorted sequences visit their trie depth first, and each adds one run of new nodes: the tokens after
the prefix that it shares with the sequence before it. So the trie is a few flat arrays.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rewardvet.inference.engine.records import Reading

Indices = NDArray[np.int64]


@dataclass(frozen=True, slots=True)
class Trie:
    """`tokens` and `depths` have one entry a node. A depth is a position in a sequence.

    A read is a distinct pair of a node and the token that follows it. Reads are sorted by node,
    and `rows` gives, for each reading, the read behind each of its positions.
    """

    tokens: Indices
    depths: Indices
    read_nodes: Indices
    read_next_ids: Indices
    rows: list[Indices]


def build_trie(readings: Sequence[Reading]) -> Trie:
    """Every reading must have a position."""
    tokens, depths = [], []
    nodes: dict[int, Indices] = {}
    path: Indices = np.empty(0, dtype=np.int64)
    count = 0
    for index, ids, shared in _depth_first(readings):
        added = len(ids) - shared
        tokens.append(ids[shared:])
        depths.append(np.arange(shared, len(ids)))
        path = np.concatenate([path[:shared], np.arange(count, count + added)])
        nodes[index] = path[list(readings[index].positions)]
        count += added

    wanted = np.concatenate([nodes[index] for index in range(len(readings))])
    next_ids = np.concatenate([reading.next_ids() for reading in readings])
    keys = wanted * (next_ids.max() + 2) + next_ids + 1
    _, first, rows = np.unique(keys, return_index=True, return_inverse=True)
    ends = np.cumsum([len(reading.positions) for reading in readings])
    return Trie(
        np.concatenate(tokens),
        np.concatenate(depths),
        wanted[first],
        next_ids[first],
        np.split(rows, ends[:-1]),
    )


def count_nodes(readings: Sequence[Reading]) -> int:
    return sum(len(ids) - shared for _, ids, shared in _depth_first(readings))


def _depth_first(readings: Sequence[Reading]) -> Iterator[tuple[int, Indices, int]]:
    """Each reading's index, its ids, and how many of them it shares with the one before."""
    # Under causal attention, nothing after the last position that is read can matter.
    needed = [tuple(reading.ids[: max(reading.positions) + 1]) for reading in readings]
    previous: Indices = np.empty(0, dtype=np.int64)
    for index in sorted(range(len(needed)), key=needed.__getitem__):
        ids = np.array(needed[index], dtype=np.int64)
        common = min(len(ids), len(previous))
        differences = np.flatnonzero(ids[:common] != previous[:common])
        yield index, ids, int(differences[0]) if len(differences) else common
        previous = ids
