import asyncio
import functools
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from rewardvet.chain import Chain
from rewardvet.errors import InputError
from rewardvet.rewards.loading import load_reward
from tests.rewards.functions import CHAINS, function, scored, totals, write

RIGHT = [1.0, 0.0, 1.0]


@pytest.mark.parametrize(
    "source",
    [
        "def f(reference, response): return response.endswith(reference)",
        "def f(steps, reference, /): return steps[-1].endswith(reference)",
        "def f(**given): return given['response'].endswith(given['reference'])",
        "def f(prompt, completion, ground_truth): return completion.endswith(ground_truth)",
        "def f(response, reference, prompt=''): return not prompt and response.endswith(reference)",
        "async def f(*, response, reference): return response.endswith(reference)",
        """
        def f(prompts, completions, completion_ids, answer, log_metric, **kwargs):
            log_metric("seen", len(prompts))
            return [float(c.endswith(a)) for c, a in zip(completions, answer)]
        """,
        """
        async def f(completions, **kwargs):
            texts = [completion[0]["content"] for completion in completions]
            return [text.endswith(gold) for text, gold in zip(texts, kwargs["solution"])]
        """,
        """
        def last(messages): return messages[-1]["content"]
        def f(completions, ground_truth):
            return [last(c).endswith(gold) for c, gold in zip(completions, ground_truth)]
        """,
        """
        def f(data_source, solution_str, ground_truth, extra_info=None):
            assert extra_info["question"].endswith("?")
            return {"score": solution_str.endswith(ground_truth), "other": "logged"}
        """,
        """
        def f(data_sources, solution_strs, ground_truths, extra_infos):
            return [{"score": s.endswith(g)} for s, g in zip(solution_strs, ground_truths)]
        """,
        """
        def f(queries, prompts, labels):
            pairs = zip(queries, prompts, labels)
            return {"rewards": [q.startswith(p) and q.endswith(l) for q, p, l in pairs]}
        """,
    ],
)
def test_every_signature_gives_the_same_scores(source):
    assert totals(function(source)) == RIGHT


@pytest.mark.parametrize(
    ("result", "kind"),
    [
        (None, "no score"),
        (float("nan"), "not a finite number"),
        ([0.5, float("inf")], "not a finite number"),
        (10**400, "not a finite number"),
        ("0.5", "wrong type"),
        ([0.5, None], "wrong type"),
        ({"reward": 1}, "wrong type"),
        (1j, "wrong type"),
        ([0.5], "wrong count"),
        (ValueError("two\nlines"), "function raised"),
        (SystemExit(0), "function raised"),
    ],
)
def test_a_bad_result_is_unscored_and_spares_the_other_chains(result, kind):
    def reward(response):
        if response != CHAINS[0].response:
            return 1
        if isinstance(result, BaseException):
            raise result
        return result

    first, *others = scored(reward)
    assert first.score is None
    assert first.unscored.startswith(f"{kind}: ") and "\n" not in first.unscored
    assert [score.score for score in others] == [1, 1]


def test_arrays_and_their_numbers_are_read():
    assert scored(lambda steps: np.arange(len(steps)))[0].step_scores == (0.0, 1.0)
    assert totals(lambda response: np.float32(0.5)) == [0.5] * 3
    assert totals(lambda completions: np.ones(len(completions))) == [1.0] * 3


def test_one_response_that_breaks_a_batch_is_the_only_one_unscored():
    scores = scored(lambda completions: [1 / (len(text) - 1) for text in completions])
    assert [score.unscored for score in scores] == [
        None,
        "function raised: ZeroDivisionError: division by zero",
        None,
    ]


def test_a_batch_of_the_wrong_length_is_unscored_throughout():
    reasons = {score.unscored for score in scored(lambda completions: [1.0])}
    assert reasons == {"wrong count: 1 scores for 3 responses"}


def test_a_missing_reference_is_not_a_zero():
    def compares(response, reference):
        return response == reference

    def copes(response, reference):
        return 0.5 if reference is None else 1.0

    def ignores(response, reference):
        return len(response)

    bare = [replace(CHAINS[1], reference=None)]
    assert scored(compares, bare)[0].unscored.startswith("no reference")
    assert totals(copes, bare) == [0.5]
    assert totals(ignores, bare) == [1.0]


def test_other_columns_come_from_meta_and_tell_equal_chains_apart():
    model = function("def f(completions, level, **kwargs): return level")
    chains = [Chain(str(n), "p", ("same",), meta={"level": n}) for n in (1, 2)]
    assert totals(model, chains) == totals(model, chains) == [1, 2]
    assert "column 'level'" in scored(model)[0].unscored


def test_settings_become_keyword_arguments():
    model = function("def f(response, scale=1): return scale")
    assert totals(model) == [1] * 3
    assert totals(model, settings={"scale": 3}) == [3] * 3
    with pytest.raises(InputError, match="no argument 'scael'"):
        totals(model, settings={"scael": 3})


def test_partials_and_callable_objects_work():
    class Length:
        async def __call__(self, steps):
            return len(steps)

    assert totals(Length()) == [2, 1, 3]
    assert totals(functools.partial(lambda steps, k: k * len(steps), k=2)) == [4, 2, 6]


def test_async_calls_overlap_and_work_inside_a_running_loop():
    barrier = asyncio.Barrier(len(CHAINS))

    async def reward(response):
        await asyncio.wait_for(barrier.wait(), 20)
        return 1

    async def main():
        return totals(reward)

    assert asyncio.run(main()) == [1, 1, 1]


def test_prints_reach_stderr_only_and_stdout_comes_back(capfd):
    model = function("""
        import os
        print("on import")
        def f(response):
            print("in Python")
            os.write(1, b"below Python")
            return 1
    """)
    reward = load_reward(model)
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda chain: reward.score([chain]), CHAINS))
    print("result")
    out, err = capfd.readouterr()
    assert out == "result\n"
    assert all(text in err for text in ("on import", "in Python", "below Python"))


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("def g(response): return 1", "no function f. Name one of g"),
        ("f = 3", "no function f"),
        ("def f(text): return 1", "asks for 'text'"),
        ("def f(): return 1", "none of the known arguments"),
        ("\nimport no_such_module", "line 2: importing it raised ModuleNotFoundError"),
        ("def f(:", "SyntaxError"),
        ("raise SystemExit(0)", "SystemExit"),
    ],
)
def test_a_bad_file_is_refused_on_loading(source, message):
    with pytest.raises(InputError, match=message):
        load_reward(function(source))


def test_a_file_in_a_package_may_import_relatively():
    write("grader/__init__.py", "")
    write("grader/values.py", "SCORE = 7")
    source = """
        from dataclasses import dataclass
        from .values import SCORE
        @dataclass
        class Result:
            value: "int"
        def f(response): return Result(SCORE).value
        if __name__ == "__main__":
            raise SystemExit
    """
    assert totals(function(source, "grader/reward.py")) == [7] * 3
    assert totals("python:grader.reward:f") == [7] * 3


def test_two_rewards_each_get_their_own_helper_module():
    rewards = []
    for value in (1, 2):
        write(f"r{value}/helper.py", f"VALUE = {value}")
        source = "def f(response):\n    import helper\n    return helper.VALUE"
        rewards.append(load_reward(function(source, f"r{value}/reward.py")))
    found = [reward.score([chain])[0].score for chain in CHAINS for reward in rewards]
    assert found == [1, 2] * 3


def test_a_function_reward_imports_no_torch():
    code = (
        "import sys; from rewardvet.rewards.loading import load_reward;"
        f"load_reward({function('def f(response): return 1')!r}); print('torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
