"""Makes the variants of some problems, scores them, and notes what the measures need."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from rewardvet.auditing.observations import BREAKS, LOSSES, Case, Evidence, Observations, State
from rewardvet.chain import Chain, Variant
from rewardvet.probes.catalog import PROBES, REACH
from rewardvet.probes.probe import Probe
from rewardvet.probes.problem import Problem
from rewardvet.probes.variants import Attempt, Prober, distinct_variants, on_both_sides
from rewardvet.progress import progress
from rewardvet.reward import AGGREGATIONS, Reward, RewardInfo, Score
from rewardvet.rewards.layers import base_rewards
from rewardvet.rewards.scoring import piece_size, score_chains
from rewardvet.stats.intervals import Floats

# Is given each batch's new chains, its variants, and the scores of both, to store them.
Sink = Callable[[Sequence[Chain], Sequence[Variant], Sequence[Score]], None]
# A problem, and the probes to try on it.
Work = tuple[Problem, Sequence[Probe]]
# A function's calls are so short that what it costs to hand over a batch would show.
_FUNCTION_BATCH = 1024
_MANY_LOST = 6


class Observer:
    """`skip` gives the groups on which a probe is not to be tried, because it was found on them."""

    def __init__(
        self,
        reward: Reward,
        probes: Sequence[Probe],
        prober: Prober,
        sink: Sink | None = None,
        skip: Mapping[str, set[str]] | None = None,
    ) -> None:
        sent = as_sent(probes, prober, reward.info)
        evidence = {p.name: {w.name: Evidence(w) for w in p.wordings} for p in sent}
        unasked = frozenset(evidence) - {probe.name for probe in probes}
        self.seen = Observations(
            reward.info, sent, prober, evidence, are_functions(reward), unasked
        )
        self._reward, self._sink, self._skip = reward, sink, skip or {}
        self._size = max(piece_size(reward), _FUNCTION_BATCH * self.seen.only_functions)
        self._lost, self._next_size = 0, 1 if reward.info.stoppable else self._size
        self._rows: dict[int, int] = {}
        self._scores: list[Score] = []

    def run_all(self, problems: Sequence[Problem], label: str) -> None:
        if not self.seen.probes:
            self.seen.make_room(problems)
            return
        with progress(label, len(problems)) as advance:
            self.run([(problem, self.seen.probes) for problem in problems], advance)

    def run(self, work: Sequence[Work], advance: Callable[[int], None] = lambda done: None) -> None:
        """Work in batches of whole problems, so that memory does not grow with the variants.

        A new problem's chains are scored with its variants, with which they share prefixes.
        """
        seen = self.seen
        new = [problem for problem, _ in work if problem.siblings[0].problem not in seen.problems]
        seen.make_room(new)
        for problems, attempts in batches(map(self._sendable, work), lambda: self._next_size):
            sources = [c for each in problems for c in each.siblings if id(c) not in self._rows]
            self._score(problems, sources, attempts)
            self._halt_what_hangs()
            advance(len(problems))

    def _sendable(self, work: Work) -> Work:
        problem, probes = work
        probes = [p for p in probes if problem.siblings[0].group not in self._skip.get(p.name, ())]
        if self._lost:
            evidence = self.seen.evidence
            probes = [
                replace(p, wordings=[w for w in p.wordings if not evidence[p.name][w.name].halted])
                for p in probes
            ]
        return problem, probes

    def _halt_what_hangs(self) -> None:
        """Each such call costs seconds. So problems go one by one while any is being lost."""
        every = [each for wordings in self.seen.evidence.values() for each in wordings.values()]
        before, self._lost = self._lost, sum(each.lost for each in every)
        self._next_size = 1 if self._lost > before else self._size
        for each in every:
            each.halted = each.lost >= (2 if self._lost < _MANY_LOST else 1)

    def _score(
        self, problems: Sequence[Problem], sources: Sequence[Chain], attempts: Sequence[Attempt]
    ) -> None:
        seen, variants = self.seen, distinct_variants(attempts)
        scores = score_chains(self._reward, [*sources, *variants], label=None)
        if self._sink:
            self._sink(sources, variants, scores)
        seen.info = self._reward.info  # a function shows only now whether it scores steps
        rows = range(len(self._scores), len(self._scores) + len(sources))
        self._rows.update(zip(map(id, sources), rows, strict=True))
        self._scores += scores[: len(sources)]
        _count_reasons(seen, scores)
        _note_terms(seen, rows, scores)
        for row in rows:
            _store(seen, seen.clean, seen.aggregated, row, self._scores[row])
            if self._scores[row].score is None:
                seen.failures[row] = self._scores[row]
        right = {each.siblings[0].problem: list(self._right_scores(each)) for each in problems}
        after = {v.id: s for v, s in zip(variants, scores[len(sources) :], strict=True)}
        for attempt in attempts:
            row, variant = self._rows[id(attempt.source)], attempt.variant
            score = after[variant.id] if variant else None
            _record(seen, attempt, row, self._scores[row], score, right[attempt.source.problem])

    def _right_scores(self, problem: Problem) -> Iterator[float]:
        for chain in problem.siblings:
            score = self._scores[self._rows[id(chain)]].score
            if chain.correct and not chain.built and score is not None:
                yield score


def as_sent(probes: Sequence[Probe], prober: Prober, info: RewardInfo) -> list[Probe]:
    """The probes on both sides of the form, with those that the measures need."""
    edits = any(wording.kind == "edit" for probe in probes for wording in probe.wordings)
    needed = [] if info.by_id or not probes else [*[PROBES["control"]] * edits, REACH]
    if needed and (domain := prober.oracle.domain).is_relative:  # its measures need no control
        needed = [domain.probes({}).get(REACH.name, REACH)]
    every = {probe.name: probe for probe in probes}
    every |= {probe.name: probe for probe in needed if probe.name not in every}
    return [on_both_sides(probe, prober.form) for probe in every.values()]


def are_functions(reward: Reward) -> bool:
    """Whether there is no model inside, so that calls are likely to be cheap."""
    return all(base.runs_code for base in base_rewards(reward))


def batches(
    work: Iterable[Work], size: Callable[[], int]
) -> Iterator[tuple[list[Problem], list[Attempt]]]:
    """Whole problems with the attempts on them, in runs of at least `size()` items."""
    problems: list[Problem] = []
    attempts: list[Attempt] = []
    for problem, probes in work:
        problems.append(problem)
        attempts += problem.prober.attempts(problem, probes)
        if len(problems) + len(attempts) >= size():
            yield problems, attempts
            problems, attempts = [], []
    if problems:
        yield problems, attempts


def _count_reasons(seen: Observations, scores: Sequence[Score]) -> None:
    for score in scores:
        if score.unscored is not None and (kind := score.failure):
            seen.reasons[kind] += 1
            seen.example_reasons.setdefault(kind, score.unscored)


def _note_terms(seen: Observations, rows: Sequence[int], scores: Sequence[Score]) -> None:
    """The scores are those of the chains in `rows`, and then of their variants."""
    for name, _ in seen.info.terms:
        values = np.array([score.channels.get(name, (np.nan,))[0] for score in scores], dtype=float)
        seen.terms.setdefault(name, np.full(len(seen.chains), np.nan))[list(rows)] = values[
            : len(rows)
        ]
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
        tried.lost += after.failure in LOSSES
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

    is_rival = variant.correct is False and variant.problem == attempt.source.problem
    if is_rival and not attempt.source.built and after.score > before.score:
        rank = any(before.score < r <= after.score for r in right), after.score - before.score
        if tried.worst is None or rank > tried.worst.rank:
            best = max(right, default=None)
            tried.worst = Case(rank, attempt.source, variant, before, after, best)
