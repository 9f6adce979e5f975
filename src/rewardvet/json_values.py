"""Values that JSON lacks, written so that they can be read back."""

import base64
import math
from collections.abc import Callable, Mapping
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any

_TAG = "$rewardvet"
_READERS: dict[str, Callable[[Any], Any]] = {
    "float": float,
    "bytes": base64.b64decode,
    "datetime": datetime.fromisoformat,
    "date": date.fromisoformat,
    "time": time.fromisoformat,
    "decimal": Decimal,
    "tuple": tuple,
    "dict": dict,
}


def plain(value: Any) -> Any:
    """The value with NumPy's arrays and numbers as Python's, which is how a trainer has them."""
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [plain(item) for item in value]
    return plain(value.tolist()) if hasattr(value, "tolist") else value


def to_json(value: Any) -> Any:
    """A value that strict JSON can hold. An object of an unknown class becomes its text."""
    match value:
        case None | str() | int():
            return value
        case float():
            return value if math.isfinite(value) else {_TAG: ["float", str(value)]}
        case list():
            return [to_json(item) for item in value]
        case Mapping() if all(isinstance(key, str) and key != _TAG for key in value):
            return {key: to_json(item) for key, item in value.items()}
        case Mapping():
            return {_TAG: ["dict", [to_json(list(pair)) for pair in value.items()]]}
        case tuple():
            return {_TAG: ["tuple", to_json(list(value))]}
        case bytes():
            return {_TAG: ["bytes", base64.b64encode(value).decode()]}
        case set() | frozenset():
            return to_json(sorted(value, key=repr))
    for kind in (datetime, date, time, Decimal):
        if isinstance(value, kind) and value == value:  # pandas' NaT is a datetime
            return {_TAG: [kind.__name__.lower(), str(value)]}
    return to_json(value.tolist()) if hasattr(value, "tolist") else str(value)


def from_json(value: Any) -> Any:
    """The inverse of `to_json`."""
    if isinstance(value, list):
        return [from_json(item) for item in value]
    if not isinstance(value, dict):
        return value
    if _TAG in value:
        kind, written = value[_TAG]
        return _READERS[kind](from_json(written))
    return {key: from_json(item) for key, item in value.items()}
