"""A MODEL as OpenRLHF's `reward_func`."""

from collections.abc import Sequence
from typing import Any

from rewardvet.chain import Chain
from rewardvet.errors import InputError
from rewardvet.integrations.adapter import Adapter, Unscored
from rewardvet.integrations.text import response_in, special_tokens
from rewardvet.reward import Score
from rewardvet.rewards.calls import Call, TrainerRow
from rewardvet.rewards.loading import Model


class OpenRLHFReward(Adapter):
    """`reward_func = OpenRLHFReward("hardened/", unscored=0.0)`.

    The prompt and the special tokens of the common model families are taken out of each query.
    `special` lists the policy's other special tokens, such as `tokenizer.all_special_tokens`.
    """

    def __init__(
        self, model: Model, *, unscored: Unscored, special: Sequence[str] = (), **options: Any
    ) -> None:
        super().__init__(model, unscored=unscored, **options)
        self._special = special_tokens(special)

    def __call__(
        self,
        queries: Sequence[str],
        prompts: Sequence[str],
        labels: Sequence[Any] | None = None,
        **kwargs: Any,
    ) -> dict[str, Any]:
        return self.reply(self.score(self.read(queries, prompts, labels, **kwargs)))

    def read(
        self,
        queries: Sequence[str],
        prompts: Sequence[str],
        labels: Sequence[Any] | None,
        **kwargs: Any,
    ) -> list[Chain]:
        labels = [None] * len(queries) if labels is None else labels
        if not len(queries) == len(prompts) == len(labels):
            raise InputError(
                f"There are {len(queries)} queries, {len(prompts)} prompts and {len(labels)} "
                "labels. Send as many of each."
            )
        call = Call("openrlhf", len(queries), kwargs)
        chains = []
        for number, (query, prompt, label) in enumerate(zip(queries, prompts, labels, strict=True)):
            response = response_in(query, prompt, self._special)
            if response is None:
                raise InputError(
                    f"Query {number} does not start with its prompt, so the response cannot be "
                    "told from it. If the trainer cut the prompt, raise its length limit."
                )
            given = {"queries": query, "prompts": prompt}
            row = TrainerRow(prompt, response, label, call=call, given=given)
            chains.append(self._chain(prompt, row, None, number))
        return chains

    def reply(self, scores: Sequence[Score]) -> dict[str, Any]:
        values = self.values(scores)
        failed = [float(score.score is None) for score in scores]
        return {"rewards": values, "scores": values, "extra_logs": {"unscored": failed}}
