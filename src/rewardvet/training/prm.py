"""Train a reward model in a format: its head, and adapters on its backbone."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file

from rewardvet.chain import Chain
from rewardvet.errors import InputError, RunError
from rewardvet.inference.checkpoint import Checkpoint
from rewardvet.progress import progress
from rewardvet.rewards.formats.heads import required_weights
from rewardvet.rewards.formats.layout import Unscorable
from rewardvet.rewards.formats.local import LocalModel
from rewardvet.rewards.formats.schema import Format
from rewardvet.rewards.scoring import PIECE_SIZE
from rewardvet.training.forward import frozen_states, hidden_states
from rewardvet.training.objective import Input, from_log_odds

_FAINT = 0.25  # of the mean variance; to amplify directions below it would fit noise


class PrmLearner:
    def __init__(self, model: LocalModel) -> None:
        causal = not (model.layout.is_encoder or model.checkpoint.config.is_encoder_decoder)
        if type(model) is not LocalModel or not causal:
            raise InputError(
                f"{model.info.name}: only a head on a causal backbone can be trained as a reward "
                "model. For a language model of another kind, write judge:NAME."
            )
        if model.format.normalize == "sigmoid" and model.format.outputs > 1:
            raise InputError(f"{model.info.name} adds several sigmoids, which labels cannot train.")
        self.model = model
        self.checkpoint, self.adapter = model.checkpoint, model.settings.adapter

    @property
    def has_own_head(self) -> bool:
        """Otherwise it reads the language model's output layer, which stays as it is."""
        return self.model.format.kind == "linear"

    @property
    def language_model(self) -> Any:
        """The backbone with its output layer, for a format that has no head of its own."""
        return self.model._causal

    def encode(self, chain: Chain) -> Input:
        if self.model.format.level == "step" and not chain.steps:
            raise Unscorable("no steps: the response is empty")
        return Input(self.model.reading(chain))

    def network(self, *, merged: bool) -> Any:
        if not merged:
            self.model.settings = self.model.settings.model_copy(update={"adapter": None})
        if not self.has_own_head:
            # The output layer lies outside the backbone, where peft does not freeze it.
            self.language_model.requires_grad_(False)
        return self.model.backbone

    def forward(self, inputs: Sequence[Input]) -> list[torch.Tensor]:
        states = hidden_states(self.model.backbone, [each.reading for each in inputs])
        rows = log_probabilities(self.model.format, self.model.head.logits(torch.cat(states)))
        return list(rows.split([len(each) for each in states]))

    def head_weights(self) -> dict[str, torch.Tensor]:
        """By the names that the format gives them."""
        layers = list(self.model.head.layers)[::2]  # activations lie between
        return {
            f"{name}.{part}": weight.detach().cpu().contiguous()
            for name, layer in zip(self.model.format.layers, layers, strict=True)
            for part, weight in layer.named_parameters()
        }


class FrozenHead(torch.nn.Module):
    """A correction to the head's last layer, on features that are computed once.

    It is fitted on whitened features: a language model's few huge directions would set the pace.
    """

    def __init__(self, model: LocalModel, inputs: Sequence[Input]) -> None:
        super().__init__()
        self._model = model
        self._features: dict[Input, torch.Tensor] = {}
        distinct = sorted(dict.fromkeys(inputs), key=lambda each: each.reading.ids)
        with progress("Reading", len(distinct)) as advance:
            for start in range(0, len(distinct), PIECE_SIZE):
                piece = distinct[start : start + PIECE_SIZE]
                states = frozen_states(model.backbone, [each.reading for each in piece])
                features = (model.head.features(rows).cpu() for rows in states)
                self._features.update(zip(piece, features, strict=True))
                advance(len(piece))
        rows, last = torch.cat(list(self._features.values())), model.head.last
        if not rows.isfinite().all():
            raise RunError(f"{model.info.name} gave NaN or an infinity. Try --dtype float32.")
        self._centre = torch.zeros(last.in_features) if last.bias is None else rows.mean(0)
        self._whitening = _whitening(rows - self._centre)
        self.weight = torch.nn.Parameter(torch.zeros(last.weight.shape))
        self.bias = None if last.bias is None else torch.nn.Parameter(torch.zeros(len(last.bias)))

    def _layer(self) -> tuple[torch.Tensor, torch.Tensor | None]:
        last, change = self._model.head.last, self.weight @ self._whitening
        bias = None if self.bias is None else last.bias.cpu() + self.bias - change @ self._centre
        return last.weight.cpu() + change, bias

    def forward(self, inputs: Sequence[Input]) -> list[torch.Tensor]:
        features = [self._features[each] for each in inputs]
        logits = torch.nn.functional.linear(torch.cat(features), *self._layer())
        return list(log_probabilities(self._model.format, logits).split([*map(len, features)]))

    @torch.no_grad()
    def fold_into_head(self) -> None:
        last, (weight, bias) = self._model.head.last, self._layer()
        last.weight.copy_(weight)
        if bias is not None:
            last.bias.copy_(bias)


def _whitening(rows: torch.Tensor) -> torch.Tensor:
    """The matrix that gives the rows equal variance in all but their faintest directions."""
    spread = rows.square().mean(0).sqrt()
    spread = spread.clamp(min=1e-3 * float(spread.mean()) + 1e-12)
    scaled = rows / spread
    variances, directions = torch.linalg.eigh((scaled.T @ scaled / len(rows)).double())
    return ((directions * (variances + _FAINT).rsqrt()) @ directions.T).float() / spread


def log_probabilities(format: Format, logits: torch.Tensor) -> torch.Tensor:
    """Read a score as a probability: its place in its range or, with no range, its sigmoid."""
    weights = logits.new_tensor(format.weights)
    if format.score_range is None:
        return from_log_odds(logits @ weights - (format.threshold or 0.0))
    if format.normalize == "sigmoid":
        return from_log_odds(logits @ weights.sign())
    low, high = format.score_range
    goodness = (weights - low) / (high - low)
    classes = logits.log_softmax(-1) if format.normalize == "softmax" else logits
    return (classes[:, None] + torch.stack([goodness, 1 - goodness]).log()).logsumexp(-1)


def write_new_head(path: Path, format: Format, checkpoint: Checkpoint, seed: int) -> None:
    """A head whose last layer is zero, so that training starts from "no opinion"."""
    config = checkpoint.config.get_text_config()
    width = getattr(config, "word_embed_proj_dim", config.hidden_size)
    generator = torch.Generator().manual_seed(seed)
    weights = {}
    for name in required_weights(format, checkpoint.raw_config):
        layer, _, part = name.rpartition(".")
        is_last = layer == format.layers[-1]
        outputs = format.outputs if is_last else width
        weights[name] = torch.zeros((outputs, width) if part == "weight" else (outputs,))
        if part == "weight" and not is_last:
            weights[name].normal_(std=width**-0.5, generator=generator)
    save_file(weights, path)
