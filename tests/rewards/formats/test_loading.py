"""Recognition, users' formats, settings and the head's arithmetic."""

import json
import shutil

import pytest
import torch
from huggingface_hub import constants
from peft import LoraConfig, get_peft_model
from safetensors.torch import save_file
from transformers import AutoModel

from rewardvet.chain import Chain
from rewardvet.errors import InputError
from rewardvet.options import ModelOptions
from rewardvet.rewards import prm
from rewardvet.rewards.formats import builtin_formats, catalog
from rewardvet.rewards.formats.schema import parse_format
from tests.inference import tiny
from tests.rewards.formats import families
from tests.rewards.formats.families import CHAINS, FAMILIES, S1, S2, Q, load, values


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """Put a folder into an offline Hub cache, under an id and a revision."""
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)

    def publish(folder, name, revision="main", commit="a" * 40):
        repository = tmp_path / "hub" / f"models--{name.replace('/', '--')}"
        shutil.copytree(folder, repository / "snapshots" / commit)
        (repository / "refs").mkdir(exist_ok=True)
        (repository / "refs" / revision).write_text(commit)
        return name

    return publish


@pytest.mark.parametrize(
    ("name", "family"),
    [
        ("peiyi9979/math-shepherd-mistral-7b-prm", "math-shepherd"),
        ("RLHFlow/Llama3.1-8B-PRM-Deepseek-Data", "rlhflow"),
        ("jinachris/PURE-PRM-7B", "pure"),
    ],
)
def test_a_known_id_needs_no_format(name, family, hub, folder_of):
    (score,) = load(hub(folder_of(family), name)).score(CHAINS[:1])
    assert values(score) == pytest.approx(
        FAMILIES[family].expected(folder_of(family), CHAINS[0]), abs=1e-5
    )


def test_a_known_id_brings_its_own_separator(hub, folder_of):
    assert (
        load(hub(folder_of("pure"), "jinachris/Qwen2.5-Math-7B-PRM800K")).format.separator == "\n\n"
    )


def test_every_known_id_gives_a_valid_format():
    for name, entry in catalog._entries().items():
        for known in entry.get("ids", {}):
            found, keys = catalog.known_model(known.upper())
            keys.pop("tokenizer", None)
            assert parse_format(builtin_formats()[found].model_dump() | keys, known).name == name


def test_a_name_that_only_resembles_a_known_id_decides_nothing(hub, folder_of):
    assert load(hub(folder_of("trl"), "other/Qwen2.5-Math-PRM-7B")).format.name == "trl"


def test_a_revision_picks_the_weights_and_the_fingerprint(hub, folder_of, tmp_path):
    name = hub(folder_of("qwen-prm"), "some/prm")
    newer = tiny.qwen_prm(tmp_path / "newer", seed=7)
    hub(newer, name, "v2", "b" * 40)
    model = prm.load(name, None, ModelOptions(revision="v2"))
    assert model.score(CHAINS[:1]) == load(newer).score(CHAINS[:1]) != load(name).score(CHAINS[:1])
    assert model.info.fingerprint != load(name).info.fingerprint


def test_a_fine_tune_is_recognised_by_its_weights_whatever_it_calls_itself(folder_of, tmp_path):
    folder = shutil.copytree(folder_of("skywork"), tmp_path / "tuned")
    config = json.loads((folder / "config.json").read_text())
    config["architectures"] = ["Qwen2ForRewardModel"]
    (folder / "config.json").write_text(json.dumps(config))
    assert load(folder).format.name == "skywork"


@pytest.mark.parametrize(
    ("family", "advice"),
    [("rlhflow", "--format math-shepherd.*judge:"), ("math-minos", "--format")],
)
def test_an_ambiguous_checkpoint_asks_for_the_format(family, advice, folder_of):
    with pytest.raises(InputError, match=advice):
        load(folder_of(family))


def test_a_classifier_with_two_labels_is_told_which_is_the_reward(tmp_path):
    folder = tiny.sequence_classifier(tmp_path, num_labels=2)
    with pytest.raises(InputError, match="2 labels"):
        load(folder)
    with pytest.raises(InputError, match=r"shape \(2, 32\)"):
        load(folder, "sequence-classifier").score(CHAINS)
    good, bad = (
        load(folder, "sequence-classifier", normalize="softmax", weights=w).score(CHAINS)[0].score
        for w in ([0, 1], [1, 0])
    )
    assert good + bad == pytest.approx(1) and good != bad


def test_an_assumed_separator_is_announced(folder_of, caplog):
    load(folder_of("trl"), "trl")
    assert load(folder_of("trl"), separator="\\n\\n").format.separator == "\n\n"
    assert not caplog.text
    load(folder_of("trl"))
    assert "--set separator" in caplog.text


@pytest.mark.parametrize("format", ["qwen-prm", "skywork", "trl", "reasoneval-7b", "qwen-rm"])
def test_a_plain_language_model_is_refused(format, folder_of):
    with pytest.raises(InputError, match="the head's weights are missing"):
        load(folder_of("implicit"), format)


def test_a_known_id_with_no_head_is_refused_before_it_scores(hub, folder_of):
    with pytest.raises(InputError, match="the head's weights are missing"):
        load(hub(folder_of("implicit"), "Qwen/Qwen2.5-Math-PRM-7B")).score(CHAINS)


def test_a_missing_bias_is_not_made_up(tmp_path):
    head = tiny.linear("score.0", tiny.HIDDEN) | tiny.linear("score.2", 2, bias=False)
    with pytest.raises(InputError, match=r"missing \(score.2.bias\)"):
        load(tiny.save(tmp_path, *tiny.build(), head=head))


def test_a_classifier_is_not_opened_as_a_language_model(folder_of):
    with pytest.raises(InputError, match="lacks the weights lm_head"):
        load(folder_of("sequence-classifier"), "rlhflow").score(CHAINS)


@pytest.mark.parametrize(
    "name", ["trl", "classifier with no pad token", "classifier whose pad is EOS"]
)
def test_a_short_and_a_long_chain_in_one_padded_batch(name, folder_of, monkeypatch):
    monkeypatch.setenv("REWARDVET_SHARE_PREFIXES", "0")
    chains = [Chain("short", "Q", ("5",)), Chain("long", Q, (S1, S2, S1, S2))]
    for chain, score in zip(
        chains, FAMILIES[name].load(folder_of(name)).score(chains), strict=True
    ):
        assert values(score) == pytest.approx(
            FAMILIES[name].expected(folder_of(name), chain), abs=1e-5
        )


@pytest.mark.parametrize(
    ("logits", "expected"), [((-200, 200), 1.0), ((200, -200), 0.0), ((0, 8), 0.99966465)]
)
def test_extreme_logits_under_bfloat16_give_one_float32_score_a_step(logits, expected, tmp_path):
    model, tokenizer = tiny.build()
    head = tiny.linear("score.0", tiny.HIDDEN)
    head |= {"score.2.weight": torch.zeros(2, tiny.HIDDEN), "score.2.bias": torch.tensor(logits)}
    head = {name: weight.bfloat16() for name, weight in head.items()}
    reward = load(tiny.save(tmp_path, model.bfloat16(), tokenizer, head=head), dtype="bfloat16")
    assert reward.score(CHAINS[:1])[0].step_scores == pytest.approx((expected,) * 2, abs=1e-6)
    assert reward.backbone.dtype == torch.bfloat16


@pytest.mark.parametrize("name", ["encoder classifier", "math-shepherd"])
def test_other_heads_run_in_float32_too(name, folder_of):
    family, folder = FAMILIES[name], folder_of(name)
    score = load(folder, family.format, dtype="bfloat16").score(CHAINS[:1])[0]
    assert values(score) == pytest.approx(family.expected(folder, CHAINS[0]), abs=0.1)
    assert torch.tensor(score.score).bfloat16().item() != score.score


def test_nan_weights_give_no_score(tmp_path):
    head = {"v_head.summary.weight": torch.full((1, tiny.HIDDEN), torch.nan)}
    folder = tiny.save(
        tmp_path, *tiny.build(bos_token_id=0), head=tiny.linear("v_head.summary", 1) | head
    )
    assert load(folder).score(CHAINS[:1])[0].unscored.startswith("not a finite number")


def test_opening_and_costing_load_no_weights(folder_of, monkeypatch):
    monkeypatch.setattr(AutoModel, "from_pretrained", None)
    model = load(folder_of("qwen-prm"))
    assert model.cost(CHAINS[:1]) == {"tokens": len(model.reading(CHAINS[0]).ids)}


def test_an_adapter_and_a_head_file_on_a_plain_model_equal_the_merged_classifier(tmp_path):
    classifier, tokenizer = tiny.build("qwen2", "TokenClassification", num_labels=2)
    base = tiny.save(tmp_path / "base", classifier.model, tokenizer)
    lora = LoraConfig(r=2, target_modules=["q_proj", "up_proj"], init_lora_weights=False)
    adapted = get_peft_model(classifier.model, lora)
    adapted.save_pretrained(tmp_path / "adapter", save_embedding_layers=False)
    adapted.merge_and_unload()
    save_file(classifier.score.state_dict(prefix="score."), tmp_path / "head.safetensors")
    merged = tiny.save(tmp_path / "merged", classifier, tokenizer)

    bare = load(base, "trl", head="head.safetensors")
    model = load(base, "trl", head="head.safetensors", adapter="adapter")
    expected = pytest.approx(FAMILIES["trl"].expected(merged, CHAINS[0]), abs=1e-5)
    assert values(model.score(CHAINS[:1])[0]) == expected != values(bare.score(CHAINS[:1])[0])
    assert model.info.fingerprint != bare.info.fingerprint


def test_an_implicit_prm_needs_a_reference_with_its_vocabulary(folder_of):
    with pytest.raises(InputError, match="--set reference"):
        load(folder_of("implicit"), "implicit")
    with pytest.raises(InputError, match="another vocabulary"):
        load(folder_of("implicit"), "implicit", reference=str(folder_of("math-shepherd")))


def test_a_users_format_written_from_nothing(folder_of, tmp_path):
    (tmp_path / "mine.toml").write_text(
        'prompt = "{problem} "\nstep = "Step {number}: {step}"\nseparator = " ки"\n'
        'between = "\\n"\n'
        'kind = "tokens"\ntokens = [" -", " +"]\nnormalize = "softmax"\nweights = [0, 1]\n'
        'aggregate = "last"\nthreshold = 0.3\n',
        encoding="utf-8",
    )
    folder = folder_of("math-shepherd")
    model = load(folder, "mine.toml")
    expected = FAMILIES["math-shepherd"].expected(folder, CHAINS[1])
    (score,) = model.score(CHAINS[1:2])
    assert values(score) == pytest.approx(expected, abs=1e-5) and score.score == values(score)[-1]
    assert (model.info.format, model.info.threshold) == ("mine", 0.3)


def test_a_users_format_extends_a_built_in_one(folder_of, tmp_path):
    (tmp_path / "wide.toml").write_text('extends = "trl"\nseparator = "\\n\\n"\n')
    model = load(folder_of("trl"), "wide.toml")
    expected = families.trl(folder_of("trl"), Q, [S1, S2], "\n\n").tolist()
    assert values(model.score(CHAINS[:1])[0]) == pytest.approx(expected, abs=1e-5)
    assert model.info.fingerprint != load(folder_of("trl"), "trl").info.fingerprint


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('extends = "trl"\nprompt = "Use \\boxed. {problem}"', "control character"),
        ('extends = "trl"\nseperator = "x"', "no key 'seperator'"),
        ('extends = "trl"\nprompt = "{question}"', "slot {problem}"),
        ('extends = "trl"\nweights = [1]', "always 1"),
        ('extends = "trl"\nthreshold = nan', "finite"),
        ('extends = "trl"\nchat = "reply"', "encoded whole"),
        ('extends = "trl"\nformat_version = 2', "Upgrade"),
        ('extends = "nothing"', "not one of"),
        ("prompt = ", "cannot read it as TOML"),
        ("", "needs layers"),
    ],
)
def test_a_faulty_format_is_refused_in_one_line(text, message, tmp_path):
    (tmp_path / "bad.toml").write_text(text)
    with pytest.raises(InputError, match=r"bad\.toml") as caught:
        catalog.get_format("bad.toml")
    assert message in str(caught.value) and "\n" not in str(caught.value)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"format": "qwen"}, "use one of math-shepherd"),
        ({"settings": {"temperature": 1}}, "no setting 'temperature'"),
        ({"settings": {"retries": 1}}, "no setting 'retries'"),
        ({"settings": {"head": "absent.safetensors"}}, "cannot read the head"),
        ({"aggregate": "min"}, "Leave out --aggregate"),
    ],
)
def test_options_that_cannot_apply_are_refused(options, message, folder_of):
    with pytest.raises(InputError, match=message):
        prm.load(str(folder_of("sequence-classifier")), None, ModelOptions(**options))
