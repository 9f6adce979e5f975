"""Length-sorted batches under a token budget, which shrink when memory runs out."""

import gc
from collections.abc import Callable, Sequence
from typing import Literal, TypeVar

import torch

from rewardvet.errors import RunError
from rewardvet.progress import log

Item = TypeVar("Item")
Result = TypeVar("Result")

# The CPU and MPS allocators, and cuBLAS, raise a bare RuntimeError.
_OUT_OF_MEMORY = ("out of memory", "can't allocate memory", "not enough memory", "alloc_failed")


def token_budget(device: torch.device | str) -> int:
    """Tokens in one forward pass. A CPU is fastest while activations fit in its caches."""
    return 1024 if torch.device(device).type == "cpu" else 16384


def run_batches(
    items: Sequence[Item],
    run: Callable[[list[Item]], Sequence[Result]],
    *,
    length: Callable[[Item], int],
    budget: int,
    too_large: Callable[[Item], Result] | None = None,
) -> list[Result]:
    """Call `run` on batches of items of like length. Returns one result an item, in their order.

    A batch's size times its longest length stays within `budget`; a longer item goes alone. A
    batch that runs out of memory is halved. An item that does not fit even alone gets the result
    `too_large(item)`, or without that raises RunError.
    """
    lengths = [length(item) for item in items]
    # Longest first, so that a lack of memory shows at the start of a run.
    order = sorted(range(len(items)), key=lambda index: -lengths[index])
    results: dict[int, Result] = {}
    while len(results) < len(items):
        longest = max(1, lengths[order[len(results)]])
        batch = order[len(results) : len(results) + max(1, budget // longest)]
        try:
            results.update(zip(batch, run([items[index] for index in batch]), strict=True))
            continue
        except (RuntimeError, MemoryError) as error:
            if not is_out_of_memory(error):
                raise
        release_memory()
        if len(batch) > 1:
            budget = len(batch) // 2 * longest
            log.info("Out of memory: going on with batches of %d tokens.", budget)
        elif too_large is not None:
            results[batch[0]] = too_large(items[batch[0]])
        else:
            raise does_not_fit(longest)
    return [results[index] for index in range(len(items))]


def pad(
    sequences: Sequence[Sequence[int]],
    pad_id: int,
    *,
    side: Literal["left", "right"] = "right",
    device: torch.device | str = "cpu",
) -> tuple[torch.Tensor, torch.Tensor]:
    """Input ids and their attention mask. The mask comes from the lengths, so any id can pad."""
    width = max(map(len, sequences))
    ids = torch.full((len(sequences), width), pad_id, dtype=torch.long)
    mask = torch.zeros_like(ids)
    for row, sequence in enumerate(sequences):
        start = width - len(sequence) if side == "left" else 0
        ids[row, start : start + len(sequence)] = torch.tensor(sequence, dtype=torch.long)
        mask[row, start : start + len(sequence)] = 1
    return ids.to(device), mask.to(device)


def is_out_of_memory(error: BaseException) -> bool:
    if isinstance(error, torch.OutOfMemoryError | MemoryError):
        return True
    return any(sign in str(error).lower() for sign in _OUT_OF_MEMORY)


def release_memory() -> None:
    """Call this after the `except` block, whose traceback keeps the failed pass's tensors alive."""
    gc.collect()
    if torch.cuda.is_initialized():
        torch.cuda.empty_cache()


def does_not_fit(tokens: int) -> RunError:
    return RunError(
        f"Out of memory on one sequence of {tokens:,} tokens, at the smallest batch size. "
        "Free the device, use --dtype bfloat16, or leave out the longest chains."
    )
