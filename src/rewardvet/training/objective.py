"""What is asked of a model on one example, and the loss that asks it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch.nn.functional import logsigmoid

from rewardvet.inference.engine import Reading
from rewardvet.reward import SOFTMIN_TEMPERATURE


@dataclass(frozen=True, slots=True)
class Input:
    """The tokens of one chain, as the scorer makes them. `decoder` is an encoder-decoder's."""

    reading: Reading
    decoder: tuple[int, ...] = ()


@dataclass(frozen=True, slots=True)
class TrainingExample:
    """An input with a target for each position, a target for its aggregated score, or an edited
    `twin` that should get the same score. Targets are probabilities; None asks for nothing."""

    problem: str
    input: Input
    targets: tuple[float | None, ...] = ()
    overall: float | None = None
    twin: Input | None = None

    @property
    def inputs(self) -> tuple[Input, ...]:
        return (self.input, self.twin) if self.twin else (self.input,)

    def tokens(self) -> int:
        return sum(len(each.reading.ids) + len(each.decoder) for each in self.inputs)


# For each input, a row a position: the log-probabilities of "good" and of "bad". They need not sum
# to one: what a judge gives to other words is then a loss too.
Forward = Callable[[Sequence[Input]], list[torch.Tensor]]


def mean_loss(
    examples: Sequence[TrainingExample], forward: Forward, aggregate: str | None, consistency: float
) -> torch.Tensor:
    """Cross-entropy for targets, and `consistency` times the squared gap between twins' scores."""
    inputs = list(dict.fromkeys(each for example in examples for each in example.inputs))
    outputs = dict(zip(inputs, forward(inputs), strict=True))
    losses = []
    for example in examples:
        rows = outputs[example.input]
        if example.twin:
            ours, theirs = (
                _log_odds(outputs[each], aggregate).sigmoid() for each in example.inputs
            )
            losses.append(consistency * (ours - theirs) ** 2)
        elif example.overall is not None:
            whole = from_log_odds(_log_odds(rows, aggregate)[None])
            losses.append(_cross_entropy(whole, [example.overall]))
        else:
            losses.append(_cross_entropy(rows, example.targets))
    return torch.stack(losses).mean()


def from_log_odds(log_odds: torch.Tensor) -> torch.Tensor:
    return torch.stack([logsigmoid(log_odds), logsigmoid(-log_odds)], dim=-1)


def _cross_entropy(rows: torch.Tensor, targets: Sequence[float | None]) -> torch.Tensor:
    known = [index for index, target in enumerate(targets) if target is not None]
    good = rows.new_tensor([targets[index] for index in known])
    return -(good * rows[known, 0] + (1 - good) * rows[known, 1]).mean()


def _log_odds(rows: torch.Tensor, aggregate: str | None) -> torch.Tensor:
    """The chain's score, aggregated as the scorer does it, as log-odds."""
    log_odds = rows[:, 0] - rows[:, 1]
    if aggregate in (None, "last"):
        return log_odds[-1]
    if aggregate == "min":
        return log_odds.min()
    good, bad = from_log_odds(log_odds).unbind(-1)
    if aggregate == "product":
        total = good.sum().clamp(max=-1e-30)
        return total - (-total.expm1()).log()
    # A weighted mean, in logarithms so that a confident mistake keeps its gradient.
    weights = -good.exp() / SOFTMIN_TEMPERATURE if aggregate == "softmin" else 0.0
    return (good + weights).logsumexp(0) - (bad + weights).logsumexp(0)
