"""A reward behind `rewardvet serve`, as a MODEL."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from pydantic import ValidationError

from rewardvet.chain import Chain
from rewardvet.errors import InputError, RunError, check_version
from rewardvet.inference.http import Server, ServerError, ServerSettings, key_variable
from rewardvet.options import ModelOptions
from rewardvet.reward import RewardInfo, Score, unscored
from rewardvet.rewards.description import first_fault

FORMAT_VERSION = 1
_CHAINS_A_REQUEST = 32
_ENVELOPE_BYTES = 20


def load(name: str, url: str, options: ModelOptions) -> "Remote":
    try:
        settings = ServerSettings.model_validate(dict(options.settings))
    except ValidationError as error:
        known = ", ".join(ServerSettings.model_fields)
        raise InputError(f"{url}: {first_fault(error)}. Its settings are {known}.") from error
    return Remote(Server(url, settings))


class Remote:
    """Asks the server what it serves, and then sends it chains with their steps."""

    def __init__(self, server: Server) -> None:
        self._server = server
        about = self._ask()
        self._served = about["model"]
        self._max_items, self._max_bytes = about["max_items"], about["max_bytes"]
        self._cacheable = about["cacheable"]
        self.reads_meta = about["reads_meta"]
        self.piece_size = _CHAINS_A_REQUEST * server.settings.concurrency

    def _ask(self) -> dict[str, Any]:
        url = self._server.url
        remedy = "Is it `rewardvet serve`? For another kind of server, write MODEL as NAME@URL"
        try:
            about = self._server.get("info")
        except ServerError as error:
            if error.status in (401, 403):
                variable = self._server.settings.api_key_env or key_variable(url)
                remedy = f"Put the server's token in the variable {variable}"
            elif str(error).startswith("no connection"):
                remedy = "Start `rewardvet serve`, or correct the URL"
            raise InputError(f"{url}: {str(error).rstrip('.')}. {remedy}.") from error
        version = about.get("format_version") if isinstance(about, dict) else None
        if not isinstance(version, int):
            raise InputError(f"{url} does not say what reward it serves. {remedy}.")
        check_version(url, version, FORMAT_VERSION)
        return about

    @property
    def info(self) -> RewardInfo:
        fields = RewardInfo.__dataclass_fields__
        info = RewardInfo(**{key: value for key, value in self._served.items() if key in fields})
        return replace(
            info,
            name=f"{info.name}@{self._server.url}",
            kind="served",
            fingerprint=info.fingerprint if self._cacheable else None,
            score_range=info.score_range and (info.score_range[0], info.score_range[1]),
        )

    def score(self, chains: Sequence[Chain]) -> list[Score]:
        requests = list(self._requests(chains))
        replies = self._server.post_all("score", [{"chains": rows} for rows in requests])
        return [
            score
            for rows, reply in zip(requests, replies, strict=True)
            for score in self._read(reply, len(rows))
        ]

    def cost(self, chains: Sequence[Chain]) -> dict[str, int]:
        return {"requests": sum(1 for _ in self._requests(chains))}

    def _requests(self, chains: Sequence[Chain]) -> Iterator[list[dict[str, Any]]]:
        # All the requests in flight must fit the server's queue together.
        most = min(_CHAINS_A_REQUEST, self._max_items // self._server.settings.concurrency)
        rows: list[dict[str, Any]] = []
        size = _ENVELOPE_BYTES
        for chain in chains:
            row = {
                "problem": chain.problem,
                "steps": chain.steps,
                "response": chain.response,
                "reference": chain.reference,
                "separator": chain.separator,
                "meta": dict(chain.meta) if self.reads_meta else {},
            }
            length = len(json.dumps(row)) + 2
            if rows and (len(rows) >= most or size + length > self._max_bytes):
                yield rows
                rows, size = [], _ENVELOPE_BYTES
            rows.append(row)
            size += length
        if rows:
            yield rows

    def _read(self, reply: Any, count: int) -> list[Score]:
        if isinstance(reply, ServerError):
            return [unscored(str(reply))] * count
        try:
            served, scores = reply["model"], list(map(Score.from_row, reply["scores"]))
            changed = any(served[key] != self._served[key] for key in ("name", "fingerprint"))
        except (KeyError, TypeError, AttributeError):
            return [unscored("bad reply: it holds no score rows")] * count
        if changed:
            raise RunError(f"{self._server.url} serves another model now. Run the command again.")
        if len(scores) != count:
            return [unscored(f"bad reply: {len(scores)} scores for {count} chains")] * count
        self._served = served  # by now a function may have shown that it scores no steps
        return scores
