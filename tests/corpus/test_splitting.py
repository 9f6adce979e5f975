import pytest
from hypothesis import given
from hypothesis import strategies as st

from rewardvet.corpus.splitting import chain_from_text, split_sentences, split_steps
from rewardvet.errors import InputError

RULES = ["auto", "blank", "line", "step", "sentence", "none", r"regex:\bthen\b", r"regex:\."]
PIECES = [
    *("So", "then", "3.5", "x = 4.", "Mr. Lee", "Step 2:", "$5", "é", "?", " ", " ", "\t"),
    *("\n", "\n", "\n\n", "\r\n", "$$", "\\[", "\\]", "\\(", "\\)", "```", "`", "\\\\"),
    *("<think>", "</think>", "\\begin{align}", "\\end{align}"),
]
texts = st.lists(st.sampled_from(PIECES), max_size=30).map("".join)
BLOCKS = [
    "$$a = 1.\n\nB = 2$$",
    "\\[\na = 1. Then\n\nStep 2: b\n\\]",
    "```python\nx = 1\n\n\nthen = 2\n```",
    "\\begin{align*}a\\\\[2pt]\n\nb\\end{align*}",
    "3.14",
]


@pytest.mark.parametrize(
    ("text", "rule", "steps", "separator"),
    [
        ("a\nb\n\nc", "auto", ("a\nb", "c"), "\n\n"),
        ("a\r\n \r\nb", "auto", ("a", "b"), "\n\n"),
        ("a\nb\n\n", "auto", ("a", "b"), "\n"),
        ("One. Two.", "auto", ("One. Two.",), "\n\n"),
        ("Step 1: add. Step 2: halve.", "auto", ("Step 1: add.", "Step 2: halve."), "\n"),
        (
            "Step 1: a\nb\nStep 2: as in step 1: c",
            "step",
            ("Step 1: a\nb", "Step 2: as in step 1: c"),
            "\n",
        ),
        ("## Step 1\na\n\n## Step 2\nb", "step", ("## Step 1\na", "## Step 2\nb"), "\n\n"),
        (
            "<think>\n\na\n\nb\n\n</think>\n\nc",
            "auto",
            ("<think>\n\na", "b\n\n</think>", "c"),
            "\n\n",
        ),
        ("<think>a\nb</think>c", "auto", ("<think>a", "b</think>", "c"), "\n"),
        ("<think>a</think>b", "auto", ("<think>a</think>", "b"), "\n\n"),
        ("It costs $$5.\n\nSo pay.", "auto", ("It costs $$5.", "So pay."), "\n\n"),
        ("Run:\n\n```\na\n\nb", "auto", ("Run:", "```\na\n\nb"), "\n\n"),
        ("a | b | c", r"regex:\|", ("a", "| b", "| c"), " "),
        ("a\n\nb", "none", ("a\n\nb",), "\n\n"),
        (" ", "auto", (" ",), "\n\n"),
        ("", "auto", (), "\n\n"),
    ],
)
def test_rules(text, rule, steps, separator):
    assert split_steps(text, rule) == (steps, separator)


def test_sentences_keep_abbreviations_labels_and_maths_whole():
    sentences = ["1. Mr. Lee pays $3.50.", "Is $n! Q$ even?", "It costs $5.", "He has $6."]
    assert split_sentences(" ".join(sentences)) == sentences


@given(texts, st.sampled_from(RULES))
def test_no_text_is_lost(text, rule):
    assert "".join("".join(split_steps(text, rule).steps).split()) == "".join(text.split())


@given(texts, st.sampled_from(["blank", "line", "none"]))
def test_joined_steps_split_back(text, rule):
    steps, separator = split_steps(text, rule)
    assert split_steps(separator.join(steps), rule).steps == steps


@given(
    st.lists(st.sampled_from([*BLOCKS, "So 3. Then 4.", "Step 7: x"]), min_size=2),
    st.sampled_from(["\n", "\n\n"]),
)
def test_edited_chains_split_back_by_default(steps, separator):
    assert split_steps(separator.join(steps)) == (tuple(steps), separator)


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("block", BLOCKS)
def test_no_rule_cuts_maths_code_or_a_decimal(block, rule):
    steps = split_steps(f"First.\n\nWe get {block} here.\n\nDone.", rule).steps
    assert any(block in step for step in steps)


@pytest.mark.parametrize("rule", ["paragraphs", "regex:("])
def test_a_bad_rule_is_refused(rule):
    with pytest.raises(InputError, match="step splitter"):
        split_steps("a", rule)


def test_a_chain_keeps_its_text_to_the_letter():
    chain = chain_from_text("1", "Q", " a\nb \n", reference="2")
    assert (chain.response, chain.steps, chain.separator) == (" a\nb \n", ("a", "b"), "\n")
