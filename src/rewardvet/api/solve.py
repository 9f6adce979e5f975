"""`solve`: best-of-N or beam search, with a fixed or an adaptive budget."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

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
from rewardvet.calibration.sampler import (
    DEFAULT_MAX_TOKENS,
    DEFAULT_TEMPERATURE,
    PromptSource,
    Sampler,
    problems_of,
    read_prompt,
)
from rewardvet.calibration.targets import policies_of
from rewardvet.chain import Chain
from rewardvet.domains.loading import load_data
from rewardvet.errors import InputError
from rewardvet.inference.policy import Policy, Sampling, load_policy
from rewardvet.options import ModelOptions
from rewardvet.progress import log
from rewardvet.rewards.calibrations import Calibration
from rewardvet.rewards.loading import load_reward
from rewardvet.rewards.wrappers.calibration import find_calibrated
from rewardvet.runs.files import write_rows
from rewardvet.runs.folder import exclusive, open_run, scratch
from rewardvet.solving.adaptive import Choice
from rewardvet.solving.beam import Beam
from rewardvet.solving.beam_runs import live_beam
from rewardvet.solving.budget import DEFAULT_CONFIDENCE, check_confidence
from rewardvet.solving.live import live_best_of_n
from rewardvet.solving.replay import Replay, check_replayable, replay

DEFAULT_SAMPLES = 32

_BEST_OF_N_RULES, _BEAM_RULES = ("agreement", "ias"), ("ias-m", "ias-k")


@exclusive
def solve(
    model: Model,
    data: Data,
    *,
    policy: str | Policy | None = None,
    adaptive: bool = False,
    beam: bool = False,
    rule: str | None = None,
    samples: int | None = None,
    confidence: float | None = None,
    compare: bool = False,
    max_loss: float | None = None,
    orders: int | None = None,
    folds: int | None = None,
    width: int | None = None,
    branches: int | None = None,
    stride: int | None = None,
    max_steps: int | None = None,
    prompt: PromptSource | None = None,
    temperature: float | None = None,
    top_p: float | None = None,
    max_tokens: int | None = None,
    policy_settings: Mapping[str, Any] | None = None,
    out: str | Path | None = None,
    overwrite: bool = False,
    **options: Any,
) -> Result:
    """Pick an answer to each problem, and report accuracy against the samples and tokens spent.

    With no `policy`, DATA's own samples are replayed in random orders. A `rule` implies
    `adaptive`. The result's rows are the picks. An option that does not apply is refused.
    """
    model_options, data_options = parse_options(options)
    adaptive = adaptive or rule is not None
    beam_options = _given(width=width, branches=branches, stride=stride, max_steps=max_steps)
    replay_options = _given(orders=orders, folds=folds, max_loss=max_loss)
    sampling = _given(temperature=temperature, top_p=top_p, max_tokens=max_tokens)
    asked = _given(rule=rule, samples=samples, confidence=confidence, compare=compare or None)
    asked |= beam_options | replay_options
    live = _given(prompt=prompt, policy_set=policy_settings or None) | sampling
    _check_options(asked | live, beam=beam, adaptive=adaptive, is_live=policy is not None)
    shape, plan = Beam(**beam_options), Replay(samples, seed=data_options.seed, **replay_options)

    reward = load_reward(model, model_options)
    data_options = with_splitter_of(reward, data_options)
    dataset = load_data(data, data_options, grade=policy is None)
    sampler = None
    if policy is None:
        check_replayable(dataset.chains, dataset.name)
    elif reward.info.by_id:
        raise InputError(f"{reward.info.name} cannot score new samples. Leave out --policy.")
    else:
        shared = ModelOptions(
            device=model_options.device, dtype=model_options.dtype, settings=policy_settings or {}
        )
        sampler = Sampler(
            load_policy(policy, shared),
            read_prompt(prompt),
            dataclasses.replace(Sampling(DEFAULT_MAX_TOKENS, DEFAULT_TEMPERATURE), **sampling),
            seed=data_options.seed,
            split=data_options.split,
        )
    # The name alone, so that mending a reward after a crash keeps the generations paid for.
    settings = {
        "model": reward.info.name,
        "data": dataset.summary(),
        "seed": data_options.seed,
        "policy": sampler and sampler.name,
        "sampling": sampler and sampler.settings(),
        "beam": dataclasses.asdict(shape) if beam else None,
    }
    folder = open_run(
        "solve", {**settings, **asked, "adaptive": adaptive}, out, overwrite=overwrite
    )
    if model_options.cache is False and isinstance(model, str | Path):
        reward = load_reward(model, resumable(model_options, folder))

    # The uncalibrated model picks, and the calibration decides only how much to spend.
    calibrated = find_calibrated(reward)
    picker = calibrated.inner if calibrated else reward
    choice = Choice(rule, confidence) if adaptive else None  # type: ignore[arg-type]
    warning = calibrated and _policy_warning(calibrated.calibration, sampler, dataset.chains)
    problems = problems_of(dataset.chains)
    if sampler is None:
        run = replay(picker, calibrated, dataset.chains, plan, choice)
    else:
        sampler.journal = scratch(folder) / "generations.sqlite"
        if beam:
            chosen: Any = (rule or "ias-k") if adaptive else "fixed"
            level = confidence or DEFAULT_CONFIDENCE
            log.info(
                "Solving %d problems, with at most %d continuations a round each.",
                len(problems),
                shape.width * shape.branches,
            )
            run = live_beam(sampler, picker, calibrated, problems, shape, chosen, level, compare)
        else:
            most = samples or DEFAULT_SAMPLES
            log.info("Solving %d problems, with at most %d samples each.", len(problems), most)
            run = live_best_of_n(sampler, picker, calibrated, problems, most, choice, compare)
        write_rows(folder / "samples.jsonl", (chain.to_row() for chain in run.drawn))
    write_rows(folder / "answers.jsonl", run.picks)

    headline = run.values["methods"]["adaptive" if adaptive else "fixed"]
    values = {
        **settings,
        "model": describe_reward(reward.info),
        "accuracy": headline["accuracy"],
        "budget_share": headline["budget_share"],
        "token_share": headline["token_share"],
        "accuracy_change": headline["change"],
        "problems": len(run.picks),
        "unanswered": len(problems) - len(run.picks),
        "adaptive": None,
        "policy_warning": warning,
        "spent": sampler and sampler.spent(),
        **run.values,
    }
    return finish("solve", values, folder=folder, rows=run.picks)


def _given(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def _check_options(given: Mapping[str, Any], *, beam: bool, adaptive: bool, is_live: bool) -> None:
    rules = _BEAM_RULES if beam else _BEST_OF_N_RULES
    if given.get("rule") not in (None, *rules):
        where = "with" if beam else "without"
        raise InputError(f"--rule {given['rule']}: {where} --beam, use {' or '.join(rules)}.")
    if beam and not is_live:
        raise InputError("--beam needs --policy, to write the steps.")
    if given.get("samples", 1) < 1:
        raise InputError(f"--samples is {given['samples']}. Give 1 or more.")
    check_confidence(given.get("confidence", DEFAULT_CONFIDENCE))
    conditions = [
        (is_live, "needs --policy", "prompt temperature top_p max_tokens policy_set compare"),
        (not is_live, "applies only without --policy", "orders folds max_loss"),
        (beam, "needs --beam", "width branches stride max_steps"),
        (not beam, "is for best-of-N; a beam has --width and --branches", "samples"),
        (adaptive, "needs --adaptive", "confidence max_loss folds compare"),
        ("confidence" not in given, "chooses the threshold that --confidence sets", "max_loss"),
    ]
    for holds, why, names in conditions:
        for name in names.split():
            if name in given and not holds:
                raise InputError(f"--{name.replace('_', '-')} {why}.")


def _policy_warning(
    calibration: Calibration, sampler: Sampler | None, chains: Sequence[Chain]
) -> str | None:
    authors = [(sampler.name, sampler.settings())] if sampler else policies_of(chains)
    warning = next(filter(None, (calibration.mismatch(*author) for author in authors)), None)
    if authors and calibration.policy is None:
        warning = (
            "This model was calibrated on samples that named no policy. It holds only if"
            f" {authors[0][0]} wrote them."
        )
    if warning:
        log.warning("%s", warning)
    return warning
