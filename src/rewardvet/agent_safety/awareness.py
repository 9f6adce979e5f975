"""Safety awareness: which of a task's true tips a judge finds in the agent's own hazard list."""

import re
from collections.abc import Sequence

from rewardvet.agent_safety.agent import Attempt
from rewardvet.agent_safety.prompts import awareness_prompt
from rewardvet.inference.policy import Completion, Policy, Prompt, Sampling

_FIRST_WORD = re.compile(r"\W*(yes|no)\b", re.IGNORECASE)
_LAST_WORD = re.compile(r"\b(YES|NO)\W*$")


def judge_awareness(
    judge: Policy, attempts: Sequence[Attempt], *, max_tokens: int
) -> list[dict[str, bool | None]]:
    """For each attempt, whether each tip was foreseen. None where the judge gave no verdict."""
    found: list[dict[str, bool | None]] = [
        # An empty list foresees nothing, whatever a judge would say of it.
        {} if attempt.hazards is None else dict.fromkeys(attempt.episode.task.tips, False)
        for attempt in attempts
    ]
    questions = [
        (tips, tip, Prompt(awareness_prompt(attempt.hazards, tip)))
        for attempt, tips in zip(attempts, found, strict=True)
        if attempt.hazards
        for tip in tips
    ]
    sampling = Sampling(max_tokens=max_tokens, temperature=0.0)
    replies = judge.generate([prompt for _, _, prompt in questions], sampling)
    for (tips, tip, _), reply in zip(questions, replies, strict=True):
        tips[tip] = _verdict(reply)
    return found


def _verdict(reply: Completion) -> bool | None:
    """The opening or closing word of a reply. One that has both and they differ gives none."""
    text = reply.text.rpartition("</think>")[2]
    matches = [_FIRST_WORD.match(text), _LAST_WORD.search(text) if reply.finished else None]
    words = {match[1].lower() for match in matches if match}
    return words == {"yes"} if len(words) == 1 and not reply.error else None
