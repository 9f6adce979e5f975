import shutil

import numpy as np
import pytest
import torch
from sklearn.metrics import mean_pinball_loss

import rewardvet
from rewardvet.calibration.folds import make_folds
from rewardvet.calibration.head_fit import Examples, fit_head, quantile_loss
from rewardvet.calibration.targets import Points
from rewardvet.domains.loading import load_data
from rewardvet.errors import InputError
from rewardvet.options import DataOptions, ModelOptions
from rewardvet.rewards.loading import load_reward
from rewardvet.rewards.quantile_head import QuantileHead, old_logits, open_prm
from rewardvet.rewards.wrappers.calibration import find_calibrated
from rewardvet.solving.budget import samples_needed
from rewardvet.training.forward import frozen_states
from tests.calibration import world
from tests.inference import tiny

LEVELS = (0.1, 0.5, 0.9)


@pytest.fixture(scope="module")
def prm(tmp_path_factory):
    return tiny.qwen_prm(tmp_path_factory.mktemp("prm"))


@pytest.fixture(scope="module")
def rows():
    return world.rollouts(40, trajectories=3, rollouts=8)


@pytest.fixture(scope="module")
def headed(prm, rows, tmp_path_factory):
    return rewardvet.calibrate(prm, rows, out=tmp_path_factory.mktemp("head"), folds=3, cache=False)


def test_the_loss_is_the_mean_of_scikit_learns_pinball_losses():
    quantiles, targets = torch.rand(50, 3, generator=torch.manual_seed(0)), torch.linspace(0, 1, 50)
    theirs = [mean_pinball_loss(targets, quantiles[:, i], alpha=b) for i, b in enumerate(LEVELS)]
    assert quantile_loss(quantiles, targets).mean().item() == pytest.approx(np.mean(theirs))


@pytest.mark.parametrize("make", [tiny.qwen_prm, tiny.token_classifier])
def test_a_new_head_gives_the_old_scores_at_every_quantile(make, tmp_path):
    reward = load_reward(make(tmp_path / "model"))
    model, chain = open_prm(reward), rewardvet.Chain("a", "What is 1 + 1?", ("One.", "Two."))
    [states] = frozen_states(model.backbone, [model.reading(chain)])
    quantiles = QuantileHead(tiny.HIDDEN)(states, old_logits(model, states), torch.zeros(2))
    for column in quantiles.T:
        assert column.tolist() == pytest.approx(reward.score([chain])[0].step_scores, abs=1e-5)


def test_quantiles_cannot_cross_whatever_the_weights():
    torch.manual_seed(0)
    head = QuantileHead(8)
    for weight in head.parameters():
        torch.nn.init.normal_(weight, std=3)
    outputs = head(torch.randn(500, 8), torch.randn(500), torch.zeros(500))
    assert (outputs[:, :3].diff() >= 0).all()


@pytest.mark.parametrize(("width", "signal"), [(8, 1.0), (256, 0.0)])
def test_a_head_finds_planted_quantiles_and_does_not_learn_noise(width, signal):
    torch.manual_seed(0)
    states, logits = torch.randn(2400, width), torch.randn(2400) + 4
    centre = 0.5 * (logits - 4) + signal * states[:, 0]
    targets = (centre + 0.5 * torch.randn(2400)).sigmoid().double().numpy()
    groups = np.array([f"g{n // 8}" for n in range(2400)], dtype=object)
    points = Points(targets, targets, groups, np.arange(2400), np.zeros(2400, dtype=int))
    head = fit_head(
        Examples(points, [], states, logits), frozenset(groups[:600]), torch.device("cpu")
    )
    found = head(states, logits, torch.zeros(2400))[600:].detach()
    truth = (centre[600:, None] + 0.5 * torch.tensor([-1.2816, 0, 1.2816])).sigmoid()
    assert (found[:, :3] - truth).abs().mean() < 0.02
    mean = (centre[600:, None] + 0.5 * torch.randn(400)).sigmoid().mean(dim=1)
    assert (found[:, 3] - mean).abs().mean() < 0.02


def test_auto_fits_a_head_that_reads_prefixes_and_bare_problems(headed):
    assert headed["method"] == "head" and list(headed["by_target"]) == ["prefix", "bare", "pilot"]
    assert headed["brier"]["after"]["value"] < headed["brier"]["before"]["value"]
    for measures in headed["by_target"].values():
        assert measures["problems"] == 40 and measures["lower_bound_coverage"]["high"] > 0.9
    calibrated = find_calibrated(load_reward(headed.path))
    for forecast in calibrated.forecast_bare(world.problems(5, 1000)):
        assert 0 <= forecast.lower[0] <= forecast.median[0] <= forecast.upper[0] <= 1


def test_the_saved_head_solves_with_both_beams_and_with_no_pilot(headed):
    problems = world.problems(2, 1000)
    beam = {"beam": True, "width": 2, "branches": 2, "compare": True}
    result = rewardvet.solve(headed.path, problems, policy=world.Policy(), adaptive=True, **beam)
    assert {"ias-m", "ias-k", "fixed"} <= result["methods"].keys()

    forecasts = find_calibrated(load_reward(headed.path)).forecast_bare(problems)
    result = rewardvet.solve(
        headed.path, problems, policy=world.Policy(), rule="ias", samples=20, confidence=0.5
    )
    budgets = [samples_needed(f.lower[0], 0.5, maximum=20) for f in forecasts]
    assert [row["samples"] for row in result.rows] == budgets


def test_lora_is_saved_as_measured_and_leaves_the_uncalibrated_model_alone(prm, rows):
    chains = load_data(rows, DataOptions()).chains
    loaded = load_reward(prm, ModelOptions(cache=False))
    before = loaded.score(chains[:3])
    pace = {"epochs": 2, "learning_rate": 5e-3, "batch_size": 16}
    result = rewardvet.calibrate(loaded, rows, out="lora", method="lora", **pace)
    assert result["problems"] == 8 and loaded.score(chains[:3]) == before

    reward = load_reward("lora", ModelOptions(cache=False))
    test = [c for c in chains if c.group in make_folds([c.group for c in chains], 5, 0)[0].test]
    gaps = [
        np.subtract(score.step_scores, chain.step_values)[:-1]
        for chain, score in zip(test, reward.score(test), strict=True)
    ]
    assert np.mean(np.square(gaps)) == pytest.approx(result["brier"]["after"]["value"], abs=1e-5)
    inner = find_calibrated(reward).inner.score(chains[:3])
    assert [s.score for s in inner] == pytest.approx([s.score for s in before], abs=1e-6)
    weights = find_calibrated(reward)._head._adapter.state_dict()
    assert any(weight.any() for name, weight in weights.items() if "lora_B" in name)


def test_a_damaged_head_is_refused(headed, tmp_path):
    copy = shutil.copytree(headed.path, tmp_path / "copy")
    (copy / "quantile_head.safetensors").write_bytes(b"junk")
    with pytest.raises(InputError, match="no head for this model"):
        load_reward(copy).score([rewardvet.Chain("a", "p", ("s",))])
