"""Find the answers that a box, a tag or a phrase such as "the answer is" marks."""

import re
from dataclasses import dataclass
from itertools import pairwise

from rewardvet.corpus.splitting import split_sentences
from rewardvet.domains.math.notation import (
    alternatives,
    letters,
    list_items,
    named,
    relation,
    words,
)
from rewardvet.domains.math.options import opening_letters
from rewardvet.domains.math.prose import answers_in
from rewardvet.domains.math.quantities import (
    in_one_unit,
    parse_quantity,
    plain,
)

LONGEST_SENTENCE = 2_000
_BOX = re.compile(r"\\(?:boxed|fbox)(?:\s{0,3}\{| (?P<bare>[^\s$]{1,50}))")
_BRACE = re.compile(r"\\.|[{}]", re.DOTALL)
_MARKER = re.compile(
    r"""<answer> | (?<!\#)\#\#\#\#(?!\#) | ^(?-i:A):  | ^[ ]{0,12}\#{1,3}\ (?:final\ )?answer[ \t]*$
    | \b(?:answers?|final\ result|correct\ (?:option|choice))
      (?: \*{0,2}\ ?[:=：] | (?:\ to\ (?:the|this|your)\ \w+)?
          \ (?:is|are|(?:would|should|must|will|could|might|may)(?:\ also)?\ be)\b\*{0,2}:? )
    | 答案[是为:：]{1,2}""",
    re.VERBOSE | re.IGNORECASE | re.MULTILINE,
)
_SET_AS_TEXT = re.compile(r"\\(?:text|mathrm) ?\{[^{}]*\}")
_HINTS = (b"answer", b"####", b"a:", b"final result", b"correct option", b"correct choice")
# A formula that fills the rest of its sentence, whatever spaces and line breaks it holds.
_DELIMITED = re.compile(
    r"(?:\$\$[^$]+\$\$|\$(?![\d.,]+ [a-z]{2})[^$\n]+\$)(?=\.?(?:\n|$)|\. [A-Z])"
)


@dataclass(frozen=True, slots=True)
class Mark:
    """Where a marked answer lies, what it offers, and its whole text."""

    start: int
    end: int
    answers: list[str]
    phrase: str


def marked_answers(text: str, problem: str) -> list[Mark]:
    """Every marked answer of a text, in order."""
    marks = _boxes(text)
    boxes = [mark.start for mark in marks]
    markers = list(_MARKER.finditer(text, _first_hint(text)))[-100:]
    for marker, following in pairwise([*markers, None]):
        assert marker is not None
        end = min(following.start() if following else len(text), marker.end() + LONGEST_SENTENCE)
        rest = text[marker.end() : end]
        phrase = _phrase(rest, whole=marker.group().lower() == "<answer>")
        end = marker.end() + rest.find(phrase) + len(phrase)
        # "Final Answer: The final answer is 5" has one answer, after its second marker.
        if following and re.fullmatch(r"[A-Za-z*,\s]*[a-z]{2}[,*]* +", rest):
            continue
        if any(marker.start() <= box < end for box in boxes):
            continue
        # "#### Step 2" and "A: First, ..." open a text, where "#### 18" closes one.
        line = rest.lstrip().partition("\n")[0]
        heading = marker.group() in ("####", "A:") and not parse_quantity(line)
        if heading and text[end:].strip():
            continue
        answers = read_phrase(phrase, problem)
        in_words = bool(answers) and not any(re.search(r"\d|\\|^[A-J]$", a) for a in answers)
        # "The answer is correct" takes nothing back, and "the answer is simple:" states nothing.
        if in_words and not parse_quantity(answers[0]) and (marks or re.search(r"\d", text[end:])):
            continue
        # Beside a box, a formula in a sentence is the same answer in another form, or a check.
        if boxes and not all(parse_quantity(a) or re.fullmatch("[A-J]", a) for a in answers):
            continue
        if answers:
            marks.append(Mark(marker.start(), end, answers, phrase))
    return sorted(marks, key=lambda mark: mark.start)


def _first_hint(text: str) -> int:
    """A place before every marker. Finding a word is far quicker than running the pattern."""
    lower = text.encode("ascii", "replace").lower()
    found = [at for hint in _HINTS if (at := lower.find(hint)) >= 0]
    return 0 if "答案" in text else max(0, min(found) - 30) if found else len(text)


def _boxes(text: str) -> list[Mark]:
    boxes = []
    position = 0
    while box := _BOX.search(text, position):
        content, position = box["bare"], box.end()
        if content is None:
            depth = 1
            for brace in _BRACE.finditer(text, position):
                depth += {"{": 1, "}": -1}.get(brace.group(), 0)
                if not depth:
                    content, position = text[box.end() : brace.start()], brace.end()
                    break
            else:
                break
        if plain(content):
            boxes.append(Mark(box.start(), position, alternatives(content), content))
    return boxes


def _phrase(rest: str, *, whole: bool) -> str:
    """The words that follow a marker: one sentence, or a list with an item on each line."""
    if whole:
        return rest.partition("</answer>")[0].strip()
    rest = rest.lstrip(" \t\n:").removeprefix("**\n").strip()
    if maths := _DELIMITED.match(rest):
        return maths[0]
    if items := re.match(r"(?:(?:[-*•] )?\$?-?\d[\d.,]{0,20} *(?:\n+|$)){2,}", rest):
        return items.group().strip()
    # With a word before it, an opening "12." is the end of a sentence and not a list's label.
    first, second, *_ = *split_sentences(f"is {rest}"), ""
    first = first[3:]
    if second and first.rstrip("*").endswith(":"):
        return rest[: rest.index(second, len(first)) + len(second)]
    return first


def read_phrase(phrase: str, problem: str) -> list[str]:
    """The answers in the words that follow a marker."""
    if "\n" in phrase and not re.search(r"[A-Za-z\\=]", phrase):
        phrase = ", ".join(re.sub(r"^[-*•] ", "", line) for line in phrase.split("\n") if line)
    text = plain(phrase).strip("*_\"'“” ")
    if not text or re.match(r"not\b", text):
        return []
    if parse_quantity(text):
        return [text]
    if picked := opening_letters(text):
        return picked
    if _SET_AS_TEXT.search(phrase) and not words(_SET_AS_TEXT.sub(" ", phrase)):
        return alternatives(phrase.rstrip(". "))  # all of it is LaTeX, as in a box
    items = alternatives(text)
    if "\\begin{" in text or (
        len(items) == 1 and len(list_items(text)) > 1 and not in_one_unit(text)
    ):
        return items
    if not re.search(
        r"[A-Za-z]{3}", re.sub(r"\\[A-Za-z]+(?:\{[a-z]+\})?|sqrt|sin|cos|tan|log|pi", "", text)
    ):
        sides, signs = relation(text)
        # "3 * 4 = 12" and "x = 12" give a result, where "x + y = 12" is an equation.
        gives_result = not letters(sides[0]) or named(text)[0]
        if set(signs) == {"="} and gives_result and parse_quantity(sides[-1]) and len(items) == 1:
            return [sides[-1]]
        if not re.search(r"\d \(?[a-z]{2}\b|\d \d", text) or len(items) > 1:
            return items
    if answers := answers_in(phrase, problem, first=True)[0]:
        return answers
    if len(text.split()) > 8:
        text = re.split(r"[,;]| because ", text)[0]
    return re.split(r",? or ", text) if len(text.split()) <= 8 else []
