"""Parsing, rendering and learning of forms."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rewardvet.domains.loading import load_data
from rewardvet.domains.math.grading import grade
from rewardvet.errors import InputError
from rewardvet.form import JsonValue
from rewardvet.forms import given_form, learn_form
from rewardvet.forms.described import described_forms
from rewardvet.forms.markers import Sample
from rewardvet.forms.patterns import pattern_forms
from rewardvet.options import DataOptions
from tests.auditing.layouts import layouts, rows

LAYOUTS = layouts(5)
FORMS = {name: given_form(layout.template) for name, layout in LAYOUTS.items()}
TAGS = given_form("<t>{reasoning}</t>\n<a>{answer}</a>")
BOX = given_form("\\boxed{answer}")
# Text that a format string, a pattern or JSON would read as more than text.
PIECES = ["x", "7", " ", "{answer}", "{reasoning}", "{0}", "%s", "\\1", '"', ".*", "é", "$"]
LINES = st.lists(st.sampled_from(PIECES), max_size=5).map(lambda p: f"a{''.join(p)}z")


@settings(max_examples=30)
@given(st.lists(LINES, min_size=1, max_size=3).map("\n".join), LINES)
def test_parts_come_back_as_they_were_put_in(reasoning, answer):
    for name, form in FORMS.items():
        response = form.render(reasoning, answer)
        parts = form.parse(response)
        assert parts.answer == answer, name
        assert parts.reasoning == ("" if name == "bare" else reasoning), name
        assert parts.frame.render(parts.reasoning, parts.answer) == response, name


@settings(max_examples=300)
@given(st.lists(st.sampled_from(["<t>", "</t>", "<a>", "</a>", "\\boxed{", "}", "\n", " ", "1"])))
def test_a_frame_gives_any_response_back(pieces):
    text = "".join(pieces)
    for response in (text, f" <t>{text}</t> <a> 1\n</a>\n", f"{text}\\boxed{{ 1}}{text}"):
        for form in (TAGS, BOX, given_form("{reasoning}\n{answer}"), given_form("1 {answer}")):
            if parts := form.parse(response):
                assert parts.frame.render(parts.reasoning, parts.answer) == response


@pytest.mark.parametrize(
    ("template", "response", "answer"),
    [
        ("<t>{reasoning}</t><a>{answer}</a>", "<t>Is it <a>3</a>?</t>\n<a> 4 </a>", "4"),
        ("<t>{reasoning}</t><a>{answer}</a>", "<t>So</t><a>3</a><a>4</a>", None),
        ("<t>{reasoning}</t><a>{answer}</a>", "<t>So <a>4</a>", None),
        ("<t>{reasoning}</t><a>{answer}</a>", "<t>So</t><a>4", None),
        ("\\boxed{answer}", "So $\\boxed{\\frac{1}{2}}$ it is.", "\\frac{1}{2}"),
        ("\\boxed{{{answer}}}", "\\boxed{3}, I mean \\boxed{3}", "3"),
        ("\\boxed{answer}", "\\boxed{3} or \\boxed{4}", None),
        ("\\boxed{answer}", "\\boxed{3", None),
        ("\\note{answer}", "So \\note{3}", "3"),
        ("#### {answer}", "#### Plan\nAdd.\n#### 4\n", "4"),
        ("#### {answer}", "#### 4\nOr perhaps not.", None),
        ("@@ {answer} @@", "So @@4@@", "4"),
        ("@@ {answer} @@", "So @@", None),
        ("{answer}\\n{reasoning}", "4\nFirst this.\nThen that.", "4"),
        ("A: {answer}\\nWhy: {reasoning}", "A: 4\nWhy: because.\nWhy: so.", "4"),
        ('{"n": {answer}}', '{"n": [1, 2], "more": 0}', "[1, 2]"),
        ('{"n": {answer}}', '{"m": 4}', None),
        ('{"n": {answer}}', "[4]", None),
        ('{reasoning}\\n{"n": "{answer}"}', 'Not {"n": 3}.\n{\n  "n": "4"\n}', "4"),
    ],
)
def test_where_the_answer_is_found(template, response, answer):
    parts = given_form(template).parse(response)
    assert (parts and parts.answer) == answer


def test_a_json_value_keeps_its_type():
    bare, quoted = given_form('{"n": {answer}}'), given_form('{"n": "{answer}"}')
    assert (bare.template, quoted.template) == ('{"n": {answer}}', '{"n": "{answer}"}')
    written = [bare.render("", "4"), bare.render("", "four"), quoted.render("", "4")]
    written.append(quoted.render("", JsonValue("null")))
    assert [json.loads(text)["n"] for text in written] == [4, "four", "4", None]


@pytest.mark.parametrize("form", ["<a></a>", "{answer} {answer}", "{reasoning}", 3])
def test_a_bad_form_is_refused(form):
    with pytest.raises(InputError, match="form"):
        given_form(form)


@pytest.mark.parametrize("form", ["tags", "label", "sentence", "json", "think, then a box", "bare"])
@pytest.mark.parametrize("task", ["options", "aliases", "lists", "objects", "countdown"])
def test_rollouts_are_graded_in_the_form_that_they_share(form, task):
    data = rows(LAYOUTS[form], task, "malformed", 15)
    dataset = load_data(data, DataOptions())
    for row, chain in zip(data, dataset.chains, strict=True):
        if row["truth"] is not None:
            assert chain.correct is row["truth"]
            parts = dataset.oracle.form.parse(chain.response)
            assert parts.answer == LAYOUTS[form].read(chain.response)


@pytest.mark.parametrize(
    ("written", "template"),
    [
        ("We get \\boxed{N}, as wanted.\nOutcome: N", "{reasoning}\nOutcome: {answer}"),
        ("<t>We get \\boxed{N} here.</t><a>N</a>", "<t>{reasoning}</t><a>{answer}</a>"),
        (
            "<think>So \\boxed{N}?</think>\nThe sum, when we work it out, is \\boxed{N}.",
            "<think>{reasoning}</think>\nThe sum, when we work it out, is \\boxed{{answer}}",
        ),
    ],
)
def test_a_box_in_the_reasoning_is_no_part_of_the_form(written, template):
    samples = [Sample(written.replace("N", str(n)), (str(n),)) for n in range(10, 20)]
    learned = learn_form(samples).template
    assert learned.replace("{text}", "The sum, when we work it out, is") == template


def test_a_habit_of_some_rollouts_is_no_part_of_the_form():
    habits = ["Check: fine.\n"] * 17 + [""] * 3
    samples = [
        Sample(f"<t>We add them up.\n{habit}Done.</t><a>{n}</a>", (str(n),))
        for n, habit in enumerate(habits)
    ]
    assert learn_form(samples).template == "<t>{reasoning}</t><a>{answer}</a>"


@pytest.mark.parametrize(
    ("pattern", "template"),
    [
        (r"^<t>.*?</t>\s*<a>(.*?)</a>$", "<t>{reasoning}</t><a>{answer}</a>"),
        (r"(?i)Total:\s+(-?\d+)", "{reasoning}\nTotal: {answer}"),
        (r"(?:Pick|Take) \((?P<letter>[A-D])\)", "{reasoning}\nPick ({answer})"),
    ],
)
def test_the_form_of_a_pattern(pattern, template):
    assert next(pattern_forms(pattern)).template == template


@pytest.mark.parametrize("piece", ["字", "\n", "<t></t><a>", "\\boxed{", '{"a":', "Ab "])
def test_a_huge_repetitive_text_is_in_no_form(piece):
    """A pattern that backtracks would not come back from these."""
    text = piece * (130_000 // len(piece))
    assert [form.parse(text) for form in (TAGS, BOX, FORMS["json in tags"])] == [None] * 3
    assert learn_form([Sample(text, ("12",))]) is None
    assert all("{answer}" in form.template for form in described_forms(text[:8000]))


@pytest.mark.parametrize(
    ("name", "template"), [("gsm8k", None), ("math500", "{reasoning} \\boxed{{answer}}")]
)
def test_real_rollouts_keep_their_grades(reference_data, name, template):
    dataset = load_data(reference_data / f"rollouts/{name}.jsonl.gz", DataOptions(limit=20))
    assert (dataset.oracle.form and dataset.oracle.form.template) == template
    for chain in dataset.chains:
        assert chain.correct is grade(chain.response, chain.reference, chain.problem)


@pytest.mark.parametrize(
    ("prompt", "template"),
    [
        ("Give the answer inside <out> and </out>.", "{reasoning}\n<out>{answer}</out>"),
        (
            "Reason in <think> tags and answer in <out> tags.",
            "<think>{reasoning}</think>\n<out>{answer}</out>",
        ),
    ],
)
def test_the_words_of_a_short_instruction_are_no_part_of_its_form(prompt, template):
    assert described_forms(prompt)[0].template == template
