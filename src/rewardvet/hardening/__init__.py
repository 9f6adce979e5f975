"""Fitting repairs, choosing among them, and testing the result."""
