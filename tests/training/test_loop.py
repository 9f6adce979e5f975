import math
from dataclasses import replace

import pytest
import torch

from rewardvet.errors import InputError, RunError
from rewardvet.training.checkpoints import Checkpoints
from rewardvet.training.loop import Schedule, batches, fit

X = torch.randn(40, 3, generator=torch.Generator().manual_seed(0))
TRUTH = torch.tensor([1.0, -2.0, 0.5])
SCHEDULE = Schedule(epochs=3, batch_size=8, learning_rate=0.1)


def regress(schedule, *, dropout=0.0, stop_at=None, **options):
    weight, calls = torch.nn.Parameter(torch.zeros(3)), []

    def loss(rows):
        calls.append(rows)
        if len(calls) == stop_at:
            raise KeyboardInterrupt
        return (torch.dropout(X[rows], dropout, True) @ weight - X[rows] @ TRUTH).square().mean()

    losses = fit({"weight": weight}, range(len(X)), loss, schedule, **options)
    return weight.detach(), losses, calls


def test_a_planted_line_is_recovered():
    weight, _, _ = regress(replace(SCHEDULE, epochs=40))
    torch.testing.assert_close(weight, TRUTH, atol=0.01, rtol=0)


def test_cutting_a_batch_into_pieces_does_not_change_the_update():
    whole, _, few = regress(SCHEDULE)
    cut, _, many = regress(replace(SCHEDULE, max_tokens=60), tokens=lambda row: row + 1)
    assert len(many) > 2 * len(few)
    torch.testing.assert_close(cut, whole)


def test_a_resumed_run_ends_as_an_undisturbed_one(tmp_path):
    checkpoints = Checkpoints(tmp_path / "state.pt", "run", every=3)
    with pytest.raises(KeyboardInterrupt):
        regress(SCHEDULE, dropout=0.3, stop_at=8, checkpoints=checkpoints)
    weight, losses, calls = regress(SCHEDULE, dropout=0.3, checkpoints=checkpoints)
    expected, expected_losses, _ = regress(SCHEDULE, dropout=0.3)
    assert torch.equal(weight, expected) and losses == expected_losses and len(calls) == 15 - 6


def test_a_foreign_newer_or_damaged_checkpoint_is_refused(tmp_path):
    path = tmp_path / "state.pt"
    regress(SCHEDULE, checkpoints=Checkpoints(path, "run"))
    with pytest.raises(InputError, match="another model, data or settings"):
        regress(SCHEDULE, checkpoints=Checkpoints(path, "other"))
    torch.save(torch.load(path) | {"format_version": 99}, path)
    with pytest.raises(InputError, match="newer"):
        regress(SCHEDULE, checkpoints=Checkpoints(path, "run"))
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(InputError, match="damaged"):
        regress(SCHEDULE, checkpoints=Checkpoints(path, "run"))


def test_each_epoch_visits_all_once_and_keeps_families_together():
    first, second = (
        [
            index
            for batch in list(batches([i // 4 for i in range(40)], SCHEDULE))[part]
            for index in batch
        ]
        for part in (slice(0, 5), slice(5, 10))
    )
    assert sorted(first) == sorted(second) == list(range(40)) and first != second
    assert all(len({i // 4 for i in first[start : start + 4]}) == 1 for start in range(0, 40, 4))


def test_a_loss_that_is_not_finite_stops_the_run():
    weight = torch.nn.Parameter(torch.ones(1))
    with pytest.raises(RunError, match="lower --learning-rate"):
        fit({"weight": weight}, [0], lambda _: weight.sum() * math.nan, SCHEDULE)
