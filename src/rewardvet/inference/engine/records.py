"""What the engine is asked for."""

from collections.abc import Callable
from dataclasses import dataclass

import torch

# Takes float32 final hidden states (n, hidden) and the token id that follows each (n,), which is
# -1 at the end of a sequence. Returns one row for each, which must depend on no other row.
Head = Callable[[torch.Tensor, torch.Tensor], torch.Tensor]

# A head may project onto the whole vocabulary, which for this many rows takes about 300 MB.
_HEAD_ROWS = 512


@dataclass(frozen=True, slots=True)
class Reading:
    """Token ids, and the positions at which the head is read."""

    ids: tuple[int, ...]
    positions: tuple[int, ...]

    def next_ids(self) -> list[int]:
        """The token after each position, or -1."""
        last = len(self.ids) - 1
        return [self.ids[position + 1] if position < last else -1 for position in self.positions]


def apply_head(head: Head, states: torch.Tensor, next_ids: torch.Tensor) -> torch.Tensor:
    """The head's rows, computed from float32 a few at a time, on the CPU."""
    pieces = zip(states.split(_HEAD_ROWS), next_ids.split(_HEAD_ROWS), strict=True)
    return torch.cat([head(some.float(), ids.to(some.device)).cpu() for some, ids in pieces])
