import json
from pathlib import Path

import pytest

from tests.rewards.functions import (
    CHAINS,
    STEP_LENGTHS,
    calls,
    function,
    read_lines,
    write,
    write_lines,
)


@pytest.fixture
def data():
    return write_lines("data.jsonl", [chain.to_row() for chain in CHAINS])


def test_rows_follow_the_contract_and_can_be_replayed(cli, data):
    model = function("""
        def f(steps):
            print("noise")
            return [1 / (len(step) - 1) for step in steps]
    """)
    status, out, _ = cli("score", model, data, "--out", "s.jsonl", "--aggregate", "last", "--json")
    assert status == 0
    assert (json.loads(out)["scored"], json.loads(out)["unscored"]) == (2, 1)
    reason = "function raised: ZeroDivisionError: division by zero"
    assert read_lines("s.jsonl")[:2] == [
        {"id": "a", "step_scores": [1 / 3, 1 / 6], "score": 1 / 6, "unscored": None},
        {"id": "b", "step_scores": None, "score": None, "unscored": reason},
    ]
    status, out, _ = cli("score", "recorded:s.jsonl", data, "--out", "again.jsonl")
    assert read_lines("again.jsonl") == read_lines("s.jsonl")
    assert "2 of 3" in out and "ZeroDivisionError" in out


def test_a_dry_run_calls_and_writes_nothing_and_a_larger_limit_scores_only_the_new(cli, data):
    model = function(STEP_LENGTHS)
    cli("score", model, data, "--out", "s.jsonl", "--limit", 1)
    first = calls()
    cost = json.loads(cli("score", model, data, "--out", "t.jsonl", "--dry-run", "--json")[1])
    assert (cost["items"], cost["cached"], calls()) == (3, first, first)
    assert not Path("t.jsonl").exists()
    assert "Already cached" in cli("score", model, data, "--dry-run")[1]
    cli("score", model, data, "--out", "s.jsonl", "--limit", 2)
    assert 0 < first < calls() == 3


@pytest.mark.parametrize("out", ["data.jsonl", "reward.py", "notes.txt"])
def test_other_files_are_not_overwritten(cli, data, out):
    model = function(STEP_LENGTHS)
    write("notes.txt", "keep")
    before = Path(out).read_text()
    assert cli("score", model, data, "--out", out)[0] == 2
    assert (Path(out).read_text(), calls()) == (before, 0)


def test_a_refused_aggregation_leaves_no_file(cli, data):
    model = function("def f(response): return 1")
    options = ("--out", "out/s.jsonl", "--aggregate", "mean", "--no-cache")
    status, out, err = cli("score", model, data, *options)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert list(Path("out").iterdir()) == []


def test_a_model_file_brings_its_splitter(cli):
    function(STEP_LENGTHS)
    write("m.toml", 'model = "python:reward.py:f"\nsplit = "sentence"')
    write_lines("text.jsonl", [{"id": "a", "problem": "p", "response": "One. Three."}])
    assert cli("score", "m.toml", "text.jsonl", "--out", "s.jsonl", "--trust")[0] == 0
    assert read_lines("s.jsonl")[0]["step_scores"] == [4, 6]


def test_the_cache_is_shown_cleared_and_switched_off(cli, data):
    def shown(*options):
        return json.loads(cli("cache", "--json", *options)[1])

    model, other = function(STEP_LENGTHS), function("def f(response): return 1", "other.py")
    cli("score", model, data, "--out", "s.jsonl", "--no-cache")
    assert shown()["scores"] == 0
    for name in (model, other):
        cli("score", name, data, "--out", "s.jsonl")
    assert shown()["scores"] == 6
    assert other in cli("cache")[1]
    assert [entry["name"] for entry in shown("--clear", "--model", other)["models"]] == [model]
    assert cli("cache", "--clear", "--model", "unknown")[0] == 2
    assert shown("--clear")["removed"] == 3
    cli("score", model, data, "--out", "s.jsonl")
    assert calls() == 9
