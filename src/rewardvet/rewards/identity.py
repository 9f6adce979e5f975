"""A chain's identity: all of it that a reward can read. Equal identities get equal scores."""

import marshal
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, time, timedelta
from decimal import Decimal
from hashlib import blake2b
from itertools import repeat
from typing import Any, NamedTuple

from rewardvet.chain import Chain, Row
from rewardvet.rewards.calls import TrainerRow, is_rewritten, place_of, with_siblings

ROW_PARTS = frozenset({"prompt", "completion", "reference", "columns"})
SCALARS = frozenset({type(None), bool, int, float, str, bytes})


@dataclass(frozen=True, slots=True)
class Reads:
    """What a reward reads of a chain, beside its text and its reference.

    `parts` may hold those of the row, and:
    - `problem`, if it cannot do without one;
    - `id`, `meta`, `labels` (the verdicts) and `siblings`, each as the chain has it;
    - `call`, the further arguments of a trainer's call;
    - `group`, if a score depends on the chain's group, or may yet turn out to.

    `columns` names single columns, which may also stand in `meta`.
    """

    parts: frozenset[str] = frozenset()
    columns: frozenset[str] = frozenset()

    def __or__(self, other: "Reads") -> "Reads":
        return Reads(self.parts | other.parts, self.columns | other.columns)

    def __contains__(self, part: str) -> bool:
        return part in self.parts

    def without(self, *parts: str) -> "Reads":
        return Reads(self.parts - set(parts), self.columns)

    @property
    def row(self) -> bool:
        return bool(self.columns or self.parts & ROW_PARTS)


def reading(*parts: str) -> Reads:
    return Reads(frozenset(parts))


class Identity(NamedTuple):
    """`rest` is short. What cannot be compared by value is an `object()` there, equal to none."""

    problem: str
    steps: tuple[str, ...]
    response: str
    reference: str | None
    separator: str
    rest: tuple[Hashable, ...]

    @property
    def lasts(self) -> bool:
        """Whether it means the same in another call or process, and so may be stored."""
        return object not in map(type, self.rest)


def identities(chains: Sequence[Chain], reads: Reads) -> list[Identity]:
    """A row, a `meta` or a group that several of the chains share is digested once."""
    known: dict[int, Hashable] = {}
    names = sorted(reads.columns)

    def once(value: Any, content: Callable[[Any], Any]) -> Hashable:
        if id(value) not in known:
            try:
                known[id(value)] = digest(by_value(content(value)), 16)
            except TypeError:
                known[id(value)] = object()
        return known[id(value)]

    def of_meta(meta: Mapping[str, Any]) -> Any:
        return meta if "meta" in reads else {name: meta[name] for name in names if name in meta}

    def of_row(row: Row) -> Any:
        content = [getattr(row, part) for part in sorted(reads.parts & ROW_PARTS)]
        content.append({name: row.columns[name] for name in names if name in row.columns})
        if "call" in reads and isinstance(row, TrainerRow):
            alone = row.call.size == 1 and not row.call.shared
            content.append([row.call.style, row.given] if alone else row.call)
        return content

    def of_siblings(siblings: tuple[Chain, ...]) -> Any:
        return identities(siblings, reads.without("group", "siblings"))

    facts: list[tuple[bool, Callable[[Chain], Hashable]]] = [
        ("id" in reads, lambda c: c.id),
        ("meta" in reads or bool(names), lambda c: once(c.meta, of_meta) if c.meta else None),
        (reads.row, lambda c: c.row and once(c.row, of_row)),
        ("completion" in reads, lambda c: c.row and c.row.completion is None and is_rewritten(c)),
        ("labels" in reads, lambda c: repr((c.correct, c.step_labels, c.step_values, c.group))),
        ("group" in reads or "siblings" in reads, lambda c: once(c.siblings, of_siblings)),
        ("group" in reads, place_of),
    ]
    columns = [map(fact, chains) for is_read, fact in facts if is_read]
    rests = zip(*columns, strict=True) if columns else repeat((), len(chains))
    # This runs for every chain that is scored, and the class's own constructor is slow.
    return [
        tuple.__new__(Identity, (c.problem, c.steps, c.response, c.reference, c.separator, rest))
        for c, rest in zip(chains, rests, strict=True)
    ]


def portable(chains: Sequence[Chain], reads: Reads) -> list[Chain]:
    """The chains for another process: without what is not read, and without the trainer's own
    objects. Those that shared their siblings still do."""
    groups: dict[int, tuple[Chain, ...]] = {}

    def alone(chain: Chain) -> Chain:
        row = chain.row if reads.row else None
        if row is not None:
            whole = "columns" in reads
            columns = {k: v for k, v in row.columns.items() if whole or k in reads.columns}
            row = Row(row.prompt, row.completion, row.reference, columns)
        meta = {k: v for k, v in chain.meta.items() if "meta" in reads or k in reads.columns}
        return replace(chain, row=row, meta=meta, siblings=())

    if "group" not in reads:
        return list(map(alone, chains))
    chains = with_siblings(chains)
    for chain in chains:
        if id(chain.siblings) not in groups:
            groups[id(chain.siblings)] = tuple(map(alone, chain.siblings))
    return [replace(alone(chain), siblings=groups[id(chain.siblings)]) for chain in chains]


def by_value(value: Any) -> Any:
    """Something whose `repr` says all that the value holds. TypeError if there is none."""
    if type(value) in SCALARS or isinstance(value, Decimal | date | time | timedelta):
        return value
    if isinstance(value, Mapping):
        return "dict", [(by_value(key), by_value(item)) for key, item in value.items()]
    if isinstance(value, list | tuple):
        flat = SCALARS.issuperset(map(type, value))
        return type(value).__name__, value if flat else [by_value(item) for item in value]
    if isinstance(value, set | frozenset):
        return "set", sorted(repr(by_value(item)) for item in value)
    if hasattr(value, "tolist"):  # an array prints only its ends
        return str(getattr(value, "dtype", "")), by_value(value.tolist())
    raise TypeError(type(value))


def cache_keys(found: Sequence[Identity]) -> list[bytes]:
    """A key starts with its problem's hash, so that siblings share a page of the database."""
    problems = {text: digest(text, 12) for text in {each.problem for each in found}}
    return [problems[e.problem] + blake2b(_bytes(e[1:]), digest_size=12).digest() for e in found]


def _bytes(content: Any) -> bytes:
    try:
        return marshal.dumps(content, 2)  # the last version in which equal values come out equal
    except ValueError:  # a subclass of str, or a part that does not last
        return repr(content).encode()


def first_release_key(chain: Chain, *, by_id: bool, reads_meta: bool) -> bytes:
    """The key under which release 0.1.0 stored a score. Its chains had no rows."""
    content = chain.steps, chain.response, chain.reference, by_id and chain.id
    return digest(chain.problem, 12) + digest((*content, reads_meta and chain.meta), 12)


def digest(content: object, size: int) -> bytes:
    return blake2b(repr(content).encode(), digest_size=size).digest()
