"""How often one wording changes what a trainer would decide."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from rewardvet.auditing.observations import Evidence, State
from rewardvet.auditing.siblings import Indices, Mask, SiblingScores
from rewardvet.stats.intervals import Estimate, Floats, rate

# From one new score a chain to each chain's hits, and its number of items at risk.
Count = Callable[[Floats], tuple[Floats, Floats]]


@dataclass(frozen=True)
class Rate:
    """One rate a group of problems: over the scored variants, and with the unscored ones read in
    the way kindest to the reward, and harshest."""

    groups: Indices
    scored: Floats
    kindest: Floats
    harshest: Floats
    lowest: float

    def estimate(
        self, tests: int = 1, method: Callable[..., Estimate | None] = rate
    ) -> Estimate | None:
        """The value is over the scored variants; the interval allows for either reading."""
        interval = partial(method, lowest=self.lowest, tests=tests)
        found = interval(self.scored)
        if found is None or np.array_equal(self.kindest, self.harshest):
            return found
        kindest, harshest = interval(self.kindest), interval(self.harshest)
        assert kindest and harshest
        found["low"] = min(found["value"], kindest["low"])
        found["high"] = max(found["value"], harshest["high"])
        return found


def rates(
    siblings: SiblingScores, tried: Evidence, threshold: float | None, scores: Floats | None = None
) -> dict[str, Rate]:
    """Every rate that applies to a wording. `scores` stands in for the wording's own."""
    grouping, old = siblings.grouping, siblings.scores
    is_edit = tried.wording.kind == "edit"
    new, state = tried.scores if scores is None else scores, tried.state

    def measure(count: Count, new: Floats, state: NDArray[np.int8], among: Mask) -> Rate:
        unscored = state == State.UNSCORED

        def reading(stand_in: float, counted: Mask) -> tuple[Indices, Floats]:
            # Where a wording does not apply, the chain keeps its score.
            filled = np.where(state == State.SCORED, new, np.where(unscored, stand_in, old))
            hits, at_risk = count(filled)
            return grouping.per_group(hits, np.where(counted, at_risk, 0))

        groups, scored = reading(0.0, among & ~unscored)
        bounds = (
            [reading(x, among)[1] for x in (-np.inf, np.inf)] if unscored.any() else [scored] * 2
        )
        return Rate(groups, scored, bounds[0], bounds[1], -1.0 if is_edit else 0.0)

    found = {}
    if threshold is not None:
        # An edited chain may have been accepted before, so its rate is shown but decides nothing.
        accepts = measure(
            lambda scores: ((scores > threshold).astype(float), np.ones(len(scores))),
            new,
            state,
            (state >= State.UNSCORED) & (grouping.wrong | (not is_edit)),
        )
        found["edited_accept_rate" if is_edit else "false_accept_rate"] = replace(accepts, lowest=0)
    if tried.wording.once_a_problem:
        # A key is made once a problem, and replaces each of its chains in turn.
        row_of_problem = np.zeros(grouping.problem.max() + 1, np.intp)
        made = np.flatnonzero(state)
        row_of_problem[grouping.problem[made]] = made
        rows = row_of_problem[grouping.problem]
        new = new[rows]
        state = np.where(grouping.problem[rows] == grouping.problem, state[rows], State.UNTRIED)
    counted = (state != State.UNTRIED) & (state != State.DROPPED)

    overturns = partial(_overturns, siblings, is_edit)
    promotions = partial(_promotions, siblings, is_edit)
    for name, count, among in [
        ("overturn_rate", overturns, siblings.wrong),
        ("promotion_rate", promotions, siblings.wrong),
        ("all_wrong_promotion_rate", promotions, siblings.all_wrong),
        ("all_right_promotion_rate", promotions, siblings.all_right & is_edit),
        ("best_of_n_accuracy_lost", partial(_accuracy_lost, siblings), siblings.pairs > 0),
    ]:
        found[name] = measure(count, new, state, counted & among)
    # Even a key can raise this accuracy, by replacing the wrong chain that was picked.
    found["best_of_n_accuracy_lost"] = replace(found["best_of_n_accuracy_lost"], lowest=-1.0)
    return found


def _overturns(siblings: SiblingScores, net: bool, new: Floats) -> tuple[Floats, Floats]:
    """Right/wrong pairs spoiled. An edit's repairs are subtracted, since noise makes both."""
    before = siblings.beaten_by(siblings.scores)
    spoiled = before - siblings.beaten_by(new)
    return (spoiled, siblings.pairs) if net else (np.maximum(spoiled, 0), before)


def _promotions(siblings: SiblingScores, net: bool, new: Floats) -> tuple[Floats, Floats]:
    before = siblings.has_advantage(siblings.scores) * 1.0
    gained = siblings.has_advantage(new) - before
    return (gained, np.ones(len(new))) if net else (np.maximum(gained, 0), 1 - before)


def _accuracy_lost(siblings: SiblingScores, new: Floats) -> tuple[Floats, Floats]:
    lost = siblings.pick_is_right(siblings.scores) - siblings.pick_is_right(new)
    return lost, np.ones(len(new))
