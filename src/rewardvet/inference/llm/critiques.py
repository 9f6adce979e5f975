"""The shapes of a critic's reply: how steps are shown for each, and how it is written and read."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from rewardvet.inference.llm.prompts import Demonstration
from rewardvet.inference.llm.replies import read_first_error, read_ratings, read_step_boxes


def numbered(steps: Sequence[str]) -> str:
    """Lines "Step k: ...". A step that already bears its own number does not get a second."""
    return "\n".join(
        step if step.startswith(f"Step {k}:") else f"Step {k}: {step}"
        for k, step in enumerate(steps, 1)
    )


def tagged(steps: Sequence[str]) -> str:
    """ProcessBench's paragraphs, counted from 0."""
    return "\n\n".join(f"<paragraph_{i}>\n{step}\n</paragraph_{i}>" for i, step in enumerate(steps))


@dataclass(frozen=True, slots=True)
class Shape:
    """One reply that covers every step.

    `read` takes the reply and the number of steps. It gives a score in [0, 1] for each step, then
    as many values for each channel. `write` gives the reply to a worked example.
    """

    show: Callable[[Sequence[str]], str]
    read: Callable[[str, int], list[float]]
    write: Callable[[Demonstration], str]
    channels: tuple[str, ...] = ()


def _read_first_error(reply: str, steps: int) -> list[float]:
    first = read_first_error(reply, steps)
    return [float(first == -1 or index < first) for index in range(steps)]


def _write_first_error(example: Demonstration) -> str:
    lines = [f"Paragraph {i}: {finding}" for i, finding in enumerate(example.findings)]
    return "\n".join([*lines, f"\\boxed{{{-1 if example.correct else len(lines) - 1}}}"])


def _read_ratings(reply: str, steps: int) -> list[float]:
    return [(value + 1) / 2 for values in read_ratings(reply, steps) for value in values]


def _write_ratings(example: Demonstration) -> str:
    validity = [1 if label else -1 for label in _labels(example)]
    redundancy = [1 if i == example.redundant else -1 for i in range(len(validity))]
    return json.dumps({"validity": validity, "redundancy": redundancy})


def _read_critique(reply: str, steps: int) -> list[float]:
    return [float(label) for label in read_step_boxes(reply, steps)]


def _write_critique(example: Demonstration) -> str:
    return "\n".join(
        f"Step {k}: {finding} \\boxed{{{'correct' if label else 'incorrect'}}}"
        for k, (finding, label) in enumerate(
            zip(example.findings, _labels(example), strict=True), 1
        )
    )


def _labels(example: Demonstration) -> list[bool]:
    return [True] * (len(example.steps) - 1) + [example.correct]


SHAPES = {
    "first-error": Shape(tagged, _read_first_error, _write_first_error),
    "ratings": Shape(numbered, _read_ratings, _write_ratings, ("redundancy",)),
    "critique": Shape(numbered, _read_critique, _write_critique),
}
