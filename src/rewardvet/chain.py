"""The one record: a problem, the steps of one response, and whatever is known of them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar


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
        same = {name: reference for name, value in self.columns.items() if value == self.reference}
        return replace(self, reference=reference, columns={**self.columns, **same})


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
    row: Row | None = field(default=None, hash=False)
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
        return row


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


ChainT = TypeVar("ChainT", bound=Chain)


def by_problem(chains: Iterable[ChainT]) -> dict[str, list[ChainT]]:
    """Siblings: the chains of each problem, in the order of first appearance."""
    siblings: dict[str, list[ChainT]] = {}
    for chain in chains:
        siblings.setdefault(chain.problem, []).append(chain)
    return siblings
