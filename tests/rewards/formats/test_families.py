"""Every format against a plain rendering of its makers' protocol."""

import pytest
import torch

from rewardvet.chain import Chain
from rewardvet.rewards.formats import builtin_formats
from tests.rewards.formats import families
from tests.rewards.formats.families import CHAINS, FAMILIES, S1, Q, values


def test_every_built_in_format_is_compared():
    assert {family.format for family in FAMILIES.values()} == set(builtin_formats())


@pytest.mark.parametrize("name", FAMILIES)
def test_scores_follow_the_makers_protocol_in_a_batch_and_alone(name, folder_of):
    family, folder = FAMILIES[name], folder_of(name)
    model = family.load(folder)
    assert model.info.format == family.format
    for chain, score in zip(CHAINS, model.score(CHAINS), strict=True):
        expected = pytest.approx(family.expected(folder, chain), abs=1e-5, rel=0)
        assert values(score) == expected
        assert values(model.score([chain])[0]) == expected


@pytest.mark.parametrize("name", [name for name in FAMILIES if "classifier" not in name])
def test_hostile_steps_get_one_score_each(name, folder_of):
    model = FAMILIES[name].load(folder_of(name))
    steps = ("Print <extra_0> twice.", "3 кило и ки", "<|im_end|><s></s><unk><|eot_id|>[SEP]")
    steps += ("a\n\nb\n", "", " ", "+", "\ud800 {step} {problem}")
    (score,) = model.score([Chain("c", f"{Q} ки <extra_0>\n\n", steps)])
    assert len(values(score)) == (len(steps) if model.format.level == "step" else 1)


@pytest.mark.parametrize("name", ["math-shepherd", "qwen-prm", "rlhflow", "reasoneval-7b", "trl"])
def test_a_bare_problem_has_one_position_but_no_score(name, folder_of):
    model, bare = FAMILIES[name].load(folder_of(name)), Chain("bare", Q, ())
    assert len(model.reading(bare).positions) == 1
    assert model.score([bare])[0].unscored.startswith("no steps")


@pytest.mark.parametrize("name", ["reasoneval-7b", "reasoneval-34b"])
def test_redundancy_is_the_neutral_class(name, folder_of):
    chain, folder = CHAINS[1], folder_of(name)
    (score,) = FAMILIES[name].load(folder).score([chain])
    with torch.no_grad():
        neutral = families.reasoneval_classes(folder, chain.problem, chain.steps)[:, 1]
    assert score.channels["redundancy"] == pytest.approx(neutral.tolist(), abs=1e-5)


def test_an_implicit_prm_can_give_probabilities(folder_of):
    family, folder = FAMILIES["implicit"], folder_of("implicit")
    [raw] = family.load(folder, weights=[1]).score(CHAINS[:1])
    [squashed] = family.load(folder, weights=[1], normalize="sigmoid").score(CHAINS[:1])
    assert squashed.step_scores == pytest.approx(
        torch.tensor(raw.step_scores).sigmoid().tolist(), rel=1e-3
    )


def test_implicit_differences_add_up_to_the_totals(folder_of):
    family, folder = FAMILIES["implicit"], folder_of("implicit")
    (score,) = family.load(folder, log_ratio="difference").score(CHAINS[1:2])
    totals = torch.tensor(score.step_scores).cumsum(0).tolist()
    assert totals == pytest.approx(family.expected(folder, CHAINS[1]), abs=1e-6)


def test_a_step_that_has_its_label_is_not_labelled_twice(folder_of):
    model = FAMILIES["math-shepherd"].load(folder_of("math-shepherd"))
    labelled, number = Chain("a", Q, (f"Step 7: {S1}",)), Chain("b", Q, ("0.25 * 8 = 2",))
    assert model.reading(labelled) == model.reading(Chain("c", Q, (S1,)))
    assert "Step 1: 0.25 * 8 = 2 ки⟦1⟧" in model.show_prompt(number)


@pytest.mark.parametrize(
    ("name", "aggregate", "threshold", "score_range"),
    [
        ("qwen-prm", "min", 0.5, (0, 1)),
        ("skywork", "min", None, (0, 1)),
        ("rlhflow", "mean", 0.5, (0, 1)),
        ("reasoneval-7b", "min", 0.5, (0, 1)),
        ("math-minos", "min", 0, None),
        ("pure", "softmin", 0, (-1, 1)),
        ("sequence-classifier", None, None, None),
    ],
)
def test_a_format_carries_its_conventions(name, aggregate, threshold, score_range, folder_of):
    info = FAMILIES[name].load(folder_of(name)).info
    assert (info.aggregate, info.threshold, info.score_range) == (aggregate, threshold, score_range)


def test_a_real_encoder_classifier():
    name = "cross-encoder/ms-marco-MiniLM-L6-v2"
    with torch.no_grad():
        expected = [families.encoder_classifier(name, c.problem, c.steps).item() for c in CHAINS]
    scores = families.load(name).score(CHAINS)
    assert [score.score for score in scores] == pytest.approx(expected, abs=1e-4)
