"""What the problem's own words do to a mismatch: its unit, a percentage, rounding, a bound."""

import re
from dataclasses import replace
from fractions import Fraction

from rewardvet.domains.math.equivalence import equivalent
from rewardvet.domains.math.notation import is_variable, relation
from rewardvet.domains.math.prose import asked_unit
from rewardvet.domains.math.quantities import Quantity, parse_quantity, roughly_same, same_quantity
from rewardvet.domains.math.spelling import normal
from rewardvet.domains.math.verdicts import any_of, doubted

_QUESTION = 300
_ASKS_TO_ROUND = re.compile(
    r"\b(?:approximate|nearest|round(?:ed)? (?:off|to|your))", re.IGNORECASE
)
_ASKS_FOR_EXTREME = re.compile(r"\b(?:m(?:in|ax)imum|least|smallest|largest|greatest)\b")
_ASKS_WHERE_MONOTONIC = re.compile(
    r"(?:creasing|monotonic\w*) interval"
    r"|intervals? (?:of|where|[io]n which) .{0,50}(?:creas|monoton)"
)
_OPENED = str.maketrans("[]", "()")


def in_context(answer: str, reference: str, problem: str) -> bool | None:
    """A second look at two answers that are not equivalent on their own."""
    question = problem[-_QUESTION:]
    given, gold = parse_quantity(answer), parse_quantity(reference)
    if given and gold:
        return _numbers_in_context(given, gold, problem)
    a, b = normal(answer), normal(reference)
    if "[" in a + b and _ASKS_WHERE_MONOTONIC.search(problem):
        # Textbooks differ on whether such an interval holds its ends.
        return doubted(equivalent(a.translate(_OPENED), b.translate(_OPENED), problem))
    if _ASKS_FOR_EXTREME.search(question) and (bounds := (_bound(a), _bound(b))) != (a, b):
        # Asked for the least n, "n >= 5" may mean 5.
        return doubted(equivalent(*bounds, problem)) if a in bounds or b in bounds else False
    return False


def _numbers_in_context(given: Quantity, gold: Quantity, problem: str) -> bool | None:
    question = problem[-_QUESTION:]
    if bool(given.unit) != bool(gold.unit) and (unit := asked_unit(problem)):
        # "$0.90" answers "how many cents" with 90.
        given, gold = (replace(q, unit=q.unit or unit) for q in (given, gold))
        if same_quantity(given, gold):
            return True
    readings = [roughly_same(given, gold)]
    if "percent" in question and given.scale == gold.scale == 1:
        # One side may give the share, as 1/8 for 12.5.
        share, other = sorted((given, gold), key=lambda q: abs(q.value))
        percentage = replace(other, scale=Fraction(1, 100))
        readings += [0 < share.value < 1 and same_quantity(share, percentage)]
    if _ASKS_TO_ROUND.search(question) and given.value != gold.value:
        readings += [round(given.value) == gold.value or round(gold.value) == given.value]
    return doubted(any_of(readings))


def _bound(text: str) -> str:
    sides, signs = relation(text)
    return sides[1] if signs in (["<="], [">="]) and is_variable(sides[0]) else text
