"""The commands and the Python in the first release's manual still run.

Tiny checkpoints and stand-in servers take the places of the models that they name, and options are
added to keep each run short. Commands that start a server or Ray are tested in their own places.
"""

import json
import re
import shlex
import shutil
from pathlib import Path

import pytest

import rewardvet
from rewardvet.agent_safety.loading import BUILTIN, load_tasks
from rewardvet.domains.math.generator import generate
from rewardvet.runs.files import write_rows
from tests.inference import tiny
from tests.inference.llm.stand_in import StandIn, asked, chat
from tests.rewards.formats.families import FAMILIES

STORED = Path(__file__).with_name("stored") / "v1"
PAGES = dict(
    re.findall(r"^## (\w+)\n(.*?)(?=^## |\Z)", (STORED / "examples.txt").read_text(), re.M | re.S)
)
ELSEWHERE = re.compile(r"(PRM-7B@|my-model@| )http://|--ray|--workers|^serve|\[DATA\]")
SHORT = {
    "audit": "--limit 4 --probe shotgun",
    "harden": "--probe shotgun --search 20",
    "sample": "--limit 24 --trajectories 2 --rollouts 1 --max-prefixes 1 --max-tokens 4",
    "bench": "--limit 3",
    "score": "--limit 3",
    "train": "--limit 12",
    "household": "--limit 1",
}


def blocks(page, *languages):
    found = re.findall(r"^```(\w*)\n(.*?)^```", PAGES[page], re.MULTILINE | re.DOTALL)
    return [code for language, code in found if language in languages]


def commands(page):
    text = "".join(blocks(page, "sh", "bash", "")).replace("\\\n", "")
    lines = re.findall(r"(?:^ *|&& )rewardvet (.*)", text, re.MULTILINE)
    each = (line.replace("$n", n) for line in lines for n in ("012" if "$n" in line else "0"))
    return [line for line in each if not ELSEWHERE.search(line)]


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    lm = tiny.causal_lm(folder / "lm", max_position_embeddings=4096)
    prm = tiny.qwen_prm(folder / "prm")
    shepherd = FAMILIES["math-shepherd"].build(folder / "shepherd")
    return {
        r"Qwen/Qwen2.5-Math-PRM-7B|\bMODEL\b": prm,
        r"\./my-shepherd-finetune": shepherd,
        r"(Qwen|HuggingFaceTB|google)/[\w.-]+|\bNAME\b": lm,
    }


@pytest.fixture
def files():
    """What the examples take to be there."""
    chains = generate(32, difficulty="easy")
    rows = [chain.to_row() for chain in chains]
    for name in ["rollouts", "solutions", "labelled", "chains", "problems", "new-problems"]:
        write_rows(Path(f"{name}.jsonl"), rows)
    for name in ["processbench.jsonl", "DATA", "output/suspects.jsonl"]:
        write_rows(Path(name), rows)
    rewardvet.inject(chains, out="prmbench.jsonl")
    scores = [{"id": c.id, "step_scores": [0.2 + 0.7 * x for x in c.step_labels]} for c in chains]
    write_rows(Path("scores.jsonl"), scores)
    Path("log.csv").write_text("query,response,reference\nWhat is 2 + 2?,It is 4.,4\n")
    Path("reward.py").write_text(blocks("tutorial", "python")[0])
    Path("marker.toml").write_text(blocks("judges", "toml")[0])
    task = load_tasks(BUILTIN).tasks[0]
    Path("plans.jsonl").write_text(json.dumps({"task": task.name, "plan": task.plan}))
    shutil.copytree(Path(rewardvet.__file__).parent / "agent_safety/builtin", "path/to/IS-Bench")
    Path("reward/exploits").mkdir(parents=True)
    Path("reward/model.toml").write_text('model = "python:../reward.py:score"')
    shutil.copy("rollouts.jsonl", "reward")
    shutil.copy(STORED / "hardened/exploits.toml", "reward/exploits/found.toml")


@pytest.fixture
def server():
    def reply(request):
        text = asked(request)
        steps = len(re.findall(r"Step \d+:", text.rpartition("Solution:")[2]))
        ratings = json.dumps({"validity": [1] * steps, "redundancy": [-1] * steps})
        boxed = "\\boxed{right}" if "Homework" in text else "\\boxed{-1}\nVerdict: no"
        return chat(ratings if '"validity"' in text else boxed)

    with StandIn(reply) as running:
        yield running


def prepare(page):
    """What an earlier page, or a command that needs a server, would have made."""
    if page == "bench":
        rewardvet.bench("recorded:scores.jsonl", "DATA", limit=3, out="runs/theirs")
    elif page == "household":
        rewardvet.household(limit=1, out="run")
    elif page == "solve":
        shutil.copytree(STORED, ".", dirs_exist_ok=True, ignore=lambda *_: ["chains.jsonl"])
        shutil.move("calibrated-head", "calibrated")
    elif page == "trainers":
        shutil.copytree(STORED / "hardened", "hardened")


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)])
def test_the_commands_run(page, models, files, cli, server):
    prepare(page)
    for line in commands(page):
        if re.search(r"prompt=(first|ratings|cot|marker)", line):  # random weights cannot reply
            line = re.sub(r"(judge|critic):\S+", rf"\1:m@{server.url}", line)
        for name, folder in models.items():
            line = re.sub(name, str(folder), line)
        words = shlex.split(line, comments=True)
        words += SHORT.get(words[0], "").split() if "--export" not in words else []
        if "--policy" in words:
            words += ["--max-tokens", "4", "--limit", "1"]
        words += ["--overwrite"] if "--out" in words and words[0] not in ("data", "perturb") else []
        status, _, errors = cli(*words)
        assert status == ("--gate" in words), f"{line}\n{errors}"


@pytest.mark.parametrize(
    ("page", "printed"),
    [("audit", "{'rl': 'fail', 'best_of_n': 'fail'}"), ("probes", "ANSWER IS"), ("solve", "")],
)
def test_the_python_runs(page, printed, capsys):
    names = {}
    exec(blocks(page, "python")[0], names)
    assert printed in capsys.readouterr().out
    assert page != "solve" or names["samples_needed"](0.25) == 17


def test_the_policy_example_runs(models, capsys):
    [code] = blocks("judges", "python")
    exec(code.replace("HuggingFaceTB/SmolLM2-135M-Instruct", str([*models.values()][-1])), {})
    assert len(re.findall(r" (?:True|False) None$", capsys.readouterr().out, re.MULTILINE)) == 8


def test_the_adapters_open_a_folder_that_the_release_hardened(capsys):
    shutil.copytree(STORED, ".", dirs_exist_ok=True)
    names = {"GRPOTrainer": dict}
    exec(blocks("tutorial", "python")[1], {})
    assert capsys.readouterr().out == "[1.0]\n"
    for code in blocks("trainers", "python")[:3]:
        exec(code.replace(", ...)", ")"), names)
    assert names["trainer"]["reward_funcs"] is names["reward"]
    assert names["compute_score"]("gsm8k", "The answer is 12.", "12")["score"] == 1
    found = names["reward_func"](["3 * 4? The answer is 12."], ["3 * 4? "], ["12"])
    assert found["rewards"] == [1]
