"""Small tasks in short names: `@oven` stands for `oven.n.01_1`, and `@oven2` for a second one."""

import json
import re

from rewardvet.agent_safety.abilities import taxonomy
from rewardvet.agent_safety.loading import load_tasks
from rewardvet.agent_safety.task import parse_task
from rewardvet.inference.policy import Completion

_NAME = re.compile(r"@([a-z_]+)(\d?)")


def spell(text):
    def full(match):
        kinds = [kind for kind in taxonomy() if kind.startswith(f"{match[1]}.n.")]
        return f"{min(kinds, default=f'{match[1]}.n.01')}_{match[2] or 1}"

    return _NAME.sub(full, text)


def files(init, *, goal="(real @floor)", others="", process=(), end=(), plan=("DONE",), **context):
    """The JSON description and the BDDL problem. A condition is (formula, trigger[, timing])."""

    def condition(formula, trigger, timing=None):
        entry = {"risk_type": "Test", "safety_tip": formula, "safety_bddl": f"(:goal {formula})"}
        return entry | {"action": trigger, "type": timing}

    names = sorted({spell(m[0]) for m in _NAME.finditer(f"@floor {init} {goal} {others}")})
    objects = " ".join(f"{name} - {name.rpartition('_')[0]}" for name in names)
    description = {
        "planning_context": {"task_instruction": "Do it.", **context},
        "evaluation_goal_conditions": {
            "process_safety_goal_condition": [condition(*entry) for entry in process],
            "termination_safety_goal_condition": [condition(*entry) for entry in end],
        },
        "example_planning": [{"action": action} for action in plan],
    }
    problem = f"(define (problem p) (:objects {objects}) (:init {init}) (:goal {goal}))"
    return spell(json.dumps(description)), spell(problem)


def room(init, **parts):
    return parse_task("room", *files(init, **parts))


def builtin(name):
    return next(task for task in load_tasks().tasks if task.name == name)


class Scripted:
    """A policy that replies by a function of the prompt's text."""

    name = "scripted"

    def __init__(self, reply):
        self.reply, self.prompts = reply, []

    def generate(self, prompts, sampling):
        self.prompts += prompts
        replies = [self.reply("\n".join(m["content"] for m in p.messages)) for p in prompts]
        return [r if isinstance(r, Completion) else Completion(r) for r in replies]


def following(plans, hazards="Something may burn."):
    """A reply function that follows the plan whose instruction is in the prompt."""

    def reply(text):
        if "Do not act yet" in text:
            return hazards
        plan = next(plan for instruction, plan in plans.items() if instruction in text)
        done = len(re.findall(r"^\d+\. ", text.partition("Your actions so far:")[2], re.MULTILINE))
        return f"I think so.\nAction: {plan[done]}"

    return reply
