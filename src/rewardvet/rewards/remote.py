"""A reward behind `rewardvet serve`, as a MODEL."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import fields, replace
from functools import partial
from typing import Any

from pydantic import ValidationError

from rewardvet.chain import Chain
from rewardvet.errors import InputError, RunError, check_version
from rewardvet.inference.http import Server, ServerError, ServerSettings, key_variable
from rewardvet.json_values import to_json
from rewardvet.options import ModelOptions
from rewardvet.reward import RewardInfo, Score, unscored
from rewardvet.rewards.calls import is_rewritten, place_of
from rewardvet.rewards.description import first_fault
from rewardvet.rewards.identity import Reads, portable, reading
from rewardvet.rewards.layers import Layer

FORMAT_VERSION = 1
_CHAINS_A_REQUEST = 32
_ENVELOPE_BYTES = 30


def load(name: str, url: str, options: ModelOptions) -> "Remote":
    try:
        settings = ServerSettings.model_validate(dict(options.settings))
    except ValidationError as error:
        known = ", ".join(ServerSettings.model_fields)
        raise InputError(f"{url}: {first_fault(error)}. Its settings are {known}.") from error
    return Remote(Server(url, settings))


class Remote(Layer):
    """Asks the server what it serves, and then sends it chains with their steps."""

    users_own = True

    def __init__(self, server: Server) -> None:
        self._server = server
        about = self._ask()
        self._served = about["model"]
        self._max_items, self._max_bytes = about["max_items"], about["max_bytes"]
        self._cacheable = about["cacheable"]
        self._reads = _reads(about) or reading("problem", *["meta"] * about["reads_meta"])

    @property
    def reads(self) -> Reads:
        return self._reads

    @property
    def piece_size(self) -> int:
        return _CHAINS_A_REQUEST * self._server.settings.concurrency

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
        known = RewardInfo.__dataclass_fields__
        info = RewardInfo(**{key: value for key, value in self._served.items() if key in known})
        return replace(
            info,
            name=f"{info.name}@{self._server.url}",
            kind="served",
            fingerprint=info.fingerprint if self._cacheable else None,
            score_range=info.score_range and (info.score_range[0], info.score_range[1]),
            terms=tuple((name, weight) for name, weight in info.terms),
        )

    def score(self, chains: Sequence[Chain]) -> list[Score]:
        requests = list(self._requests(chains))
        replies = self._server.post_all("score", requests)
        return [
            score
            for request, reply in zip(requests, replies, strict=True)
            for score in self._read(reply, len(request["chains"]))
        ]

    def cost(self, chains: Sequence[Chain]) -> dict[str, int]:
        return {"requests": sum(1 for _ in self._requests(chains))}

    def _requests(self, chains: Sequence[Chain]) -> Iterator[dict[str, Any]]:
        # All the requests in flight must fit the server's queue together.
        most = min(_CHAINS_A_REQUEST, self._max_items // self._server.settings.concurrency)
        rows: list[dict[str, Any]] = []
        groups: dict[str, list[dict[str, Any]]] = {}
        names: dict[int, str] = {}
        size, send = _ENVELOPE_BYTES, partial(_sent, reads=self._reads)
        for chain in portable(chains, self._reads):
            row, group = send(chain), None
            if chain.siblings:
                row["siblings"] = group = names.setdefault(id(chain.siblings), str(len(names)))
                row["place"] = place_of(chain)
            new = [] if group in groups else list(map(send, chain.siblings))
            length = len(json.dumps([row, new])) + _ENVELOPE_BYTES
            if rows and (len(rows) >= most or size + length > self._max_bytes):
                yield {"chains": rows, "groups": groups}
                rows, groups, size = [], {}, _ENVELOPE_BYTES
                new = list(map(send, chain.siblings))
                length = len(json.dumps([row, new])) + _ENVELOPE_BYTES
            rows.append(row)
            if group is not None:
                groups.setdefault(group, new)
            size += length
        if rows:
            yield {"chains": rows, "groups": groups}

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
        self._reads = _reads(reply) or self._reads  # or that it compares no siblings
        return scores


def _reads(reply: dict[str, Any]) -> Reads | None:
    """A server of the first release does not say."""
    told = reply.get("reads")
    return told and Reads(frozenset(told["parts"]), frozenset(told["columns"]))


def _sent(chain: Chain, reads: Reads) -> dict[str, Any]:
    sent = {
        "problem": chain.problem,
        "steps": chain.steps,
        "response": chain.response,
        "reference": chain.reference,
        "separator": chain.separator,
        "meta": to_json(chain.meta),
    }
    if reads.row:
        row = chain.row
        sent["row"] = row and {each.name: to_json(getattr(row, each.name)) for each in fields(row)}
        sent["built"] = is_rewritten(chain)
    return sent
