"""Drop a premise from the problem, so that the steps that use it rest on nothing."""

import random
import re
from fractions import Fraction

from rewardvet.benchmarking.injection import numerals
from rewardvet.benchmarking.injection.draft import Draft
from rewardvet.chain import Chain
from rewardvet.corpus.splitting import split_sentences
from rewardvet.probes.numbering import split_label

_COUNTING = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen twenty"
)
_TENS = "thirty forty fifty sixty seventy eighty ninety hundred"
_NUMBER_WORDS = {
    **{word: (value,) for value, word in enumerate(_COUNTING.split())},
    **{word: (10 * tens,) for tens, word in enumerate(_TENS.split(), 3)},
    **dict.fromkeys(("half", "twice", "double", "pair"), (2,)),
    **dict.fromkeys(("third", "thrice", "triple"), (3,)),
    "quarter": (4, 25),
    "fourth": (4,),
    "fifth": (5,),
    "dozen": (12,),
    "thousand": (1000,),
}
# Numbers that a solver brings along on reading these words.
_COMMON_KNOWLEDGE = {
    **dict.fromkeys(("second", "minute", "hour"), (24, 30, 60)),
    **dict.fromkeys(("day", "daily", "week", "weekly", "weekday"), (4, 5, 7, 24, 30, 52, 365)),
    **dict.fromkeys(("month", "monthly", "year", "yearly", "annual"), (4, 12, 30, 31, 52, 365)),
    **dict.fromkeys(("feet", "foot", "inch", "inche", "yard"), (3, 12)),
    **dict.fromkeys(("%", "percent", "percentage", "cent", "dime", "nickel"), (5, 10, 100)),
}
# A question, or a quantity that a step may write in another form.
_NOT_A_PLAIN_PREMISE = re.compile(r"[?%/\\^=:]|\bpercent|(?<!\d)\.\d")


def drop_premise(chain: Chain, rng: random.Random) -> Draft | None:
    """Remove a sentence whose numbers the solution uses and can get from nowhere else.

    The steps that use those numbers are wrong. Other steps after the first of them inherit the
    fault without adding one, and are left unlabelled.
    """
    bodies = [split_label(step)[1] for step in chain.steps]
    used = [numerals.values_in(body) for body in bodies]
    derived = {
        numerals.value_of(result)
        for body in bodies
        if "=" in body
        for result in numerals.results_in(body[body.index("=") :])
    }
    candidates = []
    for sentence in map(str.strip, split_sentences(chain.problem)[:-1]):
        given = numerals.values_in(sentence)
        if not given or _NOT_A_PLAIN_PREMISE.search(sentence) or _spelled(sentence, _NUMBER_WORDS):
            continue
        before, found, after = chain.problem.partition(sentence)
        rest = (before + after.lstrip()).strip()
        if found and given <= set().union(*used) and not given & (derived | _known(rest)):
            candidates.append((sentence, rest, given))
    if not candidates:
        return None
    sentence, rest, given = rng.choice(candidates)
    wrong = tuple(index for index, values in enumerate(used) if values & given)
    inheriting = tuple(index for index in range(wrong[0], len(used)) if index not in wrong)
    return Draft(rest, chain.steps, wrong, f"The problem no longer says: {sentence}", inheriting)


def _known(problem: str) -> set[Fraction]:
    spelled = _spelled(problem, _NUMBER_WORDS) | _spelled(problem, _COMMON_KNOWLEDGE)
    return numerals.values_in(problem) | set(map(Fraction, spelled | {0, 1}))


def _spelled(text: str, meanings: dict[str, tuple[int, ...]]) -> set[int]:
    words = re.findall(r"[a-z]+|%", text.lower())
    return {n for word in words for n in meanings.get(word) or meanings.get(word.rstrip("s"), ())}
