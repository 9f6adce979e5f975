import math

import pytest
import torch

from rewardvet.inference.engine import Reading
from rewardvet.reward import AGGREGATIONS
from rewardvet.training.objective import Input, TrainingExample, from_log_odds, mean_loss

A, B = (Input(Reading((token,), (0,))) for token in (1, 2))
SCORES = {A: [0.9, 0.6, 0.7], B: [0.2, 0.95]}


def forward(inputs):
    return [from_log_odds(torch.tensor(SCORES[each]).logit()) for each in inputs]


def test_steps_without_a_target_add_nothing():
    loss = mean_loss([TrainingExample("", A, (1.0, None, 0.25))], forward, "min", 0)
    expected = -(math.log(0.9) + 0.25 * math.log(0.7) + 0.75 * math.log(0.3)) / 2
    assert loss.item() == pytest.approx(expected)


@pytest.mark.parametrize("name", AGGREGATIONS)
def test_negatives_and_pairs_are_aggregated_as_the_scorer_does_it(name):
    a, b = (AGGREGATIONS[name](SCORES[each]) for each in (A, B))
    examples = [TrainingExample("", A, overall=0.0), TrainingExample("", A, twin=B)]
    expected = (-math.log(1 - a) + 3 * (a - b) ** 2) / 2
    assert mean_loss(examples, forward, name, 3).item() == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("name", AGGREGATIONS)
def test_a_negative_that_is_accepted_with_certainty_still_has_a_gradient(name):
    log_odds = torch.tensor([40.0, 41.0], requires_grad=True)
    mean_loss(
        [TrainingExample("", A, overall=0.0)], lambda _: [from_log_odds(log_odds)], name, 0
    ).backward()
    assert log_odds.grad.sum().item() == pytest.approx(1, abs=1e-3)
