"""From a TOML file that describes a MODEL to a reward."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from rewardvet.corpus.splitting import split_steps
from rewardvet.errors import InputError
from rewardvet.options import ModelOptions
from rewardvet.progress import log
from rewardvet.redaction import HIDDEN, recall, variable_for
from rewardvet.reward import Reward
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
from rewardvet.rewards.loading import LOADERS, open_named, refuse
from rewardvet.rewards.names import DESCRIPTION_FILE, ModelName, parse_model
from rewardvet.rewards.terms import weights_for
from rewardvet.rewards.wrappers import WrapperContext, apply_wrapper


def open_file(
    path: Path, name: ModelName, options: ModelOptions, within: tuple[Path, ...]
) -> Reward:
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
            settings=self._with_keys({**description.settings, **options.settings}),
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

    def _with_keys(self, settings: dict[str, Any]) -> dict[str, Any]:
        """A MODEL folder holds no key, only the name of the setting that had one."""
        for name in [name for name, value in settings.items() if str(value) == HIDDEN]:
            settings[name] = recall(name)
            if settings[name] is None:
                raise InputError(
                    f"{self.within[-1]} was made with a secret {name}, which it does not hold. "
                    f"Put that in the variable {variable_for(name)}."
                )
        return settings

    def _model(self, model: str | Description | None, options: ModelOptions) -> Reward:
        if isinstance(model, Description):
            return self.build(model, options)
        name = parse_model(str(model))
        if self.url and name.kind not in LOADERS:
            raise InputError(
                f"{self.within[-1]}: {name} cannot run on a server. Leave out the @URL."
            )
        return open_named(replace(name, url=self.url or name.url), options, self.within)

    def _member(self, model: str, options: ModelOptions) -> Reward:
        path = self.within[-1]
        if not options.trust and any(needs_trust(Description(model=model))):
            raise InputError(
                f"{path} would run code or call a server. If you trust it, add --trust."
            )
        model = relocate_model(model, lambda name: locate(name, [path.parent]))
        return open_named(parse_model(model), options, self.within)

    def _combine(self, description: Description, options: ModelOptions) -> Reward:
        path = self.within[-1]
        what = f"{path.name} as a whole, only to one of its [[parts]]"
        refuse(options, what, "format", "aggregate", "revision", "settings")
        if self.url:
            raise InputError(f"{path}: a server's address belongs to one of its [[parts]].")
        parts = [self.build(part, replace(options, weights=())) for part in description.parts]
        if not description.split and len({part.info.split for part in parts} - {None}) > 1:
            raise InputError(f"{path}: its parts split steps differently. Choose one with split.")
        weights = [1.0 if part.weight is None else part.weight for part in description.parts]
        weights = weights_for(options.weights, [part.info.name for part in parts], weights)
        return Combination(path.name, description.combine or "sum", parts, weights, full_names=True)
