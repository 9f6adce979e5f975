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
    r"(api|access|secret|private|auth|licen[cs]e|subscription)[_-]?(key|token)s?$"
    r"|(hf|hub|bearer|session|github|serve)[_-]token$"
    r"|(^|[_.-])(secret|password|passwd|credentials?|authorization)$",
    re.IGNORECASE,
)
# `answer_key` and `eos_token` are no secrets, so under such a name the value has to look like one.
_DOUBTFUL_NAME = re.compile(r"(key|token|secret|auth|pass)s?(_\d+)?$", re.IGNORECASE)
_RANDOM = re.compile(r"(?=.*\d)[\w+=.-]{8,}|[A-Za-z0-9+/=]{32,}|[\w-]{20,}")
_ISSUED = re.compile(r"sk-[\w-]{3,}|(hf|ghp|gsk)_[A-Za-z0-9]{20,}")
_SHORTEST = 6  # a shorter one could stand in any text by chance

_given: set[str] = set()


def is_secret(name: object, value: object) -> bool:
    if not isinstance(value, str | int) or isinstance(value, bool) or value == "":
        return False
    if _SECRET_NAME.search(str(name)) or _ISSUED.fullmatch(str(value)):
        return True
    return bool(_DOUBTFUL_NAME.search(str(name)) and _RANDOM.fullmatch(str(value)))


def secrets_in(value: Any, name: object = "") -> Iterator[str]:
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield from secrets_in(item, key)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from secrets_in(item, name)
    elif is_secret(name, value):
        yield str(value)


def remember(settings: Mapping[str, Any]) -> None:
    """From now on, `redact` also knows the secrets among these."""
    for secret in secrets_in(settings):
        _given.update((secret, secret.removeprefix("Bearer ")))


def without_secrets(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The settings that may be stored."""
    return {name: value for name, value in settings.items() if not any(secrets_in(value, name))}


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
    found = {value.strip() for name, value in environment if is_secret(name, value.strip())}
    return sorted((each for each in found | given if len(each) >= _SHORTEST), key=len, reverse=True)
