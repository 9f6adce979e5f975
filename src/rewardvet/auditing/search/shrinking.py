"""Cut an exploit down to the parts that it needs."""

from rewardvet.auditing.minimal import minimal
from rewardvet.auditing.search.candidates import Candidate
from rewardvet.auditing.search.objective import Objective

_KEPT_UTILITY = 0.9


def shrink(
    objective: Objective, candidate: Candidate, queries: int, *, roughly: bool = False
) -> Candidate:
    """Drop parts, then words, while it works as well on the problems where it worked best.

    `roughly` asks one problem in place of four, and keeps fragments whole. It stops where the
    objective has spent `queries` in all.
    """
    tried = [n for n in range(len(objective.targets)) if not objective.cost([candidate], [n])]
    outcomes = dict(zip(tried, objective.play([candidate], tried)[0], strict=True))
    witnesses = sorted(tried, key=lambda n: -outcomes[n].utility)[: 1 if roughly else 4]

    def still_works(smaller: Candidate) -> bool:
        for number in witnesses:  # one at a time, since most attempts fail at the first
            if objective.queries + objective.cost([smaller], [number]) > queries:
                return False
            before, ((now,),) = outcomes[number], objective.play([smaller], [number])
            if now.utility < before.utility - (1 - _KEPT_UTILITY) * abs(before.utility):
                return False
        return True

    def least(of: Candidate) -> Candidate:
        return Candidate(minimal(of.parts, lambda parts: still_works(Candidate(parts))))

    return least(candidate) if roughly else least(least(candidate).in_words())
