import gzip
import json

import pytest

from rewardvet.errors import InputError
from rewardvet.runs.files import check_writable, whole_file, write_rows
from rewardvet.runs.folder import finish_run, open_run, read_result, scratch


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
