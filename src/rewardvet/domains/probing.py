"""A prober for some chains, with what their problems lend each other."""

from collections.abc import Iterable

from rewardvet.chain import Chain, by_problem
from rewardvet.domain import Oracle
from rewardvet.domains.grading import oracle_for
from rewardvet.forms.template import PROSE
from rewardvet.probes.variants import Prober


def prober_for(
    drawn: Iterable[Chain], *, seed: int = 0, split: str = "auto", oracle: Oracle | None = None
) -> Prober:
    """Each problem borrows from the one drawn before it, which a larger `--limit` keeps."""
    drawn = list(drawn)
    oracle = oracle or oracle_for(drawn)
    solutions: list[Chain] = []
    for siblings in by_problem(drawn).values():
        best = max(siblings, key=lambda chain: (bool(chain.steps), bool(chain.correct)))
        if not solutions or best.group != solutions[-1].group:
            solutions.append(best)
    lenders = [*solutions[1:2], *solutions[:-1]]
    lent = {chain.problem: lender for chain, lender in zip(solutions, lenders, strict=False)}
    answers = [next(iter(oracle.domain.right_answers(chain)), "") for chain in solutions]
    places = {chain.problem: place for place, chain in enumerate(solutions)}
    return Prober(seed, split, oracle, oracle.form or PROSE, lent, answers, places)
