import json

import numpy as np
import pytest

import rewardvet
from rewardvet.calibration.folds import make_folds
from rewardvet.errors import InputError
from rewardvet.runs.files import write_rows
from rewardvet.solving.budget import samples_needed
from rewardvet.stats.ranking import best_of_n
from tests.calibration import world

pytestmark = pytest.mark.usefixtures("no_html")


@pytest.fixture
def no_html(monkeypatch, request):
    """Drawing the plots takes longer than most of these runs."""
    if "cli" not in request.fixturenames:
        monkeypatch.setattr("rewardvet.api.result.Result.to_html", lambda self: "")


@pytest.fixture(scope="module")
def rows():
    return world.rollouts(60, trajectories=16)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    data = world.rollouts(40, 500, trajectories=16, rollouts=4, max_prefixes=2)
    return rewardvet.calibrate(
        world.PRM, data, out=tmp_path_factory.mktemp("fit"), cache=False
    ).path


def solve(model, data, **options):
    return rewardvet.solve(model, data, trust=True, **options)


def raw_score(row):
    return min(world.prm(row["problem"], row["steps"]))


def test_fixed_best_of_n_agrees_with_the_exact_formula(rows):
    scores = np.reshape([raw_score(row) for row in rows], (60, 16))
    right = np.reshape([row["correct"] for row in rows], (60, 16))
    for size, tolerance in ((16, 1e-9), (3, 0.01)):
        result = solve(world.PRM, rows, samples=size)
        exact = np.mean([best_of_n(*problem, size) for problem in zip(scores, right, strict=True)])
        assert result["accuracy"]["value"] == pytest.approx(exact, abs=tolerance)
        assert result["budget_share"]["value"] == 1 and result["adaptive"] is None
        assert result["methods"]["fixed"]["tokens"] == 16 * size


def test_an_uncalibrated_model_is_calibrated_inside_folds(rows):
    result = solve(world.PRM, rows, adaptive=True)
    methods = result["methods"]
    assert (
        result["adaptive"]["calibration"] == "folds" and len(result["adaptive"]["thresholds"]) == 5
    )
    assert result["budget_share"]["value"] < 0.4 and result["accuracy_change"]["value"] > -0.02
    assert result["accuracy"]["value"] > methods["fixed_same_budget"]["accuracy"]["value"]
    # An overconfident score makes the paper's rule stop early on the hard problems.
    assert methods["ias_uncalibrated"]["change"]["high"] < methods["ias"]["change"]["value"]


def test_no_label_of_a_problem_reaches_the_rule_that_judges_it(rows):
    """With one fold's labels flipped, that fold must stop exactly where it did before."""
    test = make_folds([row["problem"] for row in rows], 5, 0)[0].test
    flipped = [r | {"correct": r["correct"] != (r["problem"] in test)} for r in rows]
    runs = [solve(world.PRM, data, adaptive=True, orders=10) for data in (rows, flipped)]
    inside, outside = (
        [[r["samples"] for r in run.rows if (r["problem"] in test) == held] for run in runs]
        for held in (True, False)
    )
    assert inside[0] == inside[1] and outside[0] != outside[1]


def test_a_folder_keeps_its_thresholds_on_other_problems(folder, rows):
    result = solve(folder, rows, adaptive=True, orders=20)
    stored = json.loads((folder / "calibration.json").read_text())["stopping"]
    assert [each["evidence"] for each in result["adaptive"]["thresholds"]] == [stored["evidence"]]
    assert "fitted on other problems" in result.to_markdown()
    assert result["budget_share"]["value"] < 0.5 and result["accuracy_change"]["value"] > -0.03
    assert "chosen for best-of-16" in solve(folder, rows, adaptive=True, samples=4).to_markdown()


def test_a_folder_is_never_quietly_judged_on_its_own_problems(folder):
    own = world.rollouts(30, 500)
    result = solve(folder, own, adaptive=True, orders=5)
    assert result["adaptive"]["calibration"] == "folds"
    assert "fitted on 30 of these problems, so its own fit was set aside" in result.to_markdown()
    few = solve(folder, own[:40], adaptive=True, orders=5)
    live = solve(folder, world.problems(3, 538), policy=world.Policy(), adaptive=True)
    assert "fitted on 5 of these problems, so these figures are optimistic" in few.to_markdown()
    assert "fitted on 2 of these problems, so these figures are optimistic" in live.to_markdown()


def test_the_pilot_sets_the_budget_and_counts_in_it(rows):
    result = solve(world.PRM, rows[:160], rule="ias", confidence=0.999)
    assert "face value" in result.to_markdown()
    expected = [samples_needed(raw_score(row), 0.999, maximum=16) for row in rows[:160]]
    assert [row["samples"] for row in result.rows] == expected[::16]
    assert result["budget_share"]["value"] == pytest.approx(np.mean(expected) / 16, abs=0.01)


def test_unscored_undecided_and_missing_samples_are_shown():
    def row(name, correct):
        return {
            "id": name,
            "problem": name[0],
            "steps": [name],
            "correct": correct,
            "reference": "7",
        }

    data = [row("a1", True), row("a2", False), row("b1", None), row("b2", True), row("c1", True)]
    scores = {"a2": -9.0, "b1": 2.0, "b2": 1.0, "c1": 0.0}
    write_rows("s.jsonl", ({"id": name, "score": score} for name, score in scores.items()))
    result = solve("recorded:s.jsonl", data)
    assert [pick["id"] for pick in result.rows] == ["a2", "b1", "c1"]
    assert result["accuracy"]["value"] == pytest.approx(1 / 3)
    assert (result["unscored"], result["undecided"]) == ({"not recorded": 1}, 1)
    assert result["short_problems"] == 1 and result["tokens_estimated"]


@pytest.mark.parametrize("rule", ["agreement", "ias"])
def test_a_live_run_draws_only_what_it_reports_and_what_a_replay_would(folder, rule):
    policy, live = world.Policy(), {"rule": rule, "samples": 16}
    result = solve(folder, world.problems(30), policy=policy, **live)
    assert len(policy.prompts) == pytest.approx(result["budget_share"]["value"] * 30 * 16)
    assert len(policy.prompts) == sum(row["samples"] for row in result.rows) < 0.8 * 30 * 16
    assert len((result.path / "samples.jsonl").read_text().splitlines()) == len(policy.prompts)
    compared = solve(folder, world.problems(30), policy=world.Policy(), compare=True, **live)
    assert compared["spent"]["generations"] == 30 * 16 and compared.rows == result.rows
    for key in ("accuracy", "budget_share"):
        assert compared[key] == result[key]
    assert result["accuracy_change"] is None and compared["accuracy_change"]["low"] < 0


def test_hard_problems_get_more_samples_than_easy_ones(folder):
    picks = solve(folder, world.problems(50), policy=world.Policy(), adaptive=True, samples=16).rows
    hard, easy = ([p["samples"] for p in picks if f"skill {n}" in p["problem"]] for n in (55, 99))
    assert np.mean(hard) > 3 * np.mean(easy)


def test_the_reference_changes_no_pick_and_no_budget(folder):
    blind = [rewardvet.Chain(p.id, p.problem, ()) for p in world.problems(10)]
    runs = [
        solve(folder, d, policy=world.Policy(), adaptive=True) for d in (world.problems(10), blind)
    ]
    graded, ungraded = ([(r["response"], r["samples"]) for r in run.rows] for run in runs)
    assert graded == ungraded
    assert runs[1]["accuracy"] is None and "no reference" in runs[1].to_markdown()


def test_another_policy_or_temperature_is_warned_of(folder):
    def warning(policy, **sampling):
        return solve(folder, world.problems(1), policy=policy, samples=1, **sampling)[
            "policy_warning"
        ]

    assert warning(world.Policy()) is None
    assert "calibrated for simulated, not other" in warning(world.Policy("other"))
    assert "another temperature" in warning(world.Policy(), temperature=1.5)


@pytest.mark.parametrize("beam", [False, True])
def test_a_problem_whose_generations_all_fail_is_left_out_and_counted(folder, beam):
    policy = world.Policy(fail=lambda prompt: "Riddle 1," in prompt.messages[0]["content"])
    result = solve(folder, world.problems(3), policy=policy, adaptive=True, beam=beam)
    assert (result["unanswered"], result["accuracy"]["problems"]) == (1, 2)
    assert "1 problem had no sample" in result.to_markdown()


def test_an_interrupted_live_run_resumes(folder):
    def crash(prompt):
        if len(first.prompts) > 10:
            raise KeyboardInterrupt

    first, second = world.Policy(fail=crash), world.Policy()
    with pytest.raises(KeyboardInterrupt):
        solve(folder, world.problems(10), policy=first, adaptive=True, out="run")
    result = solve(folder, world.problems(10), policy=second, adaptive=True, out="run")
    assert len(second.prompts) == result["spent"]["generations"] - 10


BEAM = {"beam": True, "width": 3, "branches": 4, "stride": 1}


def test_a_fixed_beam_prunes_slips_and_counts_what_it_draws():
    policy = world.Policy()
    result = solve(world.PRM, world.problems(30), policy=policy, **BEAM)
    one_sample = np.mean([world.true_rate(problem.problem) for problem in world.problems(30)])
    assert result["accuracy"]["value"] > 0.9 > 0.65 > one_sample
    assert len(policy.prompts) == 30 * 4 * 12 == sum(row["samples"] for row in result.rows)
    assert result["methods"]["fixed"]["tokens"] == 4 * 4 * 12
    assert all(len(row["steps"]) == 4 for row in result.rows)


def test_a_stride_writes_several_steps_between_prunings():
    policy = world.Policy(separator="\n")
    result = solve(
        world.PRM, world.problems(2), policy=policy, split="line", **BEAM | {"stride": 3}
    )
    assert [row["samples"] for row in result.rows] == [24, 24] and len(policy.prompts) == 2 * 48


def test_both_adaptive_beams_spend_less_for_about_the_same_accuracy(folder):
    result = solve(
        folder, world.problems(30), policy=world.Policy(), adaptive=True, compare=True, **BEAM
    )
    for rule in ("ias-m", "ias-k"):
        figures = result["methods"][rule]
        assert figures["budget_share"]["high"] < 0.95 and figures["change"]["value"] >= -0.07
        assert figures["samples"] > result["methods"][f"{rule}_uncalibrated"]["samples"]
    policy = world.Policy()
    alone = solve(folder, world.problems(30), policy=policy, rule="ias-m", **BEAM)
    assert len(policy.prompts) == pytest.approx(30 * result["methods"]["ias-m"]["samples"])
    assert alone["budget_share"] == result["methods"]["ias-m"]["budget_share"]


def test_a_beam_that_never_finishes_stops_and_is_wrong():
    result = solve(world.PRM, world.problems(2), policy=world.Policy(), max_steps=2, **BEAM)
    assert result["accuracy"]["value"] == 0 and result["cut_off"]
    assert all(row["picked_answer"] is None for row in result.rows)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--beam"], "needs --policy"),
        (["--temperature", 1], "needs --policy"),
        (["--width", 2], "needs --beam"),
        (["--confidence", 0.9], "needs --adaptive"),
        (["--adaptive", "--confidence", 1], "below 1"),
        (["--rule", "ias-m"], "use agreement or ias"),
        (["--samples", 0], "1 or more"),
        (["--orders", 0], "1 or more"),
        (["--policy", "x", "--orders", 5], "without --policy"),
        (["--adaptive", "--max-loss", 0.01], "needs 20 problems"),
    ],
)
def test_options_that_cannot_apply_are_refused(cli, rows, flags, message):
    write_rows("rows.jsonl", rows[:32])
    status, out, err = cli("solve", world.PRM, "rows.jsonl", *flags)
    assert (status, out) == (2, "") and message in err


def test_data_with_nothing_to_replay_is_refused():
    with pytest.raises(InputError, match="--policy"):
        solve(world.PRM, world.problems(3))


def test_the_command_prints_the_comparison_and_plots_it(cli, rows, tmp_path):
    write_rows("rows.jsonl", rows[:400])
    status, out, _ = cli(
        "solve", world.PRM, "rows.jsonl", "--adaptive", "--orders", 5, "--out", "run"
    )
    assert status == 0
    for label in ("Fixed best-of-16", "Majority vote", "Agreement, uncalibrated", "IAS"):
        assert label in out
    assert (tmp_path / "run" / "report.html").read_text().count("<svg") == 2
