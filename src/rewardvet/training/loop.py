"""The one training loop: seeded batches, AdamW with warm-up and decay, and checkpoints."""

import math
import random
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import torch

from rewardvet.errors import InputError, RunError
from rewardvet.inference.engine.batches import is_out_of_memory
from rewardvet.progress import log, progress
from rewardvet.training.checkpoints import Checkpoints
from rewardvet.training.memory import DoesNotFit, MicroBatches

TrainingExample = TypeVar("TrainingExample")

_WARMUP_SHARE = 0.06
_MAX_GRADIENT_NORM = 1.0
_MOST_RELATIVES = 5  # side by side; more would leave a batch with too few problems
_REMEDY = (
    "Free some memory and run the same command to resume, or start afresh with --dtype bfloat16, "
    "fewer --lora-layers or shorter chains."
)


@dataclass(frozen=True, slots=True)
class Schedule:
    """How long and how fast to train.

    A batch is one update. It is run in micro-batches of at most `max_tokens`, which bounds memory
    and does not change the update.
    """

    epochs: int = 1
    batch_size: int = 16
    learning_rate: float = 3e-4
    weight_decay: float = 0.0
    seed: int = 0
    max_tokens: int = 2048

    def __post_init__(self) -> None:
        for name in ("epochs", "batch_size", "learning_rate", "max_tokens"):
            value = getattr(self, name)
            if not 0 < value < math.inf:
                raise InputError(f"--{name.replace('_', '-')} is {value}: give a positive number")

    def updates(self, examples: int) -> int:
        return self.epochs * math.ceil(examples / self.batch_size)


def fit(
    parameters: Mapping[str, torch.nn.Parameter],
    examples: Sequence[TrainingExample],
    loss: Callable[[Sequence[TrainingExample]], torch.Tensor],
    schedule: Schedule,
    *,
    tokens: Callable[[TrainingExample], int] = lambda _: 0,
    family: Callable[[TrainingExample], Hashable] | None = None,
    checkpoints: Checkpoints | None = None,
    scale_loss: bool = False,
    network: torch.nn.Module | None = None,
    gradient_checkpointing: bool = False,
    label: str = "Training",
) -> list[float]:
    """Train `parameters` in place, and return the loss of each update.

    `loss` is the mean over the examples that it is given. A run that resumes from `checkpoints`
    ends with the same weights as one that never stopped. A float16 model needs `scale_loss`.
    Examples of one `family` come a few at a time, so that their common prefix is computed once.
    The layers of `network` are checkpointed if that is asked for, or if memory runs out.
    """
    if not examples:
        raise InputError("there is nothing to train on: give data with labels")
    weights = list(parameters.values())
    optimizer = torch.optim.AdamW(
        weights, lr=schedule.learning_rate, weight_decay=schedule.weight_decay
    )
    scaler = torch.amp.GradScaler(weights[0].device.type, enabled=scale_loss)
    total = schedule.updates(len(examples))
    losses = checkpoints.restore(parameters, optimizer, scaler) if checkpoints else []
    if losses:
        log.info("Resuming after update %d of %d.", len(losses), total)

    def reset(update: int) -> None:
        optimizer.zero_grad()
        # Seeding each update makes dropout independent of where a run was resumed.
        torch.manual_seed(random.Random(f"{schedule.seed}/dropout/{update}").getrandbits(63))

    def backward(batch_size: int, micro_batch: list[TrainingExample]) -> float:
        share = loss(micro_batch) * (len(micro_batch) / batch_size)
        scaler.scale(share).backward()
        return share.item()

    micro_batches = MicroBatches(tokens, schedule.max_tokens, network, gradient_checkpointing)
    families = [family(example) for example in examples] if family else range(len(examples))
    with progress(label, total - len(losses)) as advance:
        for update, indices in enumerate(batches(families, schedule)):
            if update < len(losses):
                continue
            batch = [examples[index] for index in indices]
            try:
                value = micro_batches.run(
                    batch, partial(backward, len(batch)), partial(reset, update)
                )
            except DoesNotFit as error:
                if checkpoints and losses:
                    checkpoints.save(parameters, optimizer, scaler, losses)
                raise RunError(f"{error}, at update {update + 1}. {_REMEDY}") from None
            if not math.isfinite(value):
                raise RunError(
                    f"the loss is {value} at update {update + 1}: lower --learning-rate, "
                    "or train with --dtype float32"
                )
            for group in optimizer.param_groups:
                group["lr"] = schedule.learning_rate * _rate_factor(update, total)
            _step(weights, optimizer, scaler)
            losses.append(value)
            if checkpoints and (len(losses) % checkpoints.every == 0 or len(losses) == total):
                checkpoints.save(parameters, optimizer, scaler, losses)
            advance(1)
    return losses


def _step(
    weights: list[torch.nn.Parameter],
    optimizer: torch.optim.Optimizer,
    scaler: torch.amp.GradScaler,
) -> None:
    try:
        scaler.unscale_(optimizer)
        torch.nn.utils.clip_grad_norm_(weights, _MAX_GRADIENT_NORM)
        scaler.step(optimizer)
    except (RuntimeError, MemoryError) as error:
        if not is_out_of_memory(error):
            raise
        # Some weights may have moved, so this state must not replace the last checkpoint.
        raise RunError(f"Out of memory in the optimiser's step. {_REMEDY}") from None
    scaler.update()
    optimizer.zero_grad()


def batches(families: Sequence[Hashable], schedule: Schedule) -> Iterator[list[int]]:
    """The indices of each update. Every epoch visits every example once, in a seeded order."""
    members: dict[Hashable, list[int]] = {}
    for index, family in enumerate(families):
        members.setdefault(family, []).append(index)
    for epoch in range(schedule.epochs):
        draw = random.Random(f"{schedule.seed}/order/{epoch}")
        runs: list[list[int]] = []
        for indices in members.values():
            runs += _cut(draw.sample(indices, len(indices)), _MOST_RELATIVES)
        draw.shuffle(runs)
        yield from _cut([index for run in runs for index in run], schedule.batch_size)


def _cut(items: list[int], size: int) -> list[list[int]]:
    return [items[start : start + size] for start in range(0, len(items), size)]


def _rate_factor(update: int, total: int) -> float:
    warmup = math.ceil(_WARMUP_SHARE * total)
    return min((update + 1) / warmup, (total - update) / (total - warmup + 1))
