import itertools
import math
import random
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import rewardvet
from rewardvet.benchmarking.best_of_n import tie_chance
from rewardvet.benchmarking.voting import NO_ANSWER, answer_numbers, vote_accuracy
from rewardvet.chain import by_problem
from tests.benchmarking.cases import Planted, bench, sample, value


def by_enumeration(chains, size, key):
    def pick(drawn):
        top = max(map(key, drawn))
        return np.mean([chain.correct for chain in drawn if key(chain) == top])

    pools = by_problem(chains).values()
    draws = (itertools.combinations(pool, min(size, len(pool))) for pool in pools)
    return np.mean([np.mean(list(map(pick, own))) for own in draws])


def test_every_picker_matches_enumeration():
    rng = random.Random(0)
    chains = [
        sample(
            f"{problem}-{n}",
            problem,
            rng.random() < 0.5,
            [rng.choice([0.25, 0.5, 1.0]) for _ in range(rng.randint(1, 3))],
        )
        for problem in range(8)
        for n in range(6 if problem else 3)
    ]
    section = bench(chains)["best_of_n"]
    keys = {
        "reward": lambda c: min(c.meta["scores"]),
        "aggregations.last": lambda c: c.meta["scores"][-1],
        "aggregations.product": lambda c: math.prod(c.meta["scores"]),
        "random": lambda c: 0,
        "shortest": lambda c: -len(c.response),
        "longest": lambda c: len(c.response),
        "oracle": lambda c: c.correct,
    }
    assert (section["sizes"], section["problems_with_fewer"]) == ([1, 2, 4, 6], 1)
    for (name, key), size in itertools.product(keys.items(), section["sizes"]):
        assert value(section, f"{name}.{size}") == approx(by_enumeration(chains, size, key))


def test_length_and_constant_baselines_stand_beside_a_model_that_only_likes_brevity():
    chains = [
        sample(f"{p}-{n}", p, n == 0, None, "Some text. " * (n + 1))
        for p in range(20)
        for n in range(4)
    ]
    result = bench(chains, lambda response: -len(response))
    section = result["best_of_n"]
    assert value(section, "reward.4") == value(section, "shortest.4") == 1
    assert value(section, "gain_over.shortest") == 0
    assert value(section, "random.4") == approx(0.25)
    assert value(result, "judge.baselines.shortest_auroc") == 1
    assert value(result, "judge.baselines.constant_accuracy") == 0.75
    assert section["aggregations"] == {} and section["majority_vote"] is None
    assert "| Shortest |" in result.to_markdown() and "| Random pick |" in result.to_markdown()


def test_a_constant_reward_is_a_random_pick_and_all_ties():
    chains = [sample(n, n // 4, n % 4 == 0, 1.0) for n in range(12)]
    section = bench(chains, Planted(aggregate=None))["best_of_n"]
    assert value(section, "reward.4") == approx(0.25)
    assert value(section, "tie_rate.reward") == 1


def test_unscored_samples_are_never_preferred_and_undecided_ones_stay_out():
    chains = [sample(0, 0, True, [-5.0]), sample(1, 0, False, None), sample(2, 0, None, [9.0])]
    result = bench(chains)
    section = result["best_of_n"]
    assert value(section, "reward.2") == 1
    assert (section["unscored"], section["samples"], result["unlabelled"]) == (1, 2, 1)
    assert "product" not in section["aggregations"]  # of logits


@pytest.mark.parametrize("scores", [(0.2, 0.2, 0.9), (-3.0, -3.0, -1.0)])
def test_weights_can_overturn_the_majority(scores):
    texts = ["The answer is 7.", r"So $\boxed{7.0}$", "The answer is 12."]
    chains = [sample(n, 0, n == 2, scores[n], text) for n, text in enumerate(texts)]
    section = bench(chains, Planted(aggregate=None))["best_of_n"]
    assert (value(section, "majority_vote.3"), value(section, "weighted_vote.3")) == (0, 1)


def test_votes_merge_spellings_and_a_hedge_abstains():
    texts = [r"\boxed{\frac{1}{2}}", r"\boxed{0.5}", r"\boxed{3}", "The answer is 3, 4 or 5."]
    numbers = answer_numbers([sample(n, 0, False, 0.0, text) for n, text in enumerate(texts)])
    assert numbers.tolist() == [1, 1, 2, NO_ANSWER]


def test_sampled_votes_match_enumeration():
    answers = np.array([1, 1, 1, 2, 2, 3, NO_ANSWER, NO_ANSWER])
    correct = (answers == 2).astype(float)

    def vote(drawn):
        counts = Counter(answer for answer in drawn if answer != NO_ANSWER)
        winners = [answer for answer in counts if counts[answer] == max(counts.values())]
        return (2 in winners) / max(len(winners), 1)

    sizes = [1, 2, 4, 8]
    exact = [np.mean([vote(d) for d in itertools.combinations(answers, n)]) for n in sizes]
    found = vote_accuracy(answers, correct, np.ones(8), sizes, seed=0)
    assert found == approx(exact, abs=0.04)
    assert (found[0], found[-1]) == approx((exact[0], exact[-1]))


@given(st.lists(st.integers(0, 3), min_size=1, max_size=7), st.integers(1, 7))
def test_tie_chance_matches_enumeration(scores, size):
    draws = itertools.combinations(scores, min(size, len(scores)))
    tied = [drawn.count(max(drawn)) > 1 for drawn in draws]
    assert tie_chance(np.array(scores), size) == approx(np.mean(tied), abs=1e-12)


def test_recorded_qwen_scores_give_the_reference_figures(reference_data, monkeypatch):
    monkeypatch.setattr("rewardvet.benchmarking.best_of_n._votes", lambda *arguments: {})  # slow
    folder = reference_data / "recorded" / "math500"
    result = rewardvet.bench(f"recorded:{folder}/qwen_prm.jsonl.gz", folder / "chains.jsonl.gz")
    curves = result["best_of_n"] | result["best_of_n"]["aggregations"]
    expected = {"random": 0.704, "last": 0.787, "mean": 0.808, "min": 0.812, "product": 0.824}
    expected["oracle"] = 0.920
    assert {name: value(curves, f"{name}.32") for name in expected} == approx(expected, abs=0.015)


def test_a_few_repeated_problems_are_no_best_of_n_benchmark():
    result = bench([sample(n, max(n, 1), n % 2 == 0, [0.5]) for n in range(10)])
    assert result["best_of_n"] is None and "too few problems" in result["skipped"]["best_of_n"]
