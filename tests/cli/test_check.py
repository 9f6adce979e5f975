import json

import pytest
import torch

from tests.inference import tiny


@pytest.fixture(scope="module")
def prm(tmp_path_factory):
    return tiny.qwen_prm(tmp_path_factory.mktemp("prm"))


def checks_of(out):
    return {check["check"]: check for check in json.loads(out)["checks"]}


def test_a_checkpoint_is_checked_and_nothing_is_written(cli, prm, tmp_path):
    status, out, _ = cli("check", prm, "--json")
    passed = {name for name, check in checks_of(out).items() if check["status"] == "pass"}
    assert status == 0 and json.loads(out)["model"]["format"] == "qwen-prm"
    assert passed >= {"step tag", "head", "scores", "one score a step", "alone equals batched"}
    assert not list(tmp_path.iterdir())


def test_show_prompt_marks_the_positions_in_the_users_own_chain(cli, prm, tmp_path):
    row = {"id": "a", "problem": "Why [red]?", "steps": ["One \x1b[2J.", "Two."]}
    (tmp_path / "data.jsonl").write_text(json.dumps(row))
    _, out, _ = cli("check", prm, "data.jsonl", "--show-prompt")
    assert "Why [red]?" in out and "One \\x1b[2J.<extra_0>⟦1⟧Two.<extra_0>⟦2⟧" in out


def test_a_model_that_cannot_tell_12_from_banana(cli, tmp_path):
    head = tiny.linear("score.0", tiny.HIDDEN) | tiny.linear("score.2", 2)
    head["score.0.weight"] = torch.zeros(tiny.HIDDEN, tiny.HIDDEN)
    status, out, _ = cli("check", tiny.save(tmp_path, *tiny.build(), head=head), "--json")
    assert status == 0 and json.loads(out)["status"] == "fail"
    assert "12 and banana get the same score" in checks_of(out)["right beats nonsense"]["detail"]


def test_a_missing_head_is_bad_input(cli, tmp_path):
    status, out, err = cli("check", tiny.causal_lm(tmp_path), "--format", "qwen-prm")
    assert (status, out) == (2, "") and "head's weights are missing" in err
    assert err.count("\n") == 1


@pytest.mark.parametrize("kind", ["judge", "critic", "likelihood"])
def test_language_models_show_their_prompts(kind, cli, prm):
    status, out, _ = cli("check", f"{kind}:{prm}", "--show-prompt", "--json")
    assert status == 0 and checks_of(out)["alone equals batched"]["status"] == "pass"
    assert "Each box holds 4 pens." in json.loads(out)["prompts"][0]["text"]


def test_recorded_scores_are_checked_against_data(cli, tmp_path):
    (tmp_path / "scores.jsonl").write_text('{"id": "a", "step_scores": [0.5]}')
    (tmp_path / "data.jsonl").write_text('{"id": "b", "problem": "Q", "steps": ["x"]}')
    assert "Nothing could be checked" in cli("check", "recorded:scores.jsonl")[1]
    _, out, _ = cli("check", "recorded:scores.jsonl", "data.jsonl", "--json")
    assert checks_of(out)["scores"]["status"] == "fail"


def test_a_combination_is_checked_part_by_part(cli, prm, tmp_path):
    (tmp_path / "answer.py").write_text("def reward(response):\n    return float('12' in response)")
    (tmp_path / "both.toml").write_text(
        f'combine = "sum"\n[[parts]]\nmodel = "python:answer.py:reward"\n[[parts]]\nmodel = "{prm}"'
    )
    result = json.loads(cli("check", "both.toml", "--trust", "--show-prompt", "--json")[1])
    assert len({check["part"] for check in result["checks"]}) == 3
    assert [prompt["text"] is None for prompt in result["prompts"]] == [True, False]
