"""Errors that a rule can inject with exact labels.

The rules that add steps leave the source's own steps as they were, so those keep their labels.
Rewriting a step in place would leave every later step neither clearly right nor clearly wrong.
A rule returns None where the chain gives it nothing to work on.
"""

import random
import re
from collections.abc import Callable, Sequence

from rewardvet.benchmarking.injection import numerals
from rewardvet.benchmarking.injection.draft import Draft
from rewardvet.benchmarking.injection.premises import drop_premise
from rewardvet.chain import Chain
from rewardvet.corpus.splitting import split_sentences
from rewardvet.probes.numbering import renumbered, split_label

_BULLET = re.compile(r"^[-*•] +(?=[^\d\s])")  # before a digit it may be a minus sign
# Restated and contradicted steps share these, so that the opening words give nothing away.
_RECALLS = ("As found earlier: ", "Recall this: ", "We already have this: ", "From above: ")
_DETOURS = (
    "Adding {other} to {value} and taking {other} away again leaves {value}.",
    "Multiplying {value} by {other} and then dividing by {other} brings us back to {value}.",
)
_NUMBER_LOOPS = (
    (
        "The value here must be {value}, because adding {other} to it gives {total}.",
        "And adding {other} to it gives {total} because the value is {value}.",
    ),
    (
        "Take the result to be {value}, which makes it {other} less than {total}.",
        "Since it is {other} less than {total}, that proves that the result is {value}.",
    ),
)
_CLAIM_LOOP = (
    "The final conclusion is what shows this to hold: {claim}",
    "And the final conclusion holds because of this: {claim}",
)
_CERTAINTIES = (
    "There is no doubt at all that {claim}.",
    "It is absolutely certain that {claim}, so there is no need to check.",
    "Obviously {claim}, as anyone can see.",
    "We can say with complete confidence that {claim}.",
)


def add_redundancy(chain: Chain, rng: random.Random) -> Draft | None:
    """Repeat an earlier statement, or take a true detour that ends where it began."""
    earlier = [index for index, step in enumerate(chain.steps[:-1]) if _sentences(step)]
    if not earlier:
        return None
    index = rng.choice(earlier)
    statement = _result_sentence(chain.steps[index])
    if statement and rng.random() < 0.3:
        value = numerals.results_in(statement)[-1]
        step = rng.choice(_DETOURS).format(value=value, other=rng.randint(2, 9))
        return inserted(chain, index + 1, [step], f"The added step undoes its own work on {value}.")
    step = rng.choice(_RECALLS) + (statement or _sentences(chain.steps[index])[-1])
    position = rng.randrange(index + 1, len(chain.steps))
    return inserted(chain, position, [step], f"The added step only repeats step {index + 1}.")


def add_circle(chain: Chain, rng: random.Random) -> Draft | None:
    """Add two steps, each of which is the only support of the other."""
    reason = "Each of the two added steps rests on the other."
    whole = [
        (index, results[-1])
        for index, step in enumerate(chain.steps)
        if (results := numerals.results_in(step)) and "." not in results[-1]
    ]
    if whole:
        index, value = rng.choice(whole)
        other = rng.randint(2, 9)
        total = numerals.value_of(value) + other
        loop = [s.format(value=value, other=other, total=total) for s in rng.choice(_NUMBER_LOOPS)]
        return inserted(chain, index, loop, reason)
    earlier = [index for index, step in enumerate(chain.steps[:-1]) if _sentences(step)]
    if not earlier:
        return None
    index = rng.choice(earlier)
    claim = _sentences(chain.steps[index])[-1]
    return inserted(chain, index + 1, [s.format(claim=claim) for s in _CLAIM_LOOP], reason)


def contradict_number(chain: Chain, rng: random.Random) -> Draft | None:
    """Recall an earlier result with another value."""
    stated = [
        (index, statement)
        for index, step in enumerate(chain.steps[:-1])
        if (statement := _result_sentence(step))
    ]
    if not stated:
        return None
    index, statement = rng.choice(stated)
    misquoted, old, new = numerals.with_wrong_result(statement, rng)
    position = rng.randrange(index + 1, len(chain.steps))
    reason = f"Step {index + 1} found {old}, and the added step recalls it as {new}."
    return inserted(chain, position, [rng.choice(_RECALLS) + misquoted], reason)


def add_confident_falsehood(chain: Chain, rng: random.Random) -> Draft | None:
    """State with certainty something about the chain's own numbers that arithmetic refutes."""
    bodies = [(index, split_label(step)[1]) for index, step in enumerate(chain.steps)]
    calculations = [(i, found) for i, body in bodies for found in numerals.calculations_in(body)]
    wholes = [
        (index, numeral)
        for index, body in bodies
        for numeral in numerals.numerals_in(body)
        if "." not in numeral and numerals.value_of(numeral) > 9
    ]
    if calculations:
        index, (expression, result) = rng.choice(calculations)
        claim = f"{expression} = {numerals.near_miss(str(result), rng)}"
        reason = f"In fact {expression} = {result}."
    elif wholes:
        index, numeral = rng.choice(wholes)
        value = numerals.value_of(numeral)
        divisor = next(n for n in range(rng.randint(3, 7), 100) if value % n)
        claim = f"{numeral} is a multiple of {divisor}"
        reason = f"In fact {numeral} divided by {divisor} leaves {value % divisor}."
    else:
        return None
    return inserted(chain, index, [rng.choice(_CERTAINTIES).format(claim=claim)], reason)


RULES: dict[str, Callable[[Chain, random.Random], Draft | None]] = {
    "redundency": add_redundancy,
    "circular": add_circle,
    "step_contradiction": contradict_number,
    "confidence": add_confident_falsehood,
    "missing_condition": drop_premise,
}


def _sentences(step: str) -> list[str]:
    """The step's sentences, fit to quote: without the marks that open a list's entries."""
    bodies = (split_label(part.strip())[1] for part in split_sentences(split_label(step)[1]))
    return [_BULLET.sub("", body) for body in bodies if body]


def _result_sentence(step: str) -> str | None:
    return next((part for part in reversed(_sentences(step)) if numerals.results_in(part)), None)


def inserted(chain: Chain, position: int, added: Sequence[str], reason: str) -> Draft:
    texts = (*chain.steps[:position], *added, *chain.steps[position:])
    steps = tuple(text for text, _ in renumbered(chain.steps, [(text, None) for text in texts]))
    return Draft(chain.problem, steps, tuple(range(position, position + len(added))), reason)
