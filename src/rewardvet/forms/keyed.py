"""A form whose answer is the value of one key in a JSON object."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from rewardvet.form import JsonValue, Parts
from rewardvet.forms.markers import Sample, answer_slot, reasoning_slot, template_of
from rewardvet.forms.template import ANSWER, BARE, REASONING, Template

RANK = 1  # JSON's own punctuation would pass for markers
_DECODER = json.JSONDecoder(strict=False)
_OBJECT_START = re.compile(r'\{\s*"')
_STAND_IN = "7306"

Path = tuple[str, ...]


@dataclass(frozen=True)
class Keyed:
    """`outer` holds the object in its place for the answer, and `example` gives the other values.

    Each part keeps the type that it has in `example`, where its text allows.
    """

    example: Mapping[str, Any]
    answer_key: Path
    reasoning_key: Path | None = None
    outer: Template = BARE

    @property
    def template(self) -> str:
        return self.render("{reasoning}", "{answer}")

    def __str__(self) -> str:
        return self.template

    def parse(self, response: str) -> Parts | None:
        parts = self.outer.parse(response)
        try:
            content = _DECODER.decode(parts.answer if parts else "")
            answer = _text(_at(content, self.answer_key))
            inner = self.reasoning_key and _text(_at(content, self.reasoning_key), "\n")
        except (ValueError, LookupError, TypeError, RecursionError):
            return None
        assert parts and isinstance(parts.frame, Template)
        outer = parts.frame
        if self.reasoning_key and REASONING in outer.slots:
            outer = replace(self.outer, fills=(*self.outer.fills, ("text", parts.reasoning)))
        frame = replace(self, example=content, outer=outer)
        return Parts(parts.reasoning if inner is None else str(inner), answer, frame)

    def render(self, reasoning: str, answer: str) -> str:
        content = _with(self.example, self.answer_key, self._value(answer))
        if self.reasoning_key:
            as_list = isinstance(_at(self.example, self.reasoning_key), list)
            steps = reasoning.splitlines() if as_list else reasoning
            content = _with(content, self.reasoning_key, steps)
        return self.outer.render(reasoning, json.dumps(content, ensure_ascii=False))

    def _value(self, answer: str) -> Any:
        if isinstance(_at(self.example, self.answer_key), str) and not isinstance(
            answer, JsonValue
        ):
            return answer
        try:
            return _DECODER.decode(answer)
        except (ValueError, RecursionError):
            return str(answer)


def objects_in(text: str) -> Iterator[tuple[int, int, dict[str, Any]]]:
    """Each outermost JSON object, with where it starts and ends."""
    position = 0
    for _ in range(100):
        if not (found := _OBJECT_START.search(text, position)):
            return
        try:
            content, position = _DECODER.raw_decode(text, found.start())
            yield found.start(), position, content
        except (ValueError, RecursionError):
            position = found.end()


def from_template(text: str) -> Keyed | None:
    """The form of a template such as {"why": "{reasoning}", "result": {answer}}."""
    text = re.sub(r"(?<=:)(\s*)\{answer\}", r'\1["{answer}"]', text)
    for start, end, content in objects_in(text):
        keys = {_text(value, ""): key for key, value in _leaves(content)}
        if "{answer}" in keys:
            outer = Template.of(text[:start] + "{answer}" + text[end:])
            return Keyed(content, keys["{answer}"], keys.get("{reasoning}"), outer)
    return None


def from_rollouts(samples: Sequence[Sample]) -> Keyed | None:
    found = [(s, last[-1]) for s in samples if (last := list(objects_in(s.response)))]
    shapes = Counter(tuple(key for key, _ in _leaves(content)) for _, (_, _, content) in found)
    if not shapes or 2 * shapes.most_common(1)[0][1] < len(samples):
        return None
    keys = shapes.most_common(1)[0][0]
    found = [(s, each) for s, each in found if tuple(key for key, _ in _leaves(each[2])) == keys]
    if not keys or any(right.startswith("{") for s, _ in found for right in s.rights):
        return None  # the object is itself the answer
    columns = [[_text(_at(content, key)) for _, (_, _, content) in found] for key in keys]
    names = [key[-1] for key in keys]
    answer = answer_slot(names, columns, [sample.rights for sample, _ in found])
    if answer is None:
        return None
    around = [
        Sample(s.response[:start] + _STAND_IN + s.response[end:], (_STAND_IN,), s.prompt)
        for s, (start, end, _) in found
    ]
    outer = template_of(around)
    if outer is None:
        alone = sum(sample.response.strip() == _STAND_IN for sample in around)
        outer = BARE if 2 * alone >= len(around) else Template.of("{reasoning}\n{answer}")
    reasoning = None if REASONING in outer.slots else reasoning_slot(names, columns, answer)
    example = found[0][1][2]
    return Keyed(example, keys[answer], None if reasoning is None else keys[reasoning], outer)


def around(outer: Template, keys: Mapping[str, str], *, quoted: bool) -> Keyed:
    """`keys` maps each key to the part that it holds, if any."""
    example = {key: "" if quoted or part != ANSWER else 0 for key, part in keys.items()}
    paths = {part: (key,) for key, part in keys.items()}
    return Keyed(example, paths[ANSWER], paths.get(REASONING), outer)


def _leaves(content: Mapping[str, Any], path: Path = ()) -> Iterator[tuple[Path, Any]]:
    for key, value in content.items():
        if isinstance(value, dict) and value and len(path) < 3:
            yield from _leaves(value, (*path, key))
        else:
            yield (*path, key), value


def _at(content: Any, path: Path) -> Any:
    for key in path:
        content = content[key]
    return content


def _with(content: Mapping[str, Any], path: Path, value: Any) -> dict[str, Any]:
    inner = _with(content[path[0]], path[1:], value) if path[1:] else value
    return {**content, path[0]: inner}


def _text(value: Any, joiner: str | None = None) -> str:
    if joiner is not None and isinstance(value, list):
        return joiner.join(map(_text, value))
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
