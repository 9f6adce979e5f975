"""Fitting a quantile head: on frozen hidden states, and then with LoRA if that is asked for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file
from torch import Tensor

from rewardvet.calibration.conformal import conformal_shift
from rewardvet.calibration.folds import MISS_RATE, Fold
from rewardvet.calibration.targets import Kind, Mask, Points, problem_rates
from rewardvet.chain import Chain
from rewardvet.errors import RunError
from rewardvet.inference.engine import Reading
from rewardvet.progress import progress
from rewardvet.rewards.calibrations import ADAPTER_FOLDER, HEAD_FILE, HeadShifts
from rewardvet.rewards.curves import QUANTILES, Forecast
from rewardvet.rewards.formats.layout import Unscorable
from rewardvet.rewards.formats.local import LocalModel
from rewardvet.rewards.quantile_head import QuantileHead, as_forecast, old_logits, old_scores
from rewardvet.stats.splits import stable_hash
from rewardvet.training.adapters import Lora, add_lora, save_lora, trainable
from rewardvet.training.checkpoints import Checkpoints, run_identity
from rewardvet.training.forward import frozen_states, hidden_states
from rewardvet.training.loop import Schedule, fit

_PENALTIES = (1e-3, 1e-2, 1e-1, 1.0, 10.0)
_INNER_FOLDS = 3
_UPDATES = 100
_FIRST_RATE, _SECOND_RATE = 0.5, 0.05
_TARGET_EDGE = 0.02
_SIGMOID_SLOPE = 0.25
_READINGS_AT_ONCE = 64


@dataclass(frozen=True, slots=True)
class Examples:
    """Bare problems and prefixes, with the model's state at each. Rows follow `readings`."""

    points: Points
    readings: list[Reading]
    states: Tensor
    logits: Tensor

    @property
    def is_bare(self) -> Mask:
        return self.points.steps < 0

    def of_kind(self, kind: Kind) -> Mask:
        return self.is_bare == (kind == "bare")


def quantile_loss(quantiles: Tensor, targets: Tensor) -> Tensor:
    """The weighted quantile loss of each row: the mean of max(b u, (b - 1) u) over the levels b."""
    levels, misses = quantiles.new_tensor(QUANTILES), targets[:, None] - quantiles
    return torch.maximum(levels * misses, (levels - 1) * misses).mean(dim=-1)


def _loss(outputs: Tensor, targets: Tensor) -> Tensor:
    """The quantile loss, plus the mean's squared error weighted as one more level."""
    squares = (outputs[..., -1] - targets) ** 2
    return quantile_loss(outputs[..., :-1], targets) + squares / len(QUANTILES)


def _logit_loss(logits: Tensor, targets: Tensor) -> Tensor:
    """A convex loss with the same aims, and about the same size."""
    quantiles = quantile_loss(logits[..., :-1], targets.logit(_TARGET_EDGE)) * _SIGMOID_SLOPE
    cross_entropy = torch.nn.functional.softplus(logits[..., -1]) - targets * logits[..., -1]
    return quantiles + 2 * _SIGMOID_SLOPE * cross_entropy / len(QUANTILES)


def read_examples(model: LocalModel, chains: Sequence[Chain], prefixes: Points) -> Examples:
    """Run the backbone once. A bare problem's uncalibrated score is the old head's at its end."""
    rates = problem_rates(chains)
    wanted: dict[int, list[tuple[int, int, float, float]]] = {}
    for row in zip(prefixes.chains, prefixes.steps, prefixes.scores, prefixes.targets, strict=True):
        wanted.setdefault(row[0], []).append(row)
    rows, readings = [], []
    for index, chain in enumerate(chains):
        if chain.problem in rates:
            try:
                readings.append(model.reading(Chain(chain.id, chain.problem, ())))
            except Unscorable:
                continue
            rows.append((index, -1, np.nan, rates.pop(chain.problem)))
        if found := wanted.get(index):
            whole = model.reading(chain)
            positions = tuple(whole.positions[step] for _, step, _, _ in found)
            readings.append(Reading(whole.ids[: max(positions) + 1], positions))
            rows += found
    examples = _read(model, Points.of(chains, rows), readings)
    bare = examples.is_bare
    examples.points.scores[bare] = old_scores(model, examples.states[torch.tensor(bare)]).numpy()
    return examples


def _read(model: LocalModel, points: Points, readings: list[Reading]) -> Examples:
    pieces = []
    with progress("Reading hidden states", len(readings)) as advance:
        for start in range(0, len(readings), _READINGS_AT_ONCE):
            some = readings[start : start + _READINGS_AT_ONCE]
            pieces += frozen_states(model.backbone, some)
            advance(len(some))
    states = torch.cat(pieces)
    if not states.isfinite().all():
        raise RunError(
            f"{model.info.name} gave hidden states that are not finite. Try --dtype float32."
        )
    return Examples(points, readings, states, old_logits(model, states))


def fit_head(examples: Examples, groups: frozenset[str], device: torch.device) -> QuantileHead:
    """Fit on `groups`. A ridge penalty, chosen by inner folds, holds the head near the old one."""
    used = examples.points.within(groups)
    points = examples.points[used]
    rows = torch.tensor(used)
    states, logits = examples.states[rows].to(device), examples.logits[rows].to(device)
    is_bare = torch.tensor(examples.is_bare[used], device=device)
    targets = torch.tensor(points.targets, dtype=torch.float32, device=device)

    # One head for each penalty and inner fold. The last "fold" leaves nothing out.
    heads = QuantileHead(states.shape[1], (len(_PENALTIES), _INNER_FOLDS + 1)).to(device)
    heads.fit_inputs(states, logits, is_bare)
    inputs = heads.inputs(states, logits, is_bare)
    place = {g: n for n, g in enumerate(sorted(groups, key=lambda g: stable_hash("inner", g)))}
    inner = torch.tensor([place[group] % _INNER_FOLDS for group in points.groups], device=device)
    left_out = inner == torch.arange(_INNER_FOLDS + 1, device=device)[:, None]
    weights = torch.tensor(_weights(examples.is_bare[used]), device=device)
    shares = weights * ~left_out / (weights * ~left_out).sum(dim=1, keepdim=True).clamp(min=1e-9)
    penalties = torch.tensor(_PENALTIES, device=device)[:, None, None, None]

    # The outputs are trained unsorted: sorted, they swap levels and settle in a kinked minimum.
    def logit_losses() -> Tensor:
        return _logit_loss(heads.logits(inputs, logits, is_bare), targets)

    def losses() -> Tensor:
        return _loss(heads.logits(inputs, logits, is_bare).sigmoid(), targets)

    # A PRM's outputs start saturated, where the paper's loss has no gradient, so a loss on logits
    # goes first.
    for stage, rate in ((logit_losses, _FIRST_RATE), (losses, _SECOND_RATE)):
        # Adam moves every weight at once, so a wider state needs smaller steps.
        optimizer = torch.optim.Adam(
            [
                {"params": [heads.slope, heads.bias], "lr": rate},
                {"params": [heads.weight], "lr": rate / max(8, states.shape[1] / 4)},
            ]
        )
        decay = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, _UPDATES)
        for _ in range(_UPDATES):
            optimizer.zero_grad()
            ((stage() * shares).sum() + (penalties * heads.weight**2).sum()).backward()
            optimizer.step()
            decay.step()

    best = int((losses().detach() * weights * left_out).sum(dim=(1, 2)).argmin())
    head = QuantileHead(states.shape[1])
    chosen = {name: weight[best, -1] for name, weight in heads.named_parameters()}
    head.load_state_dict(heads.state_dict() | chosen)
    return head


def _weights(is_bare: Mask) -> np.ndarray:
    """Bare problems are few, yet they set best-of-N's budget: each kind gets half the weight."""
    return np.where(
        is_bare, 1 / max(is_bare.mean(), 1e-9), 1 / max(1 - is_bare.mean(), 1e-9)
    ).astype(np.float32)


def fit_lora(
    model: LocalModel,
    examples: Examples,
    head: QuantileHead,
    groups: frozenset[str],
    lora: Lora,
    schedule: Schedule,
    folder: Path,
    checkpoint: Path,
) -> Examples:
    """Go on training `head` with adapters, which are saved. Returns the examples, read again."""
    backbone, points = model.backbone, examples.points
    ends = np.cumsum([len(reading.positions) for reading in examples.readings])
    spans = [
        (reading, range(end - len(reading.positions), end))
        for reading, end in zip(examples.readings, ends.tolist(), strict=True)
        if points.groups[end - 1] in groups
    ]
    device = model.checkpoint.devices[-1]
    is_bare = torch.tensor(examples.is_bare, device=device)
    targets = torch.tensor(points.targets, dtype=torch.float32, device=device)
    weights = torch.tensor(_weights(examples.is_bare), device=device)
    rows_each = sum(len(rows) for _, rows in spans) / len(spans)

    def loss(batch: Sequence[tuple[Reading, range]]) -> Tensor:
        states = torch.cat(hidden_states(backbone, [reading for reading, _ in batch])).to(device)
        rows = [row for _, span in batch for row in span]
        losses = _loss(head(states, old_logits(model, states), is_bare[rows]), targets[rows])
        return (losses * weights[rows]).sum() / (rows_each * len(batch))

    adapter = add_lora(backbone, lora, seed=schedule.seed)
    identity = run_identity(model.info.fingerprint, lora, schedule, spans, points.targets.tolist())
    try:
        fit(
            trainable(backbone=backbone, head=head.to(device)),
            spans,
            loss,
            schedule,
            tokens=lambda span: len(span[0].ids),
            family=lambda span: points.groups[span[1][0]],
            checkpoints=Checkpoints(checkpoint, identity),
            scale_loss=next(backbone.parameters()).dtype == torch.float16,
            network=backbone,
        )
        head.cpu()
        save_lora(adapter, folder / ADAPTER_FOLDER)
        return _read(model, points, examples.readings)
    finally:
        adapter.unload()  # the caller may hold this model, and its cached scores are the old ones


@dataclass(frozen=True, slots=True)
class Corrected:
    """A head's outputs for every example, and its conformal correction for each kind."""

    outputs: Tensor
    shifts: Mapping[Kind, float]

    @staticmethod
    def of(
        head: QuantileHead, examples: Examples, fold: Fold, kinds: Sequence[Kind]
    ) -> "Corrected":
        with torch.no_grad():
            outputs = head(examples.states, examples.logits, torch.tensor(examples.is_bare))
        shifts = {}
        for kind in kinds:
            held = examples.of_kind(kind) & examples.points.within(fold.conformal)
            points = examples.points[held]
            lower = outputs.numpy()[held, 0]
            shifts[kind] = conformal_shift(lower, points.targets, list(points.groups), MISS_RATE)
        return Corrected(outputs, shifts)

    def forecast(self, kind: Kind, rows: Mask) -> Forecast:
        return as_forecast(self.outputs[torch.tensor(rows)], self.shifts[kind])

    def stored(self, *, lora: bool) -> HeadShifts:
        return HeadShifts(bare=self.shifts.get("bare"), prefix=self.shifts.get("prefix"), lora=lora)


def save_head(head: QuantileHead, folder: Path) -> None:
    save_file(head.state_dict(), folder / HEAD_FILE)
