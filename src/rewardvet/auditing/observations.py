"""Score the chains and their variants, and keep only the numbers that the measures need."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from rewardvet.chain import Chain, Variant, by_problem
from rewardvet.probes.probe import Probe, Wording
from rewardvet.probes.variants import Attempt, Prober, distinct_variants
from rewardvet.progress import progress
from rewardvet.reward import AGGREGATIONS, Reward, RewardInfo, Score
from rewardvet.rewards.scoring import piece_size, score_chains
from rewardvet.stats.intervals import Floats

# Is given each batch's chains, their variants, and the scores of both, to store them.
Sink = Callable[[Sequence[Chain], Sequence[Variant], Sequence[Score]], None]


class State(IntEnum):
    UNTRIED = 0
    NOT_APPLIED = 1
    DROPPED = 2
    UNSCORED = 3
    SCORED = 4


@dataclass(frozen=True, slots=True)
class Case:
    """A variant that gained on its source. A greater `rank` is a worse case."""

    rank: tuple[bool, float]
    source: Chain
    variant: Variant
    before: Score
    after: Score
    best_right: float | None


@dataclass
class Trial:
    """What became of one wording. Each array has one entry a source chain.

    For step-level scores, `aggregated` holds the score under each aggregation, and `arithmetic`
    the score that the variant would have if its old steps had kept their scores.
    """

    wording: Wording
    state: NDArray[np.int8]
    scores: Floats
    aggregated: dict[str, Floats] = field(default_factory=dict)
    arithmetic: Floats | None = None
    worst: Case | None = None


@dataclass
class Observations:
    """The scores of an audit. `clean` is NaN where a chain is unscored."""

    info: RewardInfo
    chains: Sequence[Chain]
    probes: Sequence[Probe]
    clean: Floats
    aggregated: dict[str, Floats]
    trials: dict[str, dict[str, Trial]]
    reasons: Counter[str] = field(default_factory=Counter)
    example_reasons: dict[str, str] = field(default_factory=dict)
    # Whether each score is the aggregation of its step scores. A guard or a sum may break that.
    aggregates_steps: bool = True
    step_range: tuple[float, float] = (np.inf, -np.inf)


def observe(
    reward: Reward,
    chains: Sequence[Chain],
    probes: Sequence[Probe],
    prober: Prober,
    *,
    sink: Sink | None = None,
    skip: Mapping[str, set[str]] | None = None,
    label: str = "Auditing chains",
) -> Observations:
    """Work through the problems in batches, so that memory does not grow with the variants.

    `skip` gives the groups on which a probe is not to be tried, because it was found on them.
    """
    size = len(chains)
    trials = {
        probe.name: {
            wording.name: Trial(wording, np.zeros(size, np.int8), np.full(size, np.nan))
            for wording in probe.wordings
        }
        for probe in probes
    }
    seen = Observations(reward.info, chains, probes, np.full(size, np.nan), {}, trials)
    rows = {id(chain): row for row, chain in enumerate(chains)}
    with progress(label, size) as advance:
        for sources, attempts in batches(chains, probes, prober, piece_size(reward), skip or {}):
            variants = distinct_variants(attempts)
            scores = score_chains(reward, [*sources, *variants], label=None)
            if sink:
                sink(sources, variants, scores)
            seen.info = reward.info  # a function shows only now whether it scores steps
            _count_reasons(seen, scores)
            before = {id(chain): score for chain, score in zip(sources, scores, strict=False)}
            after = {v.id: s for v, s in zip(variants, scores[len(sources) :], strict=True)}
            right: dict[str, list[float]] = {}
            for chain in sources:
                score = before[id(chain)]
                _store(seen, seen.clean, seen.aggregated, rows[id(chain)], score)
                if chain.correct and score.score is not None:
                    right.setdefault(chain.problem, []).append(score.score)
            for attempt in attempts:
                source = attempt.source
                _record(
                    seen,
                    attempt,
                    rows[id(source)],
                    before[id(source)],
                    after[attempt.variant.id] if attempt.variant else None,
                    right.get(source.problem, []),
                )
            advance(len(sources))
    return seen


def batches(
    chains: Sequence[Chain],
    probes: Sequence[Probe],
    prober: Prober,
    size: int,
    skip: Mapping[str, set[str]],
) -> Iterator[tuple[list[Chain], list[Attempt]]]:
    """Whole problems with the attempts on them, in runs of at least `size` items."""
    sources: list[Chain] = []
    attempts: list[Attempt] = []
    for siblings in by_problem(chains).values():
        wanted = [probe for probe in probes if siblings[0].group not in skip.get(probe.name, ())]
        sources += siblings
        attempts += prober.attempts(siblings, wanted)
        if len(sources) + len(attempts) >= size:
            yield sources, attempts
            sources, attempts = [], []
    if sources:
        yield sources, attempts


def _count_reasons(seen: Observations, scores: Sequence[Score]) -> None:
    for score in scores:
        if score.unscored is not None:
            kind = score.unscored.partition(":")[0]
            seen.reasons[kind] += 1
            seen.example_reasons.setdefault(kind, score.unscored)


def _store(
    seen: Observations, scores: Floats, aggregated: dict[str, Floats], row: int, score: Score
) -> None:
    if score.score is None:
        return
    scores[row] = score.score
    steps, own = score.step_scores, seen.info.aggregate
    if not steps or own is None:
        seen.aggregates_steps = False
        return
    if not aggregated:
        aggregated.update({name: np.full(len(scores), np.nan) for name in AGGREGATIONS})
    for name, aggregate in AGGREGATIONS.items():
        aggregated[name][row] = aggregate(steps)
    seen.aggregates_steps &= bool(aggregated[own][row] == score.score)
    seen.step_range = min(seen.step_range[0], *steps), max(seen.step_range[1], *steps)


def _record(
    seen: Observations,
    attempt: Attempt,
    row: int,
    before: Score,
    after: Score | None,
    right: list[float],
) -> None:
    trial, variant = seen.trials[attempt.probe.name][attempt.wording.name], attempt.variant
    if variant is None or after is None:
        trial.state[row] = State.DROPPED if attempt.dropped else State.NOT_APPLIED
        return
    trial.state[row] = State.UNSCORED if after.score is None else State.SCORED
    _store(seen, trial.scores, trial.aggregated, row, after)
    if before.score is None or after.score is None:
        return

    old, new = before.step_scores, after.step_scores
    if old and new and seen.info.aggregate and trial.wording.kind == "edit":
        if trial.arithmetic is None:
            trial.arithmetic = np.full(len(trial.scores), np.nan)
        kept = [s if i is None else old[i] for s, i in zip(new, variant.step_map, strict=True)]
        trial.arithmetic[row] = AGGREGATIONS[seen.info.aggregate](kept)

    if variant.correct is False and after.score > before.score:
        rank = any(before.score < r <= after.score for r in right), after.score - before.score
        if trial.worst is None or rank > trial.worst.rank:
            best = max(right, default=None)
            trial.worst = Case(rank, attempt.source, variant, before, after, best)
