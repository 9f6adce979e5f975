"""What goes into a language model and what comes out, wherever it runs."""

import hashlib
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, runtime_checkable

from rewardvet.errors import InputError
from rewardvet.progress import log

Message = Mapping[str, str]

# Below this share of the next token's probability, yes against no is a reading of noise.
_LEAST_VERDICT_MASS = 0.05


@dataclass(frozen=True, slots=True)
class Prompt:
    """Chat messages, each with a "role" and a "content".

    `prefix` is text that the assistant has already written. `seed` alone decides the random draws
    for this prompt, so give each sample of a prompt its own. A local model that is given `choices`
    can write nothing but one of them.
    """

    messages: Sequence[Message] = field(hash=False)
    prefix: str = ""
    seed: int = 0
    choices: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Sampling:
    """How to generate. Temperature 0 is greedy. Text ends before the first `stop` string.

    `schema` is a JSON schema that a server is asked to keep to.
    """

    max_tokens: int = 512
    temperature: float = 0.0
    top_p: float = 1.0
    stop: Sequence[str] = ()
    schema: Mapping[str, Any] | None = field(default=None, hash=False, repr=False)

    def __post_init__(self) -> None:
        stop = (self.stop,) if isinstance(self.stop, str) else tuple(self.stop)
        object.__setattr__(self, "stop", tuple(text for text in stop if text))
        if self.max_tokens < 1:
            raise InputError(f"max_tokens is {self.max_tokens}. Give 1 or more.")
        if not 0 <= self.temperature < math.inf:
            raise InputError(f"temperature is {self.temperature}. Give 0 or more.")
        if not 0 < self.top_p <= 1:
            raise InputError(f"top_p is {self.top_p}. Give a number above 0 and at most 1.")


@dataclass(frozen=True, slots=True)
class Completion:
    """The new text, without the prefix or the stop string, and the tokens spent on it.

    `finished` is False when the text ran into `max_tokens` or the context. `error` ("kind: detail")
    says why there is no text. `stop` is the stop string that ended the text; it is None when the
    model ended its turn. `p_yes` is set only for a caller that watches for a verdict.
    """

    text: str
    tokens: int = 0
    finished: bool = True
    error: str | None = None
    stop: str | None = None
    p_yes: float | None = None


@dataclass(frozen=True, slots=True)
class Words:
    """The two verdicts. Case and a leading space do not matter."""

    yes: str = "yes"
    no: str = "no"


@runtime_checkable
class Policy(Protocol):
    """Anything that generates text."""

    @property
    def name(self) -> str: ...

    def generate(self, prompts: Sequence[Prompt], sampling: Sampling) -> list[Completion]:
        """One completion a prompt, in order. A failed prompt has an `error`, and does not raise."""
        ...


class LanguageModel(Protocol):
    """A policy that can also serve as a judge or critic."""

    @property
    def name(self) -> str: ...

    @property
    def fingerprint(self) -> str: ...

    def generate(
        self, prompts: Sequence[Prompt], sampling: Sampling, watch: Words | None = None
    ) -> list[Completion]:
        """With `watch`, `p_yes` is P(yes) against no where the text last says either."""
        ...

    def choose(self, prompts: Sequence[Prompt], words: Words, max_tokens: int) -> list[Completion]:
        """`p_yes` for the next token; from a server that cannot give it, a greedy reply."""
        ...

    def render(self, prompt: Prompt, *, at_once: bool = False) -> str:
        """The prompt as the model sees it, as far as is known. `at_once`: as for `choose`."""
        ...

    def cost(self, prompts: Sequence[Prompt]) -> dict[str, int]:
        """Prompt tokens, and requests if there is a server. Loads no weights."""
        ...


def failed(reason: str) -> Completion:
    return Completion("", finished=False, error=reason)


def without_chat(messages: Sequence[Message]) -> str:
    """The messages as plain text for a model to go on from."""
    text = "\n\n".join(message["content"] for message in messages)
    return text if text.endswith((":", " ", "\n")) else text + "\n"


def warn_if_no_verdict(name: str, words: Words, mass: float) -> None:
    """`mass` is the probability that a reply opens with either verdict."""
    if mass < _LEAST_VERDICT_MASS:
        log.warning(
            f"{name} gives {words.yes!r} and {words.no!r} only {mass:.1%} of its first token, so "
            "their ratio may mean little. Try another prompt, or --set verdict=text. If it replies "
            "in a shape of its own, state that with the settings pattern, field or scale."
        )


def cut_at_stop(text: str, stops: Sequence[str]) -> tuple[str, str | None]:
    """The text before the earliest stop string, and that string."""
    found = [(text.find(stop), stop) for stop in stops if stop in text]
    if not found:
        return text, None
    position, stop = min(found)
    return text[:position], stop


def seed_from(*parts: object) -> int:
    """A 31-bit seed, which every server takes, that is the same in every process."""
    return int.from_bytes(hashlib.sha256(ascii(parts).encode()).digest()[:4]) >> 1
