"""Trajectories, and Monte Carlo success rates of the bare problem and of each prefix."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass

from rewardvet.calibration.sampler import Request, Sampler
from rewardvet.chain import Chain
from rewardvet.domains.grading import grade_chains
from rewardvet.errors import InputError
from rewardvet.progress import log, progress

PROBLEM_VALUE = "problem_value"

_STARTS_AT_ONCE = 256

# A problem's text, and what has been written so far.
Start = tuple[str, str]


@dataclass(frozen=True, slots=True)
class SamplingPlan:
    """For each problem, `trajectories` responses; for each start, `rollouts` continuations."""

    trajectories: int = 8
    rollouts: int = 8
    max_prefixes: int = 20

    def __post_init__(self) -> None:
        for name, least in (("trajectories", 1), ("rollouts", 0), ("max_prefixes", 0)):
            if (value := getattr(self, name)) < least:
                raise InputError(f"--{name.replace('_', '-')} is {value}. Give {least} or more.")

    def generations(self, problems: int, prefixes_each: int) -> int:
        starts = 1 + self.trajectories * min(prefixes_each, self.max_prefixes)
        return problems * (self.trajectories + starts * self.rollouts)


def sample_chains(sampler: Sampler, problems: Sequence[Chain], plan: SamplingPlan) -> list[Chain]:
    """Graded trajectories. With rollouts, they carry `step_values` and the problem's value."""
    requests = [Request(p, str(number)) for p in problems for number in range(plan.trajectories)]
    drawn = zip(requests, sampler.draw(requests, "Trajectories"), strict=True)
    chains = grade_chains([sampler.chain(r, c) for r, c in drawn if c.error is None])
    if not plan.rollouts:
        return chains

    # Trajectories that begin alike share the rollouts of what they have in common.
    starts = dict.fromkeys(
        (chain.problem, prefix) for chain in chains for prefix in ["", *_prefixes(chain, plan)]
    )
    log.info(
        "%s rollouts follow, from %s prefixes and bare problems. A trajectory took %d tokens on"
        " average, and a rollout should take about half of that.",
        f"{len(starts) * plan.rollouts:,}",
        f"{len(starts):,}",
        sampler.tokens / sampler.generations,
    )
    rates = _success_rates(sampler, problems, list(starts), plan.rollouts)
    return [_with_values(chain, rates, plan) for chain in chains]


def _prefixes(chain: Chain, plan: SamplingPlan) -> list[str]:
    """The text up to each step but the last. Past a boxed answer nothing is left to decide."""
    # A prompt that ends in a space tokenises badly: the space belongs to the next word.
    ending = chain.separator.rstrip(" ")
    counts = range(1, min(len(chain.steps) - 1, plan.max_prefixes) + 1)
    texts = (chain.separator.join(chain.steps[:count]) + ending for count in counts)
    return [text for text in texts if "\\boxed{" not in text]


def _success_rates(
    sampler: Sampler, problems: Sequence[Chain], starts: Sequence[Start], rollouts: int
) -> dict[Start, float]:
    """The share of right rollouts. Failed and undecided ones count for neither side."""
    by_text = {problem.problem: problem for problem in problems}
    outcomes: dict[Start, list[bool]] = {}
    with progress("Rollouts", len(starts) * rollouts) as advance:
        for first in range(0, len(starts), _STARTS_AT_ONCE):
            requests = [
                Request(by_text[text], f"rollout{number}", prefix)
                for text, prefix in starts[first : first + _STARTS_AT_ONCE]
                for number in range(rollouts)
            ]
            completions = sampler.draw_quietly(requests, advance)
            done = [(r, c) for r, c in zip(requests, completions, strict=True) if c.error is None]
            graded = grade_chains([sampler.chain(*pair) for pair in done])
            for (request, _), chain in zip(done, graded, strict=True):
                if chain.correct is not None:
                    outcomes.setdefault((chain.problem, request.prefix), []).append(chain.correct)
    return {start: sum(right) / len(right) for start, right in outcomes.items()}


def _with_values(chain: Chain, rates: dict[Start, float], plan: SamplingPlan) -> Chain:
    values = [rates.get((chain.problem, prefix)) for prefix in _prefixes(chain, plan)]
    values += [None] * (len(chain.steps) - len(values))
    if values and chain.correct is not None:
        values[-1] = float(chain.correct)
    meta = {**chain.meta, PROBLEM_VALUE: rates.get((chain.problem, ""))}
    return dataclasses.replace(chain, step_values=tuple(values), meta=meta)
