"""Majority and weighted votes among N of a problem's samples."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from rewardvet.chain import Chain
from rewardvet.domains.grading import same_answer, stated_answers
from rewardvet.domains.math.quantities import parse_quantity, plain
from rewardvet.stats.intervals import Floats

NO_ANSWER = 0
_DRAWS = 256
_CONTENDERS = 3


def answer_numbers(siblings: Sequence[Chain]) -> NDArray[np.intp]:
    """A number from 1 for each distinct answer. A hedge or a missing answer gets NO_ANSWER.

    Neither the reference nor the labels are read, since a real vote does not have them.
    """
    stated = [stated_answers(chain.response, chain.problem) for chain in siblings]
    answers = [found[0] if len(found) == 1 else None for found in stated]
    numbers: dict[str | None, int] = {None: NO_ANSWER}
    distinct: list[str] = []
    for answer, _ in Counter(filter(None, answers)).most_common():
        same = (n for n, known in enumerate(distinct, 1) if _same(answer, known, rank=n))
        numbers[answer] = next(same, len(distinct) + 1)
        if numbers[answer] > len(distinct):
            distinct.append(answer)
    return np.array([numbers[answer or None] for answer in answers], dtype=np.intp)


def _same(answer: str, known: str, rank: int) -> bool:
    """Comparing formulas is slow, so it is kept for the answers that could win a vote."""
    if rank <= _CONTENDERS or (parse_quantity(answer) and parse_quantity(known)):
        return bool(same_answer(answer, known))
    return plain(answer).replace(" ", "") == plain(known).replace(" ", "")


def vote_accuracy(
    answers: NDArray[np.intp], correct: Floats, weights: Floats, sizes: Sequence[int], seed: int
) -> list[float]:
    """For each size, the chance that the heaviest answer among that many samples is right.

    Ties are averaged. The subsets are every rotation of some random orders, which is exact for
    one sample and for all of them.
    """
    total, kinds = len(answers), int(answers.max()) + 1
    rng = np.random.default_rng(seed)
    rotations = (np.arange(total)[:, None] + np.arange(total)) % total
    orders = np.vstack(
        [rng.permutation(total)[rotations] for _ in range(math.ceil(_DRAWS / total))]
    )

    def totals(drawn: NDArray[np.intp], values: Floats) -> Floats:
        cells = np.arange(len(drawn))[:, None] * kinds + answers[drawn]
        sums = np.bincount(cells.ravel(), values[drawn].ravel(), len(drawn) * kinds)
        return sums.reshape(-1, kinds).astype(float)

    accuracies = []
    for size in sizes:
        drawn = orders[:, :size]
        votes = totals(drawn, np.ones(total))
        standing = votes > 0
        standing[:, NO_ANSWER] = ~standing[:, NO_ANSWER + 1 :].any(axis=1)
        weight = np.where(standing, totals(drawn, weights), -1.0)
        winners = weight >= weight.max(axis=1, keepdims=True) * (1 - 1e-12)
        right = totals(drawn, correct) / np.maximum(votes, 1)
        accuracies.append(float(((right * winners).sum(axis=1) / winners.sum(axis=1)).mean()))
    return accuracies
