"""Run a causal backbone over token sequences, and read a head at the wanted positions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch

# Takes float32 final hidden states (n, hidden) and the token id that follows each (n,), which is
# -1 at the end of a sequence. Returns one row for each.
Head = Callable[[torch.Tensor, torch.Tensor], torch.Tensor]


@dataclass(frozen=True, slots=True)
class Reading:
    """Token ids, and the positions at which the head is read."""

    ids: tuple[int, ...]
    positions: tuple[int, ...]


@torch.inference_mode()
def read(backbone: torch.nn.Module, head: Head, readings: Sequence[Reading]) -> list[torch.Tensor]:
    """The head's rows for each reading, on the CPU. `backbone` has no vocabulary head."""
    device = next(backbone.parameters()).device
    outputs = []
    for reading in readings:
        ids = torch.tensor([*reading.ids, -1], device=device)
        positions = torch.tensor(reading.positions, dtype=torch.long, device=device)
        states = backbone(input_ids=ids[None, :-1], use_cache=False).last_hidden_state[0]
        outputs.append(head(states[positions].float(), ids[positions + 1]).cpu())
    return outputs
