"""Rewrite an answer so that each symbol and layout has one spelling."""

import re
from functools import lru_cache

from rewardvet.domains.math.quantities import plain

_SYMBOLS = str.maketrans(
    {
        "≤": "<=", "⩽": "<=", "≥": ">=", "⩾": ">=", "≠": r"\ne ", "≈": r"\approx ", "∈": r"\in ",
        "∪": r"\cup ", "∞": r"\infty ", "∅": r"\emptyset ", "±": r"\pm ", "∓": r"\mp ",
        "×": r"\times ", "·": r"\cdot ", "⋅": r"\cdot ", "÷": r"\div ", "√": r"\sqrt ",
        "π": r"\pi ", "α": r"\alpha ", "β": r"\beta ", "θ": r"\theta ", "λ": r"\lambda ",
        "φ": r"\phi ", "ω": r"\omega ", "∠": r"\angle ", "°": r"^\circ ", "²": "^2", "³": "^3",
        "ℝ": r"\mathbb{R}", "ℤ": r"\mathbb{Z}", "ℕ": r"\mathbb{N}",
        "（": "(", "）": ")", "，": ",", "；": ";", "：": ":", "或": " or ",
    }
    | {chr(ord("①") + n): f"{n + 1}, " for n in range(9)}
)  # fmt: skip
_SPELLINGS = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"\\le(?:q(?:slant)?)?(?![a-z])", "<="),
        (r"\\ge(?:q(?:slant)?)?(?![a-z])", ">="),
        (r"\\lt(?![a-z])", "<"),
        (r"\\gt(?![a-z])", ">"),
        (r"\\neq(?![a-z])|\\not ?=", r"\\ne "),
        (r"^\\bigcup(?:\\limits)? ?_ ?\{[a-z] ?\\in(?:[^{}]|\{\w\})*\}", ""),
        (r"\\(?:bigcup|cupdot|sqcup)(?![a-z])|(?<=[)\]]) ?U ?(?=[(\[])", r"\\cup "),
        (r"\\(?:lor|vee)(?![a-z])", " or "),
        (r"\\(?:land|wedge)(?![a-z])", " and "),
        (r"\\varnothing|\\\{ ?\\\}", r"\\emptyset "),
        (r"\\var(phi|epsilon|theta)", r"\\\1"),
        (r"\\[lr]vert|\\vert|\\mid(?![a-z])", "|"),
        (r"\\langle", "("),
        (r"\\rangle", ")"),
        (r"\^ ?\{ ?\\circ ?\}|\\degree", r"^\\circ "),
        (r"(?<![\\A-Za-z])pi\b", r"\\pi "),
        (r"(?<![\\A-Za-z])(?:[Ii]nfinity|inf|oo)\b", r"\\infty "),
        (r"\\mathbb ?\{? ?([A-Z]) ?\}|\\mathbb ([A-Z])", r"\\mathbb{\1\2}"),
        (r"\\overrightarrow", r"\\vec"),
        (r"\\(?:vec|boldsymbol) ?\{ ?(\w) ?\}", r" \1 "),
        (r"_ ?\{ ?(\w) ?\}", r"_\1"),
        (r"\\sqrt (\d+(?:\.\d+)?)", r"\\sqrt{\1}"),
        (r"\s+", " "),
        (r"(?:, ?)+(?=, |$)", ""),
        (r" ?\( ?or ([^()]*)\)$", r" or \1"),
        (r"(?<=[\d}]) \( ?(?!not|no |wrong|sqrt|log|sin|cos|tan)[A-Za-z]{3}[a-z ]* ?\)", ""),
        (r"^\([a-z, ]+\) ?\\in ?(?=\\\{ ?\()", ""),
        (r"(?<=\d) squared\b", "^2"),
        (r"(?<=\d) (?:[ckm]?m|ft|in) ?(?=\\times)", ""),
        (r"^\\\{ ?([a-z]) ?[|:] ?(\1 ?=[^|]*)\\\}$", r"\2"),
        (r"(\d+)\^\\circ (\d\d?)'(?!\d| \d)", r"(\1+\\frac{\2}{60})^\\circ"),
        (r" ([a-z]{1,3}) ?\\cdot ([a-z]{1,3})\^\{-1\}$", r" \1/\2"),
        # The ohm, and a unit in Chinese other than the words for large numbers.
        (r"(?<=[\d}]) ?(?:\\Omega|(?![十百千万亿])[\u4e00-\u9fff]{1,4})$", ""),
        (r"^(\d+) to (\d+)$", r"\1:\2"),
    )
]
# Set as text, a single letter after a formula is a unit. `plain` would make it a variable.
_LETTER_UNIT = re.compile(
    r"(?:(?<=[\d})])|(?<=\\pi))(?:\\?[ ,;~])*\\(?:text|mathrm) ?\{[ ~]?([A-Zghms]) ?\}\$?$"
)
_UNIT_NAMES = {"g": "gram", "h": "hour", "m": "meter", "s": "second"}
_PART = re.compile(r"(^|[,;] |and )\(?(?:[a-d1-4]|i{1,3}|iv)\) (?![,;]|and )")
_SHARED_VALUE = re.compile(r"(?<![^ ,])((?:[a-z] ?= ?){2,6})([-\d\\][^=,;]*)")
_MATRIX = re.compile(r"\\begin\{([pbB]?matrix)\}(.*?)\\end\{\1\}")
_ARRAY = re.compile(r"[(\[] ?\\begin\{(array)\} ?\{[lcr]+\}(.*?)\\end\{array\} ?[)\]]")
_SYSTEM = re.compile(
    r"(?:\\\{ ?)?\\begin\{(cases|aligned|align\*?|array)\}(?:\{[lcr]+\})?(.*?)\\end\{\1\}"
)
_REPEATING = re.compile(
    r"(?<!\d)(\d{0,30})\.(\d{0,30}) ?\\(?:overline|bar|dot) ?\{(\d{1,30})\}(?! ?\\dot)"
)


@lru_cache(maxsize=1024)
def normal(answer: str) -> str:
    """One spelling for each symbol. A matrix becomes a tuple, and a system of equations a list."""
    text = _LETTER_UNIT.sub(lambda m: f" {_UNIT_NAMES.get(m[1], 'units')}", answer)
    text = plain(text).translate(_SYMBOLS)
    for pattern, replacement in _SPELLINGS:
        text = pattern.sub(replacement, text)
    text = _ARRAY.sub(_as_tuple, _MATRIX.sub(_as_tuple, text))
    text = _REPEATING.sub(_as_fraction, _SYSTEM.sub(_as_list, text))
    if re.match(r"\(?[a1i]\) ", text) and len(_PART.findall(text)) > 1:  # (a) 3, (b) 5
        text = _PART.sub(r"\1", text)
    return (_SHARED_VALUE.sub(_as_named, text) if _SHARED_VALUE.match(text) else text).strip()


def _as_tuple(match: re.Match[str]) -> str:
    rows = [row.split("&") for row in match[2].split("\\\\") if row.strip()]
    cells = [", ".join(cell.strip() for cell in row) for row in rows]
    flat = len(rows) == 1 or all(len(row) == 1 for row in rows)
    return f"({', '.join(cell if flat else f'({cell})' for cell in cells)})"


def _as_list(match: re.Match[str]) -> str:
    rows = [re.sub(r"^ ?&|& ?(?==)", "", row).strip(",; ") for row in match[2].split("\\\\")]
    return ", ".join(re.sub(r",? ?& ?(?:if |when |for )?", " if ", row) for row in rows if row)


def _as_named(match: re.Match[str]) -> str:
    """x = y = 1 gives each letter the value."""
    return ", ".join(f"{letter} = {match[2]}" for letter in re.findall("[a-z]", match[1]))


def _as_fraction(match: re.Match[str]) -> str:
    whole, fixed, period = match.groups()
    top = int(whole + fixed + period) - int(whole + fixed or 0)
    return rf"\frac{{{top}}}{{{'9' * len(period)}{'0' * len(fixed)}}}"
