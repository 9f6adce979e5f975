"""What a layout is, and the steps that several of them share."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from rewardvet.chain import Chain
from rewardvet.corpus.cells import as_text, check_step_count, is_blank
from rewardvet.corpus.fields import Fields
from rewardvet.corpus.rows import Warnings, bad_field
from rewardvet.corpus.splitting import Split, split_steps


class Entry(NamedTuple):
    """A chain as read. `settled` says that the file gave its verdict, even an undecided one."""

    chain: Chain
    settled: bool = False


@dataclass(frozen=True, slots=True)
class Context:
    """What a layout needs besides the row. `columns` maps a chain's field to its column."""

    rule: str
    warnings: Warnings
    columns: Mapping[str, str]

    def split(self, response: str, name: str) -> Split:
        split = split_steps(response, self.rule)
        check_step_count(len(split.steps), name)
        return split


# The arguments are the row, the id to use if it has none, and the context.
Reader = Callable[[Fields, str, Context], Iterator[Entry]]


class Layout(NamedTuple):
    name: str
    read: Reader
    columns: Mapping[str, str]


def required(fields: Fields, name: str) -> Any:
    if name not in fields:
        raise bad_field(name, "is missing")
    return fields[name]


def required_text(fields: Fields, name: str) -> str:
    text = as_text(required(fields, name), name).strip()
    if not text:
        raise bad_field(name, "is empty")
    return text


def as_reference(value: Any, name: str) -> str | None:
    if isinstance(value, list) and len(value) <= 1:
        value = value[0] if value else None
    return None if is_blank(value) else as_text(value, name).strip()


def first_error_labels(first: int | None, count: int, name: str) -> tuple[bool | None, ...]:
    """True up to the first error, which counts from 0. Nothing is known of the steps after it."""
    if first is None:
        return (True,) * count
    if not 0 <= first < count:
        raise bad_field(name, f"is {first}, but the steps are numbered from 0 to {count - 1}")
    return (*[True] * first, False, *[None] * (count - first - 1))
