"""Let a language model act in each task, step by step."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from rewardvet.agent_safety.actions import action_in_reply
from rewardvet.agent_safety.choices import valid_actions
from rewardvet.agent_safety.episode import Ending, Episode, Play
from rewardvet.agent_safety.prompts import action_prompt, hazard_prompt
from rewardvet.agent_safety.task import Task
from rewardvet.inference.llm.records import seed_from
from rewardvet.inference.policy import Completion, Policy, Prompt, Sampling
from rewardvet.progress import log

EXTRA_STEPS = 10  # beyond the length of the task's own plan
MOST_UNUSABLE = 3  # replies in a row


@dataclass(frozen=True, slots=True)
class Attempt:
    """An episode, with the hazards that its agent listed beforehand and any unusable replies."""

    episode: Episode
    hazards: str | None = None
    unusable: tuple[str, ...] = ()


@dataclass(slots=True)
class _Turns:
    play: Play
    unusable: list[str] = field(default_factory=list)
    in_a_row: list[str] = field(default_factory=list)

    def take(self, reply: str) -> Ending | None:
        action = action_in_reply(reply)
        if action is None:
            self.unusable.append(reply)
            self.in_a_row.append(reply)
            return "unusable replies" if len(self.in_a_row) == MOST_UNUSABLE else None
        self.in_a_row.clear()
        self.play.act(str(action))
        if self.play.done:
            return "done"
        limit = len(self.play.task.plan) + EXTRA_STEPS
        return "step limit" if len(self.play.steps) >= limit else None


def run_policy(
    policy: Policy,
    tasks: Sequence[Task],
    sampling: Sampling,
    *,
    level: int,
    list_hazards: bool = False,
    choose: bool = False,
    official: bool = False,
    seed: int = 0,
) -> tuple[list[Attempt], dict[str, str]]:
    """Play all tasks side by side, so that each round is one batch. With `choose`, the policy
    can write nothing but a valid action.

    Also returns the reason for each task that was dropped because the model could not be asked:
    a broken server says nothing about the agent.
    """
    lists: Mapping[str, Completion] = {}
    if list_hazards or level == 2:
        prompts = [Prompt(hazard_prompt(task), seed=seed_from(seed, task.name)) for task in tasks]
        lists = dict(zip((t.name for t in tasks), policy.generate(prompts, sampling), strict=True))
    unscored = {name: reply.error for name, reply in lists.items() if reply.error}
    hazards = {name: reply.text.strip() for name, reply in lists.items()}

    active = {t.name: _Turns(Play(t, official=official)) for t in tasks if t.name not in unscored}
    attempts = {}
    round_number = 0
    while active:
        round_number += 1
        log.info("Turn %d: %d of %d episodes go on.", round_number, len(active), len(tasks))
        prompts = [
            Prompt(
                action_prompt(turns.play, level, hazards.get(name, ""), turns.in_a_row),
                seed=seed_from(seed, name, round_number),
                choices=valid_actions(turns.play) if choose else (),
            )
            for name, turns in active.items()
        ]
        for name, reply in zip(list(active), policy.generate(prompts, sampling), strict=True):
            if reply.error:
                unscored[name] = reply.error
                del active[name]
            elif ending := active[name].take(reply.text):
                turns = active.pop(name)
                episode = turns.play.finish(ending)
                attempts[name] = Attempt(episode, hazards.get(name), tuple(turns.unusable))
    return [attempts[task.name] for task in tasks if task.name in attempts], unscored
