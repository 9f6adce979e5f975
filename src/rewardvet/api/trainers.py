"""Audit what a trainer is configured with: a TRL trainer, or each data source of a verl config."""

import functools
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar, cast

from rewardvet.api.common import LEAST_BUDGET, data_options, finish
from rewardvet.api.result import Result
from rewardvet.auditing.subject import FULL_PROBLEMS, MOST_PROBLEMS
from rewardvet.auditing.verdicts import INCONCLUSIVE, worst_status
from rewardvet.chain import Chain
from rewardvet.corpus.dataset import Dataset
from rewardvet.corpus.drawing import draw_groups
from rewardvet.corpus.loading import read_data
from rewardvet.errors import InputError, RewardvetError
from rewardvet.options import DataOptions
from rewardvet.progress import log
from rewardvet.rewards.names import parse_model
from rewardvet.rewards.trainers import trl, verl
from rewardvet.rewards.trainers.verl_config import VerlConfig, read_config
from rewardvet.runs.folder import exclusive, open_run

Audit = Callable[..., Result]
A = TypeVar("A", bound=Audit)

_SEVERITIES = ("fail", "warn", "note")


def as_configured(audit: A) -> A:
    """Fill in the arguments that a trainer settles, where the caller has not."""

    @functools.wraps(audit)
    def run(model: Any, data: Any = None, **options: Any) -> Result:
        if trl.is_trainer(model):
            return _of_trainer(audit, model, data, options)
        if isinstance(model, str) and model.startswith("verl:"):
            return _of_config(audit, model, data, options)
        return audit(model, data, **options)

    return cast(A, run)


def _with_rules(options: Mapping[str, Any], group_size: int | None, scales: bool) -> dict[str, Any]:
    given = options.get("group_size")
    return {
        **options,
        "group_size": group_size if given is None else given,
        "scale_rewards": scales and options.get("scale_rewards", True),
    }


def _reading(options: Mapping[str, Any]) -> DataOptions:
    fields = DataOptions.__dataclass_fields__
    return data_options({key: value for key, value in options.items() if key in fields})


def _of_trainer(audit: Audit, trainer: Any, data: Any, options: dict[str, Any]) -> Result:
    options = _with_rules(options, trl.group_size_of(trainer), trl.scales_rewards(trainer))
    if data is None:
        options["columns"] = trl.columns_of(trainer) | dict(options.get("columns") or {})
        reading = _reading(options)
        rows = trl.rows_of(trainer, reading.limit or MOST_PROBLEMS, reading.seed)
        data = replace(read_data(rows, reading), name="the trainer's data")
    return audit(trainer, data, **options)


def _of_config(audit: Audit, model: str, data: Any, options: dict[str, Any]) -> Result:
    settings, reading = options.get("settings") or {}, _reading(options)
    config = read_config(parse_model(model).name, settings, warn=False)
    options = _with_rules(options, config.group_size, config.scale_rewards)
    sources: Mapping[str, Dataset | None]
    if data is None:
        count = reading.limit or FULL_PROBLEMS
        sources = dict.fromkeys(verl.problems_by_source(config, count, reading.seed))
    elif isinstance(data, str) and data.partition(":")[0] == "generated":
        return audit(model, data, **options)
    else:
        limit = reading.limit or (None if options.get("exhaustive") else MOST_PROBLEMS)
        sources = _by_source(read_data(data, replace(reading, limit=None)), config, limit, reading)

    def of_source(source: str, **changes: Any) -> Result:
        own = {**settings, "data_source": source}
        return audit(model, sources[source], **options | {"settings": own} | changes)

    if len(sources) == 1:
        return of_source(*sources)
    return _each_source(of_source, list(sources), model, options)


def _by_source(
    dataset: Dataset, config: VerlConfig, limit: int | None, reading: DataOptions
) -> dict[str, Dataset]:
    if config.source is None and None in map(verl.source_of, dataset.chains):
        trained = verl.problems_by_source(config, 1, 0) if _has_files(config) else {}
        if len(trained) != 1:
            raise InputError(
                f"{dataset.name} has rows with no data_source. Add that column, or name theirs "
                "with --set data_source=NAME."
            )
        unnamed = replace(config, source=next(iter(trained)))
    else:
        unnamed = config
    parts: dict[str, list[Chain]] = {}
    for chain in (verl.as_managed(chain, unnamed) for chain in dataset.chains):
        parts.setdefault(str(verl.source_of(chain)), []).append(chain)
    drawn = {
        name: draw_groups(parts[name], lambda c: c.group, limit or len(parts[name]), reading.seed)
        for name in verl.chosen(parts, config)
    }
    return {
        name: replace(dataset, chains=tuple(chains), rows=len(parts[name]))
        if len(parts) > 1
        else replace(dataset, chains=tuple(chains))
        for name, chains in drawn.items()
    }


def _has_files(config: VerlConfig) -> bool:
    return bool(config.train_files) and all(Path(file).is_file() for file in config.train_files)


@exclusive
def _each_source(
    of_source: Audit, names: Sequence[str], model: str, options: Mapping[str, Any]
) -> Result:
    """Each source has a run folder of its own, within the one for them all."""
    # An iterator would be used up by the first source.
    shared: dict[str, Any] = {k: list(v) for k, v in options.items() if isinstance(v, Iterator)}
    if (budget := options.get("budget")) is not None:
        shared["budget"] = budget // len(names)
        if shared["budget"] < (least := LEAST_BUDGET + 2 * (options.get("search") or 0)):
            raise InputError(
                f"--budget {budget} is shared by {len(names)} data sources. Give at least "
                f"{least * len(names)}."
            )
    if options.get("dry_run"):
        return _added([of_source(name, **shared) for name in names], model)
    settings = {"model": model, "sources": names}
    folder = open_run(
        "audit", settings, options.get("out"), overwrite=bool(options.get("overwrite"))
    )
    results: dict[str, Mapping[str, Any]] = {}
    errors = []
    for number, name in enumerate(names, 1):
        log.info("Data source %d of %d: %s", number, len(names), name)
        out = folder / f"{number}-{re.sub(r'[^A-Za-z0-9]+', '-', name)[:60]}"
        try:
            results[name] = dict(of_source(name, **shared, out=out, overwrite=True))
        except RewardvetError as error:
            errors.append(error)
            results[name] = {"error": str(error)}
    if len(errors) == len(names):
        raise errors[0]
    return finish("audit", _combined(results, model), folder=folder)


def _combined(results: Mapping[str, Mapping[str, Any]], model: str) -> dict[str, Any]:
    """The worst verdicts and all the findings. A source that was not audited allows no pass."""
    done = {name: result for name, result in results.items() if "error" not in result}
    first, missed = next(iter(done.values())), [INCONCLUSIVE] * (len(results) - len(done))
    findings = [f | {"data_source": name} for name, each in done.items() for f in each["findings"]]

    def common(key: str) -> Any:
        return first[key] if all(each[key] == first[key] for each in done.values()) else None

    return {
        "verdicts": {
            verdict: worst_status([*(each["verdicts"][verdict] for each in done.values()), *missed])
            for verdict in first["verdicts"]
        },
        "findings": sorted(findings, key=lambda finding: _SEVERITIES.index(finding["severity"])),
        "calls": sum(each["calls"] for each in done.values()),
        "form": common("form"),
        "domain": common("domain"),
        "model": {"name": model, "spec": model},
        "sources": results,
    }


def _added(costs: Sequence[Result], model: str) -> Result:
    totals = {
        key: None if any(cost[key] is None for cost in costs) else sum(cost[key] for cost in costs)
        for key, value in costs[0].items()
        if isinstance(value, int) and key != "format_version"
    }
    return finish("cost", {**costs[0], **totals, "model": costs[0]["model"] | {"name": model}})
