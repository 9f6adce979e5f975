"""The answers that a reference holds, for rewardvet's own use."""

import ast
import json
import warnings
from collections.abc import Mapping
from typing import Any

from rewardvet.chain import Chain

# Keys under which data sets wrap an answer, or a list of its aliases.
_WRAPPERS = (
    "ground_truth", "target", "targets", "answer", "answers", "golden_answers", "gold", "value",
    "text", "aliases", "normalized_aliases", "label", "solution", "final_answer", "reference",
)  # fmt: skip
_BESIDE = ("answer_start", "style", "type", "unit", "normalized_value", "matched_wiki_entity_name")


def written(chain: Chain) -> Any:
    """The reference as the row has it."""
    value: Any = chain.reference if chain.row is None else chain.row.reference
    return value.tolist() if hasattr(value, "tolist") else value


def aliases(chain: Chain) -> tuple[str, ...]:
    """The texts of a reference that is one answer, or a list of its names, wrapped or not."""
    value = written(chain)
    if chain.reference is None or not isinstance(value, Mapping | list | tuple):
        return (chain.reference,) if chain.reference else ()
    return tuple(dict.fromkeys(_unwrapped(value)))


def inner(value: Any) -> Any:
    """The list or object that a reference such as {"answer": [...]} only wraps."""
    if isinstance(value, Mapping) and len(value) == 1 and next(iter(value)) in _WRAPPERS:
        [value] = value.values()
    return value


def is_wrapped(chain: Chain) -> bool:
    """Whether the row itself says that the reference lists names for one answer."""
    value = written(chain)
    if isinstance(value, Mapping):
        return bool(aliases(chain))
    columns = chain.row.columns if chain.row else {}
    return any(name in columns for name in ("answers", "golden_answers", "aliases"))


def structure(text: str) -> Any:
    """The list or dict that a text spells in JSON or in Python, or None."""
    text = text.strip()
    if text[:1] + text[-1:] not in ("[]", "{}") or len(text) > 100_000:
        return None
    for read in (json.loads, ast.literal_eval):
        try:
            with warnings.catch_warnings(action="ignore"):
                value = read(text)
        except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
            continue
        return value if isinstance(value, list | dict) else None
    return None


def _unwrapped(value: Any) -> list[str]:
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, Mapping):
        filled = {key for key, item in value.items() if item is not None}
        if not filled <= {*_WRAPPERS, *_BESIDE}:
            return []
        return [text for key in _WRAPPERS if key in filled for text in _unwrapped(value[key])]
    if isinstance(value, list | tuple):
        if len(value) > 1 and not any(isinstance(item, str | Mapping) for item in value):
            return []  # several numbers are the items of one answer
        return [text for item in value for text in _unwrapped(item)]
    return [] if value is None or not str(value).strip() else [str(value).strip()]
