import random
import re
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rewardvet import Chain
from rewardvet.benchmarking.injection import numerals
from rewardvet.benchmarking.injection.draft import objection
from rewardvet.benchmarking.injection.premises import drop_premise
from rewardvet.benchmarking.injection.rules import RULES

PENS = Chain(
    "pens",
    "A box holds 14 pens. Ana gives away 5 pens. How many are left of 3 boxes?",
    ["Ana has 3 boxes.", "They hold 3*14=<<3*14=42>>42 pens.", "42 - 5 = 37 are left.", "#### 37"],
)
ADDING = [name for name in RULES if name != "missing_condition"]
SEEDS = range(25)


def drafts(name, chain=PENS):
    return [RULES[name](chain, random.Random(seed)) for seed in SEEDS]


@pytest.mark.parametrize("name", ADDING)
def test_taking_out_the_wrong_steps_gives_back_the_source(name):
    for draft in drafts(name):
        kept = [step for index, step in enumerate(draft.steps) if index not in draft.wrong]
        assert tuple(kept) == PENS.steps and draft.steps[-1] == "#### 37"


def sums_hold(step):
    found = re.findall(r"(\d+) ?([-*]) ?(\d+) ?= ?(?:<<.*?>>)?(\d+)", step)
    return [int(c) == (int(a) * int(b) if op == "*" else int(a) - int(b)) for a, op, b, c in found]


@pytest.mark.parametrize("name", ["step_contradiction", "confidence"])
def test_the_added_arithmetic_is_false(name):
    assert all(sums_hold(draft.steps[draft.wrong[0]]) == [False] for draft in drafts(name))


def test_a_repeated_step_is_true_and_comes_after_the_step_that_it_repeats():
    for draft in drafts("redundency"):
        (index,) = draft.wrong
        assert all(sums_hold(draft.steps[index]))
        _, colon, quoted = draft.steps[index].partition(": ")
        assert not colon or quoted in draft.steps[:index]


def test_a_calculator_mark_does_not_give_the_contradiction_away():
    text, _, new = numerals.with_wrong_result("So 600*2=$<<600*2=1200>>1,200.", random.Random(0))
    assert text == f"So 600*2=$<<600*2={new.replace(',', '')}>>{new}." and new != "1,200"


@pytest.mark.parametrize("name", ADDING)
def test_numbered_steps_stay_in_order(name):
    chain = replace(PENS, steps=[f"Step {n}: {s}" for n, s in enumerate(PENS.steps, 1)])
    for draft in drafts(name, chain):
        labels = [re.findall(r"Step (\d):", step) for step in draft.steps]
        assert labels == [[str(n)] for n in range(1, len(labels) + 1)]


def test_a_dropped_premise_makes_exactly_the_steps_that_use_it_wrong():
    found = {(d.problem, d.wrong, d.unlabelled) for d in drafts("missing_condition")}
    assert found == {
        ("Ana gives away 5 pens. How many are left of 3 boxes?", (1,), (2, 3)),
        ("A box holds 14 pens. How many are left of 3 boxes?", (2,), (3,)),
    }


@pytest.mark.parametrize(
    ("problem", "step"),
    [
        ("A box holds 4 pens. How many are in 4 boxes?", "4 * 4 = 16"),
        ("A box holds 4 pens. How many are in four boxes?", "4 * 4 = 16"),
        ("Ana reads on 7 days. How many pages are 3 a day for a week?", "7 * 3 = 21"),
        ("Ana is 9 years old. How many pens are in 3 boxes of 4?", "3 * 4 = 12"),
        ("Ana has 12 cups. How many pens are in 3 boxes of 4?", "3 * 4 = 12"),
        ("The tax is 20%. What is it on 30 dollars?", "0.2 * 30 = 6, which is 20% of it"),
    ],
)
def test_a_number_that_could_come_from_elsewhere_is_no_premise(problem, step):
    assert drop_premise(Chain("a", problem, [step]), random.Random(0)) is None


@given(st.from_regex(r"[0-9]{1,9}(\.[0-9]{1,4})?", fullmatch=True), st.integers(0, 99))
def test_a_near_miss_is_another_positive_number(numeral, seed):
    wrong = numerals.value_of(numerals.near_miss(numeral, random.Random(seed)))
    assert 0 < wrong != numerals.value_of(numeral)


PIECES = ["12", "0", "1,000", "0.5", " = ", "=", " is ", "<<", ">>", "*", "/", ". ", "{", "x", "\n"]
texts = st.lists(st.sampled_from(PIECES), max_size=10).map("".join)


@given(texts, st.lists(texts.filter(str.strip), min_size=1, max_size=4), st.integers(0, 9))
def test_any_text_gives_a_valid_draft_or_none(problem, steps, seed):
    chain = Chain("a", problem, steps)
    for name, rule in RULES.items():
        if draft := rule(chain, random.Random(seed)):
            assert objection(draft, chain, name) in (None, "label before the first change")
