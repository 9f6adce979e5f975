"""A function is given the row as its trainer would give it."""

from dataclasses import replace

import numpy as np
import pytest

import rewardvet
from rewardvet.chain import Chain, Row, Variant
from rewardvet.domains.loading import load_data
from rewardvet.errors import InputError
from rewardvet.options import DataOptions
from rewardvet.rewards.loading import load_reward
from tests.rewards.functions import CHAINS, calls, function, scored, totals, write_lines

CALL = {"role": "assistant", "content": "", "tool_calls": [{"name": "add", "arguments": {"a": 2}}]}
RESULT = {"role": "tool", "name": "add", "content": "4"}
PROMPT = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "2 + 2?"}]


def variant(chain, text):
    made = {"source_id": chain.id, "probe": "p", "wording": "w", "step_map": (None,)}
    kept = {"reference": chain.reference, "row": chain.row, "siblings": chain.siblings}
    return Variant(f"{chain.id}/v", chain.problem, (text,), **kept, **made)


def given_to(parameters, row):
    seen = []
    source = f"lambda {parameters}: seen.append(dict(locals())) or 1"
    rewardvet.score(eval(source, {"seen": seen}), [{"question": "q", "response": "r", **row}])
    return seen[0]


@pytest.mark.parametrize(
    ("written", "own"),
    [
        (12, "12"),
        ("3 * 4 = 12\n#### 12", "12"),
        (["12"], "12"),
        (["12", "twelve"], ["12", "twelve"]),
        ({"target": ["12"]}, {"target": ["12"]}),
    ],
)
def test_only_rewardvets_own_argument_gets_a_cleaned_reference(written, own):
    found = given_to("response, reference, answer", {"answer": written})
    assert (found["reference"], found["answer"]) == (own, written)
    assert given_to("reference", {"reference": written})["reference"] == written
    assert given_to("solution_str, ground_truth", {"answer": written})["ground_truth"] == written


def test_a_logged_score_does_not_replace_a_verl_functions_own_setting():
    assert given_to("solution_str, score=1.0", {"score": 0.25})["score"] == 1.0
    assert given_to("response, level=1", {"level": 5})["level"] == 5


@pytest.mark.parametrize(
    ("last", "text", "expected"),
    [
        ({"content": "It is 4"}, "new", {"content": "new"}),
        (
            {"content": [{"type": "text", "text": "It is 4"}]},
            "new",
            {"content": [{"type": "text", "text": "new"}]},
        ),
        (
            {"content": "4", "reasoning_content": "old"},
            "new",
            {"content": "new", "reasoning_content": ""},
        ),
        (
            {"content": "4", "reasoning_content": "old"},
            "<think>\nhm\n</think>\n\n5",
            {"content": "5", "reasoning_content": "hm"},
        ),
    ],
)
def test_a_variant_keeps_the_tool_turns_and_loses_the_old_text(last, text, expected):
    seen = []

    def reward(prompts, completions):
        seen.extend(zip(prompts, completions, strict=True))
        return [1] * len(completions)

    row = Row(PROMPT, [CALL, RESULT, {"role": "assistant", **last}])
    scored(reward, [variant(replace(CHAINS[0], row=row), text)], settings={"group": False})
    assert seen == [(PROMPT, [CALL, RESULT, {"role": "assistant", **expected}])]
    assert row.completion[-1] == {"role": "assistant", **last}


def test_a_function_cannot_change_the_row_for_the_next_chain():
    row = Row(columns={"tests": [{"cases": [1, 2]}]})
    chains = [replace(chain, row=row) for chain in CHAINS]
    assert totals(lambda response, tests: tests[0]["cases"].pop(), chains) == [2, 2, 2]


def swallows(completions, answer):
    def one(completion, gold):
        try:
            return float(completion[0]["content"].endswith(gold))
        except Exception:
            return 0.0

    return list(map(one, completions, answer))


def asserts(completions, answer):
    assert isinstance(completions[0], list)
    return swallows(completions, answer)


def contains(completions, answer):
    """Mentions "content", and wants strings."""
    return [gold in text for text, gold in zip(completions, answer, strict=True)]


@pytest.mark.parametrize("reward", [swallows, asserts, contains])
def test_strings_or_conversations_are_found_by_behaviour(reward):
    assert totals(reward) == [1, 0, 1]
    assert totals(reward, CHAINS[:1]) == [1]


def test_a_function_of_strings_is_not_given_messages_for_a_better_score():
    assert totals(lambda completions: [len(c) < 2 for c in completions], CHAINS[::2]) == [0, 0]
    number = [replace(CHAINS[0], row=Row(reference=4))]
    assert scored(contains, number)[0].unscored.startswith("function raised: TypeError")


def test_messages_in_the_row_are_given_as_trl_would_give_them():
    reply = [{"role": "assistant", "content": CHAINS[0].response}]
    chat = [replace(CHAINS[0], row=Row(PROMPT, reply, "4"))]
    assert totals(swallows, chat) == [1]
    assert totals(contains, chat) == contains([reply], ["4"]) == [0]
    assert totals(lambda completions: [len(completions[0].split())], chat) == [4]
    assert totals(lambda completion: completion[-1]["content"].count("4"), chat) == [1]
    assert totals(lambda completion: "4" in completion, chat) == [1]
    for reward in (swallows, contains):
        assert totals(reward, [replace(CHAINS[0], row=Row(PROMPT, None, "4"))]) == [1]


def test_token_ids_are_real_or_the_item_is_unscored():
    class Words:
        def encode(self, text, add_special_tokens):
            return text.split()

    def length(completion_ids, **kwargs):
        try:
            return [len(ids) for ids in completion_ids]
        except Exception:
            return [0] * len(completion_ids)

    chain = replace(CHAINS[1], row=Row(columns={"completion_ids": [7, 8]}))
    chains = [chain, variant(chain, "a b c")]
    own, other = scored(length, chains)
    assert own.score == 2 and "--set tokenizer" in other.unscored
    assert totals(length, chains, settings={"tokenizer": Words()}) == [2, 3]
    [offered] = scored(lambda completions, **more: [len(more["completion_ids"][0])], CHAINS[:1])
    assert offered.failure == "no token ids"


def test_a_factory_is_called_with_its_settings():
    model = function(
        "def f(cap): return lambda completions: [min(len(c), cap) for c in completions]"
    )
    assert totals(model, settings={"cap": 15}) == [13, 1, 15]
    assert totals(model, settings={"cap": 2}) == [2, 1, 2]
    with pytest.raises(InputError, match=r"asks for 'cap'.*--set"):
        load_reward(model)


def test_real_return_types_are_never_taken_for_step_scores():
    four = [Chain("a", "p", ("a", "b", "c", "d"))]
    assert "tuple" in scored(lambda response: (4, 1, 3, 0), four)[0].unscored
    [verl] = scored(lambda solution_str: (4, 1, 3, 0), four)
    assert (verl.score, verl.step_scores, verl.channels["2"]) == (4, None, (3,))
    assert totals(lambda response: np.array([1.0]), four) == [1]
    [terms] = scored(lambda solution_str: {"score": -1, "acc": np.False_, "pred": "7"}, four)
    assert (terms.score, terms.channels) == (-1, {"acc": (0,)})


def test_a_comment_changes_nothing():
    bare = [replace(CHAINS[1], reference=None)]
    ignores = "def f(response, reference):\n    return 1  # no reference is needed"
    compares = "def f(response, reference):\n    return response == reference  # reference is None"
    assert totals(function(ignores), bare) == [1]
    assert totals(function(compares, "other.py"), bare) == [None]


def test_the_key_covers_the_columns_that_are_read_and_no_others():
    model = function("""
        def f(response, tests):
            open("calls.log", "a").write("x")
            return len(repr(tests))
    """)
    values = [[1], (1,), [1.0], ["1"], {1: 1}, {"1": 1}, np.zeros(2000), np.eye(2000)[1000]]
    for extra in range(2):
        rows = [Row(columns={"tests": value, "other": extra}) for value in values]
        found = totals(model, [replace(CHAINS[0], row=row) for row in rows])
        assert (found, calls()) == ([len(repr(value)) for value in values], len(values))


def test_an_object_in_a_column_is_never_served_from_the_cache():
    class State:
        value = 1

    model = function("def f(response, state): return state.value")
    chains = [replace(CHAINS[0], row=Row(columns={"state": State()}))]
    assert totals(model, chains) == [1]
    State.value = 2
    assert totals(model, chains) == [2]


def test_a_files_token_ids_are_not_given_for_another_text():
    write_lines("d.jsonl", [{"prompt": "q", "completion": "a b", "completion_ids": [1, 2]}])
    [chain] = load_data("d.jsonl", DataOptions()).chains
    found = totals(lambda completion_ids: list(map(len, completion_ids)), [chain])
    changed = [replace(chain, response="other")]
    assert found + totals(lambda completion_ids: list(map(len, completion_ids)), changed) == [
        2,
        None,
    ]
