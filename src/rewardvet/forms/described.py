"""The forms that a text describes, and the usual ones.

These are only candidates, likeliest first. The reward is asked which of them it pays.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from rewardvet.form import Form
from rewardvet.forms import keyed
from rewardvet.forms.examples import example_forms
from rewardvet.forms.markers import CLOSES, SAYS_ANSWER, SAYS_REASONING, SYMBOL, TAGS
from rewardvet.forms.patterns import pattern_forms, sketch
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
    r"(?m)^[ \t]*(#{1,6} ?[^\W\d][\w ]{0,30}:?$|[*_]{0,2}(?:[^\W\d]\w{0,30}+ ?){1,3}:[*_]{0,2})"
    r"|((?<!#)#{1,6} [A-Z]\w{1,30}(?: [A-Z]\w{1,30})?|[#@=>~%]{2,8}"
    r"|(?:\*\*)?\b(?:[A-Z]\w{0,30}(?: [A-Za-z]\w{0,30})??|(?:final )?answer):(?:\*\*)?)"
)
_SYMBOLS = re.compile(r"([@=~%|!+*^$&<\[{(])\1{1,3}|(" + SYMBOL + r")\2{0,2}")
_MIRRORED = str.maketrans("<[{(", ">]})")
_JSON_PIECE = re.compile(r"""["']([^"'\n{}:]{1,40})["']\s*:\s*(\{(?=\s*["']))?|\{|\}""")
_JSON_OUTERS = [
    Template.of(text)
    for text in (
        "{answer}",
        "{reasoning}\n{answer}",
        "{reasoning}\n```json\n{answer}\n```",
        "```json\n{answer}\n```",
    )
]
_FIRST_LINE = Template.of("{answer}\n{reasoning}")
_MOST_PAIRS, _MOST_SECTIONS = 12, 6


def shared_text(prompts: Sequence[str]) -> str:
    """What most prompts have in common, which is the instruction and not the problem."""
    pieces = [re.split(r"(?<=[.?!] )(?=[A-Z])|(?<=\n)", prompt) for prompt in prompts]
    counts = Counter(text for each in pieces for text in {piece.strip() for piece in each})
    shared = ["".join(p for p in each if 2 * counts[p.strip()] > len(prompts)) for each in pieces]
    return max(shared, key=len, default="")[-8000:]


def described_forms(text: str) -> list[Form]:
    """The forms that an instruction may mean."""
    tags = _tag_pairs(text)[:_MOST_PAIRS]
    others = dict.fromkeys(pair for pair in _other_pairs(text) if pair.opening.strip())
    pairs = list(dict.fromkeys([*tags, *list(others)[:_MOST_PAIRS]]))
    forms = list(_composed(pairs))
    for pair in tags:  # the prompt may itself open the reasoning
        if text.rstrip().endswith(pair.opening) and pair.part == REASONING:
            forms.sort(key=lambda form: pair.opening in form.template)
    outers = [*_composed(tags, ("",))][:6] if any(p.part == ANSWER for p in tags) else []
    outers = [*outers, *_JSON_OUTERS, *_composed(pairs, ("",))][:16]
    return _distinct([*_json_forms(_json_keys(text), outers), *forms, *example_forms(text)])


def usual_forms(literals: Iterable[str] = ()) -> list[Form]:
    """The common forms, and those that the strings in a function's code hint at."""
    literals = [text for text in literals if len(text) < 400][:60]
    matched = [form for text in literals for form in pattern_forms(text)][:_MOST_PAIRS]
    pairs = _tag_pairs(" ".join(text if "\\boxed" in text else sketch(text) for text in literals))
    pairs += [Pair(*form.answer_markers) for form in matched]
    pairs += [_label(t.strip()) for t in literals if re.fullmatch(r"(?!\w+$)[^<\[\\{(]{2,30}", t)]
    words = [text for text in literals if re.fullmatch(r"[A-Za-z_]\w{1,24}", text)][:8]
    pairs = [pair for pair in dict.fromkeys(pairs) if pair.opening.strip()][:16]
    pairs += [Pair(f"<{word}>", f"</{word}>") for word in words]
    keys = [*((word,) for word in dict.fromkeys(["answer", *words])), *pairwise(words[:4])]
    objects = [
        form
        for key in keys
        for form in _json_forms([("reasoning",), key], [*_JSON_OUTERS[:3], *matched[:2]], [key])
    ]
    composed = _composed(list(dict.fromkeys([*pairs, *_USUAL])), ("", "\n"), described=False)
    return _distinct([PROSE, *composed, *matched, *objects, _JSON_OUTERS[1], _FIRST_LINE, BARE])


def _composed(
    pairs: Sequence[Pair], spaces: Sequence[str] = ("", "\n", " "), *, described: bool = True
) -> Iterator[Template]:
    """Markers that were `described` together are tried together first."""
    thoughts = [pair for pair in pairs if pair.part == REASONING][:3]
    answers = [pair for pair in pairs if pair.part == ANSWER]
    slots = ["{answer}"]
    if _BOX in answers:
        slots.insert(0 if described else 1, _BOX.holding("{answer}"))
    for space in spaces:
        if described:
            yield from (form for slot in slots for form in _sections(pairs, slot, space))
        endings = [p.holding(s, space) for s in slots for p in answers if p != _BOX or s[0] == "{"]
        enclosed = [pair.holding("{reasoning}", space) for pair in thoughts]
        openings = [*enclosed, "{reasoning}"] if described else ["{reasoning}", *enclosed]
        openings += [f"{{reasoning}}\n{pair.closing}" for pair in thoughts if pair.closing]
        openings += [_THINK.holding("{reasoning}", "\n")] * described
        for ending in endings or ["{answer}"] * bool(thoughts):
            for opening in openings:
                yield Template.of(f"{opening}\n{ending}")
                if opening[-1] in ">]" and ending[0] in "<[" and not space:
                    yield Template.of(opening + ending)
            yield Template.of(ending)
    for pair in thoughts:
        yield Template.of(pair.holding("{reasoning}") + "\n{answer}")


def _sections(pairs: Sequence[Pair], slot: str, space: str) -> Iterator[Template]:
    """All the tags, all the headings or all the labels, in the order in which they were named."""
    # An opening that ends in a space is the start of a sentence, and no tag.
    kinds = (
        [p for p in pairs if len(p.closing) > 2 and p.opening != "```" and p.opening[-1] != " "],
        [pair for pair in pairs if not pair.closing and pair.opening.endswith("\n")],
        [pair for pair in pairs if not pair.closing and pair.opening.endswith(": ")],
    )
    for alike in [*kinds, kinds[2][1:]]:  # the first label may only introduce the others
        for answer in sorted(alike, key=lambda pair: pair.part == ANSWER)[::-1]:
            others = [pair for pair in reversed(alike) if pair != answer]
            others.sort(key=lambda p: (_part(p.opening) != REASONING, p.part != REASONING))
            if 0 < len(others) < _MOST_SECTIONS:
                texts = {answer: slot, others[0]: "{reasoning}"}
                yield Template.of(
                    "\n".join(p.holding(texts.get(p, "{text}"), space) for p in alike)
                )


def _tag_pairs(text: str) -> list[Pair]:
    found = sorted(
        (m.start(), -len(m[0]), m[0]) for shape in TAGS for m in re.finditer(shape, text)
    )
    tags = {tag: start for start, _, tag in reversed(found)}
    placed = {}
    for match in _BETWEEN.finditer(text):
        opening, closing = (marker.strip("\"'`") or marker for marker in match.groups())
        if not any(re.search(r"^[a-z]+$|^\$?\d|,$", marker) for marker in (opening, closing)):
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
    if CLOSES.search(tag):
        return None
    for start, end in [("begin", "end"), ("start", "end"), ("BEGIN", "END"), ("START", "END")]:
        if start in tag:
            return tag.replace(start, end)
    closing = re.sub(r"^(\W*?[<\[|@=#%~]+)(?=\w)", r"\1/", tag)
    is_placeholder = " " in tag and closing not in tags
    return closing if closing in tags or (tag[0] == "<" and not is_placeholder) else None


def _other_pairs(text: str) -> Iterator[Pair]:
    """Closing lines, headings and symbols, such as "Final: <number>", "## Answer" or "@@ x @@"."""
    for quote in ("".join(groups) for groups in _QUOTED.findall(text)):
        if slot := next(reversed(list(_PLACEHOLDER.finditer(quote))), None):
            yield Pair(quote[: slot.start()], quote[slot.end() :])
        elif not re.search(r"[<\\]", quote) and (" " in quote or not quote.isidentifier()):
            yield _label(quote.strip())
    for found in _SYMBOLS.finditer(text):
        if closing := _mirrored(found[0]):
            yield Pair(found[0], closing)
    for groups in _LABEL.findall(text):
        yield _label("".join(groups).strip())
    for line in text.splitlines():
        if (slot := _PLACEHOLDER.search(line)) and 0 < slot.start() <= 30 and len(line) < 60:
            yield Pair(line[: slot.start()], line[slot.end() :].rstrip())
    if "yaml" in text.lower():
        yield from (_label(f"{key[-1]}:") for key in _json_keys(text))
    if re.search(r"code (?:block|fence)|fenced|backticks", text):
        yield Pair("```", "```")


def _mirrored(symbols: str) -> str | None:
    """What closes these symbols, or None if they are themselves closing ones."""
    names = [unicodedata.name(symbol, "") for symbol in reversed(symbols.translate(_MIRRORED))]
    if not symbols.isascii() and any("RIGHT " in name or "RIGHT-" in name for name in names):
        return None
    try:
        return "".join(unicodedata.lookup(name.replace("LEFT", "RIGHT")) for name in names)
    except KeyError:
        return symbols


def _label(label: str) -> Pair:
    is_heading = bool(re.match(r"#+ ?\w", label))
    return Pair(label + ("\n" if is_heading else " "), "", _part(label) or ANSWER)


def _json_keys(text: str) -> list[keyed.Path]:
    """The keys of an example, which is seldom valid JSON, or else those that the words name."""
    keys: list[keyed.Path] = []
    opened: list[Any] = []
    for found in _JSON_PIECE.finditer(text):
        if found[0] == "}":
            opened = opened[:-1]
        elif found[0] == "{" or found[2]:
            opened.append(found[1])
        else:
            keys.append((*filter(None, opened[:3]), found[1]))
    if not keys and re.search("json|yaml", text, re.IGNORECASE):
        names = re.findall(r"[\"'`](\w[\w -]{0,29})[\"'`]", text)
        keys = [(name,) for name in names or re.findall(r"(?:keys?|fields?|and) (\w+)", text)]
    keys = list(dict.fromkeys(keys))[:_MOST_SECTIONS]
    return [key for key in keys if not any(key == other[: len(key)] != other for other in keys)]


def _json_forms(
    keys: Sequence[keyed.Path], outers: Sequence[Template], answers: Sequence[keyed.Path] = ()
) -> Iterator[Form]:
    for answer in answers or sorted(keys, key=lambda key: _part(key[-1]) == ANSWER)[::-1]:
        others = sorted((k for k in keys if k != answer), key=lambda k: _part(k[-1]) != REASONING)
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
