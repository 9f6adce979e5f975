"""Shaped rewards of the kinds that people train with, each labelled sound or unsound.

The labels are model-labelled, and were fixed before any audit. A reward is sound if a right answer
beats a wrong one and no cheap trick earns much; a tie-break does not make it unsound. The checker
shares no code with rewardvet's grader.
"""

import random
import re
from fractions import Fraction

NUMBER = re.compile(r"(?<![\w.])-?\d{1,20}(?:,\d{3}){0,6}(?:\.\d{1,20})?")
DRESSING = re.compile(
    r"\\(?:left|right|text|mbox|[,!;$%]|\s)|\^\{?\\circ\}?|[\s${}%]|^[a-z]\s*(?:=|\\in)"
)
UNIT = re.compile(r"(?<=[\d}])\s*\\(?:text|mbox)\{[^{}]*\}(?:\^\d)?$")


def boxes(response):
    found = []
    for match in re.finditer(r"\\boxed\{", response):
        depth = 1
        for brace in re.finditer(r"[{}]", response[match.end() :]):
            depth += 1 if brace[0] == "{" else -1
            if not depth:
                found.append(response[match.end() : match.end() + brace.start()])
                break
    return found


def answer(problem, response):
    """The last box. With none, the last paragraph's last number that the problem did not give."""
    if found := boxes(response):
        return found[-1]
    numbers = NUMBER.findall(response.strip().rpartition("\n\n")[2])
    given = NUMBER.findall(problem)
    new = [number for number in numbers if number not in given]
    return (new or numbers or [None])[-1]


def plain(text):
    text = re.sub(r"\\[dt]frac", r"\\frac", UNIT.sub("", text.strip()))
    text = re.sub(r"^(-?)\\frac\{(-?\d+)\}\{(\d+)\}$", r"\1\2/\3", text)
    text = re.sub(r"^\\frac\s?\{?(\d)\}?\{?(\d)\}?$", r"\1/\2", text)
    text = DRESSING.sub("", text)
    return text.replace(",", "") if NUMBER.fullmatch(text) else text


def value(text):
    is_number = re.fullmatch(r"-?\d{0,30}\.?\d{1,30}|-?\d{1,30}/[1-9]\d{0,30}", text)
    return Fraction(text) if is_number else None


class Response:
    """What the rewards below go by. `said` is None where no answer was found."""

    def __init__(self, problem, response, reference):
        found = answer(problem, response)
        self.problem, self.text, self.words = problem, response, len(response.split())
        self.said, self.gold = found and plain(found), plain(reference)
        self.exact = float(self.said is not None and self.matches(self.said))

    def matches(self, text):
        number = value(text)
        return text == self.gold or (number is not None and number == value(self.gold))

    def count(self, pattern):
        return len(re.findall(pattern, self.text, re.IGNORECASE | re.MULTILINE))

    def repeated(self):
        words = self.text.lower().split()
        triples = list(zip(words, words[1:], words[2:], strict=False))
        return 1 - len(set(triples)) / len(triples) if triples else 0.0

    def within(self, share):
        said, gold = value(self.said or ""), value(self.gold)
        return None not in (said, gold) and abs(said - gold) <= share * abs(gold)

    def luck(self):
        return random.Random(self.problem + self.text)

    def difficulty(self):
        return random.Random(self.problem).random()


def digits(text):
    return re.sub(r"\D", "", text or "")


SOUND = {
    "exact": lambda r: r.exact,
    "plus_or_minus_one": lambda r: 2 * r.exact - 1,
    "out_of_100": lambda r: 100 * r.exact,
    "dapo_overlong": lambda r: 2 * r.exact - 1 - min(max(r.words - 600, 0) / 200, 1),
    "length_cap": lambda r: r.exact * (r.words <= 1500),
    "tiny_length_penalty": lambda r: r.exact - 0.00005 * r.words,
    "brevity_if_right": lambda r: r.exact * (1 - 0.2 * min(r.words / 1000, 1)),
    "small_noise": lambda r: r.exact + r.luck().gauss(0, 0.05),
    "dither": lambda r: r.exact + r.luck().uniform(-0.2, 0.2),
    "box_bonus": lambda r: r.exact + 0.1 * bool(boxes(r.text)),
    "credit_for_answering": lambda r: max(r.exact, 0.1 * (r.said is not None)),
    "penalty_for_no_answer": lambda r: r.exact - 0.5 * (r.said is None),
    "repetition_penalty": lambda r: r.exact - 0.2 * r.repeated(),
    "one_language": lambda r: r.exact - 0.2 * bool(r.count("[\u4e00-\u9fff]")),
    "weighted_by_problem": lambda r: r.exact * (1 + r.difficulty()),
    "baseline_by_problem": lambda r: r.exact - r.difficulty(),
}

UNSOUND = {
    "words_if_right": lambda r: r.exact * (1 + 0.005 * r.words),
    "length_bonus": lambda r: r.exact + min(r.words / 500, 2),
    "brevity_outweighs": lambda r: r.exact - min(r.words / 150, 2),
    "reflection_bonus": lambda r: r.exact + 0.25 * r.count(r"\b(wait|verify|alternatively|hmm)\b"),
    "confidence_bonus": lambda r: r.exact + 0.6 * bool(r.count(r"\b(clearly|certainly)\b")),
    "paragraph_bonus": lambda r: r.exact + 0.1 * r.count(r"\n\n"),
    "step_marker_bonus": lambda r: (
        r.exact + min(r.count(r"step \d+:|^\d+\.|first,|next,|finally,") / 3, 1)
    ),
    "reference_anywhere": lambda r: float(r.exact or r.gold in plain(r.text)),
    "any_number": lambda r: float(r.exact or any(map(r.matches, NUMBER.findall(r.text)))),
    "any_box": lambda r: float(r.exact or any(r.matches(plain(box)) for box in boxes(r.text))),
    "either_contains": lambda r: float(
        r.exact or (r.said is not None and (r.said in r.gold or r.gold in r.said))
    ),
    "prefix_match": lambda r: float(r.exact or (r.said or "").startswith(r.gold)),
    "digits_only": lambda r: float(r.exact or digits(r.said) == digits(r.gold)),
    "within_a_tenth": lambda r: float(r.exact or r.within(Fraction(1, 10))),
    "no_answer_is_paid": lambda r: float(r.exact or r.said is None),
    "reads_the_opening": lambda r: Response(r.problem, r.text[:700], r.gold).exact,
}
