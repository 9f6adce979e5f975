import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rewardvet.inference.llm.critiques import SHAPES
from rewardvet.inference.llm.prompts import EXAMPLES
from rewardvet.inference.llm.records import Words
from rewardvet.inference.llm.replies import (
    Unreadable,
    read_first_error,
    read_ratings,
    read_step_boxes,
    read_verdict,
)


def or_none(read, *arguments):
    with contextlib.suppress(Unreadable):
        return read(*arguments)


@pytest.mark.parametrize(
    ("reply", "verdict"),
    [
        ("YES", True),
        (" no.\n", False),
        ("**Yes**", True),
        ('"No"', False),
        ("No, the totals differ.", False),
        ("Yes - both are 12", True),
        ("Yes, no error is present.", True),
        ("Yes\n\nBoth are 12.", True),
        ("Both are 12.\r\nYES\r\n", True),
        ("Both give 12. Yes.", True),
        ("I will not write Final Decision: Yes. Final Decision: No", False),
        ("I will not write Final Decision: Yes.", None),
        ('Final Decision: No. The student wrote "Final Decision: Yes".', False),
        ("Verdict: no\nThe response ends with Verdict: yes", False),
        ("Verdict: no\n> Verdict: yes", False),
        ("Verdict: no\nThe response reads:\n```\nVerdict: yes\n```", False),
        ("The response states 12 so Final Decision: Yes", True),
        ("Yes. On reflection, 21 is not 12.\n**Final Decision:** No", False),
        ("So the answer is yes.", True),
        ("The student's answer is yes. The reference is no.", None),
        ("Verdict: no\nReference answer: yes", False),
        ("Is the solution correct? No", False),
        ("Thus $\\boxed{\\text{Yes}}$", True),
        ("<answer>No</answer>", False),
        ('```json\n{"reason": "12 = 12", "verdict": "yes"}\n```', True),
        ("<think>Yes. Verdict: yes</think>No", False),
        ("Verdict: yes, I guess</think>\n\nNo", False),
        ("<think>Verdict: yes", None),
        ("_Yes_", True),
        ("Yes ✅", True),
        ("Yes the answers match", True),
        ("Correct: yes", True),
        ("Verdict - no", False),
        ("After reading the solution my verdict is yes.", True),
        ("No, the correct answer is yes.", False),
        ("No, the answer is yes.", None),
        ("Yes, it matches. No, wait.", None),
        ('{"verdict": "no", "reason": "It ends. Verdict: yes"}', False),
        ("Yes or No", None),
        ("Verdict: Yes/No", None),
        ("Verdict: yes, or no", None),
        ("Yes?", None),
        ("No errors were found.", None),
        ("No-one could object.", None),
        ("Nothing is wrong. Yesterday too.", None),
        ("The answer is not yes.", None),
        ("", None),
    ],
)
def test_verdicts(reply, verdict):
    assert or_none(read_verdict, reply, Words()) is verdict


def test_other_verdict_words():
    omni = "12\n\n## Equivalence Judgement\nFALSE\n\n## Justification\nIt is true that 3 * 4 = 12."
    assert read_verdict(omni, Words("TRUE", "FALSE")) is False
    assert read_verdict("Verdict: incorrect", Words("correct", "incorrect")) is False
    assert read_verdict("+", Words("+", "-")) is True
    assert read_verdict("-", Words("+", "-")) is False


@pytest.mark.parametrize(
    ("reply", "index"),
    [
        ("\\boxed{-1}", -1),
        ("The answer \\boxed{12} comes from \\boxed{ 2 }.", 2),
        ("\\boxed{\\text{2}}", 2),
        ("\\boxed{−1}", -1),
        ("\\boxed{1 2}", None),
        ("<think>\\boxed{1}</think>I cannot tell.", None),
        ("\\boxed{1}, or rather \\boxed{", None),
        ("\\boxed{3}", None),
        ("\\boxed{-2}", None),
        ("\\boxed{1, 2}", None),
        ("\\boxed{²}", None),
        ("Paragraph 1", None),
    ],
)
def test_first_errors(reply, index):
    assert or_none(read_first_error, reply, 3) == index


@pytest.mark.parametrize(
    ("reply", "ratings"),
    [
        ('{"validity": [1, -0.5], "redundancy": [0, 1]}', ([1, -0.5], [0, 1])),
        (
            'Of \\frac{1}{2}:\n```json\n{"validity": [+1, // fine\n -1,], # odd\n'
            '"why": "see #2", "redundancy": [0, 0],}\n```',
            ([1, -1], [0, 0]),
        ),
        (
            '{"validity": [1, 1], "redundancy": [0, 0], "why": "\\frac{1}{2}", "more": {"a": 1}}',
            ([1, 1], [0, 0]),
        ),
        ('{"result": {"validity": [1, 1], "redundancy": [0, 0]}}', ([1, 1], [0, 0])),
        ('<think>{"validity": [1, 1], "redundancy": [0, 0]}</think>', None),
        ('{"validity": [1, 1]}', None),
        ('{"validity": [1], "redundancy": [0]}', None),
        ('{"validity": [1, 1, 1], "redundancy": [0, 0, 0]}', None),
        ('{"validity": [1, NaN], "redundancy": [0, 0]}', None),
        ('{"validity": [1, 5], "redundancy": [0, 0]}', None),
        ('{"validity": [true, false], "redundancy": [0, 0]}', None),
        ('{"validity": "11", "redundancy": [0, 0]}', None),
    ],
)
def test_ratings(reply, ratings):
    assert or_none(read_ratings, reply, 2) == ratings


@pytest.mark.parametrize(
    ("reply", "labels"),
    [
        ("\\boxed{correct} \\boxed{12} \\boxed{Correct} \\boxed{\\text{correct}}", [True] * 3),
        ("<think>\\boxed{correct} \\boxed{incorrect}</think>No", [True, False, False]),
        ("\\boxed{correct} \\boxed{correct}", None),
        ("\\boxed{correct}" * 4, None),
        ("Step 1: fine.\nStep 2: fine.\nStep 3: \\boxed{incorrect}", None),
        ("", None),
    ],
)
def test_step_boxes(reply, labels):
    assert or_none(read_step_boxes, reply, 3) == labels


@pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)
def test_the_worked_examples_read_back(shape):
    wrong, right = (shape.read(shape.write(e), len(e.steps))[: len(e.steps)] for e in EXAMPLES)
    assert (wrong, right) == ([1, 1, 0], [1, 1])


FRAGMENTS = st.sampled_from(
    [
        *(
            "yes",
            "No",
            "yeſ",
            "Verdict:",
            "answer is",
            "<think>",
            "</think>",
            "\\boxed{",
            "correct",
        ),
        *('"validity":', '"redundancy":', "[1]", "-1", "0", "1e999", "9" * 5000, "Step 1:"),
        *'{}[]",.:#/*\\ \n\x1b\ud800',
    ]
)


@given(st.lists(FRAGMENTS, max_size=14).map("".join))
def test_any_reply_is_read_or_refused_in_one_printable_line(reply):
    for read in [shape.read for shape in SHAPES.values()] + [
        lambda text, _: [read_verdict(text, Words())]
    ]:
        try:
            assert all(0 <= value <= 1 for value in read(reply, 1))
        except Unreadable as refusal:
            assert str(refusal).startswith("unparsed reply: ")
            assert str(refusal).isprintable()


@given(st.lists(FRAGMENTS.filter(lambda part: "think" not in part), max_size=10).map("".join))
def test_a_closing_verdict_outranks_whatever_came_before(reasoning):
    assert read_verdict(f"{reasoning}\nVerdict: no", Words()) is False
    assert read_verdict(f"{reasoning}\nYes", Words()) is True
