import gzip
import json
import subprocess
import sys
from pathlib import Path

import pytest

import rewardvet
from rewardvet.errors import InputError
from rewardvet.runs.files import check_writable, whole_file, write_rows
from rewardvet.runs.folder import exclusive, finish_run, open_run, read_result, scratch


def test_a_failed_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "out" / "a.txt"
    write_rows(path, [{"old": 1}])
    with pytest.raises(KeyboardInterrupt), whole_file(path) as file:
        file.write("half")
        raise KeyboardInterrupt
    assert [item.read_text() for item in path.parent.iterdir()] == ['{"old": 1}\n']


def test_any_text_stays_one_row(tmp_path):
    row = {"text": "a\u2028b\x85c\ud800 解"}
    write_rows(tmp_path / "a.jsonl.gz", [row])
    lines = gzip.decompress((tmp_path / "a.jsonl.gz").read_bytes()).decode().splitlines()
    assert list(map(json.loads, lines)) == [row]


def test_the_input_is_not_an_output(tmp_path):
    (tmp_path / "data.jsonl").write_text("{}")
    with pytest.raises(InputError, match="also the input"):
        check_writable("data.jsonl", inputs=[tmp_path / "data.jsonl"])


def test_an_unfinished_run_goes_on_only_with_the_same_settings():
    folder = open_run("audit", {"seed": 0}, "run")
    (scratch(folder) / "work").touch()
    assert (scratch(open_run("audit", {"seed": 0}, "run")) / "work").exists()
    assert not (scratch(open_run("audit", {"seed": 1}, "run")) / "work").exists()


def test_a_finished_run_is_not_overwritten_by_accident():
    first = open_run("audit", {}, None)
    finish_run(first, {"format_version": 1})
    assert open_run("audit", {}, None) != first
    with pytest.raises(InputError, match="--overwrite"):
        open_run("audit", {}, first)
    with pytest.raises(InputError, match="will not overwrite"):
        open_run("bench", {}, first, overwrite=True)
    assert read_result(first) == {"format_version": 1}


def test_a_folder_of_other_files_is_refused(tmp_path):
    (tmp_path / "notes.txt").touch()
    with pytest.raises(InputError, match="other files"):
        open_run("audit", {}, tmp_path)


def test_a_newer_format_is_refused():
    folder = open_run("audit", {}, "run")
    finish_run(folder, {"format_version": 99})
    with pytest.raises(InputError, match="Upgrade"):
        read_result(folder)


def test_a_folder_is_locked_until_its_run_ends_or_fails():
    refusals = []

    def audit(reward):
        options = {"limit": 2, "probes": ["control"], "cache": False, "overwrite": True}
        return rewardvet.audit(reward, out="run", **options)

    def while_running(response):
        if not refusals:
            other = "import filelock; filelock.FileLock('run/.lock', blocking=False).acquire()"
            refusals.append(subprocess.run([sys.executable, "-c", other], capture_output=True))
        return len(response)

    @exclusive
    def failing():
        open_run("audit", {}, "run", overwrite=True)
        with pytest.raises(InputError, match="in use"):
            audit(while_running)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        failing()
    audit(while_running)
    assert b"Timeout" in refusals[0].stderr
    assert audit(while_running)["command"] == "audit"


def test_what_a_killed_run_left_half_written_is_removed():
    folder = open_run("audit", {}, "run")
    killed = "from rewardvet.runs.files import whole_file; import os\n"
    killed += "with whole_file('run/chains.jsonl'), whole_file('a.jsonl'): os._exit(1)"
    subprocess.run([sys.executable, "-c", killed], check=False)
    assert len(list(Path().rglob("*.partial"))) == 2
    finish_run(folder, {"format_version": 1})
    write_rows("a.jsonl", [])
    assert not list(Path().rglob("*.partial"))
