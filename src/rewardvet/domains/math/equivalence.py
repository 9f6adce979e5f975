"""Whether two written answers mean the same, found by taking both apart in the same way."""

import re
from functools import lru_cache, partial
from itertools import product

from rewardvet.domains.math.families import same_family
from rewardvet.domains.math.formulas import same_formula, same_number, without_unit
from rewardvet.domains.math.lists import as_rows, entries_of, in_order, same_lists, squeezed
from rewardvet.domains.math.notation import (
    cases,
    components,
    letters,
    members,
    named,
    qualified,
    relation,
    sign_choices,
    split,
    words,
)
from rewardvet.domains.math.quantities import in_one_unit, parse_quantity
from rewardvet.domains.math.regions import is_region, looks_like_region, same_region
from rewardvet.domains.math.relations import same_relation
from rewardvet.domains.math.spelling import normal
from rewardvet.domains.math.verdicts import all_of, any_of, doubted
from rewardvet.domains.math.wording import (
    about_different_things,
    is_wording,
    maths_in,
    point_opposite_ways,
    same_code,
    same_wording,
    says_minus,
)

_LONGEST_ANSWER = 20_000
_MOST_BRACKETS = 400
_DECIMAL_COMMA = re.compile(r"-?\d+,(?!\d{3}$)\d+")
_WHERE_REACHED = re.compile(
    r"\(?(?:(?:achieved|attained|reached) )?(?:at|when|for)(?:,? (?:and )?[a-z] ?= ?[^ ,]+)+"
)
_LEAD_IN = re.compile(
    r"(?i)(?:(?:only|exactly|approximately|about|both|either) |\\approx ?"
    r"|(?:for )?(?:all|any) (?:positive )?(?:integers?|reals?(?: numbers?)?) "
    r"(?=[a-z] ?[<>\\]))(?=\S)"
)


@lru_cache(maxsize=4096)
def equivalent(answer: str, reference: str, problem: str = "") -> bool | None:
    """Whether an answer says what the reference says. None if that cannot be told."""
    x, y = parse_quantity(answer), parse_quantity(reference)
    if x and y and "=" not in answer and (verdict := same_number(x, y)) is not False:
        return not point_opposite_ways(answer, reference) and verdict
    if x and y and x.value == -y.value and says_minus(answer) != says_minus(reference):
        return None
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
        verdict = same_family(a, b, partial(_same, problem=problem), problem)
    clauses = {re.sub(r"\b(?:for|where|with|when|if)\b|[ (),]", "", c) for c in (limit_a, limit_b)}
    # "5 when x = 2" only says where the number is reached.
    if not letters(a + b) and all(not c or _WHERE_REACHED.fullmatch(c) for c in (limit_a, limit_b)):
        return doubted(verdict) if limit_a and limit_b and len(clauses) > 1 else verdict
    if len(clauses) == 1 or (limit_a and limit_b and _same(limit_a, limit_b, problem)):
        return verdict
    # A clause can define a letter of the answer, and then even a mismatch is unsure.
    defines = letters(a + b) and re.search("(?<![<>])=", " ".join(clauses))
    return None if defines else doubted(verdict)


def _same(a: str, b: str, problem: str) -> bool | None:
    a, b = (_LEAD_IN.sub("", text, 1) if _LEAD_IN.match(text) else text for text in (a, b))
    if squeezed(a) == squeezed(b):
        return True
    if not all(re.search(r"\w", text) for text in (a, b)):
        return None if relation(a)[1] == [b] else False  # "a > b" for ">"
    if (verdict := same_code(a, b)) is not None:
        return verdict
    if (looks_like_region(a) or looks_like_region(b)) and is_region(a) and is_region(b):
        if "\\infty" in (a.lstrip("+- "), b.lstrip("+- ")):
            return a.lstrip("+ ") == b.lstrip("+ ")
        if (verdict := same_region(a, b)) is not None or not (
            len(members(a)) == len(members(b)) > 1
        ):
            return verdict
    if any(parse_quantity(x) and _DECIMAL_COMMA.fullmatch(y) for x, y in ((a, b), (b, a))):
        return same_formula(
            *(t.replace(",", ".") if _DECIMAL_COMMA.fullmatch(t) else t for t in (a, b))
        )
    same = partial(_same, problem=problem)
    items_a, items_b = members(a), members(b)
    if len(items_a) != len(items_b) and re.search(r"\d,\d{3}", a + " " + b):
        # The comma in "1,100,2" may part two numbers.
        parted = [members(re.sub(r",(?=\d)", ", ", text)) for text in (a, b)]
        if len(parted[0]) == len(parted[1]):
            verdict = same_lists(parted[0], parted[1], same, problem)
            return doubted(verdict) if parse_quantity(a) or parse_quantity(b) else verdict
    cores = [[_core(item) for item in items] for items in (items_a, items_b)]
    if cores != [items_a, items_b] and not any(map(_has_prose, cores[0] + cores[1])):
        verdict = _same(", ".join(cores[0]), ", ".join(cores[1]), problem)
        if verdict or not letters(" ".join(cores[0] + cores[1])):
            verdict = not point_opposite_ways(a, b) and verdict
            return doubted(verdict) if about_different_things(a, b) else verdict
    sentences = [_is_sentence(text, items) for text, items in ((a, items_a), (b, items_b))]
    sprayed = not sentences[1] and len(items_b) == 1 and len(items_a) > 4
    if any(sentences) and not sprayed:
        return same_wording(a, b)
    if (items_a, items_b) != ([a], [b]) or re.search(r"\\pm(?![a-z])", a + b):
        return any_of(
            same_lists(_expanded(items_a, linked), _expanded(items_b, linked), same, problem)
            for linked in ([True, False] if re.search(r"\\pm.*\\pm", a + b) else [True])
        )
    return _same_item(a, b, problem)


def _same_item(a: str, b: str, problem: str) -> bool | None:
    same = partial(_same, problem=problem)
    (name_a, value_a), (name_b, value_b) = named(a), named(b)
    equations = [relation(text)[1] == ["="] for text in (a, b)]
    if name_a and name_b:
        verdict = _same(value_a, value_b, problem)
        if about_different_things(a.removesuffix(value_a), b.removesuffix(value_b)):
            return doubted(verdict)
        if name_a == name_b or not (len(name_a) == len(name_b) == 1 and all(equations)):
            return verdict
        if name_a in letters(value_b) or name_b in letters(value_a):
            return same_relation(a, b, same, problem)
        # x = 3 and y = 3 are different lines, but N = 3 and n = 3 may be one count.
        return False if {name_a, name_b} <= set("xyz") else doubted(verdict)
    if (name_a or name_b) and not (all(equations) and not words(a + " " + b)):
        return _same(value_a, value_b, problem)
    if relation(a)[1] or relation(b)[1]:
        return same_relation(a, b, same, problem)
    tuple_a, tuple_b = entries_of(a), entries_of(b)
    if tuple_a and tuple_b:
        verdict = in_order(tuple_a, tuple_b, same)
        # Square brackets around two entries make a closed interval, which round ones do not.
        unlike = a[0] + a[-1] != b[0] + b[-1] and {a[0], b[0]} <= set("([")
        return False if len(tuple_a) == 2 and unlike else verdict
    if is_wording(a, b) or is_wording(b, a) or _has_prose(a) or _has_prose(b):
        return same_wording(a, b)
    if tuple_a or tuple_b:
        # A vector can also be a multiple of a tuple, or a sum of i, j and k.
        return None if re.search(",|(?<![a-z])j", b if tuple_a else a) else False
    ratio_a, ratio_b = split(a, ":")[::2], split(b, ":")[::2]
    if max(len(ratio_a), len(ratio_b)) > 1:
        shares = [[rf"\frac{{{r[0]}}}{{{x}}}" for x in r[1:]] or r for r in (ratio_a, ratio_b)]
        return in_order(shares[0], shares[1], same)
    return same_formula(a, b)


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


def _core(item: str) -> str:
    """The item without the words around its maths, unless they are a name or a unit."""
    value = named(item)[1]
    worded = _has_prose(value) or re.match(r"[A-Za-z]{3} [a-z]{2,3} ", value)
    return maths_in(item) or item if worded else item


def _has_prose(text: str) -> bool:
    """Whether a formula has words in it, which would be misread as products of letters."""
    return not parse_quantity(text) and any(len(w) > 3 for w in words(without_unit(text)))


def _expanded(items: list[str], linked: bool) -> list[str]:
    if any("\\pm" in item for item in items):
        items = as_rows(items)
    return [choice for item in items for choice in sign_choices(item, linked=linked)]
