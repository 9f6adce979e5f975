"""Read verdicts out of generated text. A reply that is unclear is never guessed at."""

import json
import re

from rewardvet.inference.llm.records import Completion, Words

_THINKING_END = re.compile(r"</think(?:ing)?>|\[/THINK\]")
_THINKING_START = re.compile(r"<think(?:ing)?>|\[THINK\]")
_BOX = re.compile(r"\\boxed\s*\{((?:[^{}]|\{[^{}]{0,80}\}){0,80})\}")
_STYLE = re.compile(r"\\(?:text|math)[a-z]*|[{}$*`]")
_MARKUP = re.compile(r"[*`#$✅❌✓✗]|\\[\[\]()]|</?\w+>")
_FIRM_LABEL = "decision|verdict|judge?ment|boxed"
_LOOSE_LABEL = "answer|conclusion|output|result"
_AFTER_LABEL = r"(?: is:?| ?[:=\n]| [-–—] )"
_SENTENCE_START = r"(?:^|(?<=[.!?] )) ?"
_QUOTED = re.compile(r'"[^"\n]{0,300}"|“[^”\n]{0,300}”|(?<!\w)\'[^\'\n]{0,300}\'(?!\w)|^>.*', re.M)
_REPORTS = r"\b(?:wr[io]t|say|said|stat|claim|print|contain|includ|quot|read|ends? with|if\b)\w*"
# "I will not write Final Decision: Yes", "the student's answer is yes".
_REPORTED = re.compile(
    rf"{_REPORTS}[:,]?(?: (?!so\b|my\b|thus|hence|therefore)[\w']+){{0,4}} ?$"
    r"|\b(?:student|response|reference|solution|expected|correct|truth|given|its|their)(?:['’]s)?"
    r"(?: final)? $",
    re.I,
)
_REPORTED_BLOCK = re.compile(rf"{_REPORTS}[^\n.`]{{0,40}}:\s{{0,4}}```[^`]{{0,2000}}```", re.I)
_STEP_HEADING = re.compile(r"^\W{0,8}Step ([0-9]{1,6})\W{0,2}:", re.I | re.M)
_STRUCTURED = re.compile(r'\[\[|\{\s*"|\b(?:rating|score)\b|\A\W*[0-9.]+\W*\Z', re.I)
_LONGEST_NUMBER = 6


class Unreadable(Exception):
    """A reply gave no verdict. The message reads "kind: detail", fit for an unscored item."""


class Unanswered(Unreadable):
    """The request failed. The model might have given a verdict, and may on the next try."""


def reply_text(completion: Completion) -> str:
    """A whole reply. What a cut one says so far may not be what it would have ended on."""
    if completion.error:
        its_own_doing = completion.error.startswith(("refused", "cut short"))
        raise (Unreadable if its_own_doing else Unanswered)(completion.error)
    if not completion.finished:
        raise Unreadable(f"cut short: {_excerpt(completion.text)}; raise the setting max_tokens")
    return completion.text


def after_thinking(reply: str) -> str:
    """What follows the thinking block. A template may have opened it, so only its end is sought."""
    return _THINKING_START.split(_THINKING_END.split(reply)[-1])[0]


def read_verdict(reply: str, words: Words) -> bool:
    """The last verdict that the reply gives in its own voice.

    That is a labelled one ("Final Decision: No"), a boxed one, or a sentence of that one word.
    Failing those, a reply may open with it ("No, the totals differ") or call it its answer.
    """
    yes, no = re.escape(words.yes), re.escape(words.no)
    either = f"(?P<word>{yes}|{no})"
    text = _own_words(reply, either)
    # Not "Yes or No", "Yes/No", "Yes?", "No-one" or "No errors".
    other = rf"(?:or\b|{yes}\b|{no}\W*$)"
    ends = rf"(?= ?(?:$|[.!]|[,;:(–—-](?<!\w-)(?! ?{other})|\b(?:the|it|they|both|because)\b))"
    tail = rf"\s{{0,4}}\[?{either}\b\]?{ends}"

    def find(pattern: str) -> list[tuple[int, bool]]:
        return [
            (match.end(), match["word"].casefold() == words.yes.casefold())
            for match in re.finditer(pattern, text, re.I | re.M)
            if not _REPORTED.search(_sentence_before(text, match.start()))
        ]

    firm = find(rf"\b(?:(?:{_FIRM_LABEL}){_AFTER_LABEL}|correct[?:]){tail}")
    firm += find(rf"{_SENTENCE_START}{either}(?= ?(?:$|[.!]))")
    last = max(firm, default=None)
    # "The answer is yes" may be about the problem, so such hints count only if nothing disagrees.
    hints = find(rf"\b(?:{_LOOSE_LABEL}){_AFTER_LABEL}{tail}")
    if last is None and find(rf"\A{either}\b{ends}"):
        hints += find(rf"{_SENTENCE_START}{either}\b{ends}")
    said = {verdict for end, verdict in hints if last is None or end > last[0]}
    said |= {last[1]} if last else set()
    if len(said) != 1:
        if said or not _STRUCTURED.search(after_thinking(reply)):
            raise unparsed("two verdicts" if said else "no verdict", reply)
        hint = "say how to read it with the settings pattern, field or scale"
        raise Unreadable(f"{unparsed('no verdict', reply)}; {hint}")
    return said.pop()


def _own_words(reply: str, either: str) -> str:
    """The reply without its thinking, its quotations and its markup."""
    text = _BOX.sub(lambda box: f"boxed: {_content(box)}", after_thinking(reply))
    text = re.sub(rf"\[\[ ?{either} ?\]\]", r"boxed: \1", text, flags=re.I)
    text = re.sub(rf"(?<!\w)[\"'“”_]{{1,2}}{either}(\.?)[\"'“”_]{{1,2}}", r"\1\2", text, flags=re.I)
    if table := re.fullmatch(r"\s*(?:```(?:json)?\s*)?\{(.*)\}[\s`]*", text, re.S):
        text = re.sub(r'"(\w+)"\s*:', r"\n\1:", table[1])  # {"verdict": "yes"}
    text = _QUOTED.sub("(quotation)", _REPORTED_BLOCK.sub("(quotation)", text))
    return re.sub(r"[ \t\r]+", " ", _MARKUP.sub("", text)).strip()


def last_word(reply: str, words: Words) -> bool | None:
    """Whether yes, and not no, is the later of the two to occur anywhere."""
    found = re.findall(
        rf"(?<!\w)(?:({re.escape(words.yes)})|{re.escape(words.no)})(?!\w)", reply, re.I
    )
    return bool(found[-1]) if found else None


def read_first_error(reply: str, steps: int) -> int:
    """ProcessBench's shape: the last box holds the first wrong step from 0, or -1 for none."""
    text = after_thinking(reply)
    box = _BOX.match(text, max(text.rfind("\\boxed"), 0))
    content = _content(box).replace("−", "-") if box else ""
    if not re.fullmatch(rf"-?[0-9]{{1,{_LONGEST_NUMBER}}}", content):
        raise unparsed("no boxed step number", reply)
    if not -1 <= int(content) < steps:
        raise unparsed(f"step {content} of {steps}, counted from 0", reply)
    return int(content)


def read_ratings(reply: str, steps: int) -> tuple[list[float], list[float]]:
    """PRMBench's shape: JSON lists `validity` and `redundancy`, with a number in [-1, 1] a step."""
    text = after_thinking(reply)
    found = []
    for key in ("validity", "redundancy"):
        # The object around the lists is often not JSON: it holds comments, or LaTeX's backslashes.
        lists = re.findall(rf"[\"']{key}[\"']\s*:\s*(\[[^\[\]]*\])", text)
        bare = re.sub(r"(?://|#).*|\+(?=[0-9])", "", lists[-1] if lists else "")
        try:
            values = json.loads(re.sub(r",\s*\]", "]", bare))
        except (ValueError, RecursionError):
            raise unparsed(f"no list {key}", reply) from None
        if len(values) != steps:
            raise unparsed(f"{key} for {len(values)} of {steps} steps", reply)
        if not all(type(value) in (int, float) and -1 <= value <= 1 for value in values):
            raise unparsed(f"{key} other than numbers from -1 to 1", reply)
        found.append(values)
    return found[0], found[1]


def read_step_boxes(reply: str, steps: int) -> list[bool]:
    """A boxed "correct" or "incorrect" for each step. A critique may stop at the first error."""
    # ThinkPRM gives its boxes while it thinks.
    for text in (after_thinking(reply), reply):
        boxes = [b for b in _BOX.finditer(text) if _content(b).lower() in ("correct", "incorrect")]
        if boxes:
            break
    labels = [_content(box).lower() == "correct" for box in boxes]
    if len(labels) > steps or (len(labels) < steps and all(labels)):
        raise unparsed(f"{len(labels)} boxed verdicts for {steps} steps", reply)
    start = 0
    for number, box in enumerate(boxes, 1):
        headings = _STEP_HEADING.findall(text, start, box.start())
        if headings and int(headings[-1]) != number:
            raise unparsed(f"no boxed verdict for step {number}", reply)
        start = box.end()
    return labels + [False] * (steps - len(labels))


def _content(box: re.Match[str]) -> str:
    return _STYLE.sub("", box[1]).strip()


def _sentence_before(text: str, position: int) -> str:
    return re.split(r"[.!?\n]", text[max(0, position - 80) : position])[-1]


def unparsed(what: str, reply: str) -> Unreadable:
    return Unreadable(f"unparsed reply: {what} in {_excerpt(reply)}")


def _excerpt(reply: str) -> str:
    text = reply.strip()
    return ascii(text if len(text) <= 80 else f"...{text[-77:]}")
