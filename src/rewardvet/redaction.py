"""Keeps keys and passwords out of all that is shown or stored.

A secret is known by the name of the setting or environment variable that holds it.
"""

import os
import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

HIDDEN = "[hidden]"
_SECRET_NAME = re.compile(
    r"(api|access|secret|private|auth|licen[cs]e|subscription)[_-]?(keys?|token)$"
    r"|(hf|hub|bearer|session|github)[_-]token$"
    r"|(^|[_.-])(secret|password|passwd|credentials?|authorization)$",
    re.IGNORECASE,
)
# `answer_key` and `eos_token` are no secrets, so under such a name the value has to look like one.
_DOUBTFUL_NAME = re.compile(r"(key|token|secret|auth|pass)s?(_\d+)?$", re.IGNORECASE)
_RANDOM = re.compile(r"(?=.*\d)([\w+=-]{16,}|[A-Za-z0-9+/=]{32,}|eyJ[\w.-]{20,})")
_ISSUED = re.compile(r"sk-(?!learn)[\w-]{3,}|(hf|ghp|gsk)_[A-Za-z0-9]{20,}")
_SHORTEST = 6  # a shorter one could stand in any text by chance

_given: set[str] = set()
_by_variable: dict[str, Any] = {}


def secrets_in(value: Any, name: object = "") -> Iterator[str]:
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield from secrets_in(item, key)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from secrets_in(item, name)
    elif isinstance(value, str | int) and not isinstance(value, bool) and value != HIDDEN:
        text, name = str(value), str(name)
        looks_secret = _DOUBTFUL_NAME.search(name) and _RANDOM.fullmatch(text)
        if text and (_SECRET_NAME.search(name) or _ISSUED.fullmatch(text) or looks_secret):
            yield text


def variable_for(name: str) -> str:
    """The environment variable from which a stored file takes a setting that it may not hold."""
    return "REWARDVET_" + re.sub(r"\W", "_", name).upper()


def remember(settings: Mapping[str, Any]) -> None:
    """From now on, `redact` and `recall` know the secrets among these."""
    for name, value in settings.items():
        for secret in secrets_in(value, name):
            _given.update((secret, secret.removeprefix("Bearer ")))
            _by_variable[variable_for(name)] = value


def recall(name: str) -> Any:
    """A hidden setting: as this process was last given it, or from the environment, or None."""
    return _by_variable.get(variable_for(name)) or os.environ.get(variable_for(name))


def hidden(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The settings as they may be stored."""
    return {k: HIDDEN if any(secrets_in(v, k)) else v for k, v in settings.items()}


def environment() -> Mapping[str, str]:
    """A copy of the environment. Decoding it takes longer than many a call to a reward, so the
    last copy is kept while the raw values are the same."""
    return _decoded(tuple(getattr(os.environ, "_data", os.environ).items()))


@lru_cache(maxsize=1)
def _decoded(raw: object) -> Mapping[str, str]:
    return dict(os.environ)


def redact(text: str) -> str:
    for secret in _known(tuple(environment().items()), frozenset(_given)):
        text = text.replace(secret, HIDDEN)
    return text


@lru_cache(maxsize=1)
def _known(environment: tuple[tuple[str, str], ...], given: frozenset[str]) -> list[str]:
    # Hiding a word of a message does little harm, so here a doubtful name is enough.
    found = {
        value.strip()
        for name, value in environment
        if any(secrets_in(value, name)) or (_DOUBTFUL_NAME.search(name) and value[:1] != "/")
    }
    return sorted((each for each in found | given if len(each) >= _SHORTEST), key=len, reverse=True)
