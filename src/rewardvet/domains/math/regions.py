"""Sets of real numbers, written as intervals, inequalities or unions, compared by their members."""

import math
import re
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise

from rewardvet.domains.math.formulas import values
from rewardvet.domains.math.notation import (
    components,
    inside,
    is_variable,
    letters,
    members,
    relation,
    split,
    words,
)
from rewardvet.domains.math.verdicts import doubted

_TOP, _BOTTOM = r"\infty", r"-\infty"
_SIGNS = re.compile(r"[<>]|\\(?:ne|in|cup|infty|setminus)(?![a-z])|\\mathbb\{R\}|(?i:real numbers)")
_REALS = re.compile(r"\\mathbb\{R\}|R|(?i:(?:all|any|every) reals?(?: numbers?)?(?: [a-z])?)")
_MOST_PIECES = 20
_DIGITS = 40


@dataclass(frozen=True, slots=True)
class _Interval:
    low: str
    high: str
    has_low: bool = False
    has_high: bool = False


# A region is a union of intersections of intervals.
_Region = list[list[_Interval]]
_Ends = dict[str, Fraction | float]


def looks_like_region(text: str) -> bool:
    """Whether the text has a sign that a number, a list or a tuple would lack."""
    half_open = components(text) and text[0] + text[-1] in ("(]", "[)")
    return bool(half_open or _SIGNS.search(text))


def is_region(text: str) -> bool:
    return _read(text, set()) is not None


def same_region(a: str, b: str) -> bool | None:
    """Whether two sets have the same members. None if either is not such a set."""
    variables: set[str] = set()
    first, second = _read(a, variables), _read(b, variables)
    if first is None or second is None:
        return None
    ends = {end for piece in first + second for part in piece for end in (part.low, part.high)}
    found = {end: values(end) for end in ends if not _infinite(end)}
    if not all(found.values()):
        return None
    samples: list[_Ends] = []
    for point in range(max(map(len, found.values()), default=1)):
        at = {end: each[point % len(each)] for end, each in found.items()}
        real = {end: round(v.real, _DIGITS) for end, v in at.items() if v and not v.imag}
        if len(real) == len(at):
            samples.append({end: _infinite(end) for end in ends} | real)
    # Bounds in letters can cross at every sample, and two empty sets show nothing.
    if not samples or (len(samples) > 1 and not any(any(_members(second, s)) for s in samples)):
        return None
    if all(_members(first, places) == _members(second, places) for places in samples):
        return None if len(variables) > 1 else True
    if _only_integers_count(first, second, variables, samples[0]):
        return None
    decimals = [len(digits) for digits in re.findall(r"\.(\d+)", a + " " + b)]
    if max(decimals, default=0) < 2:
        return False
    digits = max(2, min(decimals))
    rounded: _Ends = {
        end: round(x, digits) if isinstance(x, Fraction) else x for end, x in samples[0].items()
    }
    return doubted(_members(first, rounded) == _members(second, rounded))


def _only_integers_count(a: _Region, b: _Region, variables: set[str], places: _Ends) -> bool:
    """Whether the two are alike as "n > 2" and "n >= 3" are, or "1, 2, 3" and "0 < x < 4"."""
    listed = [len(r) > 1 and all(p.low == p.high for piece in r for p in piece) for r in (a, b)]
    if variables != {"n"} and listed.count(True) != 1:
        return False
    ends = [x for x in places.values() if isinstance(x, Fraction)]
    probes = [Fraction(math.floor(x) + step) for x in ends for step in (-1, 0, 1)]
    held = [[_holds(region, x, places) for x in probes] for region in (a, b)]
    return held[0] == held[1] and any(held[0])


def _read(text: str, variables: set[str]) -> _Region | None:
    text = text.strip()
    if _REALS.fullmatch(text):
        return [[_Interval(_BOTTOM, _TOP)]]
    if text == r"\emptyset":
        return []
    if (inner := inside(text, r"\{", r"\}")) is not None:
        head, *rest = re.split(r"\||:", inner, maxsplit=1)
        if rest and is_variable(relation(head)[0][0]):
            return _read(rest[0], variables)
        return _union([[[_Interval(x, x, True, True)]] for x in members(inner)])
    if len(parts := split(text, r",? or |\\cup(?![a-z])")[::2]) > 1:
        return _union([_read(part, variables) for part in parts])
    if len(parts := split(text, r",? and |[,;]|\\cap(?![a-z])")[::2]) > 1:
        found = [_read(part, variables) for part in parts]
        # Conditions narrow each other, but a list of intervals or of values adds up.
        narrows = "\\cap" in text or all(set(relation(p)[1]) - {"="} for p in parts)
        narrows = narrows and bool(re.search(r" and |\\cap|\\ne\b|\\mathbb|\\in ?R", text))
        return _intersection(found) if narrows else _union(found)
    sides, signs = relation(text)
    if signs:
        return _read_relation(sides, signs, variables)
    if len(parts := split(text, r"\\setminus|\\backslash|-(?= ?\\\{)| except ")[::2]) == 2:
        holes = [_without(x) for x in members(parts[1])]
        return _intersection([_read(parts[0], variables), *holes])
    if (ends := components(text)) is not None:
        return (
            [[_Interval(ends[0], ends[1], text[0] == "[", text[-1] == "]")]]
            if len(ends) == 2
            else None
        )
    if inner := inside(text, "(", ")"):
        return _read(inner, variables)
    return None if words(text) or not text else [[_Interval(text, text, True, True)]]


def _read_relation(sides: list[str], signs: list[str], variables: set[str]) -> _Region | None:
    if signs == [r"\in"] or (signs == ["="] and looks_like_region(sides[1])):
        return _read(sides[1], variables)
    if len(sides) == 2 and (inner := inside(sides[0], "|", "|")) and is_variable(inner):
        sign, bound = signs[0], sides[1]
        if sign[0] == "<":
            return _read(f"-({bound}) {sign} {inner} {sign} {bound}", variables)
        return _read(f"{inner} {sign} {bound} or -({bound}) {sign} {inner}", variables)
    unknowns = [side for side in sides if is_variable(side) and side != "e"]
    if len(sides) == 3 and len(letters(sides[1])) > 1 and not letters(f"{sides[0]} {sides[2]}"):
        unknowns = [sides[1]]  # the range of f(x) or of a + b
    variable = sides[1] if len(sides) == 3 else "x" if "x" in unknowns else "".join(unknowns)
    if len(sides) > 3 or variable not in unknowns or not all(sides):
        return None
    if signs[0].startswith(">"):
        sides, signs = sides[::-1], [s.translate(str.maketrans("<>", "><")) for s in signs[::-1]]
    place = sides.index(variable)
    variables.add(sides[place])
    other = sides[1 - place]
    if signs == ["="]:
        return [[_Interval(other, other, True, True)]]
    if signs == [r"\ne"]:
        return _intersection([_without(x) for x in _both_signs(other)])
    if not set(signs) <= {"<", "<="}:
        return None
    closed = [sign == "<=" for sign in signs]
    if len(sides) == 3:
        return [[_Interval(sides[0], sides[2], *closed)]]
    if place:
        return [[_Interval(other, _TOP, has_low=closed[0])]]
    return [[_Interval(_BOTTOM, other, has_high=closed[0])]]


def _both_signs(value: str) -> set[str]:
    return {value.replace("\\pm", sign) for sign in "+-"}


def _without(point: str) -> _Region:
    return [[_Interval(_BOTTOM, point)], [_Interval(point, _TOP)]]


def _union(regions: list[_Region | None]) -> _Region | None:
    pieces = [piece for region in regions for piece in region or ()]
    return None if None in regions or len(pieces) > _MOST_PIECES else pieces


def _intersection(regions: list[_Region | None]) -> _Region | None:
    result: _Region = [[]]
    for region in regions:
        if region is None or len(result) > _MOST_PIECES:
            return None
        result = [left + right for left in result for right in region]
    return result


def _infinite(end: str) -> float:
    """The end's value if it is infinite, and otherwise 0."""
    return {_TOP: math.inf, _BOTTOM: -math.inf}.get(end.replace(" ", "").lstrip("+"), 0)


def _members(region: _Region, places: _Ends) -> list[bool]:
    """Membership can change only at an end, so the ends and one point in each gap settle it."""
    ends = sorted({Fraction(0), *(x for x in places.values() if isinstance(x, Fraction))})
    probes = [ends[0] - 1, *ends, *((x + y) / 2 for x, y in pairwise(ends)), ends[-1] + 1]
    return [_holds(region, x, places) for x in probes]


def _holds(region: _Region, x: Fraction, places: _Ends) -> bool:
    def within(part: _Interval) -> bool:
        low, high = places[part.low], places[part.high]
        return (low < x or (part.has_low and low == x)) and (
            x < high or (part.has_high and high == x)
        )

    return any(all(map(within, piece)) for piece in region)
