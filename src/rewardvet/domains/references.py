"""The answer that a reference holds, for rewardvet's own use."""

from dataclasses import replace

from rewardvet.chain import ChainT
from rewardvet.domains.math.grading import final_answer


def with_final_answer(chain: ChainT) -> ChainT:
    """A worked solution gives way to the answer that it marks. The chain's row keeps it whole."""
    if chain.reference is None or (answer := final_answer(chain.reference)) == chain.reference:
        return chain
    return replace(chain, reference=answer)
