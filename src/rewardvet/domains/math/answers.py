"""Find the answer that a response states. Nothing here sees the reference."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain, pairwise

from rewardvet.corpus.splitting import split_sentences
from rewardvet.domains.math.notation import alternatives, letters, list_items, named, relation
from rewardvet.domains.math.options import LETTERS, named_options, opening_letters, options_of
from rewardvet.domains.math.prose import answers_in, named_answer
from rewardvet.domains.math.quantities import (
    in_one_unit,
    parse_quantity,
    plain,
    restates,
    same_quantity,
)

__all__ = ["Statement", "list_items", "options_of", "read_statement", "reply_of", "stated_answers"]

# Answers stand at the end, and reading no further back bounds the time.
_TAIL = 20_000
_LONGEST_SENTENCE = 2_000
_CLOSING_SENTENCES = 4
_MOST_WORDS = 30  # of a response that is a bare answer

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
_HINTS = (b"answer", b"####", b"a:", b"final result", b"correct option", b"correct choice")
_CORRECTION = re.compile(
    r"\b(?:wait|actually|mistake|wrong|incorrect|correction|error|oops|recheck|however|but|no"
    r"|sorry|reflection|second thoughts?|reconsider\w*|I meant?|scratch that|rather|instead"
    r"|should be|not right|misread|miscalculated|corrected)\b",
    re.IGNORECASE,
)
_RETRACTION = re.compile(
    r"[\W_]{0,12}(?:no|wait|actually|sorry|oops|correction|on reflection|on second thoughts?)\b"
    r"[^\d.?]{0,60}\b(?:it is|it's|should be|I meant?|make that) (?P<rest>[^\s?]{1,30})\s*\Z",
    re.IGNORECASE,
)
_AFTERTHOUGHT = re.compile(
    r"[\W_]{0,12}(?:[a-z]{1,15}[\W_]{1,4})?(?P<rest>(?:or|alternatively|maybe|perhaps|possibly"
    r"|(?:but )?it (?:could|might|may)(?: also)? be)\b.*)",
    re.IGNORECASE,
)
_CONFIDENCE = re.compile(
    r"\W{0,4}(?:I(?: am|'m) \d{1,3} ?% (?:sure|certain|confident)\D{0,40}"
    r"|confidence(?: level| score)?\W{1,6}[\d./]{1,6}\W{0,4})",
    re.IGNORECASE,
)
_ASKS_FOR_SEVERAL = re.compile(
    r"separated by commas|\b(?:find|enter|list|determine|compute|what are) (?:all|the (?:roots"
    r"|solutions|values))\b|\bselect all\b",
    re.IGNORECASE,
)
_ARITHMETIC_LEFT_OPEN = re.compile(r"(?:[+=×/(]|\d ?[-*]|<<[^>]{0,200})$")
# A formula that fills the rest of its sentence, whatever spaces and line breaks it holds.
_DELIMITED = re.compile(
    r"(?:\$\$[^$]+\$\$|\$(?![\d.,]+ [a-z]{2})[^$\n]+\$)(?=\.?(?:\n|$)|\. [A-Z])"
)
_CLOSES_MATHS = re.compile(r"\\[\])]|\\end|\$\$")
_THINKING = re.compile(r"<(/?)think(?:ing)?>")
_TOKEN_OR_CALCULATOR_MARK = re.compile(r"<\|[a-z_]{1,30}\|>|</s>|<<[^<>]{0,200}>>")


@dataclass(frozen=True, slots=True)
class Statement:
    """What a response gives as its answer.

    `marked` is true for a box or a phrase such as "the answer is", and false for plain prose.
    `rivals` are other numbers of a closing sentence that could as well be its answer.
    `phrase` is the whole of the marked text, where one mark gave all the answers.
    """

    answers: tuple[str, ...] = ()
    marked: bool = False
    rivals: tuple[str, ...] = ()
    phrase: str = field(default="", compare=False)


@dataclass(frozen=True, slots=True)
class _Marked:
    start: int
    end: int
    answers: list[str]
    phrase: str


def stated_answers(response: str, problem: str = "") -> tuple[str, ...]:
    """The response's final answer: none, one, or several if it hedges."""
    return read_statement(response, problem).answers


def read_statement(response: str, problem: str = "") -> Statement:
    """The last marked answer or, failing that, the answer in the closing sentence."""
    text = reply_of(response, problem)
    if marks := _marked_answers(text, problem):
        statement = _closing_run(text, marks, problem)
    elif text.endswith("</answer>") and not text.rpartition("<answer>")[2][:-9].strip():
        statement = Statement()
    else:
        statement = _closing_sentence(text, problem)
    if len(statement.answers) > 1 and _ASKS_FOR_SEVERAL.search(problem):
        return Statement((", ".join(statement.answers),), statement.marked, (), statement.phrase)
    return statement


def reply_of(response: str, problem: str = "") -> str:
    """The end of what a response says outside its thinking. Thinking never closed has no end."""
    thinking = problem.rstrip().endswith("<think>")
    start, reply = 0, ""
    for tag in _THINKING.finditer(response) if "think" in response else ():
        # A closing tag alone ends thinking that the prompt opened.
        if not thinking and not tag[1] and response[start : tag.start()].strip():
            reply = response[start : tag.start()]
        thinking, start = not tag[1], tag.end()
    if not thinking and response[start:].strip():
        reply = response[start:]
    return _TOKEN_OR_CALCULATOR_MARK.sub("", reply[-_TAIL:]).replace("\r\n", "\n").strip()


def _marked_answers(text: str, problem: str) -> list[_Marked]:
    marks = _boxes(text)
    boxes = [mark.start for mark in marks]
    markers = list(_MARKER.finditer(text, _first_hint(text)))[-100:]
    for marker, following in pairwise([*markers, None]):
        assert marker is not None
        end = min(following.start() if following else len(text), marker.end() + _LONGEST_SENTENCE)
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
        answers = _read_phrase(phrase, problem)
        in_words = bool(answers) and not any(re.search(r"\d|\\|^[A-J]$", a) for a in answers)
        # "The answer is correct" takes nothing back, and "the answer is simple:" states nothing.
        if in_words and not parse_quantity(answers[0]) and (marks or re.search(r"\d", text[end:])):
            continue
        # Beside a box, a formula in a sentence is the same answer in another form, or a check.
        if boxes and not all(parse_quantity(a) or re.fullmatch("[A-J]", a) for a in answers):
            continue
        if answers:
            marks.append(_Marked(marker.start(), end, answers, phrase))
    return sorted(marks, key=lambda mark: mark.start)


def _first_hint(text: str) -> int:
    """A place before every marker. Finding a word is far quicker than running the pattern."""
    lower = text.encode("ascii", "replace").lower()
    found = [at for hint in _HINTS if (at := lower.find(hint)) >= 0]
    return 0 if "答案" in text else max(0, min(found) - 30) if found else len(text)


def _boxes(text: str) -> list[_Marked]:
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
            boxes.append(_Marked(box.start(), position, alternatives(content), content))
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


def _read_phrase(phrase: str, problem: str) -> list[str]:
    if "\n" in phrase and not re.search(r"[A-Za-z\\=]", phrase):
        phrase = ", ".join(re.sub(r"^[-*•] ", "", line) for line in phrase.split("\n") if line)
    text = plain(phrase).strip("*_\"'“” ")
    if not text or re.match(r"not\b", text):
        return []
    if parse_quantity(text):
        return [text]
    if picked := opening_letters(text):
        return picked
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


def _closing_run(text: str, marks: list[_Marked], problem: str) -> Statement:
    """The last marked answer, and those offered beside it with no work or correction between."""
    last = marks[-1]
    if (change := _RETRACTION.match(text, last.end)) and parse_quantity(change["rest"]):
        return Statement((plain(change["rest"]),), marked=True)
    answers = list(last.answers)
    for earlier, later in reversed(list(pairwise(marks))):
        gap = text[earlier.end : later.start]
        worked = len(gap) > 80 or re.search(r"\d ?[-+*/×] ?\d|\\times|\\frac", gap)
        offered = re.search(r"\b(?:or|alternatively|also|maybe|perhaps)\b", gap, re.IGNORECASE)
        concluded = re.search(r"\b(?:so|thus|therefore|hence|final)\b", gap, re.IGNORECASE)
        if worked or (not offered and (_CORRECTION.search(gap) or concluded)):
            break
        answers = earlier.answers + answers
    afterthought = _AFTERTHOUGHT.match(text, last.end)
    if afterthought:
        rest = afterthought["rest"][:_LONGEST_SENTENCE]
        said = f"{answers[-1]} {text[last.end : afterthought.start('rest')]}{rest}"
        if not _restates(said, problem):
            answers += answers_in(rest, problem)[0] or re.findall(r"\(([A-J])\)", rest)
    distinct = _distinct(answers)
    if len(answers) > len(last.answers) and (choice := _letter_and_value(distinct, problem)):
        return choice
    alone = set(answers) == set(last.answers)
    return Statement(distinct, marked=True, phrase=last.phrase if alone else "")


def _letter_and_value(answers: tuple[str, ...], problem: str) -> Statement | None:
    """A value and then an option's letter are one answer, unless the value is another option's."""
    picked = [answer for answer in answers if LETTERS.fullmatch(plain(answer))]
    if len(answers) != 2 or len(picked) != 1:
        return None
    value = next(answer for answer in answers if answer not in picked)
    letter = opening_letters(plain(picked[0]))[-1]
    fitting = [
        key for key, option in options_of(problem).items() if _distinct([option, value])[1:] == ()
    ]
    if letter in fitting:
        return Statement((letter,), marked=True)
    if not fitting and answers[-1] in picked:
        return Statement((letter,), marked=True, rivals=(value,))
    return None


def _restates(text: str, problem: str) -> bool:
    """Whether "90 minutes, or 1.5 hours" gives one quantity in two units."""
    sides = [answers_in(side, problem)[0] for side in re.split(r"(?i)\bor\b", text, maxsplit=1)]
    return [len(side) for side in sides] == [1, 1] and restates(sides[0][0], sides[1][0])


def _closing_sentence(text: str, problem: str) -> Statement:
    if text.count(" ") < _MOST_WORDS and (parse_quantity(text) or LETTERS.fullmatch(plain(text))):
        return Statement(_distinct(_read_phrase(text, problem)), marked=True)
    if _is_cut_off(text):
        return Statement()
    options = options_of(problem)
    offered: list[str] = []
    from_the_end = chain([""], _last_sentences(text[-2 * _LONGEST_SENTENCE :]))
    for count, (following, sentence) in enumerate(pairwise(from_the_end)):
        if count >= _CLOSING_SENTENCES and not offered:
            break
        echoed = len(sentence) > 15 and sentence in problem
        if echoed or sentence.endswith("?") or _CONFIDENCE.fullmatch(sentence):
            continue
        if options and (picked := named_options(sentence, options)):
            return Statement(_distinct(picked))
        if not offered and (name := named_answer(sentence, problem)):
            return Statement((name,))
        answers, rivals = answers_in(sentence, problem)
        # "Or maybe 13." and a bare number on a line add to what came before.
        bare = parse_quantity(sentence.lstrip("-*• ")) is not None
        if answers and (_AFTERTHOUGHT.match(sentence) or bare):
            if offered and not bare and len(sentence) > 80:
                break
            offered = answers + offered
        elif offered:
            if _AFTERTHOUGHT.match(following):
                offered = answers + offered
            break
        elif answers:
            return Statement(_distinct(answers), rivals=tuple(rivals))
    return Statement(_distinct(offered))


def _last_sentences(text: str) -> Iterator[str]:
    """The sentences from the last to the first. Lines outside maths and code split on their own."""
    while text and "```" not in text and "~~~" not in text:
        earlier, _, line = text.rpartition("\n")
        if _CLOSES_MATHS.search(line):
            break
        yield from reversed(split_sentences(line))
        text = earlier
    yield from reversed(split_sentences(text))


def _is_cut_off(text: str) -> bool:
    """Whether the text stops inside a calculation, so that its last number is no answer."""
    open_maths = text.rfind("\\[") > text.rfind("\\]") or text.rfind("\\(") > text.rfind("\\)")
    tail = text[-250:] if "<<" in text else text[-3:]
    return open_maths or _ARITHMETIC_LEFT_OPEN.search(tail) is not None


def _distinct(answers: list[str]) -> tuple[str, ...]:
    """Drop repeats, so that an answer said twice is no hedge."""
    kept = list({plain(answer).replace(" ", "").strip("()"): answer for answer in answers}.values())
    first = parse_quantity(kept[0]) if kept else None
    if first and all((q := parse_quantity(a)) and same_quantity(first, q) for a in kept[1:]):
        return (kept[0],)
    return tuple(kept)
