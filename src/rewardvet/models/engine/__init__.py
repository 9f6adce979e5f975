"""Run a causal backbone over token sequences, and read a head at the wanted positions."""

from rewardvet.models.engine.batches import pad, run_batches, token_budget
from rewardvet.models.engine.records import Head, Reading
from rewardvet.models.engine.routing import count_tokens, read

__all__ = ["Head", "Reading", "count_tokens", "pad", "read", "run_batches", "token_budget"]
