import json
import random
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from rewardvet.chain import Chain, Variant
from rewardvet.corpus.fields import KNOWN_NAMES
from rewardvet.corpus.sheets import sheet_text
from rewardvet.domains.loading import load_data
from rewardvet.domains.math.generator import generate
from rewardvet.errors import InputError
from rewardvet.options import DataOptions
from rewardvet.runs.files import write_rows, write_text

GOOD = {"problem": "Q", "steps": ["a", "It is 2."], "reference": "2"}
in_a_folder = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


def load(source, **options):
    return load_data(source, DataOptions(**options))


@st.composite
def records(draw):
    text = st.text("a1 =\"',;[]{}\n\\é\u2028", min_size=1).filter(str.strip)
    steps = tuple(draw(st.lists(text, min_size=1, max_size=3)))

    def each_step(values):
        return st.tuples(*[st.none() | values] * len(steps))

    fields = {
        "id": "x",
        "problem": draw(text),
        "steps": steps,
        "correct": draw(st.booleans()),
        "reference": draw(st.sampled_from([None, "-4", r"\frac{1}{2}", "=x"])),
        "step_labels": draw(st.none() | each_step(st.booleans())),
        "step_values": draw(st.none() | each_step(st.floats(0, 1))),
        "group": draw(st.just("") | text),
        "separator": draw(st.sampled_from(["\n", "\n\n", " "])),
        "meta": draw(st.dictionaries(text, st.integers() | st.lists(text), max_size=2)),
    }
    if draw(st.booleans()):
        return Chain(**fields)
    step_map = draw(each_step(st.integers(0, 5)))
    return Variant(**fields, source_id="s", probe="pad", wording="w", step_map=step_map)


@in_a_folder
@given(records())
def test_native_rows_load_back_whole(chain):
    write_rows("a.jsonl", [chain.to_row()])
    write_text("a.csv", sheet_text([chain.to_row() | {"reviewer's note": "fine"}]))
    assert load("a.jsonl").chains == load("a.csv").chains == (chain,)


def test_labels_win_and_an_explicit_null_stays_undecided():
    rows = [GOOD | {"correct": value} for value in (False, None, "undecided", "", float("nan"))]
    assert [c.correct for c in load([*rows, GOOD]).chains] == [False, None, None, True, True, True]
    assert load_data([GOOD], DataOptions(), grade=False).chains[0].correct is None


def test_the_response_is_graded_and_the_steps_are_kept():
    chain = load([GOOD | {"response": "It is 3."}]).chains[0]
    assert (chain.steps, chain.correct) == (("a", "It is 2."), False)


def test_a_missing_number_is_no_reference():
    chains = load([GOOD | {"reference": value} for value in (float("nan"), 2.0, 1e21)]).chains
    assert [chain.reference for chain in chains] == [None, "2", "1" + "0" * 21]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"steps": ["a"]}, "'problem' is missing"),
        ({"problem": "Q"}, "'steps' is missing"),
        (GOOD | {"steps": ["a", {"b": 1}]}, "'steps' should be text"),
        (GOOD | {"steps": '["a", "b'}, "'steps' should be a list"),
        (GOOD | {"steps": ["a"] * 10_001}, "'steps' has 10,001 steps"),
        (GOOD | {"correct": 0.5}, "'correct' should be true, false or null"),
        (GOOD | {"step_labels": [True]}, "'step_labels' has 1 entries for 2 steps"),
        (GOOD | {"step_labels": [0, -1]}, "'step_labels' holds both -1 and 0"),
        (GOOD | {"step_values": [0.5, 7]}, "'step_values' should hold success rates"),
    ],
)
@pytest.mark.parametrize("good_rows", [1, 70])
def test_a_bad_row_stops_the_run_unless_skipped(row, message, good_rows):
    write_rows("a.jsonl", [*[GOOD] * good_rows, row])
    with pytest.raises(InputError, match=f"a.jsonl, line {good_rows + 1}: field {message}"):
        load("a.jsonl", limit=1)
    dataset = load("a.jsonl", skip_invalid=True)
    assert (len(dataset.chains), dataset.warnings) == (good_rows, {"invalid rows, skipped": 1})


def test_a_field_that_first_appears_late_in_a_file_is_read():
    rows = [
        *[{"problem": "Q", "response": "2"}] * 70,
        {"question": "R", "response": "2", "gold": 2},
    ]
    last = load(rows).chains[-1]
    assert (last.problem, last.correct) == ("R", True)


def test_a_response_may_itself_be_json():
    call = '[{"name": "add", "arguments": [1, 1]}]'
    assert load([{"problem": "Q", "response": call}]).chains[0].steps == (call,)


def test_repeated_ids_are_made_unique():
    dataset = load([GOOD | {"id": 7}] * 3)
    assert [chain.id for chain in dataset.chains] == ["7", "7~2", "7~3"]
    assert sum(dataset.warnings.values()) == 2


def test_a_limit_draws_whole_groups_and_a_larger_one_keeps_them():
    chains = generate(40)
    shuffled = random.Random(0).sample(chains, len(chains))

    def drawn(source, limit, seed=0):
        return {chain.id for chain in load(source, limit=limit, seed=seed).chains}

    assert len(drawn(chains, 5)) == 20
    assert drawn(chains, 5) == drawn(shuffled, 5) != drawn(chains, 5, seed=1)
    assert drawn(chains, 5) < drawn(chains, 6) < drawn(chains, 99)
    assert list(load(chains, limit=99).chains) == chains


def test_generated_is_the_default():
    summary = load(None).summary()
    assert (summary["generated"], summary["problems"], summary["mixed_problems"]) == (True, 100, 85)
    assert {c.meta["difficulty"] for c in load("generated:easy", limit=3).chains} == {"easy"}


@pytest.mark.parametrize(
    "source",
    ["absent.jsonl", "", "x" * 5000, "a\0b", GOOD, 7, [], "hf:"],
    ids=lambda s: repr(s)[:20],
)
def test_a_bad_source_is_an_input_error(source):
    with pytest.raises(InputError):
        load(source)


NAMES = sorted({*KNOWN_NAMES, "mistake_index", "modified_process", "error_steps", "idx", "text"})
VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-2, 2)
    | st.floats()
    | st.sampled_from(["", "a", "[", "['a']", "{}"]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from([*NAMES, "role"]), inner, max_size=3)
    ),
    max_leaves=6,
)


@in_a_folder
@given(st.dictionaries(st.sampled_from(NAMES), VALUES, max_size=4))
def test_any_row_gives_chains_that_can_be_written_or_one_clear_line(row):
    Path("a.jsonl").write_text(json.dumps({"problem": "Q"} | row))
    try:
        chains = load_data("a.jsonl", DataOptions(), grade=False).chains
    except InputError as error:
        assert "a.jsonl" in str(error)
        assert "\n" not in str(error)
    else:
        write_rows("b.jsonl", [chain.to_row() for chain in chains])
