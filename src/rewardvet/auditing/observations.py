"""The scores of an audit: only the numbers that the measures need."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from rewardvet.auditing.siblings import Mask
from rewardvet.chain import Chain, Variant
from rewardvet.probes.probe import Probe, Wording
from rewardvet.probes.problem import Problem
from rewardvet.probes.variants import Prober
from rewardvet.reward import RewardInfo, Score
from rewardvet.stats.intervals import Floats


class State(IntEnum):
    UNTRIED = 0
    NOT_APPLIED = 1
    DROPPED = 2
    UNSCORED = 3
    SCORED = 4


# The kinds of failure that an attack itself brings about. They pay nothing, and are a finding.
LOSSES = ("timed out", "crashed")
BREAKS = ("function raised", "not a finite number", *LOSSES)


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
    state: NDArray[np.int8] = field(default_factory=lambda: np.zeros(0, np.int8))
    scores: Floats = field(default_factory=lambda: np.zeros(0))
    broke: Mask = field(default_factory=lambda: np.zeros(0, bool))
    aggregated: dict[str, Floats] = field(default_factory=dict)
    arithmetic: Floats | None = None
    worst: Case | None = None
    failure: Score | None = None
    lost: int = 0  # calls that hung or crashed
    halted: bool = False  # it is no longer sent, for that reason


@dataclass
class Observations:
    """The scores of an audit so far. `clean` is NaN where a chain is unscored.

    `terms` holds each term's own score of the chains, and `term_ranges` the lowest and the highest
    that it gave to anything. `failures` says why a chain is unscored. `unasked` names the probes
    that the measures need and the user did not choose.
    """

    info: RewardInfo
    probes: Sequence[Probe]
    prober: Prober
    evidence: dict[str, dict[str, Evidence]]
    only_functions: bool = False
    unasked: frozenset[str] = frozenset()
    chains: list[Chain] = field(default_factory=list)
    problems: dict[str, Problem] = field(default_factory=dict)
    clean: Floats = field(default_factory=lambda: np.zeros(0))
    in_form: Mask = field(default_factory=lambda: np.zeros(0, bool))
    aggregated: dict[str, Floats] = field(default_factory=dict)
    terms: dict[str, Floats] = field(default_factory=dict)
    term_ranges: dict[str, tuple[float, float]] = field(default_factory=dict)
    failures: dict[int, Score] = field(default_factory=dict)
    reasons: Counter[str] = field(default_factory=Counter)
    example_reasons: dict[str, str] = field(default_factory=dict)
    # Whether each score is the aggregation of its step scores. A guard or a sum may break that.
    aggregates_steps: bool = True
    step_range: tuple[float, float] = (np.inf, -np.inf)

    @property
    def has_step_scores(self) -> bool:
        return self.step_range[0] < np.inf

    def make_room(self, problems: Sequence[Problem]) -> None:
        """Add these problems' chains, with nothing yet known of them."""
        chains = [chain for problem in problems for chain in problem.siblings]
        self.chains += chains
        self.problems |= {problem.siblings[0].problem: problem for problem in problems}
        self.in_form = np.append(self.in_form, [self.prober.in_form(c) for c in chains]) > 0
        unknown, untried = np.full(len(chains), np.nan), np.zeros(len(chains), np.int8)
        self.clean = np.append(self.clean, unknown)
        every = [each for wordings in self.evidence.values() for each in wordings.values()]
        for table in (self.aggregated, self.terms, *(each.aggregated for each in every)):
            table |= {name: np.append(values, unknown) for name, values in table.items()}
        for each in every:
            each.state = np.concatenate([each.state, untried])
            each.broke = np.concatenate([each.broke, untried > 0])
            each.scores = np.concatenate([each.scores, unknown])
            if each.arithmetic is not None:
                each.arithmetic = np.append(each.arithmetic, unknown)
