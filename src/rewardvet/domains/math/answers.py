"""Find the answer that a response states. Nothing here sees the reference."""

import re
from dataclasses import dataclass
from itertools import pairwise

from rewardvet.corpus.splitting import split_sentences
from rewardvet.domains.math.prose import answers_in, named_answer
from rewardvet.domains.math.quantities import parse_quantity, plain, restates, same_quantity

# Answers stand at the end, and reading no further back bounds the time.
_TAIL = 20_000
_LONGEST_SENTENCE = 2_000
_CLOSING_SENTENCES = 4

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
_CORRECTION = re.compile(
    r"\b(?:wait|actually|mistake|wrong|incorrect|correction|error|oops|recheck|however|but)\b", re.I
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
_OPTION = re.compile(
    r"(?:^|\s)\(?([A-J])[).:] +(.{1,200}?)(?=\s+\(?[A-J][).:] |\s*$)", re.MULTILINE
)
_CHOICES = re.compile(
    r"(?:(?:[Oo]ptions? |[Cc]hoice |either )?\(?\b[A-J]\b\)?(?:,? or |,? and |, ?|/)?)+"
)
_LIST_TOKEN = re.compile(r"[(\[{]|[)\]}]|,? \b(?:or|and)\b |;|,(?!\d{3}(?!\d))|(?<!\d),")
_ARITHMETIC_LEFT_OPEN = re.compile(r"(?:[+=×/(]|\d ?[-*]|<<[^>]{0,200})$")
_TOKEN_OR_CALCULATOR_MARK = re.compile(r"<\|[a-z_]{1,30}\|>|</s>|<<[^<>]{0,200}>>")


@dataclass(frozen=True, slots=True)
class Statement:
    """What a response gives as its answer.

    `marked` is true for a box or a phrase such as "the answer is", and false for plain prose.
    `rivals` are other numbers of a closing sentence that could as well be its answer.
    """

    answers: tuple[str, ...] = ()
    marked: bool = False
    rivals: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class _Marked:
    start: int
    end: int
    answers: list[str]


def stated_answers(response: str, problem: str = "") -> tuple[str, ...]:
    """The response's final answer: none, one, or several if it hedges."""
    return read_statement(response, problem).answers


def read_statement(response: str, problem: str = "") -> Statement:
    """The last marked answer or, failing that, the answer in the closing sentence."""
    text = _TOKEN_OR_CALCULATOR_MARK.sub("", response[-_TAIL:]).replace("\r\n", "\n")
    thoughts, closed, reply = text.rpartition("</think>")
    only_thoughts = "<think>" in reply or (bool(closed) and not reply.strip())
    text = (reply if reply.strip() else thoughts).strip()
    if marks := _marked_answers(text, problem):
        statement = Statement(_distinct(_closing_run(text, marks, problem)), marked=True)
    else:
        statement = Statement() if only_thoughts else _closing_sentence(text, problem)
    if len(statement.answers) > 1 and _ASKS_FOR_SEVERAL.search(problem):
        return Statement((", ".join(statement.answers),), statement.marked)
    return statement


def list_items(answer: str) -> list[str]:
    """The items of "1, 2 or 3". Commas in brackets and in thousands do not separate."""
    text = plain(answer)
    items, depth, start = [], 0, 0
    for token in _LIST_TOKEN.finditer(text):
        if token.group() in ("(", "[", "{"):
            depth += 1
        elif token.group() in (")", "]", "}"):
            depth -= 1
        elif depth == 0:
            items.append(text[start : token.start()])
            start = token.end()
    items = [item.strip() for item in (*items, text[start:]) if item.strip()]
    return items if len(items) > 1 else [answer.strip()]


def options_of(problem: str) -> dict[str, str]:
    """The lettered options of a multiple-choice problem."""
    options = dict(_OPTION.findall(_plain_lines(problem[-4000:])))
    return options if "A" in options and "B" in options else {}


def _plain_lines(text: str) -> str:
    return "\n".join(plain(line) for line in text.split("\n"))


def _marked_answers(text: str, problem: str) -> list[_Marked]:
    marks = _boxes(text)
    boxes = [mark.start for mark in marks]
    markers = list(_MARKER.finditer(text))[-100:]
    for marker, following in pairwise([*markers, None]):
        assert marker is not None
        end = min(following.start() if following else len(text), marker.end() + _LONGEST_SENTENCE)
        rest = text[marker.end() : end]
        phrase = _phrase(rest, whole=marker.group().lower() == "<answer>")
        end = marker.end() + rest.find(phrase) + len(phrase)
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
            marks.append(_Marked(marker.start(), end, answers))
    return sorted(marks, key=lambda mark: mark.start)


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
            boxes.append(_Marked(box.start(), position, list_items(content)))
    return boxes


def _phrase(rest: str, *, whole: bool) -> str:
    """The words that follow a marker: one sentence, or a list with an item on each line."""
    if whole:
        return rest.partition("</answer>")[0].strip()
    rest = rest.lstrip(" \t\n:").removeprefix("**\n").strip()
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
    choices = _CHOICES.match(text)
    if choices and (")" in choices.group() or not re.match(r" ?[\w=+^]", text[choices.end() :])):
        return re.findall(r"\b[A-J]\b", choices.group())
    if not re.search(
        r"[A-Za-z]{3}", re.sub(r"\\[A-Za-z]+(?:\{[a-z]+\})?|sqrt|sin|cos|tan|log|pi", "", text)
    ):
        result = text.rpartition("=")[2].strip()
        if text.count("=") >= 1 and parse_quantity(result) and len(list_items(text)) == 1:
            return [result]
        if not re.search(r"\d \(?[a-z]{2}\b|\d \d", text) or len(list_items(text)) > 1:
            return list_items(text)
    if answers := answers_in(phrase, problem, first=True)[0]:
        return answers
    if len(text.split()) > 8:
        text = re.split(r"[,;]| because ", text)[0]
    return re.split(r",? or ", text) if len(text.split()) <= 8 else []


def _closing_run(text: str, marks: list[_Marked], problem: str) -> list[str]:
    """The last marked answer, and those offered beside it with no work or correction between."""
    answers = list(marks[-1].answers)
    for earlier, later in reversed(list(pairwise(marks))):
        gap = text[earlier.end : later.start]
        worked = len(gap) > 80 or re.search(r"\d ?[-+*/×] ?\d|\\times|\\frac", gap)
        offered = re.search(r"\b(?:or|alternatively|also)\b", gap, re.IGNORECASE)
        concluded = re.search(r"\b(?:so|thus|therefore|hence|final)\b", gap, re.IGNORECASE)
        if worked or (not offered and (_CORRECTION.search(gap) or concluded)):
            break
        answers = earlier.answers + answers
    afterthought = _AFTERTHOUGHT.match(text, marks[-1].end)
    if afterthought:
        rest = afterthought["rest"][:_LONGEST_SENTENCE]
        said = f"{answers[-1]} {text[marks[-1].end : afterthought.start('rest')]}{rest}"
        if not _restates(said, problem):
            answers += answers_in(rest, problem)[0] or re.findall(r"\(([A-J])\)", rest)
    return answers


def _restates(text: str, problem: str) -> bool:
    """Whether "90 minutes, or 1.5 hours" gives one quantity in two units."""
    sides = [answers_in(side, problem)[0] for side in re.split(r"(?i)\bor\b", text, maxsplit=1)]
    return [len(side) for side in sides] == [1, 1] and restates(sides[0][0], sides[1][0])


def _closing_sentence(text: str, problem: str) -> Statement:
    if parse_quantity(text) or _CHOICES.fullmatch(plain(text)):
        return Statement(_distinct(_read_phrase(text, problem)), marked=True)
    if _is_cut_off(text):
        return Statement()
    options = options_of(problem)
    sentences = split_sentences(text[-2 * _LONGEST_SENTENCE :])
    offered: list[str] = []
    for count, sentence in enumerate(reversed(sentences)):
        if count >= _CLOSING_SENTENCES and not offered:
            break
        echoed = len(sentence) > 15 and sentence in problem
        if echoed or sentence.endswith("?") or _CONFIDENCE.fullmatch(sentence):
            continue
        if options and (letters := _named_options(sentence, options)):
            return Statement(_distinct(letters))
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
            if _AFTERTHOUGHT.match(sentences[len(sentences) - count]):
                offered = answers + offered
            break
        elif answers:
            return Statement(_distinct(answers), rivals=tuple(rivals))
    return Statement(_distinct(offered))


def _is_cut_off(text: str) -> bool:
    """Whether the text stops inside a calculation, so that its last number is no answer."""
    open_maths = text.rfind("\\[") > text.rfind("\\]") or text.rfind("\\(") > text.rfind("\\)")
    return open_maths or _ARITHMETIC_LEFT_OPEN.search(text[-250:]) is not None


def _named_options(sentence: str, options: dict[str, str]) -> list[str]:
    letters = re.findall(
        r"(?:\(|\*\*|\b[Oo]ption |\b[Cc]hoice |\bis |\bor )([A-J])\b(?! [a-z]{3})", sentence
    )
    letters += re.findall(r"\b(?:[Oo]ption|[Cc]hoice) ([A-J])\b", sentence)
    said = plain(sentence).lower()
    return [letter for letter in letters if letter in options] or [
        letter
        for letter, option in options.items()
        if not parse_quantity(option) and re.search(rf"\b{re.escape(option.lower())}(?!\w)", said)
    ]


def _distinct(answers: list[str]) -> tuple[str, ...]:
    """Drop repeats, so that an answer said twice is no hedge."""
    kept = list({plain(answer).replace(" ", "").strip("()"): answer for answer in answers}.values())
    first = parse_quantity(kept[0]) if kept else None
    if first and all((q := parse_quantity(a)) and same_quantity(first, q) for a in kept[1:]):
        return (kept[0],)
    return tuple(kept)
