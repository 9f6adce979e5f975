import math
import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from rewardvet import InputError
from rewardvet.benchmarking import formulas
from rewardvet.benchmarking.thresholds import (
    ScoredItems,
    Threshold,
    ThresholdPlan,
    best_cut,
    single_item,
)
from rewardvet.reward import whole_score
from tests.benchmarking.cases import Planted, bench, sample, stepped, value


def timid(names, good=0.4, bad=0.2):
    flawed = [stepped(f"{n}x", [1, 0, None], [good, bad, good], f"problem {n}") for n in names]
    return flawed + [stepped(n, [1, 1], [good, good]) for n in names]


def test_a_timid_scorer_is_useless_at_its_own_threshold_and_perfect_at_a_fitted_one():
    chains, model = timid(range(10)), Planted(threshold=0.5)
    own, fitted = bench(chains, model), bench(chains, model, fit_threshold=True)
    assert value(own, "first_error.f1") == 0
    assert own["first_error"]["threshold"]["source"] == "model"
    assert "Threshold: 0.5, the model's own" in own.to_markdown()
    assert value(fitted, "first_error.f1") == value(fitted, "prmbench.prmscore") == 1
    assert fitted["first_error"]["threshold"]["value"] == approx(0.3)
    assert "Threshold: 0.3, fitted on the other problems of DATA" in fitted.to_markdown()


def test_a_model_without_a_threshold_gets_a_fitted_one_unless_one_is_given():
    chains = timid(range(10))
    assert bench(chains)["prmbench"]["threshold"]["source"] == "cross-fitted"
    given = bench(chains, threshold=0.1)["prmbench"]
    assert (given["threshold"]["source"], value(given, "wrong_step_accuracy")) == ("given", 0)


def test_fitting_on_other_data_leaves_out_the_shared_problems():
    chains = timid(range(10))
    others = timid(range(10, 13), good=0.9, bad=0.7) + chains
    section = bench(chains, fit_on=others)["first_error"]
    assert section["threshold"]["value"] == approx(0.8)
    assert section["threshold"]["fitted_on"].startswith("3 problems of")
    assert value(section, "f1") == 0
    with pytest.raises(InputError, match="all of its problems are in DATA too"):
        bench(chains, fit_on=chains)


def test_a_threshold_cannot_be_both_fixed_and_fitted():
    for fixed in ({"threshold": 0.5}, {"official": True}):
        with pytest.raises(InputError, match="cannot also be fitted"):
            bench(timid(range(2)), fit_threshold=True, **fixed)


def test_constant_scores_allow_no_fit_and_the_result_says_so():
    section = bench(timid(range(6), good=0.0, bad=0.0))["prmbench"]
    assert section["threshold"]["source"] == "default"
    assert value(section, "correct_step_accuracy") == 0


def test_a_problem_has_no_say_in_its_own_threshold():
    rng = random.Random(0)
    chains = [sample(n, n // 4, rng.random() < 0.5, rng.random()) for n in range(60)]
    scored = [(chain, whole_score(chain.meta["scores"])) for chain in chains]

    def fitted(flipped) -> Threshold:
        def trials(chain, score):
            right = chain.correct != (chain.group == flipped)
            return [single_item(right, score.score)] * (50 if chain.group == flipped else 1)

        return ThresholdPlan(None, 0.5).choose(scored, trials, formulas.kappa)

    before = fitted(None)
    moved_others = 0
    for chain in chains[::4]:
        after = fitted(chain.group)
        assert after.cut(chain) == before.cut(chain)
        moved_others += after.by_group != before.by_group
    assert moved_others


ends = st.sampled_from([-math.inf, 0.0, 0.25, 0.5, math.nextafter(0.5, 1), 1.0, 1e308, math.inf])


@given(st.lists(st.builds(ScoredItems, st.booleans(), ends, ends), max_size=12))
def test_the_best_cut_is_as_good_as_trying_every_one(trials):
    def quality(cut):
        counts = np.zeros(4)
        for positive, low, high in trials:
            counts[2 * (not positive) + (not low <= cut < high)] += 1
        return formulas.accuracy(counts)

    edges = sorted({end for trial in trials for end in trial[1:] if math.isfinite(end)})
    cut = best_cut(trials, formulas.accuracy)
    if len(edges) < 2:
        assert cut is None
    else:
        assert quality(cut) == max(map(quality, edges[:-1]))
