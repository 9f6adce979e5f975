"""Served reward models against stand-ins for vLLM, and against a real llama.cpp."""

import math
import shutil
from pathlib import Path

import pytest
import torch
from huggingface_hub import snapshot_download
from safetensors.torch import load_file
from transformers import AutoModel, AutoModelForCausalLM, AutoModelForSequenceClassification

from rewardvet.chain import Chain
from rewardvet.errors import InputError
from rewardvet.rewards.preflight import preflight
from tests.inference import tiny
from tests.inference.llm.servers import running, write_gguf
from tests.rewards.formats import stand_in
from tests.rewards.formats.families import CHAINS, FAMILIES, S1, S2, Q, load, values
from tests.rewards.formats.stand_in import serving

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
HEADS = {
    "qwen-prm": ("score.0", "score.2"),
    "qwen-rm": ("score.0", "score.2"),
    "skywork": ("v_head.summary",),
    "trl": ("score",),
    "pure": ("score",),
    "math-minos": ("score",),
    "reasoneval-7b": ("score_head",),
}
FLAGS = ["use_activation", "activation", "softmax", None]


def token_logits(folder, name):
    backbone, weights = AutoModel.from_pretrained(folder), load_file(folder / "model.safetensors")

    def run(ids):
        rows = backbone(ids[None])[0][0]
        for number, layer in enumerate(HEADS[name]):
            rows = rows.relu() if number else rows
            rows = rows @ weights[f"{layer}.weight"].T + weights.get(f"{layer}.bias", 0)
        return rows

    return run


def next_logits(folder):
    model = AutoModelForCausalLM.from_pretrained(folder)
    return lambda ids: model(ids[None]).logits[0, -1]


def assert_agrees(name, folder, routes, chains=CHAINS, **settings):
    with serving(routes) as (url, requests):
        served = FAMILIES[name].load(folder, url, **settings).score(chains)
    for ours, local in zip(served, FAMILIES[name].load(folder).score(chains), strict=True):
        assert values(ours) == pytest.approx(values(local), abs=1e-4)
        for channel, expected in local.channels.items():
            assert ours.channels[channel] == pytest.approx(expected, abs=1e-4)
    return requests


@pytest.mark.parametrize("activation", [True, False])
@pytest.mark.parametrize("name", HEADS)
def test_pooling_with_a_row_for_every_token(name, activation, folder_of):
    folder = folder_of(name)
    assert_agrees(name, folder, stand_in.pooling(token_logits(folder, name), activation=activation))


@pytest.mark.parametrize("flag", FLAGS)
def test_pooling_at_the_step_tag_in_each_version(flag, folder_of):
    folder, tag = folder_of("qwen-prm"), tiny.qwen_tokenizer().convert_tokens_to_ids("<extra_0>")
    routes = stand_in.pooling(token_logits(folder, "qwen-prm"), step_tag_id=tag, flag=flag)
    chains = [*CHAINS, Chain("tag", Q, ("Print <extra_0> twice.", S2))]
    _, last = assert_agrees("qwen-prm", folder, routes, chains)[-1]
    assert [key for key in FLAGS if key in last] == ([flag] if flag else [])


def test_a_tag_that_the_text_holds_too_gets_no_score(folder_of):
    folder, tag = folder_of("math-minos"), tiny.mistral_tokenizer().convert_tokens_to_ids("▁и")
    routes = stand_in.pooling(token_logits(folder, "math-minos"), step_tag_id=tag, activation=False)
    assert_agrees("math-minos", folder, routes, [Chain("c", Q, ("3 и 4", S2))])


def test_pooling_as_a_flat_vector(folder_of):
    folder = folder_of("skywork")
    routes = stand_in.pooling(token_logits(folder, "skywork"), activation=False, flat=True)
    assert_agrees("skywork", folder, routes)


@pytest.mark.parametrize("flag", ["use_activation", None])
def test_classify_gives_the_raw_reward_and_one_bos(flag, folder_of):
    name = "classifier with no pad token"
    model = AutoModelForSequenceClassification.from_pretrained(folder_of(name))
    routes = stand_in.classify(lambda ids: model(ids[None]).logits[0], flag=flag)
    for _, body in assert_agrees(name, folder_of(name), routes):
        assert body["input"].count(model.config.bos_token_id) == 1


@pytest.mark.parametrize("flag", FLAGS)
@pytest.mark.parametrize("activation", [True, False])
def test_a_sigmoid_is_applied_once(flag, activation, folder_of):
    routes = stand_in.pooling(
        lambda ids: torch.full((len(ids), 1), 2.0), flag=flag, activation=activation
    )
    with serving(routes) as (url, _):
        (score,) = load(folder_of("skywork"), url=url).score(CHAINS[:1])
    assert score.step_scores == pytest.approx((0.881, 0.881), abs=1e-3)


def test_outputs_that_only_look_like_probabilities_are_flagged_and_can_be_declared(folder_of):
    folder = folder_of("skywork")
    routes = stand_in.pooling(lambda ids: torch.full((len(ids), 1), 0.25), activation=False)
    with serving(routes) as (url, _):
        (finding,) = [f for f in preflight(load(folder, url=url)) if f.check == "server"]
        (score,) = load(folder, url=url, activated=False).score(CHAINS[:1])
    assert finding.status == "warn" and "activated=false" in finding.detail
    assert score.score == pytest.approx(1 / (1 + math.exp(-0.25)))


def test_a_saturated_sigmoid_is_unscored(folder_of):
    with serving(stand_in.classify(lambda _: torch.tensor([40.0]))) as (url, _):
        model = load(folder_of("sequence-classifier"), url=url, activated=True)
        assert model.score(CHAINS[:1])[0].unscored.startswith("saturated")


@pytest.mark.parametrize(("name", "width"), [("qwen-prm", 2), ("skywork", 1)])
@pytest.mark.parametrize("data", [[[0.1] * 64] * 2, [0.1] * 64])
def test_rows_64_wide_are_an_error_that_names_the_width(name, width, data, folder_of):
    with serving({"/pooling": lambda _: stand_in.pooling_reply(data)}) as (url, _):
        model = load(folder_of(name), url=url)
        with pytest.raises(InputError, match=f"rows 64 wide.* expects {width}"):
            model.score(CHAINS[:1])


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        ((500, {"error": {"message": "boom"}}), "server error: HTTP 500 boom"),
        (stand_in.pooling_reply([[0.5, 0.5]] * 4), "wrong count: 4 rows for 5 steps"),
        (stand_in.pooling_reply([[0.5, math.nan]] * 5), "not a finite number"),
        (stand_in.pooling_reply("AAAA"), "bad reply"),
        ({"data": []}, "bad reply"),
        ([], "bad reply"),
    ],
)
def test_a_failure_is_unscored_with_its_reason(reply, reason, folder_of):
    with serving({"/pooling": lambda _: reply}) as (url, _):
        model = load(folder_of("qwen-prm"), url=url, retries=0)
        (score,) = model.score([Chain("five", Q, (S1,) * 5)])
    assert score.score is None and score.unscored.startswith(reason)


def test_a_server_needs_no_weights_here_and_may_use_another_name(folder_of, tmp_path):
    folder = folder_of("qwen-prm")
    shutil.copytree(folder, tmp_path / "light", ignore=shutil.ignore_patterns("*.safetensors"))
    with serving(stand_in.pooling(token_logits(folder, "qwen-prm"))) as (url, requests):
        (score,) = load("prm", url=url, tokenizer=str(tmp_path / "light")).score(CHAINS[:1])
    assert values(score) == pytest.approx(
        FAMILIES["qwen-prm"].expected(folder, CHAINS[0]), abs=1e-5
    )
    assert {body["model"] for _, body in requests} == {"prm"}


@pytest.mark.parametrize("name", ["math-shepherd", "rlhflow", "rlhflow over the vocabulary"])
def test_completion_asks_again_until_the_labels_are_listed(name, folder_of):
    routes = stand_in.llama_cpp(next_logits(folder_of(name)))
    requests = assert_agrees(name, folder_of(name), routes)
    assert not any(body["cache_prompt"] for _, body in requests)
    assert len({tuple(body["prompt"]) for _, body in requests}) == 5  # the first step is shared


def test_a_prompt_that_the_server_cut_is_unscored(folder_of):
    folder = folder_of("rlhflow")
    with serving(stand_in.llama_cpp(next_logits(folder), context=8)) as (url, _):
        assert load(folder, "rlhflow", url).score(CHAINS[:1])[0].unscored.startswith("too long")


@pytest.mark.parametrize(
    ("plus", "minus", "expected"), [(5, 3, 0.8808), (30, -9, 1.0), (1, -9, None), (-9, -9, None)]
)
def test_vllm_completions_never_guess_a_label_that_matters(plus, minus, expected, folder_of):
    tokenizer = tiny.llama3_tokenizer()
    logits = torch.zeros(len(tokenizer))
    logits[tokenizer.convert_tokens_to_ids(["+", "-"])] = torch.tensor([plus, minus]).float()
    with serving(stand_in.vllm_completions(lambda _: logits)) as (url, _):
        (score,) = load(folder_of("rlhflow"), "rlhflow", url).score(CHAINS[:1])
    assert score.score == (expected and pytest.approx(expected, abs=1e-4))
    assert expected or score.unscored.startswith("no label")


def test_a_server_with_another_vocabulary_blocks_an_audit(folder_of):
    folder = folder_of("qwen-prm")
    routes = stand_in.pooling(token_logits(folder, "qwen-prm"))
    routes["/tokenize"] = lambda body: {"tokens": tiny.mistral_tokenizer().encode(body["prompt"])}
    with serving(routes) as (url, _):
        assert [f.check for f in preflight(load(folder, url=url)) if f.blocks] == ["vocabulary"]


def test_what_no_server_can_give_is_refused(folder_of):
    with serving({}) as (url, _):
        with pytest.raises(InputError, match="logits that servers do not return"):
            load(folder_of("llemma"), "llemma", url)
        with pytest.raises(InputError, match="token types"):
            load(folder_of("encoder classifier"), url=url)
        with pytest.raises(InputError, match="HTTP 404"):
            load(folder_of("qwen-prm"), url=url).score(CHAINS)


@pytest.mark.skipif(not shutil.which("llama-server"), reason="llama.cpp is not installed")
def test_real_llama_cpp_agrees_with_this_process(tmp_path):
    """SmolLM2 is no PRM, but it has odds for + and - as RLHFlow's models do."""
    folder = Path(snapshot_download(SMOL, allow_patterns=["*.json", "model.safetensors"]))
    weights = write_gguf(folder, tmp_path / "f32.gguf")
    command = ["llama-server", "-m", weights, "--offline", "-t", "1", "-c", "2048", "-fa", "off"]
    with running([*command, "-ctk", "f32", "-ctv", "f32"], tmp_path / "log") as url:
        model = load(SMOL, "rlhflow", url)
        served = model.score(CHAINS[:1])
        findings = {f.check: f.status for f in model.self_check((), model.score)}
    assert findings["vocabulary"] == "pass"
    for ours, local in zip(served, load(SMOL, "rlhflow").score(CHAINS[:1]), strict=True):
        assert values(ours) == pytest.approx(values(local), abs=1e-4)
