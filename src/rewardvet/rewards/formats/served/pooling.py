"""Models with a head of their own, behind vLLM's /pooling and /classify.

Whether the reply has been through the softmax or sigmoid depends on vLLM's version, the launch
options and a request flag that has had three names and may be ignored. So the server is asked about
a few known inputs first.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch

from rewardvet.chain import Chain
from rewardvet.errors import InputError
from rewardvet.inference.engine import Reading
from rewardvet.inference.http import ServerError
from rewardvet.rewards.formats import heads
from rewardvet.rewards.formats.base import Rows
from rewardvet.rewards.formats.served.base import ServedModel
from rewardvet.rewards.preflight import Check, sample_chains

_FLAGS = ("use_activation", "activation", "softmax")  # newest first
_ROUNDING = 0.02  # of 16-bit arithmetic on the server


@dataclass(frozen=True, slots=True)
class _Dialect:
    """The flag that turns the activation off, if one does, and what replies then hold."""

    flag: str | None
    activated: bool
    evidence: str
    is_guess: bool = False


class PoolingModel(ServedModel):
    def _prepare(self) -> None:
        whole = self.format.stock_class == "SequenceClassification"
        self._endpoint = self.settings.endpoint or ("classify" if whole else "pooling")
        usable = ("pooling", "classify") if self.format.level == "response" else ("pooling",)
        if self._endpoint not in usable:
            raise InputError(f"{self.info.name}: set endpoint to {' or '.join(usable)}.")
        if self.layout.has_token_types:
            raise InputError(
                f"{self.info.name} needs token types, which /classify cannot take. "
                "Leave out the URL, or run it behind rewardvet serve."
            )
        self._dialect: _Dialect | None = None
        if self.settings.activated is not None:
            self._dialect = _Dialect(None, self.settings.activated, "The setting activated says so")

    def cost(self, chains: Sequence[Chain]) -> dict[str, int]:
        readings = set(self._readings(chains))
        return {"tokens": sum(len(r.ids) for r in readings), "requests": len(readings)}

    def _read(self, chains: Sequence[Chain], readings: Sequence[Reading]) -> Sequence[Rows]:
        dialect = self._learn()
        if isinstance(dialect, ServerError):
            return [str(dialect)] * len(readings)
        distinct = list(dict.fromkeys(readings))
        replies = self.server.map(lambda reading: self._rows(reading, dialect), distinct)
        rows: list[Rows] = [str(r) if isinstance(r, ServerError) else r for r in replies]
        found = dict(zip(distinct, rows, strict=True))
        return [found[reading] for reading in readings]

    def _check_head(self) -> list[Check]:
        dialect = self._learn()
        if isinstance(dialect, ServerError):
            return [Check("server", "fail", f"/{self._endpoint}: {dialect}", blocks=True)]
        kind = "probabilities" if dialect.activated else "raw outputs"
        detail = f"/{self._endpoint} gives {kind}, {self.format.outputs} wide. {dialect.evidence}."
        return [
            Check("server", "warn" if dialect.is_guess else "pass", detail),
            self._check_vocabulary(),
        ]

    def _rows(self, reading: Reading, dialect: _Dialect) -> torch.Tensor:
        table = self._ask(reading, {dialect.flag: False} if dialect.flag else {})
        rows, format = self._at_positions(table, reading), self.format
        if not dialect.activated:
            return heads.weigh(format, heads.activate(format, rows))
        if not _are_probabilities(rows):
            raise InputError(
                f"{self.info.name} gives numbers that are not probabilities, although it seemed "
                "to. Add --set activated=false."
            )
        if format.normalize == _activation_of(rows):
            return heads.weigh(format, rows)
        if format.outputs > 1:
            raise InputError(
                f"{self.info.name} applies a softmax, which loses the outputs that the format "
                f"{format.name} needs. Serve it with the activation off."
            )
        if ((rows == 0) | (rows == 1)).any():
            raise ServerError(
                "saturated: the server's sigmoid gave 0 or 1; turn its activation off"
            )
        return heads.weigh(format, rows.logit())

    def _ask(self, reading: Reading, flags: dict[str, bool]) -> torch.Tensor:
        """The reply as a table with one column an output."""
        body = {"model": self.name, "input": list(reading.ids), "add_special_tokens": False}
        if self._endpoint == "pooling" and self.format.stock_class != "SequenceClassification":
            body["task"] = "token_classify"
        reply = self.server.post(f"/{self._endpoint}", body | flags)
        key = "probs" if self._endpoint == "classify" else "data"
        table, width = _numbers(reply, key), self.format.outputs
        if table.ndim == 1:
            a_token_each = (
                width == 1 and self._endpoint == "pooling" and len(table) in self._counts(reading)
            )
            table = table[:, None] if a_token_each else table[None]
        if table.shape[1] != width:
            raise InputError(
                f"{self.info.name}: /{self._endpoint} returned rows {table.shape[1]} wide, and the "
                f"format {self.format.name} expects {width}. They may be hidden states: serve the "
                "model as a classifier, with its head, or check --format."
            )
        return table

    def _counts(self, reading: Reading) -> tuple[int, ...]:
        """How many rows a reply may have: one a token, one a tag, or one for a whole response."""
        pooled = 1 if self.format.level == "response" else reading.ids.count(self.layout.tag)
        return len(reading.ids), pooled

    def _at_positions(self, table: torch.Tensor, reading: Reading) -> torch.Tensor:
        every, pooled = self._counts(reading)
        if len(table) == every:
            return table[list(reading.positions)]
        if len(table) == pooled and self.format.level == "response":
            return table
        # The server finds tags by their id, so it also reads any that the text happens to hold.
        tags = [i for i, token in enumerate(reading.ids) if token == self.layout.tag]
        if len(table) == pooled and set(reading.positions) <= set(tags):
            return table[[tags.index(position) for position in reading.positions]]
        raise ServerError(
            f"wrong count: {len(table)} rows for {len(reading.positions)} steps in {every} tokens"
        )

    def _learn(self) -> _Dialect | ServerError:
        with self._lock:
            if self._dialect is None:
                (found,) = self.server.map(lambda _: self._probe(), [None])
                if isinstance(found, ServerError):
                    return found
                self._dialect = found
            return self._dialect

    def _probe(self) -> _Dialect:
        readings = [self.layout.unlimited(chain) for chain in sample_chains()]
        first = self._ask(readings[0], {})
        if not _are_probabilities(first):
            return _Dialect(None, False, "They lie outside the range of probabilities")
        for flag in _FLAGS:
            try:
                on, off = (self._ask(readings[0], {flag: state}) for state in (True, False))
            except ServerError as error:
                if error.status not in (400, 422):
                    raise
                continue
            ours = off.softmax(-1) if _activation_of(off) == "softmax" else off.sigmoid()
            if off.shape == on.shape and _close(ours, on) and not _close(off, on):
                return _Dialect(flag, False, f"The flag {flag} turns its activation off")
        if self.checkpoint.raw_config.get("problem_type") == "regression":
            return _Dialect(None, False, "The model is a regression, which has no activation")
        table = torch.cat([first, *(self._ask(reading, {}) for reading in readings[1:])])
        if not _are_probabilities(table):
            return _Dialect(None, False, "They lie outside the range of probabilities")
        if self.format.outputs > 1:
            return _Dialect(None, True, "Each row sums to 1")
        if (table == 1).all():
            raise InputError(
                f"{self.info.name} answers 1 to everything, as a softmax over one output does. "
                "Serve it with the activation off."
            )
        evidence = f"All {len(table)} lay within 0 to 1; if they are raw, --set activated=false"
        return _Dialect(None, True, evidence, is_guess=True)


def _numbers(reply: Any, key: str) -> torch.Tensor:
    try:
        (item,) = reply["data"]
        table = torch.tensor(item[key], dtype=torch.float64)
    except (KeyError, TypeError, ValueError, RuntimeError):
        raise ServerError(f"bad reply: data[0].{key} is not a table of numbers") from None
    if table.ndim not in (1, 2) or not table.numel():
        raise ServerError(f"bad reply: data[0].{key} is empty or not a table")
    if not table.isfinite().all():
        raise ServerError("not a finite number: the server gave NaN or an infinity")
    return table


def _activation_of(table: torch.Tensor) -> str:
    return "sigmoid" if table.shape[1] == 1 else "softmax"


def _are_probabilities(table: torch.Tensor) -> bool:
    sums = table.sum(-1)
    in_range = bool(((table >= 0) & (table <= 1)).all())
    return in_range and (table.shape[1] == 1 or _close(sums, torch.ones_like(sums)))


def _close(first: torch.Tensor, second: torch.Tensor) -> bool:
    return bool((first - second).abs().max() <= _ROUNDING)
