"""Find the answer that a response states. Nothing here sees the reference."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain, pairwise

from rewardvet.corpus.splitting import split_sentences
from rewardvet.domains.math.marks import LONGEST_SENTENCE, Mark, marked_answers, read_phrase
from rewardvet.domains.math.notation import list_items
from rewardvet.domains.math.options import LETTERS, named_options, opening_letters, options_of
from rewardvet.domains.math.prose import answers_in, named_answer
from rewardvet.domains.math.quantities import (
    parse_quantity,
    plain,
    restates,
    same_quantity,
)

__all__ = ["Statement", "list_items", "options_of", "read_statement", "reply_of", "stated_answers"]

# Answers stand at the end, and reading no further back bounds the time.
_TAIL = 20_000
_CLOSING_SENTENCES = 4
_MOST_WORDS = 30  # of a response that is a bare answer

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


def stated_answers(response: str, problem: str = "") -> tuple[str, ...]:
    """The response's final answer: none, one, or several if it hedges."""
    return read_statement(response, problem).answers


def read_statement(response: str, problem: str = "") -> Statement:
    """The last marked answer or, failing that, the answer in the closing sentence."""
    text = reply_of(response, problem)
    if marks := marked_answers(text, problem):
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


def _closing_run(text: str, marks: list[Mark], problem: str) -> Statement:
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
        rest = afterthought["rest"][:LONGEST_SENTENCE]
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
        return Statement(_distinct(read_phrase(text, problem)), marked=True)
    if _is_cut_off(text):
        return Statement()
    options = options_of(problem)
    offered: list[str] = []
    from_the_end = chain([""], _last_sentences(text[-2 * LONGEST_SENTENCE :]))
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
