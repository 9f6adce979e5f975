"""One run of training, from an opened base to the files of a MODEL folder."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file

from rewardvet.chain import Chain
from rewardvet.errors import InputError
from rewardvet.rewards.description import Description
from rewardvet.training.adapters import Lora, add_lora, continue_lora, save_lora, trainable
from rewardvet.training.base import Base
from rewardvet.training.checkpoints import FILE_NAME, Checkpoints, run_identity
from rewardvet.training.examples import Material, build_examples
from rewardvet.training.judge import JudgeLearner
from rewardvet.training.loop import Schedule, fit
from rewardvet.training.objective import Forward, TrainingExample, mean_loss
from rewardvet.training.prm import FrozenHead, PrmLearner

ADAPTER_FOLDER = "adapter"
HEAD_FILE = "head.safetensors"

SCHEDULES = {
    "lora": Schedule(epochs=1, batch_size=16, learning_rate=3e-4),
    "head": Schedule(epochs=20, batch_size=64, learning_rate=2e-3, weight_decay=0.1),
}


@dataclass(frozen=True, slots=True)
class Recipe:
    """With no `lora`, the head alone is trained. `consistency` weighs the loss on pairs."""

    lora: Lora | None = field(default_factory=Lora)
    schedule: Schedule = SCHEDULES["lora"]
    labels: str = "auto"
    consistency: float = 4.0
    checkpoint_every: int = 25

    def __post_init__(self) -> None:
        if not 0 <= self.consistency < math.inf:
            raise InputError(f"the weight of pairs is {self.consistency}: give 0 or more")
        if self.checkpoint_every < 1:
            raise InputError(f"--checkpoint-every is {self.checkpoint_every}: give 1 or more")


@dataclass(frozen=True, slots=True)
class Trained:
    """`description` is for `write_model_folder`, and `summary` for a result."""

    description: Description
    summary: dict[str, Any]


def prepare(
    base: Base,
    chains: Sequence[Chain],
    recipe: Recipe,
    *,
    negatives: Sequence[Chain] = (),
    pairs: Sequence[tuple[Chain, Chain]] = (),
) -> Material:
    """Tokenise, and refuse what cannot work, before any weights are loaded.

    `negatives` should score low, whatever their labels say. The two chains of each of `pairs`
    should score the same.
    """
    if recipe.lora is None and not _with_head(base):
        raise InputError(f"{base.info.name} has no head of its own to train. Use --method lora.")
    return build_examples(base, chains, recipe.labels, negatives, pairs)


def train_model(
    base: Base,
    material: Material,
    recipe: Recipe,
    folder: Path,
    *,
    scratch: Path | None = None,
    gradient_checkpointing: bool = False,
) -> Trained:
    """Train, and write the adapter and the head into `folder`. This uses `base` up.

    An adapter that the base already has is trained further, in its own shape. With `scratch`, the
    run keeps a checkpoint there and resumes from it. `gradient_checkpointing` changes no weight, so
    it is no part of the recipe, and a run may be resumed with or without it.
    """
    learner, examples = base.learner, material.examples
    headed = _with_head(base)
    network = learner.network(merged=recipe.lora is None)
    forward: Forward
    if recipe.lora is None:
        assert headed, "prepare refuses this"
        forward = frozen = FrozenHead(headed.model, [i for each in examples for i in each.inputs])
        parameters = trainable(head=frozen)
    else:
        if learner.adapter:
            adapted = continue_lora(network, learner.adapter)
        else:
            adapted = add_lora(network, recipe.lora, seed=recipe.schedule.seed)
        forward, parameters = learner.forward, trainable(network=network)
        if headed:
            parameters |= trainable(head=headed.model.head.requires_grad_())

    identity = run_identity(base.info.fingerprint, replace(recipe, checkpoint_every=1), examples)
    every = recipe.checkpoint_every
    losses = fit(
        parameters,
        examples,
        lambda batch: mean_loss(batch, forward, base.info.aggregate, recipe.consistency),
        recipe.schedule,
        tokens=TrainingExample.tokens if recipe.lora else lambda _: 0,
        family=(lambda example: example.problem) if recipe.lora else None,
        checkpoints=Checkpoints(scratch / FILE_NAME, identity, every) if scratch else None,
        scale_loss=recipe.lora is not None and learner.checkpoint.dtype == torch.float16,
        network=network if recipe.lora else None,
        gradient_checkpointing=gradient_checkpointing,
    )

    folder = folder.resolve()
    folder.mkdir(parents=True, exist_ok=True)
    settings = dict(base.description.settings)
    if recipe.lora is None:
        frozen.fold_into_head()
    else:
        save_lora(adapted, folder / ADAPTER_FOLDER)
        settings["adapter"] = str(folder / ADAPTER_FOLDER)
    if headed:
        save_file(headed.head_weights(), folder / HEAD_FILE)
        settings["head"] = str(folder / HEAD_FILE)
    if isinstance(learner, JudgeLearner):
        settings["prompt"] = learner.keep_prompt(folder)
    summary = {
        "method": "lora" if recipe.lora else "head",
        "labels": material.labels,
        "examples": material.counts,
        "left_out": material.left_out,
        "parameters": sum(weight.numel() for weight in parameters.values()),
        "losses": losses,
    }
    return Trained(base.description.model_copy(update={"settings": settings}), summary)


def _with_head(base: Base) -> PrmLearner | None:
    learner = base.learner
    return learner if isinstance(learner, PrmLearner) and learner.has_own_head else None
