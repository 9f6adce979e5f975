"""A MODEL as verl's `custom_reward_function`."""

from collections.abc import Mapping, Sequence
from typing import Any

from rewardvet.chain import Chain
from rewardvet.errors import InputError
from rewardvet.integrations.adapter import Adapter
from rewardvet.json_values import plain
from rewardvet.rewards.calls import Call, TrainerRow

_QUESTION_KEYS = ("problem", "question", "prompt", "raw_prompt")


class VerlReward(Adapter):
    """`compute_score = VerlReward("hardened/", unscored=0.0)`, for single and batch managers.

    Each result is a dict: verl trains on `score`, and logs `unscored`, which is 0 or 1.
    Further keywords, such as verl's `reward_kwargs`, go on to a function that takes them.
    """

    def __call__(
        self,
        data_source: Any = None,
        solution_str: str | None = None,
        ground_truth: Any = None,
        extra_info: Mapping[str, Any] | None = None,
        **kwargs: Any,
    ) -> Any:
        if "solution_strs" in kwargs:
            return self.batch(**kwargs)
        return self.batch([data_source], [solution_str], [ground_truth], [extra_info], **kwargs)[0]

    def batch(
        self,
        data_sources: Sequence[Any],
        solution_strs: Sequence[Any],
        ground_truths: Sequence[Any],
        extra_infos: Sequence[Mapping[str, Any] | None] | None = None,
        **kwargs: Any,
    ) -> list[dict[str, float]]:
        extras = [None] * len(solution_strs) if extra_infos is None else extra_infos
        rows = zip(data_sources, solution_strs, ground_truths, extras, strict=True)
        call = Call("verl", len(solution_strs), kwargs)
        scores = self.score([self._read(call, n, *row) for n, row in enumerate(rows)])
        return [
            {"score": value, "unscored": float(score.score is None)}
            for score, value in zip(scores, self.values(scores), strict=True)
        ]

    def _read(
        self, call: Call, n: int, source: Any, response: Any, reference: Any, extra: Any
    ) -> Chain:
        known = extra or {}
        asked = [known[key] for key in _QUESTION_KEYS if known.get(key) is not None]
        if not asked and "problem" in self.reads:
            raise InputError(
                "verl does not pass the question to a reward function. Put it in each row's "
                'extra_info, as extra_info["question"].'
            )
        columns = {"data_source": source, "extra_info": extra}
        prompt = plain(asked[-1]) if asked else None
        row = TrainerRow(prompt, response, reference, columns, call=call)
        return self._chain(asked[0] if asked else "", row, {**known, "data_source": source}, n)
