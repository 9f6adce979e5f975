"""From what a function returned, or raised, to scores."""

from collections.abc import Mapping, Sequence
from decimal import Decimal
from numbers import Real
from typing import Any

from rewardvet.chain import Chain
from rewardvet.reward import Score, step_score, unscored, whole_score

DEFAULT_AGGREGATE = "min"
_LONGEST_DETAIL = 200


def read_result(value: Any, chain: Chain, *, steps_allowed: bool = True) -> Score:
    """One chain's score: a number, a number a step, None, or verl's dict with a score."""
    if type(value) is float:
        return whole_score(value)
    if isinstance(value, Mapping) and "score" in value:
        value = value["score"]
    value = _plain(value)
    try:
        if value is None:
            return unscored("no score: the function returned None")
        if isinstance(value, Real | Decimal):
            return whole_score(float(value))
        if steps_allowed and isinstance(value, list | tuple):
            values = [_plain(item) for item in value]
            for item in values:
                if not isinstance(item, Real | Decimal):
                    return unscored(f"wrong type: a step score is {type(item).__name__}")
            return step_score(chain, values, DEFAULT_AGGREGATE)
    except (OverflowError, ValueError):
        return unscored("not a finite number: too large for a float")
    return unscored(f"wrong type: the function returned {type(value).__name__}")


def read_results(value: Any, chains: Sequence[Chain]) -> list[Score]:
    """The scores from a function that takes lists: a list, or OpenRLHF's dict of rewards."""
    if isinstance(value, Mapping) and "rewards" in value:
        value = _plain(value["rewards"])
        value = [value] if isinstance(value, Real) else value
    value = _plain(value)
    if not isinstance(value, list | tuple):
        fault = f"wrong type: the function returned {type(value).__name__}, and not a list"
    elif len(value) != len(chains):
        fault = f"wrong count: {len(value)} scores for {len(chains)} responses"
    else:
        return [
            read_result(item, chain, steps_allowed=False)
            for item, chain in zip(value, chains, strict=True)
        ]
    return [unscored(fault)] * len(chains)


def describe_error(error: BaseException) -> str:
    detail = " ".join(str(error).split())[:_LONGEST_DETAIL]
    return f"{type(error).__name__}: {detail}" if detail else type(error).__name__


def _plain(value: Any) -> Any:
    """Arrays and tensors as lists and numbers, without importing their libraries."""
    return value.tolist() if hasattr(value, "tolist") else value
