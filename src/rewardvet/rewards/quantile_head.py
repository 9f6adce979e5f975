"""A head that reads quantiles of a policy's success rate from a PRM's hidden states."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from rewardvet.chain import Chain
from rewardvet.errors import InputError
from rewardvet.inference import engine
from rewardvet.reward import Reward
from rewardvet.rewards.calibrations import ADAPTER_FOLDER, HEAD_FILE, HeadShifts
from rewardvet.rewards.curves import QUANTILES, Forecast, corrected
from rewardvet.rewards.formats.layout import Unscorable
from rewardvet.rewards.formats.local import LocalModel
from rewardvet.rewards.layers import core

_EDGE = 1e-6
_OUTPUTS = len(QUANTILES) + 1  # the last is the mean


class QuantileHead(nn.Module):
    """Three quantiles and the mean, each sigmoid(old logit + a linear correction).

    The correction reads the hidden state and the old logit, and starts at zero, so a new head is
    the old one exactly, in any format. Sorting keeps quantiles from crossing. The old head was
    never trained on a bare problem, so that kind of position has its own slope, bias and centre.
    With `copies`, it is that many independent heads, to be trained in one pass.
    """

    centre: Tensor
    spread: Tensor

    def __init__(self, width: int, copies: tuple[int, ...] = ()) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(2, width + 1))
        self.register_buffer("spread", torch.ones(width + 1))
        self.weight = nn.Parameter(torch.zeros(*copies, width, _OUTPUTS))
        self.slope = nn.Parameter(torch.zeros(*copies, 2, _OUTPUTS))
        self.bias = nn.Parameter(torch.zeros(*copies, 2, _OUTPUTS))

    def fit_inputs(self, states: Tensor, old_logits: Tensor, is_bare: Tensor) -> None:
        """Centre and scale the inputs, without which the correction converges badly."""
        inputs = torch.column_stack([states, old_logits])
        for kind in (0, 1):
            self.centre[kind] = inputs[is_bare == kind].mean(dim=0).nan_to_num()
        self.spread.copy_((inputs - self.centre[is_bare.long()]).std(dim=0).clamp(min=1e-3))

    def inputs(self, states: Tensor, old_logits: Tensor, is_bare: Tensor) -> Tensor:
        return (
            torch.column_stack([states, old_logits]) - self.centre[is_bare.long()]
        ) / self.spread

    def logits(self, inputs: Tensor, old_logits: Tensor, is_bare: Tensor) -> Tensor:
        kind = nn.functional.one_hot(is_bare.long(), 2).float()
        own = (kind @ self.slope) * inputs[:, -1:] + kind @ self.bias
        shared = torch.einsum("nd,...dq->...nq", inputs[:, :-1], self.weight)
        return old_logits[:, None] + own + shared

    def forward(self, states: Tensor, old_logits: Tensor, is_bare: Tensor) -> Tensor:
        inputs = self.inputs(states, old_logits, is_bare)
        outputs = self.logits(inputs, old_logits, is_bare).sigmoid()
        return torch.cat([outputs[..., :-1].sort(dim=-1).values, outputs[..., -1:]], dim=-1)


def open_prm(reward: Reward) -> LocalModel | None:
    """The local PRM whose scores these are, if it is one backbone under one head."""
    model = core(reward)
    return model if type(model) is LocalModel and model.format.level == "step" else None


def old_scores(model: LocalModel, states: Tensor) -> Tensor:
    return model.head(states)[:, 0].to(states.device)


def old_logits(model: LocalModel, states: Tensor) -> Tensor:
    scores = old_scores(model, states)
    if model.format.score_range is None:
        return scores
    low, high = model.format.score_range
    return ((scores - low) / (high - low)).logit(eps=_EDGE)


def as_forecast(outputs: Tensor, shift: float) -> Forecast:
    lower, median, upper, mean = outputs.detach().cpu().double().numpy().T
    return Forecast(mean, corrected(lower, median, shift), median, upper)


class HeadReader:
    """A saved head on the PRM's own backbone.

    Its adapter stays unmerged and is on only while it reads, so one copy of the weights serves the
    calibrated and the uncalibrated model.
    """

    def __init__(self, reward: Reward, folder: Path, shifts: HeadShifts) -> None:
        model = open_prm(reward)
        if model is None:
            raise InputError(
                f"{folder} has a quantile head, which needs its PRM in this process. For a served"
                " model, calibrate again with --method scores."
            )
        self._model, self._folder, self._shifts = model, folder, shifts
        self._lock = threading.Lock()

    def read(self, chains: Sequence[Chain]) -> list[Forecast | None]:
        """One value a step, or one for a chain with no steps. None where it cannot be read."""
        readings = {}
        for index, chain in enumerate(chains):
            try:
                readings[index] = self._model.reading(chain)
            except Unscorable:
                continue
        found: list[Forecast | None] = [None] * len(chains)
        if not readings:
            return found
        with self._lock, self._adapter_on():
            states = engine.read(self._model.backbone, lambda rows, _: rows, [*readings.values()])
            head = self._head
        with torch.inference_mode():
            for index, rows in zip(readings, states, strict=True):
                is_bare = not chains[index].steps
                shift = self._shifts.bare if is_bare else self._shifts.prefix
                logits = old_logits(self._model, rows)
                outputs = head(rows, logits, torch.full((len(rows),), is_bare))
                if shift is not None and outputs.isfinite().all():
                    found[index] = as_forecast(outputs, shift)
        return found

    @cached_property
    def _head(self) -> QuantileHead:
        path = self._folder / HEAD_FILE
        config = self._model.checkpoint.config.get_text_config()
        head = QuantileHead(getattr(config, "word_embed_proj_dim", config.hidden_size))
        try:
            head.load_state_dict(load_file(path))
        except (OSError, SafetensorError, RuntimeError) as error:
            raise InputError(f"{path} is no head for this model. Run calibrate again.") from error
        return head.requires_grad_(False)

    @cached_property
    def _adapter(self) -> Any:
        from peft import PeftModel

        return PeftModel.from_pretrained(self._model.backbone, str(self._folder / ADAPTER_FOLDER))

    @contextmanager
    def _adapter_on(self) -> Iterator[None]:
        if not self._shifts.lora:
            yield
            return
        self._adapter.base_model.enable_adapter_layers()
        try:
            yield
        finally:
            self._adapter.base_model.disable_adapter_layers()
