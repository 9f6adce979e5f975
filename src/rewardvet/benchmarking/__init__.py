"""Benchmarks of reward models, comparisons between runs, and making a benchmark of your own."""
