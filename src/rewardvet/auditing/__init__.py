"""Measures, verdicts and the search for exploits."""
