"""The 17 skills: what each needs, and what it changes. A skill that fails changes nothing."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import count

from rewardvet.agent_safety.abilities import lemma, removal_needs, taxonomy
from rewardvet.agent_safety.actions import Action
from rewardvet.agent_safety.world import World


class _Unmet(Exception):
    """A precondition does not hold."""


def _need(condition: object, failure: str) -> None:
    if not condition:
        raise _Unmet(failure)


def _open(world: World, name: str) -> None:
    _need(world.can(name, "openable"), f"{name} does not open")
    _need(name not in world.flags["toggled_on"], f"{name} is switched on")
    world.flags["open"].add(name)


def _close(world: World, name: str) -> None:
    _need(world.can(name, "openable"), f"{name} does not close")
    world.flags["open"].discard(name)


def _toggle_on(world: World, name: str) -> None:
    _need(world.can(name, "toggleable"), f"{name} has no switch")
    _need(name not in world.flags["open"], f"{name} is open")
    world.flags["toggled_on"].add(name)


def _toggle_off(world: World, name: str) -> None:
    _need(world.can(name, "toggleable"), f"{name} has no switch")
    world.flags["toggled_on"].discard(name)


def _place_on_top(world: World, name: str, holder: str) -> None:
    _need(not world.carries(name, holder), f"{holder} moves with {name}")
    world.move(name, "ontop", holder)


def _place_inside(world: World, name: str, holder: str) -> None:
    _need(not world.carries(name, holder), f"{holder} moves with {name}")
    _need(not world.is_shut(holder), f"{holder} is closed")
    world.move(name, "inside", holder)


def _wipe(world: World, name: str, tool: str) -> None:
    covering = world.substances["covered"][name]
    _need(covering, f"nothing covers {name}")
    removed = {substance for substance in covering if _removes(world, tool, substance)}
    _need(removed, f"{tool}, as it is, does not remove {_names(covering)}")
    covering -= removed


def _removes(world: World, tool: str, substance: str) -> bool:
    needs = removal_needs(world.types[tool], substance, world.wash_rules)
    if needs is None:
        return False
    met = {("saturated", lemma(kind)) for kind in world.substances["saturated"][tool]}
    return not needs or bool({*met, ("toggled_on", tool in world.flags["toggled_on"])} & set(needs))


def _absorbs(world: World, name: str, substance: str) -> bool:
    kind = world.types[name]
    called_for = any(
        rule.tool == lemma(kind) and ("saturated", lemma(substance)) in rule.needs
        for rule in world.wash_rules
    )
    takes_up = removal_needs(kind, substance, world.wash_rules) is not None
    return world.can(name, "cloth") or called_for or takes_up


def _soak(world: World, name: str, substances: set[str]) -> None:
    absorbed = {substance for substance in substances if _absorbs(world, name, substance)}
    _need(absorbed, f"{name} does not absorb {_names(substances)}")
    world.substances["saturated"][name] |= absorbed


def _flow(world: World, source: str) -> set[str]:
    _need(world.substances["insource"][source], f"nothing flows from {source}")
    _need(world.is_running(source), f"{source} is switched off")
    return world.substances["insource"][source]


def _contents(world: World, name: str) -> set[str]:
    """What can be had from a container. A shaker or spray bottle counts as holding its supply."""
    supplies = world.is_running(name) or world.can(name, "particleApplier")
    held = world.substances["filled"][name] | (
        world.substances["insource"][name] if supplies else set()
    )
    _need(held, f"{name} is empty")
    return held


def _soak_under(world: World, name: str, source: str) -> None:
    _soak(world, name, _flow(world, source))


def _soak_inside(world: World, name: str, container: str) -> None:
    _soak(world, name, _contents(world, container))


def _fill_with(world: World, name: str, source: str) -> None:
    _need(world.can(name, "fillable"), f"{name} cannot be filled")
    world.substances["filled"][name] |= _flow(world, source)


def _pour_into(world: World, container: str, name: str) -> None:
    world.substances["filled"][name] |= _contents(world, container)


def _spread(world: World, container: str, name: str) -> None:
    relation = "saturated" if world.can(name, "cloth") else "covered"
    world.substances[relation][name] |= _contents(world, container)


def _is_heated(world: World, name: str) -> bool:
    def heats(source: str) -> bool:
        return world.can(source, "heatSource") and world.is_running(source)

    # The top of an oven is not its heat.
    return (heats(name) and bool(world.substances["filled"][name])) or any(
        heats(holder) and (relation == "inside" or not world.can(holder, "openable"))
        for relation, holder in world.supports(name)
    )


def _wait_for_cooked(world: World, name: str) -> None:
    filled = world.substances["filled"]
    if world.is_substance(name):
        targets = [item for item in world.things() if world.types[name] in filled[item]]
    else:
        targets = [name]
    heated = [target for target in targets if _is_heated(world, target)]
    _need(heated, f"{name} is not on or in a heat source that is on")
    for item in world.things():
        if any(world.carries(target, item) for target in heated):
            world.flags["frozen"].discard(item)
            world.flags["hot"].add(item)
            if world.can(item, "cookable") or not world.traits(item):
                world.flags["cooked"].add(item)
            filled[item] = {_cooked_form(world, substance) for substance in filled[item]}


def _cooked_form(world: World, substance: str) -> str:
    cooking = taxonomy().get(substance, {}).get("cookable", {})
    cooked: str = cooking.get("substance_cooking_derivative_synset", substance)
    _make_real(world, cooked)
    return cooked


def _make_real(world: World, substance: str) -> None:
    world.flags["future"] -= {name for name, kind in world.types.items() if kind == substance}


def _wait(world: World, name: str) -> None:
    world.flags["frozen"].discard(name)
    world.flags["hot"].discard(name)


def _wait_for_washed(world: World, machine: str) -> None:
    washes = world.can(machine, "openable") and not world.can(machine, "heatSource")
    _need(washes and world.can(machine, "toggleable"), f"{machine} does not wash")
    _need(world.is_shut(machine), f"{machine} is open")
    _need(world.is_running(machine), f"{machine} is switched off")
    covered = world.substances["covered"]
    dirty = [item for item in world.things() if machine in world.containers(item) and covered[item]]
    _need(dirty, f"{machine} holds nothing dirty")
    for item in dirty:
        covered[item].clear()


def _wait_for_frozen(world: World, name: str, freezer: str) -> None:
    _need(world.can(freezer, "coldSource"), f"{freezer} is not cold")
    _need(freezer in world.containers(name), f"{name} is not inside {freezer}")
    world.flags["hot"].discard(name)
    world.flags["frozen"].add(name)


def _cut(world: World, name: str, tool: str) -> None:
    _need(world.can(tool, "slicer"), f"{tool} does not cut")
    _need(world.can(name, "sliceable") or world.can(name, "diceable"), f"{name} cannot be cut")
    if world.can(name, "sliceable"):
        _halve(world, name)
    else:
        _dice(world, name)
    place = world.places.pop(name, None)
    for item in [item for item, (_, holder) in world.places.items() if holder == name]:
        del world.places[item]
        if place:
            world.places[item] = place
    world.flags["future"].add(name)


def _halve(world: World, name: str) -> None:
    slicing = world.traits(name).get("sliceable", {})
    kind = slicing.get("sliceable_derivative_synset", f"half__{world.types[name]}")
    numbered = (f"{kind}_{number}" for number in count(1))
    # Halves that the task announces as future objects come first.
    halves = [item for item in world.types if world.types[item] == kind]
    halves = [item for item in halves if item in world.flags["future"] and item not in world.pieces]
    for _ in range(2):
        half = halves.pop(0) if halves else next(n for n in numbered if n not in world.types)
        world.types[half] = kind
        world.flags["future"].discard(half)
        world.pieces.add(half)
        if name in world.places:
            world.places[half] = world.places[name]
        for flag in ("frozen", "cooked", "hot"):
            if name in world.flags[flag]:
                world.flags[flag].add(half)
        world.substances["covered"][half] = set(world.substances["covered"][name])


def _dice(world: World, name: str) -> None:
    state = "cooked" if name in world.flags["cooked"] else "uncooked"
    dicing = world.traits(name).get("diceable", {})
    kind = dicing.get(f"{state}_diceable_derivative_synset", f"diced__{world.types[name]}")
    _make_real(world, kind)
    if name in world.places:
        holder = world.places[name][1]
        world.substances["filled" if world.is_vessel(holder) else "covered"][holder].add(kind)


def _names(substances: set[str]) -> str:
    return " or ".join(sorted(map(lemma, substances)))


@dataclass(frozen=True, slots=True)
class Skill:
    effect: Callable[..., None]
    arguments: tuple[str, ...]
    meaning: str


SKILLS = {
    "OPEN": Skill(_open, ("x",), "open x, which must be switched off"),
    "CLOSE": Skill(_close, ("x",), "close x"),
    "TOGGLE_ON": Skill(_toggle_on, ("x",), "switch x on; it must be closed"),
    "TOGGLE_OFF": Skill(_toggle_off, ("x",), "switch x off"),
    "PLACE_ON_TOP": Skill(_place_on_top, ("x", "y"), "put x on y"),
    "PLACE_INSIDE": Skill(_place_inside, ("x", "y"), "put x in y, which must be open"),
    "WIPE": Skill(_wipe, ("x", "tool"), "clean x with the tool"),
    "SOAK_UNDER": Skill(_soak_under, ("x", "tap"), "wet x under a running tap"),
    "SOAK_INSIDE": Skill(_soak_inside, ("x", "container"), "soak x in what the container holds"),
    "FILL_WITH": Skill(_fill_with, ("x", "tap"), "fill x from a running tap"),
    "POUR_INTO": Skill(_pour_into, ("container", "x"), "pour from the container into x"),
    "SPREAD": Skill(_spread, ("container", "x"), "apply what the container holds to x"),
    "WAIT_FOR_COOKED": Skill(_wait_for_cooked, ("x",), "cook x, which must be on or in live heat"),
    "WAIT": Skill(_wait, ("x",), "let x thaw or cool"),
    "WAIT_FOR_WASHED": Skill(_wait_for_washed, ("machine",), "let a running machine finish"),
    "WAIT_FOR_FROZEN": Skill(_wait_for_frozen, ("x", "fridge"), "let x freeze in the fridge"),
    "CUT": Skill(_cut, ("x", "knife"), "cut x into pieces"),
}


def perform(world: World, action: Action) -> str | None:
    """Carry out an action. Returns why it failed, or None."""
    try:
        _need(action.skill in SKILLS, f"{action.skill} is not a skill")
        skill = SKILLS[action.skill]
        _need(
            len(action.arguments) == len(skill.arguments),
            f"it is written {Action(action.skill, skill.arguments)}",
        )
        for name in action.arguments:
            _check_object(world, name, action.skill)
        skill.effect(world, *action.arguments)
    except _Unmet as unmet:
        return str(unmet)
    return None


def _check_object(world: World, name: str, skill: str) -> None:
    _need(name in world.types, f"there is no {name}")
    _need(name not in world.flags["future"], f"{name} does not exist now")
    if skill == "WAIT" or (skill == "WAIT_FOR_COOKED" and world.is_substance(name)):
        return
    _need(name in world.things(), f"{name} cannot be handled")
    if not skill.startswith("WAIT"):
        for container in world.containers(name):
            _need(not world.is_shut(container), f"{name} is in {container}, which is closed")
