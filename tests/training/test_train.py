import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from sklearn.linear_model import LogisticRegression

from rewardvet.api.train import train
from rewardvet.errors import InputError
from rewardvet.rewards.loading import load_reward
from rewardvet.runs.files import write_rows
from rewardvet.stats.splits import split_by_group
from rewardvet.training import trainer
from tests.inference import tiny
from tests.training import planted

FAST = {"epochs": 5, "learning_rate": 0.01, "holdout": 0.25}


def step_scores(model, chains):
    return [value for score in load_reward(model).score(chains) for value in score.step_scores]


@pytest.fixture(scope="module")
def prm(language_model, tmp_path_factory):
    return train(language_model, planted.chains(), out=tmp_path_factory.mktemp("prm"), **FAST)


def test_lora_learns_planted_step_labels(prm):
    assert prm["problems"] == {"trained": 18, "held_out": 6}
    assert prm["after"]["step_auroc"]["value"] == prm["after"]["within_problem_auroc"]["value"] == 1
    assert prm["after"]["position_auroc"]["value"] < 0.8
    assert "Step AUROC" in (prm.path / "report.html").read_text()


def test_a_head_fits_monte_carlo_values_as_a_plain_logistic_regression_does(cli, language_model):
    chains = [
        replace(chain, steps=chain.steps[1:], step_values=(0.8 if chain.correct else 0.3,))
        for chain in planted.verdicts(40)
    ]
    write_rows("data.jsonl", [chain.to_row() for chain in chains])
    arguments = "--method head --labels values --epochs 60 --learning-rate 0.05 --out prm --json"
    status, out, _ = cli("train", language_model, "data.jsonl", *arguments.split())
    assert status == 0 and not Path("prm/adapter").exists()

    backbone = transformers.AutoModel.from_pretrained(language_model).requires_grad_(False)
    encode = transformers.AutoTokenizer.from_pretrained(language_model).encode

    def table(part):
        ids = [encode(c.problem) + encode(c.steps[0]) + encode("\n") for c in part]
        states = [backbone(torch.tensor([each])).last_hidden_state[0, -1] for each in ids]
        return torch.stack(states).numpy(), np.array([c.step_values[0] for c in part])

    (x, y), (unseen, values) = map(table, split_by_group(chains, [0.9, 0.1]))
    plain = LogisticRegression(C=1e3, max_iter=2000)
    plain.fit([*x, *x], np.repeat([1, 0], len(x)), sample_weight=[*y, *(1 - y)])
    brier = np.mean((plain.predict_proba(unseen)[:, 1] - values) ** 2)
    assert brier < values.var() / 3
    assert json.loads(out)["after"]["value_brier"]["value"] == pytest.approx(brier, abs=0.004)


def test_outcomes_alone_train_a_model_that_is_read_at_its_last_step(language_model):
    result = train(language_model, planted.verdicts(), **FAST)
    assert (result["training"]["labels"], result["model"]["aggregate"]) == ("outcomes", "last")
    assert result["after"]["kappa"]["value"] == 1


def test_held_out_problems_are_never_trained_on(language_model, monkeypatch):
    trained, fit = set(), trainer.fit

    def watched(parameters, examples, *arguments, **options):
        trained.update(example.problem for example in examples)
        return fit(parameters, examples, *arguments, **options)

    monkeypatch.setattr(trainer, "fit", watched)
    chains = [replace(chain, group=chain.id) for chain in planted.chains(12)]
    result = train(language_model, chains, method="head", epochs=1, holdout=0.25)
    assert len(trained) + result["problems"]["held_out"] == 12


def test_the_export_is_a_stock_token_classifier_with_the_same_scores(prm, cli):
    assert cli("train", prm.path, "--export", "stock")[0] == 0
    chain = planted.chains(1, seed=1)[1]
    model = transformers.AutoModelForTokenClassification.from_pretrained("stock")
    tokenizer = transformers.AutoTokenizer.from_pretrained("stock")
    ids, ends = tokenizer.encode(chain.problem), []
    for step in chain.steps:  # as TRL's PRM trainer lays them out
        ids += tokenizer.encode(step) + tokenizer.encode("\n")
        ends.append(len(ids) - 1)
    stock = model(torch.tensor([ids])).logits[0, ends].softmax(-1)[:, 1].tolist()
    assert step_scores(prm.path, [chain]) == pytest.approx(stock, abs=1e-5)
    assert step_scores("stock", [chain]) == pytest.approx(stock, abs=1e-5)


@pytest.mark.parametrize(
    ("kind", "layout"), [("qwen2", "sequence-classifier"), ("mistral", "math-shepherd")]
)
def test_other_formats_are_exported_with_their_scores(kind, layout, tmp_path):
    base = tiny.causal_lm(tmp_path / "base", kind)
    chains = planted.chains(4)
    train(base, chains, format=layout, out="model", export="stock", **FAST)
    expected = [score.score for score in load_reward("model").score(chains)]
    shutil.rmtree(base)
    assert [s.score for s in load_reward("stock").score(chains)] == pytest.approx(
        expected, abs=1e-4
    )


@pytest.mark.parametrize("fixture", ["language_model", "encoder_decoder"])
def test_a_judge_learns_verdicts_and_its_export_keeps_its_prompt(fixture, request):
    Path("prompt.txt").write_text("{reference} {response}")
    settings = {"prompt": "prompt.txt", "response": "last-step"}
    base, pace = request.getfixturevalue(fixture), FAST | {"epochs": 12}
    result = train(
        f"judge:{base}", planted.verdicts(), augment=0.25, export="stock", settings=settings, **pace
    )
    assert result["before"]["kappa"] and result["after"]["kappa"]["value"] == 1
    assert result["training"]["examples"]["negatives"] == 9 + 9  # sentences, and their fragments

    Path("prompt.txt").unlink()
    chains = planted.verdicts(1)
    chains.append(replace(chains[0], steps=chains[0].steps[:1]))
    expected = [score.score for score in load_reward(result.path).score(chains)]
    assert expected[0] > 0.8 and max(expected[1:]) < 0.2
    assert [s.score for s in load_reward("stock").score(chains)] == pytest.approx(
        expected, abs=1e-4
    )


def test_a_trained_folder_is_trained_further_from_where_it_was(prm):
    chains = planted.chains(4, seed=1)
    again = train(prm.path, chains, learning_rate=1e-9, holdout=0)
    assert again["training"]["parameters"] == prm["training"]["parameters"]
    assert step_scores(again.path, chains) == pytest.approx(step_scores(prm.path, chains), abs=1e-5)


def test_the_same_command_resumes_an_interrupted_run(prm, language_model, monkeypatch):
    calls, mean_loss = [], trainer.mean_loss

    def interrupted(*arguments):
        calls.append(None)
        if len(calls) == 10:
            raise KeyboardInterrupt
        return mean_loss(*arguments)

    monkeypatch.setattr(trainer, "mean_loss", interrupted)
    with pytest.raises(KeyboardInterrupt):
        train(language_model, planted.chains(), out="run", checkpoint_every=4, **FAST)
    assert not Path("run/model.toml").exists()
    resumed = train(language_model, planted.chains(), out="run", **FAST)
    assert len(calls) == 10 + 15 - 8
    assert resumed["training"]["losses"] == prm["training"]["losses"]


def test_chains_that_cannot_be_used_are_counted(language_model):
    chains = planted.chains(4)
    chains[0] = replace(chains[0], problem="box " * 5000)
    chains[1] = replace(chains[1], step_labels=None)
    result = train(language_model, chains, method="head", epochs=1, holdout=0)
    assert result["training"]["left_out"] == {"too long": 1, "no label": 1}
    assert result["after"] is None


@pytest.mark.parametrize(
    ("prefix", "options", "message"),
    [
        ("", {"data": planted.chains(1)}, "too few to hold out"),
        ("", {"data": planted.chains()[::2]}, "Every training label is 1"),
        ("", {"data": planted.verdicts(), "labels": "values"}, "rewardvet sample"),
        ("", {"data": None}, "Give DATA"),
        ("", {"data": None, "export": "stock"}, "not a trained reward model"),
        ("", {"augment": 0.1}, "start of a right chain"),
        ("", {"method": "head", "lora_rank": 4}, "trains no adapter"),
        ("", {"method": "head", "gradient_checkpointing": True}, "takes no gradients"),
        ("", {"epochs": 0}, "--epochs is 0"),
        ("", {"format": "qwen-prm", "export": "stock"}, "no stock class"),
        ("", {"export": Path(__file__).parent}, "not empty"),
        ("judge:", {"method": "head"}, "no head of its own"),
        ("judge:", {"labels": "steps"}, "whole responses"),
        ("judge:", {"settings": {"prompt": "cot"}}, "reasons before its verdict"),
        ("critic:", {}, "cannot be trained"),
    ],
)
def test_what_cannot_work_is_refused_before_anything_is_written(
    language_model, prefix, options, message
):
    with pytest.raises(InputError, match=message):
        train(prefix + language_model, **{"data": planted.chains()} | options)
    assert not Path("runs").exists()
