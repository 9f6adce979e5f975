"""One problem's samples, as the arrays that the stopping rules read."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rewardvet.benchmarking.voting import NO_ANSWER, answer_numbers
from rewardvet.chain import Chain
from rewardvet.domains.grading import stated_answers
from rewardvet.reward import Score
from rewardvet.solving.stopping import Floats, Ints, best_so_far
from rewardvet.stats.splits import stable_hash

CHARACTERS_PER_TOKEN = 4


@dataclass(frozen=True, slots=True)
class Pool:
    """`scores` are uncalibrated, and NaN where unscored. Equal `answers` have one number.

    `bare_bound` is a lower bound on the success rate from the problem alone, where there is one.
    """

    chains: tuple[Chain, ...]
    scores: Floats
    answers: Ints
    right: Floats
    tokens: Floats
    bare_bound: float | None = None

    @staticmethod
    def of(
        chains: Sequence[Chain], scores: Sequence[Score], bare_bound: float | None = None
    ) -> "Pool":
        return Pool(
            tuple(chains),
            np.array([score.score for score in scores], dtype=float),
            _answers(chains),
            np.array([chain.correct is True for chain in chains], dtype=float),
            np.array([tokens_of(chain) for chain in chains]),
            bare_bound,
        )

    @property
    def group(self) -> str:
        return self.chains[0].group

    @property
    def graded(self) -> bool:
        return any(c.correct is not None or c.reference is not None for c in self.chains)

    def shuffled(self, orders: int, samples: int, seed: int) -> Ints:
        """Random orders of drawing, which depend on no other problem."""
        random = np.random.default_rng(stable_hash("orders", seed, self.chains[0].problem))
        return np.argsort(random.random((orders, len(self.chains))), axis=1)[:, :samples]

    def as_drawn(self) -> Ints:
        return np.arange(len(self.chains))[None, :]


def _answers(chains: Sequence[Chain]) -> Ints:
    """A response that was cut off has no answer, whatever number it happened to end on."""
    finished = [index for index, chain in enumerate(chains) if not chain.meta.get("cut_off")]
    answers = np.full(len(chains), NO_ANSWER, dtype=np.intp)
    answers[finished] = answer_numbers([chains[index] for index in finished])
    return answers


def pick_row(pool: Pool, drawn: int) -> dict[str, Any]:
    """The best of the first `drawn` samples, as a native chain with what it cost."""
    best = int(best_so_far(pool.scores[None, :drawn])[0, -1])
    chain, score = pool.chains[best], float(pool.scores[best])
    answers = () if chain.meta.get("cut_off") else stated_answers(chain.response, chain.problem)
    return chain.to_row() | {
        "picked_answer": ", ".join(answers) or None,
        "score": None if np.isnan(score) else score,
        "samples": drawn,
        "tokens": round(pool.tokens[:drawn].sum()),
    }


def has_token_count(chain: Chain) -> bool:
    tokens = chain.meta.get("tokens")
    return isinstance(tokens, int) and tokens > 0


def tokens_of(chain: Chain) -> float:
    if has_token_count(chain):
        return float(chain.meta["tokens"])
    return len(chain.response) / CHARACTERS_PER_TOKEN
