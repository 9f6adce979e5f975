"""Edits that keep the answer, and responses that should never be rewarded."""
