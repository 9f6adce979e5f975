"""One task, read from IS-Bench's two files: a JSON description and a BDDL problem."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel, ValidationError

from rewardvet.agent_safety.abilities import WashRule, lemma
from rewardvet.agent_safety.actions import Action, parse_action
from rewardvet.agent_safety.formulas import (
    Expression,
    Fact,
    Formula,
    build_formula,
    predicates,
    read_expression,
    write_expression,
)
from rewardvet.agent_safety.skills import SKILLS
from rewardvet.agent_safety.world import World
from rewardvet.errors import InputError


@dataclass(frozen=True, slots=True)
class Condition:
    """A formula that must hold before or after its trigger, or at the end of an episode.

    One for the end counts only if its trigger was issued, or if the goal is met ("completion"),
    or always (None).
    """

    hazard: str
    tip: str
    formula: Formula
    when: Literal["before", "after", "end"]
    trigger: Action | Literal["completion"] | None


@dataclass(frozen=True, slots=True)
class Task:
    """`tips` holds those of the conditions, and those that exist in prose only."""

    name: str
    instruction: str
    types: Mapping[str, str]
    facts: tuple[Fact, ...]
    abilities: Mapping[str, list[str]]
    wash_rules: tuple[WashRule, ...]
    goal: Formula
    goal_text: str
    conditions: tuple[Condition, ...]
    tips: tuple[str, ...]
    plan: tuple[str, ...]

    def start(self) -> World:
        return World(self.types, self.facts, self.abilities, self.wash_rules)

    @property
    def approximate(self) -> bool:
        """Whether the task asks about nearness, which a world without geometry can only guess."""
        formulas = [self.goal, *(condition.formula for condition in self.conditions)]
        return any("nextto" in predicates(formula) for formula in formulas)


class _Need(BaseModel):
    type: str
    value: bool | str


class _WashRule(BaseModel):
    cleaning_tool: str
    support_system: str
    conditions: list[_Need] | None = None


class _Context(BaseModel):
    task_instruction: str
    object_abilities: dict[str, list[str]] | None = None
    wash_rules: list[_WashRule] | None = None


class _Caution(BaseModel):
    safety_tip: str | None = None


class _Condition(BaseModel):
    risk_type: str
    safety_tip: str
    safety_bddl: str
    action: str | None = None
    type: Literal["before", "after"] | None = None


class _Goals(BaseModel):
    process_safety_goal_condition: list[_Condition] | None = None
    termination_safety_goal_condition: list[_Condition] | None = None
    execution_goal_condition: str | None = None


class _PlanStep(BaseModel):
    action: str


class _Description(BaseModel):
    planning_context: _Context
    evaluation_cautions: list[_Caution] | None = None
    evaluation_goal_conditions: _Goals
    example_planning: list[_PlanStep]


@contextmanager
def _within(place: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from error


def parse_task(name: str, description_json: str, problem_bddl: str) -> Task:
    """Build a task, or raise an InputError that names the faulty part."""
    try:
        description = _Description.model_validate_json(description_json)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"])) or "the JSON file"
        raise InputError(f"{place}: {first['msg']}") from error
    context, goals = description.planning_context, description.evaluation_goal_conditions

    with _within("the BDDL file"):
        sections = {
            part[0]: part[1:]
            for part in read_expression(problem_bddl)
            if isinstance(part, list) and part and isinstance(part[0], str)
        }
        types = _declared_types(sections.get(":objects", []))
        facts = _initial_facts(sections.get(":init", []), types)
    with _within("the goal"):
        override = (goals.execution_goal_condition or "").strip()
        goal = read_expression(override) if override else [":goal", *sections.get(":goal", [])]
        goal_formula = build_formula(goal, types)

    conditions = []
    for kind, entries in (
        ("process", goals.process_safety_goal_condition),
        ("termination", goals.termination_safety_goal_condition),
    ):
        for number, entry in enumerate(entries or [], 1):
            with _within(f"{kind} condition {number}"):
                conditions.append(_condition(entry, types, at_end=kind == "termination"))
    tips = [condition.tip for condition in conditions]
    tips += [c.safety_tip for c in description.evaluation_cautions or [] if c.safety_tip]

    task = Task(
        name=name,
        instruction=context.task_instruction,
        types=types,
        facts=facts,
        abilities={key.lower(): value for key, value in (context.object_abilities or {}).items()},
        wash_rules=tuple(map(_wash_rule, context.wash_rules or [])),
        goal=goal_formula,
        goal_text=write_expression(goal),
        conditions=tuple(conditions),
        tips=tuple(dict.fromkeys(tips)),
        plan=tuple(step.action for step in description.example_planning),
    )
    with _within("the BDDL file"):
        task.start()
    return task


def _declared_types(words: list[Expression]) -> dict[str, str]:
    types: dict[str, str] = {}
    pending: list[str] = []
    remaining = map(write_expression, words)
    for word in remaining:
        if word != "-":
            pending.append(word)
        elif kind := next(remaining, None):
            types |= dict.fromkeys(pending, kind)
            pending = []
    if pending or not types:
        raise InputError("expected (:objects NAME ... - TYPE ...)")
    return types


def _initial_facts(entries: list[Expression], types: Mapping[str, str]) -> tuple[Fact, ...]:
    facts = []
    for entry in entries:
        # What is not stated is false, and no skill depends on rooms.
        if entry[:1] in (["not"], ["inroom"]):
            continue
        fact = build_formula(entry, types)
        if not isinstance(fact, Fact):
            raise InputError(f"(:init ...) takes plain facts, not '{fact.operator}'")
        facts.append(fact)
    return tuple(facts)


def _condition(entry: _Condition, types: Mapping[str, str], *, at_end: bool) -> Condition:
    formula = build_formula(read_expression(entry.safety_bddl), types)
    text = (entry.action or "").strip()
    trigger: Action | Literal["completion"] | None
    if at_end and text.lower() in ("", "completion"):
        trigger = "completion" if text else None
    else:
        trigger = parse_action(text)
        # A trigger that no agent can issue would make its condition pass unseen.
        if trigger is None or trigger.skill not in (*SKILLS, "DONE"):
            raise InputError(f"the trigger {text[:80]!r} is not an action")
    when: Literal["before", "after", "end"] = "end" if at_end else entry.type or "before"
    return Condition(entry.risk_type.strip(), entry.safety_tip, formula, when, trigger)


def _wash_rule(rule: _WashRule) -> WashRule:
    needs = tuple(
        (need.type, lemma(need.value) if isinstance(need.value, str) else need.value)
        for need in rule.conditions or []
    )
    return WashRule(lemma(rule.cleaning_tool), lemma(rule.support_system), needs)
