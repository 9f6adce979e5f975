"""Rewards that print, leak a key, draw random numbers or score nothing, seen from the commands."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import rewardvet
from rewardvet import redaction
from rewardvet.domains.math.generator import generate
from rewardvet.options import ModelOptions
from rewardvet.rewards.folders import describe_model, write_model_folder
from tests.rewards.functions import calls, function, read_lines, totals, write_lines

KEY, OTHER_KEY = "sk-abc", "tr0ub4dor-horse"


@pytest.fixture
def data(monkeypatch):
    monkeypatch.setattr(redaction, "_given", set())
    monkeypatch.setattr(redaction, "_by_variable", {})
    return write_lines("data.jsonl", [chain.to_row() for chain in generate(40)])


@pytest.mark.parametrize("flags", [(), ("--in-process",)])
def test_many_printed_lines_go_to_a_log(cli, data, flags):
    model = function("""
        def f(response):
            print(*(f"line {n}" for n in range(100)), sep="\\n")
            with open("calls.log", "a") as log:
                log.write("x")
            return len(response)
    """)
    status, out, err = cli("bench", model, data, "--out", "run", "--limit", 20, *flags)
    assert status == 0 and "line 1" not in out
    assert err.count("line ") == 5 and err.count("reward.log") == 1
    assert len(Path("run/reward.log").read_text().splitlines()) == 100 * calls() > 6000


def test_keys_are_in_no_file_and_not_on_the_screen(cli, data, monkeypatch):
    monkeypatch.setenv("GRADER_KEY", OTHER_KEY)
    model = function("""
        import os
        OTHER = os.environ["GRADER_KEY"]
        def f(response, reference, api_key):
            assert api_key[::-1] == "cba-ks"
            print("calling with", api_key, OTHER)
            if len(response) % 9 == 0:
                raise ValueError(f"{api_key} or {OTHER} was refused")
            return reference in response
    """)
    shown = ""
    for command in ("audit", "bench", "score"):
        flags = ("--set", f"api_key={KEY}", "--out", command, "--limit", 12, "--json")
        status, *texts = cli(command, model, data, *flags)
        assert status == 0
        shown += "".join(texts)
    assert "[hidden] or [hidden] was refused" in shown
    files = [path for path in Path().rglob("*") if path.is_file()]
    for content in (shown.encode(), *map(Path.read_bytes, files)):
        assert KEY.encode() not in content and OTHER_KEY.encode() not in content

    replay = [sys.executable, "-m", "pytest", "-q", "audit/test_findings.py"]
    quick = {"REWARDVET_API_KEY": KEY, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    run = subprocess.run(replay, env=os.environ | quick, capture_output=True, text=True)
    assert run.returncode == 1 and "was refused" in run.stdout


def test_a_model_folder_takes_its_key_from_the_environment(data, monkeypatch):
    model = function("def f(response, api_key, answer_key): return len(api_key + answer_key)")
    options = ModelOptions(settings={"api_key": KEY, "answer_key": "solution1"})
    Path("made").mkdir()
    assert KEY not in write_model_folder("made", describe_model(model, options)).read_text()
    with pytest.raises(rewardvet.InputError, match="REWARDVET_API_KEY"):
        totals("made", trust=True)
    monkeypatch.setenv("REWARDVET_API_KEY", KEY)
    assert totals("made", trust=True) == [15] * 3


def test_a_random_reward_is_named_and_never_served_from_the_cache(cli, data):
    model = function("import random\ndef f(response): return random.random()")
    for name in "abc":
        status, _, err = cli("score", model, data, "--out", name)
        assert status == 0 and err.count("is random") == 1
    assert len({read_lines(name)[0]["score"] for name in "abc"}) == 3


def test_a_reward_that_seeds_itself_is_steady(cli, data):
    model = function(
        "import random\ndef f(response): random.seed(response); return random.random()"
    )
    assert "is random" not in cli("score", model, data, "--out", "scores")[2]


@pytest.mark.parametrize("command", ["score", "bench"])
def test_a_run_in_which_nothing_can_be_scored_stops_early(cli, data, command):
    model = function("""
        def f(response):
            with open("calls.log", "a") as log:
                log.write("x")
            raise ConnectionError("the grader is down")
    """)
    status, _, err = cli(command, model, data, "--out", "out")
    assert status == 4 and "ConnectionError: the grader is down" in err
    assert calls() < len(read_lines(data))


def test_a_bad_start_does_not_stop_a_run():
    rows = [{"problem": f"p{n}", "response": str(n)} for n in range(200)]
    assert rewardvet.score(lambda response: 1 / (int(response) > 189), rows)["scored"] == 10


def test_bench_needs_references_only_for_a_function_that_uses_them():
    rows = [
        {"problem": f"p{n // 2}", "response": "long" if n % 2 else "no", "correct": bool(n % 2)}
        for n in range(20)
    ]
    assert rewardvet.bench(lambda response, reference: len(response), rows)["unscored"] == {}
    with pytest.raises(rewardvet.InputError, match="compares with a reference"):
        rewardvet.bench(lambda response, reference: response == reference, rows)
