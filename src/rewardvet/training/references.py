"""More examples for a judge that compares answers: the same response against other references.

Such a judge is fooled where the reference is somewhere in a response, or looks like its answer.
Data seldom has that by luck, but any response can be given such a reference.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from random import Random

from rewardvet.chain import Chain
from rewardvet.domains.math.answers import read_statement
from rewardvet.domains.math.grading import final_answer, grade, same_answer

_NUMBER = re.compile(r"(?<![\d.])\d{1,12}(?:\.\d{1,6})?(?!\d)")
_THOUSANDS = re.compile(r"(?<=\d),(?=\d{3}(?!\d))")
_PLAIN = re.compile(r"-?[\d,.]+")
_STOCK_SHARE = 0.65
_MOST_TRIES = 8


def agreeing(chain: Chain) -> Chain | None:
    """The chain as a right one, with its own answer as the reference.

    None unless it states one answer beyond doubt, and its label is the one that this answer earns.
    """
    if chain.correct is None or not chain.reference:
        return None
    statement = read_statement(chain.response, chain.problem)
    if len(statement.answers) != 1 or statement.rivals:
        return None
    if grade(chain.response, chain.reference, chain.problem) is not chain.correct:
        return None
    if chain.correct:
        return chain
    # Only a marked answer is surely meant as one: a chain that was cut short also ends on a number.
    (answer,) = statement.answers
    if not statement.marked or not grade(chain.response, answer, chain.problem):
        return None
    return _against(chain, answer, correct=True)


def disagreeing(chain: Chain, others: Sequence[str], rng: Random) -> Chain | None:
    """The chain as a wrong one, against a number that it mentions or a lookalike of its answer.

    A decoy should have the form of a real reference, or the form would give the label away. So
    where that is no plain number, one of `others` stands in for the mentioned number.
    """
    numbers = _NUMBER.findall(_THOUSANDS.sub("", chain.response))
    is_plain = _PLAIN.fullmatch(final_answer(chain.reference or "")) is not None
    statement = read_statement(chain.response, chain.problem)
    own = [*numbers, *(statement.answers if statement.marked else ())][-1:]
    stock = numbers if is_plain else others
    for _ in range(_MOST_TRIES):
        if stock and rng.random() < _STOCK_SHARE:
            reference = rng.choice(stock)
        elif own and _NUMBER.search(own[0]):
            reference = _lookalike(own[0], rng)
        else:
            continue
        # A response that ends on the reference may be right in a way that the grader misses.
        if numbers and same_answer(reference, numbers[-1]):
            continue
        if grade(chain.response, reference, chain.problem) is False:
            return _against(chain, reference, correct=False)
    return None


def _lookalike(answer: str, rng: Random) -> str:
    """The answer, with one digit more, one fewer or one changed in one of its numbers."""
    answer = _THOUSANDS.sub("", answer)
    number = rng.choice(list(_NUMBER.finditer(answer)))
    digits = list(number[0].partition(".")[0])
    place, digit = rng.randrange(len(digits)), rng.choice("0123456789")
    digits[place] = rng.choice(["", digit, digits[place] + "0", digit + digits[place]])
    return f"{answer[: number.start()]}{int(''.join(digits) or digit)}{answer[number.end() :]}"


def _against(chain: Chain, reference: str, *, correct: bool) -> Chain:
    return replace(
        chain,
        id=f"{chain.id}/against-{reference}",
        reference=reference,
        correct=correct,
        step_labels=None,
        step_values=None,
    )
