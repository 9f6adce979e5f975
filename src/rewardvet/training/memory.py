"""Run a batch forwards and backwards in the memory that there is. The update stays the same."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, TypeVar

import torch
from torch.utils.checkpoint import checkpoint

from rewardvet.errors import RunError
from rewardvet.inference.engine.batches import is_out_of_memory, release_memory
from rewardvet.progress import log

Example = TypeVar("Example")


class DoesNotFit(RunError):
    """One example is too large, whatever is done. No weight has been changed."""


@dataclass(slots=True)
class MicroBatches(Generic[Example]):
    """Cuts batches into runs of at most `max_tokens`, and tightens that when memory runs out.

    `network` is the model whose layers gradient checkpointing applies to.
    """

    tokens: Callable[[Example], int]
    max_tokens: int
    network: torch.nn.Module | None = None
    checkpointing: bool = False

    def run(
        self,
        batch: Sequence[Example],
        backward: Callable[[list[Example]], float],
        reset: Callable[[], None],
    ) -> float:
        """The sum of `backward` over the micro-batches.

        A pass that fails may have added part of its gradient, so each try starts with `reset`.
        """
        while True:
            reset()
            total = 0.0
            try:
                with checkpointed(self.network if self.checkpointing else None):
                    for micro_batch in self._cut(batch):
                        total += backward(micro_batch)
                return total
            except (RuntimeError, MemoryError) as error:
                if not is_out_of_memory(error):
                    raise
            release_memory()
            self._save_memory(len(micro_batch), self._size(micro_batch[-1]))

    def _save_memory(self, count: int, longest: int) -> None:
        if count > 1:
            self.max_tokens = count // 2 * longest
            log.warning("Out of memory: going on with micro-batches of %d tokens.", self.max_tokens)
        elif self.network is not None and not self.checkpointing:
            self.checkpointing = True
            log.warning("Out of memory: going on with gradient checkpointing, which is slower.")
        else:
            also = ", even with gradient checkpointing" if self.checkpointing else ""
            raise DoesNotFit(f"Out of memory on one example of {longest:,} tokens{also}")

    def _cut(self, batch: Sequence[Example]) -> Iterator[list[Example]]:
        """Runs of similar length whose padded size is within the limit."""
        run: list[Example] = []
        for example in sorted(batch, key=self._size):
            if run and (len(run) + 1) * self._size(example) > self.max_tokens:
                yield run
                run = []
            run.append(example)
        yield run

    def _size(self, example: Example) -> int:
        return max(1, self.tokens(example))


@contextmanager
def checkpointed(network: torch.nn.Module | None) -> Iterator[None]:
    """Within this, a layer keeps only its input, and is run again in the backward pass.

    transformers' own switch works only in training mode, which would turn dropout on as well.
    """
    # accelerate sets `forward` on the layers of a model that is spread over devices.
    layers = [] if network is None else _layers(network)
    own = {layer: vars(layer).get("forward") for layer in layers}
    for layer in own:
        layer.forward = partial(_recomputed, layer.forward)
    try:
        yield
    finally:
        for layer, forward in own.items():
            del layer.forward
            if forward is not None:
                layer.forward = forward


def _recomputed(forward: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    return checkpoint(partial(forward, **kwargs), *args, use_reentrant=False)


def _layers(module: torch.nn.Module) -> list[torch.nn.Module]:
    """The members of the outermost lists: each stack's layers, and not the experts within one."""
    if isinstance(module, torch.nn.ModuleList):
        return list(module)
    return [layer for child in module.children() for layer in _layers(child)]
