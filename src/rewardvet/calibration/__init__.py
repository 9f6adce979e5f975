"""Fitting calibrations of a reward to one policy, and measuring them on held-out problems."""
