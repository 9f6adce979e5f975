"""The numbers that a step uses and states, and how to get one wrong."""

import operator
import random
import re
from decimal import Decimal
from fractions import Fraction

_NUMBER = r"(?<![\w.])(?:\d{1,3}(?:,\d{3}){1,5}|\d{1,18})(?:\.\d{1,12})?(?!\d|[.,]\d)"
_ANY = re.compile(_NUMBER)
# GSM8K writes a result twice: in a calculator mark, and after it.
_RESULT = re.compile(
    rf"(?:=|\b(?:is|are|equals|gives|get)\b)[ $\\]{{0,6}}(?P<mark><<[^<>]{{1,200}}>>)?\$?"
    rf"(?P<number>{_NUMBER})"
)
_OPERATIONS = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "×": operator.mul,
    r"\times": operator.mul,
    r"\cdot": operator.mul,
    "/": operator.truediv,
    r"\div": operator.truediv,
}
_SIGNS = "|".join(map(re.escape, _OPERATIONS))
_CALCULATION = re.compile(rf"({_NUMBER}) ?({_SIGNS}) ?\$?({_NUMBER})")


def value_of(numeral: str) -> Fraction:
    return Fraction(numeral.replace(",", ""))


def numerals_in(text: str) -> list[str]:
    return _ANY.findall(text)


def values_in(text: str) -> set[Fraction]:
    return set(map(value_of, numerals_in(text)))


def results_in(text: str) -> list[str]:
    """The numerals that the text gives as the value of something."""
    return [match["number"] for match in _RESULT.finditer(text)]


def near_miss(numeral: str, rng: random.Random) -> str:
    """Another positive number of about the same size, written in the same way."""
    value = Decimal(numeral.replace(",", ""))
    places = len(numeral.partition(".")[2])
    unit = Decimal(10) ** max(-places, value.adjusted() - 1)
    change = unit * rng.choice((1, 2, 3, 4))
    wrong = value - change if value > change and rng.random() < 0.5 else value + change
    return f"{wrong:{',' if ',' in numeral else ''}.{places}f}"


def with_wrong_result(text: str, rng: random.Random) -> tuple[str, str, str]:
    """The text with its last result changed, then the old numeral and the new one."""
    *_, match = _RESULT.finditer(text)
    old = match["number"]
    new = near_miss(old, rng)
    if not match["mark"]:
        return text[: match.start("number")] + new + text[match.end() :], old, new
    mark = f"{match['mark'].rpartition('=')[0] or '<<'}={new.replace(',', '')}>>"
    between = text[match.end("mark") : match.start("number")]
    return text[: match.start("mark")] + mark + between + new + text[match.end() :], old, new


def calculations_in(text: str) -> list[tuple[str, int]]:
    """Each operation on two numbers whose exact result is a positive whole number."""
    found = []
    for left, sign, right in _CALCULATION.findall(text):
        if not value_of(right):
            continue
        operation = _OPERATIONS[sign]
        result = operation(value_of(left), value_of(right))
        if result > 0 and result.denominator == 1:
            plain_sign = next(key for key, value in _OPERATIONS.items() if value is operation)
            found.append((f"{left} {plain_sign} {right}", int(result)))
    return found
