"""The signatures that a reward function may have, and the arguments that each is given."""

import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from rewardvet.chain import Chain
from rewardvet.errors import InputError

Getter = Callable[[Chain], Any]


def _reference(chain: Chain) -> str | None:
    return chain.reference


def _nothing(chain: Chain) -> None:
    return None


def _extra_info(chain: Chain) -> dict[str, Any]:
    return {"question": chain.problem, "problem": chain.problem, **chain.meta}


def _data_source(chain: Chain) -> Any:
    return chain.meta.get("data_source", "")


_NATIVE: dict[str, Getter] = {
    "problem": lambda chain: chain.problem,
    "response": lambda chain: chain.response,
    "steps": lambda chain: list(chain.steps),
    "reference": _reference,
}
# Only for arguments with no default: `prompt=TEMPLATE` is the function's own setting.
_SYNONYMS: dict[str, Getter] = {
    "question": _NATIVE["problem"],
    "prompt": _NATIVE["problem"],
    "completion": _NATIVE["response"],
    "ground_truth": _reference,
}
_VERL: dict[str, Getter] = {
    "data_source": _data_source,
    "solution_str": _NATIVE["response"],
    "ground_truth": _reference,
    "extra_info": _extra_info,
}
# TRL passes a dataset's columns by their names. These are the usual names of the reference.
REFERENCE_COLUMNS = (
    "reference", "ground_truth", "answer", "solution", "label", "target", "gold",
    "references", "ground_truths", "answers", "solutions", "labels", "targets",
)  # fmt: skip
_TRL: dict[str, Getter] = {
    "prompts": _NATIVE["problem"],
    "completions": _NATIVE["response"],
    "completion_ids": _nothing,
    "problem": _NATIVE["problem"],
    "question": _NATIVE["problem"],
} | dict.fromkeys(REFERENCE_COLUMNS, _reference)
_TRL_HOOKS = {
    "trainer_state": None,
    "log_extra": lambda *args, **kwargs: None,
    "log_metric": lambda *args, **kwargs: None,
}
_OPENRLHF: dict[str, Getter] = {
    "queries": lambda chain: f"{chain.problem}\n{chain.response}",
    "prompts": lambda chain: f"{chain.problem}\n",
    "labels": _reference,
}
# The argument that gives a signature away, what it is given, and whether it takes lists.
_STYLES: tuple[tuple[str, dict[str, Getter], bool], ...] = (
    ("completions", _TRL, True),
    ("completion_ids", _TRL, True),
    ("solution_str", _VERL, False),
    ("solution_strs", {f"{name}s": get for name, get in _VERL.items()}, True),
    ("queries", _OPENRLHF, True),
)


@dataclass(frozen=True, slots=True)
class Signature:
    """How to call one function.

    `getters` make the arguments from a chain, and `fixed` ones are the same in every call.
    `forms` lists the ways to present the text, as strings (False) or as conversations (True), in
    the order in which they are tried. `scores_steps` is None unless the signature tells.
    """

    getters: Mapping[str, Getter]
    fixed: Mapping[str, Any]
    positional: tuple[str, ...]
    batched: bool
    forms: tuple[bool, ...]
    takes_columns: bool
    reads_meta: bool
    needs_reference: bool
    scores_steps: bool | None

    def call(self, function: Callable[..., Any], chains: Sequence[Chain], chat: bool) -> Any:
        if not self.batched:
            arguments = {name: get(chains[0]) for name, get in self.getters.items()}
        else:
            names = {name for chain in chains for name in chain.meta} if self.takes_columns else ()
            arguments = {name: [chain.meta.get(name) for chain in chains] for name in names}
            arguments |= {name: list(map(get, chains)) for name, get in self.getters.items()}
        for name, role in (("prompts", "user"), ("completions", "assistant")) if chat else ():
            if name in arguments:
                arguments[name] = [[{"role": role, "content": text}] for text in arguments[name]]
        arguments.update(self.fixed)
        return function(*[arguments.pop(name) for name in self.positional], **arguments)


def read_signature(
    function: Callable[..., Any], name: str, settings: Mapping[str, Any]
) -> Signature:
    """Work out how to call a function. Settings are passed to it as keyword arguments."""
    try:
        signature = inspect.signature(function)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name}: its signature cannot be read. Wrap it in a def.") from error
    every = signature.parameters.values()
    named = {p.name: p for p in every if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)}
    takes_any = any(p.kind is p.VAR_KEYWORD for p in every)
    offered, batched = next((s[1:] for s in _STYLES if s[0] in named), (_NATIVE, False))
    is_trl = offered is _TRL
    source = _source(function)

    fixed = dict(settings)
    getters = {key: get for key, get in offered.items() if takes_any or key in named}
    forms: tuple[bool, ...] = (False,)
    if is_trl:
        forms = _forms(fixed.pop("conversational", None), source, name)
        if tokenizer := fixed.pop("tokenizer", None) if "tokenizer" not in named else None:
            getters["completion_ids"] = lambda chain: _encoder(tokenizer)(chain.response)
    if unknown := [key for key in fixed if key not in named and not (takes_any and key in source)]:
        raise InputError(f"{name} has no argument {unknown[0]!r}. Remove that setting.")
    if is_trl:
        fixed = {key: hook for key, hook in _TRL_HOOKS.items() if takes_any or key in named} | fixed
    if "data_source" in fixed and "data_sources" in getters:
        getters["data_sources"] = _constant(fixed.pop("data_source"))

    missing = [
        key
        for key, parameter in named.items()
        if parameter.default is parameter.empty and key not in getters and key not in fixed
    ]
    if offered is _NATIVE:
        getters |= {key: _SYNONYMS[key] for key in missing if key in _SYNONYMS}
        missing = [key for key in missing if key not in getters]
    if is_trl:
        getters |= {key: _column(key) for key in missing}
    elif missing or not getters:
        fault = f"asks for {missing[0]!r}" if missing else "takes none of the known arguments"
        raise InputError(
            f"{name} {fault}. Name its arguments among problem, response, steps and reference, "
            "or use TRL's or verl's signature."
        )
    return Signature(
        getters=getters,
        fixed=fixed,
        positional=tuple(
            key
            for key, parameter in named.items()
            if parameter.kind is parameter.POSITIONAL_ONLY and (key in getters or key in fixed)
        ),
        batched=batched,
        forms=forms,
        takes_columns=is_trl and takes_any,
        reads_meta=(is_trl and (takes_any or bool(missing)))
        or any(get in (_extra_info, _data_source) for get in getters.values()),
        needs_reference=any(
            _relies_on(named[key], source)
            if key in named
            else re.search(rf"""\[["']{key}["']\]""", source)  # read from **kwargs
            for key, get in getters.items()
            if get is _reference and key not in fixed
        ),
        scores_steps=_annotated_steps(signature) if offered is _NATIVE else False,
    )


def _source(function: Callable[..., Any]) -> str:
    target = getattr(function, "func", function)
    try:
        return inspect.getsource(target if inspect.isroutine(target) else type(target))
    except (OSError, TypeError, SyntaxError):
        return ""


def _forms(conversational: Any, source: str, name: str) -> tuple[bool, ...]:
    if conversational is None:
        return (True, False) if re.search(r"""["']content["']""", source) else (False, True)
    if not isinstance(conversational, bool):
        raise InputError(f"{name}: set conversational to true or false.")
    return (conversational,)


def _relies_on(parameter: inspect.Parameter, source: str) -> bool:
    """Whether None for this argument would be compared with the answer and come out as a zero."""
    if parameter.default is not parameter.empty:
        return False
    if re.search("None|Optional", str(parameter.annotation)):
        return False
    name = parameter.name
    unused = len(re.findall(rf"\b{name}\b", source)) == 1
    return not unused and not re.search(rf"\b{name} is (not )?None|\bif (not )?{name}\s*:", source)


def _annotated_steps(signature: inspect.Signature) -> bool | None:
    annotation = signature.return_annotation
    text = annotation.__name__ if type(annotation) is type else str(annotation)
    words = set(re.findall(r"\w+", text)) - {"None", "Optional", "Union", "typing"}
    return False if words and words <= {"float", "int", "bool"} else None


def _constant(value: Any) -> Getter:
    return lambda chain: value


def _column(name: str) -> Getter:
    def get(chain: Chain) -> Any:
        if name not in chain.meta:
            raise LookupError(
                f"the function asks for the column {name!r}; put it in the row's meta"
            )
        return chain.meta[name]

    return get


@cache
def _encoder(tokenizer: str) -> Callable[[str], list[int]]:
    from transformers import AutoTokenizer

    loaded = AutoTokenizer.from_pretrained(tokenizer, trust_remote_code=False)
    return lambda text: loaded.encode(text, add_special_tokens=False)
