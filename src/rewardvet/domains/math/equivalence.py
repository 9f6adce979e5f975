"""Whether two written answers mean the same, found by taking both apart in the same way."""

import re
from functools import lru_cache
from itertools import product

from rewardvet.domains.math.formulas import (
    same_equation,
    same_formula,
    same_number,
    solves,
    without_unit,
)
from rewardvet.domains.math.notation import (
    cases,
    components,
    inside,
    is_variable,
    letters,
    members,
    named,
    normal,
    qualified,
    relation,
    sign_choices,
    split,
    substitute,
    words,
)
from rewardvet.domains.math.quantities import in_one_unit, parse_quantity
from rewardvet.domains.math.regions import is_region, looks_like_region, same_region
from rewardvet.domains.math.verdicts import all_of, any_of, doubted
from rewardvet.domains.math.wording import (
    is_wording,
    option_letter,
    point_opposite_ways,
    same_code,
    same_wording,
)

_LONGEST_ANSWER = 20_000
_LONGEST_LIST = 30
_MOST_BRACKETS = 400
_LEAD_IN = re.compile(
    r"(?i)(?:(?:only|exactly|approximately|about|both|either) |\\approx ?"
    r"|(?:for )?(?:all|any) (?:positive )?(?:integers?|reals?(?: numbers?)?) "
    r"(?=[a-z] ?[<>\\]))(?=\S)"
)
_ASKS_FOR_ORDER = re.compile(
    r"\b(?:respectively|ascending|descending|in (?:that|this|increasing|decreasing) order"
    r"|(?:small|large|great|low|high)est to|least to)\b",
    re.IGNORECASE,
)


@lru_cache(maxsize=4096)
def equivalent(answer: str, reference: str, problem: str = "") -> bool | None:
    """Whether an answer says what the reference says. None if that cannot be told."""
    x, y = parse_quantity(answer), parse_quantity(reference)
    if x and y and "=" not in answer and (verdict := same_number(x, y)) is not False:
        return not point_opposite_ways(answer, reference) and verdict
    if (amounts := (in_one_unit(answer), in_one_unit(reference))) != ([], []):
        readings = product(amounts[0] or [answer], amounts[1] or [reference])
        return any_of(equivalent(*reading, problem) for reading in readings)
    a, b = normal(answer[:_LONGEST_ANSWER]), normal(reference[:_LONGEST_ANSWER])
    if x and y and "=" not in a and "\\circ" not in a + b:
        return False
    if max(len(re.findall(r"[(\[{=:]", text)) for text in (a, b)) > _MOST_BRACKETS:
        return True if answer == reference else None
    try:
        verdict = _same_under_conditions(a, b, problem)
    except RecursionError:
        return None
    return doubted(verdict) if max(len(answer), len(reference)) > _LONGEST_ANSWER else verdict


def _same_under_conditions(a: str, b: str, problem: str) -> bool | None:
    cases_a, cases_b = cases(a), cases(b)
    if cases_a and cases_a.keys() == cases_b.keys():
        return all_of(_same(value, cases_b[key], problem) for key, value in cases_a.items())
    if cases_a or cases_b:
        return False if parse_quantity(b) else None
    (a, limit_a), (b, limit_b) = qualified(a), qualified(b)
    verdict = _same(a, b, problem)
    if verdict is False:
        verdict = _same_family(a, b, problem)
    clauses = {re.sub(r"\b(?:for|where|with|when|if)\b|[ (),]", "", c) for c in (limit_a, limit_b)}
    if len(clauses) == 1:
        return verdict
    # A clause can define a letter of the answer, and then even a mismatch is unsure.
    return (
        None
        if "=" in re.sub("[<>]=", "", "".join(clauses)) and letters(a + b)
        else doubted(verdict)
    )


def _same(a: str, b: str, problem: str) -> bool | None:
    a, b = (_LEAD_IN.sub("", text, 1) if _LEAD_IN.match(text) else text for text in (a, b))
    if _squeezed(a) == _squeezed(b):
        return True
    if not all(re.search(r"\w", text) for text in (a, b)):
        return False
    if (verdict := same_code(a, b)) is not None:
        return verdict
    if (looks_like_region(a) or looks_like_region(b)) and is_region(a) and is_region(b):
        if "\\infty" in (a.lstrip("+- "), b.lstrip("+- ")):
            return a.lstrip("+ ") == b.lstrip("+ ")
        return same_region(a, b)
    for number, other in ((a, b), (b, a)):
        if parse_quantity(number) and re.fullmatch(r"-?\d+,(?!\d{3}$)\d+", other):
            return same_formula(number, other.replace(",", "."))  # a decimal comma
    items_a, items_b = members(a), members(b)
    if len(items_a) != len(items_b) and re.search(r"\d,\d{3}", a + " " + b):
        # The comma in "1,100,2" may part two numbers.
        parted = [members(re.sub(r",(?=\d)", ", ", text)) for text in (a, b)]
        if len(parted[0]) == len(parted[1]):
            verdict = _same_lists(parted[0], parted[1], problem)
            return doubted(verdict) if parse_quantity(a) or parse_quantity(b) else verdict
    sentences = [_is_sentence(text, items) for text, items in ((a, items_a), (b, items_b))]
    if any(sentences) and not (sentences == [True, False] and len(items_b) == 1 < len(items_a) - 3):
        return same_wording(a, b)
    if (items_a, items_b) != ([a], [b]) or re.search(r"\\pm(?![a-z])", a + b):
        return any_of(
            _same_lists(*(_expanded(items, linked) for items in (items_a, items_b)), problem)
            for linked in ([True, False] if re.search(r"\\pm.*\\pm", a + b) else [True])
        )
    return _same_item(a, b, problem)


def _same_item(a: str, b: str, problem: str) -> bool | None:
    (name_a, value_a), (name_b, value_b) = named(a), named(b)
    equations = [relation(text)[1] == ["="] for text in (a, b)]
    if name_a and name_b:
        verdict = _same(value_a, value_b, problem)
        if name_a == name_b or not (len(name_a) == len(name_b) == 1 and all(equations)):
            return verdict
        if name_a in letters(value_b) or name_b in letters(value_a):
            return _same_relation(a, b, problem)
        # x = 3 and y = 3 are different lines, but N = 3 and n = 3 may be one count.
        return False if {name_a, name_b} <= set("xyz") else doubted(verdict)
    if (name_a or name_b) and not (all(equations) and not words(a + " " + b)):
        return _same(value_a, value_b, problem)
    if relation(a)[1] or relation(b)[1]:
        return _same_relation(a, b, problem)
    tuple_a, tuple_b = _entries(a), _entries(b)
    if tuple_a or tuple_b:
        if not (tuple_a and tuple_b):
            return (
                None if words(b if tuple_a else a) and not parse_quantity(a) and tuple_a else False
            )
        verdict = _in_order(tuple_a, tuple_b, problem)
        # Square brackets around two entries make a closed interval, which round ones do not.
        unlike = a[0] + a[-1] != b[0] + b[-1] and {a[0], b[0]} <= set("([")
        return False if len(tuple_a) == 2 and unlike else verdict
    if is_wording(a, b) or is_wording(b, a) or _has_prose(a) or _has_prose(b):
        return same_wording(a, b)
    ratio_a, ratio_b = split(a, ":")[::2], split(b, ":")[::2]
    if max(len(ratio_a), len(ratio_b)) > 1:
        shares = [[rf"\frac{{{r[0]}}}{{{x}}}" for x in r[1:]] or r for r in (ratio_a, ratio_b)]
        return _in_order(*shares, problem)
    return same_formula(a, b)


def _same_relation(a: str, b: str, problem: str) -> bool | None:
    (sides_a, signs_a), (sides_b, signs_b) = _ascending(a), _ascending(b)
    if not all(sides_a + sides_b):
        return None
    if set(signs_a + signs_b) <= {"=", "\\approx"}:
        if signs_a == signs_b == ["="] and letters(a) and letters(b):
            if _in_order(sides_a, sides_b, problem):
                return True
            if (
                (verdict := same_equation(sides_a, sides_b)) is not None
                or named(a)[0]
                or named(b)[0]
            ):
                return verdict
        return _same_result(sides_a, sides_b, problem)
    if not (signs_a and signs_b):
        return None if (letters(a) and letters(b)) or components(a) or components(b) else False
    if signs_a != signs_b:
        return False if _in_order(sides_a, sides_b, problem) else None
    if verdict := _in_order(sides_a, sides_b, problem):
        return True
    if signs_a in (["<"], ["<="]):
        return same_equation(sides_a, sides_b, directed=True) or (
            None if re.search(r"[|^]", a + b) else verdict
        )
    return (
        verdict if any(map(str.__eq__, sides_a, sides_b)) or not re.search(r"\d", a + b) else None
    )


def _same_result(a: list[str], b: list[str], problem: str) -> bool | None:
    """A calculation such as 3 * 4 = 12 gives its result. An equation gives what solves it."""
    kept = []
    for sides, other in ((a, b), (b, a)):
        holds = all_of(_same(sides[0], side, problem) for side in sides[1:])
        unknown = letters(sides[0]) - letters(" ".join(sides[1:]))
        if holds is not False:
            kept.append(sides)
        elif len(sides) == 2 and len(other) == 1 and letters(other[0]):
            # y + 1 = 2x against 2x - 1
            missing = letters(" ".join(sides)) - letters(other[0])
            if len(missing) == 1:
                verdict = solves(other[0], (y := missing.pop()), sides)
                return doubted(verdict) if re.search(rf"{y}\)? ?\^", " ".join(sides)) else verdict
            return doubted(any_of(_same(side, other[0], problem) for side in sides))
        elif unknown and (len(letters(" ".join(sides))) > 1 or "0" not in sides):
            kept.append(sides[1:])  # a + b = 7 gives the 7 that was asked for
        else:
            return doubted(any_of(_same(x, y, problem) for x in a[-1:] for y in b))
    return any_of(_same(x, y, problem) for x in kept[0] for y in kept[1])


def _same_lists(a: list[str], b: list[str], problem: str) -> bool | None:
    if len(a) == len(b) == 1:
        return _same(a[0], b[0], problem) if "\\pm" not in a[0] + b[0] else None
    names = [[named(item)[0] for item in items] for items in (a, b)]
    if all(names[0]) and set(names[0]) == set(names[1]) and len(set(names[0])) == len(a) == len(b):
        by_name = dict(map(named, b))
        return all_of(_same(value, by_name[name], problem) for name, value in map(named, a))
    rows_a, rows_b = _rows(a), _rows(b)
    if (rows_a, rows_b) != (a, b):
        return _same_lists(rows_a, rows_b, problem)
    if len(b) == 1 or len(a) == 1:
        return _same_as_one(a, b, problem)
    if len(a) != len(b):
        flat_a, flat_b = ([x for i in items for x in _entries(i) or [i]] for items in (a, b))
        if len(flat_a) == len(flat_b):
            return doubted(_any_order(flat_a, flat_b, problem))
        if any(map(_stands_for_more, a + b)):
            return None
        return doubted(set(map(_squeezed, a)) == set(map(_squeezed, b)))
    if _ASKS_FOR_ORDER.search(problem) and not any(names[0] + names[1]):
        return _in_order(a, b, problem) or doubted(_any_order(a, b, problem))
    return _any_order(a, b, problem)


def _same_as_one(a: list[str], b: list[str], problem: str) -> bool | None:
    """A list against one item, which may be a tuple or a chain such as b < a < c."""
    one, many = (a[0], b) if len(a) == 1 else (b[0], a)
    sides, signs = relation(one)
    if len(sides) > 2 and set(signs) in ({"<"}, {">"}):
        return _in_order(sides, many, problem) or doubted(_in_order(sides[::-1], many, problem))
    entries = _entries(named(one)[1])
    if entries and len(entries) == len(many) and not any(map(_entries, many)):
        pair = (entries, many) if len(a) == 1 else (many, entries)
        verdict = _in_order(*pair, problem)
        if one[0] == "[" and len(entries) == 2:
            return doubted(verdict)
        return verdict or doubted(_any_order(*pair, problem))
    if not parse_quantity(one) and _stands_for_more(many[-1]):
        return None
    return all_of(_same(x, y, problem) for x in a for y in b)


def _rows(items: list[str]) -> list[str]:
    """ "x = 1, y = 2 or x = 3, y = 4" as two tuples, each in the order of its letters."""
    pairs = [named(item) for item in items]
    names = [name or "" for name, _ in pairs]
    width = len(set(names))
    # x_1 and x_2 number the roots of one unknown, and words label a list in no set order.
    if width < 2 or not all(map(is_variable, names)) or len({name[0] for name in names}) == 1:
        return items
    if any(letters(value) & set(names) for _, value in pairs):
        return items
    bases = [name[0] if "_" in name and name[-1].isdigit() else name for name in names]
    width = len(set(bases))
    rows = [
        sorted(zip(bases[at : at + width], pairs[at : at + width], strict=True))
        for at in range(0, len(items), width)
    ]
    if any({base for base, _ in row} != set(bases) for row in rows):
        return items
    return [f"({', '.join(value for _, (_, value) in row)})" for row in rows]


def _in_order(a: list[str], b: list[str], problem: str) -> bool | None:
    return len(a) == len(b) and all_of(_same(x, y, problem) for x, y in zip(a, b, strict=True))


def _any_order(a: list[str], b: list[str], problem: str) -> bool | None:
    if len(a) > _LONGEST_LIST:
        return True if sorted(a) == sorted(b) else None
    unmatched, result = list(b), True
    for item in a:
        # Items that are written alike pair off first, and need no worker.
        unsure = False
        for other in sorted(unmatched, key=lambda other: _squeezed(other) != _squeezed(item)):
            if verdict := _same(item, other, problem):
                unmatched.remove(other)
                break
            unsure = unsure or verdict is None
        else:
            if not unsure:
                return False
            result = False
    return result or None


def _same_family(a: str, b: str, problem: str) -> bool | None:
    """A letter that the problem does not use is a free parameter, and can have any name."""
    bodies = [", ".join(named(item)[1] for item in members(text)) for text in (a, b)]
    own_a, own_b = map(letters, bodies)
    # Letters with no arithmetic around them are options or names.
    if not (problem and own_a and own_b and all(re.search(r"[-+\d\\(]", t) for t in bodies)):
        return False
    if any(map(_has_prose, bodies)) or option_letter(a) or option_letter(b):
        return False
    used = letters(re.sub(r"\b(?:[a-z]{3,}|[A-Z][a-z]+|[aioubdswm][nfstryeop])\b", " ", problem))
    olds, news = (own_a - own_b, own_b - own_a) if own_a != own_b else (own_a - used,) * 2
    if len(olds) != 1 or len(news) != 1 or olds | news <= used:
        return False
    old, new = min(olds), min(news)
    if old != new and (verdict := _same(substitute(a, old, new), b, problem)) is not False:
        return doubted(verdict) if {old, new} & used else verdict
    # 2k + 1 and 2k - 1 are one family if k runs over all the integers.
    shifted = (substitute(a, old, f"({form})") for form in (f"{new}+1", f"{new}-1", f"-{new}"))
    return None if any(_same(text, b, problem) for text in shifted) else False


def _is_sentence(text: str, items: list[str]) -> bool:
    """Whether words are left once names and units are set aside. Names in a list are not."""
    for item in items:
        value = named(item)[1]
        value = _LEAD_IN.sub("", value, 1) if _LEAD_IN.match(value) else value
        if parse_quantity(value) or not (said := words(value)) or components(value):
            continue
        if not words(without_unit(value)):
            continue
        if len(value.split()) > 2 and max(map(len, said)) > 3:
            return True
    return len(items) > 1 and re.match(r"(?i)(?:yes|no)\b", text) is not None


def _has_prose(text: str) -> bool:
    """Whether a formula has words in it, which would be misread as products of letters."""
    return not parse_quantity(text) and any(len(w) > 3 for w in words(without_unit(text)))


def _expanded(items: list[str], linked: bool) -> list[str]:
    return [choice for item in items for choice in sign_choices(item, linked=linked)]


def _entries(text: str) -> list[str] | None:
    """A tuple's entries. A point may carry its name, as in P(1, 2)."""
    bare = re.sub(r"^[A-Z](?:_\d)? ?(?=\()", "", text)
    return components(bare) or (components(inner) if (inner := inside(bare, "(", ")")) else None)


def _ascending(text: str) -> tuple[list[str], list[str]]:
    sides, signs = relation(text)
    if signs and all(sign[0] == ">" for sign in signs):
        return sides[::-1], [sign.replace(">", "<") for sign in signs[::-1]]
    return sides, signs


def _stands_for_more(text: str) -> bool:
    return re.search(r"dots|\.\.\.|…|permutation|so on|etc\b", text) is not None


def _squeezed(text: str) -> str:
    """Without the spaces that mean nothing: "1 1/2" is not "11/2"."""
    return re.sub(r"(?<!\d) | (?!\d)", "", text)
