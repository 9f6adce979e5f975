"""The process behind symbolic.py: a JSON pair of formulas in, true, false or null out."""

import json
import logging
import re
import signal
import sys
from contextlib import suppress
from typing import Any

CPU_SECONDS = 3
MEMORY_BYTES = 1536 * 2**20


def compare(answer: str, reference: str) -> bool | None:
    from math_verify import verify

    given, gold = _parse(answer), _parse(reference)
    if given is None or gold is None:
        return None
    if _differ_in_ratio(given, gold):
        return False
    return bool(verify(gold, given, timeout_seconds=None, raise_on_error=True))


def _parse(formula: str) -> Any:
    from math_verify import LatexExtractionConfig, parse

    formula = re.sub(r"(?<![\\a-z])sqrt\(([^()]*)\)", r"\\sqrt{\1}", formula)
    formula = re.sub(r"√\(?(\w+)\)?", r"\\sqrt{\1}", formula)
    formula = re.sub(r"(?<![\\a-z])pi\b|π", r"\\pi ", formula)
    found = parse(
        f"\\boxed{{{formula}}}",
        [LatexExtractionConfig(boxed_match_priority=0)],
        fallback_mode="no_fallback",
        extraction_mode="first_match",
        parsing_timeout=None,
    )
    return found[0] if found else None


def _differ_in_ratio(a: Any, b: Any) -> bool:
    """math-verify's tolerance is absolute, so to it all tiny numbers are equal."""
    from sympy import UnevaluatedExpr

    if not all(getattr(x, "is_number", False) and not x.has(UnevaluatedExpr) for x in (a, b)):
        return False
    with suppress(TypeError):
        x, y = a.evalf(30, chop=False), b.evalf(30, chop=False)
        # A zero in disguise evaluates to a tiny number with no reliable digits.
        if all(value == 0 or abs(value).is_comparable for value in (x, y)):
            return bool(abs(x - y) > 1e-4 * max(abs(x), abs(y)))
    return False


def _limit_cpu(seconds: float) -> None:
    """The signal's default action ends the process, even inside one huge multiplication."""
    if hasattr(signal, "setitimer"):
        signal.setitimer(signal.ITIMER_PROF, seconds)


def main() -> None:
    replies, sys.stdout = sys.stdout, sys.stderr
    logging.disable()
    try:
        compare(r"\frac{x}{2}", r"\sqrt{2}")  # the parser's first use is slow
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
            verdict = compare(*json.loads(line))
        except Exception:
            verdict = None
        _limit_cpu(0)
        print(json.dumps(verdict), file=replies, flush=True)


if __name__ == "__main__":
    main()
