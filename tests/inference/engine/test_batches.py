import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from rewardvet.errors import RunError
from rewardvet.inference.engine import pad, run_batches

texts = st.lists(st.text("ab", max_size=30), max_size=40)


def device_that_holds(tokens, batches):
    def run(batch):
        if len(batch) * max(map(len, batch)) > tokens:
            raise torch.OutOfMemoryError("CUDA out of memory")
        batches.append(batch)
        return [text.upper() for text in batch]

    return run


@given(texts, st.integers(1, 200), st.integers(30, 200))
def test_each_item_runs_once_and_results_keep_their_order(items, budget, memory):
    batches = []
    results = run_batches(items, device_that_holds(memory, batches), length=len, budget=budget)
    assert results == [item.upper() for item in items]
    lengths = [len(item) for batch in batches for item in batch]
    assert lengths == sorted(map(len, items), reverse=True)
    assert all(len(batch) == 1 or len(batch) * len(batch[0]) <= budget for batch in batches)


def test_batches_are_halved_and_stay_so():
    batches = []
    run_batches(["abcd"] * 16, device_that_holds(20, batches), length=len, budget=64)
    assert [len(batch) for batch in batches] == [4, 4, 4, 4]


def test_an_item_that_does_not_fit_alone():
    items, run = ["a", "b" * 50, "c"], device_that_holds(20, [])
    results = run_batches(items, run, length=len, budget=200, too_large=len)
    assert results == ["A", 50, "C"]
    with pytest.raises(RunError, match="one sequence of 50 tokens"):
        run_batches(items, run, length=len, budget=200)


def test_a_real_failure_of_the_cpu_allocator_is_recognised():
    def run(batch):
        torch.empty(2**58 if len(batch) > 2 else 1)
        return [len(batch)] * len(batch)

    assert run_batches("abcd", run, length=len, budget=4) == [2, 2, 2, 2]


def test_other_errors_pass_through():
    def run(batch):
        raise RuntimeError("shapes differ")

    with pytest.raises(RuntimeError, match="shapes differ"):
        run_batches("ab", run, length=len, budget=4)


@pytest.mark.parametrize(
    ("side", "ids", "mask"), [("right", [7, 9, 9], [1, 1, 0]), ("left", [9, 7, 9], [0, 1, 1])]
)
def test_a_real_token_equal_to_the_padding_stays_unmasked(side, ids, mask):
    padded, attended = pad([[7, 9], [1, 2, 3]], 9, side=side)
    assert padded.tolist() == [ids, [1, 2, 3]]
    assert attended.tolist() == [mask, [1, 1, 1]]
