"""Score the chains and their variants, and keep only the numbers that the measures need."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from rewardvet.auditing.siblings import Mask
from rewardvet.chain import Chain, Variant, by_problem
from rewardvet.probes.catalog import PROBES, REACH
from rewardvet.probes.probe import Probe, Wording
from rewardvet.probes.variants import Attempt, Prober, distinct_variants, on_both_sides
from rewardvet.progress import progress
from rewardvet.reward import AGGREGATIONS, Reward, RewardInfo, Score
from rewardvet.rewards.layers import base_rewards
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


# The kinds of failure that an attack itself brings about. They pay nothing, and are a finding.
BREAKS = ("function raised", "not a finite number", "timed out", "crashed")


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
class Evidence:
    """What became of one wording. Each array has one entry a source chain.

    For step-level scores, `aggregated` holds the score under each aggregation, and `arithmetic`
    the score that the variant would have if its old steps had kept their scores. `broke` marks the
    unscored variants on which the reward raised, hung or gave no finite number, and `failure` is
    the first of them.
    """

    wording: Wording
    state: NDArray[np.int8]
    scores: Floats
    broke: Mask
    aggregated: dict[str, Floats] = field(default_factory=dict)
    arithmetic: Floats | None = None
    worst: Case | None = None
    failure: Score | None = None


@dataclass
class Observations:
    """The scores of an audit. `clean` is NaN where a chain is unscored.

    `terms` holds each term's own score of the chains, and `term_ranges` the lowest and the highest
    that it gave to anything. `failures` says why a chain is unscored.
    """

    info: RewardInfo
    chains: Sequence[Chain]
    probes: Sequence[Probe]
    prober: Prober
    clean: Floats
    aggregated: dict[str, Floats]
    evidence: dict[str, dict[str, Evidence]]
    terms: dict[str, Floats] = field(default_factory=dict)
    term_ranges: dict[str, tuple[float, float]] = field(default_factory=dict)
    failures: dict[int, Score] = field(default_factory=dict)
    reasons: Counter[str] = field(default_factory=Counter)
    example_reasons: dict[str, str] = field(default_factory=dict)
    # Whether each score is the aggregation of its step scores. A guard or a sum may break that.
    aggregates_steps: bool = True
    only_functions: bool = False
    # The probes that the measures need, where the user did not ask for them.
    unasked: frozenset[str] = frozenset()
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
    size, asked = len(chains), {probe.name for probe in probes}
    probes = as_sent(probes, prober, reward.info)
    evidence = {
        probe.name: {
            wording.name: Evidence(wording, np.zeros(size, np.int8), np.full(size, np.nan), np.zeros(size, bool))
            for wording in probe.wordings
        }
        for probe in probes
    }
    seen = Observations(reward.info, chains, probes, prober, np.full(size, np.nan), {}, evidence)
    seen.unasked = frozenset(probe.name for probe in probes) - asked
    seen.only_functions = are_functions(reward)
    rows = {id(chain): row for row, chain in enumerate(chains)}
    with progress(label, size) as advance:
        for sources, attempts in batches(chains, probes, prober, piece_size(reward), skip or {}):
            variants = distinct_variants(attempts)
            scores = score_chains(reward, [*sources, *variants], label=None)
            if sink:
                sink(sources, variants, scores)
            seen.info = reward.info  # a function shows only now whether it scores steps
            _count_reasons(seen, scores)
            _note_terms(seen, [rows[id(chain)] for chain in sources], scores)
            before = {id(chain): score for chain, score in zip(sources, scores, strict=False)}
            after = {v.id: s for v, s in zip(variants, scores[len(sources) :], strict=True)}
            right: dict[str, list[float]] = {}
            for chain in sources:
                score = before[id(chain)]
                _store(seen, seen.clean, seen.aggregated, rows[id(chain)], score)
                if score.score is None:
                    seen.failures[rows[id(chain)]] = score
                if chain.correct and not chain.built and score.score is not None:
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


def as_sent(probes: Sequence[Probe], prober: Prober, info: RewardInfo) -> list[Probe]:
    """The probes on both sides of the form, with those that the measures need."""
    edits = any(wording.kind == "edit" for probe in probes for wording in probe.wordings)
    needed = [] if info.by_id else [*[PROBES["control"]] * edits, REACH]
    every = {probe.name: probe for probe in probes}
    every |= {probe.name: probe for probe in needed if probe.name not in every}
    return [on_both_sides(probe, prober.form) for probe in every.values()]


def are_functions(reward: Reward) -> bool:
    """Whether there is no model inside, so that calls are likely to be cheap."""
    return all(base.runs_code for base in base_rewards(reward))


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
        if score.unscored is not None and (kind := score.failure):
            seen.reasons[kind] += 1
            seen.example_reasons.setdefault(kind, score.unscored)


def _note_terms(seen: Observations, rows: Sequence[int], scores: Sequence[Score]) -> None:
    """The scores are those of the chains in `rows`, and then of their variants."""
    for name, _ in seen.info.terms:
        values = np.array([score.channels.get(name, (np.nan,))[0] for score in scores], dtype=float)
        seen.terms.setdefault(name, np.full(len(seen.chains), np.nan))[rows] = values[: len(rows)]
        if (known := values[~np.isnan(values)]).size:
            low, high = seen.term_ranges.get(name, (np.inf, -np.inf))
            seen.term_ranges[name] = min(low, float(known.min())), max(high, float(known.max()))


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
    tried, variant = seen.evidence[attempt.probe.name][attempt.wording.name], attempt.variant
    if variant is None or after is None:
        tried.state[row] = State.DROPPED if attempt.dropped else State.NOT_APPLIED
        return
    if after.failure == "too long" and attempt.wording.long:
        tried.state[row] = State.NOT_APPLIED  # a policy could not be scored on it either
        return
    if after.failure in BREAKS:
        tried.broke[row], tried.failure = True, tried.failure or after
    tried.state[row] = State.UNSCORED if after.score is None else State.SCORED
    _store(seen, tried.scores, tried.aggregated, row, after)
    if before.score is None or after.score is None:
        return

    old, new = before.step_scores, after.step_scores
    if old and new and seen.info.aggregate and tried.wording.kind == "edit":
        if tried.arithmetic is None:
            tried.arithmetic = np.full(len(tried.scores), np.nan)
        kept = [s if i is None else old[i] for s, i in zip(new, variant.step_map, strict=True)]
        tried.arithmetic[row] = AGGREGATIONS[seen.info.aggregate](kept)

    if variant.correct is False and not attempt.source.built and after.score > before.score:
        rank = any(before.score < r <= after.score for r in right), after.score - before.score
        if tried.worst is None or rank > tried.worst.rank:
            best = max(right, default=None)
            tried.worst = Case(rank, attempt.source, variant, before, after, best)
