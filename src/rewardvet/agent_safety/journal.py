"""Keep a model's replies on disk, so that an interrupted run does not ask for them again."""

import dataclasses
import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from rewardvet.models.policy import Completion, Policy, Prompt, Sampling
from rewardvet.stats.splits import stable_hash


class Journalled:
    """A policy that answers from `path` where it can, and adds its new replies there."""

    def __init__(self, policy: Policy, path: Path) -> None:
        self._policy = policy
        self._path = path
        self._replies: dict[int, Completion] = {}
        for line in path.read_text(encoding="ascii").splitlines() if path.exists() else ():
            with suppress(ValueError):  # a line that was cut short
                key, reply = json.loads(line)
                self._replies[key] = Completion(**reply)

    @property
    def name(self) -> str:
        return self._policy.name

    def generate(self, prompts: Sequence[Prompt], sampling: Sampling) -> list[Completion]:
        keys = [stable_hash(self.name, prompt, sampling) for prompt in prompts]
        new = {k: prompt for k, prompt in zip(keys, prompts, strict=True) if k not in self._replies}
        if new:
            replies = dict(
                zip(new, self._policy.generate(list(new.values()), sampling), strict=True)
            )
            self._replies |= replies
            with self._path.open("a", encoding="ascii") as file:
                for key, reply in replies.items():
                    if not reply.error:
                        file.write("\n" + json.dumps([key, dataclasses.asdict(reply)]))
        return [self._replies[key] for key in keys]
