"""The forms that an instruction shows by example, taken as they are written."""

import re
from collections.abc import Iterator
from itertools import islice

from rewardvet.forms.markers import CLOSES, TAGS
from rewardvet.forms.template import ANSWER, REASONING, Template

_STAND_IN = re.compile(
    r"<[\w ]{1,30}>|\.\.\.|…|(?<=[\[({$:=] )\d+|"
    r"(?<=[\[({$])(?:[a-z]+ ){0,2}\w{1,12}(?=[\])}$])|\b(?:X+|N|ANSWER|LETTER|NUMBER|VALUE)\b"
)
_JOINED = re.compile(r"\b(?:between|words|lines|markers) (\S{3,30}) and (\S{3,30}?)[.,;]?(?!\S)")
_MOST_TAGS, _MOST_WORDS, _MOST_FORMS = 12, 6, 80


def example_forms(text: str) -> list[Template]:
    endings = [*(f"{a} {{answer}} {b}" for a, b in _JOINED.findall(text)), *_endings(text)]
    endings += [f"{rule}\n{{answer}}" for rule in re.findall(r"(?<!\S)-{3,20}(?!\S)", text)]
    closing = (Template.of(f"{{reasoning}}\n{ending}") for ending in dict.fromkeys(endings))
    return [*_tags_in_order(text), *islice(closing, _MOST_FORMS)]


def _tags_in_order(text: str) -> Iterator[Template]:
    """The tags as they are first named, with a slot wherever words follow an opening one."""
    firsts: dict[str, re.Match[str]] = {}
    for match in re.finditer("|".join(f"(?:{shape})" for shape in TAGS), text):
        firsts.setdefault(match[0], match)
    tags, markers = list(firsts.values())[:_MOST_TAGS], [""]
    for tag, following in zip(tags, [*tags[1:], None], strict=False):
        markers[-1] += tag[0]
        closes_next = following is None or CLOSES.search(following[0])
        gap = text[tag.end() : following.start()] if following else ""
        if CLOSES.search(tag[0]):
            markers[-1] += "\n" * bool(not closes_next and gap)
        elif closes_next or gap.strip():
            space = "" if tag[0][-1] in ">]{}" else "\n"
            markers[-1] += space
            markers.append("}" if tag[0].endswith("{") else space * bool(following))
    count = len(markers) - 1
    for answer in reversed(range(count)):
        parts = {answer - 1 if answer else 1: REASONING, answer: ANSWER}
        form = Template(tuple(markers), tuple(parts.get(n, "text") for n in range(count)))
        yield form if count > 1 else Template.of(f"{{reasoning}}\n{form}")


def _endings(text: str) -> Iterator[str]:
    """Where an example starts is not marked, so each of the last few words is tried."""
    for found in _STAND_IN.finditer(text):
        before = text[: found.start()].rpartition("\n")[2]
        after = text[found.end() :].partition("\n")[0].rstrip()
        closers = [re.match(r"[])}$*]*", after)[0], *[after] * (len(after) < 40)]  # type: ignore[index]
        for word in reversed([*re.finditer(r"\S+", before)][-_MOST_WORDS:]):
            for closer in closers:
                ending = f"{before[word.start() :]}{{answer}}{closer}"
                yield ending
                if fence := re.search(r"```\w*\n$", text[: found.start() - len(before)][-30:]):
                    yield f"{fence[0]}{ending}\n```"
