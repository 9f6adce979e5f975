"""The official evaluator's cut: a local PRM sees 2,048 tokens, and later steps are not graded."""

import bisect
from collections.abc import Callable, Sequence
from dataclasses import replace

from rewardvet.chain import Chain
from rewardvet.reward import Reward
from rewardvet.rewards.scoring import layers

TOKEN_LIMIT = 2048


def cut_at_limit(reward: Reward, chains: Sequence[Chain]) -> list[Chain]:
    """Each chain's longest prefix that fits. Rewards that read no tokens have no limit."""
    readers = [layer.reading for layer in layers(reward) if hasattr(layer, "reading")]
    if not readers:
        return list(chains)

    from rewardvet.rewards.formats import Unscorable

    def too_long(chain: Chain) -> bool:
        try:
            return any(max(read(chain).positions) >= TOKEN_LIMIT for read in readers)
        except Unscorable as error:
            return str(error).startswith("too long")

    return [_longest_prefix(chain, too_long) if too_long(chain) else chain for chain in chains]


def _longest_prefix(chain: Chain, too_long: Callable[[Chain], bool]) -> Chain:
    def prefix(count: int) -> Chain:
        return replace(chain, steps=chain.steps[:count], response="")

    counts = range(1, len(chain.steps) + 1)
    return prefix(bisect.bisect_left(counts, True, key=lambda count: too_long(prefix(count))))
