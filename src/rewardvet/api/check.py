"""Find out whether a model is wired up correctly."""

from dataclasses import asdict
from typing import Any

from rewardvet.api.common import (
    Data,
    Model,
    describe_reward,
    finish,
    parse_options,
    with_splitter_of,
)
from rewardvet.api.result import Result
from rewardvet.chain import Chain
from rewardvet.domains.loading import load_data
from rewardvet.errors import InputError
from rewardvet.options import DataOptions
from rewardvet.reward import Reward
from rewardvet.rewards.layers import core
from rewardvet.rewards.loading import load_reward
from rewardvet.rewards.preflight import base_rewards, preflight, sample_chains


def check(
    model: Model, data: Data | None = None, *, show_prompt: bool = False, **options: Any
) -> Result:
    """Score a few chains to see whether `model` is wired up correctly. No cache is used.

    `result["status"]` is the worst of the checks in `result["checks"]`: pass, warn or fail.
    `data` adds one of your own chains, and is searched for the makers' published examples.
    With `show_prompt`, `result["prompts"]` holds what each model sees for the first chain.
    """
    model_options, data_options = parse_options({**options, "cache": False})
    if data is None and data_options != DataOptions():
        raise InputError("Options such as --limit and --split say how to read DATA. Give DATA too.")
    reward = load_reward(model, model_options)
    chains: tuple[Chain, ...] = ()
    if data is not None:
        chains = load_data(data, with_splitter_of(reward, data_options)).chains
    checks = preflight(reward, chains)
    statuses = {check.status for check in checks}
    worst = next((each for each in ("fail", "warn", "pass") if each in statuses), "skip")
    values = {
        "model": describe_reward(reward.info),
        "status": worst,
        "checks": [asdict(check) for check in checks],
    }
    if show_prompt:
        values["prompts"] = _prompts(reward, chains[0] if chains else sample_chains()[0])
    return finish("check", values)


def _prompts(reward: Reward, chain: Chain) -> list[dict[str, str | None]]:
    """The text is None for a reward that builds no prompt, such as a function."""
    return [
        {"model": base.info.name, "text": core(base).show_prompt(chain)}
        for base in base_rewards(reward)
    ]
