import numpy as np
from pytest import approx

from rewardvet.benchmarking.measures import averaged, difference, estimate, pooled, share

PROBLEMS = [f"problem {n}" for n in range(30)]


def covers(found, truth):
    return found["low"] <= truth <= found["high"]


def test_intervals_cover_on_clustered_data_even_near_the_edge():
    rng = np.random.default_rng(0)
    for wrong, right in ((2, 2), (0.1, 4)):
        covered = []
        for _ in range(150):
            hits = rng.binomial(20, rng.beta(right, wrong, len(PROBLEMS)))
            measure = pooled("accuracy", PROBLEMS, np.column_stack([hits, 20 - hits]))
            covered.append(covers(estimate(measure), right / (right + wrong)))
        assert np.mean(covered) >= 0.93


def test_no_miss_on_a_few_problems_is_not_certainty():
    found = estimate(share(PROBLEMS[:10], np.ones(10)))
    assert (found["value"], found["high"]) == (1, 1)
    assert 0.55 < found["low"] < 0.8  # Clopper-Pearson gives 0.69


def test_repeating_items_within_problems_adds_no_confidence():
    hits = np.arange(30) % 3 == 0
    assert estimate(share(PROBLEMS * 50, np.tile(hits, 50))) == approx(
        estimate(share(PROBLEMS, hits))
    )


def test_pairing_finds_a_gap_that_separate_intervals_hide():
    groups = [f"problem {n}" for n in range(300)]
    base = np.random.default_rng(0).uniform(0, 0.96, 300)
    for measure in (share, averaged):
        worse, better = measure(groups, base), measure(groups, base + 0.04)
        assert estimate(worse)["high"] > estimate(better)["low"]
        gap = difference(better, worse)
        assert gap["value"] == approx(0.04) and gap["low"] > 0


def test_a_difference_uses_only_the_shared_problems():
    one = share(PROBLEMS[:20], [0] * 10 + [1] * 10)
    other = share(PROBLEMS[10:], [1] * 10 + [0] * 10)
    gap = difference(one, other)
    assert (gap["value"], gap["problems"]) == (0, 10) and gap["low"] < 0 < gap["high"]
    assert difference(one, share(PROBLEMS[20:], np.ones(10))) is None
