"""What trainers and harnesses write is read with no options. The rows follow their writers."""

import json

import pandas as pd
import pytest
from datasets import Dataset
from pyarrow import parquet

from rewardvet.domains.loading import load_data
from rewardvet.errors import InputError
from rewardvet.options import DataOptions

SYSTEM = {"role": "system", "content": "Be brief."}
USER = {"role": "user", "content": "What is 2 + 2?"}
RIGHT = {"role": "assistant", "content": "Two and two make four. The answer is 4."}
WRONG = {"role": "assistant", "content": "The answer is 5."}
CALL = {"id": "c", "type": "function", "function": {"name": "add", "arguments": '{"a": 2}'}}
WITH_TOOL = [
    {"role": "assistant", "content": "", "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "c", "content": "4"},
    RIGHT,
]


def load(source):
    return load_data(source, DataOptions())


def seen(dataset):
    return [(chain.problem, chain.response, chain.correct) for chain in dataset.chains]


BOTH = [(USER["content"], RIGHT["content"], True), (USER["content"], WRONG["content"], False)]


def test_trls_messages_that_differ_in_keys_are_one_rollout_a_row():
    in_parts = {"role": "user", "content": [{"type": "text", "text": USER["content"]}]}
    table = {
        "step": [1, 1],
        "prompt": [[SYSTEM, USER], [SYSTEM, in_parts]],
        "completion": [WITH_TOOL, [WRONG]],
        "correctness": [0.0, 1.0],
        "answer": ["4", "4"],
        "advantage": [-1.0, 1.0],
    }
    parquet.write_table(Dataset.from_dict(table, on_mixed_types="use_json").data.table, "a.parquet")
    dataset = load("a.parquet")
    assert seen(dataset) == BOTH
    assert [chain.row.prompt for chain in dataset.chains] == table["prompt"]
    assert [chain.row.completion for chain in dataset.chains] == table["completion"]
    frame = pd.read_parquet("a.parquet").assign(prompt=USER["content"])
    assert seen(load(frame)) == BOTH


def test_nemo_gym():
    def said(message):
        return message | {"type": "message", "content": [{"text": message["content"]}]}

    task = {"responses_create_params": {"input": [SYSTEM, USER]}, "expected_answer": "4"}
    calls = [
        {"type": "function_call", "call_id": "c", **CALL["function"]},
        {"type": "function_call_output", "call_id": "c", "output": "4"},
    ]
    judged = {"reward": 0.0, "is_correct": False, "judge": [{"saw": RIGHT["content"]}]}
    thought = {"type": "reasoning", "summary": [{"text": "Add them."}]}
    dataset = load(
        [
            task | judged | {"response": {"output": [*calls, said(RIGHT)]}},
            task | {"response": {"output": [said(WRONG)]}},
            task,
            task | {"response": {"output": [thought, said(WRONG)]}},
        ]
    )
    assert seen(dataset)[:3] == [*BOTH, (USER["content"], "", None)]
    row = dataset.chains[0].row
    assert (row.prompt, row.completion) == ([SYSTEM, USER], WITH_TOOL)
    assert row.columns == task | {"reward": 0.0, "is_correct": False}
    assert dataset.chains[3].row.completion == [WRONG | {"reasoning_content": "Add them."}]


@pytest.mark.parametrize(
    "prompt", ["Q: 1 + 1?\nA: 2\n\nQ: What is 2 + 2?\nA:", [json.dumps([SYSTEM, USER])]]
)
def test_lm_eval(prompt):
    sample = {
        "doc_id": 0,
        "doc": {"question": USER["content"], "answer": "2 + 2 = 4\n#### 4"},
        "target": "2 + 2 = 4\n#### 4",
        "arguments": {"gen_args_0": {"arg_0": prompt, "arg_1": {"until": ["Q:"]}}},
        "resps": [[RIGHT["content"], WRONG["content"]]],
        "filtered_resps": ["4"],
        "exact_match": 0.0,
    }
    dataset = load([sample | {"filter": "strict"}, sample | {"filter": "flexible"}])
    assert seen(dataset) == BOTH
    assert dataset.chains[0].row.reference == sample["target"]
    assert dataset.chains[0].row.prompt in (prompt, [SYSTEM, USER])
    with pytest.raises(InputError, match="scored by likelihood"):
        load([sample | {"resps": [[["-1.5", "False"]], [["-0.5", "True"]]]}])


def test_verifiers():
    task = {"type": "Task", "data": {"idx": 0, "prompt": USER["content"], "answer": "4"}}

    def trace(name, *replies):
        nodes = [{"message": SYSTEM}, {"message": USER, "parent": 0}]
        nodes += [{"message": WRONG, "parent": 1, "sampled": True}] if replies else []  # a retry
        for number, reply in enumerate(replies):
            parent = len(nodes) - 1 if number else 1
            nodes.append({"message": reply, "parent": parent, "sampled": reply["role"] != "tool"})
        return {"id": name, "task": task, "nodes": nodes, "rewards": {"r": {"score": 1.0}}}

    judge = trace("judge", RIGHT) | {"agent": {"trainable": False}}
    traces = [[trace("a", *WITH_TOOL), judge], [trace("b", WRONG)], [trace("c")], []]
    dataset = load([{"id": "e", "task": task, "traces": listed} for listed in traces])
    assert seen(dataset) == seen(load([traces[0][0], traces[1][0]])) == BOTH
    assert dataset.warnings == {"traces in which the model never replied, left out": 2}
    row = dataset.chains[0].row
    assert (row.prompt, row.completion, row.columns["answer"]) == ([SYSTEM, USER], WITH_TOOL, "4")


def test_verls_training_data_has_no_responses():
    given = {
        "data_source": "sums",
        "question": USER["content"],
        "answer": "4",
        "solution": "Two and two make 4.",
        "prompt": [SYSTEM, USER],
        "reward_model": {"style": "rule", "ground_truth": {"target": ["4"]}},
        "extra_info": {"index": 0},
    }
    pd.DataFrame([given]).to_parquet("a.parquet")
    for source in ("a.parquet", pd.read_parquet("a.parquet"), Dataset.from_list([given])):
        (chain,) = load(source).chains
        assert (chain.problem, chain.response) == (USER["content"], "")
        assert (chain.row.prompt, chain.row.reference) == ([SYSTEM, USER], {"target": ["4"]})
        assert chain.row.columns == given


def test_verls_rollout_dump_with_what_its_reward_logged():
    row = {"input": "system\nBe brief.\nuser\nWhat is 2 + 2?\nassistant\n", "gts": "4", "step": 3}
    row |= {"score": 1.0, "prediction": "9", "target": "9", "correct": 1.0}
    assert seen(load([row | {"output": reply["content"]} for reply in (RIGHT, WRONG)])) == BOTH


@pytest.mark.parametrize(
    ("solution", "reference"), [("$2\\sqrt{3}$", "2\\sqrt{3}"), ("We add to get \\boxed{4}.", "4")]
)
def test_a_solution_alone_beside_a_prompt_is_the_reference(solution, reference):
    (chain,) = load([{"prompt": [USER], "solution": solution}]).chains
    assert chain.row.reference == chain.row.columns["solution"] == solution
    assert chain.reference.strip("$") == reference


def test_a_response_labelled_both_ways_is_reported():
    labels = [("Q", True), ("Q", True), ("R", False), ("Q", False), ("Q", False)]
    dataset = load([{"problem": q, "response": "4", "correct": label} for q, label in labels])
    assert dataset.warnings == {"responses that are labelled both right and wrong": 1}
