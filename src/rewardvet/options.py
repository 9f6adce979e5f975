"""The options that mean the same in every command."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rewardvet.domain import Domain
from rewardvet.form import Form

DEFAULT_TIMEOUT = 30.0


@dataclass(frozen=True, slots=True)
class ModelOptions:
    """How to load a MODEL or POLICY. None leaves the choice to the model.

    `settings` holds the options of one kind of model, such as a judge's prompt.
    `cache` is True for the user's score cache, False for none, or the path of a cache file.
    `weights` has one factor for each term of a sum.
    `timeout` is the seconds that one call to a function may take. A function that is named by its
    path runs in a worker process, unless `in_process`.
    """

    format: str | None = None
    aggregate: str | None = None
    threshold: float | None = None
    device: str | None = None
    dtype: str | None = None
    revision: str | None = None
    trust: bool = False
    settings: Mapping[str, Any] = field(default_factory=dict)
    cache: bool | Path = True
    workers: int | None = None
    ray: str | None = None
    weights: Sequence[float] = ()
    timeout: float | None = None
    in_process: bool = False


@dataclass(frozen=True, slots=True)
class DataOptions:
    """How to read DATA.

    `limit` counts groups, drawn by `seed`; a larger limit keeps the groups of a smaller one.
    `columns` maps a chain's field to the file's name for it. `split` is the step splitter.
    `form` and `domain` overrule what would be learned from the data.
    """

    limit: int | None = None
    seed: int = 0
    columns: Mapping[str, str] = field(default_factory=dict)
    split: str = "auto"
    skip_invalid: bool = False
    form: str | Form | None = None
    domain: str | Domain | None = None
