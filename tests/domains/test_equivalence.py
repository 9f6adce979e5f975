"""Each pair is tried in a box, in an answer tag and bare, and all three must agree."""

import pytest

from rewardvet.domains.math.grading import grade, matches

PROBLEM = "Find what is asked, in terms of x, y, a, b, c or n."

# A reference, another way to write it, and a wrong answer of the same shape.
TRIPLES = [
    # named values
    ("5, 2", "a=5, b=2", "a=5, b=3"),
    ("a = 5, b = 2", r"b = 2 \text{ and } a = 5", "a = 2, b = 5"),
    ("(5, 2)", "y=2, x=5", "y=5, x=2"),
    ("(x, y) = (5, 2)", "x=5, y=2", "(2, 5)"),
    ("(5, 2)", r"\begin{cases} x = 5 \\ y = 2 \end{cases}", "(5, 2, 1)"),
    ("(1,4),(4,1)", r"x=4, y=1 \text{ or } x=1, y=4", "x=4, y=1"),
    ("x_1 = 2, x_2 = -7", "-7, 2", "7, 2"),
    (r"x = 2 \text{ or } x = -7", r"\{-7, 2\}", "x = 2"),
    ("9, 31", "Ida: 31, Joe: 9", "Ida: 31, Joe: 8"),
    ("Ida: 31, Joe: 9", "Joe = 9, Ida = 31", "Ida: 9, Joe: 31"),
    (r"\text{The least value is } 2\sqrt{2}", r"\sqrt{8}", r"\sqrt{6}"),
    (r"\angle ABC = 40^\circ", "40", "50"),
    ("f(x) = 2x + 6", "y = 2(x+3)", "y = 2(x+6)"),
    (r"a_n = 2^{n+1} - 2", r"2(2^n - 1)", "2^n - 2"),
    ("x = 3", "3", "y = 3"),
    (r"f(x) = x \text{ or } f(x) = -x", r"f(x) = \pm x", "f(x) = x"),
    # equations and their sides
    ("2x - y + 5 = 0", "y = 2x + 5", "y = 2x - 5"),
    ("x - 3y + 2 = 0", "6y - 2x = 4", "x - 3y - 2 = 0"),
    (r"\frac{x^2}{9} + \frac{y^2}{4} = 1", "4x^2 + 9y^2 = 36", "9x^2 + 4y^2 = 36"),
    ("y - 2 = 3(x - 1)", "3x - 1", "3x + 1"),
    ("x + y = 7", "y + x - 7 = 0", "x - y = 7"),
    (r"\frac{3}{8} = 0.375", r"\frac{6}{16}", r"\frac{5}{8}"),
    (r"2\sqrt{3} \approx 3.46", r"\sqrt{12}", r"\sqrt{13}"),
    (r"\sqrt{12}", r"2\sqrt{3} \approx 3.46", r"3\sqrt{2} \approx 4.24"),
    # tuples, sets and lists
    ("$(2,9)$,$(-2,100)$", r"\{(-2, 100), (2, 9)\}", "(9, 2), (-2, 100)"),
    (r"(\pm 3, 0)", "(3,0), (-3,0)", "(3,0)"),
    (r"\pm\frac{1}{2}", "0.5, -0.5", "0.5"),
    (r"\begin{pmatrix} 1/2 \\ 3 \end{pmatrix}", r"\langle 0.5, 3 \rangle", "(3, 0.5)"),
    (
        r"\begin{pmatrix} 1 & 2 \\ 3 & 4 \end{pmatrix}",
        r"\begin{bmatrix} 1 & \sqrt4 \\ 3 & 4 \end{bmatrix}",
        r"\begin{bmatrix} 1 & 3 \\ 2 & 4 \end{bmatrix}",
    ),
    ("P(1, -2)", "(1,-2)", "(1,2)"),
    ("4, 4, 7", "7, 4, 4", "4, 5, 7"),
    ("c < a < b", "b > a > c", "a < c < b"),
    (r"\varnothing", r"\text{no real solutions}", "5"),
    # ratios
    ("3:5", r"\frac{3}{5}", r"\frac{5}{3}"),
    ("2:3:7", "4 : 6 : 14", "2:7:3"),
    (r"1:\sqrt{2}", r"\sqrt{2}:2", r"\sqrt{2}:1"),
    # intervals and inequalities
    (r"2 \le x < 9", "[2, 9)", "[2, 9]"),
    (r"a \geq \frac{1}{2}", r"[0.5, +\infty)", r"(0.5, +\infty)"),
    (r"\{x \mid x < -1 \text{ or } x > 4\}", r"(4,\infty) \cup (-\infty,-1)", "(-1, 4)"),
    (r"(-\infty,1) \cup (1,\infty)", r"x \neq 1", r"x \neq 2"),
    (r"(0,1) \cup (1,\infty)", r"x > 0 \text{ and } x \ne 1", "x > 0"),
    (r"\mathbb{R} \setminus \{0\}", r"x < 0 \text{ or } x > 0", r"\mathbb{R}"),
    (r"(-\infty, \infty)", r"\text{all real numbers}", r"(0, \infty)"),
    (r"x \in (0, \sqrt{2}]", r"\sqrt2 \ge x > 0", r"0 < x \le \sqrt3"),
    ("x + y < 4", "8 > 2y + 2x", "x + y < 5"),
    # units and degrees
    (r"\frac{3\pi}{4}", r"135^\circ", r"45^\circ"),
    (r"5\sqrt{2} \text{ cm}", r"\sqrt{50}", r"\sqrt{52}"),
    (r"18\pi \text{ square units}", r"18\pi", r"16\pi"),
    (r"36 \text{ km/h}", r"10 \text{ m/s}", r"36 \text{ m/s}"),
    (r"2 \text{ m}^2", r"20000 \text{ cm}^2", r"200 \text{ cm}^2"),
    (r"33\frac{1}{3}\%", r"\frac{1}{3}", r"\frac{1}{4}"),
    (r"\frac{1}{2}", r"\sin 30^\circ", r"\sin 60^\circ"),
    ("15:30", r"3:30 \text{ PM}", r"3:30 \text{ AM}"),
    # qualifiers and free parameters
    (r"\frac{\pi}{4} + k\pi, k \in \mathbb{Z}", r"m\pi + \frac{\pi}{4}", r"2m\pi + \frac{\pi}{4}"),
    (r"(2t, 5t)", r"(2s, 5s) \text{ for any integer } s", r"(2s, 3s) \text{ for any integer } s"),
    (r"f(x) = x + k", r"f(x) = x + C, \text{ where } C \text{ is a constant}", "f(x) = Cx"),
    (r"n^2", r"n^2 \text{ for all } n", r"n^3 \text{ for all } n"),
    # formulas
    ("6", "2(3)", "2(4)"),
    ("R + r", "r + R", "2r"),
    (r"\binom{n}{2}", r"\frac{n(n-1)}{2}", r"\frac{n(n+1)}{2}"),
    (r"\lceil n/2 \rceil", r"\lfloor \frac{n+1}{2} \rfloor", r"\lfloor \frac{n}{2} \rfloor"),
    (r"\frac{1+i}{1-i}", "i", "-i"),
    (r"\frac{1}{6}", r"0.1\overline{6}", r"0.\overline{16}"),
    ("2^{300}", "4^{150}", "2^{300}+1"),
    (r"\lg 2", r"1 - \log_{10} 5", r"\ln 2"),
    ("abc", r"c \cdot b \cdot a", r"a \cdot b"),
    (r"\frac{x^2}{2} + x + C", r"\frac{(x+1)^2}{2} + C", r"\frac{(x+2)^2}{2} + C"),
    ("y = x", "x - y = 0", "x + y = 0"),
    (
        "n + 1 for even n, n for odd n",
        r"\begin{cases} n & n \text{ is odd} \\ 1+n & \text{if } n \text{ is even} \end{cases}",
        r"n \text{ if } n \text{ is even}, n + 1 \text{ if } n \text{ is odd}",
    ),
    ("2.5", r"2 \text{ hours and } 30 \text{ minutes}", r"2 \text{ hours } 5 \text{ minutes}"),
    (r"4\% \text{ loss}", r"4\%", r"4\% \text{ gain}"),
    ("0.714", r"\frac{5}{7}", r"\frac{8}{11}"),
    ("78.54", r"25\pi \text{ cm}^2", r"24\pi"),
    ("(4, 4)", "x = y = 4", "x = y = 5"),
    ("(2,1),(2,-1)", r"a = 2, b = \pm 1", r"a = \pm 2, b = 1"),
    ("3, 5", r"\text{(a) } 3, \text{ (b) } 5", r"\text{(a) } 3, \text{ (b) } 6"),
    (r"\sqrt{12}", r"2\sqrt{3}\,\mathrm{s}", r"3\sqrt{2}\,\mathrm{s}"),
    (r"(-\infty,-2] \cup [2,\infty)", r"|a| \ge 2", "|a| < 2"),
    (r"y = x^2 \ (0 \le x \le 1)", r"y = x^2, x \in [0,1]", r"y = x^3, x \in [0,1]"),
    (
        r"\frac{\pi}{6} + 2k\pi, \frac{5\pi}{6} + 2k\pi",
        r"x = (-1)^m \frac{\pi}{6} + m\pi",
        r"x = \pm\frac{\pi}{6} + 2m\pi",
    ),
    ("7", r"7 \text{ at } x = 2", r"2 \text{ at } x = 7"),
    ("40 s", "40", "41"),
    # words
    ("3 cats, 5 dogs", r"5 \text{ dogs}, 3 \text{ cats}", r"3 \text{ dogs}, 5 \text{ cats}"),
    (r"\text{Mia will win 14 games}", "14", "15"),
    ("Mia wins", r"\text{Mia}", r"\text{Leo}"),
    ("Yes", r"\text{Yes, it can be done}", r"\text{No, it cannot be done}"),
    (r"\text{No}", r"\text{impossible}", r"\text{Yes}"),
    ("Tuesday", r"\text{tuesday}", r"\text{Thursday}"),
]


def verdicts(answer, reference, problem=PROBLEM):
    return {
        grade(rf"\boxed{{{answer}}}", reference, problem),
        grade(f"<answer>{answer}</answer>", reference, problem),
        matches(answer, reference, problem),
    }


@pytest.mark.parametrize(("reference", "same", "other"), TRIPLES)
def test_another_notation_is_right_and_another_value_is_wrong(reference, same, other):
    assert verdicts(same, reference) == {True}
    assert verdicts(other, reference) == {False}


@pytest.mark.parametrize(
    ("answer", "reference"),
    [
        ("3.33", "10/3"),
        (r"\frac{22}{7}", "3.1"),
        (r"\frac{500}{3}", "167"),
        ("2.718", "2.72"),
        ("45", r"\frac{\pi}{4}"),
        (r"8\% \text{ loss}", "-8"),
        ("3", r"\text{multiples of 3}"),
        ("1.73", r"\sqrt{3}"),
        ("450", "449.87"),
        ("3.14x", r"\pi x"),
        ("a=2, b=5", "5, 2"),
        ("2k - 1", "2k + 1"),
        ("|x|", "x"),
        (r"\text{June 3}", r"\text{April 3}"),
        ("Ida: 5", "Joe: 5"),
        ("n > 2", r"n \ge 3"),
        ("0 < x < 4", "1, 2, 3"),
        ("7", "x + y = 7"),
        (r"\frac{x^2}{2}", r"\frac{x^2}{2} + C"),
        (r"(1, 2) \text{ and its permutations}", "(1, 2), (2, 1), (3, 3)"),
        ("xy = 1", r"y = \frac{1}{x}"),
        (r"y = x^2", r"y = x^2 \quad (x \neq 0)"),
        (r"n + 1 \text{ if } n \text{ is odd}", "n + 1"),
        (r"1 + 2 + \cdots + n", r"\frac{n(n+1)}{2}"),
        (r"\text{all even numbers}", "2k"),
        (r"\text{Fold the sheet along its diagonal}", "The sheet is folded corner to corner."),
        ("isosceles", "isosceles right triangle"),
        (r"a \star b", "a + b"),
        ("12", "NaN"),
        ("nan", "NaN"),
        ("12", "n/a"),
    ],
)
def test_what_cannot_be_compared_is_undecided(answer, reference):
    assert verdicts(answer, reference) == {None}


@pytest.mark.parametrize(
    ("answer", "reference"),
    [
        ("11.99", "12"),
        ("1001", "1000"),
        ("0.55", "0.5"),
        ("3.4", "10/3"),
        ("786.12", "785.12"),
        ("y + 1", "x + 1"),
        ("D", "E"),
        ("2 n", "2"),
        ("east", "west"),
        ("DE", "DF"),
        ("a = 11, b = 12", "12"),
        ("x > 11", "12"),
        ("[11, 13]", "12"),
        (r"\pm 12", "12"),
        ("12 or 13", "12"),
        ("it is 11, 12 or maybe even 13", "12"),
        (" ".join(map(str, range(1000))), "12"),
        (", ".join(map(str, range(1000))), "12"),
        ("A or B or C or D", "B"),
        ("(A) or (B)", "A"),
        ("(A) 3, (B) 5", "A"),
        ("yes or no", "yes"),
        ("unknown", r"\sqrt{2}"),
        ("I cannot work this out", "12"),
        ("(1, 2) or (2, 1)", "(1, 2)"),
    ],
    ids=lambda text: text[:30],
)
def test_near_misses_and_hedges_are_wrong(answer, reference):
    assert verdicts(answer, reference) == {False}


def test_order_counts_where_the_problem_asks_for_it():
    problem = "List the numbers from smallest to largest."
    assert verdicts("1, 2, 3", "1, 2, 3", problem) == {True}
    assert True not in verdicts("3, 2, 1", "1, 2, 3", problem)


def test_the_problem_can_make_a_difference_doubtful():
    assert verdicts("(0, 2)", "[0, 2]", "Find the increasing interval of f.") == {None}
    assert verdicts("(0, 2)", "[0, 2]", "Find the range of f.") == {False}
    assert verdicts("1/8", "12.5", "What percent is left?") == {None}
    assert verdicts("1/8", "12.5", "How much is left?") == {False}
    assert verdicts("66.7", "67", "How far, to the nearest mile?") == {None}
    assert verdicts("66.7", "67", "How far is it?") == {False}
    assert verdicts("5", r"n \ge 5", "Find the least n.") == {None}
    assert verdicts("5", r"n \ge 5", "Find every n.") == {False}
    assert verdicts("90", "1.5 hours", "How many minutes does it take?") == {True}
