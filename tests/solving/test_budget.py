import doctest

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rewardvet.errors import InputError
from rewardvet.solving import budget
from rewardvet.solving.budget import beams_needed, branches_needed, samples_needed


@pytest.mark.parametrize(
    ("rate", "needed"), [(0.9, 2), (0.5, 7), (0.25, 17), (0.1, 44), (0.05, 90)]
)
def test_the_published_check_values(rate, needed):
    assert samples_needed(rate) == needed


def test_rates_of_zero_and_one_are_safe():
    assert samples_needed(1.0) == 1
    assert samples_needed(0.0) == samples_needed(1e-4) == 46050
    assert samples_needed(0.0, maximum=64) == 64


@given(st.floats(0.001, 0.999), st.floats(0.01, 0.9999))
def test_the_budget_is_the_least_that_meets_the_confidence(rate, confidence):
    needed = samples_needed(rate, confidence)
    assert 1 - (1 - rate) ** needed >= confidence - 1e-8
    assert 1 - (1 - rate) ** (needed - 1) < confidence


def test_the_budget_finds_a_right_sample_as_often_as_promised():
    draws = np.random.default_rng(0).random((20_000, samples_needed(0.2, 0.9))) < 0.2
    assert draws.any(axis=1).mean() >= 0.9 > draws[:, 1:].any(axis=1).mean()


@pytest.mark.parametrize(
    "arguments", [(-0.1,), (1.1,), (float("nan"),), (0.5, 1.0), (0.5, 0.0), (0.5, float("nan"))]
)
def test_what_is_not_a_probability_is_refused(arguments):
    with pytest.raises(InputError):
        samples_needed(*arguments)


def test_ias_of_m_divides_by_the_prefixes_that_are_left():
    assert branches_needed([0.9] * 7 + [0.25], 0.99, maximum=8) == 3  # 17 over 8
    assert branches_needed([0.9, 0.5], 0.99, maximum=8) == 4  # 7 over 2, not over 8
    assert branches_needed([0.0], 0.99, maximum=8) == 8


def test_ias_of_k_keeps_the_fewest_that_suffice():
    assert beams_needed([0.1, 0.5, 0.2], 0.99, branches=8) == 1  # 8 >= 7
    assert beams_needed([0.3, 0.3, 0.3], 0.99, branches=8) == 2  # 16 >= 13
    assert beams_needed([0.0, 0.0, 0.0], 0.99, branches=8) == 3


def test_the_docstring_examples_run():
    outcome = doctest.testmod(budget)
    assert outcome.attempted and not outcome.failed
