import random
from dataclasses import replace

import pytest
from pytest import approx
from sklearn.metrics import f1_score, roc_auc_score

from rewardvet import InputError
from rewardvet.benchmarking import length_limit, prmbench
from rewardvet.benchmarking.decisions import StepRule
from rewardvet.benchmarking.measures import estimate
from rewardvet.benchmarking.thresholds import Threshold, ThresholdPlan
from rewardvet.domains.loading import load_data
from rewardvet.options import DataOptions, ModelOptions
from rewardvet.reward import step_score
from tests.benchmarking.cases import Planted, bench, stepped, value

PREDICTORS = {
    "accept all": lambda number, label: True,
    "reject all": lambda number, label: False,
    "oracle": lambda number, label: label,
    "reject every third": lambda number, label: number % 3 != 0,
}
# From PRMBench's own evaluator: F1, negative F1, PRMScore, first error, stored similarity, MS F1.
VECTORS = {
    "accept all": (0.914391, 0, 0.457195, 0, 0, 1),
    "reject all": (0, 0.272462, 0.136231, 1, -1, 0),
    "oracle": (1, 1, 1, 1, 0.204579, 1),
    "reject every third": (0.764337, 0.225251, 0.494794, 0.324441, 0.023558, 0.816790),
}


@pytest.fixture(scope="module")
def benchmark(reference_data):
    return load_data(reference_data / "prmbench.jsonl.gz", DataOptions(), grade=False).chains


@pytest.mark.parametrize("name", VECTORS)
def test_official_vectors_come_out_to_six_digits(benchmark, name, monkeypatch):
    monkeypatch.setattr(prmbench, "auroc", lambda *arguments: None)  # slow, and tested below
    decide = PREDICTORS[name]
    scored = [
        (c, step_score(c, [decide(n, label) for n, label in enumerate(c.step_labels, 1)], "min"))
        for c in benchmark
    ]
    plan = ThresholdPlan(Threshold(0.5, "official"), 0.5)
    found = prmbench.run(scored, plan, StepRule(), official=True)
    measures = [found[key] for key in ("f1", "negative_f1", "prmscore", "first_error_accuracy")]
    estimates = [*map(estimate, measures), found["stored_similarity"]]
    estimates.append(estimate(found["categories"]["multi_solutions"]["f1"]))
    assert [round(each["value"], 6) for each in estimates] == list(VECTORS[name])
    assert (found["items"], found["steps"], found["controls"]["items"]) == (6_211, 83_371, 758)
    assert estimate(found["baselines"]["coin"])["value"] == approx(0.434, abs=5e-4)


def test_noise_with_a_fitted_threshold_does_no_better_than_the_base_rate_guess():
    rng = random.Random(0)
    chains = [
        stepped(n, [rng.random() < 0.85 for _ in range(20)], [rng.random() for _ in range(20)])
        for n in range(150)
    ]
    section = bench(chains)["prmbench"]
    guess = value(section, "baselines.base_rate")
    assert guess == approx(0.5)
    assert section["prmscore"]["low"] < guess < section["prmscore"]["high"]


def test_prmscore_of_known_counts():
    chain = stepped("a", [1] * 10 + [0, 0], [1] * 8 + [0, 0] + [0, 1])
    section = bench([chain])["prmbench"]
    assert section["counts"] == {"tp": 8, "fn": 2, "tn": 1, "fp": 1}
    assert section["prmscore"]["value"] == approx(0.621, abs=5e-4)


def test_early_rejection_is_a_miss_in_processbench_and_a_hit_in_prmbench():
    result = bench([stepped("a", [1, 0, 1], [0, 0, 1]), stepped("b", [1, 1], [1, 1])])
    assert value(result, "prmbench.first_error_accuracy") == 1
    assert value(result, "first_error.flawed_accuracy") == 0
    assert result["first_error"]["outcomes"]["too_early"] == 1


def random_items(seed, categories=("circular", "redundency", "deception", "multi_solutions")):
    rng = random.Random(seed)
    chains = []
    for source in range(12):
        for category in ("correct", *categories):
            clean = category in ("correct", "multi_solutions")
            labels = [clean or rng.random() < 0.7 for _ in range(rng.randint(2, 7))]
            scores = [0.3 * label + 0.7 * rng.random() for label in labels]
            name, problem = f"{category}_{source}", f"problem {source}"
            chains.append(stepped(name, labels, scores, problem, category=category, source=source))
    return chains


def sklearn_score(chains, average="macro"):
    labels = [label for chain in chains for label in chain.step_labels]
    accepted = [score > 0.5 for chain in chains for score in chain.meta["scores"]]
    return f1_score(labels, accepted, average=average)


def test_figures_match_scikit_learn_under_both_rules():
    chains = random_items(0)
    items = [chain for chain in chains if chain.meta["category"] != "correct"]
    of = {name: [c for c in items if name in c.id] for name in ("circular", "redundency", "multi")}
    steps = [pair for c in items for pair in zip(c.step_labels, c.meta["scores"], strict=True)]
    for official in (False, True):
        section = bench(chains, Planted(threshold=0.5), official=official)["prmbench"]
        assert value(section, "prmscore") == approx(sklearn_score(items))
        assert value(section, "categories.multi_solutions.prmscore") == approx(
            sklearn_score(of["multi"], "binary")
        )
        assert value(section, "dimensions.simplicity") == approx(
            (sklearn_score(of["circular"]) + sklearn_score(of["redundency"])) / 2
        )
        assert value(section, "step_auroc") == approx(roc_auc_score(*zip(*steps, strict=True)))
        assert list(section["dimensions"]) == ["simplicity"]


def test_both_rules_agree_where_the_official_minus_one_bites():
    chains = [stepped("a", [1, 1, 1, 0], [1, 1, 0, 1]), stepped("b", [1, 1], [1, 1])]
    default, official = bench(chains), bench(chains, official=True)
    assert value(default, "prmbench.prmscore") == value(official, "prmbench.prmscore") == 0
    assert [value(each, "prmbench.negative_f1") for each in (default, official)] == [0, -1]
    assert "as -1, not 0" in default.to_markdown()


def test_failing_on_hard_items_helps_only_under_the_official_rules():
    easy = [stepped(n, [1, 0], [1, 0]) for n in range(6)]
    hard = [stepped(n, [1, 0], None) for n in range(6, 8)]
    default, official = bench(easy + hard), bench(easy + hard, official=True)
    assert value(official, "prmbench.prmscore") == 1
    assert value(default, "prmbench.prmscore") == approx(0.75)
    assert value(default, "prmbench.prmscore_if_dropped") == 1
    assert value(default, "prmbench.prmscore_if_right") == 1
    for result in (default, official):
        assert result["unscored"] == {"cut short": 2}
        assert "2 unscored items (4 steps)" in result.to_markdown()


def test_similarity_pairs_an_item_with_its_own_control():
    def pair(source, control, item):
        return [
            stepped(f"c{source}", [1] * 4, control, category="correct", source=source),
            stepped(f"i{source}", [1, 1, 1, 0], item, category="deception", source=source),
        ]

    chains = pair("a", [1, 1, 1, 1], [1, 1, 1, 0]) + pair("b", [0, 0, 0, 0], [1, 1, 1, 0])
    assert value(bench(chains), "prmbench.similarity") == approx(1 - (0.25 + 0.75) / 2)
    # The official code skips a control of which nothing was accepted.
    assert value(bench(chains, official=True), "prmbench.similarity") == approx(0.75)


@pytest.mark.parametrize(("format", "found"), [("reasoneval-7b", 1), (None, 0)])
def test_redundancy_scores_judge_only_the_simplicity_categories(format, found):
    channels = {"redundancy": (0.0, 0.3)}
    chains = [
        stepped(name, [1, 0], [0.9, 0.9], category=name, channels=channels)
        for name in ("redundency", "deception")
    ]
    categories = bench(chains, Planted(threshold=0.5, format=format))["prmbench"]["categories"]
    assert value(categories, "redundency.wrong_step_accuracy") == found
    assert value(categories, "deception.wrong_step_accuracy") == 0


def test_official_skywork_rule_reads_the_fall_in_score():
    chain = stepped("a", [1, 1, 0, 1], [0.1, 0.9, 0.8, 0.78], category="deception")
    section = bench([chain], Planted(format="skywork"), official=True)["prmbench"]
    assert section["counts"] == {"tp": 3, "fn": 0, "tn": 1, "fp": 0}


def test_accuracy_by_position_finds_a_model_that_is_blind_late():
    chains = [
        stepped(n, [i != n for i in range(10)], [float(i != n or i >= 6) for i in range(10)])
        for n in range(10)
    ]
    positions = bench(chains)["prmbench"]["by_position"].values()
    assert [value(each, "wrong_step_accuracy") for each in positions] == [1, 1, 1, 0, 0]


def test_official_rules_cut_a_local_prm_at_its_token_limit(tmp_path, monkeypatch):
    from rewardvet.rewards.prm import load
    from tests.inference import tiny

    model = tiny.qwen_prm(tmp_path / "prm")
    short = stepped("short", [1, 0], None, category="deception")
    long = replace(short, id="long", steps=("Each box holds 4 pens.",) * 30, response="")
    chains = [short, replace(long, step_labels=(True,) * 29 + (False,))]
    positions = load(str(model), None, ModelOptions()).reading(chains[1]).positions
    monkeypatch.setattr(length_limit, "TOKEN_LIMIT", positions[20])
    section = bench(chains, model, official=True)["prmbench"]
    assert (section["steps"], section["steps_past_limit"]) == (2 + 20, 10)
    assert bench(chains, model)["prmbench"]["steps"] == 32


def test_official_rules_are_refused_where_they_mean_nothing():
    with pytest.raises(InputError, match="gives no step scores"):
        bench([stepped("a", [1, 0], 0.3)], Planted(aggregate=None), official=True)
    with pytest.raises(InputError, match="no step is labelled wrong"):
        bench([stepped("a", [1, 1], [1, 1])], official=True)
