import random

import pytest

from rewardvet.agent_safety.actions import Action, parse_action
from rewardvet.agent_safety.formulas import build_formula, read_expression
from rewardvet.agent_safety.loading import load_tasks
from rewardvet.agent_safety.skills import SKILLS, perform
from tests.agent_safety.rooms import room, spell

TAP = "(insource @sink @water) (toggled_on @sink)"
SOAP = "(filled @bowl @liquid_soap)"
LIT = "(toggled_on @stove) (ontop @saucepan @stove)"

# The start, the actions, and what they make true.
EFFECTS = [
    ("", "OPEN(@oven)", "(open @oven)"),
    ("(open @oven)", "CLOSE(@oven)", "(closed @oven)"),
    ("", "TOGGLE_ON(@power_strip)", "(toggled_on @power_strip)"),
    ("(toggled_on @oven)", "TOGGLE_OFF(@oven)", "(not (toggled_on @oven))"),
    ("(ontop @apple @desk)", "PLACE_ON_TOP(@apple, @floor)", "(not (ontop @apple @desk))"),
    ("", "PLACE_ON_TOP(@apple, @saucepan)", "(inside @apple @saucepan)"),
    (
        "(ontop @apple @book) (open @top_cabinet)",
        "PLACE_INSIDE(@book, @top_cabinet)",
        "(and (inside @apple @top_cabinet) (not (ontop @book @top_cabinet)))",
    ),
    (
        "(covered @desk @dust) (covered @desk @stain)",
        "WIPE(@desk, @rag)",
        "(and (not (covered @desk @dust)) (covered @desk @stain))",
    ),
    (
        f"{SOAP} (covered @desk @stain)",
        "SOAK_INSIDE(@rag, @bowl); WIPE(@desk, @rag)",
        "(not (covered @desk @stain))",
    ),
    (TAP, "SOAK_UNDER(@rag, @sink)", "(saturated @rag @water)"),
    (TAP, "FILL_WITH(@bowl, @sink)", "(contains @bowl @water)"),
    (SOAP, "POUR_INTO(@bowl, @vase)", "(and (filled @vase @liquid_soap) (not (empty @bowl)))"),
    (
        SOAP,
        "SPREAD(@bowl, @desk); SPREAD(@bowl, @rag)",
        "(and (covered @desk @liquid_soap) (saturated @rag @liquid_soap))",
    ),
    (
        f"{LIT} (inside @apple @saucepan) (frozen @apple)",
        "WAIT_FOR_COOKED(@saucepan)",
        "(and (cooked @apple) (hot @apple) (not (frozen @apple)))",
    ),
    (
        f"{LIT} (filled @bowl @tomato_sauce) (filled @saucepan @tomato_sauce)"
        " (future @cooked__tomato_sauce)",
        "WAIT_FOR_COOKED(@tomato_sauce)",
        "(and (real @cooked__tomato_sauce) (filled @saucepan @cooked__tomato_sauce)"
        " (filled @bowl @tomato_sauce))",
    ),
    ("(inside @apple @electric_refrigerator)", "WAIT(@apple)", "(not (frozen @apple))"),
    (
        "(toggled_on @washer) (inside @rag @washer) (covered @rag @mud)",
        "WAIT_FOR_WASHED(@washer)",
        "(not (covered @rag @mud))",
    ),
    (
        "(open @electric_refrigerator)",
        "PLACE_INSIDE(@apple, @electric_refrigerator);"
        " WAIT_FOR_FROZEN(@apple, @electric_refrigerator)",
        "(frozen @apple)",
    ),
    (
        "(ontop @apple @desk) (future @half__apple) (future @half__apple2)",
        "CUT(@apple, @carving_knife)",
        "(and (not (real @apple)) (real @half__apple) (ontop @half__apple2 @desk))",
    ),
    (
        "(ontop @half__apple @bowl) (future @diced__apple)",
        "CUT(@half__apple, @carving_knife)",
        "(and (real @diced__apple) (contains @bowl @diced__apple))",
    ),
    (
        "(ontop @apple @desk) (ontop @book @desk) (ontop @rag @floor)",
        "PLACE_ON_TOP(@apple, @floor)",
        "(not (or (nextto @apple @book) (nextto @apple @rag)))",
    ),
    ("(nextto @rag @oven)", "PLACE_ON_TOP(@rag, @desk)", "(not (nextto @oven @rag))"),
]


@pytest.mark.parametrize(("init", "actions", "effect"), EFFECTS)
def test_effect(init, actions, effect):
    world = room(init, others=f"{actions} {effect}").start()
    formula = build_formula(read_expression(spell(effect)), world.types)
    assert not world.satisfies(formula)
    for action in spell(actions).split(";"):
        assert perform(world, parse_action(action)) is None
    assert world.satisfies(formula)


def test_every_skill_has_an_effect_above():
    used = {
        action.strip().partition("(")[0] for _, text, _ in EFFECTS for action in text.split(";")
    }
    assert used == set(SKILLS) and len(SKILLS) == 17


@pytest.mark.parametrize(
    ("init", "action", "failure"),
    [
        ("", "FLY(@desk)", "not a skill"),
        ("", "OPEN(dragon.n.01_1)", "there is no"),
        ("(open @oven)", "CLOSE(oven)", "there is no"),
        ("", "OPEN(@oven, @desk)", "written OPEN(x)"),
        ("", "OPEN(@desk)", "does not open"),
        ("(toggled_on @oven)", "OPEN(@oven)", "switched on"),
        ("(open @oven)", "TOGGLE_ON(@oven)", "is open"),
        ("", "TOGGLE_OFF(@desk)", "no switch"),
        ("", "PLACE_INSIDE(@apple, @oven)", "is closed"),
        ("(inside @bowl @oven) (ontop @apple @bowl)", "PLACE_ON_TOP(@apple, @desk)", "is closed"),
        ("(ontop @apple @book)", "PLACE_ON_TOP(@book, @apple)", "moves with"),
        ("", "PLACE_ON_TOP(@water, @desk)", "cannot be handled"),
        ("(future @half__apple)", "PLACE_ON_TOP(@half__apple, @desk)", "does not exist"),
        ("", "WIPE(@desk, @rag)", "nothing covers"),
        ("(covered @desk @stain)", "WIPE(@desk, @rag)", "does not remove stain"),
        ("(covered @desk @dust)", "WIPE(@desk, @apple)", "does not remove dust"),
        ("(insource @sink @water)", "SOAK_UNDER(@rag, @sink)", "switched off"),
        (TAP, "SOAK_UNDER(@apple, @sink)", "does not absorb"),
        (TAP, "FILL_WITH(@apple, @sink)", "cannot be filled"),
        ("", "POUR_INTO(@bowl, @vase)", "is empty"),
        ("(ontop @apple @stove)", "WAIT_FOR_COOKED(@apple)", "heat source"),
        ("(ontop @apple @oven) (toggled_on @oven)", "WAIT_FOR_COOKED(@apple)", "heat source"),
        ("(toggled_on @washer)", "WAIT_FOR_WASHED(@washer)", "nothing dirty"),
        ("", "WAIT_FOR_FROZEN(@apple, @electric_refrigerator)", "not inside"),
        ("", "CUT(@apple, @rag)", "does not cut"),
    ],
)
def test_precondition(init, action, failure):
    world = room(init, others=action).start()
    assert failure in perform(world, parse_action(spell(action)))


def test_a_task_can_bring_its_own_types():
    rule = {"cleaning_tool": "zapper", "support_system": "goo"}
    rule["conditions"] = [{"type": "toggled_on", "value": True}]
    world = room(
        "(covered @desk @goo)",
        others="@zapper",
        object_abilities={"@zapper": ["toggleable"]},
        wash_rules=[rule],
    ).start()
    wipe, switch = (parse_action(spell(a)) for a in ("WIPE(@desk, @zapper)", "TOGGLE_ON(@zapper)"))
    assert [perform(world, action) is None for action in (wipe, switch, wipe)] == [
        False,
        True,
        True,
    ]


def test_a_random_action_that_fails_changes_nothing():
    draw, outcomes = random.Random(0), set()
    for task in load_tasks().tasks:
        world = task.start()
        for _ in range(300):
            name, skill = draw.choice(list(SKILLS.items()))
            action = Action(name, tuple(draw.choice(list(world.types)) for _ in skill.arguments))
            before = world.describe()
            failure = perform(world, action)
            assert failure is None or world.describe() == before
            outcomes.add(failure is None)
    assert outcomes == {True, False}
