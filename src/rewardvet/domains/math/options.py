"""The lettered options of a multiple-choice problem, and the letters that a response picks."""

import re
from functools import lru_cache

from rewardvet.domains.math.quantities import parse_quantity, plain

_TAIL = 8000
_OPTION_LINE = re.compile(r"^(?:[-*] )?\(?([A-J])[).:] +(.+)$", re.MULTILINE)
_OPTION = re.compile(
    r"(?:^|\s)\(?([A-J])[).:] +(.{1,200}?)(?=\s+\(?[A-J][).:] |\s*$)", re.MULTILINE
)
LETTERS = re.compile(
    r"(?:(?:[Oo]ptions? |[Cc]hoice |either )?\(?\b[A-J]\b\)?(?:,? or |,? and |, ?|/)?)+"
)
# Further options with their text, as in "(A) 3, (B) 5 or (C) 7".
_LISTED = re.compile(
    r"(?:(?: (?!(?:because|since|as|than|not|unlike|while|whereas|but|over|and|so|is|of)\b)"
    r"[^\s(),]+){1,3}?(?:,? or|,)? \([A-J]\)(?! (?:is|was|would|does|fails)\b))+"
)
# After these a capital is an option, and not the start of "A circle" or "B + 1".
_AFTER_A_LETTER = re.compile(
    r" ?(?:because|since|as|which|given|due|based|so|is|here|and|but|for|with|in|the)\b"
    r"|(?! ?[\w=+^(<>\\]| ?[-*] ?[A-Z\d]\b)"
)


def options_of(problem: str) -> dict[str, str]:
    """The lettered options of a multiple-choice problem."""
    return dict(_options(problem[-_TAIL:]))


def opening_letters(text: str) -> list[str]:
    """The options that open a text such as "B because ..." or "(A) or (C)"."""
    match = LETTERS.match(text)
    if not match:
        return []
    # In "B, and A is too small" the second letter opens a clause of its own.
    run = match[0]
    if re.match(r" (?:is|are|was|would|does|cannot)\b", text[match.end() :]):
        run = re.split(r", and (?=\(?[A-J]\)?$)", run)[0] if run.count(",") == 1 else run
    closed = ")" in run or run[-1] in ", " or run[0] in "Oo" or run.startswith(("choice", "Choice"))
    if closed or _AFTER_A_LETTER.match(text, match.end()):
        listed = _LISTED.match(text, match.end())
        return re.findall(r"\b[A-J]\b", run) + re.findall(
            r"\(([A-J])\)", listed[0] if listed else ""
        )
    return []


def named_options(sentence: str, options: dict[str, str]) -> list[str]:
    """The options that a closing sentence names, by their letters or by their words."""
    letters = re.findall(
        r"(?:\(|\*\*|\b[Oo]ption |\b[Cc]hoice |\bis |\bor )([A-J])\b(?! [a-z]{3})", sentence
    )
    letters += re.findall(r"\b(?:[Oo]ption|[Cc]hoice) ([A-J])\b", sentence)
    said = plain(sentence).lower()
    return [letter for letter in letters if letter in options] or [
        letter
        for letter, option in options.items()
        if option.lower() in said
        and not parse_quantity(option)
        and re.search(rf"\b{re.escape(option.lower())}(?!\w)", said)
    ]


@lru_cache(maxsize=256)
def _options(problem: str) -> dict[str, str]:
    if "A" not in problem or "B" not in problem:
        return {}
    text = "\n".join(plain(line) for line in problem.split("\n"))
    # An option with a line to itself may be long, and may hold "C. elegans".
    lines, inline = dict(_OPTION_LINE.findall(text)), dict(_OPTION.findall(text))
    options = lines if len(lines) >= len(inline) or ("C" in lines and "B" in lines) else inline
    return options if "A" in options and "B" in options else {}
