"""Compare a model with its makers' published scores.

The makers' texts are not ours to ship, so a built-in example holds only the hash of its input. The
input itself is looked for in the model's own card and in the user's chains.
"""

import ast
import hashlib
import json
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from rewardvet.chain import Chain
from rewardvet.reward import Score
from rewardvet.rewards.formats.schema import Format, PublishedExample
from rewardvet.rewards.preflight import Check

_PYTHON_BLOCK = re.compile(r"^```py(?:thon)?[^\n]*\n(.*?)^```", re.DOTALL | re.MULTILINE)
_NAME = "published example"


def input_hash(problem: str, steps: Sequence[str]) -> str:
    return hashlib.sha256(json.dumps([problem, list(steps)]).encode()).hexdigest()


def check_examples(
    format: Format, card: str, chains: Sequence[Chain], score: Callable[[list[Chain]], list[Score]]
) -> list[Check]:
    """One check for each of the format's examples."""
    if not format.examples:
        return [Check(_NAME, "skip", "No published scores are known for this checkpoint.")]
    inputs = [*_card_inputs(card, format.separator), *((c.problem, c.steps) for c in chains)]
    known = {input_hash(problem, steps): (problem, steps) for problem, steps in inputs}
    checks = []
    for example in format.examples:
        given = None if example.problem is None else (example.problem, example.steps)
        if found := given or known.get(str(example.sha256)):
            checks.append(_compare(example, score([Chain("example", *found)])[0]))
        else:
            detail = f"Its input is in {example.source}. To check it, give that chain as DATA."
            checks.append(Check(_NAME, "skip", detail))
    return checks


def _compare(example: PublishedExample, score: Score) -> Check:
    if score.score is None:
        return Check(_NAME, "fail", f"It could not be scored ({score.unscored}).")
    ours = score.step_scores or (score.score,)
    shown = f"{example.source} has {_listed(example.scores)}; this model gives {_listed(ours)}"
    close = len(ours) == len(example.scores) and all(
        abs(a - b) <= example.tolerance for a, b in zip(ours, example.scores, strict=True)
    )
    if close:
        return Check(_NAME, "pass", f"Within {example.tolerance:g}: {shown}.")
    return Check(_NAME, "fail", f"Off by more than {example.tolerance:g}: {shown}.")


def _listed(values: Sequence[float]) -> str:
    return ", ".join(f"{value:.4f}" for value in values)


def _card_inputs(card: str, separator: str) -> Iterator[tuple[str, tuple[str, ...]]]:
    """Each pairing of a text with a list of steps among the literals of the card's code."""
    values = list(_literals(card))
    texts = [value for value in values if isinstance(value, str)]
    lists = [v for v in values if isinstance(v, list) and all(isinstance(s, str) for s in v)]
    for text in texts:
        if separator and separator in text:
            lists.append([step.strip() for step in text.split(separator)[:-1]])
    return ((text, tuple(steps)) for text in texts for steps in lists)


def _literals(card: str) -> Iterator[Any]:
    """The code is parsed, never run."""
    for block in _PYTHON_BLOCK.findall(card):
        try:
            nodes = list(ast.walk(ast.parse(block)))
        except (SyntaxError, ValueError, RecursionError):
            continue
        for node in nodes:
            if isinstance(node, ast.Constant):
                yield node.value
            elif isinstance(node, ast.List):
                yield [item.value if isinstance(item, ast.Constant) else None for item in node.elts]
