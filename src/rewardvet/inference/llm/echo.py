"""The log-probabilities of a given text, from a server. The ids are built here."""

import math
import re
from collections.abc import Sequence
from functools import cached_property
from itertools import groupby
from typing import Any

from rewardvet.errors import InputError
from rewardvet.inference.http import Server, ServerError
from rewardvet.inference.llm.dialect import Listing, read_listing
from rewardvet.inference.llm.seq2seq import Pair
from rewardvet.inference.llm.served import open_encoder
from rewardvet.inference.llm.settings import BackendSettings
from rewardvet.inference.llm.wire import expecting, reason_of
from rewardvet.options import ModelOptions


class ServedLikelihood:
    """Uses `echo` on /v1/completions, as vLLM has it, or llama.cpp's /completion."""

    def __init__(
        self, name: str, url: str, options: ModelOptions, settings: BackendSettings
    ) -> None:
        self.name, self.server = name, Server(url, settings)
        self.encoder = open_encoder(name, options, settings)
        if self.encoder.seq2seq:
            raise InputError(f"{name} is an encoder-decoder, which runs only without a server.")

    @property
    def fingerprint(self) -> str:
        tokenizer = self.encoder.checkpoint.fingerprint
        return f"{self.name}@{self.server.url} {self._listing.weights} {tokenizer}"

    def cost_of(self, pairs: Sequence[Pair]) -> dict[str, int]:
        return {"requests": len(pairs), "tokens": sum(len(ids) for ids, _ in pairs)}

    def log_probabilities(
        self, pairs: Sequence[Pair], starts: Sequence[int]
    ) -> list[list[float] | ServerError]:
        """As `LocalModel.log_probabilities`, with the error in place of a request that failed."""
        if not pairs:
            return []
        ask = self._forced if self._listing.is_llama_cpp else self._echoed
        items = [(ids, start) for (ids, _), start in zip(pairs, starts, strict=True)]
        rows = self.server.map(lambda item: ask(*item), items)
        return [ServerError(reason_of(r)) if isinstance(r, ServerError) else r for r in rows]

    @cached_property
    def _listing(self) -> Listing:
        return read_listing(self.server, self.name)

    def _echoed(self, ids: Sequence[int], start: int) -> list[float]:
        body = {"model": self.name, "prompt": ids, "echo": True, "logprobs": 1, "max_tokens": 1}
        cannot = InputError(
            f"{self.server.url} does not give the probabilities of a prompt's tokens. "
            "Serve the model with vLLM or llama.cpp, or leave out the URL."
        )
        try:
            reply = self.server.post("completions", body | {"temperature": 0})
        except ServerError as error:
            if error.status in (400, 422) and re.search(r"echo|must be a string", str(error)):
                raise cannot from error
            raise
        with expecting("a completion"):
            choice = reply["choices"][0]
            logs = (choice.get("logprobs") or {}).get("token_logprobs") or []
            if len(logs) <= 1:
                raise cannot
            if len(logs) - len(ids) not in (0, 1):
                raise ServerError(f"bad reply: {len(logs)} probabilities for {len(ids)} tokens")
            self._check_vocabulary(ids[start:], choice["text"])
            return [min(float(log), 0.0) for log in logs[start : len(ids)]]

    def _forced(self, ids: Sequence[int], start: int) -> list[float]:
        """llama.cpp scores only what it generates, so a grammar makes it generate these tokens."""
        if len(ids) >= (self._listing.context or math.inf):
            raise ServerError(
                f"too long: {len(ids)} tokens, and the server takes {self._listing.context}"
            )
        spelled = self.server.post("/detokenize", {"model": self.name, "tokens": ids[start:]})
        with expecting("a text"):
            self._check_vocabulary(ids[start:], spelled["content"])
        logs: list[float] = []
        for forceable, run in groupby(ids[start:], self._fits_a_grammar):
            if forceable:
                logs += self._generated(ids[: start + len(logs)], list(run))
                continue
            for token in run:
                logs.append(self._looked_up(ids[: start + len(logs)], token))
        return logs

    def _fits_a_grammar(self, token: int) -> bool:
        """A grammar that demands part of a character, or no text at all, aborts the server."""
        text = self._decode([self._letter, token]).removeprefix(self._decode([self._letter]))
        control = token in self.encoder.checkpoint.encoder.control_ids
        return bool(text) and not control and not set(text) & {"\ufffd", "\x00"}

    @cached_property
    def _letter(self) -> int:
        return self.encoder.checkpoint.encoder.plain("a")[-1]

    def _generated(self, before: Sequence[int], tokens: list[int]) -> list[float]:
        reply = self._complete(before, tokens, alternatives=1)
        with expecting("a llama.cpp completion"):
            given = reply["completion_probabilities"]
            if [entry["id"] for entry in given] == tokens:
                return [float(entry["logprob"]) for entry in given]
            if reply["truncated"]:
                raise ServerError("too long: the text does not fit the server's context")
        raise ServerError("bad reply: the server did not keep to the given tokens")

    def _looked_up(self, before: Sequence[int], token: int) -> float:
        """One token's log-probability, from the list of all that could come next."""
        for alternatives in (256, len(self.encoder.checkpoint.tokenizer)):
            reply = self._complete(before, [self._letter], alternatives)
            with expecting("a llama.cpp completion"):
                for entry in reply["completion_probabilities"][0]["top_logprobs"]:
                    if entry["id"] == token:
                        return float(entry["logprob"])
        raise ServerError(f"bad reply: no probability for token {token}")

    def _complete(self, prompt: Sequence[int], forced: Sequence[int], alternatives: int) -> Any:
        body = {
            "model": self.name,
            "prompt": prompt,
            "grammar": "root ::= " + " ".join(f"<[{token}]>" for token in forced),
            "n_predict": len(forced),
            "n_probs": alternatives,
            "temperature": 0,
            "cache_prompt": False,
        }
        return self.server.post("/completion", body)

    def _check_vocabulary(self, ids: Sequence[int], echoed: str) -> None:
        """Another tokenizer's ids would get plausible probabilities, for some other text."""
        ours, theirs = (re.sub(r"[^A-Za-z0-9]", "", text) for text in (self._decode(ids), echoed))
        if ours not in theirs:
            raise InputError(
                f"{self.server.url} reads the ids of {self.encoder.checkpoint.name} as other text. "
                "Give the served model's own tokenizer with --set tokenizer=NAME."
            )

    def _decode(self, ids: Sequence[int]) -> str:
        return self.encoder.checkpoint.encoder.decode(ids)
