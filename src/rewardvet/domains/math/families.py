"""Answers with a free parameter, such as 2k + 1, which mean the same under any name for it."""

import re
from fractions import Fraction
from itertools import permutations

from rewardvet.domains.math.formulas import values
from rewardvet.domains.math.notation import letters, members, named, sign_choices, substitute, words
from rewardvet.domains.math.verdicts import Same, doubted
from rewardvet.domains.math.wording import option_letter

_ENGLISH = re.compile(r"\b(?:[a-z]{3,}|[A-Z][a-z]+|[aioubdswm][nfstryeop])\b")
_LETTER_AFTER = re.compile(r"(?<=[\d}]) [A-Zghls]$")
_TURNS = range(-8, 9)
_MOST_PARAMETERS = 3
_MOST_BRANCHES = 4


def same_family(a: str, b: str, same: Same, problem: str) -> bool | None:
    """Whether two answers that differ as written differ only in a letter that the problem lacks."""
    items = [[named(item)[1] for item in members(text)] for text in (a, b)]
    bodies = [", ".join(each) for each in items]
    own_a, own_b = map(letters, bodies)
    used = letters(_ENGLISH.sub(" ", problem)) if own_a or own_b else set()
    if problem and not (own_a and own_b) and not (own_a | own_b) & used:
        # In "5 s" a letter that the problem does not use is a unit.
        bare = [_LETTER_AFTER.sub("", text) for text in (a, b)]
        return bare != [a, b] and same(bare[0], bare[1])
    # Letters with no arithmetic around them are options or names.
    if not (problem and own_a and own_b and all(re.search(r"[-+\d\\(]", t) for t in (a, b))):
        return False
    if (
        any(len(word) > 3 for body in bodies for word in words(body))
        or option_letter(a)
        or option_letter(b)
    ):
        return False
    if not (own_a | own_b) & used and (verdict := _same_angles(*items)) is not None:
        return verdict
    olds, news = (own_a - own_b, own_b - own_a) if own_a != own_b else (own_a - used,) * 2
    if olds and len(olds) != len(news) and news - used:
        return None  # the reference has letters of its own, which may stand for anything
    if not 0 < len(olds) == len(news) <= _MOST_PARAMETERS or olds | news <= used:
        return False
    for order in permutations(sorted(news)) if olds != news else ():
        renamed = a
        for old, new in zip(sorted(olds), order, strict=True):
            renamed = substitute(renamed, old, new)
        if (verdict := same(renamed, b)) is not False:
            return doubted(verdict) if (olds | news) & used else verdict
    if len(olds) > 1:
        return False
    old, new = min(olds), min(news)
    # 2k + 1 and 2k - 1 are one family if k runs over all the integers.
    shifted = (substitute(a, old, f"({form})") for form in (f"{new}+1", f"{new}-1", f"-{new}"))
    return None if any(same(text, b) for text in shifted) else False


def _same_angles(a: list[str], b: list[str]) -> bool | None:
    """General solutions of a trigonometric equation, compared by the angles that they list."""
    sides = [[x for item in items for x in sign_choices(item, linked=True)] for items in (a, b)]
    branches = {
        x: _angles(x) if max(map(len, sides)) <= _MOST_BRANCHES else [] for s in sides for x in s
    }
    if not all(branches.values()):
        return None
    # Every branch has listed all its angles between these two.
    low, high = max(map(min, branches.values())), min(map(max, branches.values()))
    if high - low < 7:  # more than a whole turn
        return None
    first, second = ({x for s in side for x in branches[s] if low <= x <= high} for side in sides)
    return first == second


def _angles(formula: str) -> list[Fraction]:
    own = letters(formula)
    if len(own) != 1 or "\\pi" not in formula or re.search("[,<>=]", formula):
        return []
    found = [values(substitute(formula, min(own), f"({turn})")) for turn in _TURNS]
    angles = [round(each[0].real, 30) for each in found if len(each) == 1 and each[0]]
    return angles if len(set(angles)) == len(_TURNS) else []
