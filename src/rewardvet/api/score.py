"""Score every chain, and write one row each."""

import gzip
import json
import statistics
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from rewardvet.api.common import (
    Data,
    Model,
    describe_reward,
    finish,
    parse_options,
    with_splitter_of,
)
from rewardvet.api.result import Result
from rewardvet.chain import Chain
from rewardvet.domains.loading import load_data
from rewardvet.errors import InputError
from rewardvet.reward import Reward, Score
from rewardvet.rewards.cache import cache_files
from rewardvet.rewards.cached import Cached
from rewardvet.rewards.cost import estimate_cost
from rewardvet.rewards.layers import layers
from rewardvet.rewards.loading import load_reward
from rewardvet.rewards.names import parse_model
from rewardvet.rewards.whole_data import NothingScored, score_data
from rewardvet.runs.files import check_writable, write_rows


def score(
    model: Model,
    data: Data,
    *,
    out: str | Path | None = None,
    overwrite: bool = False,
    dry_run: bool = False,
    **options: Any,
) -> Result:
    """Score DATA with MODEL. The result's `rows` are the score rows, in DATA's order.

    `out` gets the rows as JSON Lines. It may replace an earlier file of scores, and any other file
    only with `overwrite`.
    """
    model_options, data_options = parse_options(options)
    unfinished = None
    if out is not None and not dry_run:
        named = parse_model(str(model)).name if isinstance(model, str | Path) else None
        check_writable(out, inputs=(data, named))
        if not overwrite and not _is_replaceable(Path(out)):
            raise InputError(
                f"{out} exists and holds no scores. Use another --out, or --overwrite."
            )
        if model_options.cache is False:  # an interrupted run should still go on where it stopped
            unfinished = Path(out).with_name(f".{Path(out).name}.unfinished")
            model_options = replace(model_options, cache=unfinished)

    reward = load_reward(model, model_options)
    dataset = load_data(data, with_splitter_of(reward, data_options), grade=False)
    if dry_run:
        cost = estimate_cost(reward, dataset.chains)
        return finish("cost", {"model": describe_reward(reward.info), **cost})

    try:
        scores = score_data(reward, dataset.chains)
    except (InputError, NothingScored):  # the same command cannot go on
        _discard(unfinished, reward)
        raise
    rows = _Rows(dataset.chains, scores)
    if out is not None:
        write_rows(out, rows)
    _discard(unfinished, reward)
    values = {"model": describe_reward(reward.info), "data": dataset.summary()}
    summary = _summary(dataset.chains, scores, reward.info.threshold)
    return finish("score", values | summary, file=out, rows=rows)


def _discard(unfinished: Path | None, reward: Reward) -> None:
    if unfinished is not None:
        for layer in layers(reward):
            if isinstance(layer, Cached):
                layer.close()
        for file in cache_files(unfinished):
            file.unlink(missing_ok=True)


class _Rows(Sequence[dict[str, Any]]):
    """Score rows, made as they are read, so that a million take no room."""

    def __init__(self, chains: Sequence[Chain], scores: Sequence[Score]) -> None:
        self._chains, self._scores = chains, scores

    def __len__(self) -> int:
        return len(self._scores)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return list(_Rows(self._chains[index], self._scores[index]))
        return self._scores[index].to_row(self._chains[index].id)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)


def _is_replaceable(path: Path) -> bool:
    if not path.exists() or path.stat().st_size == 0:
        return True
    try:
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
            return {"id", "step_scores", "score", "unscored"} <= json.loads(file.readline()).keys()
    except (OSError, EOFError, ValueError, AttributeError):
        return False


def _summary(
    chains: Sequence[Chain], scores: Sequence[Score], threshold: float | None
) -> dict[str, Any]:
    values = [score.score for score in scores if score.score is not None]
    counts: Counter[str] = Counter()
    examples: dict[str, dict[str, str]] = {}
    for chain, found in zip(chains, scores, strict=True):
        if found.unscored:
            kind = found.unscored.partition(":")[0]
            counts[kind] += 1
            examples.setdefault(kind, {"id": chain.id, "reason": found.unscored})
    return {
        "chains": len(scores),
        "scored": len(values),
        "unscored": len(scores) - len(values),
        "unscored_reasons": {
            kind: {"count": count, "example": examples[kind]}
            for kind, count in counts.most_common()
        },
        "lowest": min(values, default=None),
        "median": statistics.median_low(values) if values else None,
        "highest": max(values, default=None),
        "accepted": None if threshold is None else sum(value > threshold for value in values),
    }
