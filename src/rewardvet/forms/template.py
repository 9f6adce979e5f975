"""A form made of fixed markers around slots: tags, headings, a box, a fence or a closing line."""

import re
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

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

Span = tuple[int, int]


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
        return text.removeprefix("\n") if self._opens_freely and not reasoning else text

    def parse(self, response: str) -> Parts | None:
        spans = self._spans(response)
        if spans is None or self._has_rival(response, spans):
            return None
        texts, markers, slots, start = {REASONING: ""}, [], [], 0
        for name, (begins, ends) in zip(self.slots, spans, strict=True):
            if name in (REASONING, ANSWER):
                text = response[begins:ends]
                texts[name] = text.strip()
                begins = ends - len(text.lstrip())
                markers.append(response[start:begins])
                slots.append(name)
                start = begins + len(texts[name])
        markers.append(response[start:])
        if slots[0] == REASONING and not texts[REASONING] and not markers[0].strip():
            markers[:2] = "", f"\n{markers[0]}{markers[1]}"  # room for reasoning, if it gets some
        frame = Template(tuple(markers), tuple(slots))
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

    @property
    def _opens_freely(self) -> bool:
        return not self.markers[0] and self.slots[:1] == (REASONING,)

    def _joined(self, texts: dict[str, str]) -> str:
        filled = (texts.get(name, _OTHER_TEXT) for name in self.slots)
        return self.markers[0] + "".join(map(str.__add__, filled, self.markers[1:]))

    @cached_property
    def _is_braced(self) -> bool:
        place = self.slots.index(ANSWER)
        return self.markers[place].endswith("{") and self.markers[place + 1].startswith("}")

    @cached_property
    def _is_open_ended(self) -> bool:
        is_last = self._is_braced and self.slots[-1] == ANSWER
        return is_last and bool(re.fullmatch(r"\}(?:[$.\s]|\\[])])*", self.markers[-1]))

    @cached_property
    def _ends_on_its_line(self) -> bool:
        """Whether the answer is a closing line. After a heading or a tag, it is a whole reply."""
        if self.slots[-1] != ANSWER or len(self.slots) == 1 or self.markers[-1].strip():
            return False
        opening = self.answer_markers[0]
        is_reply = "\n" in opening or (not opening and self.markers[-2].strip())
        return not (is_reply or opening.strip().endswith((">", "]")))

    @cached_property
    def _patterns(self) -> list[tuple[re.Pattern[str], re.Pattern[str]]]:
        """Each marker, read forwards and backwards."""
        last = len(self.slots)
        return [_loose(marker, 0 < n < last) for n, marker in enumerate(self.markers)]

    def _spans(self, response: str) -> list[Span] | None:
        """Where the slots are. One pattern for the whole would backtrack on repeated markers.

        Up to the answer, each marker is the last that can be it, and after that the first.
        """
        place, size, backwards = self.slots.index(ANSWER), len(response), response[::-1]
        head = self._patterns[0][0].match(response, size - len(response.lstrip()))
        tail = self._patterns[-1][1].match(backwards, size - len(backwards.lstrip()))
        if head is None or not (tail or self._is_open_ended):
            return None
        first = head.end() if head[0] else 0
        last = size - tail.end() if tail and not self._is_open_ended else size
        marks = [(last, size)]
        for _, pattern in self._patterns[-2:0:-1]:
            found = pattern.search(backwards, size - marks[0][0], size - first)
            if found is None:
                return None
            marks.insert(0, (size - found.end(), size - found.start()))
        marks.insert(0, (0, first))
        for number in range(place + 1, len(self.slots)):
            start = marks[number - 1][1]
            if self._is_braced and number == place + 1:
                start = braced_end(response, start)
            elif not self.markers[number].strip():
                start = size - len(response[start:].lstrip())
            if found := self._patterns[number][0].search(response, start, marks[number][1]):
                marks[number] = found.span()
        spans = [(before[1], after[0]) for before, after in pairwise(marks)]
        start, end = spans[place]
        if self._is_braced:
            closed = braced_end(response, start)
            if response[closed : closed + 1] != "}" or not (closed == end or self._is_open_ended):
                return None
            spans[place] = start, closed
        if start > end or (self._ends_on_its_line and "\n" in response[start:end].strip()):
            return None
        return spans

    def _has_rival(self, response: str, spans: list[Span]) -> bool:
        """Whether a second answer is marked, which leaves it open which of them is meant."""
        opening, closing = (marker.strip() for marker in self.answer_markers)
        if not opening or not closing or closing in opening or closing in ".)":
            return False
        answer, text = response[slice(*spans[self.slots.index(ANSWER)])].strip(), response
        if self.encloses_reasoning:
            start, end = spans[self.slots.index(REASONING)]
            text = text[:start] + text[end:]
        if text.count(opening) < 2:
            return False
        rests = text.split(opening)[1:]
        if self._is_braced:
            return any(rest[: braced_end(rest, 0)].strip() != answer for rest in rests)
        return any(rest.partition(closing)[0].strip() != answer for rest in rests)


def encloses(form: Form) -> bool:
    """Whether an edit of a whole response's steps would break this form."""
    if isinstance(form, Template):
        return form.encloses_reasoning or "reasoning" not in form.slots
    return True


def braced_end(text: str, start: int) -> int:
    """Where the brace that was opened just before `start` closes."""
    return _BRACED.match(text, start).end()  # type: ignore[union-attr]


def _loose(marker: str, is_inner: bool) -> tuple[re.Pattern[str], re.Pattern[str]]:
    pieces = re.sub(r"(?<=[>\]])(?=[<\[])", " ", marker).split()
    if is_inner and not pieces:  # the slot beside it may be left out
        return (re.compile(r"\n|\Z" if "\n" in marker else r"\s|\Z"),) * 2
    backwards = [piece[::-1] for piece in reversed(pieces)]
    first, second = (re.compile(r"\s*+".join(map(re.escape, p))) for p in (pieces, backwards))
    return first, second


BARE = Template.of("{answer}")
# How the audit states an answer where responses are free text.
PROSE = Template.of("{reasoning}\nThe answer is {answer}.")
