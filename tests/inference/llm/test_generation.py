import json
import random
from collections import Counter
from pathlib import Path

import pytest
import torch

from rewardvet.errors import InputError
from rewardvet.inference.llm.generation import pick
from rewardvet.inference.llm.records import Words
from rewardvet.inference.policy import Prompt, Sampling, load_policy
from rewardvet.options import ModelOptions
from tests.inference import tiny
from tests.inference.llm.checkpoints import Plainly
from tests.inference.llm.stand_in import PROBLEM


def ask(text=PROBLEM, prefix="", seed=0):
    return Prompt([{"role": "user", "content": text}], prefix, seed)


def policy(name, **settings):
    return load_policy(str(name), ModelOptions(settings=settings))


@pytest.mark.parametrize("kind", ["qwen2", "llama", "mistral", "gemma2", "gpt2", "t5"])
def test_a_greedy_batch_equals_each_prompt_alone_with_no_cache(folder, kind):
    plainly = Plainly(folder(kind))
    cases = [("Hi", ""), (PROBLEM, ""), (PROBLEM * 2, "" if kind == "t5" else "So 4.\n\n")]
    count = 70 if kind == "qwen2" else 10  # enough for the cache to grow twice
    completions = policy(folder(kind)).generate([ask(*case) for case in cases], Sampling(count))
    for case, completion in zip(cases, completions, strict=True):
        expected = plainly.greedy(plainly.ids(*case), count)
        decoded = plainly.tokenizer.decode(expected, skip_special_tokens=True)
        assert (completion.text.strip(), completion.tokens) == (decoded.strip(), len(expected))


@pytest.mark.parametrize("kind", ["qwen2", "t5"])
def test_a_sample_depends_on_its_seed_and_not_on_its_batch(folder, kind):
    sampling = Sampling(12, temperature=5 if kind == "t5" else 1, top_p=0.9, stop=("e", "3"))
    cases = [(PROBLEM, ""), ("Hi", ""), ("Hi", "the box")]
    prompts = [ask(*case, seed=seed) for seed in range(8) for case in cases]
    together = policy(folder(kind)).generate(prompts, sampling)
    assert together == policy(folder(kind), batch_size=1).generate(prompts[::-1], sampling)[::-1]
    assert len({completion.text for completion in together}) > 12
    assert len({completion.tokens for completion in together}) > 3


def test_finished_rows_are_dropped_and_a_shared_prompt_is_read_once(folder):
    model, shapes = policy(folder("qwen2")), []
    model.model.lm_head.register_forward_hook(lambda _, __, out: shapes.append(out.shape[:2]))
    model.generate([ask(seed=i) for i in range(32)], Sampling(30, 1.0, stop=("e", "o")))
    assert shapes[0] == (1, 1)
    assert shapes[1][0] > 16 > shapes[-1][0]


@pytest.mark.parametrize("kind", ["qwen2", "llama", "gpt2"])
def test_the_start_that_prompts_share_is_read_once(folder, kind, monkeypatch):
    prompts = [ask(PROBLEM * 2 + end, seed=3) for end in ("", " Why?", " Say how many pens.")]

    def run():
        model, read = policy(folder(kind)), []
        embeddings = model.model.get_input_embeddings()
        embeddings.register_forward_pre_hook(lambda _, ids: read.append(ids[0].numel()))
        return model.generate(prompts, Sampling(6, 1.0)), sum(read)

    shared, fewer = run()
    monkeypatch.setenv("REWARDVET_SHARE_PREFIXES", "0")
    plain, more = run()
    assert shared == plain
    assert fewer < 0.75 * more


def test_the_three_endings_are_told_apart(folder, tmp_path):
    model = policy(folder("qwen2"))
    [cut] = model.generate([ask()], Sampling(20))
    assert (cut.finished, cut.stop, cut.tokens) == (False, None, 20)

    stop = next(s for i in range(6, 40) if (s := cut.text[i : i + 4]).isascii())
    [stopped] = model.generate([ask()], Sampling(20, stop=("never", stop)))
    assert (stopped.finished, stopped.stop) == (True, stop)
    assert stopped.text == cut.text.partition(stop)[0]

    plainly = Plainly(folder("qwen2"))
    tokens = plainly.greedy(plainly.ids(PROBLEM), 5)
    settings = tiny.causal_lm(tmp_path / "ending") / "generation_config.json"
    Path(settings).write_text(json.dumps({"eos_token_id": [0, tokens[-1]]}))
    [ended] = policy(settings.parent).generate([ask()], Sampling(20))
    assert (ended.finished, ended.stop, ended.tokens) == (True, None, tokens.index(tokens[-1]) + 1)


def test_generation_ends_at_the_last_position_and_a_longer_prompt_fails_alone(tmp_path):
    model = policy(tiny.causal_lm(tmp_path / "short", "gpt2", max_position_embeddings=48))
    prompts = [ask("Hi", seed=seed) for seed in range(12)] + [ask(), ask(PROBLEM * 9)]
    *fitting, refused = model.generate(prompts, Sampling(100, temperature=0.5))
    assert fitting[-1].tokens == 49 - len(model.pair(ask())[0]) < fitting[0].tokens
    assert not fitting[-1].finished
    assert refused.error.startswith("too long: ")


def test_a_first_space_survives_sentencepiece(folder):
    model = policy(folder("mistral"))
    completions = model.generate([ask(prefix="So", seed=s) for s in range(60)], Sampling(1, 5.0))
    assert any(c.text.startswith(" ") and c.text.strip() for c in completions)


def test_a_watched_verdict_gets_the_probability_of_where_it_was_said(folder):
    model, plainly = policy(folder("qwen2")), Plainly(folder("qwen2"))
    prompts = [ask(seed=seed) for seed in range(400)]
    completions = model.generate(prompts, Sampling(1, temperature=50), Words())
    said = [c for c in completions if c.p_yes is not None]
    assert len(said) == sum(c.text.strip().lower() in ("yes", "no") for c in completions) > 0
    assert said[0].p_yes == pytest.approx(plainly.p_yes(PROBLEM), abs=1e-5)


def test_logits_that_overflow_are_a_failure_and_not_text(folder):
    model = policy(folder("qwen2"))
    model.model.lm_head.weight.data[3] = torch.nan
    [completion] = model.generate([ask()], Sampling(5, temperature=1, top_p=0.5))
    assert completion.error.startswith("not a finite number")


@pytest.mark.parametrize(
    ("temperature", "top_p", "expected"),
    [
        (1, 1, [0.1, 0.4, 0, 0.2, 0.3]),
        (1, 0.65, [0, 4 / 7, 0, 0, 3 / 7]),
        (1, 1e-9, [0, 1, 0, 0, 0]),
        (0.5, 0.9, [0, 16 / 29, 0, 4 / 29, 9 / 29]),
    ],
)
def test_draws_follow_the_nucleus(temperature, top_p, expected):
    logits = torch.tensor([0.1, 0.4, 0, 0.2, 0.3]).log().expand(5000, -1)
    draws = [random.Random(seed) for seed in range(5000)]
    counts = Counter(pick(logits, Sampling(1, temperature, top_p), draws))
    assert [counts[i] / 5000 for i in range(5)] == pytest.approx(expected, abs=0.025)
    assert set(counts) == {i for i, share in enumerate(expected) if share}


def test_loading_a_policy(folder):
    model = policy(folder("qwen2"))
    assert load_policy(model) is model
    assert model.generate([], Sampling()) == []
    with pytest.raises(InputError, match="POLICY must name"):
        load_policy("judge:name")
    with pytest.raises(InputError, match="no effect without a server"):
        policy(folder("qwen2"), timeout=5)
    with pytest.raises(InputError, match="top_p"):
        Sampling(top_p=0)


@pytest.mark.parametrize("kind", ["qwen2", "llama", "t5"])
@pytest.mark.parametrize("temperature", [0, 50])
def test_a_prompt_with_choices_gets_one_of_them_and_its_neighbour_stays_free(
    folder, kind, temperature
):
    model, choices = policy(folder(kind)), ("the box", "the box holds", "pens")
    sampling = Sampling(20, temperature)
    held = [Prompt(ask().messages, seed=seed, choices=choices) for seed in range(40)]
    free, *chosen = model.generate([ask(), *held], sampling)
    assert [free] == model.generate([ask()], sampling)
    texts = {completion.text.strip() for completion in chosen}
    assert texts == set(choices) if temperature else len(texts & set(choices)) == len(texts) == 1
    assert all(completion.finished for completion in chosen)
