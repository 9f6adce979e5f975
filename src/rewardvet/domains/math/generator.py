"""Seeded word problems with right and wrong solutions, for when there is no data at hand.

A wrong solution is a right one with one slip, carried through. Its wording is drawn in the same
way and each of its numbers has as many digits, so only the arithmetic tells the two apart.
"""

from functools import reduce
from random import Random

from rewardvet.chain import Chain
from rewardvet.domains.math.stories import OPERATIONS, Result, Story, StoryStep, write_story
from rewardvet.errors import InputError

LEVELS = ("easy", "medium", "hard")
DEFAULT_PROBLEMS = 100

_SLIPS = (-10, -3, -2, -1, 1, 2, 3, 10)
_CONCLUSIONS = ("The answer is {}.", "So the answer is {}.", "The final answer is {}.")


def generate(
    problems: int, *, seed: int = 0, difficulty: str = "mixed", siblings: int = 4
) -> list[Chain]:
    """`siblings` solutions to each of `problems` problems. More problems extend the same list.

    Of every twenty problems, two have only wrong solutions and one has only right ones.
    A step's label is true when the number that it states is the true one, so a slip also makes
    false the steps that depend on it. `meta["depends_on"]` lists the steps that each step needs.
    """
    if difficulty not in (*LEVELS, "mixed"):
        raise InputError(
            f"There is no difficulty {difficulty!r}. Use generated:easy, :medium or :hard."
        )
    if siblings < 1:
        raise InputError(f"A problem needs at least one solution, not {siblings}.")
    chains = []
    written: set[str] = set()
    for index in range(problems):
        rng = Random(f"{seed}/{difficulty}/{index}")
        level = LEVELS[index % len(LEVELS)] if difficulty == "mixed" else difficulty
        story, slips = _fresh_story(rng, level, written)
        wordings: list[list[str]] = []
        for sibling, right in enumerate(_verdicts(rng, index, siblings)):
            wordings.append(_fresh_wording(rng, story, wordings))
            slip = None
            if not right:
                step = rng.choice(sorted(slips))
                slip = step, rng.choice(slips[step])
            chains.append(_solution(f"gen{index}-{sibling}", story, level, wordings[-1], slip))
    return chains


def _fresh_story(rng: Random, level: str, written: set[str]) -> tuple[Story, dict[int, list[int]]]:
    """A new problem, and the slips that each of its steps allows."""
    for attempt in range(10_000):
        story = write_story(rng, level)
        text = " ".join(story.sentences)
        truth = _values(story.steps, None)
        givens = {o for s in story.steps if s.sign for o in s.operands if isinstance(o, int)}
        # Each result differs from every other number, so the text shows what depends on what.
        clear = min(truth) >= 2 and len(set(truth) - givens) == len(truth)
        if not clear or (text in written and attempt < 1000):
            continue
        slips = {
            step: allowed
            for step in range(len(truth))
            if (allowed := [by for by in _SLIPS if _is_quiet(story.steps, truth, (step, by))])
        }
        if slips:
            written.add(text)
            return story, slips
    raise AssertionError("the stories allow no problem")


def _is_quiet(steps: list[StoryStep], truth: list[int], slip: tuple[int, int]) -> bool:
    """Whether a slip changes the answer, and nothing about the look of the solution."""
    values = _values(steps, slip)
    same_digits = all(len(str(a)) == len(str(b)) for a, b in zip(values, truth, strict=True))
    distinct = len(set(values)) == len(values)
    return same_digits and distinct and min(values) >= 2 and values[-1] != truth[-1]


def _verdicts(rng: Random, index: int, siblings: int) -> list[bool]:
    if index % 10 == 4:
        return [False] * siblings
    if index % 20 == 9:
        return [True] * siblings
    right = rng.randint(1, siblings - 1) if siblings > 1 else rng.randint(0, 1)
    return rng.sample([True] * right + [False] * (siblings - right), siblings)


def _fresh_wording(rng: Random, story: Story, used: list[list[str]]) -> list[str]:
    for _ in range(20):
        wording = [rng.choice(step.wordings) for step in story.steps] + [rng.choice(_CONCLUSIONS)]
        if wording not in used:
            break
    return wording


def _operands(step: StoryStep, values: list[int]) -> list[int]:
    return [values[o.step] if isinstance(o, Result) else o for o in step.operands]


def _values(steps: list[StoryStep], slip: tuple[int, int] | None) -> list[int]:
    values: list[int] = []
    for index, step in enumerate(steps):
        operands = _operands(step, values)
        value = reduce(OPERATIONS[step.sign], operands) if step.sign else operands[0]
        values.append(value + (slip[1] if slip and slip[0] == index else 0))
    return values


def _solution(
    chain_id: str, story: Story, level: str, wording: list[str], slip: tuple[int, int] | None
) -> Chain:
    truth, values = _values(story.steps, None), _values(story.steps, slip)
    workings = [
        f"{f' {step.sign} '.join(map(str, _operands(step, values)))} = {value}"
        if step.sign
        else value
        for step, value in zip(story.steps, values, strict=True)
    ]
    labels = [value == true for value, true in zip(values, truth, strict=True)]
    needs = [sorted(o.step for o in s.operands if isinstance(o, Result)) for s in story.steps]
    return Chain(
        chain_id,
        " ".join(story.sentences),
        tuple(w.format(text) for w, text in zip(wording, [*workings, values[-1]], strict=True)),
        reference=str(truth[-1]),
        correct=slip is None,
        step_labels=(*labels, labels[-1]),
        separator="\n",
        meta={"difficulty": level, "depends_on": [*needs, [len(needs) - 1]]},
    )
