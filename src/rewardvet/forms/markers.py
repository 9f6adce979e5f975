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
SYMBOL = r"[^\w\s\x00-\x7f’“”×÷−–—≈…，。、；？！]"
# Shapes that prose hardly ever takes.
TAGS = (
    rf"<{{1,3}}[|｜/]{{0,2}}{_NAME}[\w:.▁ =\"'-]{{0,40}}[|｜]?>{{1,3}}",
    rf"\[{{1,2}}/?{_NAME}[\w -]{{1,30}}\]{{1,2}}",
    r"\\(?!frac|dfrac|text|math|sqrt|begin|end|over)[A-Za-z]{3,20}\{",
    r"\\(?:begin|end)\{(?!align|array|[a-zA-Z]?matrix|cases|equation|itemize)[a-z]{2,20}\}",
    r"```[A-Za-z+-]{0,20}",
    rf"([^\w\s.,*$])\1{{1,5}} ?/?{_NAME}[\w ]{{0,30}}\1{{1,6}}",
    r"\b[A-Z]{2,}(?:_[A-Z]+)+\b:?",
)
# Shapes that a policy may also write by habit.
LABELS = (
    rf"(?m)^#{{1,6}} ?{_NAME}[^\n\d:]{{0,30}}(?::|$)",
    rf"(?m)^[*_]{{0,2}}(?:{_NAME}\w{{0,30}}+[ -]?){{1,4}}[*_]{{0,2}}[:：](?:\*\*|__)?",
    r"\b[A-Z]{3,30}\b:?",
    rf"(?m)^-{{3,20}}$|[^\w\s.,\\$(){{}}*-]{{2,20}}|{SYMBOL}",
)
CLOSES = re.compile(r"/|(?<![a-z])(?:end|stop)(?![a-z])", re.I)
SAYS_ANSWER = re.compile(r"answer|final|result|boxed|verdict|choice|solution|output", re.I)
SAYS_REASONING = re.compile(r"think|thought|reason|work|scratch|step|expla|analy|ration|why", re.I)
_LEAST_SHARE, _MOST_SHARE, _HABIT_SHARE = 0.4, 0.6, 0.8
_LONGEST_FILL, _LONGEST_LINE, _MOST_MARKERS = 20, 2000, 40
_CLOSERS = {"$": "$", "\\(": "\\)", "\\[": "\\]"}


class Sample(NamedTuple):
    response: str
    rights: tuple[str, ...]
    prompt: str = ""


def from_rollouts(samples: Sequence[Sample]) -> Template | None:
    if (template := template_of(samples)) is not None:
        return template
    responses = [sample.response.strip() for sample in samples]
    if _are_answers(responses, samples):
        return BARE
    if _are_answers([response.rpartition("\n")[2] for response in responses], samples):
        return Template.of("{reasoning}\n{answer}")
    if _are_answers([response.partition("\n")[0] for response in responses], samples):
        return Template.of("{answer}\n{reasoning}")
    return None


def template_of(samples: Sequence[Sample]) -> Template | None:
    """The fullest set of markers that finds about as many right answers as any other."""
    tags = _steady(samples, TAGS)
    untagged = [s._replace(response=_any_of(tags).sub("\n", s.response)) for s in samples]
    labels = _steady(untagged, LABELS)
    beside = _beside_answers(untagged)
    sure = {m for m, share in labels.items() if share >= _HABIT_SHARE or m in samples[0].prompt}
    # Reasoning may end on a box of its own, so the other markers are tried without it first.
    paired = {tag for tag in tags if not tag.endswith("{")}
    extras = [sure, sure | beside, set(), beside, set(labels)]
    sets = [{*some, *extra} for some in (paired, tags) for extra in extras]
    fits = []
    for markers in dict.fromkeys(map(frozenset, filter(None, sets))):
        if template := _fitted(samples, markers):
            parsed = [(p.answer, s.rights) for s in samples if (p := template.parse(s.response))]
            if len(parsed) >= (_LEAST_SHARE if markers & tags.keys() else 0.5) * len(samples):
                fits.append((_agreement(*zip(*parsed, strict=True)), template))
    most = max((agreement for agreement, _ in fits), default=0)
    return next((template for agreement, template in fits if agreement >= 0.9 * most), None)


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
    seen: Counter[str] = Counter()
    for sample in samples:
        found = (m[0].strip() for shape in shapes for m in re.finditer(shape, sample.response))
        seen.update(dict.fromkeys(found, 1))
    least, shares = _LEAST_SHARE * len(samples), {}
    for marker in [m for m, count in seen.most_common(_MOST_MARKERS) if count >= least]:
        times = (sample.response.count(marker) for sample in samples)
        counts = Counter(min(n, 1) if marker.endswith("{") else n for n in times)
        count = max(counts[1], counts[2])
        in_answers = sum(any(marker in right for right in s.rights) for s in samples)
        is_answer = any(marker.strip("[]<>") in sample.rights for sample in samples)
        if count >= least and not is_answer and 2 * in_answers < count:
            shares[marker] = count / len(samples)
    return shares


def _beside_answers(samples: Sequence[Sample]) -> set[str]:
    """The words around a right answer on its line, such as "My pick is" in "My pick is 18."."""
    sides: Counter[str] = Counter()
    for sample in samples:
        lines = sample.response.strip().splitlines()
        for line in reversed([*lines[:1], *lines[1:][-5:]]):
            if len(line) <= _LONGEST_LINE and (around := _around(line, sample.rights)):
                sides.update([side.strip() for side in around if side.strip(" .$")])
                break
    return {
        side
        for side, _ in sides.most_common(2)
        if len(side) <= 60
        and sum(_is_at_an_edge(side, s.response) for s in samples) >= _MOST_SHARE * len(samples)
    }


def _around(line: str, rights: Sequence[str]) -> tuple[str, str] | None:
    """An answer in another order or spacing is known by its words and numbers."""
    for right in sorted(rights, key=len, reverse=True):
        if found := [*re.finditer(rf"(?<![\w.]){re.escape(right)}(?!\w)", line)]:
            return line[: found[-1].start()], line[found[-1].end() :]
    words = set(_core(rights[0])) if rights else set()
    found = [word for word in re.finditer(r"\w+", line) if word[0].casefold() in words]
    if len(words) < 2 or len(found) < len(words):
        return None
    return line[: found[0].start()].rstrip("([{\"'"), line[found[-1].end() :].lstrip(")]}\"'")


def _is_at_an_edge(side: str, response: str) -> bool:
    lines = map(str.strip, response.splitlines())
    return any(line.startswith(side) or line.endswith(side) for line in lines)


def _any_of(markers: Iterable[str]) -> re.Pattern[str]:
    longest_first = sorted(markers, key=lambda marker: (-len(marker), marker))
    return re.compile("|".join(map(re.escape, longest_first)) or "(?!)")


def _cut(response: str, pattern: re.Pattern[str]) -> tuple[tuple[str, ...], list[str]]:
    """A response's markers in order, and the texts before, between and after them."""
    markers, gaps, start, position = [], [], 0, 0
    while found := pattern.search(response, position):
        position = found.end()
        is_box = found[0].endswith("{") and not found[0].endswith("{{")
        if is_box and response.find(found[0], position) >= 0:
            continue  # only the last box is the answer's
        markers.append(found[0])
        gaps.append(response[start : found.start()])
        start = position
        if is_box and response.startswith("}", end := braced_end(response, start)):
            markers.append("}")
            gaps.append(response[start:end])
            start = position = end + 1
    return tuple(markers), [*gaps, response[start:]]


def _fitted(samples: Sequence[Sample], markers: Iterable[str]) -> Template | None:
    pattern = _any_of(markers)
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
    openings = [order[place - 1] if place else "" for place in free]
    names = ["" if CLOSES.search(opening) else opening for opening in openings]
    texts = [columns[place] for place in free]
    answer = answer_slot(names, texts, [sample.rights for sample, _ in alike])
    if answer is None and openings[-1] and len(free) > 1:
        answer = len(free) - 1  # a reply after the reasoning, or answers that are never right
        if not CLOSES.search(order[-1]):
            return None
    if answer is None or (free[answer] == 0 and len(free) > 1 and _length(texts[0]) > 300):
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
            rights = [sample.rights if place == free[answer] else () for sample, _ in alike]
            before, after = _trimmings(column, rights)
            fixed[-1] += before
            fixed.append(after)
            if order[place : place + 1] and order[place].endswith("{"):
                fixed[-1] = fixed[-1] or " "
        elif not (ends_in_box and place == len(order)):
            fixed[-1] += _commonest(column)
        fixed[-1] += "".join(order[place : place + 1])
    if ends_in_box:  # a formula that opens just before the box is closed after it
        written = fixed[-2].removesuffix(order[-2]).strip() or (fills[-1][1] if fills else "")
        fixed[-1] += next((z for a, z in _CLOSERS.items() if written.endswith(a)), "")
    return Template((fixed[0].lstrip(), *fixed[1:]), tuple(slots), tuple(fills))


def _trimmings(texts: Sequence[str], rights: Sequence[tuple[str, ...]]) -> tuple[str, str]:
    """The signs that nearly always stand around a right answer, or else the usual spacing."""
    found = [_around(t, r) for t, r in zip(texts, rights, strict=True) if _agreement([t], [r])]
    for sides, count in Counter(filter(None, found)).most_common(1):
        if count >= max(0.9 * len(found), 2) and not re.search(r"\w", "".join(sides)):
            return sides
    return (
        _commonest(text[: len(text) - len(text.lstrip())] for text in texts),
        _commonest(text[len(text.rstrip()) :] for text in texts),
    )


def _agreement(texts: Sequence[str], rights: Sequence[tuple[str, ...]]) -> int:
    pairs = zip(texts, rights, strict=True)
    return sum(len(t) <= _LONGEST_LINE and _core(t) in map(_core, right) for t, right in pairs)


def _are_answers(texts: Sequence[str], samples: Sequence[Sample]) -> bool:
    """Whether some of the texts are right answers, and most are no longer than one."""
    sizes = [len(right) for sample in samples for right in sample.rights]
    short = sum(len(text) <= 1.2 * max(sizes, default=0) + 3 for text in texts)
    return short >= _MOST_SHARE * len(texts) and bool(
        _agreement(texts, [sample.rights for sample in samples])
    )


def _core(answer: str) -> list[str]:
    """An answer's words and numbers in any order, which is enough to show where answers stand."""
    words = re.findall(r"\w+", re.sub(r"(?<=\d),(?=\d{3}\b)", "", answer).casefold())
    return sorted(words) or [answer.strip()]


def _length(column: Sequence[str]) -> float:
    return statistics.median(len(text.strip()) for text in column)


def _commonest(texts: Iterable[str]) -> str:
    return Counter(texts).most_common(1)[0][0]
