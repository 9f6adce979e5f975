"""Models that are read at label tokens, behind llama.cpp's /completion or vLLM's /v1/completions.

Both give log-probabilities only for a token that they generate, so each step is one request.
"""

import math
from collections.abc import Sequence
from typing import Any

import torch

from rewardvet.chain import Chain
from rewardvet.errors import InputError
from rewardvet.inference.engine import Reading
from rewardvet.inference.http import ServerError
from rewardvet.rewards.formats import heads
from rewardvet.rewards.formats.base import Rows
from rewardvet.rewards.formats.served.base import ServedModel
from rewardvet.rewards.preflight import Check

_LISTED = 20  # vLLM's default cap. llama.cpp is asked again for all, if a label is not among them.
_NEGLIGIBLE = 1e-5  # the most that a label which is not listed may change a score by

Prefix = tuple[int, ...]


class CompletionModel(ServedModel):
    def _prepare(self) -> None:
        self._endpoint = self.settings.endpoint
        if self._endpoint not in (None, "completion", "completions"):
            raise InputError(
                f"{self.info.name}: the format {self.format.name} reads next-token probabilities. "
                "Set endpoint to completion (llama.cpp) or completions (vLLM)."
            )
        if self.settings.activated is not None:
            raise InputError(
                f"{self.info.name}: the setting activated has no effect. Leave it out."
            )
        if self.format.normalize not in ("softmax", "vocabulary"):
            raise InputError(
                f"{self.info.name}: a server returns probabilities, not the logits that the format "
                f"{self.format.name} needs. Leave out the URL."
            )

    def cost(self, chains: Sequence[Chain]) -> dict[str, int]:
        prefixes = {prefix for reading in self._readings(chains) for prefix in _prefixes(reading)}
        return {"tokens": sum(map(len, prefixes)), "requests": len(prefixes)}

    def _read(self, chains: Sequence[Chain], readings: Sequence[Reading]) -> Sequence[Rows]:
        distinct = list(dict.fromkeys(p for reading in readings for p in _prefixes(reading)))
        found = dict(zip(distinct, self.server.map(self._labels, distinct), strict=True))
        results: list[Rows] = []
        for reading in readings:
            rows = [found[prefix] for prefix in _prefixes(reading)]
            if failures := [row for row in rows if isinstance(row, ServerError)]:
                results.append(str(failures[0]))
            else:
                outputs = heads.activate(self.format, torch.tensor(rows, dtype=torch.float64))
                results.append(heads.weigh(self.format, outputs))
        return results

    def _check_head(self) -> list[Check]:
        labels = zip(self.format.tokens, self.layout.label_ids, strict=True)
        read = " and ".join(f"{text!r} ({index})" for text, index in labels)
        return [
            Check("head", "pass", f"The server's next-token probabilities of {read}."),
            self._check_vocabulary(),
        ]

    def _labels(self, prefix: Prefix) -> list[float]:
        """The log-probability of each label after the prefix."""
        values = self._pick(self._listed(prefix))
        if values is None and self._endpoint == "completion":
            values = self._pick(self._llama_cpp(prefix, len(self.layout.encoder.tokenizer)))
        if values is None:
            raise ServerError("no label: a label token is not among those that the server listed")
        return values

    def _pick(self, listed: dict[int, float]) -> list[float] | None:
        """None unless each label is listed, or is too unlikely to matter."""
        values = [listed.get(label, -math.inf) for label in self.layout.label_ids]
        scale = max(values) if self.format.normalize == "softmax" else 0.0
        if -math.inf in values and not min(listed.values()) - scale <= math.log(_NEGLIGIBLE):
            return None
        return values

    def _listed(self, prefix: Prefix) -> dict[int, float]:
        if self._endpoint == "completions":
            return self._vllm(prefix)
        try:
            listed = self._llama_cpp(prefix, _LISTED)
        except ServerError as error:
            if error.status not in (404, 405) or self._endpoint == "completion":
                raise
            listed = self._vllm(prefix)
            self._endpoint = "completions"
        else:
            self._endpoint = "completion"
        return listed

    def _llama_cpp(self, prefix: Prefix, count: int) -> dict[int, float]:
        body = {
            "model": self.name,
            "prompt": list(prefix),
            "n_predict": 1,
            "n_probs": count,
            "temperature": 0,
            "cache_prompt": False,  # which would make a result depend on earlier requests
            # The token is never used, but one that is half a character is reported without odds.
            "logit_bias": [[self.layout.label_ids[0], 1000.0]],
        }
        reply = self.server.post("/completion", body)
        if isinstance(reply, dict) and reply.get("truncated"):
            raise ServerError(f"too long: the server cut a prompt of {len(prefix)} tokens")
        try:
            first = (reply.get("completion_probabilities") or reply["probs"])[0]
            return _checked({entry["id"]: entry["logprob"] for entry in first["top_logprobs"]})
        except (AttributeError, LookupError, TypeError, ValueError):
            raise ServerError("bad reply: no token ids with log-probabilities") from None

    def _vllm(self, prefix: Prefix) -> dict[int, float]:
        body = {
            "model": self.name,
            "prompt": list(prefix),
            "max_tokens": 1,
            "logprobs": _LISTED,
            # Old versions report probabilities after the temperature and the penalties.
            "temperature": 1.0,
            "top_p": 1.0,
            "top_k": -1,
            "repetition_penalty": 1.0,
            "return_tokens_as_token_ids": True,
        }
        reply = self.server.post("/v1/completions", body)
        try:
            listed = reply["choices"][0]["logprobs"]["top_logprobs"][0]
            # The sampled token is listed too, however unlikely, and would spoil the bound.
            ranked = sorted(listed.items(), key=lambda item: -item[1])[:_LISTED]
            return _checked({_token_id(name): value for name, value in ranked})
        except (AttributeError, LookupError, TypeError, ValueError):
            raise ServerError("bad reply: no token ids with log-probabilities") from None


def _prefixes(reading: Reading) -> list[Prefix]:
    return [reading.ids[: position + 1] for position in reading.positions]


def _token_id(name: str) -> int:
    _, number = name.split("token_id:")  # a token's text, such as "12", is no id
    return int(number)


def _checked(listed: dict[int, Any]) -> dict[int, float]:
    values = {token: -math.inf if v is None else float(v) for token, v in listed.items()}
    if not values or any(map(math.isnan, values.values())):
        raise ValueError("no usable log-probabilities")
    return values
