"""From hidden states to a format's outputs, and from those to scores. All of it is float32."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import nn

from rewardvet.errors import InputError
from rewardvet.inference.llm.vocabulary import Vocabulary
from rewardvet.rewards.formats.schema import Format

_ACTIVATIONS = {"relu": nn.ReLU, "gelu": nn.GELU, "tanh": nn.Tanh}


def activate(format: Format, logits: torch.Tensor) -> torch.Tensor:
    """The outputs as the format weighs them. For "vocabulary", these are log-probabilities."""
    if format.normalize == "softmax":
        return logits.softmax(-1)
    if format.normalize == "sigmoid":
        return logits.sigmoid()
    return logits.exp() if format.normalize == "vocabulary" else logits


def weigh(format: Format, outputs: torch.Tensor) -> torch.Tensor:
    """One row a position: the score, then each channel."""
    table = outputs.new_tensor([format.weights, *format.channels.values()])
    rows = (outputs[:, None, :] * table).sum(-1)  # no matrix product, which a GPU may round
    if format.score_range is None:
        return rows
    # Probabilities that sum to 1 can round to just above it.
    return torch.cat([rows[:, :1].clamp(*format.score_range), rows[:, 1:]], dim=1)


class Head(nn.Module):
    """A format's head, in the form that the engine calls. `layers` ends in a linear layer."""

    def __init__(self, format: Format, layers: Sequence[nn.Module]) -> None:
        super().__init__()
        self.format = format
        self.layers = nn.Sequential(*layers).requires_grad_(False)

    @property
    def last(self) -> Any:
        return self.layers[-1]

    def features(self, states: torch.Tensor) -> torch.Tensor:
        """What enters the last layer."""
        return self.layers[:-1](states.to(self.last.weight))

    def logits(self, states: torch.Tensor) -> torch.Tensor:
        return self.last(self.features(states))

    def forward(self, states: torch.Tensor, next_ids: torch.Tensor | None = None) -> torch.Tensor:
        return weigh(self.format, activate(self.format, self.logits(states)))


class VocabularyHead(Head):
    """Reads a language model's own output layer. `last` holds the rows that are read."""

    def __init__(self, format: Format, model: Any, label_ids: list[int]) -> None:
        layer = model.get_output_embeddings()
        pick = (lambda t: t[label_ids]) if label_ids else (lambda t: _mean_row(t)[None])
        bias = None if layer.bias is None else pick(layer.bias)
        super().__init__(format, [_linear(pick(layer.weight), bias)])
        self._vocabulary, self._label_ids = Vocabulary(model), label_ids

    def logits(self, states: torch.Tensor) -> torch.Tensor:
        # Not through `last`, because some architectures scale or cap their logits.
        vocabulary, labels = self._vocabulary, self._label_ids
        if self.format.kind == "mean-logit":
            return vocabulary.logits(states).mean(-1, keepdim=True)
        logits = vocabulary.logits(states, labels)
        if self.format.normalize != "vocabulary":
            return logits
        first = vocabulary.log_probabilities(states, torch.full((len(states),), labels[0]))
        return logits - logits[:, :1] + first[:, None]


def required_weights(format: Format, config: Mapping[str, Any]) -> list[str]:
    """The names that a checkpoint must have. `bias` may name the config's key that decides it."""
    biased = config.get(format.bias, True) if isinstance(format.bias, str) else format.bias
    parts = ("weight", "bias") if biased else ("weight",)
    return [f"{layer}.{part}" for layer in format.layers for part in parts]


def linear_head(
    format: Format, weights: Mapping[str, torch.Tensor], width: int, place: str
) -> Head:
    """The format's layers on a hidden state of this width."""
    layers: list[nn.Module] = []
    for name in format.layers:
        weight, bias = weights[f"{name}.weight"], weights.get(f"{name}.bias")
        outputs = format.outputs if name == format.layers[-1] else len(weight)
        if weight.shape != (outputs, width) or (bias is not None and bias.shape != (outputs,)):
            raise InputError(
                f"{place}: {name} has the shape {tuple(weight.shape)}, and the format "
                f"{format.name} needs {(outputs, width)}. Check --format."
            )
        layers += [_linear(weight, bias), _ACTIVATIONS[format.activation]()]
        width = outputs
    return Head(format, layers[:-1])


def _mean_row(table: torch.Tensor) -> torch.Tensor:
    return table.mean(0, dtype=torch.float32)


def _linear(weight: torch.Tensor, bias: torch.Tensor | None) -> nn.Linear:
    layer = nn.Linear(weight.shape[1], len(weight), bias=bias is not None, device="meta")
    layer.weight = nn.Parameter(weight.detach().float())
    if bias is not None:
        layer.bias = nn.Parameter(bias.detach().float())
    return layer
