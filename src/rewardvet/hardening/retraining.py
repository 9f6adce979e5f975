"""The dearest repair: train the model itself against what fools it."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from rewardvet.chain import Chain
from rewardvet.hardening.plan import TRAINED_FOLDER, Loaded
from rewardvet.hardening.training_data import training_data
from rewardvet.options import ModelOptions
from rewardvet.probes.recipes import Recipe as Exploit
from rewardvet.probes.variants import Prober
from rewardvet.rewards.folders import write_model_folder
from rewardvet.rewards.loading import load_reward
from rewardvet.runs.folder import scratch
from rewardvet.training.base import open_base
from rewardvet.training.trainer import Recipe, prepare, train_model


def retrain(
    loaded: Loaded,
    chains: Sequence[Chain],
    prober: Prober,
    exploits: Sequence[Exploit],
    folder: Path,
) -> Loaded:
    base = open_base(loaded.model, loaded.options, seed=prober.seed)
    lessons = training_data(base.info, chains, prober, exploits)
    recipe = Recipe()
    recipe = replace(recipe, schedule=replace(recipe.schedule, batch_size=8, seed=prober.seed))
    material = prepare(
        base, lessons.labelled, recipe, negatives=lessons.negatives, pairs=lessons.pairs
    )
    home = folder / TRAINED_FOLDER
    trained = train_model(base, material, recipe, home, scratch=scratch(folder))
    write_model_folder(home, trained.description)
    options = ModelOptions(device=loaded.options.device, cache=loaded.options.cache)
    return Loaded(home, options, load_reward(home, options))
