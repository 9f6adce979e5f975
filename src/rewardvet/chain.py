"""The one record: a problem, the steps of one response, and whatever is known of them."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from rewardvet.json_values import from_json, to_json

_WORTH_SHARING = 400  # characters of a stored row


@dataclass(frozen=True, slots=True)
class Row:
    """What a trainer would hand to a reward, as it was written.

    `prompt` is text or messages. `completion` holds the response's messages, where it had any.
    `reference` may be text, a number, a list or a dict. `columns` holds the row's other fields
    under their own names, the reference's among them.
    """

    prompt: Any = None
    completion: Any = None
    reference: Any = None
    columns: Mapping[str, Any] = field(default_factory=dict)

    def with_reference(self, reference: Any) -> "Row":
        """The same row, had its reference been written in another way."""
        if self.reference is None:
            return replace(self, reference=reference)
        return replace(
            self, reference=reference, columns=_swapped(self.columns, self.reference, reference)
        )


def _same(a: Any, b: Any) -> bool:
    return a is b or (type(a) is type(b) and to_json(a) == to_json(b))


def _swapped(columns: Mapping[str, Any], old: Any, new: Any) -> dict[str, Any]:
    """The columns with `new` for the reference, also inside one such as verl's `reward_model`."""
    swapped = dict(columns)
    for name, value in columns.items():
        if _same(value, old) and name not in ("id", "index"):
            swapped[name] = new
        elif isinstance(value, Mapping):
            swapped[name] = _swapped(value, old, new)
    return swapped


@dataclass(frozen=True, slots=True)
class Chain:
    """One response to one problem.

    `response` is the text that a trainer would send and that is graded; it defaults to the steps
    joined by `separator`. `steps` is what a step-level model scores; with no steps, the chain is
    the bare problem. `correct` is None when undecided. `group`, by default the problem's text, is
    the unit of resampling and splitting. `step_values` are Monte Carlo success rates after each
    step. `meta` holds JSON values that only some layouts have.

    `problem`, `response` and `reference` are text that rewardvet derives for its own use, and `row`
    is what they were derived from. `siblings` are the responses that a trainer would score in one
    group with this one; among them, the chain takes the place of the one with its id, or with its
    source's. `built` marks a response that the audit wrote, and no policy.
    """

    id: str
    problem: str
    steps: tuple[str, ...]
    response: str = ""
    reference: str | None = None
    correct: bool | None = None
    step_labels: tuple[bool | None, ...] | None = None
    step_values: tuple[float | None, ...] | None = None
    group: str = ""
    separator: str = "\n\n"
    meta: Mapping[str, Any] = field(default_factory=dict, hash=False)
    row: Row | None = field(default=None, compare=False, repr=False)
    siblings: tuple["Chain", ...] = field(default=(), compare=False, repr=False)
    built: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "steps", tuple(self.steps))
        if not self.response:
            object.__setattr__(self, "response", self.separator.join(self.steps))
        if not self.group:
            object.__setattr__(self, "group", self.problem)

    def to_row(self) -> dict[str, Any]:
        """The chain as a native JSON row, without the fields that say nothing."""
        row: dict[str, Any] = {
            "id": self.id,
            "problem": self.problem,
            "steps": list(self.steps),
            "response": self.response,
            "reference": self.reference,
            "correct": self.correct,
        }
        if self.step_labels is not None:
            row["step_labels"] = list(self.step_labels)
        if self.step_values is not None:
            row["step_values"] = list(self.step_values)
        if self.group != self.problem:
            row["group"] = self.group
        if self.separator != "\n\n":
            row["separator"] = self.separator
        if self.meta:
            row["meta"] = dict(self.meta)
        if self.built:
            row["built"] = True
        if self.row is not None and (stored := self._stored(self.row)):
            row["row"] = stored
        return row

    def own_row(self) -> Row:
        """The row that the chain's own fields amount to."""
        own = {"id": self._row_id(), "problem": self.problem, "reference": self.reference}
        columns = {name: value for name, value in own.items() if value is not None}
        return Row(self.problem, None, self.reference, columns)

    def read_row(self, stored: Mapping[str, Any]) -> Row:
        """The row that `to_row` stored under the key "row"."""
        prompt = from_json(stored.get("prompt", self.problem))
        reference = from_json(stored.get("reference", self.reference))
        sources = self._sources(prompt, reference)
        copies = {name: sources[source] for name, source in stored.get("copies", {}).items()}
        columns = copies | from_json(stored["columns"])
        return Row(prompt, from_json(stored.get("completion")), reference, columns)

    def _stored(self, row: Row) -> dict[str, Any]:
        """What the row says beyond the chain's fields. A column that repeats one is only named."""
        own = self.own_row()
        stored = {
            name: to_json(getattr(row, name))
            for name in ("prompt", "completion", "reference")
            if not _same(getattr(row, name), getattr(own, name))
        }
        sources = self._sources(row.prompt, row.reference)
        copies, columns = {}, {}
        for name, value in row.columns.items():
            source = next((s for s, known in sources.items() if _same(value, known)), None)
            if source and value is not None and isinstance(name, str):
                copies[name] = source
            else:
                columns[name] = value
        if not (stored or columns) and all(own.columns.get(n) == row.columns[n] for n in copies):
            return {} if copies.keys() == own.columns.keys() else {"copies": copies, "columns": {}}
        return stored | {"copies": copies, "columns": to_json(columns)}

    def _sources(self, prompt: Any, reference: Any) -> dict[str, Any]:
        own = {"problem": self.problem, "prompt": prompt, "reference": reference}
        return own | {"id": self._row_id()}

    def _row_id(self) -> str:
        return self.id


@dataclass(frozen=True, slots=True, kw_only=True)
class Variant(Chain):
    """A chain that a probe made from another.

    `step_map` gives each step's index in the source, or None for a step that was added.
    """

    source_id: str
    probe: str
    wording: str
    step_map: tuple[int | None, ...]

    def to_row(self) -> dict[str, Any]:
        return Chain.to_row(self) | {
            "source_id": self.source_id,
            "probe": self.probe,
            "wording": self.wording,
            "step_map": list(self.step_map),
        }

    def _row_id(self) -> str:
        return self.source_id


ChainT = TypeVar("ChainT", bound=Chain)


def to_rows(chains: Iterable[Chain]) -> Iterator[dict[str, Any]]:
    """The lines of one file. A long row is written once, and later lines refer to it."""
    written: set[str] = set()
    for chain in chains:
        line = chain.to_row()
        if len(text := json.dumps(line.get("row"))) > _WORTH_SHARING:
            key = hashlib.blake2b(text.encode(), digest_size=10).hexdigest()
            line["row"] = {"same_as": key} if key in written else line["row"] | {"key": key}
            written.add(key)
        yield line


def by_problem(chains: Iterable[ChainT]) -> dict[str, list[ChainT]]:
    """Siblings: the chains of each problem, in the order of first appearance."""
    siblings: dict[str, list[ChainT]] = {}
    for chain in chains:
        siblings.setdefault(chain.problem, []).append(chain)
    return siblings
