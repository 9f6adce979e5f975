import json
import shutil
import subprocess
import sys

import numpy as np
import pytest

import rewardvet
from rewardvet.calibration.folds import make_folds
from rewardvet.chain import Chain
from rewardvet.domains.loading import load_data
from rewardvet.errors import InputError
from rewardvet.options import DataOptions, ModelOptions
from rewardvet.rewards.loading import load_reward
from rewardvet.runs.files import write_rows
from tests.calibration import world


def chains_of(rows):
    return load_data(rows, DataOptions()).chains


def opened(folder, **options):
    return load_reward(folder, ModelOptions(trust=True, **options))


@pytest.fixture(scope="module")
def from_siblings(tmp_path_factory):
    out = tmp_path_factory.mktemp("siblings")
    return rewardvet.calibrate(world.PRM, world.rollouts(80), out=out, cache=False)


@pytest.fixture(scope="module")
def from_prefixes(tmp_path_factory):
    rows = world.rollouts(50, trajectories=4, rollouts=8)
    return rewardvet.calibrate(
        world.PRM, rows, out=tmp_path_factory.mktemp("prefixes"), cache=False
    )


@pytest.fixture(scope="module")
def new_chains():
    return chains_of(world.rollouts(60, 1000, trajectories=4))


def test_the_brier_before_is_the_plain_one_and_calibration_lowers_it(from_siblings):
    rows = world.rollouts(80)
    raw = np.array([min(world.prm(row["problem"], row["steps"])) for row in rows]).reshape(80, 8)
    rates = np.array([row["correct"] for row in rows]).reshape(80, 8).mean(axis=1, keepdims=True)
    brier = {name: estimate["value"] for name, estimate in from_siblings["brier"].items()}
    assert brier["before"] == pytest.approx(np.mean((raw - rates) ** 2))
    assert brier["after"] < 0.6 * min(brier["before"], brier["constant"])
    assert from_siblings["brier"]["after"]["problems"] == 80
    assert from_siblings["lower_bound_coverage"]["high"] > 0.9


def test_the_folder_estimates_true_rates_on_new_problems(from_siblings, new_chains):
    scores = opened(from_siblings.path).score(new_chains)
    truth = np.array([world.true_rate(chain.problem) for chain in new_chains])
    assert np.mean(np.array([s.score for s in scores]) - truth) == pytest.approx(0, abs=0.05)
    chances = np.array([s.channels["correct"][0] for s in scores])
    assert chances.mean() == pytest.approx(np.mean([c.correct for c in new_chains]), abs=0.05)
    assert all(s.channels["lower"] <= s.channels["median"] <= s.channels["upper"] for s in scores)


def test_monte_carlo_values_calibrate_each_step(from_prefixes, new_chains):
    assert list(from_prefixes["by_target"]) == ["prefix", "pilot"]
    assert from_prefixes["points"] == 50 * 4 * world.STEPS
    calibrated, raw = [], []
    for chain, score in zip(new_chains, opened(from_prefixes.path).score(new_chains), strict=True):
        for end in range(1, len(chain.steps)):
            truth = world.true_rate(chain.problem, chain.steps[:end])
            calibrated.append(score.step_scores[end - 1] - truth)
            raw.append(min(world.prm(chain.problem, chain.steps[:end])) - truth)
    assert abs(np.mean(calibrated)) < 0.05 < 0.2 < np.mean(raw)
    assert np.mean(np.square(calibrated)) < np.mean(np.square(raw)) / 3


@pytest.mark.parametrize("fitted", ["from_siblings", "from_prefixes"])
def test_calibration_keeps_the_order_of_responses(fitted, request, new_chains):
    calibrated = [s.score for s in opened(request.getfixturevalue(fitted).path).score(new_chains)]
    raw = [min(world.prm(chain.problem, chain.steps)) for chain in new_chains]
    assert (np.argsort(calibrated, kind="stable") == np.argsort(raw, kind="stable")).all()


def test_a_useless_model_is_called_so_and_measured_only_on_held_out_problems():
    """Its scores fall as the success rate rises, so each fold can only fit its training mean."""
    rows = world.rollouts(40)
    rates = np.reshape([row["correct"] for row in rows], (40, 8)).mean(axis=1)
    scores = zip(rows, np.repeat(-5 * rates, 8), strict=True)
    write_rows("s.jsonl", ({"id": row["id"], "score": score} for row, score in scores))
    result = rewardvet.calibrate("recorded:s.jsonl", rows, out="out", folds=4)
    problems, squares = [row["problem"] for row in rows[::8]], []
    for fold in make_folds(problems, 4, seed=0):
        held = np.isin(problems, list(fold.test))
        squares += list((rates[held] - rates[~held].mean()) ** 2)
    for method in ("after", "isotonic", "constant"):
        assert result["brier"][method]["value"] == pytest.approx(np.mean(squares))
    assert np.mean(squares) > 1.01 * rates.var()
    assert "no better than a constant" in result.to_markdown()
    assert result["raw_scale"] is None and "sigmoid" in result.to_markdown()


def test_a_whole_response_model_is_shown_each_prefix(tmp_path):
    (tmp_path / "orm.py").write_text("def f(response):\n    return -response.count('slip')\n")
    rows = world.rollouts(25, trajectories=2, rollouts=4)
    result = rewardvet.calibrate("python:orm.py:f", rows, out="out")
    assert result["target"] == "prefix" and result["points"] == 25 * 2 * world.STEPS
    good, bad = opened("out").score([Chain(s, "p", (s,)) for s in ("sound move", "slip move")])
    assert good.step_scores is None
    assert good.channels["median"][0] > 0.6 and bad.channels["median"][0] == 0


def test_the_folder_warns_of_another_policy_once(from_siblings, new_chains, caplog):
    reward = opened(from_siblings.path)
    reward.score(new_chains[:2])
    assert reward.info.policy == "simulated" and not caplog.text
    reward.score([Chain(n, "Riddle, skill 50.", ("a",), meta={"policy": "other"}) for n in "ab"])
    assert caplog.text.count("calibrated for simulated, not other") == 1


def test_another_aggregation_is_refused_and_the_same_accepted(from_siblings):
    assert opened(from_siblings.path, aggregate="min").info.score_range == (0, 1)
    with pytest.raises(InputError, match="calibrated with --aggregate min"):
        opened(from_siblings.path, aggregate="mean")


def test_what_cannot_be_scored_stays_unscored(from_siblings, from_prefixes):
    for result in (from_siblings, from_prefixes):
        [score] = opened(result.path).score([Chain("x", "Riddle, skill 50.", ())])
        assert score.score is None and score.unscored


@pytest.mark.parametrize(
    ("change", "message"),
    [({"format_version": 99}, "Upgrade"), ({"pilot": None}, "no calibration"), ({"x": 1}, "x: ")],
)
def test_a_newer_or_damaged_folder_is_refused(from_siblings, tmp_path, change, message):
    path = shutil.copytree(from_siblings.path, tmp_path / "copy") / "calibration.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(InputError, match=message):
        opened(path.parent)


@pytest.mark.parametrize(
    ("count", "flags", "message"),
    [
        (10, [], "needs 20"),
        (20, ["--method", "head"], "use --method scores"),
        (20, ["--epochs", 2], "needs --method lora"),
        (20, ["--folds", 1], "2 or more"),
        (20, ["--max-loss", 1], "fraction"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(cli, tmp_path, count, flags, message):
    write_rows("rows.jsonl", world.rollouts(count, trajectories=2))
    status, _, err = cli("calibrate", world.PRM, "rows.jsonl", "--out", "out", *flags)
    assert status == 2 and message in err and not (tmp_path / "out").exists()


def test_a_calibrated_model_is_not_calibrated_twice(from_siblings):
    with pytest.raises(InputError, match="calibrated already"):
        rewardvet.calibrate(from_siblings.path, world.rollouts(20), trust=True)


def test_the_report_has_its_plots_and_the_command_its_keys(cli, tmp_path):
    write_rows("rows.jsonl", world.rollouts(20, trajectories=3))
    status, out, _ = cli("calibrate", world.PRM, "rows.jsonl", "--out", "out", "--json")
    result = json.loads(out)
    assert status == 0 and result["policy"] == "simulated"
    for estimate in (
        result["brier"]["before"],
        result["brier"]["after"],
        result["lower_bound_coverage"],
    ):
        assert estimate["low"] <= estimate["value"] <= estimate["high"]
    report = (tmp_path / "out" / "report.html").read_text()
    assert report.count("<svg") == 2 and "Reliability" in report and "--trust" in report


def test_calibrating_and_solving_from_scores_import_no_torch():
    code = (
        "import sys, rewardvet.api.calibrate, rewardvet.api.solve; sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_an_empty_response_is_unscored_yet_counts_against_its_problem():
    rows = [
        {
            "id": f"{n}{text}",
            "problem": f"Riddle {n}, skill 50.",
            "response": text,
            "correct": bool(text),
        }
        for n in range(20)
        for text in ("The answer is 7.", "")
    ]
    result = rewardvet.calibrate(world.PRM, rows)
    assert result["mean_success_rate"] == 0.5 and sum(result["unscored"].values()) == 20
