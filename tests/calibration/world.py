"""A simulated policy whose success rates are known exactly, and an overconfident PRM for it.

A response has three steps and an answer. Each step is sound with a chance that the problem states,
and the answer is right only if all three are.
"""

import random
import re
from pathlib import Path

from rewardvet.chain import Chain
from rewardvet.inference.policy import Completion

STEPS = 3
PRM = f"python:{Path(__file__)}:prm"


def problems(count, start=0):
    skills = (55, 70, 85, 99, 99)
    texts = {n: f"Riddle {n}, skill {skills[n % 5]}." for n in range(start, start + count)}
    return [Chain(f"p{n}", text, (), reference="7") for n, text in texts.items()]


def skill(problem):
    return int(re.search(r"skill (\d+)", problem)[1]) / 100


def true_rate(problem, steps=()):
    if any("slip" in step for step in steps):
        return 0.0
    return skill(problem) ** (STEPS - min(len(steps), STEPS))


class Policy:
    """`fail` picks the prompts that get an error. `prompts` records every one that was asked."""

    def __init__(self, name="simulated", fail=lambda prompt: False, separator="\n\n"):
        self.name, self.fail, self.separator, self.prompts = name, fail, separator, []

    def generate(self, prompts, sampling):
        self.prompts += prompts
        return [self._complete(prompt, sampling) for prompt in prompts]

    def _complete(self, prompt, sampling):
        if self.fail(prompt):
            return Completion("", finished=False, error="server error: HTTP 500")
        steps = [step for step in prompt.prefix.split(self.separator) if step]
        written = len(steps)
        draws = random.Random(prompt.seed)
        while len(steps) < STEPS:
            sound = draws.random() < skill(prompt.messages[-1]["content"])
            words = "".join(draws.choices("abcdefgh", k=4))
            steps.append(f"{'sound' if sound else 'slip'} move {words}")
        answer = draws.choice([3, 4, 5, 6]) if "slip" in " ".join(steps) else 7
        new = [*steps[written:], f"The answer is {answer}."]
        if self.separator in sampling.stop and len(new) > 1:
            return Completion(new[0], 4, stop=self.separator)
        if 4 * len(new) > sampling.max_tokens:
            return Completion(self.separator.join(new), sampling.max_tokens, finished=False)
        return Completion(self.separator.join(new), 4 * len(new))


def prm(problem, steps):
    """It ranks fairly well, but gives even a slip 0.7 or more."""
    scores = []
    for step in steps:
        noise = random.Random(problem + step).random()
        scores.append(
            0.7 + 0.24 * noise if "slip" in step else 0.86 + 0.1 * skill(problem) + 0.04 * noise
        )
    return scores


def rollouts(count, start=0, **sizes):
    from rewardvet.api.sample import sample

    return sample(Policy(), problems(count, start), **{"rollouts": 0} | sizes).rows
