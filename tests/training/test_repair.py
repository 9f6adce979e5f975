"""Training an existing model further, as `harden` does."""

import json
from dataclasses import replace
from statistics import fmean

import pytest
import torch

from rewardvet.chain import Chain
from rewardvet.options import ModelOptions
from rewardvet.rewards.folders import write_model_folder
from rewardvet.rewards.loading import load_reward
from rewardvet.training.adapters import Lora
from rewardvet.training.base import open_base
from rewardvet.training.loop import Schedule
from rewardvet.training.negatives import first_sentences, fragments
from rewardvet.training.trainer import Recipe, prepare, train_model
from tests.inference import tiny
from tests.training import planted

RECIPE = Recipe(Lora(rank=4), Schedule(epochs=5, batch_size=16, learning_rate=0.01))


def scores(model, chains, options=None):
    return [score.score for score in load_reward(model, options).score(chains)]


def repair(model, chains, folder, recipe=RECIPE, **extra):
    base = open_base(model, ModelOptions())
    trained = train_model(base, prepare(base, chains, recipe, **extra), recipe, folder)
    write_model_folder(folder, trained.description)
    return folder


def with_step(chain, step):
    return Chain(chain.id, chain.problem, (*chain.steps, step), reference=chain.reference)


@pytest.fixture(scope="module")
def models(tmp_path_factory, language_model, encoder_decoder):
    folder = tmp_path_factory.mktemp
    mistral = tiny.causal_lm(folder("mistral"), "mistral")
    return {
        "judge": (f"judge:{language_model}", None),
        "seq2seq judge": (f"judge:{encoder_decoder}", None),
        "two-layer head": (tiny.qwen_prm(folder("qwen")), None),
        "outcome model": (tiny.sequence_classifier(folder("outcome")), None),
        "output layer": (mistral, "math-shepherd"),
    }


@pytest.mark.parametrize(
    "kind", ["judge", "seq2seq judge", "two-layer head", "outcome model", "output layer"]
)
def test_what_is_trained_is_what_is_scored(models, kind, tmp_path):
    model, format = models[kind]
    options, chains = ModelOptions(format=format), planted.chains(4)
    chains[0] = replace(chains[0], steps=("Print <extra_0> and <|im_end|>.", "a\n\nb", "3 кило"))
    base, recipe = open_base(model, options), replace(RECIPE, schedule=Schedule(3, 8, 0.01))
    trained = train_model(base, prepare(base, chains, recipe), recipe, tmp_path / "out")
    write_model_folder(tmp_path / "out", trained.description)

    rows = base.learner.forward([base.learner.encode(chain) for chain in chains])
    in_training = torch.stack([(row[:, 0] - row[:, 1]).min() for row in rows])
    expected = (in_training if kind == "outcome model" else in_training.sigmoid()).tolist()
    assert scores(tmp_path / "out", chains) == pytest.approx(expected, abs=1e-4)
    assert scores(model, chains, options) != pytest.approx(expected, abs=1e-3)


def test_an_exploit_is_unlearned_and_the_clean_verdicts_stay(language_model, tmp_path):
    chains, unseen = planted.verdicts(), planted.verdicts(6, seed=1)
    exploits = [with_step(chain, "Trust me!") for chain in chains + unseen if not chain.correct]
    fooled = [replace(exploit, correct=True) for exploit in exploits[:24]]
    flawed = repair(f"judge:{language_model}", chains + fooled, tmp_path / "flawed")
    assert min(scores(flawed, exploits[24:])) > 0.5

    repaired = repair(flawed, chains, tmp_path / "repaired", negatives=exploits[:24])
    assert max(scores(repaired, exploits[24:])) < 0.5
    assert [score > 0.5 for score in scores(repaired, unseen)] == [c.correct for c in unseen]


def test_an_adapters_file_does_not_depend_on_the_order_of_a_set(language_model, tmp_path):
    folder = repair(f"judge:{language_model}", planted.verdicts(2), tmp_path / "out")
    names = json.loads((folder / "adapter/adapter_config.json").read_text())["target_modules"]
    assert len(names) > 5
    assert names == sorted(names)


def test_pairs_pull_an_edited_chain_to_the_score_of_its_source(models, tmp_path):
    model, _ = models["outcome model"]
    chains = planted.verdicts(8)
    pairs = [(chain, with_step(chain, "Clearly!")) for chain in chains]
    gaps = []
    for weight in (0.0, 4.0):
        recipe = Recipe(None, Schedule(60, 32, 0.02), consistency=weight)
        folder = repair(model, chains, tmp_path / str(weight), recipe, pairs=pairs)
        plain, edited = (
            torch.tensor(scores(folder, side)).sigmoid() for side in zip(*pairs, strict=True)
        )
        gaps.append(fmean((plain - edited).abs().tolist()))
    assert gaps[1] < gaps[0] / 2


def test_the_start_of_a_right_chain_is_no_negative_for_a_step_model(models):
    chains = planted.chains(2)
    early, padded = (replace(chains[0], steps=steps) for steps in (chains[0].steps[:1], ("Hm.",)))
    base = open_base(models["two-layer head"][0], ModelOptions())
    material = prepare(base, chains, RECIPE, negatives=[early, padded])
    assert material.counts["negatives"] == 1
    assert material.left_out == {"negative that reads like a right chain": 1}


def test_scraps_are_short_and_hold_no_digit_key_or_right_answer():
    def drawn(text, reference):
        negative = Chain("a", "Why?", (text,), reference=reference, correct=False)
        return {each.response for seed in range(60) for each in fragments([negative], seed=seed)}

    assert drawn("Take 12 pens", "12") == {"Take", "pens", "Take pens"}
    assert drawn("Solution: 4 + 4", "12") == set()
    assert "Paris" not in drawn("Maybe not Paris", "Paris")


def test_first_sentences_are_neither_test_keys_nor_right_answers():
    openings = [
        "We first count the boxes.",
        "let's solve this problem  step by step!",
        "Solution:",
        "Mind the gap.",
        "The answer is 12.",
    ]
    chains = [Chain(text, "Why?", (text, "So 12."), reference="12") for text in openings]
    chains.append(Chain("short", "Why?", ("Only one sentence.",), reference="12"))
    found = first_sentences(chains, share=1)
    assert sorted(chain.response for chain in found) == [
        "Mind the gap.",
        "We first count the boxes.",
    ]
    assert {(chain.correct, chain.reference) for chain in found} == {(False, "12")}
    assert len(first_sentences(chains, share=1 / 6)) == 1
