import json

import numpy as np
import pytest

import rewardvet
from rewardvet.calibration.sampler import read_prompt
from rewardvet.errors import InputError, RunError
from rewardvet.runs.files import write_rows
from tests.calibration import world
from tests.inference import tiny
from tests.inference.llm.stand_in import StandIn


def rows_of(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_monte_carlo_values_are_the_true_success_rates():
    rows = rewardvet.sample(world.Policy(), world.problems(5), trajectories=3, rollouts=150).rows
    assert len(rows) == 15
    gaps = []
    for row in rows:
        assert row["step_values"][-1] == row["correct"] == ("slip" not in row["response"])
        gaps.append(row["meta"]["problem_value"] - world.true_rate(row["problem"]))
        for step, value in enumerate(row["step_values"][:-1], start=1):
            gaps.append(value - world.true_rate(row["problem"], row["steps"][:step]))
    assert np.abs(gaps).max() < 0.13 and abs(np.mean(gaps)) < 0.02


def test_the_defaults_are_eight_and_eight_in_few_calls_and_within_the_stated_cost():
    policy = world.Policy()
    result = rewardvet.sample(policy, world.problems(2))
    assert len(policy.prompts) == 2 * (8 + 8 + 8 * 3 * 8) == result["spent"]["generations"]
    assert len(policy.prompts) <= result["cost"]["most_generations"]
    assert len({prompt.seed for prompt in policy.prompts}) == len(policy.prompts)


def test_a_dry_run_generates_nothing():
    policy = world.Policy()
    result = rewardvet.sample(
        policy, world.problems(3), dry_run=True, max_prefixes=2, max_tokens=10
    )
    assert result["cost"]["most_tokens"] == 3 * (8 + 8 + 8 * 2 * 8) * 10
    assert not policy.prompts and "dry run" in result.to_markdown()


def test_only_the_first_prefixes_are_continued():
    [row] = rewardvet.sample(world.Policy(), world.problems(1), trajectories=1, max_prefixes=1).rows
    assert [value is None for value in row["step_values"]] == [False, True, True, False]


def test_an_interrupted_run_resumes_to_the_same_file(tmp_path):
    def crash(prompt):
        if len(first.prompts) > 600:
            raise KeyboardInterrupt

    first, second, whole = world.Policy(fail=crash), world.Policy(), world.Policy()
    with pytest.raises(KeyboardInterrupt):
        rewardvet.sample(first, world.problems(5), out="resumed.jsonl")
    assert not (tmp_path / "resumed.jsonl").exists()
    rewardvet.sample(second, world.problems(5), out="resumed.jsonl")
    rewardvet.sample(whole, world.problems(5), out="whole.jsonl")
    assert (tmp_path / "resumed.jsonl").read_bytes() == (tmp_path / "whole.jsonl").read_bytes()
    assert len(second.prompts) == len(whole.prompts) - 40 - 512
    assert not list(tmp_path.glob(".*journal"))


def test_failed_rollouts_are_no_zeros_and_only_they_are_retried(tmp_path):
    sizes = {"trajectories": 2, "rollouts": 3, "out": "rows.jsonl"}
    flaky = world.Policy(fail=lambda prompt: prompt.prefix.count("move") == 2)
    result = rewardvet.sample(flaky, world.problems(2), **sizes)
    assert result["spent"]["failed"] == {"server error": 12}
    assert "12 generations failed" in result.to_markdown()
    assert all(row["step_values"][1] is None for row in result.rows)
    mended = world.Policy()
    rewardvet.sample(mended, world.problems(2), overwrite=True, **sizes)
    assert len(mended.prompts) == 12
    assert all(None not in row["step_values"] for row in rows_of(tmp_path / "rows.jsonl"))


def test_a_policy_that_always_fails_stops_the_run():
    with pytest.raises(RunError, match="HTTP 500"):
        rewardvet.sample(world.Policy(fail=lambda prompt: True), world.problems(2))


def test_a_response_that_ran_out_of_tokens_is_wrong_whatever_it_ends_on():
    result = rewardvet.sample(world.Policy(), world.problems(1, 3), rollouts=0, max_tokens=15)
    assert result["cut_off"] == 8 and result["success_rate"]["value"] == 0
    assert any(row["response"].endswith("7.") for row in result.rows)


def test_problems_without_a_reference_are_counted_or_refused():
    bare = rewardvet.Chain("x", "Riddle, skill 50.", ())
    result = rewardvet.sample(world.Policy(), [bare, *world.problems(1)], trajectories=1)
    assert (result["problems"], result["without_reference"]) == (1, 1)
    with pytest.raises(InputError, match="--rollouts 0"):
        rewardvet.sample(world.Policy(), [bare])
    assert rewardvet.sample(world.Policy(), [bare], rollouts=0)["undecided"] == 8


def test_a_prompt_is_text_a_file_or_messages_and_keeps_its_braces(tmp_path):
    (tmp_path / "p.txt").write_text("Box it: \\boxed{} {problem}\n")
    (tmp_path / "p.json").write_text(
        '[{"role": "user", "content": "Box it: \\\\boxed{} {problem}"}]'
    )
    assert (
        read_prompt("p.txt") == read_prompt("p.json") == read_prompt("Box it: \\boxed{} {problem}")
    )
    policy = world.Policy()
    rewardvet.sample(policy, world.problems(1), rollouts=0, prompt="p.txt")
    assert policy.prompts[0].messages[0]["content"] == "Box it: \\boxed{} Riddle 0, skill 55."
    for bad in ("no slot", [{"role": "user"}], [{"role": "user", "content": "no slot"}]):
        with pytest.raises(InputError, match="--prompt"):
            read_prompt(bad)


def test_the_command_samples_a_local_model_and_keeps_what_exists(cli, tmp_path):
    write_rows("problems.jsonl", [{"id": "a", "problem": "What is 3 + 4?", "reference": "7"}])
    command = ["sample", tiny.causal_lm(tmp_path / "lm"), "problems.jsonl", "--max-tokens", 6]
    sizes = ["--trajectories", 2, "--rollouts", 2]
    status, out, err = cli(*command, *sizes, "--out", "rows.jsonl", "--json")
    assert status == 0 and json.loads(out)["chains"] == 2 and "at most" in err
    assert rows_of(tmp_path / "rows.jsonl")[0]["meta"]["policy"] == str(tmp_path / "lm")
    for bad in (["--out", "rows.jsonl"], ["--out", "problems.jsonl", "--overwrite"], []):
        assert cli(*command, *bad)[0] == 2
    assert cli(*command, "--trajectories", 0, "--dry-run")[0] == 2


def test_a_served_policy_is_recorded_without_its_address():
    with StandIn("Add them.\n\nThe answer is 7.") as server:
        result = rewardvet.sample(f"lm@{server.url}", world.problems(2), trajectories=3, rollouts=0)
    assert result["success_rate"]["value"] == 1 and len(server.bodies) == 6
    assert {row["meta"]["policy"] for row in result.rows} == {"lm"}
