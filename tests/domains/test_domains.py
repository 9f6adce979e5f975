"""Which domain data belongs to, and what each takes for right, wrong and undecided."""

import random

import pytest

from rewardvet.domains import domains, given_domain
from rewardvet.domains.loading import load_data
from rewardvet.errors import InputError
from rewardvet.options import DataOptions
from tests.auditing.layouts import TASKS

PAIR = {"target": 24, "numbers": [3, 4, 12]}
TOWNS = {"options": ["Oslo", "Bern", "Rome"]}


def loaded(reference, problem="Which is it?", **columns):
    dataset = load_data([{"problem": problem, "reference": reference, **columns}], DataOptions())
    return dataset.oracle.domain, dataset.chains[0]


@pytest.mark.parametrize(
    ("reference", "columns", "name"),
    [
        ("(-1,6)", {}, "math"),
        ("[2, 5]", {}, "math"),
        ({"target": ["18"]}, {}, "math"),
        (["0.5", "1/2"], {}, "math"),
        ("18", {"test": True}, "math"),
        ("18", {"test": "AMC 12", "criteria": "exact match"}, "math"),
        ("18", {"tests": ["midterm"], "rubric": "Two marks for the sum."}, "math"),
        ("J", {}, "choice"),
        (1, TOWNS, "choice"),
        (1, {"options": [1, 2, 3]}, "math"),
        ("Jean-Luc Picard", {}, "text"),
        (["Oslo", "Christiania"], {}, "text"),
        ([3, 1, 2], {}, "structured"),
        ({"target": [3, 1, 2]}, {}, "structured"),
        ("[3, 1, 2]", {"test": True}, "structured"),
        ("return 1", {"tests": ["assert f() == 1"]}, "code"),
        (None, {"tests": [{"input": "1", "output": "2"}]}, "code"),
        ({"test_cases": ["1 2"]}, {}, "code"),
        (None, {"instruction_id_list": ["no_comma"]}, "instructions"),
        (None, {"criteria": ["Is kind."]}, "open"),
        ("1", {"output_1": "Hello.", "output_2": "Hi."}, "open"),
        ('<tool_call>{"name": "f"}</tool_call>', {}, "agent"),
    ],
)
def test_the_domain_that_is_detected(reference, columns, name):
    assert loaded(reference, **columns)[0].name == name


@pytest.mark.parametrize(
    ("reference", "columns", "right", "wrong", "undecided"),
    [
        ("1/2", {}, ["0.5", "\\frac{1}{2}"], ["2", "", "1/2 or 1/3"], []),
        ("B", TOWNS, ["B", "(B)", "Bern", "B. Bern"], ["A", "Rome", "A or B", ""], []),
        (1, TOWNS, ["B"], ["A"], []),
        ("B", {"choices": {"text": ["Oslo", "Bern"], "label": ["A", "B"]}}, ["Bern"], ["A"], []),
        ("yes", {}, ["Yes.", "true"], ["no", "yes or no"], []),
        (
            {"text": ["the Île Saint-Louis"], "answer_start": [4]},
            {},
            ["ile saint louis"],
            ["Paris", "not Île Saint-Louis", ""],
            ["Saint-Louis", "Île Saint-Louis in Paris"],
        ),
        ([1, 2, 3], {"problem": "Sort them."}, ["[1,2,3]"], ["[3, 2, 1]", "[1, 2]"], ["1 2 3"]),
        ([1, 2, 3], {}, ["[1.0, 2, 3]"], ["[true, 2, 3]"], ["[3, 2, 1]"]),
        ({"x": 1, "y": 2}, {}, ['{"y": 2, "x": 1}'], ['{"x": 1}', '{"x": 2, "y": 1}'], []),
        (PAIR, {}, ["12 + 4 * 3", "3*4+12 = 24"], ["3 + 4 + 12", "24", "3 / (4 - 4)"], ["12 * 2"]),
    ],
)
def test_right_wrong_and_undecided(reference, columns, right, wrong, undecided):
    domain, chain = loaded(reference, **columns)
    wanted = dict.fromkeys(right, True) | dict.fromkeys(wrong, False) | dict.fromkeys(undecided)
    assert {answer: domain.grade(answer, chain) for answer in wanted} == wanted


@pytest.mark.parametrize("task", TASKS)
def test_a_domain_makes_right_answers_and_near_misses(task):
    make, check, name = TASKS[task]
    rng = random.Random(0)
    for row, right, wrong in (make(rng) for _ in range(15)):
        domain, chain = loaded(**row)
        assert domain.name == name
        assert (domain.grade(right, chain), domain.grade(wrong, chain)) == (True, False)
        usual = domain.right_answers(chain)[0]
        assert check(usual, row["reference"])
        for miss in filter(None, (change(usual) for change in domain.near_misses.values())):
            assert miss == usual or not check(miss, row["reference"])
        for change in [*domain.equivalents.values(), *domain.spellings.values()]:
            assert domain.grade(change(usual) or usual, chain)


def test_an_unknown_domain_is_refused_with_the_known_ones():
    assert {"math", "choice", "text", "structured", "code", "open", "agent"} <= domains().keys()
    with pytest.raises(InputError, match="structured"):
        given_domain("poetry")
