"""The keys of a format. The built-in formats and users' TOML files share them."""

import re
from collections.abc import Mapping
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from rewardvet.errors import InputError

FORMAT_VERSION = 1
SLOT = re.compile(r"\{(problem|step|number)\}")  # any other braces are text, as in \boxed{}
_CONTROL_CHARACTER = re.compile("[\x00-\x08\x0b-\x1f\x7f]")


class Record(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class PublishedExample(Record):
    """Published scores for one input, given in full or as the hash of `examples.input_hash`."""

    scores: tuple[float, ...] = Field(min_length=1)
    tolerance: float = Field(0.02, gt=0)
    problem: str | None = None
    steps: tuple[str, ...] = ()
    sha256: str | None = None
    source: str = "the format"

    @model_validator(mode="after")
    def _has_input(self) -> Self:
        if self.sha256 is None and (self.problem is None or not self.steps):
            raise ValueError("an example needs a problem and steps")
        return self


class Format(Record):
    """One family of reward models. docs/formats.md explains each key."""

    name: str
    level: Literal["step", "response"] = "step"

    # The input
    chat: Literal["none", "reply", "reply-if-any", "turns"] = "none"
    system: str | None = None
    prompt: str = "{problem}"
    step: str = "{step}"
    separator: str = ""
    between: str = ""
    encode: Literal["joined", "apart", "pad"] = "joined"
    long_separator: bool = False
    bos: Literal["tokenizer", "if-defined", "always", "never"] = "tokenizer"
    clean: tuple[Literal["label", "blank-lines", "strip"], ...] = ()
    offset: int = Field(0, le=0, ge=-8)
    context: int | None = Field(None, ge=1)
    truncate: bool = False

    # The head
    kind: Literal["linear", "tokens", "mean-logit", "log-ratio"] = "linear"
    layers: tuple[str, ...] = ()
    bias: bool | str = False
    activation: Literal["relu", "gelu", "tanh"] = "relu"
    stock_class: Literal["TokenClassification", "SequenceClassification"] | None = None
    tokens: tuple[str, ...] = ()
    reference: str | None = None
    log_ratio: Literal["total", "difference"] = "total"

    # The score
    normalize: Literal["softmax", "sigmoid", "vocabulary", "none"] = "none"
    weights: tuple[float, ...] = Field((1.0,), min_length=1)
    channels: dict[str, tuple[float, ...]] = {}
    threshold: float | None = None
    aggregate: Literal["min", "last", "mean", "product", "softmin"] = "min"
    examples: tuple[PublishedExample, ...] = ()

    @property
    def outputs(self) -> int:
        """How many numbers the head gives at a position."""
        return len(self.weights)

    @property
    def score_range(self) -> tuple[float, float] | None:
        if self.normalize == "none":
            return None
        if self.normalize == "sigmoid":
            return sum(min(w, 0.0) for w in self.weights), sum(max(w, 0.0) for w in self.weights)
        corners = self.weights + ((0.0,) if self.normalize == "vocabulary" else ())
        return min(corners), max(corners)

    @field_validator("system", "prompt", "step", "separator", "between")
    @classmethod
    def _printable(cls, text: str | None) -> str | None:
        if text and (found := _CONTROL_CHARACTER.search(text)):
            raise ValueError(
                f"it holds the control character {found[0]!r}; double the backslash of a LaTeX "
                "command, or use single quotes"
            )
        return text

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        chat, implicit = self.chat != "none", self.kind == "log-ratio"
        faults = {
            "prompt needs the slot {problem}, and no other": (
                set(SLOT.findall(self.prompt)) != {"problem"}
            ),
            "step needs the slot {step}, and may have {number}": (
                set(SLOT.findall(self.step)) - {"number"} != {"step"}
            ),
            'a chat is encoded whole, so encode must be "joined"': chat and self.encode != "joined",
            'system needs chat = "reply" or "turns"': self.system is not None and not chat,
            "a chat template decides on BOS, so leave out bos": (
                self.chat in ("reply", "turns") and self.bos != "tokenizer"
            ),
            'chat = "turns" needs the reply to each step as its separator, and no between': (
                self.chat == "turns" and (not self.separator or bool(self.between))
            ),
            'truncate needs level = "response", and no separator': (
                self.truncate and (self.level != "response" or bool(self.separator))
            ),
            'long_separator needs encode = "apart"': self.long_separator and self.encode != "apart",
            'kind = "linear" needs layers, and no other kind takes them': (
                (self.kind == "linear") != bool(self.layers)
            ),
            'kind = "tokens" needs as many tokens as weights, and no other kind takes tokens': (
                len(self.tokens) != (self.outputs if self.kind == "tokens" else 0)
            ),
            f'kind = "{self.kind}" has one output, so give one of weights': (
                self.kind in ("mean-logit", "log-ratio") and self.outputs != 1
            ),
            'kind = "log-ratio" needs chat = "reply", steps, and no offset or channels': (
                implicit
                and (self.chat, self.level, self.offset, self.channels) != ("reply", "step", 0, {})
            ),
            'kind = "log-ratio" can be normalized only by "sigmoid"': (
                implicit and self.normalize not in ("none", "sigmoid")
            ),
            'reference and log_ratio need kind = "log-ratio"': (
                not implicit and (self.reference is not None or self.log_ratio != "total")
            ),
            'normalize = "vocabulary" needs kind = "tokens"': (
                self.normalize == "vocabulary" and self.kind != "tokens"
            ),
            "a softmax over one output is always 1; give one of weights for each output": (
                self.normalize == "softmax" and self.outputs == 1
            ),
            "each channel needs as many numbers as weights": (
                any(len(row) != self.outputs for row in self.channels.values())
            ),
        }
        for message, broken in faults.items():
            if broken:
                raise ValueError(message)
        return self


def parse_format(keys: Mapping[str, Any], place: str) -> Format:
    try:
        return Format.model_validate(keys)
    except ValidationError as error:
        raise InputError(f"{place}: {explain(error)}. See docs/formats.md.") from error


def explain(error: ValidationError) -> str:
    """The first fault, in one line."""
    fault = error.errors()[0]
    key = ".".join(map(str, fault["loc"]))
    if fault["type"] == "extra_forbidden":
        return f"there is no key {key!r}"
    message = fault["msg"].removeprefix("Value error, ")
    return f"{key}: {message}" if key else message
