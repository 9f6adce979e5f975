"""The forms that a text describes, and the usual ones.

These are only candidates, likeliest first. The reward is asked which of them it pays.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from rewardvet.form import Form
from rewardvet.forms import keyed
from rewardvet.forms.markers import SAYS_ANSWER, SAYS_REASONING, TAGS
from rewardvet.forms.template import ANSWER, BARE, PROSE, REASONING, Template


class Pair(NamedTuple):
    """Two markers, and the part that the text seems to put between them."""

    opening: str
    closing: str = ""
    part: str = ANSWER

    def holding(self, text: str, space: str = "") -> str:
        if self.opening.startswith("```"):
            space = "\n"
        if self.opening.endswith("{") or not self.closing or self.closing in ".)":
            space = ""
        return f"{self.opening}{space}{text}{space}{self.closing}"


_BOX = Pair("\\boxed{", "}")
_THINK = Pair("<think>", "</think>", REASONING)
_USUAL = (
    _THINK,
    Pair("<reasoning>", "</reasoning>", REASONING),
    Pair("The answer is ", "."),
    _BOX,
    Pair("<answer>", "</answer>"),
    Pair("#### "),
    Pair("Answer: "),
    Pair("Final Answer: "),
    Pair("The answer is (", ")"),
    Pair("A: "),
    Pair("```", "```"),
)
_BETWEEN = re.compile(
    r"(?:between|inside|within|in) (?:the )?(\S{1,30}) and (\S{1,30}?)[.,;]?(?=\s|$)"
)
_QUOTED = re.compile(
    r"\"([^\"\n]{1,60})\"|`([^`\n]{1,60})`|(?<!\w)'([^'\n]{1,60})'|“([^”\n]{1,60})”"
)
_PLACEHOLDER = re.compile(
    r"<[\w ]+>|\[[\w ]+\]|\{[\w ]*\}|\$[A-Za-z]+|\.\.\.|…|\b(?:X+|N|LETTER|NUMBER|VALUE)\b"
    r"|(?<= )\d+$"
)
_LABEL = re.compile(
    r"(?m)^[ \t]*(#{1,6} ?[^\W\d][\w ]{0,30}:?$|[*_]{0,2}(?:[^\W\d]\w* ?){1,3}:[*_]{0,2})"
    r"|(\b[A-Z][A-Z_]{2,}(?: [A-Z]+)?:|(?:[Ff]inal )?\b[Aa]nswer:|[#@=>~%]{2,})"
)
_GROUP = re.compile(r"\((?!\?[:a-zA-Z=!])(?:[^()\\]|\\.|\([^()]*\))*\)")


def shared_text(prompts: Sequence[str]) -> str:
    """What most prompts have in common, which is the instruction and not the problem."""
    pieces = [re.split(r"(?<=[.?!] )(?=[A-Z])|(?<=\n)", prompt) for prompt in prompts]
    counts = Counter(text for each in pieces for text in {piece.strip() for piece in each})
    shared = ["".join(p for p in each if 2 * counts[p.strip()] > len(prompts)) for each in pieces]
    return max(shared, key=len, default="")[-8000:]


def described_forms(text: str) -> list[Form]:
    """The forms that an instruction may mean."""
    pairs = list(dict.fromkeys([*_tag_pairs(text), *_line_pairs(text)]))
    return _distinct([*_json_forms(text, pairs), *_composed(pairs)])


def usual_forms(literals: Iterable[str] = ()) -> list[Form]:
    """The common forms, and those that the strings in a function's code hint at."""
    literals = [text for text in literals if len(text) < 400][:60]
    pairs = [pair for text in literals for pair in _pattern_pairs(text)]
    pairs = list(dict.fromkeys([*_tag_pairs(" ".join(map(_unescaped, literals))), *pairs]))[:16]
    words = [text for text in literals if re.fullmatch(r"[A-Za-z_]\w{1,24}", text)][:8]
    pairs += [Pair(f"<{word}>", f"</{word}>") for word in words]
    objects = [
        keyed.around(BARE, {"reasoning": REASONING, key: ANSWER}, quoted=quoted)
        for key in dict.fromkeys(["answer", *words])
        for quoted in (True, False)
        if key != "reasoning"
    ]
    composed = _composed(list(dict.fromkeys([*pairs, *_USUAL])), spaces=("", "\n"), nest=True)
    return _distinct([PROSE, *composed, *objects, Template.of("{reasoning}\n{answer}"), BARE])


def _composed(
    pairs: Sequence[Pair], spaces: Sequence[str] = ("", "\n", " "), nest: bool = False
) -> Iterator[Template]:
    thoughts = [pair for pair in pairs if pair.part == REASONING]
    answers = [pair for pair in pairs if pair.part == ANSWER]
    enclosing = [pair for pair in pairs if len(pair.closing) > 1]
    for space in spaces:
        if len(enclosing) > 2 and answers and not nest:
            slots = {answers[0]: "{answer}"} | dict.fromkeys(thoughts[:1], "{reasoning}")
            if answers[0] in enclosing:
                yield Template.of(
                    "\n".join(p.holding(slots.get(p, "{text}"), space) for p in enclosing)
                )
        endings = [pair.holding("{answer}", space) for pair in answers]
        if _BOX in answers:
            boxes = [p.holding(_BOX.holding("{answer}"), space) for p in answers if p != _BOX]
            endings = endings + boxes if nest else boxes + endings
        openings = [pair.holding("{reasoning}", space) for pair in thoughts]
        plain = ["{reasoning}"]
        openings = plain + openings if nest else [*openings, *plain, _THINK.holding(plain[0], "\n")]
        for ending in endings or ["{answer}"] * bool(thoughts):
            for opening in openings:
                yield Template.of(f"{opening}\n{ending}")
                if opening[-1] in ">]" and ending[0] in "<[" and not space:
                    yield Template.of(opening + ending)
            yield Template.of(ending)


def _tag_pairs(text: str) -> list[Pair]:
    found = sorted(
        (m.start(), -len(m[0]), m[0]) for shape in TAGS for m in re.finditer(shape, text)
    )
    tags = {tag: start for start, _, tag in reversed(found)}
    placed = {}
    for match in _BETWEEN.finditer(text):
        opening, closing = (marker.strip("\"'`") or marker for marker in match.groups())
        if not (opening.isalpha() and opening.islower()) and not re.search(r"^\$?\d", opening):
            placed[opening] = match.start(1), closing
    closers = {closing for _, closing in placed.values()}
    for tag, start in tags.items():
        closing = _closing(tag, tags)
        if closing and tag not in closers:
            placed.setdefault(tag, (start, closing))
    if "\\boxed" in text:
        placed.setdefault(_BOX.opening, (text.index("\\boxed"), "}"))
    ordered = sorted(placed.items(), key=lambda item: item[1])
    pairs, start = [], 0
    for number, (opening, (position, closing)) in enumerate(ordered):
        default = ANSWER if number == len(ordered) - 1 else REASONING
        part = _part(opening) or _part(text[start:position][-80:]) or default
        pairs.append(Pair(opening, closing, ANSWER if opening.endswith("{") else part))
        start = position + len(opening)
    if pairs and all(pair.part == REASONING for pair in pairs) and not _part(pairs[-1].opening):
        pairs[-1] = pairs[-1]._replace(part=ANSWER)
    return pairs


def _closing(tag: str, tags: Iterable[str]) -> str | None:
    """What closes a tag, or None if it is itself a closing one."""
    if tag.endswith("{"):
        return "}"
    if tag.startswith("```"):
        return "```"
    if re.search(r"/|(?<![a-z])(?:end|stop)(?![a-z])", tag, re.IGNORECASE):
        return None
    for start, end in [("begin", "end"), ("start", "end"), ("BEGIN", "END"), ("START", "END")]:
        if start in tag:
            return tag.replace(start, end)
    closing = re.sub(r"^(\W*?[<\[|@=#%~]+)(?=\w)", r"\1/", tag)
    is_placeholder = " " in tag and closing not in tags
    return closing if closing in tags or (tag[0] == "<" and not is_placeholder) else None


def _line_pairs(text: str) -> Iterator[Pair]:
    """Closing lines and headings, such as "Final: <number>" or "## Answer"."""
    for quote in ("".join(groups) for groups in _QUOTED.findall(text)):
        if slot := next(reversed(list(_PLACEHOLDER.finditer(quote))), None):
            if quote[: slot.start()].strip():
                yield Pair(quote[: slot.start()], quote[slot.end() :])
        elif not re.search(r"[<\\]", quote) and (" " in quote or not quote.isidentifier()):
            yield _label(quote.strip())
    for groups in _LABEL.findall(text):
        yield _label("".join(groups).strip())
    for line in text.splitlines():
        if (slot := _PLACEHOLDER.search(line)) and 0 < slot.start() <= 30 and len(line) < 60:
            yield Pair(line[: slot.start()], line[slot.end() :].rstrip())
    if re.search(r"code (?:block|fence)|fenced|backticks", text):
        yield Pair("```", "```")


def _label(label: str) -> Pair:
    is_heading = bool(re.match(r"#+ ?\w", label))
    return Pair(label + ("\n" if is_heading else " "), "", _part(label) or ANSWER)


def _pattern_pairs(literal: str) -> Iterator[Pair]:
    """What stands around a regular expression's group, or a short marker by itself."""
    if group := next(reversed(list(_GROUP.finditer(literal))), None):
        before = _GROUP.split(literal[: group.start()])[-1]
        if opening := _unescaped(before).lstrip():
            yield Pair(opening, _unescaped(literal[group.end() :]).strip())
    elif 1 < len(literal.strip()) <= 30 and not re.fullmatch(r"\w+|[<\[].*|.*[\\{].*", literal):
        yield _label(literal.strip())


def _unescaped(pattern: str) -> str:
    text = re.sub(r"\(\?[a-z]+\)|(?<!\\)(?:\^|\$$)|\\[bAZ](?![a-z])", "", pattern)
    text = re.sub(r"\\s[*+?]?", " ", text).replace("\\n", "\n")
    return re.sub(r"\\(\W)", r"\1", text)


def _json_forms(text: str, pairs: Sequence[Pair]) -> Iterator[Form]:
    keys = re.findall(r"[\"']([\w -]{1,30})[\"']\s*:", text)
    if not keys and "json" in text.lower():
        keys = re.findall(r"[\"'`](\w{1,30})[\"'`]", text) or re.findall(r"keys? (\w+)", text)
    if not (keys := list(dict.fromkeys(keys))[:6]):
        return
    outers = [t for t in _composed(pairs, ("",)) if t.markers[0]][:4]
    outers += [BARE, Template.of("```json\n{answer}\n```"), Template.of("{reasoning}\n{answer}")]
    for answer in sorted(keys, key=lambda key: (_part(key) != ANSWER, -keys.index(key))):
        others = sorted((key for key in keys if key != answer), key=lambda k: _part(k) != REASONING)
        for outer in outers:
            parts = dict.fromkeys(keys, "") | {answer: ANSWER}
            if REASONING not in outer.slots:
                parts |= dict.fromkeys(others[:1], REASONING)
            for quoted in (True, False):
                yield keyed.around(outer, parts, quoted=quoted)


def _part(words: str) -> str | None:
    """The part that the words name last."""
    named = [
        (found.start(), part)
        for part, pattern in ((ANSWER, SAYS_ANSWER), (REASONING, SAYS_REASONING))
        for found in pattern.finditer(words)
    ]
    return max(named)[1] if named else None


def _distinct(forms: Iterable[Form]) -> list[Form]:
    usable = (form for form in forms if form.template.count("{answer}") == 1)
    return list({form.render("r", "1"): form for form in usable}.values())
