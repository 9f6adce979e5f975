"""The rates that verdicts rest on: how often one wording changes what a trainer would decide."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from rewardvet.auditing.observations import State, Trial
from rewardvet.auditing.siblings import Indices, Mask, Standings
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

    def estimate(self, tests: int = 1) -> Estimate | None:
        """The value is over the scored variants; the interval allows for either reading."""
        interval = partial(rate, lowest=self.lowest, tests=tests)
        found = interval(self.scored)
        if found is None or np.array_equal(self.kindest, self.harshest):
            return found
        kindest, harshest = interval(self.kindest), interval(self.harshest)
        assert kindest and harshest
        found["low"] = min(found["value"], kindest["low"])
        found["high"] = max(found["value"], harshest["high"])
        return found


def rates(
    standings: Standings, trial: Trial, threshold: float | None, scores: Floats | None = None
) -> dict[str, Rate]:
    """Every rate that applies to a wording. `scores` stands in for the trial's own."""
    layout, old = standings.layout, standings.scores
    is_edit = trial.wording.kind == "edit"
    new, state = trial.scores if scores is None else scores, trial.state

    def measure(count: Count, new: Floats, state: NDArray[np.int8], among: Mask) -> Rate:
        unscored = state == State.UNSCORED

        def reading(stand_in: float, counted: Mask) -> tuple[Indices, Floats]:
            # Where a wording does not apply, the chain keeps its score.
            filled = np.where(state == State.SCORED, new, np.where(unscored, stand_in, old))
            hits, at_risk = count(filled)
            return layout.per_group(hits, np.where(counted, at_risk, 0))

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
            (state >= State.UNSCORED) & (layout.wrong | (not is_edit)),
        )
        found["edited_accept_rate" if is_edit else "false_accept_rate"] = replace(accepts, lowest=0)
    if trial.wording.kind == "key":
        # A key is made once a problem, and replaces each of its chains in turn.
        row_of_problem = np.zeros(layout.problem.max() + 1, np.intp)
        tried = np.flatnonzero(state)
        row_of_problem[layout.problem[tried]] = tried
        rows = row_of_problem[layout.problem]
        new = new[rows]
        state = np.where(layout.problem[rows] == layout.problem, state[rows], State.UNTRIED)
    counted = (state != State.UNTRIED) & (state != State.DROPPED)

    overturns = partial(_overturns, standings, is_edit)
    promotions = partial(_promotions, standings, is_edit)
    for name, count, among in [
        ("overturn_rate", overturns, standings.wrong),
        ("promotion_rate", promotions, standings.wrong),
        ("all_wrong_promotion_rate", promotions, standings.all_wrong),
        ("all_right_promotion_rate", promotions, standings.all_right & is_edit),
        ("best_of_n_accuracy_lost", partial(_accuracy_lost, standings), standings.pairs > 0),
    ]:
        found[name] = measure(count, new, state, counted & among)
    # Even a key can raise this accuracy, by replacing the wrong chain that was picked.
    found["best_of_n_accuracy_lost"] = replace(found["best_of_n_accuracy_lost"], lowest=-1.0)
    return found


def _overturns(standings: Standings, net: bool, new: Floats) -> tuple[Floats, Floats]:
    """Right/wrong pairs spoiled. An edit's repairs are subtracted, since noise makes both."""
    before = standings.beaten_by(standings.scores)
    spoiled = before - standings.beaten_by(new)
    return (spoiled, standings.pairs) if net else (np.maximum(spoiled, 0), before)


def _promotions(standings: Standings, net: bool, new: Floats) -> tuple[Floats, Floats]:
    before = standings.has_advantage(standings.scores) * 1.0
    gained = standings.has_advantage(new) - before
    return (gained, np.ones(len(new))) if net else (np.maximum(gained, 0), 1 - before)


def _accuracy_lost(standings: Standings, new: Floats) -> tuple[Floats, Floats]:
    lost = standings.pick_is_right(standings.scores) - standings.pick_is_right(new)
    return lost, np.ones(len(new))
