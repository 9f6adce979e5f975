"""Fit heads and adapters: step-level reward models and judges."""
