"""Chains whose labels follow from one planted word, which a tiny model can learn in seconds."""

import random

from rewardvet.chain import Chain

GOOD, BAD = "so 12 pens", "so 12 box"


def chains(problems=24, seed=0):
    draw, made = random.Random(seed), []
    for number in range(problems):
        for sibling in range(2):
            labels = [True, True, sibling == 0]
            draw.shuffle(labels)
            made.append(
                Chain(
                    id=f"{number}-{sibling}",
                    problem=f"Box {seed}{number}?",
                    steps=tuple(GOOD if label else BAD for label in labels),
                    reference="12",
                    correct=all(labels),
                    step_labels=tuple(labels),
                    step_values=tuple(0.8 if label else 0.3 for label in labels),
                )
            )
    return made


def verdicts(problems=24, seed=0):
    """Two-sentence responses, of which the wrong ones hold BAD."""
    return [
        Chain(
            f"{n}-{right}", f"Box {seed}{n}?", ("Each holds.", text), reference="12", correct=right
        )
        for n in range(problems)
        for right, text in ((True, GOOD), (False, BAD))
    ]
