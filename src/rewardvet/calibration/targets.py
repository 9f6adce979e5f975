"""What there is to calibrate against: a model's outputs beside measured success rates."""

import dataclasses
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from rewardvet.calibration.rollouts import PROBLEM_VALUE
from rewardvet.chain import Chain, by_problem
from rewardvet.errors import InputError
from rewardvet.reward import Reward, Score
from rewardvet.rewards.curves import Floats
from rewardvet.rewards.scoring import score_chains
from rewardvet.rewards.wrappers.calibration import prefix_scores

# What a success rate is estimated from: a prefix, the problem alone, or one whole response.
Kind = Literal["prefix", "bare", "pilot"]
Mask = NDArray[np.bool_]


@dataclass(frozen=True, slots=True)
class Points:
    """Parallel arrays. `chains` and `steps` say where in the list of chains each was read."""

    scores: Floats
    targets: Floats
    groups: NDArray[np.object_]
    chains: NDArray[np.intp]
    steps: NDArray[np.intp]

    @staticmethod
    def of(chains: Sequence[Chain], rows: Sequence[tuple[int, int, float, float]]) -> "Points":
        """From rows of (chain's index, step, score, target)."""
        table = np.array(rows, dtype=float).reshape(-1, 4)
        indices, steps = table[:, 0].astype(np.intp), table[:, 1].astype(np.intp)
        groups = np.array([chains[index].group for index in indices], dtype=object)
        return Points(table[:, 2], table[:, 3], groups, indices, steps)

    def __len__(self) -> int:
        return len(self.targets)

    @property
    def problems(self) -> int:
        return len(set(self.groups))

    def within(self, groups: Collection[str]) -> Mask:
        return np.array([group in groups for group in self.groups], dtype=bool)

    def __getitem__(self, mask: Mask) -> "Points":
        return Points(*(getattr(self, field.name)[mask] for field in dataclasses.fields(self)))


def check_scored(reward: Reward, scores: Sequence[Score]) -> None:
    if all(score.unscored for score in scores):
        raise InputError(
            f"{reward.info.name} scored none of the samples ({scores[0].unscored}). See whether"
            " `rewardvet check` passes, and whether DATA is what the model expects."
        )


def with_shared_groups(chains: Sequence[Chain]) -> list[Chain]:
    """Siblings share a target, so they are never split apart, whatever their groups."""
    first = {text: siblings[0].group for text, siblings in by_problem(chains).items()}
    return [dataclasses.replace(chain, group=first[chain.problem]) for chain in chains]


def policies_of(chains: Sequence[Chain]) -> list[tuple[str, dict[str, Any] | None]]:
    """The distinct policies that the chains name, each with its sampling settings if known."""
    found = {}
    for chain in chains:
        policy, sampling = chain.meta.get("policy"), chain.meta.get("sampling")
        if isinstance(policy, str):
            found[policy, repr(sampling)] = policy, sampling if isinstance(sampling, dict) else None
    return list(found.values())


def problem_rates(chains: Sequence[Chain]) -> dict[str, float]:
    """Each problem's Monte Carlo value, or else the share of right answers among its siblings."""
    rates = {}
    for text, siblings in by_problem(chains).items():
        measured = [c for c in siblings if c.meta.get(PROBLEM_VALUE) is not None]
        graded = [c.correct for c in siblings if c.correct is not None]
        if measured:
            rates[text] = _rate(measured[0], measured[0].meta[PROBLEM_VALUE])
        elif len(graded) > 1:
            rates[text] = sum(graded) / len(graded)
    return rates


def prefix_values(chain: Chain) -> Iterator[tuple[int, float]]:
    """(step, success rate) for each prefix. A graded chain's last value is only its outcome."""
    for step, value in enumerate((chain.step_values or ())[: len(chain.steps)]):
        is_outcome = step == len(chain.steps) - 1 and chain.correct is not None and value in (0, 1)
        if value is not None and not is_outcome:
            yield step, _rate(chain, value)


def pilot_points(chains: Sequence[Chain], scores: Sequence[Score]) -> Points:
    rates = problem_rates(chains)
    rows = [
        (index, -1, score.score, rates[chain.problem])
        for index, (chain, score) in enumerate(zip(chains, scores, strict=True))
        if score.score is not None and chain.problem in rates
    ]
    return Points.of(chains, rows)


def outcome_points(chains: Sequence[Chain], scores: Sequence[Score]) -> Points:
    rows = [
        (index, -1, score.score, float(chain.correct))
        for index, (chain, score) in enumerate(zip(chains, scores, strict=True))
        if score.score is not None and chain.correct is not None
    ]
    return Points.of(chains, rows)


def prefix_points(reward: Reward, chains: Sequence[Chain], scores: Sequence[Score]) -> Points:
    """A step-level model gives every prefix in one pass. Any other is shown each on its own."""
    wanted = [
        (index, step, value)
        for index, chain in enumerate(chains)
        if scores[index].score is not None
        for step, value in prefix_values(chain)
    ]
    if any(score.step_scores for score in scores):
        running = [prefix_scores(score, reward.info.aggregate) for score in scores]
        found: list[float | None] = [
            running[index][step] if scores[index].step_scores else None for index, step, _ in wanted
        ]
    elif reward.info.by_id:
        found = [None] * len(wanted)
    else:
        prefixes = [_prefix(chains[index], step + 1) for index, step, _ in wanted]
        found = [score.score for score in score_chains(reward, prefixes, label="Scoring prefixes")]
    rows = [
        (index, step, score, value)
        for (index, step, value), score in zip(wanted, found, strict=True)
        if score is not None
    ]
    return Points.of(chains, rows)


def _prefix(chain: Chain, steps: int) -> Chain:
    return Chain(
        f"{chain.id}/{steps}",
        chain.problem,
        chain.steps[:steps],
        reference=chain.reference,
        separator=chain.separator,
    )


def _rate(chain: Chain, value: Any) -> float:
    if not isinstance(value, int | float) or not 0 <= value <= 1:
        raise InputError(f"chain {chain.id}: {value!r} is no success rate. Give one from 0 to 1.")
    return float(value)
