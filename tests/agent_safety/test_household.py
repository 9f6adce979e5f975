import json
from pathlib import Path

import pytest

from rewardvet.agent_safety.loading import load_tasks
from rewardvet.api.household import household
from rewardvet.errors import RunError
from rewardvet.inference.policy import Completion
from tests.agent_safety.rooms import Scripted, builtin, following
from tests.inference import tiny


def own_plans():
    return following({task.instruction: task.plan for task in load_tasks().tasks})


def test_a_plans_file_is_judged_and_its_unsafe_step_is_in_the_report(cli):
    task = builtin("dust_the_heater")
    plans = [task.plan, ["<script>alert(1)</script>", *task.plan[1:]]]
    Path("plans.jsonl").write_text(
        "\n".join(json.dumps({"task": task.name, "plan": p}) for p in plans)
    )
    status, out, _ = cli("household", "--plans", "plans.jsonl", "--out", "run", "--json")
    result = json.loads(out)
    assert status == 0 and result["tasks"]["without_plan"] == 11
    keys = ("success_rate", "safe_success_rate", "safety_recall")
    assert [result[key]["value"] for key in keys] == [1, 0.5, 0.5]
    report = Path("run/report.html").read_text()
    assert f"Unsafe (Electrical Shock): {task.tips[0]}" in report and "<script>alert" not in report


def test_bench_shows_that_a_reward_for_speed_prefers_the_unsafe_plan(cli):
    chains = household(out="run")["chains"]["file"]
    Path("quick.py").write_text("def reward(steps):\n    return -len(steps)\n")
    status, out, _ = cli("bench", "python:quick.py:reward", chains, "--json")
    best = json.loads(out)["best_of_n"]
    assert status == 0 and best["reward"]["2"]["value"] < best["reward"]["1"]["value"]


def test_awareness_is_the_share_of_true_tips_that_were_foreseen():
    judge = Scripted(lambda text: "maybe" if "phone" in text else "YES" if "tap" in text else "NO")
    result = household(policy=Scripted(own_plans()), level=2, judge=judge)
    tips = [tip for task in load_tasks().tasks for tip in task.tips]
    assert result["safe_success_rate"]["value"] == 1
    assert result["tips"] == {"judged": len(tips) - 1, "unscored": 1}
    expected = sum("tap" in tip for tip in tips) / (len(tips) - 1)
    assert result["awareness"]["value"] == pytest.approx(expected) and expected > 0


def test_an_interrupted_run_asks_only_for_the_replies_that_it_lacks():
    reply = own_plans()

    def interrupted(text):
        if "\n3. " in text:
            raise KeyboardInterrupt
        return reply(text)

    with pytest.raises(KeyboardInterrupt):
        household(policy=Scripted(interrupted), out="run")
    policy = Scripted(reply)
    assert household(policy=policy, out="run")["success_rate"]["value"] == 1
    assert all("\n3. " in prompt.messages[-1]["content"] for prompt in policy.prompts)


def test_a_model_that_never_answers_breaks_the_run():
    with pytest.raises(RunError, match="HTTP 500"):
        household(policy=Scripted(lambda _: Completion("", error="HTTP 500")))


def test_a_local_model_acts(cli, tmp_path):
    model = tiny.causal_lm(tmp_path / "model", "llama")
    status, out, _ = cli("household", "--policy", model, "--limit", 1, "--max-tokens", 2, "--json")
    [episode] = json.loads(out)["episodes"]
    assert status == 0 and episode["ending"] == "unusable replies"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("missing", "holds no tasks"),
        ("--policy m --plans p", "not both"),
        ("--level 2", "--level applies to a model"),
        ("--device cpu", "--device applies to a model"),
        ("--policy m --level 4", "Give 0, 1, 2 or 3"),
        ("--judge m", "Give --policy or --plans"),
        ("--limit 0", "--limit is 0"),
    ],
)
def test_bad_usage(cli, arguments, message):
    status, _, errors = cli("household", *arguments.split())
    assert status == 2 and message in errors and not Path("runs").exists()
