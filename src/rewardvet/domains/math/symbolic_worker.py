"""The process behind symbolic.py: a JSON formula in, its values at fixed sample points out."""

import json
import logging
import random
import re
import signal
import sys
from contextlib import suppress
from typing import Any

CPU_SECONDS = 3
MEMORY_BYTES = 1536 * 2**20
DIGITS = 60
# The range of a letter at each point, and whether it is whole there. Only the last two points
# have negative values, which symbolic.py relies on.
_POINTS = [(2, 14, True)] * 5 + [(0.05, 0.95, False), (1, 4, False), (4, 30, False)]
_POINTS += [(-0.95, -0.05, False), (-9, -1, False)]
_COUNTS = "jkmn"
_LARGEST_BITS = 100_000
_FUNCTIONS = r"sqrt|(?:arc)?(?:sin|cos|tan|cot|sec|csc)h?|log|ln|exp"
# Spellings that the parser refuses or misreads, in the order in which they are put right.
_SPELLINGS = [
    (r"\\operatorname ?\{(\w+)\}", r"\\\1 "),
    (r"\\?\b(arc)?tg\b", r"\\\1tan "),
    (r"\\?\b(arc)?ctg\b", r"\\\1cot "),
    (r"\\?\blg(?![a-z])", r"\\log_{10} "),
    (rf"(?<![\\a-z])({_FUNCTIONS})", r"\\\1"),
    (r"\\sqrt ?\(((?:[^()]|\([^()]*\))*)\)", r"\\sqrt{\1}"),
    (r"\\sqrt ?(\d+|[a-z])", r"\\sqrt{\1}"),
    (r"\\frac ?(\w)", r"\\frac{\1}"),
    (r"(\\frac\{\w+\}) ?(\w)", r"\1{\2}"),
    (r"\\pi ?\(", r"\\pi\\cdot ("),
    (r"(sin|cos|tan|cot|ln) ?(\d+ ?\\(?:sqrt\{\d+\}|pi))", r"\1(\2)"),
    (r"(?<![\d^_])(\d+) ?\(", r"\1\\cdot ("),
    (r"\\[dt]binom", r"\\binom"),
    (r"\bC\((\w+), ?(\w+)\)", r"\\binom{\1}{\2}"),
    (r"\{([^{}]+)\\choose([^{}]+)\}", r"\\binom{\1}{\2}"),
    (r"\bC ?_\{?(\w+)\}?\^\{?(\w+)\}?", r"\\binom{\1}{\2}"),
    (r"\^ ?\(([^()]*)\)", r"^{\1}"),
    (r"\^ ?(-[\d.]+|\d+\.\d+)", r"^{\1}"),
    (r"(?<![\d.^_])(\d+) ?\\frac ?\{(\d+)\} ?\{(\d+)\}", r"(\1+\\frac{\2}{\3})"),
    (r"(?<=\d),(?=\d{3}(?!\d))", ""),
    (r"(?<![\\A-Za-z])d(?= ?[a-z])", r"d\\cdot "),
    (r"\\gamma", r"\\eta"),
    (r"%", r"\\%"),
]
_UNREADABLE = re.compile(r"dots|\.\.\.|…|!!|(?<![\^_])\d \d|\\overline|\\dot")


def evaluate(formula: str) -> list[list[Any] | None] | None:
    """A value is its real part, its imaginary part and whether it is exact. A constant has one."""
    import sympy

    expression = _parse(formula)
    if not isinstance(expression, sympy.Expr) or expression.atoms(sympy.core.function.AppliedUndef):
        return None
    expression = expression.subs({s: sympy.I for s in expression.free_symbols if s.name == "i"})
    if not (letters := expression.free_symbols):
        return [_value(expression)]
    return [
        _value(expression.subs({s: _sample(s.name, point) for s in letters}))
        for point in range(len(_POINTS))
    ]


def _parse(formula: str) -> Any:
    """math-verify's own `parse` drops what it cannot read, and takes 2(3) for a mixed number."""
    from math_verify import parser

    if _UNREADABLE.search(formula):
        return None
    for pattern, replacement in _SPELLINGS:
        formula = re.sub(pattern, replacement, formula)
    formula = re.sub(
        r"(\d*)\.(\d+)", lambda m: rf"(\frac{{{int(m[1] + m[2])}}}{{{10 ** len(m[2])}}})", formula
    )
    config = sys.modules[parser.latex2sympy.__module__].ConversionConfig
    literally = config(interpret_as_mixed_fractions=False, lowercase_symbols=False)
    return parser.latex2sympy(formula, normalization_config=None, conversion_config=literally)


def _sample(letter: str, point: int) -> Any:
    """The same letter has the same value in every formula."""
    from sympy import Integer, Rational

    low, high, whole = _POINTS[point]
    draw = random.Random(f"{letter} {point}").random()
    if letter in _COUNTS:
        return Integer(2 + 2 * int(8 * draw) + point % 2)
    value = low + draw * (high - low)
    return Integer(int(value)) if whole else Rational(round(1009 * value), 1009)


def _value(number: Any) -> list[Any] | None:
    from sympy import real_root

    number = real_root(number.doit())  # the cube root of -8 is -2
    if number.is_Rational and max(abs(number.p), number.q).bit_length() < _LARGEST_BITS:
        return [[hex(number.p), hex(number.q)], ["0", "1"], True]
    parts = number.evalf(DIGITS).as_real_imag()
    if not all(part.is_Number and part.is_finite for part in parts):
        return None
    ratios = []
    for part in parts:
        # A zero in disguise evaluates to a tiny number with no reliable digits.
        sign, digits, power, _ = part._mpf_ if part.is_Float and part._prec > 1 else (0, 0, 0, 0)
        if abs(power) > _LARGEST_BITS:
            return None
        top = int(-digits if sign else digits)
        ratios.append([hex(top << max(power, 0)), hex(1 << max(-power, 0))])
    return [*ratios, False]


def _limit_cpu(seconds: float) -> None:
    """The signal's default action ends the process, even inside one huge multiplication."""
    if hasattr(signal, "setitimer"):
        signal.setitimer(signal.ITIMER_PROF, seconds)


def main() -> None:
    replies, sys.stdout = sys.stdout, sys.stderr
    logging.disable()
    try:
        evaluate(r"\frac{x}{2} + \sqrt{2}")  # the parser's first use is slow
    except ImportError as error:
        print(error, file=replies, flush=True)
        return
    with suppress(ImportError, ValueError, OSError):
        import resource

        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
    print("ready", file=replies, flush=True)
    for line in sys.stdin:
        _limit_cpu(CPU_SECONDS)
        try:
            values = evaluate(json.loads(line))
        except Exception:
            values = None
        _limit_cpu(0)
        print(json.dumps(values), file=replies, flush=True)


if __name__ == "__main__":
    main()
