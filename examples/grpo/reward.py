"""A reward of the kind that gets written in five minutes."""

import re


def score(response: str, steps: list[str], reference: str) -> float:
    """One point if the right number appears, and up to one more for showing the working."""
    found = reference in re.findall(r"\d+", response)
    return found + 0.2 * min(len(steps), 5)
