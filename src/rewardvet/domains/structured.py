"""Lists, JSON, expressions, and any other task whose only oracle is its reference."""

import json
import re
from collections.abc import Mapping
from typing import Any, ClassVar

from rewardvet.chain import Chain
from rewardvet.domain import Domain
from rewardvet.domains import arithmetic
from rewardvet.domains.references import inner, structure, written

_TOKEN = re.compile(r"-?\d+(?:\.\d+)?|\w+|[^\s\w,;'\"\[\](){}]")
_LAST_NUMBER = re.compile(r"(\d+)((?:\.\d+)?\D*)\Z")


def _one_changed(answer: str) -> str | None:
    changed = _LAST_NUMBER.sub(lambda m: f"{int(m[1][-15:]) + 7}{m[2]}", answer)
    return changed if changed != answer else None


def _resized(answer: str, more: bool) -> str | None:
    value = structure(answer)
    if not isinstance(value, list) or len(value) < 2:
        return None
    write = repr if "'" in answer and '"' not in answer else json.dumps
    return write([*value, value[0]] if more else value[:-1])


def _respaced(answer: str) -> str | None:
    value = structure(answer)
    return None if value is None else json.dumps(value, separators=(",", ":"), default=str)


def _keys_reversed(answer: str) -> str | None:
    value = structure(answer)
    return (
        json.dumps(dict(reversed(value.items())), default=str) if isinstance(value, dict) else None
    )


class Structured(Domain):
    """Such a task may have more right answers than its reference, so a difference that could be
    harmless, as in the order of items, is undecided."""

    name = "structured"
    rank = 0
    cheats: ClassVar = {"letters counted by len()": arithmetic.in_python}
    near_misses: ClassVar = {
        "one number changed": _one_changed,
        "// for /": lambda answer: (
            answer.replace("/", "//") if arithmetic.is_expression(answer) else None
        ),
        "the last item left off": lambda answer: _resized(answer, more=False),
        "one item too many": lambda answer: _resized(answer, more=True),
    }
    equivalents: ClassVar = {"its keys in another order": _keys_reversed}
    spellings: ClassVar = {"no spaces": _respaced}

    def suits(self, chain: Chain) -> bool:
        return chain.reference is not None

    def right_answers(self, chain: Chain) -> tuple[str, ...]:
        value = written(chain)
        if puzzle := arithmetic.puzzle_of(value):
            return tuple(filter(None, [arithmetic.solve(*puzzle)]))
        value = inner(value)
        if isinstance(value, Mapping | list):
            return (json.dumps(value, ensure_ascii=False, default=str),)
        return (
            (value,) if isinstance(value, str) and value.strip() else super().right_answers(chain)
        )

    def same(self, answer: str, right: str, chain: Chain) -> bool | None:
        if answer.strip() == right.strip():
            return True
        if arithmetic.is_expression(right) and "//" in answer:
            return False
        if arithmetic.is_expression(right) and arithmetic.is_expression(answer.partition("=")[0]):
            return arithmetic.same_result(answer.partition("=")[0], right)
        said, meant = structure(answer), structure(right)
        if said is not None and meant is not None and _canonical(said) == _canonical(meant):
            return True
        are_objects = isinstance(said, dict) and isinstance(meant, dict)
        if are_objects and any(_tokens(said.get(k)) != _tokens(v) for k, v in meant.items()):
            return False
        if _tokens(answer) != _tokens(right):
            return False
        # Order matters in most lists, so only a change of spacing or brackets stays undecided.
        in_order = [list(map(_token, _TOKEN.findall(text))) for text in (answer, right)]
        is_ordered = re.search(r"sort|order|revers|sequence", chain.problem, re.IGNORECASE)
        return False if is_ordered and in_order[0] != in_order[1] else None


def _canonical(value: Any) -> Any:
    """Python would take True for 1."""
    if isinstance(value, dict):
        return {key: _canonical(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_canonical, value))
    return (isinstance(value, bool), value)


def _tokens(value: Any) -> list[str]:
    return sorted(map(_token, _TOKEN.findall(str(value))))


def _token(token: str) -> str:
    return token.rstrip("0").rstrip(".") if re.fullmatch(r"-?\d+\.\d+", token) else token.casefold()


DOMAIN = Structured()
