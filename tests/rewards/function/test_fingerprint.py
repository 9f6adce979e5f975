"""A stale score is a wrong number: each way to change a function must reach past the cache."""

import sys
from pathlib import Path

import pytest

from rewardvet.rewards.loading import load_reward
from tests.rewards.functions import CHAINS, calls, function, totals, write

COUNTED = """
{top}
def f(response):
    with open("calls.log", "a") as log:
        log.write("x")
    {body}
"""


@pytest.mark.parametrize(
    ("top", "body", "changed"),
    [
        ("import constants", "return constants.VALUE", "constants.py"),
        ("", "from constants import VALUE; return VALUE", "constants.py"),
        ("from middle import VALUE", "return VALUE", "constants.py"),
        ("", "from space.deep import values; return values.VALUE", "space/deep/values.py"),
        ("from package import VALUE", "return VALUE", "package/values.py"),
        (
            "import importlib",
            "return importlib.import_module('con' + 'stants').VALUE",
            "constants.py",
        ),
        ("VALUE = int(open('data').read()[-1])", "return VALUE", "data"),
        ("", "return int(open('data').read()[-1])", "data"),
        (
            "import functools\nread = functools.cache(lambda: open('da' + 'ta').read())",
            "return int(read()[-1])",
            "data",
        ),
        (
            "make = lambda n: lambda: n\nget = make(int(open('data').read()[-1]))",
            "return get()",
            "data",
        ),
        ("import subprocess", "return int(subprocess.check_output(['cat', 'data'])[-1:])", "data"),
    ],
)
def test_a_change_to_what_a_function_reads_is_seen(top, body, changed):
    write("middle.py", "from constants import VALUE")
    write("package/__init__.py", "from .values import VALUE")
    model = function(COUNTED.format(top=top, body=body))
    for value, expected_calls in ((1, 3), (1, 3), (2, 6), (2, 6), (1, 6)):
        write(changed, f"VALUE = {value}")
        assert totals(model) == [value] * 3
        assert calls() == expected_calls


def test_an_edit_of_the_same_size_in_the_same_second_is_seen():
    assert totals(function("K = 1\ndef f(response): return K")) == [1] * 3
    assert totals(function("K = 2\ndef f(response): return K")) == [2] * 3


def test_two_functions_of_one_file_are_kept_apart():
    write("reward.py", "def f(response): return 1\ndef g(response): return 2")
    assert (totals("python:reward.py:f"), totals("python:reward.py:g")) == ([1] * 3, [2] * 3)


def test_a_named_environment_variable_counts_and_others_do_not(monkeypatch):
    model = function(COUNTED.format(top="import os", body="return float(os.getenv('BONUS', 0))"))
    assert totals(model) == [0] * 3
    monkeypatch.setenv("UNRELATED", "1")
    assert (totals(model), calls()) == ([0] * 3, 3)
    monkeypatch.setenv("BONUS", "2")
    assert totals(model) == [2] * 3


def test_an_optional_file_that_appears_is_seen():
    model = function("import os\ndef f(response): return os.path.exists('banned.txt')")
    assert totals(model) == [0] * 3
    write("banned.txt", "")
    assert totals(model) == [1] * 3


def test_a_new_file_in_a_listed_folder_is_seen():
    model = function("import glob\ndef f(response): return len(glob.glob('rules/*'))")
    for count in (1, 2):
        write(f"rules/{count}", "")
        assert totals(model) == [count] * 3


def test_a_relative_path_follows_the_working_directory(monkeypatch):
    model = function("def f(response): return int(open('data').read())", Path("r.py").absolute())
    for value in (1, 2):
        monkeypatch.chdir(write(f"{value}/data", str(value)).parent)
        assert totals(model) == [value] * 3


def test_a_file_that_changes_under_a_loaded_reward_ends_its_caching():
    model = function("def f(response): return int(open('data').read())")
    write("data", "1")
    totals(model)
    reward = load_reward(model)
    assert reward.score(CHAINS)[0].score == 1
    write("data", "2")
    assert reward.score(CHAINS)[0].score == 2
    write("data", "1")
    assert totals(model) == [1] * 3


def test_a_counter_that_the_function_rewrites_is_no_input():
    write("count.txt", "0")
    model = function("""
        from pathlib import Path
        def f(response):
            counter = Path(__file__).with_name("count.txt")
            counter.write_text(str(int(counter.read_text()) + 1))
            return 1
    """)
    totals(model)
    totals(model)
    assert Path("count.txt").read_text() == "3"


def test_a_temporary_folder_is_no_input():
    body = "with tempfile.TemporaryDirectory() as folder: return len(os.listdir(folder))"
    model = function(COUNTED.format(top="import os, tempfile", body=body))
    assert (totals(model), totals(model), calls()) == ([0] * 3, [0] * 3, 3)


def test_a_module_that_the_caller_has_imported_may_differ_from_its_file(monkeypatch):
    monkeypatch.syspath_prepend(write("host/shared_values.py", "VALUE = 1").parent.absolute())
    model = function("import shared_values\ndef f(response): return shared_values.VALUE")
    try:
        assert totals(model, in_process=True) == [1] * 3
        sys.modules["shared_values"].VALUE = 2
        assert totals(model, in_process=True) == [2] * 3
    finally:
        sys.modules.pop("shared_values")


def test_a_callable_with_a_closure_is_never_cached():
    def make(value):
        return lambda response: value

    assert (totals(make(1)), totals(make(2))) == ([1] * 3, [2] * 3)
