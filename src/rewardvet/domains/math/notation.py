"""Take a written answer apart: lists, brackets, names, relations and closing qualifiers."""

import re
from itertools import product

from rewardvet.domains.math.quantities import in_one_unit, plain
from rewardvet.domains.math.spelling import normal

_LIST_MARK = r",? \b(?:or|and)\b |;|,(?!\d{3}(?!\d))|(?<!\d),"
_MOST_PARTS = 12
_NUMBERS_IN_A_ROW = re.compile(r"-?[\d.]+(?: -?[\d.]+){2,}")
_RELATION = r"<=|>=|<|>|=|\\ne(?![a-z])|\\approx|\\in(?![a-z])"
_COMMAND = re.compile(r"\\(?:begin|end|mathbb|operatorname)\{[^{}]*\}|\\[A-Za-z]+")
_FUNCTION = re.compile(r"sqrt|(?:arc)?(?:sin|cos|tan|cot|sec|csc|c?tg)h?|log|ln|lg|exp")
_GREEK = r"\\(?:alpha|beta|gamma|delta|epsilon|theta|lambda|mu|rho|sigma|tau|phi|omega|ell)"
_VARIABLE = rf"(?:[A-Za-z]|{_GREEK})(?:\ ?_(?:\w|\{{[^{{}}]{{1,20}}\}}))?'*"
_SYMBOL = rf"(?:(?:m\ ?)?\\(?:angle|triangle)\ ?[A-Z1-9]{{1,3}}|\|?[A-Z]{{2,4}}\|?|{_VARIABLE})"
_LABEL = r"(?:[a-z]-)?[A-Za-z]{3}[A-Za-z'’-]*(?:\ [A-Za-z][A-Za-z'’-]*){0,11}"
_LABEL += r"(?:\ \(?\d{1,2}\)?(?=\ ?:))?"
_NAMED = re.compile(
    rf"""(?: (?P<symbol>{_SYMBOL}(?:(?:\^\{{-1\}})?\ ?\([^()]{{1,20}}\))?
               | \(\ ?{_VARIABLE}(?:\ ?,\ ?{_VARIABLE})+\ ?\))
             \ ?(?:=|\\approx|\ is\ |(?<=[A-Z]):(?=\ ))
           | (?P<label>{_LABEL})(?:\ {_VARIABLE})?\ ?(?:=|:|\\approx|\ (?:is|are|equals)\ )
           | (?P<noun>(?i:(?:the\ )?(?:(?:max|min)(?:imum)?(?:\ value)?|day|page|row|floor|year)))
             (?:\ of)?\ (?=[-\d\\]) )
        \ ?(?P<value>.+)""",
    re.VERBOSE,
)
_NO_LABEL = re.compile(rf"^(?:{_FUNCTION.pattern})\b|(?i:\b(?:not|never|wrong|incorrect|or)\b)")
_NUMBER_SET = r"(?:\\mathbb\{[ZNRQC]\}|[ZNRQ])(?:\ ?[\^_]\ ?(?:[+*0]|\{[^{}]{1,9}\}))?"
_QUALIFIER = re.compile(
    rf"""(?:[,;]\ ?|\ \(?|\()
    (?: (?:for|where|with|when|whenever|if|provided|such\ that|excluding|except)\ | \\forall
      | (?:achieved|attained|reached|because|since)\ | at\ (?=[a-z]\ ?=)
      | (?:\\pmod|\\b?mod|mod)\b
      | {_VARIABLE}(?:\ ?,\ ?{_VARIABLE}){{0,8}}\ ?
        (?:\\in\ ?{_NUMBER_SET}(?![\w{{])|\ (?:is\ )?(?:an?|any)\ [a-z]) )""",
    re.VERBOSE,
)
_INTRODUCTION = re.compile(
    rf"(?:, ?| ){_VARIABLE} ?\\in ?{_NUMBER_SET}(?=,? or |;|, )"
    rf"| ?\({_VARIABLE} ?\\in ?{_NUMBER_SET}\)"
)
_CASE = re.compile(r"(.+?),? \(?(?:(?:if|when|for) (.+)|(otherwise))")
_CONDITION = re.compile(r" ?\((?=[^()]*(?:[<>]|\\ne\b))(?=[^()]*[A-Za-z])[^()]+\)$")
_DECLARATION = re.compile(
    rf"""(?: \b(?:for|where|with|all|some|any|every|each|an?|is|are|being|and|arbitrary|real
             |positive|natural|numbers?|integers?|constants?|of\ integration)\b
      | \\forall | \\in\ ?{_NUMBER_SET} | {_VARIABLE}(?![A-Za-z]) | [ ,;()] )*+""",
    re.VERBOSE,
)


def split(text: str, separator: str) -> list[str]:
    """Pieces and separators by turns, as from `re.split`, with no cut inside brackets."""
    parts, depth, start = [], 0, 0
    for token in re.finditer(rf"(?P<cut>{separator})|[(\[{{]|[)\]}}]", text):
        if token["cut"] is None:
            depth += 1 if token[0] in "([{" else -1
        elif depth == 0:
            parts += [text[start : token.start()].strip(), token[0].strip()]
            start = token.end()
    return [*parts, text[start:].strip()]


def list_items(answer: str) -> list[str]:
    """The items of "1, 2 or 3". Commas in brackets and in thousands do not separate."""
    items = [item for item in split(plain(answer), _LIST_MARK)[::2] if item]
    return items if len(items) > 1 else [answer.strip()]


def alternatives(answer: str) -> list[str]:
    """The answers that a list offers. "a = 1, b = 2" and "x < 1 or x > 2" are one answer each."""
    items = list_items(answer)
    if not 1 < len(items) <= _MOST_PARTS:
        return items
    if in_one_unit(answer):
        return [answer.strip()]
    text = normal(answer)
    body = qualified(text)[0]
    names = [named(item)[0] for item in list_items(body)]
    distinct = all(names) and len(set(names)) > 1 and (" or " not in text or len(names) > 2)
    conditions = all(relation(item)[1] for item in list_items(body)) and re.search(
        r"[<>]|\\(?:ne|in)\b", body
    )
    introduces_a_letter = len(names) == 1 and not qualified(text)[1]
    return (
        [answer.strip()] if introduces_a_letter or distinct or conditions or cases(text) else items
    )


def members(text: str) -> list[str]:
    """The items of a list or of a set in braces."""
    if (inner := inside(text, r"\{", r"\}") or inside(text, "{", "}")) is not None:
        return members(inner)
    return text.split() if _NUMBERS_IN_A_ROW.fullmatch(text) else list_items(text)


def inside(text: str, opener: str, closer: str) -> str | None:
    """What one pair of brackets around the whole text holds."""
    if not (text.startswith(opener) and text.endswith(closer)):
        return None
    inner, depth = text[len(opener) : -len(closer)], 0
    for bracket in re.findall(r"[(\[{}\])]", inner):
        depth += 1 if bracket in "([{" else -1
        if depth < 0:
            return None
    return inner.strip()


def components(text: str) -> list[str] | None:
    """The entries of a tuple or an interval, in round or square brackets."""
    if len(text) < 5 or text[0] not in "([" or text[-1] not in ")]":
        return None
    inner = inside(text, text[0], text[-1]) or ""
    # In "(1,000, 2)" the first comma groups digits, and in "(1,100)" it does not.
    entries = split(inner, ", |;" if re.search(r"\d,\d{3}\b.*, |, .*\d,\d{3}\b", inner) else "[,;]")
    return entries[::2] if len(entries) > 1 and all(entries) else None


def relation(text: str) -> tuple[list[str], list[str]]:
    """The sides of an equation or an inequality, and the signs between them."""
    parts = split(text, _RELATION)
    return parts[::2], parts[1::2]


def named(text: str) -> tuple[str | None, str]:
    """The name and the value in "x = 3", "Ann: 7" or "the sum is 5". Other text has no name."""
    match = _NAMED.fullmatch(text)
    if not match or _NO_LABEL.search(match["label"] or ""):
        return None, text
    name = (match["symbol"] or (match["label"] or match["noun"]).lower()).replace(" ", "")
    # In "x = 2x - 1" the letter is an unknown, and names nothing.
    return (None, text) if name in letters(match["value"]) else (name, match["value"])


def is_variable(text: str) -> bool:
    return re.fullmatch(_VARIABLE, text) is not None


def letters(text: str) -> set[str]:
    """The letters that a formula uses as variables."""
    text = re.sub(r" (?:or|and) ", " ", _FUNCTION.sub(" ", _COMMAND.sub(" ", text)))
    runs = re.findall(r"[A-Za-z]+", text)
    return {letter for run in runs if len(run) < 4 for letter in run} - {"e", "i"}


def substitute(text: str, letter: str, value: str) -> str:
    """The formula with a value in the place of a letter."""
    pattern = rf"{_COMMAND.pattern}|{_FUNCTION.pattern}|[A-Za-z]{{4,}}| or | and |({letter})"
    return re.sub(pattern, lambda match: value if match[1] else match[0], text)


def words(text: str) -> list[str]:
    """The words of a text: runs of three or more letters that name no command or function."""
    return re.findall(r"[^\W\d_]{3,}", _FUNCTION.sub(" ", _COMMAND.sub(" ", text)))


def qualified(text: str) -> tuple[str, str]:
    """The answer, and a closing clause that limits it, such as "if n is even".

    A clause that only introduces a letter, such as "for some integer k", is dropped.
    """
    text = _INTRODUCTION.sub("", text)
    for match in (*_QUALIFIER.finditer(text), *_CONDITION.finditer(text)):
        body, clause = text[: match.start()].rstrip(", "), text[match.start() :]
        balanced = len(re.findall(r"[(\[{]", body)) == len(re.findall(r"[)\]}]", body))
        if body and balanced and (re.search(r"[\d\\=]", body) or not words(body)):
            harmless = _DECLARATION.fullmatch(clause)
            return body, "" if harmless else clause.strip(",; ")
    body, *rest = split(text, ",")[::2]
    # In "y = 2x, x > 0" the second part limits a letter of the first.
    if len(rest) == 1 and relation(body)[1] == ["="] and re.search(r"[<>]|\\(?:in|ne)\b", rest[0]):
        limited = letters(rest[0])
        if limited and limited <= letters(named(body)[1]):
            return body, rest[0]
    return text, ""


def cases(text: str) -> dict[str, str]:
    """The value under each condition of "1 if n is odd, 2 if n is even". Empty for other text."""
    listed = re.sub(r", (?=(?:if|when|for) )", " ", named(text)[1])
    found = [_CASE.fullmatch(item) for item in list_items(listed)]
    if len(found) < 2 or not all(found):
        return {}
    # "n is odd" and "odd n" are one condition.
    return {
        " ".join(sorted(re.findall(r"\b(?!is\b|if\b)[a-z]+|[<>=]+|-?[\d.]+", m[2] or m[3]))): m[1]
        for m in found
        if m
    }


def sign_choices(text: str, *, linked: bool) -> list[str]:
    """What a formula with ± stands for: every choice of signs, or all upper and all lower."""
    parts = re.split(r"\\(pm|mp)(?![a-z]) ?", text)
    count = len(parts) // 2
    if not 0 < count <= 4:
        return [text]
    choices = (
        [(True,) * count, (False,) * count] if linked else product((True, False), repeat=count)
    )
    return [
        parts[0]
        + "".join(
            ("+" if upper == (sign == "pm") else "-") + rest
            for upper, sign, rest in zip(choice, parts[1::2], parts[2::2], strict=True)
        )
        for choice in choices
    ]
