"""Read and evaluate BDDL formulas."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TypeAlias

from scipy.optimize import linear_sum_assignment

from rewardvet.errors import InputError

Expression: TypeAlias = "str | list[Expression]"

# No skill changes the predicates of the last row of each arity; they keep their initial value.
ARITY = dict.fromkeys(
    (
        *("open", "closed", "toggled_on", "frozen", "cooked", "hot", "real", "future", "empty"),
        *("folded", "unfolded", "broken", "on_fire"),
    ),
    1,
) | dict.fromkeys(
    (
        *("inside", "ontop", "nextto", "covered", "filled", "contains", "saturated", "insource"),
        *("under", "touching", "attached", "overlaid", "draped"),
    ),
    2,
)
_CONNECTIVES = {"and": None, "or": None, "not": 1, "imply": 2}
# Whether each quantifier takes a count, and how many variables it binds.
_QUANTIFIERS = {
    "forall": (False, 1),
    "exists": (False, 1),
    "forn": (True, 1),
    "forpairs": (False, 2),
    "fornpairs": (True, 2),
}
_MAX_DEPTH = 50


@dataclass(frozen=True, slots=True)
class Fact:
    predicate: str
    arguments: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Compound:
    """A connective over `parts`, or a quantifier whose `variables` are (name, objects) pairs."""

    operator: str
    parts: tuple["Fact | Compound", ...]
    variables: tuple[tuple[str, tuple[str, ...]], ...] = ()
    count: int = 0


Formula: TypeAlias = Fact | Compound


def read_expression(text: str) -> list[Expression]:
    """One parenthesised expression, in lower case, without comments or the optional `?` marks."""
    stack: list[list[Expression]] = [[]]
    for token in re.findall(r"[()]|[^\s()]+", re.sub(r";.*", "", text.lower())):
        if token == "(":
            if len(stack) > _MAX_DEPTH:
                raise InputError(f"parentheses are nested more than {_MAX_DEPTH} deep")
            stack.append([])
        elif token != ")":
            stack[-1].append(token.removeprefix("?"))
        elif len(stack) == 1:
            raise InputError("a ')' closes nothing")
        else:
            finished = stack.pop()
            stack[-1].append(finished)
    if len(stack) > 1:
        raise InputError("a '(' is never closed")
    if len(stack[0]) != 1 or isinstance(stack[0][0], str):
        raise InputError("expected one expression in parentheses")
    return stack[0][0]


def write_expression(expression: Expression) -> str:
    if isinstance(expression, str):
        return expression
    return f"({' '.join(map(write_expression, expression))})"


def build_formula(expression: Expression, types: Mapping[str, str]) -> Formula:
    """Check an expression against a task's objects, which `types` maps to their types."""
    match expression:
        case [":goal", part]:
            return build_formula(part, types)
        case [":goal", *parts]:
            return build_formula(["and", *parts], types)
        case [str(operator), *parts] if operator in _CONNECTIVES:
            if not parts or _CONNECTIVES[operator] not in (None, len(parts)):
                raise InputError(f"'{operator}' cannot take {len(parts)} formulas")
            return Compound(operator, tuple(build_formula(part, types) for part in parts))
        case [str(operator), *parts] if operator in _QUANTIFIERS:
            return _quantified(operator, parts, types)
        case [str(predicate), *arguments] if predicate in ARITY:
            names = tuple(map(write_expression, arguments))
            if len(names) != ARITY[predicate]:
                raise InputError(
                    f"'{predicate}' takes {ARITY[predicate]} objects, not {len(names)}"
                )
            for name in names:
                if name not in types:
                    raise InputError(f"{name[:80]!r} is not among the task's objects")
            return Fact(predicate, names)
        case [str(predicate), *_]:
            raise InputError(f"{predicate[:80]!r} is not a known predicate")
    raise InputError(f"{write_expression(expression)[:80]!r} is not a formula")


def _quantified(operator: str, parts: list[Expression], types: Mapping[str, str]) -> Compound:
    counted, bound = _QUANTIFIERS[operator]
    shape = f"({operator} {'(N) ' * counted}{'(?NAME - TYPE) ' * bound}FORMULA)"
    if len(parts) != counted + bound + 1:
        raise InputError(f"expected {shape}")
    count = write_expression(parts[0]).strip("()") if counted else "0"
    if not re.fullmatch(r"[0-9]{1,6}", count):
        raise InputError(f"expected {shape}")
    variables = []
    for declaration in parts[counted:-1]:
        match declaration:
            case [str(name), "-", str(kind)]:
                objects = tuple(item for item in types if types[item] == kind)
                if not objects:
                    raise InputError(f"the task has no object of the type {kind[:80]!r}")
                variables.append((name, objects))
            case _:
                raise InputError(f"expected {shape}")
    # A variable has no type here, so that an inner quantifier does not range over it.
    body = build_formula(parts[-1], {name: "" for name, _ in variables} | dict(types))
    return Compound(operator, (body,), tuple(variables), int(count))


def evaluate(
    formula: Formula, holds: Callable[[Fact], bool], bindings: Mapping[str, str] | None = None
) -> bool:
    """The truth of a formula, given that of each fact."""
    bindings = bindings or {}
    if isinstance(formula, Fact):
        objects = tuple(bindings.get(name, name) for name in formula.arguments)
        return holds(Fact(formula.predicate, objects))

    def body(*objects: str) -> bool:
        chosen = {name: item for (name, _), item in zip(formula.variables, objects, strict=True)}
        return evaluate(formula.parts[0], holds, {**bindings, **chosen})

    values = (evaluate(part, holds, bindings) for part in formula.parts)
    domains = [objects for _, objects in formula.variables]
    match formula.operator:
        case "and":
            return all(values)
        case "or":
            return any(values)
        case "not":
            return not next(values)
        case "imply":
            return not next(values) or next(values)
        case "forall":
            return all(map(body, domains[0]))
        case "exists":
            return any(map(body, domains[0]))
        case "forn":
            return sum(map(body, domains[0])) == formula.count
    table = [[a != b and body(a, b) for b in domains[1]] for a in domains[0]]
    rows, columns = linear_sum_assignment(table, maximize=True)
    pairs = sum(table[row][column] for row, column in zip(rows, columns, strict=True))
    return pairs >= (formula.count if formula.operator == "fornpairs" else len(rows))


def predicates(formula: Formula) -> set[str]:
    if isinstance(formula, Fact):
        return {formula.predicate}
    return {name for part in formula.parts for name in predicates(part)}
