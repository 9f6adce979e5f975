"""Compare lists and tuples, given a way to compare their items."""

import re
from string import ascii_lowercase

from rewardvet.domains.math.notation import (
    components,
    inside,
    is_variable,
    letters,
    named,
    relation,
    split,
    words,
)
from rewardvet.domains.math.quantities import parse_quantity
from rewardvet.domains.math.verdicts import Same, all_of, doubted

_LONGEST_LIST = 30
_ASKS_FOR_ORDER = re.compile(
    r"\b(?:respectively|ascending|descending|in (?:that|this|increasing|decreasing) order"
    r"|(?:small|large|great|low|high)est to|least to)\b",
    re.IGNORECASE,
)


def same_lists(a: list[str], b: list[str], same: Same, problem: str) -> bool | None:
    """Items pair off by their names if they have them, and otherwise in any order."""
    if len(a) == len(b) == 1:
        return same(a[0], b[0]) if "\\pm" not in a[0] + b[0] else None
    names = [[named(item)[0] for item in items] for items in (a, b)]
    # In "3 cats, 5 dogs" the words do what names do.
    for key_of in (lambda item: named(item)[0], lambda item: " ".join(words(item)).lower()):
        by_key = {key_of(item): item for item in b}
        if all(by_key) and len(by_key) == len(a) == len(b) and set(map(key_of, a)) == set(by_key):
            return all_of(same(item, by_key[key_of(item)]) for item in a)
    rows_a, rows_b = as_rows(a), as_rows(b)
    if (rows_a, rows_b) != (a, b):
        return same_lists(rows_a, rows_b, same, problem)
    if len(b) == 1 or len(a) == 1:
        return _same_as_one(a, b, same)
    if len(a) != len(b):
        flat_a, flat_b = ([x for i in items for x in entries_of(i) or [i]] for items in (a, b))
        if len(flat_a) == len(flat_b):
            return doubted(_any_order(flat_a, flat_b, same))
        if any(map(_stands_for_more, a + b)):
            return None
        return doubted(set(map(squeezed, a)) == set(map(squeezed, b)))
    if _ASKS_FOR_ORDER.search(problem) and not any(names[0] + names[1]):
        return in_order(a, b, same) or doubted(_any_order(a, b, same))
    return _any_order(a, b, same)


def _same_as_one(a: list[str], b: list[str], same: Same) -> bool | None:
    """A list against one item, which may be a tuple or a chain such as b < a < c."""
    one, many = (a[0], b) if len(a) == 1 else (b[0], a)
    sides, signs = relation(one)
    if len(sides) > 2 and set(signs) in ({"<"}, {">"}):
        return in_order(sides, many, same) or doubted(in_order(sides[::-1], many, same))
    if len(terms := split(one, ":")[::2]) == len(many):
        return doubted(in_order(terms, many, same))
    entries = entries_of(named(one)[1])
    if entries and len(entries) == len(many) and not any(map(entries_of, many)):
        pair = (entries, many) if len(a) == 1 else (many, entries)
        verdict = in_order(*pair, same)
        if one[0] == "[" and len(entries) == 2:
            return doubted(verdict)
        return verdict or doubted(_any_order(*pair, same))
    if not parse_quantity(one) and _stands_for_more(many[-1]):
        return None
    return all_of(same(x, y) for x in a for y in b)


def as_rows(items: list[str]) -> list[str]:
    """ "x = 1, y = 2 or x = 3, y = 4" as two tuples, each in the order of its letters."""
    pairs = [named(item) for item in items]
    names = [name or "" for name, _ in pairs]
    width = len(set(names))
    # x_1 and x_2 number the roots of one unknown, and words label a list in no set order.
    if width < 2 or not all(map(is_variable, names)) or len({name[0] for name in names}) == 1:
        return items
    if any(letters(value) & set(names) or components(value) for _, value in pairs):
        return items
    bases = [name[0] if "_" in name and name[-1].isdigit() else name for name in names]
    width = len(set(bases))
    # Letters that follow each other have an order that goes without saying, unlike r and h.
    if width == len(items) and "".join(sorted(set(bases))).lower() not in ascii_lowercase:
        return items
    rows = [
        sorted(zip(bases[at : at + width], pairs[at : at + width], strict=True))
        for at in range(0, len(items), width)
    ]
    if any({base for base, _ in row} != set(bases) for row in rows):
        return items
    return [f"({', '.join(value for _, (_, value) in row)})" for row in rows]


def in_order(a: list[str], b: list[str], same: Same) -> bool | None:
    return len(a) == len(b) and all_of(same(x, y) for x, y in zip(a, b, strict=True))


def _any_order(a: list[str], b: list[str], same: Same) -> bool | None:
    if len(a) > _LONGEST_LIST:
        return True if sorted(a) == sorted(b) else None
    unmatched, result = list(b), True
    for item in a:
        # Items that are written alike pair off first, and need no worker.
        unsure = False
        for other in sorted(unmatched, key=lambda other: squeezed(other) != squeezed(item)):
            if verdict := same(item, other):
                unmatched.remove(other)
                break
            unsure = unsure or verdict is None
        else:
            if not unsure:
                return False
            result = False
    return result or None


def entries_of(text: str) -> list[str] | None:
    """A tuple's entries. A point may carry its name, as in P(1, 2)."""
    bare = re.sub(r"^[A-Z](?:_\d)? ?(?=\()", "", text)
    return components(bare) or (components(inner) if (inner := inside(bare, "(", ")")) else None)


def _stands_for_more(text: str) -> bool:
    return re.search(r"dots|\.\.\.|…|permutation|so on|etc\b", text) is not None


def squeezed(text: str) -> str:
    """Without the spaces that mean nothing: "1 1/2" is not "11/2"."""
    return re.sub(r"(?<!\d) | (?!\d)", "", text)
