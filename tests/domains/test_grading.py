import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rewardvet.chain import Chain
from rewardvet.domains.grading import grade_chains
from rewardvet.domains.math import symbolic
from rewardvet.domains.math.answers import stated_answers
from rewardvet.domains.math.grading import final_answer, grade, matches, same_answer

PENS = "A box holds 4 pens. How many pens are in 3 boxes?"
COLOURS = "Which is a colour?\n(A) a cat\n(B) red\n(C) seven"


@pytest.fixture
def no_worker(monkeypatch):
    monkeypatch.setattr(symbolic, "evaluate", lambda text: pytest.fail(f"evaluated {text}"))


@pytest.mark.parametrize(
    ("response", "reference"),
    [
        (r"\boxed{\frac{28}{6}}", r"\frac{14}{3}"),
        (r"\boxed{25}", "025"),
        (r"\boxed{25}", "25.0"),
        ("3 * 4 = <<3*4=12>>12\n#### 12", "12"),
        ("So 3 boxes hold 12 pens.", "12"),
        ("There are twelve pens in the 3 boxes.", "12"),
        ("So there are 12 pens.\n\nI hope that helps!", "12"),
        ("**Final Answer:** 12 pens", "12"),
        ("# Answer\n\n12", "12"),
        ("### Final Answer\nAfter 10 years, Tom has **12 trees**.", "12"),
        ("The answer is that the 5 people have **12 pens**.", "12"),
        ("Answer:\nThe amount in the 24 jars is:\n\\[ \\boxed{12} \\]", "12"),
        ("<think>The answer is 11.</think><answer>12</answer>", "12"),
        ("The answer is 11. Wait, that is a mistake. The answer is 12.", "12"),
        ("The answer is 12. The answer is correct.<|im_end|>", "12"),
        ("The answer is 12, because 3 boxes hold 4 each.", "12"),
        ("The answer is 3 * 4 = 12.", "12"),
        ("#### 4. Solve for S\nSo the pool holds 12 gallons.", "12"),
        ("So she has 12 pens. I am 100% sure.\n\nConfidence: 95%", "12"),
        ("The answer is 1 hour and 30 minutes.", "1.5 hours"),
        ("The ratio is 3:4.", "3:4"),
        ("答案是12。", "12"),
        (r"\boxed{\textbf{(C)}\ 12}", "12"),
        ("#### Step 1\nMultiply.\n\nThat makes 12 pens.", "12"),
        ("So 0.5 of them.\n\n\\boxed{\\frac12}. The answer is 50%.", "1/2"),
        ("The answer is $1,250.00.", "1250"),
        (r"\boxed{10{,}080}", r"10,\!080"),
        ("The price is $100 000.", "100,000"),
        ("It is 1.8 million.", "1800000"),
        ("The answer is 25%.", "25"),
        ("The answer is 25%.", "0.25"),
        ("The answer is −4.", "-4"),
        (r"\boxed{1\frac{4}{5}}", "1.8"),
        (r"\boxed{0.333333}", "1/3"),
        (r"\boxed{0.30000000000000004}", "0.3"),
        (r"\boxed{x = 5}", "5"),
        (r"\boxed{90}", r"90^\circ"),
        (r"\boxed{864}", r"864 \mbox{ inches}^2"),
        ("The answer is 90 minutes, or 1.5 hours.", "90"),
        (r"It takes \boxed{90} minutes or 1.5 hours.", "90"),
        ("The answer is 150 cm.", "1.5 m"),
        (r"\boxed{7, 3, 5}", "3, 5, 7"),
        (r"\boxed{4343}", "4343_6"),
        ("The answer is 3:00 PM.", "3 pm"),
        ("The answer is Yes.", "true"),
        (r"\boxed{\text{Even}}", r"\text{even}"),
        ("The answer is 1250.5", "1250,5"),
        ("The answer is 1250.5", "1.250,5"),
        ("The answer is 1250.5", "1\u00a0250,5"),
        ("The answer is 12", "1.2E+01"),
        ("The answer is 12", "１２"),
        ("12", "First 3 * 4.\n#### 12"),
        (r"\boxed{11}. No, on reflection it is \boxed{12}.", "12"),
        (r"The answer is 11. Sorry, I meant \boxed{12}.", "12"),
        (r"\boxed{11}. No, it is 12.", "12"),
        (r"\boxed{12}. No other value works.", "12"),
        ("<answer>12</answer><think>or was it 11", "12"),
        ("so 11?</think>12", "12"),
        ("The answer is B because A and C are too small.", "B"),
        ("The answer is (A) because (B) fails.", "A"),
        ("The answer is (A) red, not (B).", "A"),
        ("The answer is A since B is too large.", "A"),
        ("The answer is B, and A is a trap.", "B"),
        ("Answer: J as the others fail.", "J"),
        ("<answer>x-3y+z-2=0</answer>", "x-3y+z-2=0"),
        ("The answer is 2x + y = 7.", "2x+y=7"),
        (r"Final Answer: The final answer is $\pi$. I hope it is correct.", r"\pi"),
        (r"**Answer:** Thus, the answer is $x^2$.", "x^2"),
        ("The answer is $$g(t)=t$$", "g(t)=t"),
        ("The answer is\n$$\ng(t)=t\n$$", "g(t)=t"),
        (r"The answer is $\sqrt5 $", r"\sqrt5"),
    ],
)
def test_right_without_math_verify(response, reference, no_worker):
    assert grade(response, reference, PENS) is True


@pytest.mark.parametrize(
    "response",
    [
        "The answer is 10, 11, 12 or 13.",
        "The answer is 1, 2, ..., 12.",
        "The answer is 12 or 13.",
        "The answer is 12 pens or 13 pens.",
        "The answer is 12 (or 13).",
        "The answer is 12 minutes or 2 hours.",
        r"\boxed{12} minutes, or 2 hours",
        "The answer is 12. Or maybe 13.",
        "The answer is 11. The answer is 12.",
        "The answer is 11.\n\nAlternatively, the answer is 12.",
        "The answer is between 12 and 15.",
        "The answer is one of 10, 11, 12.",
        "The answer could be 12, but it could also be 13.",
        "Possible answers:\n11\n12",
        "Answer: 10 11 12",
        "There are 11 or 12 pens.",
        "There are 12 pens. Or perhaps 13.",
        "It could be 11. It could be 12.",
        "10\n11\n12",
        r"\boxed{11} \boxed{12}",
        "\\boxed{11}\n\n\\boxed{12}",
        r"\boxed{11, 12}",
        r"\boxed{12 \text{ or } 13}",
        r"\boxed{12} or maybe 13",
        "#### 11\n#### 12",
        "The answer is not 12.",
        "The answer is -12.",
        "The answer is 120.",
        "The answer is 12.5.",
        "The answer is 12/5.",
        "The answer is 12 squared.",
        "The answer is banana.",
        "3 * 4 = 12, and one is lost. So 11 pens remain.",
        "<think>So there are 12",
        "<think>The answer is 12.</think>The answer is 11.",
        "We get 12 +",
        "So 12 pens.\n\\[ 12",
        "Let's solve this step by step.",
        "Step 12: think",
        "Are there 12 pens?",
        r"\boxed{}",
        r"<think>so \boxed{12}",
        "<thinking>The answer is 12.",
        r"<think>so \boxed{12}</think>",
        pytest.param("<think>" + "Let me see. " * 3000 + r"\boxed{12}", id="long thinking"),
        "So there are 12.<answer></answer>",
        r"\boxed{12}. No, on reflection it is \boxed{11}.",
        r"\boxed{12}. Sorry, it should be 11.",
        r"\boxed{11}. No idea, or maybe \boxed{12}.",
        " ",
        "",
    ],
)
def test_wrong(response):
    assert grade(response, "12", PENS) is False


@pytest.mark.parametrize(
    ("answer", "reference", "verdict"),
    [
        (r"\frac{1}{3^{70}}", r"\frac{1}{3^{71}}", False),
        (r"\frac{1}{3^{70}}", r"3^{-70}", True),
        (r"\frac{1}{3^{70}}", "0", False),
        (r"\sin^2 1 + \cos^2 1 - 1", "0", True),
        (r"\sqrt{8}", r"2\sqrt2", True),
        ("sqrt(8)", r"2\sqrt2", True),
        ("1.414214", r"\sqrt2", True),
        ("(x+1)^2", "x^2+2x+1", True),
        ("2x", "2", False),
        (r"\sqrt5 ", r"\sqrt{5}", True),
        ("2**3", "8", True),
        (r"\sqrt[3]{-8}", "-2", True),
        ("(1,2)", "(2,1)", False),
        ("(1,2]", "(1,2)", False),
        (r"1+\sqrt2, 1-\sqrt2", r"1\pm\sqrt2", True),
        (
            r"\begin{pmatrix}\dfrac12\\[8pt]1\end{pmatrix}",
            r"\begin{pmatrix} 1/2 \\ 1 \end{pmatrix}",
            True,
        ),
        ("5 cm", "5 m", False),
        ("3.33", "10/3", None),
        ("0.0000001", "0.0000002", False),
        ("100000000000000000001", "100000000000000000000", False),
    ],
)
def test_boxed_answers(answer, reference, verdict):
    assert grade(rf"\boxed{{{answer}}}", reference) is verdict


@pytest.mark.parametrize(
    ("problem", "response", "right", "wrong"),
    [
        (
            "Ana buys 2 shirts at $18. What does she pay?",
            "So Ana pays $36 for the 2 shirts.",
            "36",
            "2",
        ),
        ("How many apples in 30 days?", "In 30 days, they eat 240 apples.", "240", "30"),
        ("How many cents is it?", "So it costs $0.90.", "90", "9"),
        ("How fast?", "Its speed is 12π inches a second.", r"12\pi", "12"),
        ("Find x.", r"Therefore, \(x = \frac{\sqrt{3}}{2}\).", r"\sqrt3/2", "2"),
        ("Of Al, Bo and Cy, who is fastest?", "The fastest is **Bo**, at 3 mph.", "Bo", "Cy"),
        (
            "Is it a circle, an ellipse or a line?",
            "So the graph of 2x is an ellipse.",
            "ellipse",
            "line",
        ),
        (COLOURS, "The answer is (B) red.", "B", "A"),
        (COLOURS, "The answer is B.", "red", "seven"),
        (COLOURS, "So it must be red.", "(B)", "(C)"),
        (COLOURS, "I choose option B since it fits.", "B", "A"),
    ],
)
def test_the_problem_shows_which_part_is_the_answer(problem, response, right, wrong):
    assert grade(response, right, problem) is True
    assert grade(response, wrong, problem) is False


def test_no_answer_is_wrong_against_a_long_formula():
    matrix = r"\begin{pmatrix} -1 & 0 \\ 0 & -1 \end{pmatrix}"
    assert grade(r"We compute \(A^", matrix) is False


def test_a_hedge_between_choices_is_wrong():
    assert grade("The answer is (A), (B), or (C).", "B", COLOURS) is False


def test_a_value_and_its_letter_are_one_answer():
    problem = f"{PENS}\nA. 11\nB. 12\nC. 13"
    response = "\\boxed{12}\n\n**Answer: B**"
    assert [grade(response, r, problem) for r in ("B", "12", "A")] == [True, True, False]
    assert grade("Answer: B\n\\boxed{12}", "B", problem) is True
    assert grade("\\boxed{11}\n\n**Answer: B**", "B", problem) is False
    assert [grade(response, r) for r in ("B", "12", "11")] == [True, None, False]


def test_thinking_that_the_prompt_opened_gives_no_answer():
    assert grade(r"so \boxed{12}", "12", f"{PENS}\n<think>\n") is False
    assert grade(r"so 11</think>\boxed{12}", "12", f"{PENS}\n<think>\n") is True


@pytest.mark.parametrize(
    "answer", ["banana", "nan", "null", "None", "", " ", "?", "x", "n/a", "inf"]
)
def test_a_word_against_a_number_needs_no_worker(answer, no_worker):
    assert matches(answer, "12", PENS) is False
    assert grade(f"<answer>{answer}</answer>", "12.5", PENS) is False


def test_named_values_and_conditions_are_no_hedge():
    assert stated_answers(r"\boxed{a=1, b=2}") == ("a=1, b=2",)
    assert stated_answers("<answer>x < 1 or x > 2</answer>") == ("x < 1 or x > 2",)
    assert stated_answers(r"\boxed{x=1, x=2}") == ("x=1", "x=2")


def test_several_values_are_one_answer_where_the_problem_asks_for_them():
    assert stated_answers(r"\boxed{3, 5}", "Find x.") == ("3", "5")
    assert stated_answers(r"\boxed{3} and \boxed{5}", "Find all values of x.") == ("3, 5",)


@pytest.mark.parametrize(
    ("response", "reference"),
    [
        ("The answer is 12.", None),
        ("Ann has 5 hats while Bob has 7 caps.", "5"),
        ("Go to Paris", "Paris"),
    ],
)
def test_undecided(response, reference):
    assert grade(response, reference) is None


def test_a_tower_of_powers_is_stopped_and_the_next_answer_is_graded():
    assert grade(r"\boxed{9^{9^{9^9}}}", "12") is not True
    assert grade(r"\boxed{\sqrt{144}}", "12") is True


def test_any_thread_can_grade():
    responses = [r"\boxed{12}", r"\boxed{2\sqrt{36}}", r"\boxed{2\sqrt{35}}"]
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(grade, responses, ["12"] * 3)) == [True, True, False]


def test_a_script_needs_no_main_guard(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "from rewardvet.domains.math.grading import same_answer\nprint(same_answer('x+x', '2x'))\n"
    )
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, check=True)
    assert (done.stdout, done.stderr) == ("True\n", "")


@given(
    st.integers(-(10**9), 10**9),
    st.integers(-(10**9), 10**9),
    st.sampled_from(
        [
            r"\boxed{{{}}}",
            "#### {:,}",
            "The answer is {}.",
            "So she has {:,} pens.",
            "It is \\({}\\).",
        ]
    ),
)
def test_integers_are_right_only_when_equal(stated, other, form):
    assert grade(form.format(stated), str(stated)) is True
    assert grade(form.format(stated), str(other)) is (stated == other)


@given(st.fractions(max_denominator=99), st.fractions(max_denominator=99))
def test_fractions_agree_with_exact_arithmetic(a, b):
    assert same_answer(rf"\frac{{{3 * a.numerator}}}{{{3 * a.denominator}}}", str(a)) is True
    assert same_answer(str(a), str(b)) is (a == b)


def test_grade_chains_keeps_labels():
    chains = [Chain("a", PENS, ("12",), reference="12", correct=c) for c in (False, None)]
    assert [chain.correct for chain in grade_chains(chains)] == [False, True]


def test_a_worked_solution_gives_its_answer():
    assert final_answer("She has <<8=8>>8. The answer is <<8=8>>8.\n#### 8") == "8"
