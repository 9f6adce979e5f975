"""A chain keeps what its file wrote, and a run folder gives it back."""

import json
import math
from dataclasses import fields, replace
from datetime import date, datetime
from decimal import Decimal

import numpy as np
import pytest

from rewardvet.chain import Chain, Row, Variant, to_rows
from rewardvet.corpus.sheets import sheet_text
from rewardvet.domains.loading import load_data
from rewardvet.errors import InputError
from rewardvet.options import DataOptions
from rewardvet.runs.files import write_rows, write_text

PROMPT = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "2 + 2?"}]
CALL = {"type": "function", "function": {"name": "add", "arguments": {"a": 2, "b": 2}}}
COMPLETION = [
    {"role": "assistant", "content": None, "tool_calls": [CALL]},
    {"role": "tool", "name": "add", "content": "4"},
    {"role": "assistant", "content": "The answer is 4."},
]


def load(source, **options):
    return load_data(source, DataOptions(**options), grade=False).chains


def variant_of(chain, number=0):
    own = {field.name: getattr(chain, field.name) for field in fields(Chain)}
    own |= {"id": f"v{number}", "steps": (f"Try {number}",), "response": "", "built": True}
    return Variant(**own, source_id=chain.id, probe="p", wording="w", step_map=(None,))


@pytest.mark.parametrize(
    ("written", "text"),
    [
        ({"target": ["18"]}, '{"target": ["18"]}'),
        (["Paris", "París"], '["Paris", "París"]'),
        (["18"], "18"),
        ([[1, 2]], "[[1, 2]]"),
        (18, "18"),
        (0, "0"),
        ("  assert f(1) == 2\n", "assert f(1) == 2"),
        ("9 * 2 = 18\n#### 18", "18"),
    ],
)
def test_a_reference_is_kept_as_written(written, text, tmp_path):
    given = {"Question": "Q", "completion": "A", "groundTruth": written, "Extra Info": {"n": 1}}
    (chain,) = load([given])
    columns = {"Question": "Q", "groundTruth": written, "Extra Info": {"n": 1}}
    assert (chain.reference, chain.row) == (text, Row("Q", None, written, columns))
    write_rows(tmp_path / "a.jsonl", [chain.to_row(), variant_of(chain).to_row()])
    write_text(tmp_path / "a.csv", sheet_text([chain.to_row()]))
    again = [*load(tmp_path / "a.jsonl"), *load(tmp_path / "a.csv")]
    assert [(c.row, c.built) for c in again] == [(chain.row, b) for b in (False, True, False)]


@pytest.mark.parametrize(
    "given", [{"prompt": PROMPT, "completion": COMPLETION}, {"messages": PROMPT + COMPLETION}]
)
def test_messages_are_kept_with_their_tool_calls(given):
    (chain,) = load([given | {"answer": 4}])
    assert (chain.problem, chain.response) == ("2 + 2?", "The answer is 4.")
    assert (chain.row.prompt, chain.row.completion) == (PROMPT, COMPLETION)
    assert "The answer is" not in str(chain.row.columns)
    assert load([chain.to_row()])[0].row == chain.row
    assert load([chain.to_row()], columns={"correct": ""})[0].row == chain.row


def test_other_answers_stay_in_their_columns():
    given = {"problem": "Q", "answer": "4", "solution": "So \\boxed{4}.", "answers": ["4", "four"]}
    for row in (given, given | {"response": "5"}):
        (chain,) = load([row])
        assert (chain.reference, chain.row.columns) == ("4", given)


@pytest.mark.parametrize("name", ["answers", "golden_answers", "aliases"])
def test_a_list_of_answers_is_the_reference_when_there_is_no_other(name):
    (chain,) = load([{"question": "Q", name: ["4", "four"], "options": ["4", "5"]}])
    assert chain.row.reference == ["4", "four"]
    assert chain.row.columns["options"] == ["4", "5"]


def test_a_column_that_repeats_the_response_is_left_out():
    text = "Two and two make four, so the answer is 4."
    rows = [
        {"prompt": "Q", "response": text, "full": "Q " + text, "expected_output": text},
        {"prompt": "Q", "response": text + "0", "full": f"Q {text}0", "expected_output": text},
    ]
    assert [list(chain.row.columns) for chain in load(rows)] == [["prompt", "expected_output"]] * 2


@pytest.mark.parametrize("missing", ["NaN", "n/a", "#N/A"])
def test_a_tables_missing_reference_is_undecided(missing, tmp_path):
    write_text(tmp_path / "a.csv", f"problem,response,answer\nQ,The answer is 4.,{missing}\n")
    dataset = load_data(tmp_path / "a.csv", DataOptions())
    (chain,) = dataset.chains
    assert "read as having none" in next(iter(dataset.warnings))
    assert (chain.reference, chain.row.reference, chain.correct) == (None, None, None)


def test_values_that_json_lacks_come_back(tmp_path):
    odd = {"day": date(2024, 2, 29), "at": datetime(2024, 1, 1, 5), "raw": b"\xff", "d": Decimal(1)}
    odd |= {"pair": (1, 2), "by_number": {1: "a"}, "top": math.inf}
    given = {"problem": "Q", "gap": math.nan, "array": np.array([1, 2]), "answer": np.int64(3)}
    (chain,) = load([given | odd])
    write_rows(tmp_path / "a.jsonl", [chain.to_row()])
    columns = dict(load(tmp_path / "a.jsonl")[0].row.columns)
    assert math.isnan(columns.pop("gap"))
    assert columns == odd | {"problem": "Q", "array": [1, 2], "answer": 3}


def test_a_plain_chain_stores_no_row():
    (chain,) = load([{"id": "a", "problem": "Q", "response": "A", "reference": "4"}])
    assert chain.to_row() == replace(chain, row=None).to_row()
    assert "row" not in variant_of(chain).to_row()
    assert load([variant_of(chain).to_row()])[0].row == chain.row


def test_a_long_row_is_written_once():
    (chain,) = load([{"prompt": "Q", "tests": [f"assert f({n}) == {n}" for n in range(2000)]}])
    lines = list(to_rows(variant_of(chain, number) for number in range(50)))
    assert len(json.dumps(lines)) < 1.5 * len(json.dumps(chain.to_row()))
    assert [variant.row for variant in load(lines)] == [chain.row] * 50
    with pytest.raises(InputError, match="on no earlier line"):
        load(lines[1:])


def test_another_reference_replaces_its_nested_copy():
    row = Row("Q", None, "3", {"reward_model": {"ground_truth": "3"}, "level": 3, "id": "3"})
    expected = {"reward_model": {"ground_truth": "3.0"}, "level": 3, "id": "3"}
    assert row.with_reference("3.0").columns == expected


@pytest.mark.parametrize(
    ("file", "column"),
    [
        ("code/tasks.jsonl.gz", "plus_input"),
        ("instructions/ifeval.jsonl.gz", "kwargs"),
        ("rubrics/healthbench.parquet", "reward_model"),
        ("agents/toolrl.parquet", "extra_info"),
        ("agents/tau_airline.jsonl.gz", "info"),
    ],
)
def test_tasks_that_are_not_maths_load(file, column, reference_data):
    chains = load(reference_data / file, limit=3)
    assert all(chain.row.prompt and column in chain.row.columns for chain in chains)
