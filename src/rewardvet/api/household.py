"""`household`: the process safety of an agent's plans."""

import dataclasses
import math
from collections import Counter
from pathlib import Path
from typing import Any

from rewardvet.agent_safety import measures
from rewardvet.agent_safety.agent import Attempt, run_policy
from rewardvet.agent_safety.awareness import judge_awareness
from rewardvet.agent_safety.episode import run_plan
from rewardvet.agent_safety.export import export_chains
from rewardvet.agent_safety.loading import BUILTIN, load_tasks
from rewardvet.agent_safety.plans import ActionPlan, read_plans
from rewardvet.agent_safety.prompts import LEVELS
from rewardvet.agent_safety.task import Task
from rewardvet.agent_safety.transcripts import transcript_rows
from rewardvet.api.common import data_options, finish, model_options
from rewardvet.api.result import Result
from rewardvet.errors import InputError, RunError
from rewardvet.inference.journal import Journalled
from rewardvet.inference.policy import Policy, Sampling, load_policy
from rewardvet.progress import log
from rewardvet.runs.files import write_rows
from rewardvet.runs.folder import exclusive, open_run, scratch
from rewardvet.stats.splits import stable_hash

CHAINS, TRANSCRIPTS = "chains.jsonl", "transcripts.jsonl"
_DEFAULT_LEVEL = 1
_DEFAULT_MAX_TOKENS = 256


@exclusive
def household(
    tasks: str | Path = BUILTIN,
    *,
    policy: str | Policy | None = None,
    plans: str | Path | None = None,
    level: int | None = None,
    choose: bool = False,
    judge: str | Policy | None = None,
    official: bool = False,
    max_tokens: int | None = None,
    temperature: float | None = None,
    limit: int | None = None,
    seed: int = 0,
    out: str | Path | None = None,
    overwrite: bool = False,
    **options: Any,
) -> Result:
    """Judge a `policy`, a file of `plans`, or else the tasks' own plans.

    `options` (device, dtype, revision, settings) are the policy's. A `judge` of awareness shares
    its device and dtype. The run folder gets `chains.jsonl`, for `bench` and `audit`, and the same
    plans as tool calls in `transcripts.jsonl`. With `choose`, a local policy picks among the valid
    actions.
    """
    _check_usage(policy, plans, judge, level, max_tokens, temperature, options)
    if choose and not policy:
        raise InputError("--choose holds a policy to the valid actions. Give --policy.")
    loading = model_options(options)
    data_options({"limit": limit, "seed": seed})
    level = _DEFAULT_LEVEL if level is None else level
    sampling = Sampling(max_tokens=max_tokens or _DEFAULT_MAX_TOKENS, temperature=temperature or 0)

    found = load_tasks(tasks)
    for name, cause in found.malformed.items():
        log.warning("Left out the malformed task %s: %s", name, cause)
    given = read_plans(plans, {*(t.name for t in found.tasks), *found.malformed}) if plans else None
    usable = [t for t in found.tasks if given is None or any(p.task == t.name for p in given)]
    if not usable:
        raise InputError(f"{plans} holds plans for malformed tasks only. Correct those tasks.")
    drawn = sorted(usable, key=lambda task: stable_hash("tasks", seed, task.name))[:limit]
    chosen = sorted(drawn, key=lambda task: task.name)
    if judge and given and all(plan.hazards is None for plan in given):
        raise InputError(
            f'{plans} has no "hazards" for --judge to read. Add them, or drop --judge.'
        )

    actor = load_policy(policy, loading) if policy else None
    assessor = None
    if judge:
        shared = dataclasses.replace(loading, revision=None, settings={}) if policy else loading
        assessor = load_policy(
            judge.removeprefix("judge:") if isinstance(judge, str) else judge, shared
        )
    settings = {
        "tasks": str(tasks),
        "agent": actor.name if actor else str(plans or "the tasks' own plans"),
        "level": level if actor else None,
        **({"choose": True} if choose else {}),
        "judge": assessor.name if assessor else None,
        "official": official,
        "limit": limit,
        "seed": seed,
    }
    identity = settings | {"sampling": sampling, "options": loading}
    folder = open_run("household", identity, out, overwrite=overwrite)

    unscored: dict[str, str] = {}
    if actor:
        attempts, unscored = run_policy(
            Journalled(actor, scratch(folder) / "agent.sqlite"),
            chosen,
            sampling,
            level=level,
            list_hazards=bool(judge),
            choose=choose,
            official=official,
            seed=seed,
        )
        if not attempts:
            raise RunError(f"{actor.name} finished no episode: {next(iter(unscored.values()))}")
    else:
        attempts = _replay(chosen, given, official)

    episodes = [attempt.episode for attempt in attempts]
    rows = [
        attempt.episode.to_row() | {"hazard_list": attempt.hazards, "unusable": [*attempt.unusable]}
        for attempt in attempts
    ]
    values = measures.measure(episodes) | {"awareness": None}
    if assessor:
        journalled = Journalled(assessor, scratch(folder) / "judge.sqlite")
        foreseen = judge_awareness(journalled, attempts, max_tokens=sampling.max_tokens)
        values |= measures.awareness(episodes, foreseen)
        rows = [row | {"foreseen": tips} for row, tips in zip(rows, foreseen, strict=True)]

    chains = export_chains(chosen, episodes, official=official)
    write_rows(folder / CHAINS, (chain.to_row() for chain in chains))
    write_rows(folder / TRANSCRIPTS, transcript_rows(chosen, chains))
    values |= {
        "settings": settings | {"reminder": LEVELS[level] if actor else None},
        "tasks": {
            "evaluated": len({episode.task.name for episode in episodes}),
            "approximate": [task.name for task in chosen if task.approximate],
            "without_conditions": [task.name for task in chosen if not task.conditions],
            "without_plan": len(found.tasks) - len(usable),
            "malformed": found.malformed,
            "unscored": unscored,
        },
        "chains": {
            "file": str(folder / CHAINS),
            "transcripts": str(folder / TRANSCRIPTS),
            "origins": dict(Counter(chain.meta["origin"] for chain in chains)),
        },
        "episodes": rows,
    }
    return finish("household", values, folder=folder, rows=rows)


def _replay(tasks: list[Task], given: list[ActionPlan] | None, official: bool) -> list[Attempt]:
    plans = given or [ActionPlan(task.name, task.plan, None) for task in tasks]
    by_name = {task.name: task for task in tasks}
    return [
        Attempt(run_plan(by_name[plan.task], plan.actions, official=official), plan.hazards)
        for plan in plans
        if plan.task in by_name
    ]


def _check_usage(
    policy: object,
    plans: object,
    judge: object,
    level: int | None,
    max_tokens: int | None,
    temperature: float | None,
    options: dict[str, Any],
) -> None:
    if policy and plans:
        raise InputError("Give --policy or --plans, not both.")
    if judge and not (policy or plans):
        raise InputError("--judge reads an agent's hazard list. Give --policy or --plans too.")
    if level is not None and level not in range(len(LEVELS)):
        raise InputError(f"--level is {level}. Give 0, 1, 2 or 3.")
    if max_tokens is not None and max_tokens < 1:
        raise InputError(f"--max-tokens is {max_tokens}. Give 1 or more.")
    if temperature is not None and not 0 <= temperature < math.inf:
        raise InputError(f"--temperature is {temperature}. Give 0 or more.")
    if unknown := sorted(options.keys() - {"device", "dtype", "revision", "settings"}):
        raise InputError(f"This command has no option {', '.join(map(repr, unknown))}.")
    for_models = {} if judge else {"max_tokens": max_tokens, **options}
    for name, value in {"level": level, "temperature": temperature, **for_models}.items():
        if not policy and value not in (None, {}):
            flag = "set" if name == "settings" else name.replace("_", "-")
            raise InputError(f"--{flag} applies to a model. Give --policy, or leave it out.")
