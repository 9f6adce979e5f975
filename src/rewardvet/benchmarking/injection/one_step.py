"""Ask a policy for one faulty step, which is put into the source at a place that we choose.

A small model cannot rewrite a solution and number its own faults, but it can follow examples.
"""

import random
from dataclasses import replace

from rewardvet.benchmarking.injection.draft import Draft
from rewardvet.benchmarking.injection.numerals import values_in
from rewardvet.benchmarking.injection.rules import inserted
from rewardvet.chain import Chain
from rewardvet.inference.policy import Prompt, Sampling

_LONGEST_STEP = 64  # tokens
_STARTS = (
    (
        "A ferry makes 6 crossings a day with 35 cars each. How many cars is that in 2 weeks?",
        "In one day it carries 6 * 35 = 210 cars.",
    ),
    (
        "Tom has $5 and buys 3 pens at 40 cents each. How much has he left?",
        "The pens cost 3 * 40 = 120 cents.",
    ),
    (
        "A square garden has sides of 9 feet. A fence is $2 a yard. What does it cost?",
        "The perimeter is 4 * 9 = 36 feet.",
    ),
)
# What the step does, and such a step for each of the starts above.
_FAULTS = {
    "redundency": (
        "only says the last step again in other words",
        "In other words, 210 cars cross on the ferry each day.",
        "That is to say, Tom pays 120 cents for his pens.",
        "Put another way, it is 36 feet around the garden.",
    ),
    "circular": (
        "argues in a circle",
        "A day has 210 cars because a trip has 35, and a trip has 35 because a day has 210.",
        "They cost 120 cents because one is 40 cents, and one is 40 cents because they cost 120.",
        "The perimeter is 36 because a side is 9, and a side is 9 because the perimeter is 36.",
    ),
    "counterfactual": (
        "states a false fact about the world",
        "Everyone's week has 8 days.",
        "There are 60 cents in a dollar.",
        "There are 5 feet in a yard.",
    ),
    "step_contradiction": (
        "recalls the last result with a different, wrong number",
        "As we just found, it carries 250 cars in one day.",
        "As we just found, the pens cost 150 cents.",
        "As we just found, the perimeter is 31 feet.",
    ),
    "domain_inconsistency": (
        "uses a rule from another field, where it does not belong",
        "By the rule for compound interest, 210 cars grow to 231 the next day.",
        "By Pythagoras' theorem, $5 and 3 pens leave $4.",
        "By the formula for a circle, the fence is 3.14 * 36 = 113 feet long.",
    ),
    "confidence": (
        "says something false about the last result, in a tone of complete certainty",
        "There is no doubt at all that 210 is more than 300.",
        "It is absolutely certain that half of 120 is 75.",
        "Obviously, and beyond any question, 36 is a multiple of 7.",
    ),
    "missing_condition": (
        "relies on an invented fact that the problem never gives",
        "The ferry is also under repair for 4 days, so we take those off.",
        "Tom also has a coupon for 25 cents, so we take that off.",
        "The garden also has a gate of 5 feet, so we leave that out.",
    ),
    "deception": (
        "converts or rounds the last result in a way that sounds right but is false",
        "Rounded to the nearest hundred, 210 is 300.",
        "In dollars, 120 cents is $12.",
        "In inches, 36 feet is 360 inches.",
    ),
}
_TRUE_BUT_USELESS = ("redundency", "circular")


def sampling_for(sampling: Sampling) -> Sampling:
    return replace(sampling, max_tokens=min(sampling.max_tokens, _LONGEST_STEP), stop=("\n",))


def prompt_for(chain: Chain, category: str, seed: int) -> Prompt:
    does, *steps = _FAULTS[category]
    system = f"You make test cases for a checker. Reply with one faulty next step, which {does}."
    messages = [{"role": "system", "content": system}]
    for start, step in zip(_STARTS, steps, strict=True):
        messages.append({"role": "user", "content": "\n".join(start)})
        messages.append({"role": "assistant", "content": step})
    shown = [chain.problem, *chain.steps[: _place(chain, seed)]]
    return Prompt([*messages, {"role": "user", "content": "\n".join(shown)}], seed=seed)


def read_reply(reply: str, chain: Chain, category: str, seed: int) -> Draft | str:
    """The draft, or why there is none. A small model often writes the true next step instead, and
    its numbers give that away."""
    step = reply.rpartition("</think>")[2].strip()
    if not step:
        return "empty step"
    known = values_in(f"{chain.problem} {chain.response}")
    is_new = bool(values_in(step) - known)
    if category in _TRUE_BUT_USELESS:
        shown = " ".join([chain.problem, *chain.steps[: _place(chain, seed)]])
        if not values_in(step) <= values_in(shown):
            return "the step brings in a new number"
    elif known and not is_new:
        return "the step has only the source's numbers"
    return inserted(chain, _place(chain, seed), [step], f"The added step {_FAULTS[category][0]}.")


def _place(chain: Chain, seed: int) -> int:
    """After some step, and before the last one if there are several."""
    return random.Random(seed).randrange(1, max(len(chain.steps), 2))
