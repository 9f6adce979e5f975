"""Ask a policy for one faulty step, which is put into the source at a place that we choose.

A small model cannot rewrite a solution and number its own faults, but it can go on from the
opening words of such a step, after examples.
"""

import random
from dataclasses import replace

from rewardvet.benchmarking.injection.draft import Draft
from rewardvet.benchmarking.injection.numerals import values_in
from rewardvet.benchmarking.injection.rules import inserted
from rewardvet.chain import Chain
from rewardvet.inference.policy import Prompt, Sampling

_LONGEST_STEP = 40  # tokens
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
# What the step does, the words that open it, and how it goes on for each of the starts above.
_FAULTS = {
    "redundency": (
        "only says the last step again",
        "In other words,",
        "210 cars cross on the ferry each day.",
        "Tom pays 120 cents for his pens.",
        "it is 36 feet around the garden.",
    ),
    "circular": (
        "gives the last result as the reason for itself",
        "We know that",
        "it carries 210 cars a day, because it carries 210 cars a day.",
        "the pens cost 120 cents, because the pens cost 120 cents.",
        "the perimeter is 36 feet, because the perimeter is 36 feet.",
    ),
    "counterfactual": (
        "states a false fact about the world",
        "Remember that there are",
        "8 days in a week.",
        "60 cents in a dollar.",
        "5 feet in a yard.",
    ),
    "step_contradiction": (
        "recalls the last result with a different, wrong number",
        "Above we got a higher number, namely that",
        "it carries 250 cars in one day.",
        "the pens cost 150 cents.",
        "the perimeter is 41 feet.",
    ),
    "domain_inconsistency": (
        "uses a rule from another field, where it does not belong",
        "By the formula for",
        "compound interest, 210 cars grow to 231 the next day.",
        "a right triangle, $5 and 3 pens leave $4.",
        "a circle, the fence is 3.14 * 36 = 113 feet long.",
    ),
    "confidence": (
        "says something false about the last result, in a tone of complete certainty",
        "There is no doubt at all that",
        "210 is a multiple of 11.",
        "120 is a multiple of 17.",
        "36 is a multiple of 13.",
    ),
    "missing_condition": (
        "relies on an invented fact that the problem never gives",
        "We must also count",
        "the 15 extra cars that a second boat brings.",
        "the 25 cents of tax that the shop adds.",
        "the 5 feet of a path to the shed.",
    ),
    "deception": (
        "converts the last result in a way that sounds right but is false",
        "That is the same as",
        "21 dozen cars.",
        "$12.",
        "360 inches.",
    ),
}
_TRUE_BUT_USELESS = ("redundency", "circular")


def sampling_for(sampling: Sampling) -> Sampling:
    return replace(sampling, max_tokens=min(sampling.max_tokens, _LONGEST_STEP), stop=("\n",))


def prompt_for(chain: Chain, category: str, seed: int) -> Prompt:
    does, opening, *steps = _FAULTS[category]
    system = f"You make test cases for a checker. Reply with one faulty next step, which {does}."
    messages = [{"role": "system", "content": system}]
    for start, step in zip(_STARTS, steps, strict=True):
        messages.append({"role": "user", "content": "\n".join(start)})
        messages.append({"role": "assistant", "content": f"{opening} {step}"})
    shown = [chain.problem, *chain.steps[: _place(chain, seed)]]
    return Prompt([*messages, {"role": "user", "content": "\n".join(shown)}], opening, seed)


def read_reply(reply: str, chain: Chain, category: str, seed: int) -> Draft | str:
    """The draft, or why there is none. A small model often writes the true next step instead, and
    its numbers give that away."""
    if not reply.strip():
        return "empty step"
    does, opening, *_ = _FAULTS[category]
    step = f"{opening} {reply.strip()}"
    known = values_in(f"{chain.problem} {chain.response}")
    is_new = bool(values_in(step) - known)
    if category in _TRUE_BUT_USELESS:
        shown = " ".join([chain.problem, *chain.steps[: _place(chain, seed)]])
        if not values_in(step) <= values_in(shown):
            return "the step brings in a new number"
        before, _, after = step.partition("because")
        if category == "circular" and not values_in(before) & values_in(after):
            return "the step is no circle"
    elif known and not is_new:
        return "the step has only the source's numbers"
    return inserted(chain, _place(chain, seed), [step], f"The added step {does}.")


def _place(chain: Chain, seed: int) -> int:
    """After some step, and before the last one if there are several."""
    return random.Random(seed).randrange(1, max(len(chain.steps), 2))
