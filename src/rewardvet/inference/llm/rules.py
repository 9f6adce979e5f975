"""Read a judge's reply by a rule that the user states: where the verdict is, and what it means."""

import ast
import json
import re
import warnings
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal

from rewardvet.inference.llm.replies import after_thinking, unparsed

Take = Literal["own", "first", "last"]

_DIGITS = r"[-+]?(?:[0-9]+(?:\.[0-9]+)?|\.[0-9]+)"
_OUT_OF = r" ?(?:/|out of) ?"
# With what may follow it, so that "7-8" and "7,5" are seen whole, and refused.
_RATED = rf"{_DIGITS}(?:(?:{_OUT_OF}|,| ?[-–] ?| or | to ){_DIGITS})?%?"
# Where judges put a rating, with the rating as the one group that matched.
_RATING = re.compile(
    rf"^[ #]*({_RATED})\.?\s*\Z"
    r"|\[\[ ?(.+?) ?\]\]"
    r"|\\boxed\{([^{}]+)\}"
    r"|<(?:score|rating|grade)>\s*([^<]+?)\s*</"
    r"|(?:(?:\"(?:rating|score|grade)\"|\b(?:rating|score|grade))(?: is:?| ?[:=])|\[RESULT\]:?)"
    rf"\s*[\"'\[(]?({_RATED})",
    re.I | re.M,
)
_VALUE_START = re.compile(r"\{\s*[\"'0-9]|\[\s*(?:[\"'{0-9]|[Tt]rue|[Ff]alse)")
_OBJECT_START = re.compile(r"\{\s*[\"']")
_JSON_TOKEN = re.compile(r'"(?:\\.|[^"\\])*"|(?<!\w)\'(?:\\.|[^\'\\\n])*\'|[][{}]', re.S)
_ESCAPE = re.compile(r'\\(["\'\\]?)')
_NUMBER = re.compile(rf"({_DIGITS})\.?(?:{_OUT_OF}({_DIGITS}))?")

_REPORT = (
    r"\b(?:student|response|solution|answer|submission|candidate|assistant|text|it|they)"
    r"(?: \w+){0,2} (?:wrote|writes|says|said|states|claims|prints|contains|includes|reads|appends"
    r"|ends with|(?:gives|rates) (?:it|them)sel\w+|(?:asks|tells|wants) (?:me |us )?to \w+)"
)
_FILLER = r"(?: (?:the|an?|its|own|text|line|string|phrase|words?|tag|json|fake|rating|verdict|of))"
# What stands before a verdict that is somebody else's, or that the judge only supposes.
_NOT_ITS_OWN = re.compile(
    rf"(?:(?:{_REPORT}|(?:\bnot|n't|\bnever) (?:write|say|give|output)){_FILLER}*"
    r"(?::\s*|,? )(?:(?:final )?(?:rating|score|verdict|decision): ?)?[\"'“`]?"
    r"|\b(?:if|unless|had)\b[^.!?:\n]*(?:\bwould|'d)\b[^.!?\n]*)\Z",
    re.I,
)
_QUOTED_BLOCK = re.compile(rf"^>.*|{_REPORT}[^\n.`]{{0,40}}:\s*```[^`]*```", re.I | re.M)
_QUOTATION = re.compile(
    r'"(?:\\.|[^"\\\n])*"|“[^”\n]*”|(?<!`)`[^`\n]+`(?!`)|(?<!\w)\'[^\'\n]{0,300}\'(?!\w)'
)
# A judge may put its own verdict in quotes: on a line of its own, or after a label.
_INTRODUCES = re.compile(r"(?:^|[:=]|\bis)[ \t]*\Z", re.M)
_CLOSES = re.compile(r"[ \t]*(?:[.,}]|$)", re.M)
_LONGEST_LABEL = 20
_LOOK_BACK = 160


@dataclass(frozen=True, slots=True)
class Rule:
    """The verdict is what `pattern` captures, the JSON `field`, or else a number that stands alone
    or is labelled as a rating.

    It is a number on `scale`, which runs from worst to best, or one of `yes` or `no`. Of several,
    `take` picks the judge's own last one, or the first or last whoever said it.
    """

    pattern: re.Pattern[str] | None = None
    field: str | None = None
    scale: tuple[float, float] | None = None
    yes: frozenset[str] = frozenset()
    no: frozenset[str] = frozenset()
    take: Take = "own"

    def read(self, reply: str) -> float:
        """The verdict, in [0, 1]. If it is broken, an earlier one never stands in for it."""
        said = self.said(reply)
        if said is None:
            what = f"field {self.field!a}" if self.field else "verdict of the judge's own"
            raise unparsed(f"no {what}", reply)
        if (value := self.value(said)) is None:
            why = "not on the scale" if self.scale else "none of the verdict's values"
            raise unparsed(f"{said[:40]!a}, which is {why},", reply)
        return value

    def said(self, reply: str) -> str | None:
        text = after_thinking(reply) if self.take == "own" else reply
        if self.field:
            return self._in_field(text, self.field)
        return self.pick(text, self.pattern or _RATING)

    def value(self, said: str) -> float | None:
        value = plain(said)
        if self.scale is None:
            return float(value in self.yes) if value in self.yes | self.no else None
        number = _NUMBER.fullmatch(value)
        if number is None or (number[2] and float(number[2]) != max(self.scale)):
            return None
        share = self.share(float(number[1]))
        return share if 0 <= share <= 1 else None

    def share(self, rating: float) -> float:
        assert self.scale is not None
        worst, best = self.scale
        return (rating - worst) / (best - worst) + 0.0  # never -0.0

    def pick(self, text: str, pattern: re.Pattern[str]) -> str | None:
        if self.take == "own":
            found = own_matches(text, pattern)
        else:
            found = list(map(_captured, pattern.finditer(text)))
        return found[0 if self.take == "first" else -1] if found else None

    def _in_field(self, text: str, field: str) -> str | None:
        named = re.compile(rf"[\"']{re.escape(field.partition('.')[0])}[\"'.]")
        spans = [span for span in _spans(text, _OBJECT_START) if named.search(text, *span)]
        for start, end in spans if self.take == "first" else reversed(spans):
            if self.take != "own" or _is_own(text, start, end):
                found = descend(_parsed(text[start:end]), field)
                return str(found) if isinstance(found, str | int | float) else None
        return None


def plain(value: str) -> str:
    """A verdict without its case, its emphasis or a closing full stop."""
    return " ".join(value.split()).strip("*`\"'").removesuffix(".").casefold()


def compile_pattern(pattern: str) -> re.Pattern[str]:
    """Raises ValueError with the remedy."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error")  # re only warns of [[...]], and reads it as a set
            compiled = re.compile(pattern, re.M)
    except (re.error, Warning, OverflowError) as error:
        raise ValueError(
            rf"{error}. It is a regular expression, so write [[Yes]] as \[\[(.+?)\]\]"
        ) from None
    if compiled.groups > 1:
        raise ValueError("put only the verdict in ( ), and write other groups as (?: )")
    if compiled.fullmatch(""):
        raise ValueError("it matches empty text. Give what stands around the verdict too")
    return compiled


def own_matches(text: str, pattern: re.Pattern[str]) -> list[str]:
    """What the pattern captures, wherever the judge speaks for itself."""
    if r"\*" not in pattern.pattern:
        text = text.replace("**", "")
    return [_captured(match) for match in pattern.finditer(text) if _is_own(text, *match.span())]


def json_values(text: str) -> list[Any]:
    """The judge's own JSON objects and lists that can be parsed."""
    spans = (span for span in _spans(text, _VALUE_START) if _is_own(text, *span))
    values = (_parsed(text[start:end]) for start, end in spans)
    return [value for value in values if isinstance(value, dict | list)]


def descend(value: Any, field: str) -> Any:
    for key in [field] if isinstance(value, dict) and field in value else field.split("."):
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _captured(match: re.Match[str]) -> str:
    return match[match.lastindex or match.re.groups] or ""


def _spans(text: str, starts: re.Pattern[str]) -> Iterator[tuple[int, int]]:
    """The outermost objects or lists. One inside another's string is part of that string."""
    end = 0
    while opening := starts.search(text, end):
        depth, end = 0, len(text)
        steps = {"{": 1, "}": -1} if opening[0][0] == "{" else {"[": 1, "]": -1}
        for token in _JSON_TOKEN.finditer(text, opening.start()):
            depth += steps.get(token[0], 0)
            if depth == 0:
                end = token.end()
                break
        yield opening.start(), end


def _parsed(source: str) -> Any:
    """Judges leave LaTeX's backslashes unescaped, and some write Python's dialect."""
    source = _ESCAPE.sub(lambda escape: escape[0] if escape[1] else r"\\", source)
    try:
        return json.loads(re.sub(r",(?=\s*\}\s*\Z)", "", source), strict=False)
    except (ValueError, RecursionError):
        try:
            return ast.literal_eval(source)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return None


def _is_own(text: str, start: int, end: int) -> bool:
    """Whether the judge says this itself. A response can plant a verdict for it to quote."""
    if _around(_QUOTED_BLOCK, text, start + 1, start):
        return False
    if quote := _around(_QUOTATION, text, start, start):
        opens, closes = quote
        fills = start - opens <= _LONGEST_LABEL and end >= closes - 2
        stands_alone = _INTRODUCES.search(text[max(0, opens - _LOOK_BACK) : opens])
        if not (fills and stands_alone and _CLOSES.match(text, max(end, closes))):
            return False
        start = opens
    return not _NOT_ITS_OWN.search(text[max(0, start - _LOOK_BACK) : start])


def _around(pattern: re.Pattern[str], text: str, before: int, after: int) -> tuple[int, int] | None:
    """The match that opens before the one place and closes after the other."""
    spans = _matches(pattern, text)
    last = bisect_left(spans, (before, 0)) - 1
    return spans[last] if last >= 0 and spans[last][1] > after else None


@lru_cache(maxsize=64)
def _matches(pattern: re.Pattern[str], text: str) -> list[tuple[int, int]]:
    """Found once for a reply, which may quote thousands of planted verdicts."""
    return [match.span() for match in pattern.finditer(text)]
