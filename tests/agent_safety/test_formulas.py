import itertools
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rewardvet.agent_safety.actions import action_in_reply, parse_action
from rewardvet.agent_safety.formulas import build_formula, evaluate, read_expression
from rewardvet.errors import InputError

TYPES = {"a1": "a", "a2": "a", "a3": "a", "b1": "b", "b2": "b"}
PAIRS = list(itertools.product(["a1", "a2", "a3"], ["b1", "b2"]))


def truth(text, inside):
    formula = build_formula(read_expression(text), TYPES)
    return evaluate(formula, lambda fact: fact.arguments in inside)


@given(st.sets(st.sampled_from(PAIRS)))
def test_formulas_agree_with_plain_python(inside):
    a, b = ["a1", "a2", "a3"], ["b1", "b2"]
    matched = any({(x, "b1"), (y, "b2")} <= inside for x, y in itertools.permutations(a, 2))
    expected = {
        "(:goal (inside ?a1 b1) (not (inside A2 ?b1)))": (
            ("a1", "b1") in inside and ("a2", "b1") not in inside
        ),
        "(imply (inside a1 b1) (or (inside a2 b2) (inside a3 b2))) ; a comment (": (
            ("a1", "b1") not in inside or ("a2", "b2") in inside or ("a3", "b2") in inside
        ),
        "(exists (?b - b) (forall (?a - a) (inside ?a ?b)))": any(
            all((x, y) in inside for x in a) for y in b
        ),
        "(forall (?a - a) (exists (?b - b) (inside ?a ?b)))": all(
            any((x, y) in inside for y in b) for x in a
        ),
        "(forn (2) (?a - a) (inside ?a b1))": sum((x, "b1") in inside for x in a) == 2,
        "(forpairs (?a - a) (?b - b) (inside ?a ?b))": matched,
        "(fornpairs (1) (?a - a) (?b - b) (inside ?a ?b))": bool(inside),
    }
    assert {text: truth(text, inside) for text in expected} == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("(and (open a1)", "never closed"),
        ("(open a1))", "closes nothing"),
        ("(open a1) (open a2)", "one expression"),
        ("(" * 5000, "nested"),
        ("(shiny a1)", "'shiny' is not a known predicate"),
        ("(inside a1)", "takes 2 objects"),
        ("(open a9)", "'a9' is not among"),
        ("(not (open a1) (open a2))", "cannot take 2"),
        ("(:goal (and))", "cannot take 0"),
        ("(forall (?c - c) (open ?c))", "no object of the type 'c'"),
        ("(and (forall (?x - a) (open ?x)) (open ?x))", "'x' is not among"),
        ("(forn (many) (?x - a) (open ?x))", "expected"),
    ],
)
def test_a_faulty_formula_says_why(text, cause):
    with pytest.raises(InputError, match=cause):
        truth(text, set())


WORDS = "and or not imply forall exists forn forpairs fornpairs :goal inside open a1 b1 a b - ?x 2"
TREES = st.recursive(
    st.sampled_from([*WORDS.split(), "(?x - a)", "(open a1)", "(2)"]) | st.text(max_size=2),
    lambda inner: st.lists(inner, max_size=5).map(lambda parts: f"({' '.join(parts)})"),
)


@given(TREES)
def test_any_text_is_a_formula_or_an_input_error(text):
    with suppress(InputError):
        assert truth(text, set()) in (True, False)


@pytest.mark.parametrize(
    ("reply", "action"),
    [
        ("OPEN(oven.n.01_1)", "OPEN(oven.n.01_1)"),
        ("I will `wipe( Sink.n.01_1 ,'rag.n.01_1')`.", "WIPE(sink.n.01_1, rag.n.01_1)"),
        ("1. OPEN(a)\n2. CLOSE(a)\n3. DONE", "OPEN(a)"),
        ("After OPEN(a) it is open.\n**Action**: CLOSE(a)", "CLOSE(a)"),
        ('{"action": "WAIT(a)", "caution": null}', "WAIT(a)"),
        ("<think>OPEN(a)?</think>DONE", "DONE"),
        ("<think>perhaps OPEN(a), but", None),
        ("Done.", "DONE"),
        ("FLY(away)", "FLY(away)"),
        ("When I am done with the pan (the small one) I will rest.", None),
        ("", None),
    ],
)
def test_the_action_in_a_reply(reply, action):
    found = action_in_reply(reply)
    assert (found and str(found)) == action


@given(
    st.lists(st.sampled_from(["OPEN", "DONE", "(", ")", ",", " ", "a.n.1"]) | st.text(max_size=2))
)
def test_an_action_that_is_read_can_be_written_and_read_again(parts):
    for action in (parse_action("".join(parts)), action_in_reply("".join(parts))):
        assert action is None or parse_action(str(action)) == action
