"""Real Ray workers give the scores of one undisturbed process."""

import json
from importlib.util import find_spec
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rewardvet.chain import Chain
from rewardvet.errors import InputError
from rewardvet.options import ModelOptions
from rewardvet.rewards.loading import load_reward
from rewardvet.rewards.preflight import base_rewards
from rewardvet.rewards.workers import Distributed, Worker, _Model, cut_tasks
from tests.rewards.ray_host import ray_host

REWARDS = """
import os, signal, time
from pathlib import Path

HERE = Path(__file__).parent

def steady(problem, steps):
    print("noise that must stay off stdout")
    return [len(problem + step) % 17 / 17 for step in steps]

def dies_once(problem, steps):
    if problem == "Problem 7" and "2" in steps[-1] and not (HERE / "died").exists():
        (HERE / "died").touch()
        os.kill(os.getpid(), signal.SIGKILL)
    return steady(problem, steps)

def always_dies(problem):
    os.kill(os.getpid(), signal.SIGKILL)

def process_id(response):
    (HERE / f"{os.getpid()}.seen").touch()
    deadline = time.monotonic() + 120
    while len(list(HERE.glob("*.seen"))) < 2 and time.monotonic() < deadline:
        time.sleep(0.05)
    return os.getpid()
"""

# Siblings lie apart in the file.
ROWS = [
    {"id": f"{p}-{s}", "problem": f"Problem {p}", "steps": ["Add them.", f"So {s}" + "!" * (p + s)]}
    for s in range(4)
    for p in range(12)
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("workers")
    (folder / "rewards.py").write_text(REWARDS)
    (folder / "chains.jsonl").write_text("".join(json.dumps(row) + "\n" for row in ROWS))
    return folder


@pytest.fixture(scope="module")
def isolated_cli(folder):
    if find_spec("ray") is None:
        pytest.skip("ray is not installed")
    with ray_host(folder) as call:
        yield call


@pytest.fixture
def score(folder, tmp_path):
    def call(cli, model, *options):
        out = tmp_path / "scores.jsonl"
        arguments = (model, folder / "chains.jsonl", "--out", out, "--json", "--no-cache")
        status, stdout, stderr = cli("score", *arguments, *options)
        assert status == 0, stderr
        return json.loads(stdout), [json.loads(line) for line in out.read_text().splitlines()]

    return call


def function(folder, name):
    return f"python:{folder / 'rewards.py'}:{name}"


def test_each_problem_goes_to_one_worker_and_both_work(isolated_cli, score, folder):
    result, rows = score(isolated_cli, function(folder, "process_id"), "--workers", 2)
    assert [row["id"] for row in rows] == [row["id"] for row in ROWS]
    assert len({row["score"] for row in rows}) == 2
    assert len({(row["id"].split("-")[0], row["score"]) for row in rows}) == 12
    assert result["model"]["aggregate"] is None


def test_a_worker_killed_midway(isolated_cli, cli, score, folder):
    _, expected = score(cli, function(folder, "steady"))
    _, rows = score(isolated_cli, function(folder, "dies_once"), "--workers", 2)
    assert (folder / "died").exists()
    assert rows == expected


def test_a_task_that_kills_every_worker_stops_the_run(isolated_cli, folder):
    model = function(folder, "always_dies")
    status, _, stderr = isolated_cli("score", model, "chains.jsonl", "--out", "x", "--workers", 1)
    assert status == 4
    assert "A worker kept dying while scoring 0-0 and 47 more" in stderr
    assert not (folder / "x").exists()


def test_a_checkpoint_on_a_worker(isolated_cli, cli, score, folder):
    from tests.inference import tiny

    model = tiny.qwen_prm(folder / "prm")
    _, expected = score(cli, model, "--device", "cpu")
    _, rows = score(isolated_cli, "./prm", "--device", "cpu", "--workers", 1)
    assert len({row["score"] for row in rows}) > 10
    for row, wanted in zip(rows, expected, strict=True):
        assert row["step_scores"] == pytest.approx(wanted["step_scores"], abs=1e-5)


def test_the_parts_of_a_model_share_workers(isolated_cli, cli, score, folder):
    part = f"[[parts]]\nmodel = '{function(folder, 'steady')}'\n"
    (folder / "sum.toml").write_text(f"{part}\n{part}aggregate = 'last'\n")
    _, expected = score(cli, folder / "sum.toml", "--trust")
    # On two CPUs, a second pair of workers would never start.
    _, rows = score(isolated_cli, folder / "sum.toml", "--trust", "--workers", 2)
    assert rows == expected


def test_joining_a_running_cluster(isolated_cli, cli, score, folder):
    model = function(folder, "steady")
    _, expected = score(cli, model)
    _, rows = score(isolated_cli, model, "--ray", "HEAD", "--workers", 1)
    assert rows == expected


@pytest.mark.parametrize("address", ["127.0.0.1:1", "127.0.0.1"])
def test_no_cluster_at_the_address(isolated_cli, folder, address):
    model = function(folder, "steady")
    status, _, stderr = isolated_cli("score", model, "chains.jsonl", "--out", "x", "--ray", address)
    assert status == 2
    assert f"--ray {address}: cannot join" in stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [({"workers": 0}, "give 1 or more"), ({"workers": 2, "device": "cuda:1"}, "CUDA_VISIBLE")],
)
def test_bad_options(folder, options, message):
    with pytest.raises(InputError, match=message):
        load_reward(function(folder, "steady"), ModelOptions(**options))


def test_the_preflight_check_loads_no_model_outside_the_workers(folder):
    reward = load_reward(function(folder, "steady"), ModelOptions(workers=2))
    assert list(map(type, base_rewards(reward))) == [Distributed]


def test_a_worker_refuses_a_model_that_differs_from_the_callers():
    from tests.inference import tiny

    model = tiny.qwen_prm(Path("prm"))
    here, there = (load_reward(model, ModelOptions(dtype=d)) for d in ("float32", "bfloat16"))
    with pytest.raises(InputError, match="Give --dtype"):
        Worker().score(_Model("key", lambda: there, here.info, True), [Chain("a", "Q", ("S",))])


@given(st.lists(st.integers(0, 30), max_size=300), st.integers(1, 8))
def test_tasks_hold_whole_problems_and_every_chain_once(problems, workers):
    chains = [Chain(str(index), str(problem), ("S",)) for index, problem in enumerate(problems)]
    tasks = cut_tasks(chains, workers)
    assert sorted(chain.id for task in tasks for chain in task) == sorted(c.id for c in chains)
    assert sum(len({chain.problem for chain in task}) for task in tasks) == len(set(problems))
