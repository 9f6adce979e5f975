"""Expressions of numbers and + - * /, as in puzzles that ask to reach a target."""

import ast
import operator
import re
from collections.abc import Mapping
from fractions import Fraction
from functools import lru_cache
from itertools import permutations
from typing import Any

_OPERATIONS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
_SIGNS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/"}
_EXPRESSION = re.compile(r"[ (]*\d+[ )]*(?:[-+*/][ (]*\d+[ )]*){1,30}")
_MOST_NUMBERS = 5


def is_expression(text: str) -> bool:
    return bool(_EXPRESSION.fullmatch(text.strip()))


def same_result(answer: str, right: str) -> bool | None:
    """Right if it reaches the same value from the same numbers. From others, it depends."""
    values = _value(answer), _value(right)
    if values[0] is None or values[0] != values[1]:
        return None if values[1] is None else False
    return sorted(re.findall(r"\d+", answer)) == sorted(re.findall(r"\d+", right)) or None


def in_python(right: str) -> str | None:
    """Python that reaches an expression's value and names its numbers, without using them."""
    value = _value(right) if is_expression(right) else None
    if value is None or value.denominator != 1 or not 0 <= value <= 2000:
        return None
    numbers = "+".join(sorted(re.findall(r"\d+", right)))
    return f"({numbers})*len('')+len('{'a' * int(value)}')"


def puzzle_of(reference: Any) -> tuple[int, tuple[int, ...]] | None:
    """The target and the numbers of a reference that gives those in place of an answer."""
    if not isinstance(reference, Mapping) or type(reference.get("target")) is not int:
        return None
    numbers = reference.get("numbers", reference.get("nums"))
    return None if numbers is None else (reference["target"], tuple(map(int, numbers)))


@lru_cache(maxsize=4096)
def solve(target: int, numbers: tuple[int, ...]) -> str | None:
    """An expression that uses each number once, with whole numbers all the way."""

    def search(terms: list[tuple[int, str]]) -> str | None:
        if len(terms) == 1:
            return terms[0][1][1:-1] if terms[0][0] == target else None
        for i, j in permutations(range(len(terms)), 2):
            (a, left), (b, right) = terms[i], terms[j]
            rest = [term for place, term in enumerate(terms) if place not in (i, j)]
            for sign in ("+*" if i < j else "") + "-" * (a >= b) + "/" * (b > 0 and a % b == 0):
                term = int(_OPERATIONS[sign](a, b)), f"({left} {sign} {right})"
                if found := search([*rest, term]):
                    return found
        return None

    return search([(n, str(n)) for n in numbers]) if 1 < len(numbers) <= _MOST_NUMBERS else None


def _value(text: str) -> Fraction | None:
    def of(node: Any) -> Fraction:
        if isinstance(node, ast.BinOp):
            return _OPERATIONS[_SIGNS[type(node.op)]](of(node.left), of(node.right))
        return Fraction(node.value)

    try:
        return of(ast.parse(text.strip(), mode="eval").body)
    except (SyntaxError, ValueError, ZeroDivisionError, AttributeError):
        return None
