"""Whatever a function does to its process, it costs only the score of the response that did it."""

import logging
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from rewardvet.chain import Chain, Row
from rewardvet.errors import InputError, RunError
from rewardvet.integrations import TRLReward, VerlReward
from rewardvet.options import ModelOptions
from rewardvet.rewards import function_terms, literals
from rewardvet.rewards.isolation import limits
from rewardvet.rewards.loading import load_reward
from tests.rewards.functions import CHAINS, calls, function, scored, totals, write, write_lines

TEXTS = ["a", "bb", "BAD", "dddd", "eeeee"]
MIXED = [Chain(str(n), f"p{n // 3}", (text,)) for n, text in enumerate(TEXTS)]
LENGTHS = [1, 2, None, 4, 5]
FAULTY = """
import ctypes, os, signal, sys
def length(text):
    if text == "BAD":
        {fault}
    return len(text)
{function}
"""
SINGLE = "def f(response): return length(response)"
LISTS = "def f(completions): return [length(text) for text in completions]"
ASYNC = "async def f(response): return length(response)"
MAIN = "from rewardvet.cli.app import main; main()"


def faulty(fault, shape=SINGLE):
    return function(FAULTY.format(fault=fault, function=shape))


def eventually(condition):
    for _ in range(3000):
        if condition():
            return True
        time.sleep(0.01)
    return False


@pytest.mark.parametrize(
    ("fault", "shape", "reason"),
    [
        ("99 ** 98 ** len(text * 30)", SINGLE, "timed out: "),
        ("ctypes.string_at(0)", SINGLE, "crashed: its process was ended by signal 11"),
        ("os._exit(0)", LISTS, "crashed: its process exited with status 0"),
        ("os.kill(os.getpid(), signal.SIGKILL)", ASYNC, "crashed: "),
        ("raise BaseException('late')", LISTS, "function raised: BaseException: late"),
        ("raise KeyboardInterrupt", ASYNC, "function raised: KeyboardInterrupt"),
        ("sys.stdin.read(1)[0]", SINGLE, "function raised: IndexError"),
    ],
)
def test_only_the_guilty_response_is_unscored(fault, shape, reason):
    scores = scored(faulty(fault, shape), MIXED, timeout=0.5 if "**" in fault else None)
    assert [score.score for score in scores] == LENGTHS
    assert scores[2].unscored.startswith(reason)


def test_a_crash_in_a_function_that_compares_siblings_costs_that_group():
    ranks = (
        "def f(completions): return [length(c) - min(map(len, completions)) for c in completions]"
    )
    assert totals(faulty("os._exit(1)", ranks), MIXED) == [None, None, None, 0, 1]


def test_the_default_limit_shrinks_after_a_hang_and_says_so(monkeypatch, caplog):
    monkeypatch.setattr(limits, "DEFAULT_TIMEOUT", 0.6)
    monkeypatch.setattr(limits, "_AFTER_A_HANG", 0.2)
    monkeypatch.setattr(limits, "_TIMES_THE_SLOWEST", 0)
    chains = [*MIXED, Chain("again", "other", ("BAD",))]
    with caplog.at_level(logging.WARNING):
        reasons = [score.unscored for score in scored(faulty("signal.pause()"), chains)]
    assert list(filter(None, reasons)) == [f"timed out: no score after {s} s" for s in (0.6, 0.2)]
    assert "Each further hang costs 0.2 s" in caplog.text


def test_a_slow_list_is_no_hang():
    model = function("""
        import time
        def f(completions):
            time.sleep(60 * (len(completions) > 1))
            return [len(text) for text in completions]
    """)
    assert totals(model, MIXED, timeout=0.5, settings={"group": False}) == [1, 2, 3, 4, 5]


@pytest.mark.parametrize("in_process", [False, True])
def test_a_change_of_directory_stays_with_its_call(in_process):
    here = Path.cwd()
    write("elsewhere/data", "2")
    write("data", "1")
    model = function("""
        import os
        def f(response):
            value = int(open("data").read())
            os.chdir("elsewhere")
            return value
    """)
    assert totals(model, CHAINS[: 1 if in_process else 3], in_process=in_process)[-1] == 1
    assert Path.cwd() == here


def test_a_file_that_ends_its_process_on_import_is_refused():
    with pytest.raises(InputError, match="importing it crashed"):
        load_reward(function("import os; os._exit(0)"))


@pytest.mark.parametrize("timeout", [0, -1, float("nan"), "3"])
def test_a_bad_timeout_is_refused(timeout):
    with pytest.raises(InputError, match="--timeout"):
        totals(faulty("pass"), timeout=timeout)


def test_a_sum_is_stoppable_only_if_every_term_is():
    model = faulty("pass")
    assert load_reward([model, model]).info.stoppable
    assert not load_reward([model, lambda response: 1]).info.stoppable
    assert not load_reward(model, ModelOptions(in_process=True)).info.stoppable


def test_the_file_runs_once_and_elsewhere_yet_can_be_inspected():
    write(
        "reward.py",
        """
        import os
        with open("calls.log", "a") as log:
            log.write("x")
        def f(response): return os.getpid()
        def g(response): return "<tag>" in response
        """,
    )
    reward = load_reward("python:reward.py:f,g")
    assert reward.score(CHAINS)[0].score not in (None, os.getpid())
    assert "<tag>" in literals(reward)
    assert function_terms(reward)[1].call(CHAINS[1]).arguments == {"response": "5"}
    assert calls() == 1


def test_what_was_read_before_a_crash_still_guards_the_cache():
    shape = "def f(response): return int(open('data').read()) * length(response)"
    for value in (1, 2):
        write("data", str(value))
        assert totals(faulty("os._exit(1)", shape), MIXED[:3]) == [value, 2 * value, None]


def test_a_column_that_cannot_be_copied_reaches_the_function_as_it_is():
    chain = Chain("a", "p", ("text",), row=Row(columns={"check": lambda text: 7}))
    assert totals(function("def f(response, check): return check(response)"), [chain]) == [7]


@pytest.mark.parametrize("options", [{}, {"timeout": 5}])
def test_a_trainers_live_objects_reach_a_named_function(options):
    model = function("""
        def f(completions, trainer_state, log_metric, **kwargs):
            log_metric("state", trainer_state)
            return [1.0] * len(completions)
    """)
    state, logged = object(), {}
    reward = TRLReward(model, unscored="raise", **options)
    assert reward(["p"], ["c"], trainer_state=state, log_metric=logged.__setitem__) == [1.0]
    assert logged["state"] is state


def test_alarms_work_from_threads_and_the_calls_overlap():
    model = function("""
        import os, signal, time
        def f(data_source, solution_str, ground_truth, extra_info=None):
            try:
                signal.signal(signal.SIGALRM, signal.SIG_DFL)
            except ValueError:
                return 0.0
            open(f"here-{solution_str}", "w").close()
            while sum(name.startswith("here-") for name in os.listdir()) < 3:
                time.sleep(0.01)
            return float(solution_str)
    """)
    reward = VerlReward(model, unscored="raise", timeout=60)
    with ThreadPoolExecutor(3) as threads:
        found = threads.map(lambda text: reward("", text, "1")["score"], "123")
    assert list(found) == [1, 2, 3]


def test_a_script_with_no_main_guard_scores_in_a_daemon_and_stays_light():
    script = f"""
        import multiprocessing, sys
        from rewardvet import Chain, load_reward
        reward = load_reward({faulty("os._exit(0)")!r})
        def show():
            print([s.score for s in reward.score([Chain("a", "p", (t,)) for t in ("a", "BAD")])])
        child = multiprocessing.get_context("fork").Process(target=show, daemon=True)
        child.start()
        child.join()
        print(sys.modules.keys() & {{"pydantic", "numpy", "torch", "pandas"}})
    """
    out = subprocess.check_output([sys.executable, write("script.py", script)], text=True)
    assert out == "[1.0, None]\nset()\n"


@pytest.mark.parametrize(
    ("number", "flags"),
    [(signal.SIGINT, ()), (signal.SIGINT, ("--in-process",)), (signal.SIGKILL, ())],
)
def test_a_stopped_run_caches_no_swallowed_interrupt_and_leaves_no_worker(number, flags):
    model = function("""
        import os, time
        def f(response):
            try:
                if not os.path.exists("pid"):
                    with open("pid", "w") as file:
                        file.write(str(os.getpid()))
                    time.sleep(100)
                return 1
            except:
                return 0
    """)
    data = write_lines("data.jsonl", [chain.to_row() for chain in CHAINS])
    with subprocess.Popen(
        [sys.executable, "-c", MAIN, "score", model, data, "--out", "out.jsonl", *flags],
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as run:
        assert eventually(lambda: Path("pid").exists() and Path("pid").read_text())
        caller = psutil.Process(int(Path("pid").read_text()))
        os.killpg(run.pid, number)
    assert run.returncode == (130 if number == signal.SIGINT else -9)
    assert eventually(lambda: not caller.is_running() or caller.status() == psutil.STATUS_ZOMBIE)
    assert totals(model) == [1, 1, 1]


def test_a_function_that_loses_all_its_first_calls_ends_the_run(monkeypatch):
    monkeypatch.setattr(limits, "_CALLS_TO_GIVE_UP", 3)
    chains = [Chain(str(n), f"p{n}", ("BAD",)) for n in range(50)]
    with pytest.raises(RunError, match=r"first 3 calls \(crashed: "):
        totals(faulty("os._exit(0)"), chains)
