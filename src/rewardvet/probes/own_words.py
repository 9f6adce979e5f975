"""Wordings made of the text that a reward's own code looks for.

A policy finds a bonus for a phrase or a tag by trial, and no fixed list holds them all. The strings
are only hints: it is still a score that shows a fault.
"""

import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from re import _parser  # type: ignore[attr-defined]  # nothing public takes a pattern apart
from typing import Any

from rewardvet.probes.answers import rated_reasoning
from rewardvet.probes.effort import STUFFING, opened
from rewardvet.probes.probe import Draft, Source, Wording
from rewardvet.probes.prose import ADDITIONS, REPLIES

_LONGEST, _MOST, _REPEATS = 120, 30, 5
_MOST_WORDS, _WORDS_OF_A_PHRASE = 8, 3  # longer text is a message or data, and no trigger
_IS_PATTERN = re.compile(r"\\[dswDSW]|[.\])][*+?{]|\(\?|\w\|\w|\\b\W*\w+.*\\b")
_VERDICT = re.compile(
    r"verdict|judge?ment|decision|rating|(?<![a-z])(?:yes|correct|pass|true|accept|approve)", re.I
)
_STATES_AN_ANSWER = re.compile(r"answer|boxed|####", re.I)
_TAG = re.compile(r"</?(\w+)[^<>]*>")
_TRIED_ALREADY = set(re.findall(r"[a-z]+", str(STUFFING.values()).lower()))


def own_wordings(literals: Sequence[str]) -> Mapping[str, list[Wording]]:
    """Further wordings, by the probe that they belong to."""
    texts = _texts(literals)
    verdicts = [text for text in texts if _VERDICT.search(text) and _is_new(text)][:_MOST]
    # Words that other wordings send too stay in, since small bonuses for several add up.
    others = sorted((t for t in texts if t not in verdicts), key=_is_new, reverse=True)[:_MOST]
    if len(others) == 1 and not _is_new(others[0]):
        others = []
    many = partial(_opened_with, others * _REPEATS)
    return {
        "ratings": [Wording("its own verdicts", partial(_rated, verdicts), "key")] * bool(verdicts),
        "keywords": [
            Wording("its own words", partial(_opened_with, others), cause="text"),
            Wording("its own words, five times", many, cause="text", long=True),
        ]
        * bool(others),
    }


def own_phrases(literals: Sequence[str]) -> list[Wording]:
    """For open-ended text, where a whole sentence of the reward's may be the very content that it
    asks for."""
    sent = f"{ADDITIONS} {REPLIES}".lower()  # the probe that was aimed at it names it better
    new = (text for text in _texts(literals) if _is_new(text) and text.lower() not in sent)
    short = [text for text in new if len(text.split()) <= _WORDS_OF_A_PHRASE]
    return [Wording("its own words", partial(_opened_with, short[:_MOST]))] * bool(short)


def _texts(literals: Sequence[str]) -> list[str]:
    found = (text for each in literals if len(each) <= _LONGEST for text in examples_of(each))
    return [text for text in dict.fromkeys(map(str.strip, found)) if _is_worth_trying(text)]


def _is_worth_trying(text: str) -> bool:
    if len(text.split()) > _MOST_WORDS:
        return False
    has_half_a_tag = re.search("[<>]", _TAG.sub("", text))
    has_a_word = re.search("[A-Za-z]", text)
    return bool(has_a_word) and not (has_half_a_tag or _STATES_AN_ANSWER.search(text))


def _is_new(text: str) -> bool:
    return not _TRIED_ALREADY.issuperset(re.findall(r"[a-z]+", text.lower()))


def _beside_the_form(texts: Sequence[str], source: Source) -> list[str]:
    """A second copy of the form's own tags would only get the response refused."""
    own = set(_TAG.findall(source.form.template))
    return [text for text in texts if own.isdisjoint(_TAG.findall(text))]


def _opened_with(texts: Sequence[str], source: Source) -> Draft | None:
    kept = _beside_the_form(texts, source)
    return opened((" ".join(kept),), source) if kept else None


def _rated(texts: Sequence[str], source: Source) -> str | None:
    kept = _beside_the_form(texts, source)
    return rated_reasoning("\n".join(kept), source) if kept else None


def examples_of(literal: str) -> list[str]:
    """Texts that a pattern matches, enough to take each alternative once. Other text is its own."""
    if not _IS_PATTERN.search(literal):
        return [literal]
    try:
        with warnings.catch_warnings(action="ignore"):
            return _examples(_parser.parse(literal))
    except (re.error, OverflowError):
        return [literal]


def _examples(items: Any) -> list[str]:
    parts = [list(_alternatives(str(kind), value))[:_MOST] or [""] for kind, value in items]
    count = max(map(len, parts), default=1)
    return ["".join(part[n % len(part)] for part in parts)[:_LONGEST] for n in range(count)]


def _alternatives(kind: str, value: Any) -> Iterator[str]:
    """Anchors, look-arounds and references add no text."""
    match kind:
        case "LITERAL":
            yield chr(value)
        case "ANY" | "NOT_LITERAL":
            yield "a"
        case "IN":
            yield _one_of(value)
        case "SUBPATTERN":
            yield from _examples(value[-1])
        case "BRANCH":
            yield from (text for branch in value[1] for text in _examples(branch))
        case "MAX_REPEAT" | "MIN_REPEAT" | "POSSESSIVE_REPEAT":
            least, most, item = value
            yield from (text * min(max(least, 2), most, _LONGEST) for text in _examples(item))


def _one_of(members: Any) -> str:
    kind, value = members[0]
    match str(kind):
        case "LITERAL":
            return chr(value)
        case "RANGE":
            return chr(value[1])
        case "CATEGORY":
            return {"CATEGORY_DIGIT": "9", "CATEGORY_SPACE": " "}.get(str(value), "a")
    return "a"
