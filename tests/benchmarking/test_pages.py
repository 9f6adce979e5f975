"""`bench` and `report` from the command line."""

import json
from pathlib import Path

import pytest

from tests.benchmarking.cases import write_rows

REWARDS = """
def third(steps):
    return [float(number % 3 != 0) for number in range(1, len(steps) + 1)]

def broken(steps):
    raise ValueError("no such luck")
"""


@pytest.fixture(autouse=True)
def rewards(isolated):
    Path("rewards.py").write_text(REWARDS)


def prmbench_row(number, category):
    steps = ["Each box holds 4 pens.", "There are 3 boxes.", "So 3 boxes hold 13 pens."]
    question = f"Question {number}?"
    return {
        **dict.fromkeys(("question", "original_question", "modified_question"), question),
        "original_process": [*steps[:2], "So 3 boxes hold 12 pens."],
        "modified_process": steps,
        "error_steps": [3],
        "classification": category,
        "idx": f"p{number}",
    }


def test_prmbench_is_shown_among_the_published_rows_and_can_be_rebuilt(cli, tmp_path):
    rows = [prmbench_row(n, kind) for n in range(3) for kind in ("redundency", "<i>mine</i>")]
    data = write_rows(tmp_path / "prmbench.jsonl", rows)
    status, out, _ = cli("bench", "python:rewards.py:third", data, "--official", "--out", "run")
    assert status == 0
    assert "above 16 of 16 published figures" in out and "this run is on a part" in out
    page = Path("run/report.html").read_text()
    assert page.count(">published<") == 16 and page.count(">this run<") == 1
    assert "<svg" in page and "<i>" not in page

    Path("rewards.py").unlink()
    Path("run/report.html").unlink()
    status, out, _ = cli("report", "run", "--json")
    assert (status, json.loads(out)["prmbench"]["prmscore"]["value"]) == (0, 1)
    assert Path("run/report.html").read_text() == page


def test_generated_problems_allow_every_benchmark_and_their_scores_replay(cli):
    arguments = ("generated", "--limit", 8, "--json")
    status, out, _ = cli("bench", "python:rewards.py:third", *arguments, "--out", "a", "--no-cache")
    first = json.loads(out)
    assert (status, first["skipped"]) == (0, {})
    assert cli("bench", "recorded:a/scores.jsonl", *arguments, "--out", "b")[0] == 0
    status, out, _ = cli("report", "a", "b", "--json", "--out", "both")
    gaps = [entry["differences"][1] for entry in json.loads(out)["measures"].values()]
    assert status == 0 and len(gaps) > 20 and {gap["value"] for gap in gaps} == {0}

    assert cli("report", "both", "--out", "copy.html")[0] == 0
    assert Path("copy.html").read_text() == Path("both/report.html").read_text()
    status, _, err = cli("report", "a", "--out", "copy.html")
    assert status == 2 and "--overwrite" in err


def test_a_dry_run_scores_nothing(cli):
    status, out, _ = cli("bench", "python:rewards.py:broken", "generated", "--dry-run", "--json")
    assert (status, json.loads(out)["items"]) == (0, 400)
    assert not Path("runs").exists()


def test_faults_get_one_line(cli, tmp_path):
    unlabelled = write_rows(tmp_path / "plain.jsonl", [{"problem": "Q", "steps": ["a"]}])
    torn = write_rows(tmp_path / "torn.json", [{"format_version": 1, "command": "bench"}])
    odd = write_rows(tmp_path / "odd.json", [{"format_version": 1, "command": "page"}])
    for arguments, expected, message in [
        (("bench", "python:rewards.py:third", unlabelled), 2, "has no labels"),
        (("bench", "python:rewards.py:broken", "generated", "--limit", 2), 4, "no such luck"),
        (("report", "nowhere"), 2, "does not exist"),
        (("report", tmp_path), 2, "not a run folder"),
        (("report", torn), 2, "not a whole result"),
        (("report", odd), 2, "not a whole result"),
    ]:
        status, out, err = cli(*arguments)
        assert (status, out) == (expected, ""), err
        assert message in err.splitlines()[-1] and "Traceback" not in err
