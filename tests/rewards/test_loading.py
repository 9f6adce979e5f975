import gzip
import select
import shutil
import socket
from dataclasses import replace
from pathlib import Path

import pytest

from rewardvet.errors import InputError
from rewardvet.options import ModelOptions
from rewardvet.rewards.folders import describe_model, write_model_folder
from rewardvet.rewards.loading import load_reward
from tests.rewards.functions import (
    CHAINS,
    STEP_LENGTHS,
    calls,
    function,
    scored,
    totals,
    write,
    write_lines,
)

CHECKER = "def f(response, reference): return response.endswith(reference)"
PARTS = """
    [[parts]]
    model = "python:checker.py:f"
    [[parts]]
    model = "python:reward.py:f"
    aggregate = "mean"
    weight = 0.5
"""
TRUSTING = ModelOptions(trust=True)


def test_another_aggregation_or_threshold_calls_no_model():
    model = function(STEP_LENGTHS)
    assert totals(model) == [4, 1, 3]
    assert totals(model, aggregate="last", threshold=2) == [7, 1, 5]
    assert totals(model, aggregate="product") == [28, 1, 75]
    assert calls() == 3


@pytest.mark.parametrize("annotation", ["", " -> float | None"])
def test_aggregate_is_refused_for_a_function_of_one_number(annotation):
    model = function(f"def f(response){annotation}: return 1")
    reward = load_reward(model)
    reward.score(CHAINS)
    assert reward.info.aggregate is None
    with pytest.raises(InputError, match="Leave out --aggregate"):
        totals(model, aggregate="min")


@pytest.mark.parametrize("option", [{"format": "trl"}, {"revision": "main"}, {"aggregate": "max"}])
def test_an_option_that_cannot_apply_is_refused(option):
    with pytest.raises(InputError, match=f"--{next(iter(option))}"):
        totals(function(STEP_LENGTHS), **option)


def test_a_loaded_reward_can_be_given_again_with_other_options():
    reward = load_reward(function(STEP_LENGTHS), ModelOptions(threshold=2))
    again = load_reward(reward, ModelOptions(aggregate="last"))
    assert (totals(again), again.info.threshold) == ([7, 1, 5], 2)


def test_recorded_scores_go_by_id():
    rows = [{"id": "a", "step_scores": [0.25, 0.75]}, {"id": "b", "step_scores": [0.5, 0.5]}]
    Path("s.jsonl.gz").write_bytes(gzip.compress(write_lines("s.jsonl", rows).read_bytes()))
    a, b, c = scored("recorded:s.jsonl.gz", aggregate="mean")
    assert a.score == 0.5
    assert b.unscored.startswith("wrong count") and c.unscored.startswith("not recorded")


def test_equal_chains_keep_their_own_recorded_scores():
    write_lines("s.jsonl", [{"id": "a", "score": 1}, {"id": 7, "score": 2}])
    assert totals("recorded:s.jsonl", [CHAINS[0], replace(CHAINS[0], id="7")]) == [1, 2]
    with pytest.raises(InputError, match="--aggregate"):
        totals("recorded:s.jsonl", aggregate="min")


@pytest.mark.parametrize(("score", "aggregate"), [(0.5, "mean"), (0.25, "min"), (-3, None)])
def test_a_recorded_score_stands_beside_its_steps(score, aggregate):
    write_lines("s.jsonl", [{"id": "a", "step_scores": [0.25, 0.75], "score": score}])
    reward = load_reward("recorded:s.jsonl")
    assert (reward.info.aggregate, totals(reward)[0]) == (aggregate, score)
    assert totals("recorded:s.jsonl", aggregate="last")[0] == 0.75


@pytest.mark.parametrize(
    "row", ["{", "[]", '{"id": "b"}', '{"id": "b", "score": "1"}', '{"id": "a", "score": 2}']
)
def test_a_bad_recorded_row_is_named(row):
    write("s.jsonl", '{"id": "a", "score": 1}\n' + row)
    with pytest.raises(InputError, match=r"s\.jsonl, line 2"):
        load_reward("recorded:s.jsonl")


@pytest.mark.parametrize(
    ("rule", "expected"), [("sum", [1 + 2.75, 0.5, 1 + 13 / 6]), ("min", [1, 0, 1])]
)
def test_parts_are_weighted_and_found_beside_their_file(rule, expected):
    function(CHECKER, "rewards/checker.py")
    function(STEP_LENGTHS, "rewards/reward.py")
    path = write("rewards/both.toml", f'    combine = "{rule}"' + PARTS)
    scores = scored(path, trust=True)
    assert [score.score for score in scores] == pytest.approx(expected)
    assert list(scores[0].channels.values()) == [(1,), (5.5,)]
    with pytest.raises(InputError, match=r"--aggregate .* \[\[parts\]\]"):
        scored(path, trust=True, aggregate="last")


def test_a_part_that_fails_leaves_the_whole_unscored():
    function("def f(response): return None if response == '5' else 1", "checker.py")
    function(STEP_LENGTHS)
    scores = scored(write("both.toml", PARTS), trust=True)
    assert [score.score is None for score in scores] == [False, True, False]
    assert "checker.py" in scores[1].unscored


def test_a_file_holds_options_and_the_user_overrides_them():
    function("def f(steps, k=1): return [k * len(step) for step in steps]")
    path = write("m.toml", 'model = "python:reward.py:f"\naggregate = "last"\nthreshold = 3\nk = 2')
    assert totals(path, trust=True) == [14, 2, 10]
    assert totals(path, trust=True, aggregate="min", settings={"k": 1}) == [4, 1, 3]
    assert load_reward(path, TRUSTING).info.threshold == 3
    assert load_reward(path, ModelOptions(trust=True, threshold=0)).info.threshold == 0


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("model = ", "not valid TOML"),
        ("", "either model"),
        ('model = "m.toml"', "includes itself"),
        ('format_version = 2\nmodel = "x"', "Upgrade"),
        ('model = "x"\nthreshold = "high"', "threshold: Input should be a valid number"),
        ('model = "x"\naggregate = "max"', "aggregate must be"),
        ('model = "x"\nsplit = "words"', "words"),
        ('model = "x"\nweight = 2', "weight belongs"),
        ('[[parts]]\nmodel = "x"\nweight = nan', r"parts\.1\.weight"),
        ('[[parts]]\nmodel = "recorded:s.jsonl"\nwieght = 2', "wieght"),
        ('model = "recorded:s.jsonl"\ntrust = true', "trust"),
        ('model = "recorded:s.jsonl"\n[[wrappers]]\nkind = "..cache"', "unknown wrapper"),
    ],
)
def test_a_bad_file_is_refused(text, message):
    write_lines("s.jsonl", [{"id": "a", "score": 1}])
    with pytest.raises(InputError, match=message):
        load_reward(write("m.toml", text))


@pytest.mark.parametrize(
    "text",
    [
        'model = "python:../reward.py:f"',
        'model = { model = "python:../reward.py:f" }',
        '[[parts]]\n[[parts.parts]]\nmodel = "python:../reward.py:f"',
        'model = "http://127.0.0.1:{port}"',
        'model = "judge:name@HTTP://127.0.0.1:{port}/v1"',
        'model = "org/prm"\nreference = "org/base@http://127.0.0.1:{port}/v1"',
        'model = "org/prm"\n[[wrappers]]\nkind = "x"\nmembers = ["python:../reward.py:f"]',
    ],
)
@pytest.mark.parametrize("entry", ["folder", "outer.toml"])
def test_code_and_servers_need_trust_however_nested(text, entry):
    function("open('ran', 'w').close()\ndef f(response): return 1")
    with socket.create_server(("127.0.0.1", 0)) as server:
        write("folder/model.toml", text.replace("{port}", str(server.getsockname()[1])))
        write("outer.toml", '[[parts]]\nmodel = "folder"')
        with pytest.raises(InputError, match="add --trust"):
            scored(entry)
        assert not select.select([server], [], [], 0)[0]
    assert not Path("ran").exists()


def test_a_file_with_no_code_needs_no_trust():
    write_lines("s.jsonl", [{"id": "a", "score": 2}])
    assert totals(write("m.toml", '[[parts]]\nmodel = "recorded:s.jsonl"\nweight = -1'))[0] == -2


@pytest.mark.parametrize("kind", ["function", "loaded", "toml", "folder"])
def test_a_folder_around_any_model_opens_from_anywhere(kind, tmp_path, monkeypatch):
    model = function(STEP_LENGTHS, "project/reward.py")
    if kind == "loaded":
        model = load_reward(model)
    if kind == "toml":
        model = write("project/m.toml", 'model = "python:reward.py:f"')
    if kind == "folder":
        model = write_model_folder("project/first", describe_model(model, TRUSTING)).parent
    options = ModelOptions(aggregate="last", threshold=2, trust=True)
    write_model_folder("project/out", describe_model(model, options, split="line"))

    shutil.copytree("project/out", "far/away/alone")
    monkeypatch.chdir("far")
    assert totals("away/alone", trust=True) == [7, 1, 5]
    shutil.move(tmp_path / "project", "moved")
    reward = load_reward("moved/out", TRUSTING)
    assert totals(reward) == [7, 1, 5]
    assert (reward.info.split, reward.info.aggregate, reward.info.threshold) == ("line", "last", 2)


def test_a_folder_says_when_its_model_has_changed(caplog):
    write_model_folder("out", describe_model(function(CHECKER), TRUSTING))
    assert (totals("out", trust=True), caplog.text) == ([1, 0, 1], "")
    function("def f(response): return 0")
    load_reward("out", TRUSTING)
    assert "reward.py has changed" in caplog.text


def test_a_folder_cannot_hold_a_lambda_or_itself():
    with pytest.raises(InputError, match="only in memory"):
        describe_model(lambda response: 1, TRUSTING)
    write_model_folder("out", describe_model(function(CHECKER), TRUSTING))
    with pytest.raises(InputError, match="the MODEL itself"):
        write_model_folder("out", describe_model("out", TRUSTING))


def test_a_checkpoint_is_cached_costed_and_kept_in_a_folder(monkeypatch):
    from rewardvet.rewards.cost import estimate_cost
    from tests.inference import tiny

    tiny.qwen_prm(Path("prm"))
    before = estimate_cost(load_reward("prm"), CHAINS)
    scores = scored("prm")
    after = estimate_cost(load_reward("prm"), CHAINS)
    assert (before["cached"], after["cached"]) == (0, 3)
    assert before["tokens"] > after["tokens"] == 0

    write_model_folder("out", describe_model("prm", ModelOptions()))
    write("prm/model.toml", 'model = "./"\naggregate = "last"')
    monkeypatch.chdir("out")
    assert totals("../prm") == [score.step_scores[-1] for score in scores]
    Path("../prm/model.toml").unlink()
    assert scored(".") == scores
