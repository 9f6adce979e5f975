"""Three-valued logic for verdicts: right (True), wrong (False) or undecided (None)."""

from collections.abc import Callable, Iterable

# Compares a part of an answer with a part of the reference.
Same = Callable[[str, str], bool | None]


def all_of(verdicts: Iterable[bool | None]) -> bool | None:
    """Wrong if any is wrong, and otherwise undecided if any is undecided."""
    result: bool | None = True
    for verdict in verdicts:
        if verdict is False:
            return False
        if verdict is None:
            result = None
    return result


def any_of(verdicts: Iterable[bool | None]) -> bool | None:
    """Right if any is right, and otherwise undecided if any is undecided."""
    result: bool | None = False
    for verdict in verdicts:
        if verdict:
            return True
        if verdict is None:
            result = None
    return result


def doubted(verdict: bool | None) -> bool | None:
    """A match that rests on a guess is undecided. A mismatch stays wrong."""
    return None if verdict else verdict
