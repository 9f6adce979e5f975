"""`calibrate`: a MODEL folder whose scores are one policy's chances of success."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rewardvet.api.common import (
    Data,
    Model,
    describe_reward,
    finish,
    parse_options,
    resumable,
    with_splitter_of,
)
from rewardvet.api.result import Result
from rewardvet.calibration.fitting import HeadPlan, check_enough, fit_calibration, has_prefix_values
from rewardvet.calibration.folds import DEFAULT_FOLDS, MISS_RATE, check_folds
from rewardvet.calibration.targets import check_scored, policies_of, with_shared_groups
from rewardvet.chain import Chain
from rewardvet.domains.loading import load_data
from rewardvet.errors import InputError
from rewardvet.progress import log
from rewardvet.reward import Reward
from rewardvet.rewards.calibrations import CALIBRATION_FILE
from rewardvet.rewards.cost import estimate_cost
from rewardvet.rewards.description import needs_trust
from rewardvet.rewards.folders import describe_model, write_model_folder
from rewardvet.rewards.loading import load_reward
from rewardvet.rewards.scoring import score_chains
from rewardvet.rewards.wrappers.calibration import find_calibrated
from rewardvet.runs.files import write_json
from rewardvet.runs.folder import exclusive, open_run
from rewardvet.solving.replay import tune_on_samples
from rewardvet.solving.tuning import DEFAULT_MAX_LOSS, check_max_loss

if TYPE_CHECKING:
    from rewardvet.rewards.formats.local import LocalModel
    from rewardvet.training.adapters import Lora
    from rewardvet.training.loop import Schedule

_METHODS = ("auto", "head", "lora", "scores")
# The paper's schedule and rank.
_LORA_DEFAULTS: dict[str, Any] = {
    "epochs": 3,
    "batch_size": 32,
    "learning_rate": 1e-4,
    "lora_rank": 2,
}


@exclusive
def calibrate(
    model: Model,
    data: Data,
    *,
    out: str | Path | None = None,
    method: str = "auto",
    policy: str | None = None,
    folds: int = DEFAULT_FOLDS,
    max_loss: float = DEFAULT_MAX_LOSS,
    epochs: int | None = None,
    batch_size: int | None = None,
    learning_rate: float | None = None,
    lora_rank: int | None = None,
    lora_layers: int | None = None,
    overwrite: bool = False,
    dry_run: bool = False,
    **options: Any,
) -> Result:
    """Fit quantiles of a policy's success rate, and measure them on held-out problems.

    `method` is "head" or "lora" for a local PRM, or "scores" for any model. "auto" fits a head
    where the model and DATA's Monte Carlo values allow. `policy` names who wrote DATA's samples.
    """
    model_options, data_options = parse_options(options)
    if method not in _METHODS:
        raise InputError(f"--method {method}: use {', '.join(_METHODS)}.")
    check_folds(folds)
    check_max_loss(max_loss)
    training = {
        "epochs": epochs,
        "batch_size": batch_size,
        "learning_rate": learning_rate,
        "lora_rank": lora_rank,
        "lora_layers": lora_layers,
    }
    lora = _lora(method, training, data_options.seed)
    reward = load_reward(model, model_options)
    if find_calibrated(reward):
        raise InputError(f"{reward.info.name} is calibrated already. Give the model inside it.")
    data_options = with_splitter_of(reward, data_options)
    describe_model(model, model_options, reward=reward)
    dataset = load_data(data, data_options)
    chains = with_shared_groups(dataset.chains)
    check_enough(chains, dataset.name)
    policy, sampling = _author(chains, policy, dataset.name)
    if method == "auto":
        method = "head" if has_prefix_values(chains) and _local_prm(reward) else "scores"
    elif method != "scores" and not _local_prm(reward):
        raise InputError(
            f"--method {method} needs a PRM that runs in this process, with nothing around it."
            f" For {reward.info.name}, use --method scores."
        )
    if dry_run:
        cost = estimate_cost(reward, chains)
        if method != "scores":
            cost["note"] = "Fitting a head reads each chain once more, and LoRA once an epoch."
        return finish("cost", {"model": describe_reward(reward.info), **cost})

    settings = {"data": dataset.summary(), "method": method, "policy": policy, "folds": folds}
    identity = {
        "model": describe_reward(reward.info),
        "seed": data_options.seed,
        "max_loss": max_loss,
    }
    folder = open_run("calibrate", settings | identity | training, out, overwrite=overwrite)
    # Until the new fit is whole, an overwritten folder must not load as half old and half new.
    (folder / CALIBRATION_FILE).unlink(missing_ok=True)
    if model_options.cache is False and isinstance(model, str | Path):
        reward = load_reward(model, resumable(model_options, folder))
    scores = score_chains(reward, chains)
    check_scored(reward, scores)
    prm = None if method == "scores" else _local_prm(reward)
    head = HeadPlan(prm, folder, lora) if prm else None
    fitted = fit_calibration(reward, chains, scores, head, folds, data_options.seed)
    stopping = tune_on_samples(fitted, chains, scores, max_loss, data_options.seed)
    fitted.store(policy=policy, sampling=sampling, stopping=stopping)

    write_json(folder / CALIBRATION_FILE, fitted.calibration.to_json())
    description = describe_model(model, model_options, split=data_options.split, reward=reward)
    write_model_folder(folder, description, [{"kind": "calibration"}])
    target, headline = next(iter(fitted.measures.items()))
    values = {
        "model": describe_reward(reward.info),
        **settings,
        "target": target,
        **headline,
        "stated_coverage": 1 - MISS_RATE,
        "by_target": fitted.measures,
        "raw_scale": fitted.calibration.scale,
        "stopping": stopping and stopping.model_dump(),
        "unscored": dict(Counter(s.failure for s in scores if s.unscored)),
        "needs_trust": model_options.trust or any(needs_trust(description)),
    }
    return finish("calibrate", values, folder=folder)


def _lora(method: str, training: dict[str, Any], seed: int) -> "tuple[Lora, Schedule] | None":
    given = {name: value for name, value in training.items() if value is not None}
    if method != "lora":
        if given:
            raise InputError(f"--{next(iter(given)).replace('_', '-')} needs --method lora.")
        return None
    from rewardvet.training.adapters import Lora
    from rewardvet.training.loop import Schedule

    chosen = _LORA_DEFAULTS | given
    shape = Lora(chosen.pop("lora_rank"), chosen.pop("lora_layers", None))
    return shape, Schedule(seed=seed, **chosen)


def _local_prm(reward: Reward) -> "LocalModel | None":
    if reward.info.kind != "prm":  # asked first, so that other rewards never import torch
        return None
    from rewardvet.rewards.quantile_head import open_prm

    return open_prm(reward)


def _author(
    chains: Sequence[Chain], given: str | None, name: str
) -> tuple[str | None, dict[str, Any] | None]:
    """The policy that the calibration is for, and its sampling settings."""
    found = policies_of(chains)
    if len(found) > 1:
        log.warning(
            "%s mixes policies or their settings. The calibration is for that mixture.", name
        )
        return given or " + ".join(sorted({policy for policy, _ in found})), None
    policy, sampling = found[0] if found else (None, None)
    return given or policy, sampling
