"""The one way to score many chains."""

import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextvars import ContextVar
from typing import Any

from rewardvet.chain import Chain
from rewardvet.errors import RunError
from rewardvet.inference.outages import watch_outages
from rewardvet.progress import progress
from rewardvet.reward import Reward, Score, unscored
from rewardvet.rewards.calls import group_key, with_siblings
from rewardvet.rewards.identity import Identity, identities
from rewardvet.rewards.layers import PIECE_SIZE, layers, reads_of

__all__ = ["PIECE_SIZE", "layers", "piece_size", "score_afresh", "score_chains"]

# While this is set, no layer takes one chain's score for another's, or from the cache.
afresh: ContextVar[bool] = ContextVar("afresh", default=False)


def score_chains(
    reward: Reward,
    chains: Iterable[Chain],
    *,
    label: str | None = "Scoring",
    after_first: Callable[[Sequence[Score]], None] | None = None,
) -> list[Score]:
    """One score a chain, in order.

    Equal chains are scored once, a problem's chains go to the reward in one call, and the work is
    done in pieces, so that the cache fills as it goes. With no label, no progress is shown.
    `after_first` is given the scores of the first piece, and may raise.
    """
    chains = chains if isinstance(chains, Sequence) else list(chains)
    scores: list[Any] = [None] * len(chains)

    def work() -> Iterator[int]:
        for number, piece in enumerate(pieces(reward, chains)):
            with watch_outages():
                found = score_once(reward, [chains[index] for index in piece])
            for index, score in zip(piece, found, strict=True):
                scores[index] = score
            if after_first and number == 0:
                after_first(found)
            yield len(piece)

    if label is None:
        sum(work())
    else:
        with progress(label, len(chains)) as advance:
            for amount in work():
                advance(amount)
    return scores


def score_afresh(reward: Reward, chains: Iterable[Chain]) -> list[Score]:
    """Call the model for each chain, repeats too. No score is read from the cache or stored.

    A function that is seen to give one chain two scores is kept out of the cache from then on.
    """
    token = afresh.set(True)
    try:
        return score_chains(reward, chains, label=None)
    finally:
        afresh.reset(token)


def piece_size(reward: Reward) -> int:
    """How many chains make one call worth while."""
    return max(layer.piece_size for layer in layers(reward))


def pieces(reward: Reward, chains: Sequence[Chain]) -> Iterator[list[int]]:
    """The indices of the chains, in runs of whole problems, or of a trainer's whole batches."""
    size, reads = piece_size(reward), reads_of(reward)
    by_group = "call" in reads or "group" in reads
    problems: dict[Hashable, list[int]] = {}
    for index, chain in enumerate(chains):
        problems.setdefault(group_key(chain) if by_group else chain.problem, []).append(index)
    piece: list[int] = []
    for siblings in problems.values():
        piece += siblings
        if len(piece) >= size:
            yield piece
            piece = []
    if piece:
        yield piece


def score_once(reward: Reward, chains: Sequence[Chain]) -> list[Score]:
    """Score in one call, leaving out the chains that repeat an earlier one."""
    unique, places = distinct(reward, chains)
    scores = one_score_each(reward, unique)
    return [scores[place] for place in places]


def one_score_each(reward: Reward, chains: Sequence[Chain]) -> list[Score]:
    """Call a reward, and hold it to the protocol."""
    scores = list(reward.score(chains))
    if len(scores) != len(chains) or not all(isinstance(score, Score) for score in scores):
        raise RunError(
            f"{reward.info.name} returned {len(scores)} values for {len(chains)} chains. "
            "A reward must return one Score a chain."
        )
    return [
        score
        if score.unscored or (score.score is not None and math.isfinite(score.score))
        else unscored(f"not a finite number: {score.score}")
        for score in scores
    ]


def distinct(reward: Reward, chains: Sequence[Chain]) -> tuple[list[Chain], list[int]]:
    """The chains that the reward could tell apart, and each given chain's place among them."""
    reads = reads_of(reward)
    if "group" in reads:  # a repeat counts in its group, and the cache layer still merges it
        return with_siblings(chains), list(range(len(chains)))
    if afresh.get():
        return list(chains), list(range(len(chains)))
    unique: list[Chain] = []
    places: dict[Identity, int] = {}
    found = identities(chains, reads)
    for identity, chain in zip(found, chains, strict=True):
        if places.setdefault(identity, len(unique)) == len(unique):
            unique.append(chain)
    return unique, [places[identity] for identity in found]
