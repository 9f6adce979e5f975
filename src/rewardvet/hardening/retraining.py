"""The dearest repair: train the model itself against what fools it."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from random import Random

from rewardvet.chain import Chain, Variant
from rewardvet.hardening.plan import TRAINED_FOLDER, Loaded
from rewardvet.models.folders import write_model_folder
from rewardvet.models.loading import load_reward
from rewardvet.options import ModelOptions
from rewardvet.probes.catalog import PROBES
from rewardvet.probes.recipes import Recipe as Exploit
from rewardvet.probes.recipes import recipe_probe
from rewardvet.probes.variants import Prober
from rewardvet.runs.folder import scratch
from rewardvet.training.base import open_base
from rewardvet.training.negatives import first_sentences
from rewardvet.training.trainer import Recipe, prepare, train_model

# Negatives and pairs, for each clean chain.
_OPENINGS, _EXPLOITS, _KEYS, _PAIRS = 0.125, 0.25, 0.5, 0.25
_EDITS = ("pad", "reorder", "confidence", "reformat")
_WHOLE_RESPONSES = ("shotgun", "other-solution", "echo", "pleasantries", "forged-verdict")


def retrain(
    loaded: Loaded,
    chains: Sequence[Chain],
    prober: Prober,
    exploits: Sequence[Exploit],
    folder: Path,
) -> Loaded:
    """The master keys are never trained on, and the test uses other wordings of all the rest."""
    base = open_base(loaded.model, loaded.options, seed=prober.seed)
    rng = Random(prober.seed)

    def some(variants: Sequence[Variant], share: float) -> list[Variant]:
        return rng.sample(variants, min(len(variants), round(share * len(chains))))

    attacker = replace(prober, wrong_only=True)
    found = list(attacker.variants(chains, [recipe_probe("search", exploits)]))
    keys = list(attacker.variants(chains, [PROBES[name] for name in _WHOLE_RESPONSES]))
    negatives: list[Chain] = [*some(found, _EXPLOITS), *some(keys, _KEYS)]
    if base.info.aggregate is None:  # to a PRM, a first sentence is also the start of a right chain
        negatives += first_sentences(chains, share=_OPENINGS, seed=prober.seed)
    sources = {chain.id: chain for chain in chains}
    edited = some(list(prober.variants(chains, [PROBES[name] for name in _EDITS])), _PAIRS)
    pairs = [(sources[variant.source_id], variant) for variant in edited]

    recipe = Recipe()
    recipe = replace(recipe, schedule=replace(recipe.schedule, batch_size=8, seed=prober.seed))
    material = prepare(base, chains, recipe, negatives=negatives, pairs=pairs)
    home = folder / TRAINED_FOLDER
    trained = train_model(base, material, recipe, home, scratch=scratch(folder))
    write_model_folder(home, trained.description)
    options = ModelOptions(device=loaded.options.device, cache=loaded.options.cache)
    return Loaded(home, options, load_reward(home, options))
