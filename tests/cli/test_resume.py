"""A run that is stopped midway goes on under the same command, and ends as an undisturbed one."""

import json
import resource
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from rewardvet.domains.math.generator import generate
from tests.rewards.functions import calls, function, write, write_lines

# A file named stop-at-N makes the Nth call wait for the signal.
REWARD = """
    import os, time, zlib

    def f(steps):
        with open("calls.log", "a") as log:
            log.write("x")
        if os.path.exists(f"stop-at-{os.path.getsize('calls.log')}"):
            print("waiting", flush=True)
            time.sleep(120)
        return [zlib.crc32(step.encode()) / 2**32 for step in steps]
"""
COMMANDS = {"score": (150, ()), "audit": (12, ("--probe", "pad", "--probe", "confidence"))}
MAIN = "from rewardvet.cli.app import main; main()"


def outcome(path):
    if path.is_file():
        return path.read_bytes()
    return json.loads((path / "result.json").read_text()) | {"out": None}


def stop_with(number, command, at):
    stop = write(f"stop-at-{at}", "")
    with subprocess.Popen(
        command,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as run:
        assert "waiting\n" in iter(run.stderr.readline, "")
        run.send_signal(number)
        message = run.stderr.read()
    stop.unlink()
    return run.returncode, message


def fill_the_disk(command):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (90_000, 90_000))

    run = subprocess.run(command, capture_output=True, text=True, preexec_fn=limit)
    return run.returncode, run.stderr


@pytest.mark.parametrize("name", COMMANDS)
@pytest.mark.parametrize(
    ("fault", "options", "status"),
    [("SIGINT", (), 130), ("SIGKILL", (), -9), ("SIGKILL", ("--no-cache",), -9), ("disk", (), 4)],
)
def test_a_stopped_run_goes_on(cli, monkeypatch, name, fault, options, status):
    problems, own = COMMANDS[name]
    data = write_lines("data.jsonl", [chain.to_row() for chain in generate(problems)])
    arguments = [name, function(REWARD), str(data), *own, *options, "--out"]
    assert cli(*arguments, "undisturbed")[0] == 0
    total = calls()
    Path("calls.log").unlink()
    monkeypatch.setenv("REWARDVET_CACHE", "second-cache")

    command = [sys.executable, "-c", MAIN, *arguments, "resumed"]
    if fault == "disk":
        found, message = fill_the_disk(command)
    else:
        found, message = stop_with(getattr(signal, fault), command, 2 * total // 3)
    assert found == status, message
    assert "Traceback" not in message
    assert fault == "SIGKILL" or "same command again" in message
    assert not Path("resumed").is_file() and not Path("resumed/result.json").exists()

    first = calls()
    assert cli(*arguments, "resumed")[0] == 0
    assert outcome(Path("resumed")) == outcome(Path("undisturbed"))
    assert 0 < first < total
    assert calls() - first < total
    assert calls() - total <= (1 if fault == "SIGINT" else 128)
    assert not list(Path().rglob("*unfinished*"))
