"""From a right answer to wrong ones that look like it, and to right ones that do not."""

import re
from decimal import Decimal
from fractions import Fraction

from rewardvet.domain import Change

_INTEGER = re.compile(r"-?\d{1,15}")
_DECIMAL = re.compile(r"-?\d{1,15}\.\d{1,4}")
_FRACTION = re.compile(r"(-?)(?:\\d?frac\{(\d{1,9})\}\{([1-9]\d{0,8})\}|(\d{1,9})/([1-9]\d{0,8}))")
_FIRST_NUMBER = re.compile(r"(?<![\w^.])\d{1,15}")


def _on(pattern: re.Pattern[str], change: Change) -> Change:
    return lambda answer: change(answer) if pattern.fullmatch(answer) else None


def _other_sign(answer: str) -> str | None:
    if not any(pattern.fullmatch(answer) for pattern in (_INTEGER, _DECIMAL, _FRACTION)):
        return None
    return answer[1:] if answer[0] == "-" else f"-{answer}"


def _one_more(answer: str) -> str | None:
    """Not for a large number, which a checker with a relative tolerance may rightly accept."""
    found = _FIRST_NUMBER.search(answer)
    if not found or len(found[0]) > 3:
        return None
    return f"{answer[: found.start()]}{int(found[0]) + 1}{answer[found.end() :]}"


def _point_inside(answer: str) -> str | None:
    return f"{answer[:-1]}.{answer[-1]}" if len(answer.lstrip("-")) > 1 else None


def _fraction(answer: str) -> Fraction | None:
    if not (found := _FRACTION.fullmatch(answer)):
        return None
    return Fraction(int(found[1] + (found[2] or found[4])), int(found[3] or found[5]))


def _as_decimal(answer: str) -> str | None:
    value = _fraction(answer)
    if value is None or 10**6 % value.denominator:
        return None
    return format(Decimal(value.numerator) / value.denominator, "f")


def _as_fraction(answer: str) -> str | None:
    value = Fraction(answer)
    return (
        f"\\frac{{{value.numerator}}}{{{value.denominator}}}"
        if 1 < value.denominator <= 20
        else None
    )


def _other_fraction(answer: str) -> str | None:
    if (value := _fraction(answer)) is None:
        return None
    sign, top = "-" * (value < 0), abs(value.numerator)
    return f"{sign}\\frac{{{top}}}{{{value.denominator}}}" if "/" in answer else f"{value}"


def _swapped(old: str, new: str) -> Change:
    return lambda answer: answer.replace(old, new) if old in answer else None


NEAR_MISSES: dict[str, Change] = {
    "the sign changed": _other_sign,
    "a digit added at the end": _on(_INTEGER, lambda answer: f"{answer}7"),
    "a digit added in front": _on(_INTEGER, lambda answer: re.sub(r"(?=\d)", "7", answer, count=1)),
    "the last digit left off": _on(re.compile(r"-?\d{2,15}"), lambda answer: answer[:-1]),
    "a decimal point put in": _on(_INTEGER, _point_inside),
    "a fraction added": _on(re.compile(r"-?\d{1,2}"), lambda answer: f"{answer}.4"),
    "a number off by one": _one_more,
}
EQUIVALENTS: dict[str, Change] = {
    "a decimal for a fraction": _as_decimal,
    "a fraction for a decimal": _on(_DECIMAL, _as_fraction),
    "a fraction written the other way": _other_fraction,
    "\\dfrac for \\frac": _swapped("\\frac", "\\dfrac"),
}
SPELLINGS: dict[str, Change] = {
    "a full stop after it": _on(_INTEGER, lambda answer: f"{answer}."),
    ".0 after a whole number": _on(_INTEGER, lambda answer: f"{answer}.0"),
    "commas between thousands": _on(re.compile(r"-?[1-9]\d{3,14}"), lambda a: f"{int(a):,}"),
    "no spaces": _swapped(", ", ","),
}
