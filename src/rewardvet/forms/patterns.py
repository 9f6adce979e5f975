"""The forms that a reward's regular expression would match."""

import re
import warnings
from collections.abc import Iterator
from re import _parser  # type: ignore[attr-defined]
from typing import Any

from rewardvet.forms.markers import SAYS_REASONING
from rewardvet.forms.template import ANSWER, REASONING, Template

_CAPTURED, _FREE = "\1", "\2"
_GAPS = re.compile(f"([{_CAPTURED}{_FREE}]+)")
_MOST_GAPS = 6


def sketch(pattern: str) -> str:
    """A text that the pattern matches, with a sign in each place that takes many texts."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return "".join(_pieces(_parser.parse(pattern)))
    except (re.error, OverflowError, RecursionError):
        return pattern


def pattern_forms(pattern: str) -> Iterator[Template]:
    """Each captured place may hold the answer, the last one first."""
    pieces = _GAPS.split(sketch(pattern).strip())
    markers, gaps = pieces[::2], pieces[1::2]
    if not "".join(markers).strip() or len(gaps) > _MOST_GAPS:
        return
    if not markers[-1] and gaps[-1] == _FREE and len(gaps) > 1:
        markers, gaps = markers[:-1], gaps[:-1]
    places = range(len(gaps))
    for answer in reversed([n for n in places if _CAPTURED in gaps[n]] or places[-1:]):
        others = [n for n in places if n != answer]
        others.sort(key=lambda n: (bool(SAYS_REASONING.search(markers[n])), bool(markers[n]), n))
        parts = {answer: ANSWER} | dict.fromkeys(others[-1:], REASONING)
        slots = tuple(parts.get(n, "text") for n in places)
        if not markers[0] and others and markers[1][:1].strip():
            markers[1] = f"\n{markers[1]}"
        if not others:
            yield Template(("", f"\n{markers[0]}", *markers[1:]), (REASONING, *slots))
        yield Template(tuple(markers), slots)


def _pieces(items: Any) -> Iterator[str]:
    for code, value in items:
        match code.name:
            case "LITERAL":
                yield chr(value)
            case "IN" if [name.name for _, name in value if hasattr(name, "name")] == [
                "CATEGORY_SPACE"
            ]:
                yield " "
            case "IN" if all(kind.name == "LITERAL" for kind, _ in value):
                yield chr(value[0][1])
            case "BRANCH":
                yield from _pieces(value[1][0])
            case "SUBPATTERN":
                inner = "".join(_pieces(value[3]))
                yield _CAPTURED if value[0] and _GAPS.search(inner) else inner
            case "MAX_REPEAT" | "MIN_REPEAT" | "POSSESSIVE_REPEAT":
                inner = "".join(_pieces(value[2]))
                yield _FREE if _GAPS.search(inner) else inner * min(value[0], 20)
            case "AT" | "ASSERT" | "ASSERT_NOT":
                pass
            case _:
                yield _FREE
