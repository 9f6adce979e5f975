import itertools
import math
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rewardvet.solving.stopping import (
    NO_ANSWER,
    best_so_far,
    draws_until,
    evidence,
    majority_so_far,
)

samples = st.lists(st.tuples(st.floats(0.01, 0.99), st.integers(1, 3)), min_size=1, max_size=6)


def levels_of(chances, answers):
    chances = np.array([chances], dtype=float)
    return evidence(chances, np.array([answers]), best_so_far(chances))[0]


@given(samples)
def test_evidence_is_the_posterior_found_by_listing_every_world(drawn):
    chances, answers = zip(*drawn, strict=True)
    picked = answers[chances.index(max(chances))]
    right = wrong = 0.0
    for world in itertools.product([False, True], repeat=len(drawn)):
        held = set(itertools.compress(answers, world))
        weight = math.prod(c if true else 1 - c for c, true in zip(chances, world, strict=True))
        if held == {picked}:
            right += weight
        elif len(held) <= 1:
            wrong += weight
    assert levels_of(chances, answers)[-1] == pytest.approx(math.log(right / wrong), abs=1e-9)


def test_agreement_raises_the_evidence_and_a_rival_lowers_it():
    alone, agreed, opposed = levels_of([0.8, 0.7, 0.7], [1, 1, 2])
    assert alone == pytest.approx(math.log(4))
    assert alone < agreed > opposed


def test_later_samples_never_change_earlier_evidence():
    chances, answers = [0.3, 0.9, 0.5, 0.95], [1, 2, 2, 3]
    assert levels_of(chances, answers)[:2] == pytest.approx(levels_of(chances[:2], answers[:2]))


def test_samples_without_an_answer_or_a_score_are_no_witnesses():
    assert (levels_of([0.99, 0.99], [NO_ANSWER, NO_ANSWER]) == -np.inf).all()
    first, second = levels_of([0.8, np.nan], [1, 1])
    assert first == second


def test_hundreds_of_sure_samples_do_not_overflow():
    assert np.isfinite(levels_of([1.0] * 600, [1, 2] * 300)).all()


def test_the_pick_is_the_earliest_top_score_and_never_an_unscored_sample():
    assert best_so_far(np.array([[np.nan, -5.0, -5.0, 1.0, np.nan]])).tolist() == [[0, 1, 1, 3, 3]]


def test_drawing_stops_at_the_first_crossing_or_at_the_end():
    stops = draws_until(np.array([[1.0, 5.0, 2.0, 7.0]]), np.array([0.0, 3.0, 6.0, np.inf]))
    assert stops.tolist() == [[1, 2, 4, 4]]


@given(st.lists(st.integers(NO_ANSWER, 3), min_size=1, max_size=10))
def test_the_majority_agrees_with_a_plain_count(answers):
    for drawn, position in enumerate(majority_so_far(np.array([answers]))[0], start=1):
        votes = Counter(answer for answer in answers[:drawn] if answer != NO_ANSWER)
        assert position == (answers.index(votes.most_common(1)[0][0]) if votes else 0)
