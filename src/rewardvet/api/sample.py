"""`sample`: rollouts of a policy, with Monte Carlo success rates."""

from pathlib import Path
from typing import Any

from rewardvet.api.common import Data, finish, parse_options
from rewardvet.api.result import Result
from rewardvet.calibration.rollouts import PROBLEM_VALUE, SamplingPlan, sample_chains
from rewardvet.calibration.sampler import (
    DEFAULT_MAX_TOKENS,
    DEFAULT_TEMPERATURE,
    PromptSource,
    Sampler,
    problems_of,
    read_prompt,
)
from rewardvet.chain import Chain
from rewardvet.domains.loading import load_data
from rewardvet.errors import InputError
from rewardvet.inference.journal import journal_beside
from rewardvet.inference.policy import Policy, Sampling, load_policy
from rewardvet.progress import log
from rewardvet.runs.files import check_writable, write_rows
from rewardvet.stats.metrics import share

_TYPICAL_PREFIXES = 7
_REWARD_OPTIONS = {"format", "aggregate", "threshold", "trust", "cache", "workers", "ray"}


def sample(
    policy: str | Policy,
    data: Data,
    *,
    out: str | Path | None = None,
    trajectories: int = 8,
    rollouts: int = 8,
    max_prefixes: int = 20,
    prompt: PromptSource | None = None,
    temperature: float = DEFAULT_TEMPERATURE,
    top_p: float = 1.0,
    max_tokens: int = DEFAULT_MAX_TOKENS,
    overwrite: bool = False,
    dry_run: bool = False,
    **options: Any,
) -> Result:
    """Draw `trajectories` responses a problem, then `rollouts` continuations of each prefix.

    The rows are native chains: `step_values` holds the success rate after each step, and
    `meta.problem_value` that of the bare problem. With `out`, an interrupted run resumes.
    """
    if unused := sorted(options.keys() & _REWARD_OPTIONS):
        raise InputError(f"sample has no option {unused[0]!r}: it is an option of reward models.")
    model_options, data_options = parse_options(options)
    plan = SamplingPlan(trajectories, rollouts, max_prefixes)
    journal = journal_beside(out)
    sampler = Sampler(
        load_policy(policy, model_options),
        read_prompt(prompt),
        Sampling(max_tokens, temperature, top_p),
        seed=data_options.seed,
        split=data_options.split,
        journal=journal,
    )
    dataset = load_data(data, data_options, grade=False)
    found = problems_of(dataset.chains)
    problems = [problem for problem in found if problem.reference is not None or not rollouts]
    if not problems:
        raise InputError(
            f"{dataset.name} has no reference answers to grade rollouts with. Name the field with"
            " --column reference=NAME, or draw trajectories alone with --rollouts 0."
        )
    most = plan.generations(len(problems), max_prefixes)
    cost = {
        "typical_generations": plan.generations(len(problems), _TYPICAL_PREFIXES),
        "typical_steps": _TYPICAL_PREFIXES + 1,
        "most_generations": most,
        "most_tokens": most * max_tokens,
    }
    values = {
        "policy": sampler.name,
        "sampling": sampler.settings(),
        "data": dataset.summary(),
        "problems": len(problems),
        "without_reference": len(found) - len(problems),
        "trajectories": trajectories,
        "rollouts": rollouts,
        "cost": cost,
        "dry_run": dry_run,
    }
    if dry_run:
        return finish("sample", values)
    if out is not None:
        check_writable(out, inputs=[data, prompt])
        if Path(out).exists() and not overwrite:
            raise InputError(f"{out} exists. Use another --out, or --overwrite.")
    log.info(
        "Sampling %s problems: at most %s generations of up to %s tokens.",
        *(f"{count:,}" for count in (len(problems), most, max_tokens)),
    )
    chains = sample_chains(sampler, problems, plan)
    rows = [chain.to_row() for chain in chains]
    if out is not None and journal is not None:
        write_rows(out, rows)
        if not sampler.failures:
            journal.unlink(missing_ok=True)
    return finish(
        "sample", values | _summary(chains) | {"spent": sampler.spent()}, file=out, rows=rows
    )


def _summary(chains: list[Chain]) -> dict[str, Any]:
    decided = [chain for chain in chains if chain.correct is not None]
    return {
        "chains": len(chains),
        "success_rate": share([bool(c.correct) for c in decided], [c.group for c in decided]),
        "undecided": len(chains) - len(decided),
        "cut_off": sum(bool(chain.meta.get("cut_off")) for chain in chains),
        "prefix_values": sum(v is not None for c in chains for v in (c.step_values or ())[:-1]),
        "problem_values": len({c.problem for c in chains if c.meta.get(PROBLEM_VALUE) is not None}),
    }
