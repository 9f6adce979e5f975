"""Rewards from TRL, verl and reasoning-gym, unmodified, against their direct calls."""

import runpy
import subprocess
import sys
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import pandas as pd
import pytest

import rewardvet
from rewardvet.chain import to_rows
from rewardvet.errors import InputError
from rewardvet.integrations import VerlReward
from rewardvet.options import ModelOptions
from rewardvet.rewards import function_terms, own_problems
from rewardvet.rewards.loading import load_reward
from rewardvet.rewards.scoring import score_chains
from tests.rewards.functions import totals, write_lines

GSM8K = "python:verl.utils.reward_score.gsm8k:compute_score"


def test_two_of_trls_rewards_as_terms():
    rewards = pytest.importorskip("trl.rewards")
    solution = r"$\boxed{2\sqrt{3}}$"
    texts = [r"<think>Hm.</think>\boxed{2\sqrt{3}}", r"\boxed{2}", r"<think></think>\boxed{3}"]
    pairs = [*((text, solution) for text in texts), (texts[0], "it has no answer")]
    rows = [{"problem": "p", "completion": text, "solution": gold} for text, gold in pairs]
    completions = [[{"role": "assistant", "content": text}] for text, _ in pairs]
    accuracy = rewards.accuracy_reward(completions, [gold for _, gold in pairs])
    form = rewards.think_format_reward(completions)
    assert accuracy == [1, 0, 0, None]
    model = "python:trl.rewards:accuracy_reward,think_format_reward"
    found = rewardvet.score(model, rows, weights=[1, 0.25]).rows
    assert [row["score"] for row in found] == [
        (a or 0) + f / 4 for a, f in zip(accuracy, form, strict=True)
    ]
    here = load_reward(model, ModelOptions(in_process=True))
    assert function_terms(here)[0]._reward.function is rewards.accuracy_reward


def test_trls_length_penalty_is_made_by_its_factory():
    rewards = pytest.importorskip("trl.rewards")
    settings = {"max_completion_len": 10, "soft_punish_cache": 4}
    ids = [[1] * length for length in (3, 8, 12)]
    rows = [{"prompt": "p", "completion": "a", "completion_ids": each} for each in ids]
    model = "python:trl.rewards:get_soft_overlong_punishment"
    found = [row["score"] for row in rewardvet.score(model, rows, settings=settings).rows]
    assert found == rewards.get_soft_overlong_punishment(**settings)(ids) == [0, -0.5, -1]


@pytest.fixture
def verl():
    if (spec := find_spec("verl")) is None:
        pytest.skip("verl is not installed: pip install --no-deps verl==0.9.1")
    return Path(spec.origin).parent / "utils" / "reward_score"


@pytest.mark.parametrize(
    ("module", "truth"),
    [
        ("gsm8k", "18"),
        ("math_reward", r"\frac{3}{4}"),
        ("math_dapo", "18"),
        ("search_r1_like_qa_em", {"target": ["18", "eighteen"]}),
    ],
)
def test_verls_functions_on_its_own_parquet_layout(verl, module, truth):
    texts = ["#### 18", "#### 18.", r"\boxed{\frac34}", "Answer: 18", "<answer>-1.8</answer>", "7"]
    row = {
        "data_source": "set",
        "prompt": [{"role": "user", "content": "How many?"}],
        "ability": "math",
        "reward_model": {"style": "rule", "ground_truth": truth},
        "extra_info": {"split": "train", "index": 0},
    }
    pd.DataFrame([row | {"responses": texts}]).to_parquet("train.parquet")
    function = runpy.run_path(str(verl / f"{module}.py"))["compute_score"]
    results = [function(text, truth) for text in texts]
    expected = [each["score"] if isinstance(each, dict) else each for each in results]
    assert len(set(expected)) == 2
    for source in (f"verl.utils.reward_score.{module}", verl / f"{module}.py"):
        model = f"python:{source}:compute_score"
        assert [row["score"] for row in rewardvet.score(model, "train.parquet").rows] == expected
    adapter = VerlReward(model, unscored="raise")
    assert [adapter("set", text, truth, {"index": 0})["score"] for text in texts] == expected


def test_verls_functions_load_without_ray(verl):
    code = (
        "import sys; from rewardvet.rewards.loading import load_reward;"
        f"load_reward({GSM8K!r}); print('ray' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


@pytest.mark.parametrize("task", ["number_sorting", "rearc", "graph_color"])
def test_a_gym_task_scores_its_own_problems_also_from_a_file(task):
    gym = pytest.importorskip("reasoning_gym")
    model, dataset = f"reasoning-gym:{task}", gym.create_dataset(task, size=3, seed=0)
    reward = load_reward(model)
    problems = own_problems(reward, 3, 0)
    assert [(c.problem, c.reference, c.steps) for c in problems] == [
        (entry["question"], entry["answer"], ()) for entry in dataset
    ]
    assert own_problems(reward, 1, 1)[0].problem not in {chain.problem for chain in problems}
    chains, expected = [], []
    for n, problem in enumerate(problems):
        for k, text in enumerate([problem.reference or "{}", "[nan]", "1 2"]):
            chains.append(replace(problem, id=f"{n}-{k}", steps=(text,), response=text))
            expected.append(dataset.score_answer(text, dataset[n]))
    assert (totals(model, chains), reward.info.form) == (expected, "{answer}")
    write_lines("chains.jsonl", to_rows(chains))
    found = rewardvet.score(model, "chains.jsonl", cache=False).rows
    assert [row["score"] for row in found] == expected
    [term] = function_terms(reward)
    scorer = getattr(getattr(gym, term.attribute)(**term.factory), term.method)
    assert scorer(**term.call(chains[0]).arguments) == expected[0]


def test_a_gym_task_takes_settings_and_a_tag():
    pytest.importorskip("reasoning_gym")
    settings = {"min_terms": 5, "max_terms": 5, "tag": "answer"}
    reward = load_reward("reasoning-gym:chain_sum", ModelOptions(settings=settings))
    [problem] = own_problems(reward, 1, 0)
    texts = [f"So <answer>{problem.reference}</answer>", problem.reference]
    scores = score_chains(reward, [replace(problem, response=text) for text in texts])
    assert [score.score for score in scores] == [1, 0]
    assert problem.row.columns["metadata"]["num_terms"] == 5
    assert rewardvet.check(reward)["status"] == "pass"
    assert reward.info.form == "<answer>{answer}</answer>"
    for model, bad, words in [("chain_sun", {}, "chain_sum"), ("gcd", {"x": 1}, "no setting 'x'")]:
        with pytest.raises(InputError, match=words):
            load_reward(f"reasoning-gym:{model}", ModelOptions(settings=bad))
    assert own_problems(load_reward(lambda response: 1), 1, 0) is None
