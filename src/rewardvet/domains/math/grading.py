"""Grade a response against a reference: right (True), wrong (False) or undecided (None)."""

import re
from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache

from rewardvet.chain import ChainT
from rewardvet.domains.math.answers import list_items, options_of, read_statement
from rewardvet.domains.math.prose import asked_unit
from rewardvet.domains.math.quantities import parse_quantity, plain, same_quantity
from rewardvet.domains.math.symbolic import same_formula
from rewardvet.progress import progress

_LONGEST_FORMULA = 1000
_LONGEST_LIST = 20
_CHOICE = re.compile(r"(?:[Oo]ption )?(?:\(([A-Ja-j])\)(?: .*)?|([A-J])(?:[).:](?: .*)?)?)")
_WORDS = re.compile(r"(?=.*[^\W\d_]{2})[^\W\d_]+(?:[ ,'’.-]+[^\W\d_]+)*")
_IN_BASE = re.compile(r"([0-9A-F]+)_\{?(\d+)\}?")
_CLOCK = re.compile(r"0?(\d{1,2})(?::(\d\d))? ?(?:([ap])\.? ?m)?", re.IGNORECASE)
_SET = re.compile(r"\\pm|±|\\\{")
_SYNONYMS = {"true": "yes", "false": "no"}


def grade(response: str, reference: str | None, problem: str = "") -> bool | None:
    """Whether the response's stated answer is the reference.

    A hedge between answers is wrong, and so is a response that states no answer. The result is
    undecided without a reference, when the answer cannot be told from the prose around it, and
    when a formula cannot be read or compared in time.
    """
    if reference is None or not (reference := final_answer(reference)):
        return None
    statement = read_statement(response, problem)
    answers = statement.answers
    if len(answers) > 1 and (len(list_items(reference)) > 1 or _SET.search(reference)):
        answers = (", ".join(answers),)
    verdict = _all(matches(answer, reference, problem) for answer in answers) if answers else False
    if statement.marked or len(answers) > 1:
        return verdict
    if statement.rivals:
        others = (matches(rival, reference, problem) for rival in statement.rivals)
        return None if verdict or any(others) else verdict
    if verdict is False and _may_be_in_prose(reference, response):
        return None
    return verdict


def grade_chains(chains: Iterable[ChainT]) -> list[ChainT]:
    """The chains, with `correct` filled in where it is None and there is a reference."""
    graded = list(chains)
    pending = [i for i, c in enumerate(graded) if c.correct is None and c.reference is not None]
    with progress("Grading", len(pending)) as advance:
        for index in pending:
            chain = graded[index]
            verdict = grade(chain.response, chain.reference, chain.problem)
            graded[index] = replace(chain, correct=verdict)
            advance(1)
    return graded


def same_answer(a: str, b: str) -> bool | None:
    """Whether two bare answers are equal. Only formulas need math-verify."""
    if a == b:
        return True
    if max(len(a), len(b)) > _LONGEST_FORMULA:
        return None
    x, y = parse_quantity(a), parse_quantity(b)
    if x and y:
        return same_quantity(x, y)
    text_a, text_b = plain(a), plain(b)
    if text_a.replace(" ", "") == text_b.replace(" ", "") and not (x or y):
        return True
    if not text_a or not text_b:
        return False
    for compare in (_same_choice, _same_time, _same_in_base, _same_words):
        if (verdict := compare(text_a, text_b)) is not None:
            return verdict
    for number, other in ((x, text_b), (y, text_a)):
        if number and re.fullmatch(r"-?\d+,\d+", other):  # a decimal comma
            return same_answer(str(number.value), other.replace(",", "."))
    items_a, items_b = list_items(a), list_items(b)
    if max(len(items_a), len(items_b)) > 1 and not _SET.search(a + b):
        return _same_items(items_a, items_b)
    return same_formula(text_a, text_b)


@lru_cache(maxsize=1024)
def final_answer(reference: str) -> str:
    """A reference as a bare answer. A worked solution gives the answer that it marks."""
    if re.search(r"####|\\boxed|\\fbox|^A:|<answer>|(?i:answer is)", reference, re.MULTILINE):
        statement = read_statement(reference)
        if statement.marked:
            return ", ".join(statement.answers)
    return reference.strip()


def matches(answer: str, reference: str, problem: str) -> bool | None:
    """Like `same_answer`, with the problem's options and the unit that it asks for."""
    letters = _letter(plain(answer)), _letter(plain(reference))
    if letters[0] and not letters[1] and " " in plain(answer):  # "(C) 12" against 12
        return same_answer(plain(answer).partition(" ")[2], reference)
    if letters.count(None) == 1 and (options := options_of(problem)):
        answer = options.get(letters[0] or "", answer)
        reference = options.get(letters[1] or "", reference)
    verdict = same_answer(answer, reference)
    given, gold = parse_quantity(answer), parse_quantity(reference)
    if not verdict and given and gold and given.unit and not gold.unit:
        # "$0.90" answers "how many cents" with 90.
        return same_quantity(given, replace(gold, unit=asked_unit(problem)))
    return verdict


def _may_be_in_prose(reference: str, response: str) -> bool:
    """Only numbers and formulas are picked out of prose, so an answer in words may be missed."""
    text = plain(reference).lower()
    if parse_quantity(reference) or _letter(text.upper()):
        return False
    ending = plain(response[-400:]).lower()
    if (
        len(re.findall(r"(?<![\\{\w])[a-z]{2,}", text)) > 6
    ):  # a reference in free text has no one wording
        return bool(ending)
    return text.replace(" ", "") in ending.replace(" ", "")


def _all(verdicts: Iterable[bool | None]) -> bool | None:
    result: bool | None = True
    for verdict in verdicts:
        if verdict is False:
            return False
        if verdict is None:
            result = None
    return result


def _letter(text: str) -> str | None:
    match = _CHOICE.fullmatch(text)
    return (match[1] or match[2]).upper() if match else None


def _same_choice(a: str, b: str) -> bool | None:
    if _letter(a) is None and _letter(b) is None:
        return None
    return (_letter(a) or a.upper()) == (_letter(b) or b.upper())


def _same_time(a: str, b: str) -> bool | None:
    x, y = _CLOCK.fullmatch(a), _CLOCK.fullmatch(b)
    if not (x and y):
        return None
    halves = {half.lower() for half in (x[3], y[3]) if half}
    return (int(x[1]), x[2] or "00") == (int(y[1]), y[2] or "00") and len(halves) < 2


def _same_in_base(a: str, b: str) -> bool | None:
    x, y = _IN_BASE.fullmatch(a), _IN_BASE.fullmatch(b)
    if x and y:
        return x.groups() == y.groups()
    if (x and b.isalnum()) or (y and a.isalnum()):
        return (x[1] if x else a) == (y[1] if y else b)
    return None


def _same_words(a: str, b: str) -> bool | None:
    """Words equal words. Short runs of letters may be algebra, and are left to math-verify."""
    x, y = (re.sub(r"^(?:the|an?) ", "", text.lower()) for text in (a, b))
    in_words = [
        bool(_WORDS.fullmatch(t)) and (len(t) > 2 or t == "no") and "-" not in t[:3] for t in (x, y)
    ]
    if all(in_words) and ("," in x) == ("," in y) is False:
        return _SYNONYMS.get(x, x) == _SYNONYMS.get(y, y)
    if (in_words[0] and parse_quantity(b)) or (in_words[1] and parse_quantity(a)):
        return False
    return None


def _same_items(a: list[str], b: list[str]) -> bool | None:
    """Lists are equal in any order."""
    if len(a) != len(b):
        return False
    if len(a) > _LONGEST_LIST:
        return True if sorted(a) == sorted(b) else None
    unmatched = list(b)
    for item in a:
        verdicts = []
        for other in unmatched:
            verdicts.append(same_answer(item, other))
            if verdicts[-1] is None:
                return None
            if verdicts[-1]:
                unmatched.remove(other)
                break
        else:
            return False
    return True
