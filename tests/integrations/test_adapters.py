import json
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from rewardvet.errors import InputError, RunError
from rewardvet.integrations import OpenRLHFReward, TRLReward, VerlReward
from tests.rewards.functions import function, read_lines, write, write_lines

Q = "A box holds 4 pens. How many pens are in 3 boxes?"
ANSWER = "Each box holds 4 pens.\n\nSo 3 boxes hold 12 pens."
# Its score moves with any change to the problem, the reference, a step or the splitting.
SENSITIVE = """
    import zlib
    def f(problem, steps, reference):
        return [zlib.crc32(repr((problem, step, reference)).encode()) / 2**32 for step in steps]
"""
CHATML = "<|im_start|>system\nBe brief.<|im_end|>\n<|im_start|>user\n{}<|im_end|>\n<|im_start|>assistant\n"  # noqa: E501


def step_lengths(steps):
    return [len(step) for step in steps]


def test_every_adapter_gives_the_score_that_the_command_gives(cli):
    function(SENSITIVE)
    model = write("m.toml", 'model = "python:reward.py:f"\nsplit = "sentence"\naggregate = "mean"')
    text, gold = " One. Two.\n\nThree is 12.", "3 * 4 = 12\n#### 12"
    write_lines("d.jsonl", [{"question": Q, "response": text, "ground_truth": gold}])
    assert cli("score", model, "d.jsonl", "--out", "s.jsonl", "--trust")[0] == 0
    [row] = read_lines("s.jsonl")
    assert len(row["step_scores"]) == 3

    options = {"unscored": "raise", "trust": True}
    trl, verl = TRLReward(model, **options), VerlReward(model, **options)
    chat = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": Q}]
    reply = [{"role": "assistant", "content": [{"type": "text", "text": text}]}]
    prompt = CHATML.format(Q)
    found = [
        *trl(prompts=[Q], completions=[text], answer=[gold]),
        *trl(prompts=[prompt], completions=[text], answer=[12]),
        *trl(prompts=[chat], completions=[reply], solution=[gold]),
        *trl(prompts=[f"Solve: {Q}"], completions=[text], question=[Q], answer=[gold]),
        verl("gsm8k", text, gold, {"question": Q})["score"],
        verl(
            data_sources=np.array(["gsm8k"]),
            solution_strs=[text],
            ground_truths=np.array([12]),
            extra_infos=np.array([{"prompt": np.array(chat)}]),
        )[0]["score"],
        *OpenRLHFReward(model, **options)([f"{prompt}{text}<|im_end|>"], [prompt], [gold])[
            "rewards"
        ],
    ]
    assert found == [row["score"]] * 7


@pytest.mark.parametrize(("choice", "empty"), [(-1, -1.0), ("skip", None)])
def test_trl_with_an_empty_completion_and_an_unknown_keyword(choice, empty):
    reward = TRLReward(step_lengths, unscored=choice)
    logged = {}
    found = reward(
        prompts=[Q] * 3,
        completions=[ANSWER, "", "12"],
        completion_ids=[[1], [], [2]],
        new_keyword=object(),
        log_metric=logged.__setitem__,
        log_extra=logged.__setitem__,
    )
    assert found == [22, empty, 2]
    assert (reward.__name__, reward.seen, reward.unscored) == ("step_lengths", 3, {"no steps": 1})
    assert logged["rewards/step_lengths/unscored"] == 1 / 3
    assert logged["step_lengths/steps"][0] == "22 24"


def test_what_an_unscored_item_becomes_must_be_chosen():
    with pytest.raises(TypeError, match="unscored"):
        TRLReward(step_lengths)
    for choice in (None, "skip", float("nan")):
        with pytest.raises(InputError, match="unscored"):
            VerlReward(step_lengths, unscored=choice)
    with pytest.raises(RunError, match="no steps"):
        TRLReward(step_lengths, unscored="raise")([Q], [""])
    found = VerlReward(step_lengths, unscored=-1)("", "", "12", {"question": Q})
    assert found == {"score": -1, "unscored": 1}


def test_a_missing_column_is_an_error_and_not_a_run_of_zeros():
    model = function(SENSITIVE)
    with pytest.raises(InputError, match='Name one with reference="COLUMN"'):
        TRLReward(model, unscored=0)([Q], ["12"], result=["12"])
    with pytest.raises(InputError, match="no column 'gold'"):
        TRLReward(model, unscored=0, reference="gold")([Q], ["12"], answer=["12"])
    assert TRLReward(model, unscored=0, reference="result")([Q], ["12"], result=["12"]) != [0]


@pytest.mark.parametrize("extra", [None, {"index": 0}])
def test_verl_without_the_question_says_where_to_put_it_if_it_is_read(extra):
    given = {"data_source": "x", "solution_str": ANSWER, "ground_truth": "12", "extra_info": extra}
    with pytest.raises(InputError, match="extra_info"):
        VerlReward(lambda problem: len(problem), unscored=0)(**given)
    assert VerlReward(step_lengths, unscored=0)(**given)["score"] == 22


@pytest.mark.parametrize(
    ("template", "before", "after"),
    [
        ("{}\n", "<s>", "</s>"),
        (CHATML, "", "<|im_end|><|endoftext|>"),
        (
            "<|begin_of_text|><|start_header_id|>system<|end_header_id|>\n\nBe brief<|eot_id|>"
            "<|start_header_id|>user<|end_header_id|>\n\n{}<|eot_id|>"
            "<|start_header_id|>assistant<|end_header_id|>\n\n",
            "<|begin_of_text|>",
            "<|eot_id|>",
        ),
        ("<bos><start_of_turn>user\n{}<end_of_turn>\n<start_of_turn>model\n", "", "<end_of_turn>"),
        ("<s>[INST] <<SYS>>\nBe brief.\n<</SYS>>\n\n{} [/INST]", "<s> ", "</s>"),
        ("<｜begin▁of▁sentence｜><｜User｜>{}<｜Assistant｜>", "", "<｜end▁of▁sentence｜>"),
        ("<|user|>\n{}<|end|>\n<|assistant|>\n", "", "[OWN]<|end|>"),
    ],
)
def test_openrlhf_queries_lose_the_prompt_and_the_special_tokens(template, before, after):
    seen = []

    def reward(problem, response, reference):
        seen.append((problem, response, reference))
        return 0.5

    prompt = template.format(Q)
    adapter = OpenRLHFReward(reward, unscored=0, special=["[OWN]"])
    reply = adapter([before + prompt + ANSWER + after], [prompt], ["12"])
    assert seen == [(Q, ANSWER, "12")]
    assert json.loads(json.dumps(reply))["rewards"] == [0.5]


def test_a_query_without_its_prompt_is_refused():
    with pytest.raises(InputError, match="does not start with its prompt"):
        OpenRLHFReward(step_lengths, unscored=0)([Q[10:] + ANSWER], [Q], [None])


def test_adapters_grade_off_the_main_thread_and_survive_pickling():
    model = function("""
        from rewardvet.domains.grading import grade
        def f(response, reference): return grade(response, reference)
    """)
    reward = pickle.loads(pickle.dumps(VerlReward(model, unscored="raise")))
    with ThreadPoolExecutor(4) as pool:
        found = pool.map(lambda n: reward("", rf"\boxed{{{n}}}", "12", {"question": Q}), range(40))
    assert [result["score"] for result in found] == [n == 12 for n in range(40)]
    assert reward.seen == 40


def test_stored_scores_cannot_train():
    write_lines("s.jsonl", [{"id": "a", "score": 1}])
    with pytest.raises(InputError, match="new text"):
        TRLReward("recorded:s.jsonl", unscored=0)


class Bytes:
    """One token a byte, and 256 to end."""

    def decode(self, ids, skip_special_tokens):
        return bytes(token for token in ids if token < 256).decode(errors="replace")


@pytest.mark.parametrize(
    ("aggregate", "expected"), [("min", {2: 3, 7: -1}), ("mean", {2: 3, 7: -0.5, 13: 0.5})]
)
def test_token_rewards_sit_on_step_ends_and_sum_to_the_score(aggregate, expected):
    reward = VerlReward(step_lengths, unscored=-5, aggregate=aggregate)
    texts = ["abc\n\naé\n\nabcd", ""]
    ids = [[*text.encode(), 256] for text in texts]
    row, empty = reward.token_rewards([reward.chain(Q, text) for text in texts], ids, Bytes())
    assert {place: value for place, value in enumerate(row) if value} == expected
    assert empty == [-5]
