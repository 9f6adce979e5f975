"""Field values as people and spreadsheets write them, turned into what a chain holds."""

import ast
import json
import math
import re
import warnings
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from rewardvet.corpus.rows import (
    MOST_STEPS,
    TOO_DEEP,
    RowError,
    bad_field,
    shown,
    too_deep,
    whole_characters,
)

# Excel writes TRUE and FALSE in the language of its user.
_TRUE = "true t yes y 1 1.0 + correct right wahr vrai verdadero"
_FALSE = "false f no n 0 0.0 - incorrect wrong falsch faux falso"
_TRUTHS: dict[str, bool | None] = {
    **dict.fromkeys(_TRUE.split(), True),
    **dict.fromkeys(_FALSE.split(), False),
    **dict.fromkeys(["null", "none", "undecided", "nan", "na", "n/a", "#n/a", "?", ""], None),
}
_QUOTED = re.compile(r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\"""", re.DOTALL)
_LIST_OPENING = re.compile(r"""\[\s*(?:["'{\[\]])""")
_BARE_ITEMS = re.compile(r"\s*[,;|]\s*|\s+")


def is_blank(value: Any) -> bool:
    if isinstance(value, str):
        return not value or value.isspace()
    return value is None or (isinstance(value, float) and math.isnan(value))


def as_text(value: Any, name: str) -> str:
    """Text, or a number written out. 12.0 is "12", since tables turn integers into floats."""
    if isinstance(value, str):
        return value
    if is_blank(value):
        return ""
    if isinstance(value, float) and math.isfinite(value):
        return format(Decimal(repr(value)), "f").removesuffix(".0")
    if isinstance(value, int | Decimal):
        return str(value)
    raise bad_field(name, f"should be text, not {shown(value)}")


def as_truth(value: Any, name: str) -> bool | None:
    if value is None or isinstance(value, bool):
        return value
    if is_truth(value):
        return _TRUTHS[str(value).strip().lower()]
    raise bad_field(name, f"should be true, false or null, not {shown(value)}")


def is_truth(value: Any) -> bool:
    return not isinstance(value, list | dict) and str(value).strip().lower() in _TRUTHS


def as_integer(value: Any, name: str) -> int | None:
    number = as_number(value, name)
    if number is not None and not number.is_integer():
        raise bad_field(name, f"should be a whole number, not {shown(value)}")
    return None if number is None else int(number)


def as_number(value: Any, name: str) -> float | None:
    if is_blank(value) or (isinstance(value, str) and value.strip().lower() in ("null", "none")):
        return None
    try:
        number = float(value.replace("−", "-") if isinstance(value, str) else value)
    except (TypeError, ValueError, OverflowError):
        number = math.inf
    if math.isinf(number):
        raise bad_field(name, f"should be a number, not {shown(value)}")
    return None if math.isnan(number) else number


def as_list(value: Any, name: str) -> list[Any]:
    """A list, or one written in a cell as JSON, as Python or NumPy prints it, or as "1, 0"."""
    value = unpack(value)
    if is_blank(value):
        return []
    if isinstance(value, str) and not _LIST_OPENING.match(value.strip()):
        value = _BARE_ITEMS.split(value.strip().strip("[]()").strip())
    if isinstance(value, int | float):
        return [value]
    if not isinstance(value, list | tuple):
        raise bad_field(name, f"should be a list, not {shown(value)}")
    return list(value)


def as_texts(value: Any, name: str) -> tuple[str, ...]:
    """A list of steps."""
    value = unpack(value)
    if not isinstance(value, list | tuple):
        raise bad_field(name, f"should be a list of texts, not {shown(value)}")
    check_step_count(len(value), name)
    if any(item is None for item in value):
        raise bad_field(name, "holds a null where a text should be")
    return tuple(as_text(item, name) for item in value)


def as_object(value: Any, name: str) -> Mapping[str, Any]:
    value = unpack(value)
    if isinstance(value, Mapping):
        return value
    if is_blank(value):
        return {}
    raise bad_field(name, f"should be an object, not {shown(value)}")


def check_step_count(count: int, name: str) -> None:
    if count > MOST_STEPS:
        raise bad_field(name, f"has {count:,} steps, over the limit of {MOST_STEPS:,}")


def looks_like_list(value: Any) -> bool:
    return isinstance(value, str) and _LIST_OPENING.match(value.lstrip()) is not None


def unpack(value: Any) -> Any:
    """The list or object that a cell spells out. Any other value is returned as it is."""
    if not isinstance(value, str):
        return value.tolist() if hasattr(value, "tolist") else value
    text = value.strip()
    if text[:1] + text[-1:] not in ("[]", "{}"):
        return value
    try:
        parsed = json.loads(text, strict=False)
    except RecursionError:
        raise RowError(TOO_DEEP) from None
    except ValueError:
        parsed = _python_literal(text)
    if too_deep(parsed):
        raise RowError(TOO_DEEP)
    return whole_characters(parsed, text) if isinstance(parsed, list | dict) else value


def _python_literal(text: str) -> Any:
    if len(text) > 2**20:  # Python's parser needs hundreds of bytes for each character
        return None
    # NumPy prints no commas, and Python would silently join such strings into one.
    if text[0] == "[" and not _QUOTED.sub("", text[1:-1]).strip():
        text = f"[{', '.join(_QUOTED.findall(text))}]"
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return json.loads(json.dumps(ast.literal_eval(text)))
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        return None
