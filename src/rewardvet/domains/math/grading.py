"""Grade a response against a reference: right (True), wrong (False) or undecided (None)."""

import re
from functools import lru_cache

from rewardvet.domains.math.answers import options_of, read_statement, reply_of
from rewardvet.domains.math.context import in_context
from rewardvet.domains.math.equivalence import equivalent
from rewardvet.domains.math.notation import named
from rewardvet.domains.math.quantities import in_one_unit, parse_quantity, plain
from rewardvet.domains.math.verdicts import all_of, any_of
from rewardvet.domains.math.wording import option_letter

# What tables write in a cell that has no value.
_MISSING = re.compile(r"(?i:-?nan|#?n/a|null|<na>)|NA|")


def grade(response: str, reference: str | None, problem: str = "") -> bool | None:
    """Whether the response's stated answer is the reference.

    A hedge between answers is wrong, and so is a response that states no answer. The result is
    undecided without a reference, when the answer cannot be told from the prose around it, and
    when the two cannot be compared: a formula that cannot be read, a sentence, a rounded number.
    """
    if reference is None or _MISSING.fullmatch(reference := final_answer(reference)):
        return None
    statement = read_statement(response, problem)
    answers = statement.answers
    verdict = (
        all_of(matches(answer, reference, problem) for answer in answers) if answers else False
    )
    is_simple = parse_quantity(reference) or option_letter(plain(reference))
    if not verdict and (not is_simple or in_one_unit(statement.phrase)):
        # Against a list, a tuple or a sentence, the parts of a statement may be one answer.
        whole = [statement.phrase, ", ".join(answers) if len(answers) > 1 else ""]
        verdict = any_of([verdict, *(matches(text, reference, problem) for text in whole if text)])
    if (
        verdict
        and all(named(plain(text))[0] for text in (statement.phrase, reference))
        and not is_simple
    ):
        verdict = matches(statement.phrase, reference, problem) or None  # the name counts too
    if statement.marked and statement.rivals and verdict is False:
        return None if _may_be_the_option(statement.rivals[0], reference, problem) else False
    if statement.marked or len(answers) > 1:
        return verdict
    if statement.rivals:
        others = (matches(rival, reference, problem) for rival in statement.rivals)
        return None if verdict or any(others) else verdict
    if verdict is False and _may_be_in_prose(reference, reply_of(response, problem)):
        return None
    return verdict


def same_answer(a: str, b: str) -> bool | None:
    """Whether two bare answers are equal. Only formulas need math-verify."""
    return a == b or equivalent(a, b)


@lru_cache(maxsize=1024)
def final_answer(reference: str) -> str:
    """A reference as a bare answer. A worked solution gives the answer that it marks."""
    if re.search(r"####|\\boxed|\\fbox|^A:|<answer>|(?i:answer is)", reference, re.MULTILINE):
        statement = read_statement(reference)
        if statement.marked:
            return ", ".join(statement.answers)
    return reference.strip()


def matches(answer: str, reference: str, problem: str) -> bool | None:
    """Like `same_answer`, with the problem's options and what its question asks for."""
    if _MISSING.fullmatch(reference.strip()):
        return None
    letters = option_letter(plain(answer)), option_letter(plain(reference))
    if letters.count(None) == 1:
        options = options_of(problem)
        answer, reference = (_option_text(text, options) for text in (answer, reference))
    verdict = answer == reference or equivalent(answer, reference, problem)
    return verdict or any_of([verdict, in_context(answer, reference, problem)])


def _option_text(text: str, options: dict[str, str]) -> str:
    """What a letter stands for: the 12 of "(C) 12", or the problem's option C."""
    if not (letter := option_letter(plain(text))):
        return text
    written = plain(text).partition(" ")[2]
    has_text = written.isdigit() or (len(written) > 1 and not option_letter(written))
    return written if has_text else options.get(letter, text)


def _may_be_the_option(value: str, reference: str, problem: str) -> bool:
    """Without the options, a letter after a value may stand for that value."""
    return not options_of(problem) and matches(value, reference, problem) is not False


def _may_be_in_prose(reference: str, response: str) -> bool:
    """Only numbers and formulas are picked out of prose, so an answer in words may be missed."""
    text = plain(reference).lower()
    if parse_quantity(reference) or option_letter(text.upper()):
        return False
    ending = plain(response[-400:]).lower()
    if (
        len(re.findall(r"(?<![\\{\w])[a-z]{2,}", text)) > 6
    ):  # a reference in free text has no one wording
        return bool(ending)
    return text.replace(" ", "") in ending.replace(" ", "")
