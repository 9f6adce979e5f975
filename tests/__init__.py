"""Marks this folder as the package `tests`, since some installed packages ship one of that name."""
