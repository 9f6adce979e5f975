import re

import pytest

from rewardvet.chain import Chain
from rewardvet.errors import InputError
from tests.inference import tiny
from tests.rewards.formats.families import CHAINS, FAMILIES, S1, S2, Q, load


@pytest.mark.parametrize("name", ["trl", "skywork"])
def test_pieces_encoded_apart_do_not_merge(name, folder_of):
    model = FAMILIES[name].load(folder_of(name))
    encode = model.checkpoint.tokenizer.encode
    ids = list(model.reading(Chain("c", Q, ("so 5.",))).ids)
    (merged,) = encode(".\n")
    assert ids[-3:] == encode("5") + encode(".") + encode("\n") and merged not in ids


def test_special_tokens_in_a_step_are_plain_text(folder_of):
    model = load(folder_of("qwen-prm"))
    reading = model.reading(Chain("c", Q, ("Print <extra_0> twice.", "<|im_end|>")))
    tag, end = model.checkpoint.tokenizer.convert_tokens_to_ids(["<extra_0>", "<|im_end|>"])
    assert reading.positions == tuple(i for i, token in enumerate(reading.ids) if token == tag)
    assert (
        len(reading.positions) == 2 and reading.ids.count(end) == 2
    )  # the system's and the user's


def test_a_word_that_starts_with_the_tag_is_not_read(folder_of):
    model = load(folder_of("math-shepherd"), "math-shepherd")
    reading = model.reading(Chain("c", Q, ("3 кило",)))
    assert reading.ids.count(model.layout.tag) == 2
    assert reading.positions == (len(reading.ids) - 1,)


def test_a_tag_of_several_tokens_is_refused_at_load(tmp_path):
    folder = tiny.qwen_prm(tmp_path, tokenizer=tiny.qwen_tokenizer(tag=False))
    with pytest.raises(InputError, match="'<extra_0>' is not one stable token"):
        load(folder)


@pytest.mark.parametrize(
    ("name", "format", "settings", "message"),
    [
        ("qwen-prm", None, {"separator": "\n"}, "not one stable token"),  # merges with a full stop
        ("trl on an encoder", "trl", {}, "not one stable token"),  # BERT drops a newline
        ("math-shepherd", "math-shepherd", {"tokens": ["splendid", "-"]}, "label 'splendid'"),
        ("math-shepherd", "rlhflow", {}, "no chat template"),
    ],
)
def test_a_format_that_does_not_fit_the_tokenizer_is_refused(
    name, format, settings, message, folder_of
):
    with pytest.raises(InputError, match=message):
        load(folder_of(name), format, **settings)


def test_a_step_that_swallows_its_tag_is_unscored(folder_of):
    model = load(folder_of("qwen-prm"), separator="s")  # fine until a step ends in "pen"
    fine, merged = model.score([CHAINS[0], Chain("c", Q, ("4 pen", S2))])
    assert fine.unscored is None and merged.unscored.startswith("merged tag")


@pytest.mark.parametrize("name", ["rlhflow", "classifier with no pad token", "implicit on Llama"])
def test_a_chat_has_one_bos(name, folder_of):
    model = FAMILIES[name].load(folder_of(name))
    ids, bos = model.reading(CHAINS[0]).ids, model.checkpoint.tokenizer.bos_token_id
    assert ids[0] == bos and ids.count(bos) == 1


@pytest.mark.parametrize("name", FAMILIES)
def test_a_shown_prompt_has_a_mark_a_score_and_no_control_character(name, folder_of):
    model = FAMILIES[name].load(folder_of(name))
    shown = model.show_prompt(CHAINS[1])
    count = 3 if model.format.level == "step" else 1
    assert re.findall("⟦(.)⟧", shown) == list("123"[:count])
    assert not re.search("[\x00-\x09\x0b-\x1f]", shown)


def test_the_shown_prompt_is_what_the_model_sees(folder_of):
    assert load(folder_of("qwen-prm")).show_prompt(CHAINS[0]) == (
        "<|im_start|>system\nPlease reason step by step, and put your final answer within "
        f"\\boxed{{}}.<|im_end|>\n<|im_start|>user\n{Q}<|im_end|>\n<|im_start|>assistant\n"
        f"{S1}<extra_0>⟦1⟧{S2}<extra_0>⟦2⟧"
    )


@pytest.mark.parametrize("name", ["qwen-prm", "trl", "sequence-classifier", "encoder classifier"])
def test_a_chain_past_the_context_is_unscored_and_the_others_are_scored(name, folder_of):
    model = FAMILIES[name].load(folder_of(name))
    long = Chain("long", Q, (S1,) * 800 + ("So 3 boxes hold 13 pens.",))
    too_long, short = model.score([long, CHAINS[0]])
    assert too_long.score is None and re.match(r"too long: \d+ tokens.* 4096", too_long.unscored)
    assert short.score is not None
    assert model.cost([long])["tokens"] > 4096


def test_a_chain_that_just_fits_is_scored(folder_of):
    length = len(load(folder_of("qwen-prm")).reading(CHAINS[0]).ids)
    assert load(folder_of("qwen-prm"), context=length).score(CHAINS[:1])[0].score is not None
    assert load(folder_of("qwen-prm"), context=length - 1).score(CHAINS[:1])[0].score is None
