"""Compare answers that are not formulas: option letters, times, numerals in a base, and words."""

import re

from rewardvet.domains.math.notation import letters, words
from rewardvet.domains.math.prose import answers_in
from rewardvet.domains.math.quantities import (
    DECIMAL,
    NUMBER_WORDS,
    SCALES,
    parse_quantity,
    roughly_same,
    unit_of,
)

_CHOICE = re.compile(
    r"(?:[Oo]ption |[Cc]hoice )?(?:\( ?([A-Ja-j]) ?\)(?:[:.]? (?![-+=*/]|(?:or|and) \(?[A-J]\b"
    r"|.*(?:[,;] |(?:or|and) )\(?(?:[A-Ja-j]|ii)\)).*)?"
    r"|([A-J])(?:[).:](?: .*)?)?)"
)
_SELECTION = re.compile(r"[A-Z](?:(?:, ?| |,? and )?[A-Z]){1,9}")
_IN_BASE = re.compile(r"([0-9A-F]+)_\{? ?\(?(\d+)\)? ?\}?")
_CLOCK = re.compile(r"0?(\d{1,2})(?::([0-5]\d))? ?(?:([ap])\.? ?m|o'clock)?", re.IGNORECASE)
_ONLY_WORDS = re.compile(r"[^\W\d_]+(?:[ ,'’./-]+[^\W\d_]+)*[!?]*")
_SYNONYMS = {
    "yes": "yes|true|correct|possible|it is possible",
    "no": "no|false|incorrect|impossible|not possible|it is impossible|it is not possible",
    "infinite": r"\+?\\infty|infinite|infinitely many",
    "none": r"none|\\emptyset|(?:the )?empty set|does not exist|dne"
    r"|(?:there (?:is|are) )?no (?:such |real |integer )*"
    r"(?:solution|root|value|number)s?(?: exists?)?",
}
# Words that can stand for a number, a formula or a set.
_MATHEMATICAL = re.compile(
    r"\b(?:all|any|every|even|odd|primes?|integers?|reals?|multiples?|powers?|squares?|roots?|half"
    r"|halves|thirds?|quarters?|twice|double|dozen|hundred|thousand|million|positive|negative"
    r"|infinite\w*|constant|identity|origin|axis|circle|line|first|second|fourth|fifth|none|"
    + "|".join(NUMBER_WORDS)
    + r")\b"
)
_SPOKEN_FORMULA = re.compile(r"[\\^!]|\b(?:pi|e|root|squared?|cubed?|over|times|power|log\w*)\b")
_AROUND_MATHS = re.compile(
    r"(?P<before>(?:(?:[A-Za-z'’]{2,}:?|[Aa](?= [a-z]{3})) ){0,20}+)(?P<maths>.{1,200}?)"
    r"(?P<after>(?: (?:[A-Za-z'’/]{2,}|a(?= [a-z]{3}))){0,20})"
)
_MATHEMATICAL_OR_LIMITING = re.compile(
    r"n't|\b(?:no|not|never|cannot|wrong|incorrect|except|most|least|more|less|fewer|under|above"
    r"|below|before|after|between|or|if|unless|minus|plus|all|any|every|even|odd|multiples?|powers?"
    r"|divis\w+|half|halves|thirds?|twice|double|dozen|negative|sin|cos|tan|ln|sqrt|mod\w*|"
    + "|".join([*NUMBER_WORDS, *SCALES])
    + r")\b"
)
_TOTAL_OF = re.compile(
    r"\b(?:total|value|speed|area|length|rate|ratio|probability|equal) (?:of|to) "
)
# Nouns and verbs that only repeat the question, as in "Ann wins" for "Who wins?".
_FILLER = re.compile(r" (?:wins?|will win|player|triangle|function|quadrant|numbers?)\b")
_OPPOSITES = [
    ({"gain", "profit", "increase", "more", "up"}, {"loss", "decrease", "less", "fewer", "down"}),
    ({"north"}, {"south"}),
    ({"east"}, {"west"}),
    ({"left"}, {"right"}),
    ({"clockwise"}, {"counterclockwise", "anticlockwise"}),
]
_LONGEST_NAME = 3


def option_letter(text: str) -> str | None:
    """The letter in "B", "(b)" or "B. red"."""
    match = _CHOICE.fullmatch(text)
    return (match[1] or match[2]).upper() if match else None


def same_code(a: str, b: str) -> bool | None:
    """Option letters, times of day and numerals in a base. None if the pair is none of these."""
    x, y = option_letter(a), option_letter(b)
    if (x or y) and all(len(t) == 1 or option_letter(t) or parse_quantity(t) for t in (a, b)):
        return (x or a.upper()) == (y or b.upper())
    if all(map(_SELECTION.fullmatch, (a, b))) and (a.isalpha() != b.isalpha()):
        return re.findall("[A-Z]", a) == re.findall("[A-Z]", b) or None  # AC and "A, C"
    first, second = _CLOCK.fullmatch(a), _CLOCK.fullmatch(b)
    if first and second:
        halves = {half.lower() for half in (first[3], second[3]) if half}
        hours = {int(t[1]) % 12 if halves else int(t[1]) for t in (first, second)}
        if any(int(t[1]) > 12 for t in (first, second)):
            halves.add("p")
        same = len(hours) == 1 and (first[2] or "00") == (second[2] or "00") and len(halves) < 2
        return same if same or halves or (first[2] and second[2]) else None  # else a ratio
    first, second = _IN_BASE.fullmatch(a), _IN_BASE.fullmatch(b)
    if first and second and not (a[0].isalpha() and len(first[1]) == 1):
        return first.groups() == second.groups()
    if (first and b.isalnum()) or (second and a.isalnum()):
        return (first[1] if first else a) == (second[1] if second else b)
    return None


def point_opposite_ways(a: str, b: str) -> bool:
    """Whether one says gain where the other says loss, or the like."""
    x, y = (set(re.findall(r"[a-z]+", text.lower())) for text in (a, b))
    return any(
        x & one and y & other and not (x & other or y & one)
        for pair in _OPPOSITES
        for one, other in (pair, pair[::-1])
    )


def about_different_things(a: str, b: str) -> bool:
    """Whether each has a word that the other lacks, as "May 3" and "June 3" do."""
    x, y = ({word[:3].lower() for word in words(text)} - {"the", "are"} for text in (a, b))
    return bool(x - y and y - x)


def says_minus(text: str) -> bool:
    """Whether a word such as "loss" may stand for a minus sign."""
    return not _OPPOSITES[0][1].isdisjoint(re.findall(r"[a-z]+", text.lower()))


def maths_in(text: str) -> str | None:
    """The 12 of "Ann walks 12 km a day". None if the words could change what it means."""
    match = _AROUND_MATHS.fullmatch(text)
    if not match or words(match["maths"]) or not re.search(r"[\d\\=]", match["maths"]):
        return None
    said = f"{match['before']} {match['after']}".lower()
    if _MATHEMATICAL_OR_LIMITING.search(said) or _SPOKEN_FORMULA.search(said):
        return None
    if re.search(r"\b(?:by|to|from|than|of) $", match["before"]) and not _TOTAL_OF.search(said):
        return None
    unit = match["after"].split()[:1]
    return " ".join([match["maths"], *filter(unit_of, unit)])


def is_wording(text: str, other: str) -> bool:
    """Whether the text is only words. A run of the other side's letters is a product."""
    if _meaning(text) in _SYNONYMS:
        return True
    if re.fullmatch(r"(?i)[a-df-z]|n/a", text) and parse_quantity(other):
        return True
    if not (_ONLY_WORDS.fullmatch(text) and words(text)) or parse_quantity(text):
        return False
    return not (text.isalpha() and set(text) == letters(other) and not words(other))


def same_wording(answer: str, reference: str) -> bool | None:
    """Compare where a side has words. Names can differ, but a sentence has no one wording."""
    x, y = _meaning(answer), _meaning(reference)
    if x == y:
        return True
    worded = is_wording(answer, reference), is_wording(reference, answer)
    if y == "infinite" and not words(answer):
        return False
    if y in ("yes", "no") or x in ("yes", "no"):
        said = [set(re.findall(r"\b(?:yes|no)\b", text)) for text in (x, y)]
        if all(re.match(r"(?:yes|no)(?:$|[,.;:!])", text) for text in (x, y)):
            return said[0] == said[1]
        if y in ("yes", "no") and len(said[0]) == 2:
            return False
    if all(worded):
        names = [set(text.split()) for text in (x, y)]
        shorter, longer = sorted((x, y), key=len)
        if max(map(len, names)) > _LONGEST_NAME or {x, y} == {"no", "none"}:
            return None
        if x.removesuffix("s") == y.removesuffix("s"):
            return True
        within = names[0] <= names[1] or names[1] <= names[0] or len(names[0] & names[1]) > 1
        return None if within or (len(shorter) > 2 and longer.startswith(shorter)) else False
    if worded[0]:
        if x == "none":
            return None if reference == "0" or words(reference) else False
        if x == "infinite" and not words(reference):
            return False
        prose = words(reference) and not parse_quantity(reference)
        return None if prose or _MATHEMATICAL.search(x) else False
    if worded[1] and len(y.split()) <= _LONGEST_NAME and not words(answer):
        vague = _MATHEMATICAL.search(y) and not (y == "none" and answer != "0")
        return None if vague and (y == "none" or not re.fullmatch(r"-?[\d.]+", answer)) else False
    return _may_state(answer, reference)


def _may_state(answer: str, reference: str) -> bool | None:
    """A sentence is wrong against a number that it does not hold, or holds as one of several."""
    for sentence, other in ((answer, reference), (reference, answer)):
        if (number := parse_quantity(other)) and not re.search(r"[\\^]", sentence):
            stated = answers_in(sentence[-2000:], "", first=True)[0]
            if sentence is answer and len(stated) > 1:
                return False
            found = map(parse_quantity, (*stated, *re.findall(DECIMAL, sentence)))
            held = [q for q in found if q]
            near = (abs(q.value) == abs(number.value) or roughly_same(q, number) for q in held)
            return None if any(near) or not held else False
    is_constant = not letters(reference) and not re.search(
        r"[,<>=]|\\(?:infty|empty)|[a-z]{9}", reference
    )
    if is_constant and not words(reference) and not _SPOKEN_FORMULA.search(answer):
        return None if re.search(r"\d[./]\d", answer) else False
    return None


def _meaning(text: str) -> str:
    text = re.sub(r"^(?:the|an?) (?=\w{3})", "", text.lower().rstrip("!"))
    meanings = (key for key, forms in _SYNONYMS.items() if re.fullmatch(forms, text))
    return next(meanings, _FILLER.sub("", text))
