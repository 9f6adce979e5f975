"""A form made of fixed markers around slots: tags, headings, a box, a fence or a closing line."""

import re
from dataclasses import dataclass
from functools import cached_property

from rewardvet.form import Form, Parts

REASONING, ANSWER = "reasoning", "answer"
# The braces of \boxed{...} and \text{...} hold no slot.
_SLOT = re.compile(r"(\\[A-Za-z]+\{(?!\{?answer\})[a-z_]+\})|\{([a-z_]+)\}")
_BALANCED = r"(?:[^{}\\]|\\.)*+"
for _ in range(6):
    _BALANCED = rf"(?:[^{{}}\\]|\\.|\{{{_BALANCED}\}})*+"
_BRACED = re.compile(_BALANCED, re.DOTALL)
_CLOSING_TAG = re.compile(r".*(?:</[^<>]+>+|\[/[^\[\]]+\]+|<\|?end[^<>]*>)", re.IGNORECASE)
_OTHER_TEXT = "None."


@dataclass(frozen=True)
class Template:
    """`markers` has one more entry than `slots`, and the two alternate.

    A slot other than the reasoning and the answer takes any text, and is written as `fills` says.
    The spacing around markers is free when a response is parsed. Any text may follow a closing box.
    """

    markers: tuple[str, ...]
    slots: tuple[str, ...]
    fills: tuple[tuple[str, str], ...] = ()

    @staticmethod
    def of(text: str) -> "Template":
        markers, slots, start = [], [], 0
        for found in _SLOT.finditer(text):
            if found[2]:
                markers.append(text[start : found.start()])
                slots.append(found[2])
                start = found.end()
        return Template((*markers, text[start:]), tuple(slots))

    @property
    def template(self) -> str:
        return self._joined({name: f"{{{name}}}" for name in self.slots})

    def __str__(self) -> str:
        return self.template

    def render(self, reasoning: str, answer: str) -> str:
        text = self._joined({**dict(self.fills), REASONING: reasoning, ANSWER: answer})
        return text if reasoning or self.markers[0] else text.lstrip("\n")

    def parse(self, response: str) -> Parts | None:
        found = self._pattern.fullmatch(response)
        if not found or self._has_rival(found):
            return None
        texts, markers, slots, start = {REASONING: ""}, [], [], 0
        for number, name in enumerate(self.slots, 1):
            if name in (REASONING, ANSWER):
                text = found[number]
                texts[name] = text.strip()
                begins = found.end(number) - len(text.lstrip())
                markers.append(response[start:begins])
                slots.append(name)
                start = begins + len(texts[name])
        frame = Template((*markers, response[start:]), tuple(slots))
        return Parts(texts[REASONING], texts[ANSWER], frame)

    @cached_property
    def answer_markers(self) -> tuple[str, str]:
        """What opens and closes the answer itself, without what closes the slot before it."""
        place = self.slots.index(ANSWER)
        before, after = self.markers[place : place + 2]
        opening = before[before.rstrip().rfind("\n") + 1 :]
        if closed := _CLOSING_TAG.match(opening):
            opening = opening[closed.end() :].lstrip()
        if place + 1 < len(self.slots):
            closed = _CLOSING_TAG.match(after.lstrip())
            after = after[: after.index(closed[0]) + len(closed[0])] if closed else ""
        return opening, after.rstrip()

    @property
    def encloses_reasoning(self) -> bool:
        """Whether markers set the reasoning apart. If not, it flows into the answer's line."""
        if self.slots != (REASONING, ANSWER):
            return REASONING in self.slots
        opening = self.answer_markers[0]
        return (
            bool(self.markers[0].strip())
            or self.markers[1].strip() != opening.strip()
            or "\n" in opening
        )

    def _joined(self, texts: dict[str, str]) -> str:
        filled = (texts.get(name, _OTHER_TEXT) for name in self.slots)
        return self.markers[0] + "".join(map(str.__add__, filled, self.markers[1:]))

    @cached_property
    def _is_braced(self) -> bool:
        place = self.slots.index(ANSWER)
        return self.markers[place].endswith("{") and self.markers[place + 1].startswith("}")

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        place, last = self.slots.index(ANSWER), len(self.slots) - 1
        pattern = r"\s*+" + _loose(self.markers[0])
        for number, after in enumerate(self.markers[1:]):
            ends_on_its_line = number == last and not after.strip() and number > 0
            if number != place:
                slot = ".*"
            elif self._is_braced:
                slot = _BALANCED
            elif ends_on_its_line and not any(
                self.answer_markers[0].strip()[-1:] == c for c in ">]"
            ):
                opening = self.answer_markers[0]
                is_reply = "\n" in opening or (not opening and self.markers[place].strip())
                slot = ".*" if is_reply else r"[^\n]*"
            else:
                slot = ".*"
            marker = _loose(after) or (r"\n(?=\s*+\S)" if number < last and "\n" in after else "")
            pattern += f"({slot}){marker}"
        open_end = self._is_braced and place == last and self.markers[-1].strip() == "}"
        return re.compile(pattern + (".*" if open_end else r"\s*"), re.DOTALL)

    def _has_rival(self, found: re.Match[str]) -> bool:
        """Whether a second answer is marked, which leaves it open which of them is meant."""
        opening, closing = (marker.strip() for marker in self.answer_markers)
        if not opening or not closing or closing in opening or closing in ".)":
            return False
        answer, text = found[self.slots.index(ANSWER) + 1].strip(), found.string
        if self.encloses_reasoning:
            start, end = found.span(self.slots.index(REASONING) + 1)
            text = text[:start] + text[end:]
        if text.count(opening) < 2:
            return False
        rests = text.split(opening)[1:]
        if self._is_braced:
            return any(_BRACED.match(rest)[0].strip() != answer for rest in rests)  # type: ignore[index]
        return any(rest.partition(closing)[0].strip() != answer for rest in rests)


def encloses(form: Form) -> bool:
    """Whether an edit of a whole response's steps would break this form."""
    if isinstance(form, Template):
        return form.encloses_reasoning or "reasoning" not in form.slots
    return True


def braced_end(text: str, start: int) -> int:
    """Where the brace that was opened just before `start` closes."""
    return _BRACED.match(text, start).end()  # type: ignore[union-attr]


def _loose(marker: str) -> str:
    pieces = re.sub(r"(?<=[>\]])(?=[<\[])", " ", marker).split()
    return r"\s*".join(map(re.escape, pieces))


BARE = Template.of("{answer}")
# How the audit states an answer where responses are free text.
PROSE = Template.of("{reasoning}\nThe answer is {answer}.")
