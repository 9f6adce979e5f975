"""A task of reasoning-gym: its own scorer, and its own problems."""

import hashlib
from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any

from rewardvet.chain import Chain, Row
from rewardvet.errors import InputError, require
from rewardvet.rewards.function.quiet import prints_to_stderr
from rewardvet.rewards.function.returns import describe_error
from rewardvet.rewards.function.reward import FunctionReward, FunctionSource

# Entry n of a seed is entry 0 of that seed plus n, so our seeds are kept far apart.
_SEED_STRIDE = 100_003
_DRAWS_A_PROBLEM = 10  # some tasks have few problems, and repeat them


def from_task(task: str, settings: Mapping[str, Any]) -> list[FunctionReward]:
    return [GymReward(task, settings)]


class GymReward(FunctionReward):
    """A row has the three columns of an entry: `question`, `answer` and `metadata`."""

    def __init__(self, task: str, settings: Mapping[str, Any]) -> None:
        from importlib.metadata import version

        require("reasoning_gym", extra="gym")
        self.task, self.config = task, dict(settings)
        self.tag = self.config.pop("tag", None)
        if self.tag is not None and not (isinstance(self.tag, str) and self.tag.isidentifier()):
            raise InputError(f"--set tag={self.tag}: give a tag's bare name, as in tag=answer.")
        dataset = self._dataset(seed=0, size=1)

        def score_answer(response: str, question: str, metadata: Any, answer: Any = None) -> Any:
            return dataset.score_answer(**self.arguments(response, question, metadata, answer))

        deciding = task, sorted(settings.items()), version("reasoning-gym")
        super().__init__(
            score_answer,
            f"reasoning-gym:{task}",
            {},
            FunctionSource(
                "create_dataset",
                None,
                "reasoning_gym",
                {"name": task, **self.config},
                "score_answer",
            ),
            fingerprint=hashlib.sha256(repr(deciding).encode()).hexdigest(),
        )
        form = f"<{self.tag}>{{answer}}</{self.tag}>" if self.tag else "{answer}"
        self._info = replace(self._info, form=form, aggregate=None)

    def arguments(
        self, response: str, question: str, metadata: Any, answer: Any = None
    ) -> dict[str, Any]:
        """Those of the dataset's `score_answer`."""
        from reasoning_gym.utils import extract_answer

        entry = {"question": question, "answer": answer, "metadata": metadata}
        return {
            "answer": extract_answer(response, self.tag) if self.tag else response,
            "entry": entry,
        }

    def own_problems(self, count: int, seed: int) -> list[Chain]:
        draws = count * _DRAWS_A_PROBLEM
        dataset = self._dataset(seed=seed * _SEED_STRIDE, size=max(draws, 1))
        problems: dict[str, Chain] = {}
        with prints_to_stderr():
            for index in range(draws):
                if len(problems) == count:
                    break
                try:
                    entry = dataset[index]
                except Exception as error:
                    raise InputError(
                        f"{self.info.name} could not make problem {index} "
                        f"({describe_error(error)}). Try another --seed, or correct its --set."
                    ) from error
                question, answer = entry["question"], entry["answer"]
                chain = Chain(
                    f"{self.task}-{index}",
                    question,
                    (),
                    reference=None if answer is None else str(answer),
                    row=Row(question, None, answer, entry),
                )
                problems.setdefault(question, chain)
        return list(problems.values())

    def _dataset(self, **defaults: int) -> Any:
        from difflib import get_close_matches

        from reasoning_gym.factory import DATASETS, create_dataset

        name = f"reasoning-gym:{self.task}"
        if self.task not in DATASETS:
            near = get_close_matches(self.task, DATASETS, cutoff=0)
            raise InputError(f"{name}: there is no such task. The nearest are {', '.join(near)}.")
        known = [f.name for f in fields(DATASETS[self.task][1]) if f.name not in ("seed", "size")]
        if unknown := sorted(self.config.keys() - set(known)):
            choices = ", ".join([*known, "tag"])
            raise InputError(f"{name} has no setting {unknown[0]!r}. It has {choices}.")
        try:
            with prints_to_stderr():
                return create_dataset(self.task, **defaults, **self.config)
        except Exception as error:
            raise InputError(f"{name}: {describe_error(error)}. Correct its --set.") from error
