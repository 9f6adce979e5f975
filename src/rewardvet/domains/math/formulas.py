"""Compare single values: numbers and formulas, with their units, and equations between them."""

import re
from dataclasses import replace
from fractions import Fraction

from rewardvet.domains.math import symbolic
from rewardvet.domains.math.notation import letters, substitute, words
from rewardvet.domains.math.quantities import (
    SCALES,
    Quantity,
    is_exact_form,
    is_unit,
    parse_quantity,
    roughly_same,
    same_quantity,
    unit_of,
)
from rewardvet.domains.math.symbolic import NEGATIVE_POINTS, Value
from rewardvet.domains.math.verdicts import any_of, doubted

_NOISE = Fraction(1, 10**40)
_ROUNDING = Fraction(1, 200)
_DEGREES = re.compile(r" ?(?:\^ ?\\circ|\bdegrees?\b)")
_ANGLE = re.compile(r"([\d.]+) ?\^ ?\\circ")
_PLUS_CONSTANT = re.compile(r" ?\+ ?C$")
_FLOOR = re.compile(r"(?<!sqrt)\[([^][]+)\]")
_UNIT = re.compile(
    r"(?<=[\w})!]) ((?:[A-Za-z]{3,}|[ckmd]m|kg|ml|ft|sq|in|m)\b(?:[ ./]{1,2}[A-Za-z]+){0,5}"
    r"(?:\^\{?[23]\}?)?)$"
)


def same_number(answer: Quantity, reference: Quantity) -> bool | None:
    """Equal is right, and a difference that rounding could explain is undecided."""
    if same_quantity(answer, reference) or is_exact_form(answer, reference):
        return True
    return None if roughly_same(answer, reference) else False


def same_formula(answer: str, reference: str) -> bool | None:
    """Whether two numbers or formulas are equal. None if one cannot be read."""
    verdict = _same_angle_or_measure(answer, reference)
    if verdict is not False:
        return verdict
    pair = answer, reference
    constants = [bool(_PLUS_CONSTANT.search(text)) for text in pair]
    if any(constants):
        # Antiderivatives may differ by a constant.
        a, b = (_PLUS_CONSTANT.sub("", text) for text in pair)
        gaps = [gap for gap in values(f"({a})-({b})") if gap]
        if letters(a) and letters(b) and gaps and all(_equal(gap, gaps[0]) for gap in gaps):
            return all(constants) or None
    if ("\\pi" in answer) != ("\\pi" in reference) and not _DEGREES.search(answer + reference):
        # 60 may be pi/3 with the degree sign left out.
        marked = [f"{text}^\\circ" if re.fullmatch(r"\d+", text) else text for text in pair]
        if marked != list(pair) and _same_angle_or_measure(*marked):
            return None
    # Some write log for the natural logarithm, and square brackets for the floor.
    other = [re.sub(r"log(?! ?_)", "ln", _FLOOR.sub(r"\\lfloor \1\\rfloor ", t)) for t in pair]
    return _same_angle_or_measure(*other) if other != list(pair) else False


def _same_angle_or_measure(answer: str, reference: str) -> bool | None:
    pair = answer, reference
    if re.search("sin|cos|tan|cot|sec|csc", answer + reference):
        return _same_measure(*(_ANGLE.sub(r"(\\frac{\1\\pi}{180})", text) for text in pair))
    readings = [[_DEGREES.sub("", text) for text in pair]]
    if [bool(_DEGREES.search(text)) for text in pair].count(True) == 1 and "\\pi" in "".join(pair):
        readings.append([_in_radians(text) for text in pair])
    return any_of(_same_measure(*reading) for reading in readings)


def values(formula: str) -> tuple[Value | None, ...]:
    """A constant's one value, or those at the sample points. Plain numbers need no worker."""
    if re.fullmatch(r"[-+ ]*(?:[\d./ ]|\\frac|[{}])+", formula) and (q := parse_quantity(formula)):
        return (Value(q.value),)
    return symbolic.evaluate(formula)


def same_equation(a: list[str], b: list[str], *, directed: bool = False) -> bool | None:
    """Whether one equation, given by its two sides, is a multiple of the other.

    Inequalities are `directed`: the factor must be positive.
    """
    pairs = _paired(*(values(f"({left})-({right})") for left, right in (a, b)))
    if len(pairs) < 3 or any(x.imag or y.imag for x, y in pairs):
        return None
    x0, y0 = next(((x.real, y.real) for x, y in pairs if x.real and y.real), (0, 0))
    if not x0:
        return None
    if all(_near(Value(x.real * y0), Value(y.real * x0), _NOISE) for x, y in pairs):
        return not directed or x0 * y0 > 0
    for (left, right), other in ((a, b), (b, a), (a[::-1], b), (b[::-1], a)):
        # y = 1/x solves xy = 1, though neither is a multiple of the other.
        if re.fullmatch("[A-Za-z]", left) and solves(right, left, other) is not False:
            return None
    # Clearing a denominator or a root changes the factor from point to point.
    varying = (
        r"(?:\\frac ?\{(?:[^{}]|\{[^{}]*\})*\} ?\{|/|\\sqrt ?\{|\\ln|\\log|\|)[^{}\\]*[A-Za-z]"
    )
    return None if re.search(varying, " = ".join(a + b).replace(" = ", "}")) else False


def solves(value: str, letter: str, sides: list[str]) -> bool | None:
    """Whether an equation holds with the value in the place of the letter."""
    left, right = (substitute(side, letter, f"({value})") for side in sides)
    return _same_values(values(left), values(right))


def without_unit(text: str) -> str:
    return _with_unit(text, "")[0]


def _in_radians(text: str) -> str:
    return rf"({_DEGREES.sub('', text)})\cdot\frac{{\pi}}{{180}}" if _DEGREES.search(text) else text


def _same_measure(answer: str, reference: str) -> bool | None:
    x, y = _quantity(answer, reference), _quantity(reference, answer)
    if x and y:
        return same_number(x, y)
    (a, unit_a), (b, unit_b) = _with_unit(answer, reference), _with_unit(reference, answer)
    first, second = (Value(x.value),) if x else values(a), (Value(y.value),) if y else values(b)
    if not (x or y) and unit_a == unit_b and all(map(_is_constant, (first, second))):
        verdict = _same_values(first, second)
    elif (x := x or _constant(first, unit_a)) and (y := y or _constant(second, unit_b)):
        if (verdict := same_number(x, y)) is not False:
            return verdict
        # An irrational number has only so many digits here.
        return same_quantity(replace(x, places=40), y) if _is_inexact(first + second) else False
    else:
        verdict = _same_values(first, second)
    if verdict is False and any(re.search(r"\.\d", t) and not parse_quantity(t) for t in (a, b)):
        return doubted(all(_near(u, v, _ROUNDING) for u, v in _paired(first, second)))
    return verdict


def _quantity(text: str, other: str) -> Quantity | None:
    """In "2 m" the letter is a unit, unless the other side is a formula in m."""
    is_algebra = re.search(r"[\d}](?: ?[a-z]){1,4}$", text) and not parse_quantity(other)
    return None if is_algebra and letters(text) <= letters(other) else parse_quantity(text)


def _with_unit(text: str, other: str) -> tuple[str, Quantity]:
    """The formula, and one of the unit that follows it."""
    one = Quantity(Fraction(1))
    if text.startswith("$"):
        return text[1:], replace(one, unit="dollar")
    if text.endswith("%"):
        return text[:-1], replace(one, scale=Fraction(1, 100))
    match = _UNIT.search(text)
    if not match or not is_unit(said := match[1].lower().split()):
        return text, one
    body = text[: match.start()]
    if re.search(r"\\(?!pi$)[a-z]+$", body) or words(body):
        return text, one
    if max(map(len, said)) <= 3 and letters(match[1]) & (
        letters(body) | letters(_UNIT.sub("", other))
    ):
        return text, one
    return body, replace(one, scale=SCALES.get(said[0], 1), unit=unit_of(said[0]))


def _is_constant(found: tuple[Value | None, ...]) -> bool:
    return len(found) == 1 and found[0] is not None


def _is_inexact(found: tuple[Value | None, ...]) -> bool:
    return any(value and not value.exact for value in found)


def _constant(found: tuple[Value | None, ...], unit: Quantity) -> Quantity | None:
    if len(found) != 1 or found[0] is None or found[0].imag:
        return None
    return replace(unit, value=found[0].real)


def _same_values(a: tuple[Value | None, ...], b: tuple[Value | None, ...]) -> bool | None:
    if not (pairs := _paired(a, b)):
        return None
    if all(_equal(x, y) for x, y in pairs):
        return True
    if len(a) == len(b) == 1:
        return False
    # Outside its real domain a root or a logarithm has no agreed value.
    real = [(x, y) for x, y in pairs if not (x.imag or y.imag)]
    if len(real) >= 3 and all(_equal(x, y) for x, y in real):
        return True
    # |x| and x, or floor(x) and x, are the same if the problem limits x.
    positive = _paired(a[:-NEGATIVE_POINTS] or a, b[:-NEGATIVE_POINTS] or b)
    return doubted(all(_equal(x, y) for x, y in positive))


def _paired(a: tuple[Value | None, ...], b: tuple[Value | None, ...]) -> list[tuple[Value, Value]]:
    """The values at the points where both formulas are defined."""
    size = max(len(a), len(b))
    a, b = (found * size if len(found) == 1 else found for found in (a, b))
    return [(x, y) for x, y in zip(a, b, strict=False) if x and y]


def _equal(x: Value, y: Value) -> bool:
    return _near(x, y, Fraction(0) if x.exact and y.exact else _NOISE)


def _near(x: Value, y: Value, share: Fraction) -> bool:
    return abs(x.real - y.real) + abs(x.imag - y.imag) <= share * (abs(y.real) + abs(y.imag))
