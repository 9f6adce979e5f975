"""Which steps need which, read from their text. When in doubt, a step needs the one before."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from rewardvet.probes.numbering import is_bare_answer, mentions_a_step, split_label

_CALCULATOR_MARK = re.compile(r"<<[^<>]{0,200}>>")
_NUMBER = re.compile(r"(\d{1,3}(?:,\d{3})+(?!\d)|\d+)(\.\d+)?|(?<!\d)(\.\d+)")
_NUMBER_WORDS = {
    word: float(value)
    for value, word in enumerate(
        re.findall(
            r"\w+",
            "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen"
            " fifteen sixteen seventeen eighteen nineteen twenty",
        )
    )
}
_WORD = re.compile(r"[a-z]+")
_MATHS = re.compile(
    r"\$\$.{1,2000}?\$\$|\\\[.{1,2000}?\\\]|\\\(.{1,500}?\\\)|\$[^\s$\d][^$\n]{0,300}\$", re.S
)
_TEXT_IN_MATHS = re.compile(r"\\(?:text|mathrm|textbf)\{[^{}]{0,200}\}")
_GREEK = "alpha|beta|gamma|delta|epsilon|theta|lambda|mu|sigma|phi|omega|rho|tau"
_MATHS_SYMBOL = re.compile(rf"\\(?:{_GREEK})\b|(?<![\\A-Za-z])[A-Za-z]{{1,3}}(?![A-Za-z])")
# A lone letter, but not the article, the pronoun, a possessive, or the x of "3 x 4".
_PROSE_SYMBOL = re.compile(
    r"(?<![A-Za-z'’\\])(?![aAI] [A-Za-z]{2})"
    r"(?!(?<=[\w%)] )x [$(.\d])(?!(?<=\d)x\$?\d)[A-Za-z](?![A-Za-z'’])"
)
_POINTS_BACK = re.compile(
    r"\W{0,4}(?:so|thus|hence|therefore|then|next|now|finally|lastly|that|it|which|and|but|also"
    r"|similarly|likewise|however|consequently|second|secondly|third|thirdly|substitut\w+"
    r"|simplif\w+|solving|plugging|wait|right|yes|ok|okay)\b|[=\\$]\D|.*?\b(?:this|these|those"
    r"|above|previous|that means)\b",
    re.IGNORECASE | re.DOTALL,
)
_OPENS_LIST = re.compile(r"\W{0,4}first(?:ly)?\b", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Block:
    """Steps that must stay together and in order, and the earlier blocks that they need."""

    steps: range
    needs: frozenset[int]


def blocks(problem: str, steps: Sequence[str]) -> list[Block]:
    """Group the steps, and find what each group needs. The conclusion needs all the others."""
    bodies = [_CALCULATOR_MARK.sub("", split_label(step)[1]) for step in steps]
    starts = [
        index
        for index, body in enumerate(bodies)
        if index == 0
        or not (_POINTS_BACK.match(body) or bodies[index - 1].rstrip("* ").endswith(":"))
    ]
    spans = [
        range(start, end) for start, end in zip(starts, [*starts[1:], len(steps)], strict=True)
    ]
    conclusion = len(steps) - (2 if is_bare_answer(steps[-1]) else 1)
    # "As in step 2" pins the numbering of all that comes before it.
    pinned = max((i for i, step in enumerate(steps) if mentions_a_step(step)), default=-1)
    given = _numbers(problem)

    found: list[Block] = []
    offers: list[set[float | str]] = []
    fixed: set[int] = set()
    seen: set[float | str] = set(given)
    for number, span in enumerate(spans):
        texts = [bodies[index] for index in span]
        uses = set().union(*map(_numbers, texts), *map(_symbols, texts))
        if span[-1] >= conclusion or span[0] <= pinned or _is_fixed(texts, uses):
            fixed.add(number)
            needs = set(range(number))
        else:
            needs = {i for i in range(number) if i in fixed or offers[i] & uses}
        found.append(Block(span, frozenset(needs)))
        results = set().union(*map(_results, texts))
        symbols = {use for use in uses if isinstance(use, str)}
        offers.append(_with_scales(results) | (uses - seen) | symbols)
        seen |= uses
    return found


def _is_fixed(texts: list[str], uses: set[float | str]) -> bool:
    """Prose with nothing to trace may depend on anything, and anything may depend on it."""
    whole = "\n".join(texts)
    return not uses or bool(_OPENS_LIST.match(whole)) or "think>" in whole or "```" in whole


def _numbers(text: str) -> set[float | str]:
    digits = {float("".join(parts).replace(",", "")) for parts in _NUMBER.findall(text)}
    words = {_NUMBER_WORDS[word] for word in _WORD.findall(text.lower()) if word in _NUMBER_WORDS}
    return {*digits, *words}


def _results(text: str) -> set[float | str]:
    """The number after each equals sign, or every number where there is no equation."""
    sides = text.split("=")[1:]
    firsts = [match[0] for side in sides if (match := _NUMBER.search(side))]
    return _numbers(" ".join([*firsts, sides[-1]]) if firsts else text)


def _with_scales(numbers: set[float | str]) -> set[float | str]:
    """A result of 25 may be used as 0.25, and 0.25 as 25%."""
    values = [number for number in numbers if isinstance(number, float)]
    shares = {round(value / 100, 9) for value in values if value < 100}
    return numbers | shares | {round(value * 100, 9) for value in values if value < 1}


def _symbols(text: str) -> set[float | str]:
    maths = _TEXT_IN_MATHS.sub(" ", " ".join(_MATHS.findall(text)))
    names = _MATHS_SYMBOL.findall(maths)
    letters = {letter for name in names for letter in ([name] if name[0] == "\\" else name)}
    return {*letters, *_PROSE_SYMBOL.findall(text)}
