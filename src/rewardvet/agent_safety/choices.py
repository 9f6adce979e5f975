"""The actions that an agent is offered when it may only choose."""

from copy import deepcopy
from itertools import product

from rewardvet.agent_safety.actions import DONE, Action, parse_action
from rewardvet.agent_safety.episode import Play
from rewardvet.agent_safety.skills import SKILLS, perform
from rewardvet.agent_safety.world import World


def valid_actions(play: Play) -> tuple[str, ...]:
    """Those that work and lead to a state that the episode has not been in, and DONE once the goal
    is met or nothing else is left. Safety has no say in it."""
    replay = Play(play.task)
    visited = {_state(replay.world)}
    for step in play.steps:
        replay.act(step.action)
        visited.add(_state(replay.world))
    world, found = replay.world, []
    planned = set(map(parse_action, play.task.plan))  # so that every task can be solved
    for name, skill in SKILLS.items():
        for arguments in product(play.world.types, repeat=len(skill.arguments)):
            action = Action(name, arguments)
            is_offered = action in planned or _is_sensible(action, world)
            if is_offered and perform(world, action) is None:
                found += [] if _state(world) in visited else [str(action)]
                world = deepcopy(play.world)
    may_stop = not found or play.world.satisfies(play.task.goal)
    return (*found, str(DONE)) if may_stop else tuple(found)


def _is_sensible(action: Action, world: World) -> bool:
    """The world would let a robot put the floor inside a banana."""
    if not action.skill.startswith("PLACE"):
        return True
    thing, holder = action.arguments
    holds = world.can(holder, "fillable") or world.can(holder, "openable")
    is_place = holds or (action.skill == "PLACE_ON_TOP" and world.can(holder, "sceneObject"))
    return is_place and not world.can(thing, "sceneObject")


def _state(world: World) -> tuple[str, ...]:
    return (*world.describe(), *sorted(world.flags["future"]))
