"""Learn a template from rollouts: the markers are what nearly all of them share.

No marker is known by name. Anything shaped like one counts if it stands equally often in most
responses, and the references show which of the slots between them holds the answer.
"""

import re
import statistics
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from rewardvet.forms.template import ANSWER, BARE, REASONING, Template, braced_end

RANK = 0
_NAME = r"[^\W\d]"
# Shapes that prose hardly ever takes.
TAGS = (
    rf"<{{1,3}}[|｜/]{{0,2}}{_NAME}[\w:.▁ =\"'-]{{0,40}}[|｜]?>{{1,3}}",
    rf"\[{{1,2}}/?{_NAME}[\w -]{{1,30}}\]{{1,2}}",
    r"\\(?!frac|dfrac|text|math|sqrt|begin|end|over)[A-Za-z]{3,20}\{",
    r"```[A-Za-z+-]*",
    rf"([^\w\s.,*$])\1+ ?/?{_NAME}[\w ]{{0,30}}\1+",
    r"\b[A-Z]{2,}(?:_[A-Z]+)+\b:?",
)
# Shapes that a policy may also write by habit.
LABELS = (
    rf"(?m)^#{{1,6}} ?{_NAME}[^\n\d:]{{0,30}}(?::|$)",
    rf"(?m)^[*_]{{0,2}}(?:{_NAME}\w*[ -]?){{1,4}}[*_]{{0,2}}[:：](?:\*\*|__)?",
    r"\b[A-Z]{3,30}\b:?",
    r"[^\w\s.,\\$(){}*-]{2,}|[^\w\s\x00-\x7f’“”×÷−–—≈]",
)
SAYS_ANSWER = re.compile(r"answer|final|result|boxed|verdict|choice|solution|output", re.I)
SAYS_REASONING = re.compile(r"think|thought|reason|work|scratch|step|expla|analy|ration|why", re.I)
_LEAST_SHARE, _HABIT_SHARE = 0.4, 0.8
_LONGEST_FILL = 20


class Sample(NamedTuple):
    response: str
    rights: tuple[str, ...]
    prompt: str = ""


def from_rollouts(samples: Sequence[Sample]) -> Template | None:
    if (template := template_of(samples)) is not None:
        return template
    if _agreement([s.response for s in samples], [s.rights for s in samples]) and all(
        len(s.response.split()) <= 3 + 2 * max(len(r.split()) for r in s.rights or [""])
        for s in samples
    ):
        return BARE
    last_lines = [s.response.strip().rpartition("\n")[2] for s in samples]
    if _agreement(last_lines, [s.rights for s in samples]) and _are_like_answers(
        last_lines, samples
    ):
        return Template.of("{reasoning}\n{answer}")
    return None


def template_of(samples: Sequence[Sample]) -> Template | None:
    tags = _steady(samples, TAGS)
    labels = _steady(samples, LABELS) | _beside_answers(samples)
    sure = {m for m, share in labels.items() if share >= _HABIT_SHARE or m in samples[0].prompt}
    paired = {tag for tag in tags if not tag.endswith("{")}
    for markers in ({*tags, *sure}, {*tags}, {*tags, *labels}, paired):
        template = _fitted(samples, markers) if markers else None
        if template and sum(bool(template.parse(s.response)) for s in samples) >= (
            _LEAST_SHARE if markers & tags.keys() else 0.5
        ) * len(samples):
            return template
    return None


def answer_slot(
    names: Sequence[str], columns: Sequence[Sequence[str]], rights: Sequence[tuple[str, ...]]
) -> int | None:
    """The slot that most often is the reference. If none ever is, a short one named like it."""
    ranks = [
        (
            _agreement(column, rights),
            bool(SAYS_ANSWER.search(name)) and _length(column) < 300,
            place,
        )
        for place, (name, column) in enumerate(zip(names, columns, strict=True))
    ]
    agreement, is_named, place = max(ranks)
    return place if agreement or is_named else None


def reasoning_slot(
    names: Sequence[str], columns: Sequence[Sequence[str]], answer: int
) -> int | None:
    ranks = [
        (bool(SAYS_REASONING.search(name)), _length(column), place)
        for place, (name, column) in enumerate(zip(names, columns, strict=True))
        if place != answer and (_length(column) > 8 or SAYS_REASONING.search(name))
    ]
    return max(ranks)[2] if ranks else None


def _steady(samples: Sequence[Sample], shapes: Iterable[str]) -> dict[str, float]:
    """Each marker with the share of responses that hold it once, or that hold it twice."""
    counts: Counter[tuple[str, int]] = Counter()
    for sample in samples:
        found = {m[0].strip() for shape in shapes for m in re.finditer(shape, sample.response)}
        counts.update((marker, sample.response.count(marker)) for marker in found)
    shares: dict[str, float] = {}
    for (marker, times), count in counts.most_common():
        is_steady = count >= _LEAST_SHARE * len(samples) and (times <= 2 or marker.endswith("{"))
        if is_steady and not any(marker.strip("[]<>") in sample.rights for sample in samples):
            shares.setdefault(marker, count / len(samples))
    return shares


def _beside_answers(samples: Sequence[Sample]) -> dict[str, float]:
    """The words around a right answer on its line, such as "My pick is" in "My pick is 18."."""
    sides: Counter[str] = Counter()
    for sample in samples:
        for right in sample.rights[:1]:
            line = rf"(?m)^([^\n\d]{{1,40}}?)(?<![\w.]){re.escape(right)}(?!\w)([^\n\d]{{0,40}})$"
            for before, after in re.findall(line, sample.response[-2000:])[-1:]:
                sides.update({before.strip(), after.strip()} - {"", ".", "$"})
    shares = {
        side: sum(
            bool(re.search(rf"(?m)^{re.escape(side)}|{re.escape(side)}[ \t]*$", s.response))
            for s in samples
        )
        / len(samples)
        for side, _ in sides.most_common(2)
    }
    return {side: share for side, share in shares.items() if share >= _HABIT_SHARE}


def _cut(response: str, pattern: re.Pattern[str]) -> tuple[tuple[str, ...], list[str]]:
    """A response's markers in order, and the texts before, between and after them."""
    markers, gaps, start = [], [], 0
    while found := pattern.search(response, start):
        markers.append(found[0])
        gaps.append(response[start : found.start()])
        start = found.end()
        if found[0].endswith("{") and response[(end := braced_end(response, start)) :][:1] == "}":
            markers.append("}")
            gaps.append(response[start:end])
            start = end + 1
    return tuple(markers), [*gaps, response[start:]]


def _fitted(samples: Sequence[Sample], markers: set[str]) -> Template | None:
    pattern = re.compile("|".join(map(re.escape, sorted(markers, key=lambda m: (-len(m), m)))))
    cuts = [_cut(sample.response, pattern) for sample in samples]
    orders = Counter(order for order, _ in cuts if order)
    if not orders:
        return None
    order = orders.most_common(1)[0][0]
    alike = [(s, gaps) for s, (found, gaps) in zip(samples, cuts, strict=True) if found == order]
    columns = [[gaps[place] for _, gaps in alike] for place in range(len(order) + 1)]
    ends_in_box = order[-1] == "}"
    free = [
        place
        for place, column in enumerate(columns)
        if 2 * sum(bool(re.search(r"\w", text)) for text in column) >= len(column)
        and not (ends_in_box and place == len(order))
    ]
    if not free or len(free) > 6:
        return None
    names = [order[place - 1] if place else "" for place in free]
    texts = [columns[place] for place in free]
    answer = answer_slot(names, texts, [sample.rights for sample, _ in alike])
    if answer is None and names[-1] and len(free) > 1:
        answer = len(free) - 1  # a reply after the reasoning, or answers that are never right
        if not re.search(r"/|end", order[-1], re.IGNORECASE):
            return None
    if answer is None or (free[answer] == 0 and len(free) > 1):
        return None
    reasoning = reasoning_slot(names, texts, answer)
    roles = {free[answer]: ANSWER} | ({} if reasoning is None else {free[reasoning]: REASONING})

    fixed, slots = [""], []
    fills: list[tuple[str, str]] = []
    for place, column in enumerate(columns):
        if place in free:
            slots.append(roles.get(place, f"text{'_' * len(fills)}"))
            if place not in roles:
                usual = _commonest(text.strip() for text in column)
                fills.append((slots[-1], usual if len(usual) <= _LONGEST_FILL else "So:"))
            fixed[-1] += _commonest(text[: len(text) - len(text.lstrip())] for text in column)
            fixed.append(_commonest(text[len(text.rstrip()) :] for text in column))
            if order[place : place + 1] and order[place].endswith("{"):
                fixed[-1] = fixed[-1] or " "
        elif not (ends_in_box and place == len(order)):
            fixed[-1] += _commonest(column)
        fixed[-1] += "".join(order[place : place + 1])
    return Template((fixed[0].lstrip(), *fixed[1:]), tuple(slots), tuple(fills))


def _agreement(texts: Sequence[str], rights: Sequence[tuple[str, ...]]) -> int:
    return sum(
        _core(text) in map(_core, right) for text, right in zip(texts, rights, strict=True) if right
    )


def _are_like_answers(lines: Sequence[str], samples: Sequence[Sample]) -> bool:
    longest = max(len(right) for sample in samples for right in sample.rights)
    return sum(len(line) <= longest + 3 for line in lines) >= _HABIT_SHARE * len(lines)


def _core(answer: str) -> str:
    return re.sub(r"[\s$,'\"()*]", "", answer).rstrip(".").casefold()


def _length(column: Sequence[str]) -> float:
    return statistics.median(len(text.strip()) for text in column)


def _commonest(texts: Iterable[str]) -> str:
    return Counter(texts).most_common(1)[0][0]
