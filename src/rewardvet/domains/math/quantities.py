"""Plain numeric answers, read and compared exactly: separators, fractions, percentages, units."""

import re
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache

# No more digits than Python turns into an integer, and no exponent that takes long to expand.
DECIMAL = r"(?:\d{1,3}(?:,\d{3}){1,20}(?!\d)|\d{1,300})(?:\.\d{1,300})?|\.\d{1,300}"

_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
NUMBER_WORDS = {word: value for value, word in enumerate(_SMALL.split())}
for _tens, _word in enumerate(_TENS.split(), 2):
    NUMBER_WORDS[_word] = 10 * _tens
    for _ones, _ending in enumerate(_SMALL.split()[1:10], 1):
        NUMBER_WORDS[f"{_word}-{_ending}"] = 10 * _tens + _ones

SCALES = {"hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12}

_MEASURES: dict[str, dict[str, int | str]] = {
    "time": {
        "second sec": 1, "minute min": 60, "hour hr": 3600, "day": 86400, "week": 604800,
    },
    "calendar": {"month": 1, "year yr": 12},
    "length": {
        "mm millimeter millimetre": 1, "cm centimeter centimetre": 10, "m meter metre": 1000,
        "km kilometer kilometre": 10**6, "inch inche": "25.4", "ft foot feet": "304.8",
        "yd yard": "914.4", "mile": 1609344,
    },
    "mass": {
        "mg milligram": "0.001", "g gram": 1, "kg kilogram": 1000, "oz ounce": "28.349523125",
        "lb pound": "453.59237",
    },
    "area": {"mm^2": 1, "cm^2": 100, "m^2": 10**6, "km^2": 10**12},
    "volume": {"ml milliliter millilitre cm^3": 1, "liter litre dm^3": 1000, "m^3": 10**6},
    "speed": {"km/h km/hr kmph kph": 1, "m/s m/sec": "3.6", "mph": "1.609344"},
    "money": {"cent": 1, "dollar usd": 100},
}  # fmt: skip
_UNITS = {
    name: (dimension, Fraction(size))
    for dimension, units in _MEASURES.items()
    for names, size in units.items()
    for name in names.split()
}

_WRAPPER = re.compile(r"\\(?:text(?:bf|it|rm|normal)?|math(?:rm|bf|it)|mbox|boxed)\s?\{([^{}]*)\}")
_DECORATION = re.compile(r"\\(?:left|right|displaystyle|[Bb]igg?[lr]?)(?![a-z])|\\[()\[\]!]|\*\*|`")
_ROW_BREAK = re.compile(r"\\\\(?:\[\d{1,2}(?:pt|mm|ex|em)\])?")
_SPACE = re.compile(r"\\(?:(?<!\\\\)[ ,;:]|q?quad)|~")
# Between two operands the stars are a power, as in x**2.
_BOLD_MARK = re.compile(r"\*\*(?:(?<![\w)]\*\*)|(?![\d(a-z]))")
_DOLLAR = re.compile(r"(?<!\\)\$")
_LONGEST_REMEMBERED = 1000
_DIGIT_GROUP = re.compile(
    r"(?<=\d)(?:\{,\}|,\\! ?|\\,|')(?=\d{3}(?!\d))|(?<=\d)[\u00a0\u202f\u2009](?=\d{3}(?![\d,]))"
)
_SPACED_THOUSANDS = re.compile(r"-?\d{1,3}(?: \d{3})+(?:\.\d+)?")
# 1.234,5 and 1.234.567 can mean nothing else.
_CONTINENTAL = re.compile(r"-?\d{1,3}(?:(?:[. ]\d{3})+,\d+|(?:\.\d{3}){2,})")
_GLYPHS = str.maketrans(
    {"−": "-", "–": "-", "½": " 1/2", "¼": " 1/4", "¾": " 3/4", "⅓": " 1/3", "⅔": " 2/3", "％": "%"}
)
_TWO_UNITS = re.compile(r"(\d{1,9} ?[a-z]+),? (?:and )?([\d.]{1,9} ?[a-z]+)")
_POWERS = str.maketrans({"²": "^2", "³": "^3", "{": "", "}": ""})
_QUANTITY = re.compile(
    rf"""(?:[A-Za-z]\ ?=\ ?)? (?P<sign>[-+]?)\ ? (?P<currency>[$€£¥₹]|Rs\.?)?\ ? (?P<late_sign>-?)
    (?: (?:(?P<whole>\d{{1,30}})(?:\ |(?=\\)))?
        (?: (?P<over>{DECIMAL})\ ?/\ ?(?P<under>{DECIMAL})
          | \\frac\ ?(?:\{{(?P<top>-?(?:{DECIMAL}))\}}|(?P<top1>\d))
                  \ ?(?:\{{(?P<bottom>-?(?:{DECIMAL}))\}}|(?P<bottom1>\d)) )
      | (?P<decimal>{DECIMAL})
        (?: [eE](?P<power>[-+]?\d{{1,3}})
          | \ ?(?:\\times|\\cdot|[×x*])\ ?10\^\{{?(?P<tens>-?\d{{1,3}})\}}? )?
      | (?P<word>[A-Za-z]+(?:-[a-z]+)?) )
    (?: \ ?(?P<percent>%|percent\b|per\ cent\b) | \ ?(?:°|\^\{{?\\circ\}}?)\ ?[CF]?
      | st | nd | rd | th | \ ?[$€£] )?
    (?P<unit>(?:\ [A-Za-z][A-Za-z'’/.-]*(?:\^\{{?[23]\}}?|[²³])?){{0,6}}|[a-z]{{2,3}})""",
    re.VERBOSE,
)
# Words after a number that change its value, so that they are not a unit.
_NOT_A_UNIT = frozenset(
    re.split(
        " ",
        "pi sqrt squared cubed factorial plus minus over divided or point half halves third thirds "
        "fourths fifths sin cos tan log ln not wrong incorrect",
    )
)


@dataclass(frozen=True, slots=True)
class Quantity:
    """A number as written. `places` counts its decimals; `scale` is 1/100 for a percentage."""

    value: Fraction
    scale: Fraction | int = 1
    unit: str | None = None
    places: int = 0


def plain(answer: str) -> str:
    """An answer without the markup that does not change its meaning."""
    return _remembered_plain(answer) if len(answer) < _LONGEST_REMEMBERED else _plain(answer)


def _plain(text: str) -> str:
    if "**" in text and not _BOLD_MARK.search(text):
        text = text.replace("**", "^")
    if not text.isascii() or "\\" in text or "{" in text or "'" in text:
        text = _DIGIT_GROUP.sub(",", text).translate(_GLYPHS)
    if "\\" in text:
        for _ in range(3):
            text, count = _WRAPPER.subn(r" \1 ", text)
            if not count:
                break
        text = _SPACE.sub(" ", _DECORATION.sub("", _ROW_BREAK.sub(r"\\\\ ", text)))
    else:
        text = text.replace("**", "").replace("`", "").replace("~", " ")
    text = " ".join(text.split()).replace(" ^", "^").rstrip(".,;。 ")
    text = text.replace("\\dfrac", "\\frac").replace("\\tfrac", "\\frac").replace("\\%", "%")
    if "$" in text and (text.count("$") - text.count("\\$")) % 2 == 0:
        text = _DOLLAR.sub("", text)
    return text.replace("\\$", "$").strip().rstrip(". ")


_remembered_plain = lru_cache(maxsize=4096)(_plain)


def unit_of(word: str) -> str | None:
    """The unit of measure that a word names, if it is one that can be converted."""
    word = word.lower().rstrip(".").translate(_POWERS)
    return next((name for name in (word, word.removesuffix("s")) if name in _UNITS), None)


def is_unit(words: list[str]) -> bool:
    """Whether these words after a number leave its value as it is."""
    return not any(word in NUMBER_WORDS or word in _NOT_A_UNIT for word in words)


@lru_cache(maxsize=4096)
def parse_quantity(answer: str) -> Quantity | None:
    """The number that an answer consists of, or None if it is anything more."""
    if len(answer) > 700:
        return None
    text = plain(answer)
    if _SPACED_THOUSANDS.fullmatch(text):
        text = text.replace(" ", "")
    elif _CONTINENTAL.fullmatch(text):
        text = re.sub("[., ]", lambda mark: "." if mark[0] == "," else "", text)
    match = _QUANTITY.fullmatch(text)
    if not match or (value := _magnitude(match)) is None:
        return None
    words = match["unit"].lower().split()
    if not is_unit(words):
        return None
    # "2 x" and "3ab" are algebra. A one-letter unit must be a known one, or be set as text.
    glued = bool(words) and not match["unit"].startswith(" ")
    letter = len("".join(words)) == 1 and not re.search(r"\\(?:text|mathrm|mbox)", answer)
    if (glued or letter) and not unit_of(words[0]):
        return None
    scale: Fraction | int = Fraction(1, 100) if match["percent"] else 1
    while words and words[0] in SCALES:
        scale *= SCALES[words.pop(0)]
    unit = "dollar" if match["currency"] == "$" else unit_of(words[0]) if words else None
    negative = match["sign"] == "-" or bool(match["late_sign"])
    places = len((match["decimal"] or "").partition(".")[2])
    if match["power"] or match["tens"]:
        places = 0
    return Quantity(-value if negative else value, scale, unit, places)


def same_quantity(a: Quantity, b: Quantity) -> bool:
    """Whether two numbers agree. A unit or scale that only one side states is taken as meant."""
    if a.unit and b.unit and a.unit != b.unit:
        (dimension_a, size_a), (dimension_b, size_b) = _UNITS[a.unit], _UNITS[b.unit]
        return (
            dimension_a == dimension_b and a.value * a.scale * size_a == b.value * b.scale * size_b
        )
    if 1 in (a.scale, b.scale) and _close(a, b):
        return True
    return a.value * a.scale == b.value * b.scale


def is_exact_form(answer: Quantity, reference: Quantity) -> bool:
    """Whether the reference is the answer's endless decimal, rounded: 0.714 for 5/7.

    It takes two decimals and three digits, which a wrong fraction is unlikely to meet by chance.
    """
    if (
        not _is_endless(answer)
        or reference.places < 2
        or abs(reference.value) * 10**reference.places < 100
    ):
        return False
    return any(
        2 * abs(answer.value * a / b - reference.value) * 10**reference.places <= 1
        for a, b in _common_sizes(answer, reference)
    )


def roughly_same(answer: Quantity, reference: Quantity) -> bool:
    """Whether rounding could explain the difference, so that only the question's setter can say.

    Either one is the other cut to fewer decimals, or the reference is a decimal, and so may be
    rounded itself, and the answer is within 0.2% of it. A whole reference is taken as exact,
    unless an endless decimal rounds to it.
    """
    for a, b in _common_sizes(answer, reference):
        given, size = answer.value * a / b, abs(reference.value)
        gap = abs(given - reference.value)
        if reference.value.denominator == 1 and a == b:
            if _is_endless(answer) and 2 * gap <= 1 and 200 * gap <= size:
                return True
            continue
        for side, amount, unit in ((answer, abs(given), a / b), (reference, size, Fraction(1))):
            step = unit / 10**side.places
            cut_short = gap < step and amount == min(abs(given), size)
            if side.places and (2 * gap <= step or cut_short) and 40 * gap <= size:
                return True
        if reference.places and 500 * gap <= size and gap.denominator > 1:
            return True
    return False


def _is_endless(quantity: Quantity) -> bool:
    return not quantity.places and (quantity.value * 10**12).denominator > 1


def _common_sizes(a: Quantity, b: Quantity) -> list[tuple[Fraction, Fraction]]:
    """The pairs of factors that bring two numbers to one unit and scale."""
    sizes = [(Fraction(a.scale), Fraction(b.scale))]
    if 1 in sizes[0]:
        sizes.append((Fraction(1), Fraction(1)))
    if not (a.unit and b.unit):
        return sizes
    (kind_a, size_a), (kind_b, size_b) = _UNITS[a.unit], _UNITS[b.unit]
    return [(x * size_a, y * size_b) for x, y in sizes if kind_a == kind_b]


def in_one_unit(answer: str) -> list[str]:
    """ "2 hours 30 minutes" in hours, in minutes and as 2:30. Empty for any other text."""
    parts = _TWO_UNITS.fullmatch(plain(answer))
    large, small = map(parse_quantity, parts.groups()) if parts else (None, None)
    if not (large and small and large.unit and small.unit):
        return []
    (kind_a, size_a), (kind_b, size_b) = _UNITS[large.unit], _UNITS[small.unit]
    if kind_a != kind_b or small.value * size_b >= size_a:
        return []
    total = large.value * size_a + small.value * size_b
    clock = [f"{large.value}:{int(small.value):02}"] if size_a == 60 * size_b else []
    return [f"{total / size_a} {large.unit}", f"{total / size_b} {small.unit}", *clock]


def restates(first: str, second: str) -> bool:
    """Whether two answers can be one amount in two units, as 80 minutes and 1.33 hours are."""
    a, b = parse_quantity(first), parse_quantity(second)
    if not (a and b) or (a.unit, a.scale) == (b.unit, b.scale):
        return False
    if not (a.unit and b.unit):
        return bool(a.unit or b.unit) and min(a.scale, b.scale) < 1  # "$5, or 10%"
    (dimension_a, size_a), (dimension_b, size_b) = _UNITS[a.unit], _UNITS[b.unit]
    x, y = a.value * a.scale * size_a, b.value * b.scale * size_b
    return dimension_a != dimension_b or abs(x - y) <= abs(x) / 50


def _close(a: Quantity, b: Quantity) -> bool:
    """Equal, or one is the other rounded to six or more places and four or more digits."""
    gap = abs(a.value - b.value)
    if not gap:
        return True
    if max(a.places, b.places) >= 12 and gap * 10**12 <= abs(a.value):
        return True  # the noise of binary floating point
    return any(
        x.places >= 6 and abs(x.value) * 10**x.places >= 1000 and 2 * gap * 10**x.places <= 1
        for x in (a, b)
    )


def _magnitude(match: re.Match[str]) -> Fraction | None:
    if match["word"]:
        value = NUMBER_WORDS.get(match["word"].lower())
        return None if value is None else Fraction(value)
    if match["decimal"]:
        return _exact(match["decimal"]) * Fraction(10) ** int(match["power"] or match["tens"] or 0)
    top = _exact(match["over"] or match["top"] or match["top1"])
    bottom = _exact(match["under"] or match["bottom"] or match["bottom1"])
    return int(match["whole"] or 0) + top / bottom if bottom else None


def _exact(digits: str) -> Fraction:
    return Fraction(digits.replace(",", ""))
