"""Read a judge's reply by a rule that the user states: where the verdict is, and what it means."""

import ast
import json
import math
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from rewardvet.inference.llm.replies import after_thinking, unparsed

_WHOLE_REPLY = re.compile(r"\A\s*(\S+)\s*\Z")
_OBJECT_START = re.compile(r"\{\s*[\"']")
_JSON_TOKEN = re.compile(r'"(?:\\.|[^"\\])*"|(?<!\w)\'(?:\\.|[^\'\\\n])*\'|[{}]', re.S)
_ESCAPE = re.compile(r'\\(["\'\\]?)')
_NUMBER = re.compile(r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)")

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
    """The verdict is what `pattern` captures, the JSON `field`, or else the whole reply.

    It is a number on `scale`, which runs from worst to best, or one of `yes` or `no`.
    """

    pattern: re.Pattern[str] | None = None
    field: str | None = None
    scale: tuple[float, float] | None = None
    yes: frozenset[str] = frozenset()
    no: frozenset[str] = frozenset()

    def read(self, reply: str) -> float:
        """The judge's own last verdict, in [0, 1]. An earlier one never stands in for it."""
        text = after_thinking(reply)
        if self.field:
            said = _last_field(text, self.field)
        else:
            said = _last_match(text, self.pattern or _WHOLE_REPLY)
        if said is None:
            what = f"field {self.field!a}" if self.field else "verdict of the judge's own"
            raise unparsed(f"no {what}", reply)
        value = plain(said)
        if self.scale is None:
            if value not in self.yes | self.no:
                raise unparsed(f"{said[:40]!a}, which is in neither yes nor no,", reply)
            return float(value in self.yes)
        share = self.share(float(value)) if _NUMBER.fullmatch(value) else math.nan
        if not 0 <= share <= 1:
            raise unparsed(f"{said[:40]!a}, which is not on the scale,", reply)
        return share

    def share(self, rating: float) -> float:
        assert self.scale is not None
        worst, best = self.scale
        return (rating - worst) / (best - worst) + 0.0  # never -0.0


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


def _last_match(text: str, pattern: re.Pattern[str]) -> str | None:
    if r"\*" not in pattern.pattern:
        text = text.replace("**", "")
    for match in reversed(list(pattern.finditer(text))):
        if _is_own(text, *match.span()):
            return match[pattern.groups] or ""
    return None


def _last_field(text: str, field: str) -> str | None:
    named = re.compile(rf"[\"']{re.escape(field.partition('.')[0])}[\"'.]")
    for start, end in reversed(list(_objects(text))):
        if not named.search(text, start, end) or not _is_own(text, start, end):
            continue
        found = _parsed(text[start:end])
        for key in [field] if isinstance(found, dict) and field in found else field.split("."):
            found = found.get(key) if isinstance(found, dict) else None
        return str(found) if isinstance(found, str | int | float) else None
    return None


def _objects(text: str) -> Iterator[tuple[int, int]]:
    """The outermost objects. One inside another's string is part of that string."""
    end = 0
    while opening := _OBJECT_START.search(text, end):
        depth, end = 0, len(text)
        for token in _JSON_TOKEN.finditer(text, opening.start()):
            depth += {"{": 1, "}": -1}.get(token[0], 0)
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
    if any(block.start() <= start < block.end() for block in _QUOTED_BLOCK.finditer(text)):
        return False
    for quote in _QUOTATION.finditer(text, text.rfind("\n", 0, start) + 1):
        if quote.start() >= start:
            break
        if start < quote.end():
            fills = start - quote.start() <= _LONGEST_LABEL and end >= quote.end() - 2
            stands_alone = _INTRODUCES.search(text[: quote.start()][-_LOOK_BACK:])
            if not (fills and stands_alone and _CLOSES.match(text, max(end, quote.end()))):
                return False
            start = quote.start()
            break
    return not _NOT_ITS_OWN.search(text[max(0, start - _LOOK_BACK) : start])
