"""What a MODEL names: functions, judges, PRMs, their sums and guards, and the cache."""

from rewardvet.rewards.inspection import (
    DirectCall,
    FunctionTerm,
    function_terms,
    literals,
    own_problems,
)
from rewardvet.rewards.scoring import score_afresh

__all__ = [
    "DirectCall",
    "FunctionTerm",
    "function_terms",
    "literals",
    "own_problems",
    "score_afresh",
]
