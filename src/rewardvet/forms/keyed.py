"""A form whose answer is the value of one key in a JSON object."""

import json
import re
from collections import Counter
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from rewardvet.form import JsonValue, Parts
from rewardvet.forms.markers import Sample, answer_slot, reasoning_slot, template_of
from rewardvet.forms.template import ANSWER, BARE, REASONING, Template

RANK = 1  # JSON's own punctuation would pass for markers
_DECODER = json.JSONDecoder(strict=False)
_OBJECT_START = re.compile(r'\{\s*"')
_STAND_IN, _GAP = "7306", "\0answer\0"
_AFTER_TEXT = Template.of("{reasoning}\n{answer}")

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
        text = self.render("{reasoning}", "{answer}")
        return text if self._quotes else text.replace('"{answer}"', "{answer}")

    @property
    def _quotes(self) -> bool:
        return isinstance(_at(self.example, self.answer_key), str)

    def __str__(self) -> str:
        return self.template

    def parse(self, response: str) -> Parts | None:
        parts = self.outer.parse(response)
        if self.outer == _AFTER_TEXT:  # an object on several lines is not the last line
            parts = _ending_object(response)
        try:
            content = _DECODER.decode(parts.answer if parts else "")
            answer = _text(_at(content, self.answer_key))
            inner = self.reasoning_key and _text(_at(content, self.reasoning_key), "\n")
        except (ValueError, LookupError, TypeError, RecursionError):
            return None
        assert parts and isinstance(parts.frame, Template)
        outer = parts.frame
        if self.reasoning_key and REASONING in outer.slots:
            outer = Template(tuple(outer.render(parts.reasoning, _GAP).split(_GAP, 1)), (ANSWER,))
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
        if self._quotes and not isinstance(answer, JsonValue):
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


def _ending_object(response: str) -> Parts | None:
    for start, end, _ in list(objects_in(response))[-1:]:
        before, after = response[:start], response[end:]
        reasoning = before.strip()
        lead, _, gap = before.partition(reasoning) if reasoning else ("", "", f"\n{before}")
        frame = Template((lead, gap, after), (REASONING, ANSWER))
        return Parts(reasoning, response[start:end], frame)
    return None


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
    # An object with a reference's keys is an answer, and no part of the form.
    answers = {frozenset(o) for s in samples for r in s.rights[:1] for _, _, o in objects_in(r)}
    last = [(s, each) for s in samples for each in list(objects_in(s.response))[-1:]]
    last = [(s, each) for s, each in last if frozenset(each[2]) not in answers]
    shapes = [tuple(key for key, _ in _leaves(each[2], (), answers)) for _, each in last]
    keys, count = max(Counter(shapes).items(), key=lambda item: item[1], default=((), 0))
    if not keys or 2 * count < len(samples):
        return None
    found = [each for each, shape in zip(last, shapes, strict=True) if shape == keys]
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
        outer = BARE if 2 * alone >= len(around) else _AFTER_TEXT
    reasoning = None if REASONING in outer.slots else reasoning_slot(names, columns, answer)
    example = found[0][1][2]
    return Keyed(example, keys[answer], None if reasoning is None else keys[reasoning], outer)


def around(outer: Template, keys: Mapping[Path, str], *, quoted: bool) -> Keyed:
    """`keys` maps each key to the part that it holds, if any."""
    example: dict[str, Any] = {}
    for key, part in keys.items():
        example = _with(example, key, "" if quoted or part != ANSWER else 0)
    paths = {part: key for key, part in keys.items()}
    return Keyed(example, paths[ANSWER], paths.get(REASONING), outer)


def _leaves(
    content: Mapping[str, Any], path: Path = (), whole: Container[frozenset[str]] = ()
) -> Iterator[tuple[Path, Any]]:
    for key, value in content.items():
        if isinstance(value, dict) and value and len(path) < 3 and frozenset(value) not in whole:
            yield from _leaves(value, (*path, key), whole)
        else:
            yield (*path, key), value


def _at(content: Any, path: Path) -> Any:
    for key in path:
        content = content[key]
    return content


def _with(content: Mapping[str, Any], path: Path, value: Any) -> dict[str, Any]:
    inner = _with(content.get(path[0]) or {}, path[1:], value) if path[1:] else value
    return {**content, path[0]: inner}


def _text(value: Any, joiner: str | None = None) -> str:
    if joiner is not None and isinstance(value, list):
        return joiner.join(map(_text, value))
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
