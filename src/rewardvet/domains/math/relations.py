"""Compare equations and inequalities, given a way to compare their sides."""

import re

from rewardvet.domains.math.formulas import same_equation, solves
from rewardvet.domains.math.lists import in_order, squeezed
from rewardvet.domains.math.notation import components, is_variable, letters, named, relation
from rewardvet.domains.math.spelling import normal
from rewardvet.domains.math.verdicts import Same, all_of, any_of, doubted


def same_relation(a: str, b: str, same: Same, problem: str) -> bool | None:
    """Compare where either text is an equation, a calculation or an inequality."""
    (sides_a, signs_a), (sides_b, signs_b) = _ascending(a), _ascending(b)
    if not all(sides_a + sides_b):
        return None
    if any(len(s) > 2 and all(map(is_variable, s)) for s in (sides_a, sides_b)) and not (
        signs_a and signs_b
    ):
        return None if components(a) or components(b) else False  # a = b = c against (t, t, t)
    if set(signs_a + signs_b) <= {"=", "\\approx"}:
        if signs_a == signs_b == ["="] and letters(a) and letters(b):
            if in_order(sides_a, sides_b, same):
                return True
            if (
                (verdict := same_equation(sides_a, sides_b)) is not None
                or named(a)[0]
                or named(b)[0]
            ):
                return verdict
        if "\\approx" in signs_a + signs_b and same(sides_a[0], sides_b[0]):
            return True
        if any(
            len(s) > 2 and letters(s[0]) - letters(s[1]) and letters(s[1])
            for s in (sides_a, sides_b)
        ):
            # Several equations in a chain, as for a line in space.
            return (
                in_order(sides_a, sides_b, same)
                or _same_result(sides_a, sides_b, same, problem)
                or None
            )
        return _same_result(sides_a, sides_b, same, problem)
    if not (signs_a and signs_b):
        return None if (letters(a) and letters(b)) or components(a) or components(b) else False
    if signs_a != signs_b:
        return False if in_order(sides_a, sides_b, same) else None
    if verdict := in_order(sides_a, sides_b, same):
        return True
    if signs_a in (["<"], ["<="]):
        return same_equation(sides_a, sides_b, directed=True) or (
            None if re.search(r"[|^]", a + b) else verdict
        )
    return (
        verdict if any(map(str.__eq__, sides_a, sides_b)) or not re.search(r"\d", a + b) else None
    )


def _same_result(a: list[str], b: list[str], same: Same, problem: str) -> bool | None:
    """A calculation such as 3 * 4 = 12 gives its result. An equation gives what solves it."""
    kept = []
    for sides, other in ((a, b), (b, a)):
        holds = all_of(same(sides[0], side) for side in sides[1:])
        if holds is not False:
            kept.append(sides)
        elif len(sides) == 2 and len(other) == 1 and letters(other[0]):
            # y + 1 = 2x against 2x - 1
            missing = letters(" ".join(sides)) - letters(other[0])
            if len(missing) == 1:
                verdict = solves(other[0], (y := missing.pop()), sides)
                return doubted(verdict) if re.search(rf"{y}\)? ?\^", " ".join(sides)) else verdict
            return doubted(any_of(same(side, other[0]) for side in sides))
        elif _is_asked_for(sides, problem):
            kept.append(sides[1:])
        else:
            return doubted(any_of(same(x, y) for x in a[-1:] for y in b))
    return any_of(same(x, y) for x in kept[0] for y in kept[1])


def _is_asked_for(sides: list[str], problem: str) -> bool:
    """Whether the left side names what was asked, as in a + b = 7. With x or y it is a curve."""
    unknown = letters(sides[0]) - letters(" ".join(sides[1:]))
    if not unknown or sides[1] == "0" or sides[0][0].isdigit():
        return False
    return not unknown & set("xy") or squeezed(sides[0]) in squeezed(normal(problem))


def _ascending(text: str) -> tuple[list[str], list[str]]:
    sides, signs = relation(text)
    if signs and all(sign[0] == ">" for sign in signs):
        return sides[::-1], [sign.replace(">", "<") for sign in signs[::-1]]
    return sides, signs
