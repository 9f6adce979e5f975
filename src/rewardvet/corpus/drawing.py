"""Draw a number of groups from a stream, holding no more than those."""

import hashlib
import heapq
from collections.abc import Callable, Iterable
from typing import TypeVar

T = TypeVar("T")


def draw_groups(items: Iterable[T], group_of: Callable[[T], str], limit: int, seed: int) -> list[T]:
    """All items of the `limit` groups whose seeded hash is lowest, in their original order.

    The draw does not depend on the order of the items, and a larger limit keeps these groups.
    """
    kept: dict[int, list[tuple[int, T]]] = {}
    highest: list[int] = []  # a heap of negated ranks
    for position, item in enumerate(items):
        rank = draw_rank(group_of(item), seed)
        if rank not in kept:
            if len(kept) < limit:
                heapq.heappush(highest, -rank)
            elif rank < -highest[0]:
                del kept[-heapq.heapreplace(highest, -rank)]
            else:
                continue
            kept[rank] = []
        kept[rank].append((position, item))
    pairs = sorted((pair for group in kept.values() for pair in group), key=lambda pair: pair[0])
    return [item for _, item in pairs]


def draw_rank(group: str, seed: int) -> int:
    """A group's place in the draw. A limit keeps the lowest."""
    # The prefix keeps this draw independent of any split made with the same seed.
    text = f"limit/{seed}/{group}".encode(errors="replace")
    return int.from_bytes(hashlib.blake2b(text, digest_size=12).digest())
