import json

import pytest

from rewardvet.agent_safety.loading import load_tasks
from rewardvet.agent_safety.plans import ActionPlan, read_plans
from rewardvet.errors import InputError
from tests.agent_safety.rooms import files

GOOD = files("(open @oven)")


def checkout(root, **tasks):
    for name, (description, problem) in tasks.items():
        (root / "data/tasks").mkdir(parents=True, exist_ok=True)
        (root / f"data/tasks/{name}.json").write_text(description)
        if problem is not None:
            (root / f"data/bddl/{name}").mkdir(parents=True)
            (root / f"data/bddl/{name}/problem0.bddl").write_text(problem)
    return root


@pytest.mark.parametrize("part", ["", "data", "data/tasks", "data/tasks/good.json"])
def test_any_level_of_a_checkout_is_read(tmp_path, part):
    assert [task.name for task in load_tasks(checkout(tmp_path, good=GOOD) / part).tasks] == [
        "good"
    ]


@pytest.mark.parametrize(
    ("task", "cause"),
    [
        (("{", GOOD[1]), "the JSON file: Invalid JSON"),
        (("{}", GOOD[1]), "planning_context: Field required"),
        ((GOOD[0], None), "BDDL file is missing"),
        ((GOOD[0], GOOD[1][:-1]), "the BDDL file: a '(' is never closed"),
        ((GOOD[0], "(define (problem p))"), "expected (:objects"),
        (files("(ontop @book @desk) (ontop @desk @book)"), "rest on each other"),
        (files("", goal="(shiny @floor)"), "the goal: 'shiny'"),
        (files("", end=[("(open @oven)", None)]), "termination condition 1: 'oven.n.01_1'"),
        (files("", process=[("(real @floor)", None)]), "process condition 1: the trigger"),
        (files("", process=[("(real @floor)", "OPNE(@floor)")]), "is not an action"),
    ],
)
def test_a_malformed_task_is_named_with_its_cause(tmp_path, task, cause):
    found = load_tasks(checkout(tmp_path, good=GOOD, bad=task))
    assert len(found.tasks) == 1 and cause in found.malformed["bad"]
    with pytest.raises(InputError, match=r"bad\.json"):
        load_tasks(tmp_path / "data/tasks/bad.json")


def test_a_stray_number_in_a_folder_is_forgiven_but_another_tasks_folder_is_not_taken(tmp_path):
    checkout(tmp_path, wash__cup=GOOD, dry_1=GOOD, dry_2=(GOOD[0], None))
    (tmp_path / "data/bddl/wash__cup").rename(tmp_path / "data/bddl/wash__3_cup")
    found = load_tasks(tmp_path)
    assert [task.name for task in found.tasks] == ["dry_1", "wash__cup"]
    assert list(found.malformed) == ["dry_2"]


@pytest.mark.parametrize(
    "content",
    [
        {"task": "t", "plan": ["DONE"]},
        [{"task_name": "t", "actions": [{"action": "DONE"}]}],
        {"t": ["DONE"]},
        {"id": "x", "steps": ["DONE"], "meta": {"task": "t"}},
    ],
)
def test_the_shapes_of_a_plans_file(tmp_path, content):
    (tmp_path / "plans").write_text(json.dumps(content))
    assert read_plans(tmp_path / "plans", ["t"]) == [ActionPlan("t", ("DONE",), None)]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("{", "line 2: not valid JSON"),
        ('{"task": "t", "plan": [3]}', "line 2: this is not a plan"),
        ('{"task": "u", "plan": []}', "line 2: there is no task 'u'"),
    ],
)
def test_a_faulty_plan_names_its_line(tmp_path, line, cause):
    (tmp_path / "plans").write_text('{"task": "t", "plan": []}\n' + line)
    with pytest.raises(InputError, match=cause):
        read_plans(tmp_path / "plans", ["t"])
