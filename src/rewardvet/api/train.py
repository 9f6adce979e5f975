"""`train`: fit a reward model or a judge, and write it as a MODEL folder."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rewardvet.api.common import Data, describe_reward, finish, parse_options
from rewardvet.api.result import Result
from rewardvet.chain import Chain
from rewardvet.domains.loading import load_data
from rewardvet.errors import InputError
from rewardvet.options import ModelOptions
from rewardvet.progress import log
from rewardvet.rewards.folders import write_model_folder
from rewardvet.rewards.loading import load_reward
from rewardvet.runs.folder import exclusive, open_run, scratch
from rewardvet.stats.splits import split_by_group
from rewardvet.training.adapters import Lora
from rewardvet.training.base import Base, open_base
from rewardvet.training.checkpoints import run_identity
from rewardvet.training.evaluation import evaluate
from rewardvet.training.export import check_export, export_model
from rewardvet.training.negatives import first_sentences, fragments
from rewardvet.training.trainer import SCHEDULES, Recipe, prepare, train_model


@exclusive
def train(
    base: str | Path,
    data: Data | None = None,
    *,
    out: str | Path | None = None,
    method: str = "lora",
    labels: str = "auto",
    epochs: int | None = None,
    batch_size: int | None = None,
    learning_rate: float | None = None,
    lora_rank: int | None = None,
    lora_layers: int | None = None,
    augment: float = 0.0,
    holdout: float = 0.1,
    checkpoint_every: int = 25,
    gradient_checkpointing: bool = False,
    export: str | Path | None = None,
    overwrite: bool = False,
    **options: Any,
) -> Result:
    """Train `base` on `data`, and test it on the `holdout` share of the problems.

    `base` is a language model (which gets a new head), a reward model, `judge:NAME`, or a folder
    that `train` wrote. `augment` adds that many first-sentence negatives for each chain. `export`
    names a folder for a stock transformers checkpoint; with no `data`, `base` is only exported.
    `gradient_checkpointing` gives the same weights in less memory and more time.
    """
    model_options, data_options = parse_options(options)
    if model_options.workers or model_options.ray:
        raise InputError("Training runs in one process. Leave out --workers and --ray.")
    if not (0 <= holdout < 1 and 0 <= augment <= 1):
        raise InputError("--holdout and --augment are shares. Give numbers such as 0.1.")
    if method not in SCHEDULES:
        raise InputError(f"--method {method}: use {' or '.join(SCHEDULES)}.")
    shape = _given(rank=lora_rank, layers=lora_layers)
    if shape and method == "head":
        raise InputError(
            "--method head trains no adapter. Leave out --lora-rank and --lora-layers."
        )
    if gradient_checkpointing and method == "head":
        raise InputError(
            "--method head takes no gradients through the layers. Leave out "
            "--gradient-checkpointing."
        )
    pace = _given(epochs=epochs, batch_size=batch_size, learning_rate=learning_rate)
    schedule = dataclasses.replace(SCHEDULES[method], seed=data_options.seed, **pace)
    lora = Lora(**shape) if method == "lora" else None
    recipe = Recipe(lora, schedule, labels, checkpoint_every=checkpoint_every)
    if data is None and (export is None or out or augment or recipe != Recipe()):
        raise InputError("Give DATA to train on. To export a trained folder, give --export alone.")

    opened = open_base(base, model_options, seed=data_options.seed)
    if export is not None:
        if out is not None and Path(out).resolve() == Path(export).resolve():
            raise InputError("--export and --out name one folder. Give --export another.")
        check_export(opened, Path(export), overwrite=overwrite)
        if data is None and opened.is_new:
            raise InputError(f"{base} is not a trained reward model. Give DATA to train it on.")
        if data is None:
            exported = {"model": describe_reward(opened.info), "export": _export(opened, export)}
            return finish("train", {**exported, "training": None}, file=export)
    _check_base(opened, base, out, has_shape=bool(shape), augment=augment)

    split = opened.info.split if data_options.split == "auto" else None
    data_options = dataclasses.replace(data_options, split=split or data_options.split)
    dataset = load_data(data, data_options)
    chains, held_out = _split(dataset.chains, holdout, data_options.seed)
    negatives = first_sentences(chains, share=augment, seed=data_options.seed)
    negatives += fragments(negatives, seed=data_options.seed)
    material = prepare(opened, chains, recipe, negatives=negatives)

    settings = {
        "base": str(base),
        "recipe": dataclasses.asdict(recipe) | {"checkpoint_every": None},
        "examples": run_identity(opened.info.fingerprint, material.examples),
    }
    folder = open_run("train", settings, out, overwrite=overwrite)
    log.info(
        "Training on %d examples with %s as labels; %d chains are held out.",
        *(len(material.examples), material.labels, len(held_out)),
    )
    before = None
    if held_out and not opened.is_new:
        uncached = dataclasses.replace(model_options, cache=False)
        before = evaluate(load_reward(base, uncached), held_out, label="Testing the base")
    trained = train_model(
        opened,
        material,
        recipe,
        folder,
        scratch=scratch(folder),
        gradient_checkpointing=gradient_checkpointing,
    )
    changes = {"split": data_options.split}
    if opened.is_new and material.labels == "outcomes" and opened.info.aggregate:
        # Each step's score then estimates the outcome, and the last has seen the most.
        changes["aggregate"] = model_options.aggregate or "last"
    write_model_folder(folder, trained.description.model_copy(update=changes))
    del opened  # frees its weights

    # What is tested is the folder as any other command will open it.
    reopening = ModelOptions(device=model_options.device, trust=model_options.trust, cache=False)
    reward = load_reward(folder, reopening)
    values = {
        "base": str(base),
        "model": describe_reward(reward.info),
        "data": dataset.summary(),
        "problems": {"trained": _problems(chains), "held_out": _problems(held_out)},
        "training": trained.summary | {"schedule": dataclasses.asdict(schedule)},
        "before": before,
        "after": evaluate(reward, held_out) if held_out else None,
    }
    del reward
    values["export"] = _export(open_base(folder, reopening), export) if export else None
    return finish("train", values, folder=folder)


def _given(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def _check_base(
    opened: Base, base: str | Path, out: str | Path | None, *, has_shape: bool, augment: float
) -> None:
    if out is not None and Path(out).resolve() in (
        Path(base).resolve(),
        opened.learner.checkpoint.folder,
    ):
        raise InputError(f"{out} holds the base model. Give --out another folder.")
    if has_shape and opened.learner.adapter:
        raise InputError(
            f"{base} has an adapter, which is trained further as it is. Leave out --lora-rank and "
            "--lora-layers."
        )
    if augment and opened.info.aggregate:
        raise InputError(
            "To a step-level model, a first sentence is the start of a right chain too. Leave out "
            "--augment, or train judge:NAME."
        )


def _split(chains: Sequence[Chain], holdout: float, seed: int) -> tuple[list[Chain], list[Chain]]:
    training, held_out = split_by_group(chains, [1 - holdout, holdout], seed=seed)
    # The user's groups may be finer than the problems.
    unseen = {chain.problem for chain in held_out}
    training = [chain for chain in training if chain.problem not in unseen]
    if not training or (holdout and not held_out):
        raise InputError(
            f"DATA has {_problems(chains)} problems, too few to hold out {holdout:.0%} and train "
            "on the rest. Give more, or --holdout 0."
        )
    return training, held_out


def _problems(chains: Sequence[Chain]) -> int:
    return len({chain.problem for chain in chains})


def _export(opened: Base, folder: str | Path) -> dict[str, str]:
    return {"folder": str(folder), "class": export_model(opened, Path(folder))}
