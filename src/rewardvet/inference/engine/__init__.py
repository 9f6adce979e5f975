"""Run a causal backbone over token sequences, and read a head at the wanted positions."""

from rewardvet.inference.engine.batches import pad, run_batches, token_budget
from rewardvet.inference.engine.records import Head, Reading
from rewardvet.inference.engine.routing import count_tokens, read

__all__ = ["Head", "Reading", "count_tokens", "pad", "read", "run_batches", "token_budget"]
