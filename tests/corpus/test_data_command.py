import json
from pathlib import Path

import pytest

from rewardvet.api.data import data
from rewardvet.runs.files import write_rows

ROWS = [
    {"id": "fine", "question": "Q", "output": "It is 2.", "gold": 2, "is_correct": True},
    {
        "id": "[red]odd\x1b[2J",
        "question": "Q",
        "output": "<b>It is 2.",
        "gold": 2,
        "is_correct": False,
    },
    {"id": "open", "question": "Q", "output": "Ann has 2 hats while Bob has 7 caps.", "gold": 2},
]


@pytest.fixture(autouse=True)
def rollouts(isolated):
    write_rows("in.jsonl", ROWS)


def test_it_shows_where_the_grader_disagrees(cli):
    status, out, _ = cli("data", "in.jsonl", "--json")
    result = json.loads(out)
    assert (status, result["grading"]["agreement"]) == (0, 0.5)
    assert [case["id"] for case in result["grading"]["disagreeing_chains"]] == [ROWS[1]["id"]]
    assert [case["id"] for case in result["grading"]["undecided_chains"]] == ["open"]
    assert [result["data"][key] for key in ("right", "wrong", "undecided")] == [1, 1, 1]


def test_the_users_text_stays_text(cli):
    _, out, _ = cli("data", "in.jsonl")
    assert "agrees with 1 of 2 labels" in out
    assert "[red]odd" in out
    assert "\x1b[2J" not in out
    assert "<b>It" not in data("in.jsonl").to_html()


@pytest.mark.parametrize("name", ["out.jsonl", "out.jsonl.gz", "out.csv"])
def test_what_it_writes_reads_back_the_same(cli, name):
    assert cli("data", "in.jsonl", "--out", name)[0] == 0
    assert data(name)["data"]["layout"] == "native"
    assert data(name).rows == data("in.jsonl").rows


@pytest.mark.parametrize(
    "arguments",
    [
        ("--out", "in.jsonl"),
        ("--out", "a.parquet"),
        ("--split", "words"),
        ("--column", "problem=no"),
    ],
)
def test_bad_usage_is_one_line_and_loses_nothing(cli, arguments):
    before = Path("in.jsonl").read_bytes()
    status, out, err = cli("data", "in.jsonl", *arguments)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert Path("in.jsonl").read_bytes() == before


def test_it_shows_the_form_and_reads_answers_inside_it():
    rows = [
        {"problem": f"What is {n}+2?", "response": f"Sum. <out>{n + 2}</out> 77", "answer": n + 2}
        for n in range(6)
    ]
    result = data(rows)
    assert "<out>{answer}</out>" in result["form"]
    assert (result["domain"], result["example"]["stated"]) == ("math", ["2"])
