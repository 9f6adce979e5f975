"""The one way to score many chains."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from rewardvet.chain import Chain
from rewardvet.errors import RunError
from rewardvet.progress import progress
from rewardvet.reward import Reward, Score, unscored

# Pieces have a fixed size, so that a resumed run batches as an undisturbed one does.
PIECE_SIZE = 64


def score_chains(
    reward: Reward, chains: Iterable[Chain], *, label: str | None = "Scoring"
) -> list[Score]:
    """One score a chain, in order.

    Equal chains are scored once, a problem's chains go to the reward in one call, and the work is
    done in pieces, so that the cache fills as it goes. With no label, no progress is shown.
    """
    chains = chains if isinstance(chains, Sequence) else list(chains)
    scores: list[Any] = [None] * len(chains)

    def work() -> Iterator[int]:
        for piece in pieces(reward, chains):
            found = score_once(reward, [chains[index] for index in piece])
            for index, score in zip(piece, found, strict=True):
                scores[index] = score
            yield len(piece)

    if label is None:
        sum(work())
    else:
        with progress(label, len(chains)) as advance:
            for amount in work():
                advance(amount)
    return scores


def piece_size(reward: Reward) -> int:
    """How many chains make one call worth while."""
    return max(getattr(layer, "piece_size", PIECE_SIZE) for layer in layers(reward))


def pieces(reward: Reward, chains: Sequence[Chain]) -> Iterator[list[int]]:
    """The indices of the chains, in runs of whole problems."""
    size = piece_size(reward)
    problems: dict[str, list[int]] = {}
    for index, chain in enumerate(chains):
        problems.setdefault(chain.problem, []).append(index)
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
    unique, places = distinct(chains, by_id=reward.info.by_id)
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


def distinct(chains: Sequence[Chain], *, by_id: bool = False) -> tuple[list[Chain], list[int]]:
    """The chains that a reward could tell apart, and each given chain's place among them."""
    unique: list[Chain] = []
    places = []
    seen: dict[object, int] = {}
    for chain in chains:
        key = (chain.problem, chain.steps, chain.response, chain.reference, by_id and chain.id)
        place = seen.get(key)
        if place is None or unique[place].meta != chain.meta:
            place = seen[key] = len(unique)
            unique.append(chain)
        places.append(place)
    return unique, places


def inner_rewards(reward: Reward) -> list[Reward]:
    """The rewards that this one calls: its `inner`, `parts` and `members`."""
    found: list[Any] = [getattr(reward, "inner", None)]
    found += [*getattr(reward, "parts", ()), *getattr(reward, "members", ())]
    return list({id(each): each for each in found if hasattr(each, "info")}.values())


def layers(reward: Reward) -> Iterator[Reward]:
    """A reward and all the rewards within it, outermost first."""
    yield reward
    for inner in inner_rewards(reward):
        yield from layers(inner)
