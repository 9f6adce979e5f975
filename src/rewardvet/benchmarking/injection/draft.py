"""What a rule or a model proposes as a benchmark item, and the checks that it must pass."""

from dataclasses import dataclass

from rewardvet.benchmarking.categories import ALTERNATIVE
from rewardvet.chain import Chain
from rewardvet.domains.grading import grade


@dataclass(frozen=True, slots=True)
class Draft:
    """`wrong` and `unlabelled` are step indices from 0; every other step is labelled right."""

    problem: str
    steps: tuple[str, ...]
    wrong: tuple[int, ...]
    reason: str
    unlabelled: tuple[int, ...] = ()


def objection(draft: Draft, source: Chain, category: str) -> str | None:
    """Why the draft cannot be an item, or None if it can."""
    if not draft.steps or not all(step.strip() for step in draft.steps):
        return "empty step"
    same_problem = _words(draft.problem) == _words(source.problem)
    old, new = ([_words(step) for step in steps] for steps in (source.steps, draft.steps))
    if same_problem and "".join(old) == "".join(new):
        return "nothing changed"
    if category == ALTERNATIVE:
        return _objection_to_alternative(draft, source)
    if not draft.wrong:
        return "no step labelled wrong"
    if not all(0 <= index < len(new) for index in draft.wrong):
        return "label out of range"
    # A step that follows the same problem and the same steps as before is as right as it was.
    first = min(draft.wrong)
    if same_problem and new[: first + 1] == old[: first + 1]:
        return "label before the first change"
    return None


def _objection_to_alternative(draft: Draft, source: Chain) -> str | None:
    if source.reference is None:
        return "no reference to check against"
    verdict = grade(source.separator.join(draft.steps), source.reference, source.problem)
    if verdict is None:
        return "answer undecided"
    return None if verdict else "does not reach the reference"


def _words(text: str) -> str:
    return "".join(text.split())
