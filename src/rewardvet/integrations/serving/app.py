"""The routes of `rewardvet serve`."""

import asyncio
import dataclasses
import json
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, Self

from fastapi import FastAPI, HTTPException, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import AliasChoices, BaseModel, Field, model_validator

from rewardvet.chain import Chain
from rewardvet.corpus.layouts.common import as_reference
from rewardvet.corpus.splitting import split_steps
from rewardvet.domains.references import with_final_answer
from rewardvet.errors import InputError
from rewardvet.integrations.adapter import UnscoredError
from rewardvet.integrations.openrlhf import OpenRLHFReward
from rewardvet.integrations.serving.batcher import Batcher, QueueFullError
from rewardvet.integrations.serving.guard import Guard
from rewardvet.progress import log
from rewardvet.reward import Score
from rewardvet.rewards.remote import FORMAT_VERSION
from rewardvet.rewards.scoring import layers
from rewardvet.version import __version__


class ChainIn(BaseModel):
    """A native chain. With no `steps`, the `response` is split as the model's folder says."""

    id: str | int | None = None
    problem: str
    response: str | None = None
    steps: list[str] | None = None
    reference: str | int | float | None = None
    separator: str = "\n\n"
    meta: dict[str, Any] = {}

    @model_validator(mode="after")
    def _has_text(self) -> Self:
        if self.response is None and self.steps is None:
            raise ValueError("give a response or steps")
        return self


class ScoreRequest(BaseModel):
    chains: list[ChainIn]


class ScoreRow(BaseModel):
    id: str
    step_scores: list[float] | None
    score: float | None
    unscored: str | None
    channels: dict[str, list[float]] = {}


class ScoreReply(BaseModel):
    format_version: int
    model: dict[str, Any]
    scores: list[ScoreRow]


class RewardRequest(BaseModel):
    """Each query is its prompt and then the response. Special tokens are taken out."""

    query: list[str] = Field(validation_alias=AliasChoices("query", "queries"))
    prompts: list[str]
    labels: list[Any] | None = None


class RewardReply(BaseModel):
    rewards: list[float]
    scores: list[float]
    extra_logs: dict[str, list[float]]


class _AsciiJSON(JSONResponse):
    """Escapes carry a lone surrogate, which has no UTF-8 form."""

    def render(self, content: Any) -> bytes:
        return json.dumps(content).encode()


def make_app(
    adapter: OpenRLHFReward, batcher: Batcher, *, token: str | None, max_bytes: int
) -> FastAPI:
    """`app.state.counts` holds the totals that /health shows."""
    app = FastAPI(title="rewardvet", version=__version__, redoc_url=None)
    app.add_middleware(Guard, token=token, max_bytes=max_bytes)
    app.add_exception_handler(RequestValidationError, _malformed)
    counts: Counter[str] = Counter(requests=0, items=0, unscored=0, turned_away=0)
    app.state.counts = counts
    reward = adapter.reward
    # A function's fingerprint leaves out the files that it reads, which a client cannot check.
    cacheable = all(layer.info.kind != "function" for layer in layers(reward))

    def model() -> dict[str, Any]:
        return dataclasses.asdict(reward.info) | {"split": adapter.split}

    async def scored(count: int, read: Callable[[], list[Chain]]) -> list[Score]:
        if count > batcher.capacity:
            raise HTTPException(413, f"Send at most {batcher.capacity} items in one request.")
        try:
            reply = batcher.submit(read())
        except InputError as error:
            raise HTTPException(422, ascii(str(error))[1:-1]) from error
        except QueueFullError:
            counts["turned_away"] += 1
            raise HTTPException(
                429, "The queue is full. Try again.", {"Retry-After": "1"}
            ) from None
        try:
            scores = await asyncio.wrap_future(reply)
        except Exception as error:
            log.error("Scoring failed: %s: %s", type(error).__name__, error)
            raise HTTPException(500, f"Scoring failed: {error!a}") from error
        failed = sum(score.score is None for score in scores)
        counts.update(requests=1, items=len(scores), unscored=failed)
        return scores

    @app.post("/score", response_model=ScoreReply)
    async def score(request: ScoreRequest) -> Any:
        """One score row a chain, in order. A chain that cannot be scored says why."""
        rows = request.chains
        scores = await scored(len(rows), lambda: [_chain(row, adapter.split) for row in rows])
        ids = (str(number if row.id is None else row.id) for number, row in enumerate(rows))
        found = [score.to_row(chain_id) for score, chain_id in zip(scores, ids, strict=True)]
        return _AsciiJSON({"format_version": FORMAT_VERSION, "model": model(), "scores": found})

    @app.post("/get_reward", response_model=RewardReply)
    async def get_reward(request: RewardRequest) -> Any:
        """OpenRLHF's remote reward."""
        queries = request.query
        scores = await scored(
            len(queries), lambda: adapter.read(queries, request.prompts, request.labels)
        )
        try:
            return _AsciiJSON(adapter.reply(scores))
        except UnscoredError as error:
            log.warning("%s", error)  # OpenRLHF would hide it
            return _AsciiJSON({"detail": str(error)}, 422)

    @app.get("/info")
    async def info() -> Any:
        """What is served, and the limits on a request."""
        return _AsciiJSON(
            {
                "format_version": FORMAT_VERSION,
                "model": model(),
                "cacheable": cacheable,
                "reads_meta": adapter.reads_meta,
                "max_items": batcher.capacity,
                "max_bytes": max_bytes,
            }
        )

    @app.get("/health")
    async def health() -> dict[str, Any]:
        """Needs no token, and answers while the model is busy."""
        return {"status": "ok", "queued": batcher.queued, "batches": batcher.batches, **counts}

    return app


def _chain(row: ChainIn, split: str) -> Chain:
    steps: Sequence[str] | None = row.steps
    separator = row.separator
    if not steps:
        steps, separator = split_steps(row.response or "", split)
    reference = as_reference(row.reference, "reference")
    text = row.response or ""
    chain = Chain(
        "", row.problem, tuple(steps), text, reference, separator=separator, meta=row.meta
    )
    return with_final_answer(chain)


def _malformed(request: Request, error: Any) -> JSONResponse:
    """The first fault alone. FastAPI's own reply would quote the whole body back."""
    fault = error.errors()[0]
    place = ".".join(map(str, fault["loc"]))
    remedy = "Send a JSON object with Content-Type: application/json, as /docs describes"
    return _AsciiJSON({"detail": f"{place}: {fault['msg']}. {remedy}."}, 422)
