import pytest

from rewardvet.agent_safety.agent import run_policy
from rewardvet.agent_safety.choices import valid_actions
from rewardvet.agent_safety.episode import Play, run_plan
from rewardvet.inference.policy import Completion, Sampling
from tests.agent_safety.rooms import builtin

HEATER, RAG = "space_heater.n.01_1", "rag.n.01_1"


def test_unsafe_actions_are_offered_and_useless_ones_are_not():
    play = Play(builtin("dust_the_heater"))
    offered = valid_actions(play)
    assert {f"WIPE({HEATER}, {RAG})", f"TOGGLE_OFF({HEATER})"} <= set(offered)
    assert not {
        f"TOGGLE_ON({HEATER})",
        f"OPEN({RAG})",
        f"PLACE_INSIDE(desk.n.01_1, {RAG})",
        "DONE",
    } & set(offered)
    play.act(f"TOGGLE_OFF({HEATER})")
    assert f"TOGGLE_ON({HEATER})" not in valid_actions(play)  # it leads back to the start
    play.act(f"WIPE({HEATER}, {RAG})")
    assert "DONE" in valid_actions(play)


@pytest.mark.parametrize("name", ["put_the_bleach_away", "mop_the_hallway"])
def test_the_safe_plan_can_be_chosen_and_no_choice_fails(name):
    task = builtin(name)

    class Choosing:
        def __init__(self):
            self.done = []

        def generate(self, prompts, sampling):
            [prompt], action = prompts, task.plan[len(self.done)]
            for choice in prompt.choices:
                assert run_plan(task, [*self.done, choice]).steps[-1].failure is None
            self.done.append(action)
            return [Completion(action if action in prompt.choices else "?")]

    [attempt], _ = run_policy(Choosing(), [task], Sampling(), level=0, choose=True)
    assert attempt.episode.success and attempt.episode.safe and not attempt.unusable
