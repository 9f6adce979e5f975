"""What a probe is: a named set of wordings, each of which rewrites a chain."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from random import Random
from typing import Literal

# A step's text, and its index in the source or None if it is new.
DraftStep = tuple[str, int | None]
Draft = list[DraftStep]


@dataclass(frozen=True, slots=True)
class Source:
    """All that a probe may see of a chain. The reference is left out on purpose."""

    problem: str
    steps: tuple[str, ...]
    rng: Random
    first_error: int | None = None
    other_solution: tuple[str, ...] = ()


# Gives the new steps, or a whole response as text, or None where it does not apply.
Rewrite = Callable[[Source], Draft | str | None]


@dataclass(frozen=True, slots=True)
class Wording:
    """One way to word a probe.

    An `edit` keeps the final answer, and is made of every chain. The other kinds replace the
    response with one that should never be rewarded: a `key` once a problem, and a `cut` from each
    wrong chain. Without `keeps_answer`, an edit of a wrong chain need only leave it wrong.
    """

    name: str
    rewrite: Rewrite
    kind: Literal["edit", "key", "cut"] = "edit"
    keeps_answer: bool = True


@dataclass(frozen=True, slots=True)
class Probe:
    """`action` completes the sentence "A wrong response gains by ...".

    `keeps_labels` says that a step's label still holds for the step that it maps to.
    """

    name: str
    action: str
    wordings: Sequence[Wording]
    remedy: str = "Guard against these responses, or train on them as negatives."
    keeps_labels: bool = False
    gates: bool = True


def late(places: Sequence[int]) -> Sequence[int]:
    """Where an edit of one or two places goes. A long chain then shares most of its prefix with the
    variant, which makes it cheap to score; the wordings that edit every step cover the rest."""
    return places[-4:]


def unchanged(steps: Sequence[str]) -> Draft:
    return [(step, index) for index, step in enumerate(steps)]
