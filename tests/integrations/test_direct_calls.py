"""Over generated rows, `score` and each adapter give exactly what the direct call gives."""

import json
import zlib

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import rewardvet
from rewardvet.integrations import OpenRLHFReward, TRLReward, VerlReward
from tests.rewards.functions import write_lines

few = settings(max_examples=30, suppress_health_check=list(HealthCheck))

words = st.text("ab1 \n#{}<>\\$é", max_size=12).map(lambda text: f"w{text}")
scalars = st.one_of(words, st.integers(-9, 10**20), st.floats(-9, 9), st.booleans())
values = st.recursive(
    scalars | st.none(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(words, inner, max_size=2),
    max_leaves=4,
)
references = st.one_of(
    scalars,
    st.just("6 * 3 = 18\n#### 18"),
    st.just("assert f(1) == 2\n"),
    st.lists(scalars, min_size=1, max_size=3),
    st.fixed_dictionaries({"target": st.lists(words, max_size=2)}),
)


def message(role, **more):
    return st.fixed_dictionaries({"role": st.just(role), "content": words, **more})


tool_calls = st.lists(st.fixed_dictionaries({"name": words, "arguments": values}), max_size=2)
asked = st.tuples(message("system"), message("user")).map(list) | st.tuples(message("user")).map(
    list
)
replies = st.one_of(
    st.tuples(message("assistant")),
    st.tuples(message("assistant", reasoning_content=words)),
    st.tuples(message("assistant", tool_calls=tool_calls), message("tool"), message("assistant")),
).map(list)


def batches(prompt, completion):
    columns = {"solution": references, "tests": values, "answers": st.lists(words, max_size=2)}
    columns |= {"data_source": words, "extra_info": st.dictionaries(words, values, max_size=2)}
    row = st.fixed_dictionaries({"prompt": prompt, "completion": completion, **columns})
    return st.lists(row, min_size=1, max_size=4)


texts = batches(words, words)


def mark(*values):
    """A score that moves with any change to a value, or to its type."""
    return zlib.crc32(json.dumps(values).encode()) / 2**32


def trl_style(prompts, completions, solution, answers, **kwargs):
    return list(map(mark, prompts, completions, solution, answers, kwargs["tests"]))


def verl_style(data_source, solution_str, ground_truth, extra_info, scale=1):
    return {"score": scale * mark(data_source, solution_str, ground_truth, extra_info)}


def own_style(response, solution, tests):
    return mark(response, solution, tests)


def openrlhf_style(queries, prompts, labels):
    return {"rewards": list(map(mark, queries, prompts, labels))}


def as_trl_sends(rows):
    columns = {name: [row[name] for row in rows] for name in rows[0]}
    return {"prompts": columns.pop("prompt"), "completions": columns.pop("completion"), **columns}


def from_file(function, rows):
    result = rewardvet.score(function, write_lines("rows.jsonl", rows))
    return [row["score"] for row in result.rows]


@few
@given(texts | batches(asked, replies))
def test_a_trl_function(rows):
    expected = trl_style(**as_trl_sends(rows))
    assert from_file(trl_style, rows) == expected
    assert TRLReward(trl_style, unscored="raise")(**as_trl_sends(rows)) == expected


@few
@given(batches(words | asked, words))
def test_a_verl_function(rows):
    calls = [(r["data_source"], r["completion"], r["solution"], r["extra_info"]) for r in rows]
    expected = [verl_style(*call)["score"] for call in calls]
    adapter = VerlReward(verl_style, unscored="raise")
    assert from_file(verl_style, rows) == expected
    assert [adapter(*call, scale=2)["score"] / 2 for call in calls] == expected
    assert [each["score"] for each in adapter.batch(*zip(*calls, strict=True))] == expected
    assert (
        TRLReward(verl_style, unscored="raise", reference="solution")(**as_trl_sends(rows))
        == expected
    )


@few
@given(texts)
def test_rewardvets_own_signature_and_openrlhfs(rows):
    expected = [own_style(row["completion"], row["solution"], row["tests"]) for row in rows]
    assert from_file(own_style, rows) == expected
    assert TRLReward(own_style, unscored="raise")(**as_trl_sends(rows)) == expected

    queries = [f"{row['prompt']}{row['completion']}<|im_end|>" for row in rows]
    call = queries, [row["prompt"] for row in rows], [row["solution"] for row in rows]
    found = OpenRLHFReward(openrlhf_style, unscored="raise")(*call)
    assert found["rewards"] == openrlhf_style(*call)["rewards"]


def test_trls_own_objects_arrive_and_nothing_is_added():
    seen = []

    def reward(completions, **kwargs):
        seen.append(kwargs)
        return [1.0] * len(completions)

    sent = {
        "prompts": ["p", "p"],
        "answer": [1, None],
        "completion_ids": [[1], [1]],
        "environments": [object(), object()],
        "trainer_state": object(),
        "log_metric": lambda name, value: None,
    }
    TRLReward(reward, unscored="raise")(completions=["a", "a"], **sent)
    assert seen == [sent]
