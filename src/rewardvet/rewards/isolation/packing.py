"""Chains and scores as plain values, which cross between processes much faster than records."""

import pickle
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import Any, cast

from rewardvet.chain import Chain, Row, Variant
from rewardvet.reward import Score
from rewardvet.rewards.calls import Call, TrainerRow
from rewardvet.rewards.function.signatures import Signature
from rewardvet.rewards.identity import by_value


class LiveObjects(Exception):
    """The function would be given objects for which a copy in another process cannot stand."""


@dataclass(slots=True)
class _Sent:
    """All that calling a function reads of a chain."""

    id: str
    problem: str
    steps: tuple[str, ...]
    response: str
    reference: str | None
    built: bool
    meta: Mapping[str, Any]
    row: Any
    siblings: Any
    separator: str = ""


def is_data(value: Any) -> bool:
    """Whether a copy is as good as the value itself."""
    if isinstance(value, dict):
        return all(map(is_data, value.values()))
    try:
        return isinstance(value, PurePath) or (by_value(value), True)[1]
    except TypeError:
        return False


def pack(chains: Sequence[Chain], signature: Signature, *, siblings: bool) -> bytes:
    """What the function reads of the chains. A row or a group that they share is sent once."""
    reads = signature.reads
    names, all_meta, all_columns = reads.columns, "meta" in reads, "columns" in reads
    reads_row = reads.row or "call" in reads
    rows: dict[int, tuple[Any, ...]] = {}
    groups: dict[int, list[tuple[Any, ...]]] = {}
    ids: dict[int, set[str]] = {}
    calls: dict[Call, Call] = {}

    def taken(values: Mapping[str, Any], style: str) -> dict[str, Any]:
        takes_all = signature.all_columns or (signature.takes_any and style == signature.style.name)
        kept = {k: v for k, v in values.items() if takes_all or k in signature.named}
        if live := [name for name, value in kept.items() if not is_data(value)]:
            raise LiveObjects(live[0])
        return kept

    def of_row(row: Row) -> int:
        if id(row) not in rows:
            columns = {k: v for k, v in row.columns.items() if all_columns or k in names}
            rows[id(row)] = row.prompt, row.completion, row.reference, columns
            if isinstance(row, TrainerRow):
                call = row.call
                if call not in calls:
                    calls[call] = replace(call, shared=taken(call.shared, call.style))
                rows[id(row)] += calls[call], taken(row.given, call.style)
        return id(row)

    def of_chain(c: Chain, grouped: bool) -> tuple[Any, ...]:
        name, group, meta = c.id, None, c.meta
        if grouped and c.siblings:
            if (group := id(c.siblings)) not in groups:
                groups[group] = [of_chain(each, False) for each in c.siblings]
                ids[group] = {each.id for each in c.siblings}
            if name not in ids[group] and isinstance(c, Variant):
                name = c.source_id  # whose place it takes
        if meta and not all_meta:
            meta = {key: meta[key] for key in names if key in meta}
        row = of_row(c.row) if reads_row and c.row is not None else None
        built = c.built or isinstance(c, Variant)
        return name, c.problem, c.steps, c.response, c.reference, built, meta, row, group

    items = [of_chain(chain, siblings) for chain in chains]
    try:
        return pickle.dumps((items, rows, groups), pickle.HIGHEST_PROTOCOL)
    except Exception as error:
        raise LiveObjects("a column") from error


def unpack(data: bytes) -> list[Chain]:
    try:
        items, packed_rows, packed_groups = pickle.loads(data)
    except Exception as error:  # an object of a class that only the parent has
        raise LiveObjects("a column") from error
    rows: dict[int | None, Row | None] = {None: None}
    for key, row in packed_rows.items():
        rows[key] = TrainerRow(*row[:4], call=row[4], given=row[5]) if row[4:] else Row(*row)
    groups: dict[int | None, tuple[Chain, ...]] = {None: ()}

    def chains(some: list[tuple[Any, ...]]) -> list[Chain]:
        found = [_Sent(*item) for item in some]
        for chain in found:
            chain.row, chain.siblings = rows[chain.row], groups[chain.siblings]
        return cast(list[Chain], found)

    groups |= {key: tuple(chains(group)) for key, group in packed_groups.items()}
    return chains(items)


def pack_score(score: Score) -> float | tuple[Any, ...]:
    if score.score is not None and score.step_scores is None and not score.channels:
        return score.score
    return score.score, score.step_scores, score.unscored, dict(score.channels)
