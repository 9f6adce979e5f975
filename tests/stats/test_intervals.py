import itertools

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import brier_score_loss, cohen_kappa_score, roc_auc_score

from rewardvet.chain import Chain
from rewardvet.stats import metrics
from rewardvet.stats.intervals import mean, problems_to_pass, rate
from rewardvet.stats.ranking import best_of_n
from rewardvet.stats.splits import split_by_group


@pytest.mark.parametrize(("hits", "problems"), [(0, 72), (1, 10), (14, 24), (30, 30)])
def test_a_rate_of_zeros_and_ones_is_clopper_pearson(hits, problems):
    found = rate([1] * hits + [0] * (problems - hits))
    exact = stats.binomtest(hits, problems).proportion_ci()
    assert (found["low"], found["high"]) == pytest.approx((exact.low, exact.high))


@pytest.mark.parametrize("values", [[0] * 50 + [0.5], [0, 0, 0.3, 1, -0.5], np.linspace(0, 1, 40)])
def test_a_rate_matches_a_sampled_bayesian_bootstrap(values):
    weights = np.random.default_rng(0).dirichlet(np.ones(len(values) + 1), 100_000)
    found = rate(values, lowest=-1, tests=4)
    low = np.quantile(weights @ np.append(values, -1), 0.025 / 4)
    high = np.quantile(weights @ np.append(values, 1), 0.975)
    assert (found["low"], found["high"]) == pytest.approx((low, high), abs=0.01)


def test_a_pass_needs_72_problems():
    assert problems_to_pass(0.05) == 72
    assert rate([0] * 72)["high"] < 0.05 < rate([0] * 71)["high"]


def test_only_the_lower_end_is_widened():
    one, many = (rate([0, 1, 0.5] * 10, tests=tests) for tests in (1, 50))
    assert many["low"] < one["low"]
    assert many["high"] == one["high"]


def clustered(rng, problems, siblings=6):
    """Scores and labels that share a difficulty and an offset within each problem."""
    groups = np.repeat(np.arange(problems), siblings)
    right = rng.random(groups.size) < rng.beta(1, 1, problems)[groups]
    logits = right - 0.5 + rng.normal(0, 1, problems)[groups] + rng.normal(0, 0.6, groups.size)
    return 1 / (1 + np.exp(-logits)), right, groups


MEASURES = {
    "share": lambda s, y, g: metrics.share(s > 0.5, g),
    "rare share": lambda s, y, g: metrics.share(s > 0.93, g),
    "mean": lambda s, y, g: mean(s, g),
    "correlation": metrics.correlation,
    "kappa": lambda s, y, g: metrics.kappa(s > 0.5, y, g),
    "brier": metrics.brier,
}


@pytest.mark.parametrize("name", MEASURES)
def test_intervals_cover_on_clustered_data(name):
    rng = np.random.default_rng(1)
    truth = MEASURES[name](*clustered(rng, 200_000))["value"]
    found = [MEASURES[name](*clustered(rng, 60)) for _ in range(1000)]
    assert np.mean([e["low"] <= truth <= e["high"] for e in found]) >= 0.93


def test_auroc_intervals_cover_on_clustered_data():
    rng = np.random.default_rng(1)
    scores, right, _ = clustered(rng, 100_000)
    truth = roc_auc_score(right, scores)
    found = [metrics.auroc(*clustered(rng, 60)) for _ in range(400)]
    assert np.mean([e["low"] <= truth <= e["high"] for e in found]) >= 0.93


def test_values_match_scikit_learn():
    scores, right, groups = clustered(np.random.default_rng(2), 40)
    scores = scores.round(1)  # with ties
    expected = {
        metrics.auroc: roc_auc_score(right, scores),
        metrics.brier: brier_score_loss(right, scores),
        metrics.correlation: np.corrcoef(scores, right)[0, 1],
    }
    for measure, value in expected.items():
        assert measure(scores, right, groups)["value"] == pytest.approx(value)
    kappa = metrics.kappa(scores > 0.5, right, groups)
    assert kappa["value"] == pytest.approx(cohen_kappa_score(scores > 0.5, right))


def test_ece_by_hand():
    found = metrics.ece([0.05, 0.05, 0.95, 0.95], [0, 1, 1, 1], list("abcd"))
    assert found["value"] == pytest.approx(0.5 * 0.45 + 0.5 * 0.05)


def test_what_is_undefined_is_none():
    assert metrics.correlation([0.1] * 4, [0, 1, 0, 1], list("aabb")) is None
    assert metrics.auroc([1, 2], [1, 1], list("ab")) is None
    assert mean([1, 2], list("aa")) is None
    assert rate([]) is None


@pytest.mark.parametrize("n", [1, 2, 4, 6])
def test_best_of_n_equals_the_mean_over_all_subsets(n):
    scores, right = np.array([0.1, 0.5, 0.5, 0.9, 0.9, 0.3]), np.array([1, 0, 1, 0, 1, 1])
    picks = []
    for subset in map(list, itertools.combinations(range(6), n)):
        picks.append(right[subset][scores[subset] == scores[subset].max()].mean())
    assert best_of_n(scores, right, n) == pytest.approx(np.mean(picks))


def test_best_of_n_takes_thousands_of_siblings():
    assert best_of_n(np.arange(3000), np.arange(3000) == 2999, 1500) == pytest.approx(0.5)


def test_a_split_keeps_groups_whole():
    chains = [Chain(f"{p}-{s}", f"problem {p}", ("a",)) for p in range(20) for s in range(3)]
    parts = [{chain.group for chain in part} for part in split_by_group(chains, [1, 1, 2])]
    assert [len(part) for part in parts] == [5, 5, 10]
    assert len(set().union(*parts)) == 20


def test_groups_that_share_a_problem_stay_together():
    chains = [Chain(f"{p}{g}", f"Q{p}", ("a",), group=f"{p}/{g}") for p in range(20) for g in "ab"]
    first, second = ({chain.problem for chain in part} for part in split_by_group(chains, [1, 1]))
    assert len(first) == len(second) == 10
    assert first.isdisjoint(second)
