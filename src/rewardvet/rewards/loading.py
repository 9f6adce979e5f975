"""From a MODEL to a reward."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from rewardvet.corpus.splitting import split_steps
from rewardvet.errors import InputError
from rewardvet.options import ModelOptions
from rewardvet.progress import log
from rewardvet.reward import AGGREGATIONS, Reward
from rewardvet.rewards.cached import Cached
from rewardvet.rewards.combination import Combination
from rewardvet.rewards.configured import Configured
from rewardvet.rewards.description import (
    Description,
    locate,
    needs_trust,
    read_description,
    relocate_model,
    source_digest,
)
from rewardvet.rewards.function import from_callable, from_file
from rewardvet.rewards.gym import GymReward
from rewardvet.rewards.layers import as_layer
from rewardvet.rewards.names import DESCRIPTION_FILE, LANGUAGE_MODEL_KINDS, ModelName, parse_model
from rewardvet.rewards.recorded import Recorded
from rewardvet.rewards.terms import is_sum, listed_terms, term_name, weights_for
from rewardvet.rewards.wrappers import WrapperContext, apply_wrapper

Model = str | Path | Reward | Callable[..., Any] | Sequence[Any] | Mapping[str, Any]

# The module whose `load(name, url, options)` serves each kind of MODEL that has weights.
_LOADERS = {"": "prm"} | {kind: kind for kind in LANGUAGE_MODEL_KINDS}


def load_reward(model: Model, options: ModelOptions | None = None) -> Reward:
    """Open a MODEL string, a path, a function, a Reward, or a list or dict of those as a sum."""
    options = options or ModelOptions()
    if options.aggregate not in (None, *AGGREGATIONS):
        raise InputError(f"--aggregate {options.aggregate}: use {', '.join(AGGREGATIONS)}.")
    if options.threshold is not None and not math.isfinite(options.threshold):
        raise InputError(f"--threshold {options.threshold}: give a finite number.")
    inner_options = replace(options, threshold=None)
    inner = _any(model, inner_options)
    reward = Configured(inner, threshold=options.threshold)
    reward.origin = (model, options)
    return reward


def _any(model: Any, options: ModelOptions) -> Reward:
    if isinstance(model, str | Path):
        return _open(parse_model(str(model)), options, ())
    if not is_sum(model):
        return _any([model], options) if len(options.weights) else _adopt(model, options)
    _refuse(options, "a sum as a whole", "format", "aggregate", "revision")
    terms = listed_terms(model, options)
    parts = [Configured(_any(term.model, term.options), name=term.name) for term in terms]
    name = "+".join(term_name(part.info.name) for part in parts)
    return Combination(name, "sum", parts, [term.weight for term in terms])


def _adopt(model: Any, options: ModelOptions) -> Reward:
    """A Reward or a function that the caller holds."""
    _refuse(options, "a Python object", "format", "revision", "workers", "ray")
    if isinstance(model, Reward):
        _refuse(options, "a Reward that is already loaded", "settings")
        is_new = as_layer(model) is not model and model.info.kind == "custom"
        reward = Cached(model, options.cache) if is_new and model.info.fingerprint else model
        if isinstance(model, Configured) and model.origin and options.aggregate:
            # Beneath wrappers, the aggregation can only be changed by building them again.
            source, first = model.origin
            return load_reward(source, replace(first, aggregate=options.aggregate))
    elif callable(model):
        reward = Cached(from_callable(model, options.settings), False)
    else:
        raise InputError(
            f"MODEL is a {type(model).__name__}. Give a string, a path, a function, or an object "
            "with info and score, or a list of those."
        )
    return Configured(reward, aggregate=options.aggregate)


def _open(name: ModelName, options: ModelOptions, within: tuple[Path, ...]) -> Reward:
    """`within` lists the TOML files that led here."""
    path = name.description_file()
    # A folder may hold a checkpoint beside its model.toml, which then names the folder itself.
    if path is None or (within and Path(name.name) == within[-1].parent):
        if "," in (name.function or "") or len(options.weights) == 0:
            return Configured(_base(name, options), aggregate=options.aggregate)
        only = _open(name, replace(options, weights=()), within)
        return Combination(only.info.name, "sum", [only], weights_for(options.weights, [str(name)]))
    if path.resolve() in within:
        raise InputError(f"{path}: this file includes itself. Name another MODEL in {within[-1]}.")
    description = read_description(path)
    if not options.trust and (named := next(needs_trust(description), None)):
        raise InputError(
            f"{path} would run code or call a server ({named!r}). If you trust it, add --trust."
        )
    shown = path.resolve().parent.name if path.name == DESCRIPTION_FILE else path.name
    source = _Source((*within, path.resolve()), name.url)
    return Configured(source.build(description, options), name=description.name or shown)


def _base(name: ModelName, options: ModelOptions) -> Reward:
    """A single model, behind the cache and on its workers."""
    if name.kind not in _LOADERS:
        _refuse(options, str(name), "format", "revision")
    if name.kind == "recorded":
        _refuse(options, str(name), "settings", "workers", "ray")
        return Recorded(Path(name.name), options.aggregate)
    options = replace(options, aggregate=None)  # applied outside the cache
    if name.url:
        _refuse(options, "a model on a server", "workers", "ray")
    is_code = name.kind in ("python", "reasoning-gym")
    reward = _functions(name, options) if is_code else load_plain(name, options)
    if options.workers is None and options.ray is None:
        return reward if is_code else Cached(reward, options.cache)

    from rewardvet.rewards.workers import distribute

    absolute = parse_model(relocate_model(str(name), lambda path: locate(path, [Path.cwd()])))
    alone = replace(options, workers=None, ray=None)
    if is_code:
        # Only the process that calls a function sees which files it reads, so that one caches.
        return distribute(partial(_base, absolute, alone), reward, options)
    return Cached(distribute(partial(load_plain, absolute, alone), reward, options), options.cache)


def _functions(name: ModelName, options: ModelOptions) -> Reward:
    """One function behind the cache, or the sum of several, each cached on its own."""
    if name.kind == "reasoning-gym":
        return Cached(GymReward(name.name, options.settings), options.cache)
    names = str(name.function).split(",")
    weights = weights_for(options.weights, names)
    functions = from_file(name.name, names, options.settings, traced=bool(options.cache))
    parts = [Cached(function, options.cache) for function in functions]
    if len(parts) == 1:
        return parts[0]
    return Combination(",".join([parts[0].info.name, *names[1:]]), "sum", parts, weights)


def load_plain(name: ModelName, options: ModelOptions) -> Reward:
    """A model with weights, or on a server, as its loader makes it, with no cache."""
    module = "remote" if name.kind == "served" else _LOADERS[name.kind]
    return import_module(f"rewardvet.rewards.{module}").load(name.name, name.url, options)


def _refuse(options: ModelOptions, what: str, *fields: str) -> None:
    for field in fields:
        if value := getattr(options, field):
            option = f"the setting {next(iter(value))!r}" if field == "settings" else f"--{field}"
            raise InputError(f"{option} does not apply to {what}. Leave it out.")


@dataclass(frozen=True, slots=True)
class _Source:
    """The TOML file being built, last of `within`, and the server that the user put it on."""

    within: tuple[Path, ...]
    url: str | None

    def build(self, description: Description, options: ModelOptions) -> Reward:
        path = self.within[-1]
        # What the user gives wins over what the file says.
        own = replace(
            options,
            settings={**description.settings, **options.settings},
            weights=list(options.weights) or description.term_weights,
            **{
                field: getattr(options, field) or getattr(description, field)
                for field in ("format", "aggregate", "device", "dtype", "revision")
            },
        )
        if description.split:
            try:
                split_steps("", description.split)
            except InputError as error:
                raise InputError(f"{path}: {error}") from error
        if description.parts:
            reward = self._combine(description, own)
        else:
            reward = self._model(description.model, own)
        if description.digest and isinstance(description.model, str):
            name = parse_model(description.model)
            if source_digest(name) != description.digest:
                log.warning(
                    "%s has changed since %s was made around it, so what was fitted may not hold.",
                    name.name,
                    path.parent,
                )
        reward = Configured(reward, threshold=description.threshold, split=description.split)

        shared = replace(
            options, format=None, aggregate=None, revision=None, settings={}, weights=()
        )
        context = WrapperContext(path.parent, own, partial(self._member, options=shared))
        for table in description.wrappers:
            reward = apply_wrapper(reward, table, context)
        return Configured(reward, name=description.name, split=description.split)

    def _model(self, model: str | Description | None, options: ModelOptions) -> Reward:
        if isinstance(model, Description):
            return self.build(model, options)
        name = parse_model(str(model))
        if self.url and name.kind not in _LOADERS:
            raise InputError(
                f"{self.within[-1]}: {name} cannot run on a server. Leave out the @URL."
            )
        return _open(replace(name, url=self.url or name.url), options, self.within)

    def _member(self, model: str, options: ModelOptions) -> Reward:
        path = self.within[-1]
        if not options.trust and any(needs_trust(Description(model=model))):
            raise InputError(
                f"{path} would run code or call a server. If you trust it, add --trust."
            )
        model = relocate_model(model, lambda name: locate(name, [path.parent]))
        return _open(parse_model(model), options, self.within)

    def _combine(self, description: Description, options: ModelOptions) -> Reward:
        path = self.within[-1]
        what = f"{path.name} as a whole, only to one of its [[parts]]"
        _refuse(options, what, "format", "aggregate", "revision", "settings")
        if self.url:
            raise InputError(f"{path}: a server's address belongs to one of its [[parts]].")
        parts = [self.build(part, replace(options, weights=())) for part in description.parts]
        if not description.split and len({part.info.split for part in parts} - {None}) > 1:
            raise InputError(f"{path}: its parts split steps differently. Choose one with split.")
        weights = [1.0 if part.weight is None else part.weight for part in description.parts]
        weights = weights_for(options.weights, [part.info.name for part in parts], weights)
        return Combination(path.name, description.combine or "sum", parts, weights, full_names=True)
