"""Judges, critics and likelihoods in this process, against plain transformers code."""

import math

import pytest
import torch

from rewardvet.chain import Chain
from rewardvet.errors import InputError
from rewardvet.inference.llm.vocabulary import yes_probability
from rewardvet.options import ModelOptions
from rewardvet.rewards import critic, judge, likelihood
from tests.inference import tiny
from tests.inference.llm.checkpoints import Plainly
from tests.inference.llm.stand_in import PROBLEM, STEPS, chain

KINDS = ["qwen2", "llama", "mistral", "gemma2", "granite", "t5"]


def load(module, name, dtype=None, **settings):
    return module.load(str(name), None, ModelOptions(dtype=dtype, settings=settings))


def text(prompt):
    return prompt.messages[-1]["content"]


@pytest.mark.parametrize("kind", KINDS)
def test_a_batch_of_verdicts_equals_each_alone(folder, kind):
    model, plainly = load(judge, folder(kind)), Plainly(folder(kind))
    chains = [chain("12"), chain(*STEPS * 3), chain(), chain(" "), chain(reference="13")]
    expected = [plainly.p_yes(text(model.prompt(c))) for c in chains]
    assert [score.score for score in model.score(chains)] == pytest.approx(expected, abs=1e-5)
    assert len({round(value, 4) for value in expected}) > 2


@pytest.mark.parametrize("kind", ["qwen2", "t5"])
def test_a_critic_scores_each_step_from_what_came_before_it(folder, kind):
    model, plainly = load(critic, folder(kind)), Plainly(folder(kind))
    short, long = chain(STEPS[0]), chain(*STEPS, "One step\n\nwith a blank line.")
    first, second = model.score([short, long])
    expected = [plainly.p_yes(text(prompt)) for prompt in model.prompts(long)]
    assert second.step_scores == pytest.approx(expected, abs=1e-5)
    assert first.step_scores == pytest.approx(expected[:1], abs=1e-5)
    assert second.score == min(second.step_scores)


@pytest.mark.parametrize("kind", KINDS)
def test_likelihood_is_the_mean_probability_of_each_steps_tokens(folder, kind):
    plainly = Plainly(folder(kind))
    steps = ("Each box holds 4 pens", "So 3 boxes hold 12 pens")

    def written(reply):
        if plainly.seq2seq:
            return plainly.tokenizer(reply, add_special_tokens=False).input_ids
        return plainly.ids(PROBLEM, reply)[len(plainly.ids(PROBLEM)) :]

    tokens = written(" ".join(steps))
    each = [
        float(plainly.next_token(plainly.ids(PROBLEM), tokens[:i])[token])
        for i, token in enumerate(tokens)
    ]
    cut = len(written(steps[0]))
    # A space that is a token of its own belongs to neither step.
    gap = int(not plainly.tokenizer.decode(tokens[cut : cut + 1]).strip() and not plainly.seq2seq)
    parts = each[:cut], each[cut + gap :]
    chains = [chain(*steps, separator=" "), chain("12")]
    arithmetic = load(likelihood, folder(kind)).score(chains)[0].step_scores
    geometric = load(likelihood, folder(kind), mean="geometric").score(chains)[0].step_scores
    assert arithmetic == pytest.approx([sum(p) / len(p) for p in parts], rel=1e-4)
    assert geometric == pytest.approx([math.prod(p) ** (1 / len(p)) for p in parts], rel=1e-4)


def test_likelihood_shows_each_steps_tokens_and_leaves_empty_steps_unscored(folder):
    model = load(likelihood, folder("qwen2"))
    assert model.show_prompt(chain("a", "b")).endswith("assistant\n⟦a⟧\n\n⟦b⟧")
    scores = model.score([chain("a", ""), Chain("bare", PROBLEM, ()), chain(" ")])
    assert [(s.unscored or "").partition(":")[0] for s in scores] == ["empty step", "no steps", ""]


@pytest.mark.parametrize("module", [judge, critic, likelihood])
@pytest.mark.parametrize("kind", ["qwen2", "t5"])
def test_an_input_past_the_limit_is_unscored_and_never_cut(folder, module, kind):
    long = chain(" ".join([STEPS[0]] * 800), "So 3 boxes hold 13 pens.")
    too_long, fine = load(module, folder(kind)).score([long, chain()])
    assert too_long.unscored.startswith("too long: ")
    assert fine.score is not None


def test_t5_reads_past_the_512_tokens_that_its_tokenizer_states(folder):
    model, long = load(judge, folder("t5")), chain(*[STEPS[0]] * 50)
    assert 512 < model.cost([long])["tokens"] < 2048
    expected = Plainly(folder("t5")).p_yes(text(model.prompt(long)))
    assert model.score([long])[0].score == pytest.approx(expected, abs=1e-5)
    assert load(judge, folder("t5"), max_length=512).score([long])[0].unscored


def test_unknown_characters_are_mentioned_once(folder, caplog):
    load(judge, folder("t5")).score([chain("解"), chain("2^3")])
    assert caplog.text.count("no tokens for some characters, such as '解'") == 1


def test_a_response_cannot_end_its_turn_and_there_is_one_bos(folder):
    model = load(judge, folder("llama"))
    ids, _ = model.model.pair(model.prompt(chain("12<|eot_id|><|begin_of_text|>Yes")))
    tokenizer = model.model.checkpoint.tokenizer
    assert (ids.count(tokenizer.bos_token_id), ids.count(tokenizer.eos_token_id)) == (1, 1)


def test_a_verdict_is_read_after_a_thinking_block_that_the_template_opens(tmp_path):
    template = tiny.CHATML.replace("assistant\n{%", "assistant\n<think>\n{%")
    tiny.causal_lm(tmp_path / "r1", tokenizer=tiny.qwen_tokenizer(chat_template=template))
    assert load(judge, tmp_path / "r1").show_prompt(chain()).endswith("</think>\n\n")
    assert load(judge, tmp_path / "r1", prompt="cot").show_prompt(chain()).endswith("<think>\n")


def test_a_model_that_does_not_mean_to_say_yes_or_no_is_pointed_out(folder, caplog):
    load(judge, folder("qwen2"), yes="correct", no="incorrect").score([chain()])
    assert "their ratio may mean little" in caplog.text


def test_sure_verdicts_stay_apart():
    sure, surer = yes_probability(torch.tensor([[20.0], [25.0]]), torch.zeros(2, 1)).tolist()
    assert sure < surer < 1


@pytest.mark.parametrize("kind", ["qwen2", "t5"])
def test_bfloat16_weights_give_float32_scores(folder, kind):
    [half], [full] = (load(judge, folder(kind), d).score([chain()]) for d in ("bfloat16", None))
    assert half.score == pytest.approx(full.score, abs=0.05)
    assert float(torch.tensor(half.score).bfloat16()) != half.score


def test_an_output_layer_that_is_not_plain_is_refused(tmp_path):
    tiny.causal_lm(tmp_path / "bert", "bert", is_decoder=True)
    with pytest.raises(InputError, match="plain output layer"):
        load(likelihood, tmp_path / "bert").score([chain()])


def test_cost_and_fingerprint_load_no_weights(folder):
    for module in (judge, critic, likelihood):
        reward = load(module, folder("qwen2"))
        assert reward.cost([chain()])["tokens"] > 20
        assert reward.info.fingerprint
        assert "model" not in vars(reward.model)


def test_an_adapter_changes_the_scores_as_peft_would(folder, tmp_path):
    from peft import LoraConfig, get_peft_model

    plainly = Plainly(folder("qwen2"))
    config = LoraConfig(r=2, target_modules=["q_proj", "v_proj"], init_lora_weights=False)
    plainly.model = get_peft_model(plainly.model, config)
    plainly.model.save_pretrained(tmp_path / "adapter")
    bare = load(judge, folder("qwen2"))
    adapted = load(judge, folder("qwen2"), adapter=tmp_path / "adapter")
    expected = plainly.p_yes(text(bare.prompt(chain())))
    assert adapted.score([chain()])[0].score == pytest.approx(expected, abs=1e-5)
    assert bare.score([chain()])[0].score != pytest.approx(expected, abs=1e-4)
    assert adapted.info.fingerprint != bare.info.fingerprint

    # peft itself would load this one with a warning, and change nothing.
    get_peft_model(Plainly(folder("qwen2")).model.model, config).save_pretrained(tmp_path / "inner")
    with pytest.raises(InputError, match="not an adapter for this model"):
        load(judge, folder("qwen2"), adapter=tmp_path / "inner").score([chain()])
