"""Gradient checkpointing, and running out of memory, which is planted."""

import json

import pytest
import torch

from rewardvet.api.train import train
from rewardvet.errors import RunError
from rewardvet.runs.files import write_rows
from rewardvet.training import memory, trainer
from rewardvet.training.adapters import Lora, add_lora, trainable
from rewardvet.training.checkpoints import Checkpoints
from rewardvet.training.forward import hidden_states
from rewardvet.training.loop import Schedule, fit
from tests.inference import tiny
from tests.training import planted
from tests.training.test_forward import readings

X = torch.randn(24, 3, generator=torch.Generator().manual_seed(0))
NO_MEMORY = torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")


@pytest.mark.parametrize(
    ("kind", "config", "dtype", "layers"),
    [
        ("qwen2", {}, torch.float32, None),
        ("qwen2", {}, torch.bfloat16, 1),
        ("gpt2", {}, torch.float32, None),  # has dropout, which must stay off
        ("mistral", {"sliding_window": 5}, torch.float32, None),  # shares no prefixes
    ],
)
def test_checkpointing_gives_the_same_gradients_and_keeps_less(kind, config, dtype, layers):
    backbone = tiny.build(kind, **config)[0].base_model.eval().to(dtype)
    add_lora(backbone, Lora(rank=2, layers=layers), seed=0)
    weights = list(trainable(backbone=backbone).values())
    for weight in weights:  # half of a new adapter is zero, which would hide the other's gradient
        torch.nn.init.normal_(weight, std=0.1)

    def run(network):
        kept = []

        def keep(tensor):
            kept.append(tensor.nbytes)
            return tensor

        with memory.checkpointed(network):
            with torch.autograd.graph.saved_tensors_hooks(keep, lambda tensor: tensor):
                loss = torch.cat(hidden_states(backbone, readings()))[:, 0].sum()
            return torch.autograd.grad(loss, weights), sum(kept)

    (plain, much), (ours, little), (_, afterwards) = run(None), run(backbone), run(None)
    assert all(torch.equal(a, b) and a.any() for a, b in zip(ours, plain, strict=True))
    assert little < much / 3 and afterwards == much


def regress(fits=lambda rows, checkpointing: True, error=NO_MEMORY, **options):
    """The error comes in the backward pass, when the upper layer has its gradient already."""
    torch.manual_seed(0)
    layers, sizes = torch.nn.ModuleList([torch.nn.Linear(3, 3), torch.nn.Linear(3, 1)]), []

    def fail(_):
        raise error

    def loss(rows):
        hidden = layers[0](X[rows])
        if fits(rows, "forward" in vars(layers[0])):
            sizes.append(len(rows))
        else:
            hidden.register_hook(fail)
        return (layers[1](hidden.tanh())[:, 0] - X[rows, 0]).square().mean()

    schedule = Schedule(epochs=2, batch_size=8, learning_rate=0.1)
    options = {"network": layers, "tokens": lambda row: 10 + row} | options
    losses = fit(trainable(layers=layers), range(len(X)), loss, schedule, **options)
    return torch.nn.utils.parameters_to_vector(layers.parameters()), losses, sizes


@pytest.mark.parametrize("tokens", [lambda row: 10 + row, lambda _: 0])
@pytest.mark.parametrize(
    "error", [NO_MEMORY, RuntimeError("DefaultCPUAllocator: can't allocate memory")]
)
def test_smaller_micro_batches_add_up_to_the_same_updates(error, tokens, caplog):
    expected, expected_losses, _ = regress()
    weights, losses, sizes = regress(lambda rows, _: len(rows) <= 3, error, tokens=tokens)
    torch.testing.assert_close(weights, expected)
    assert losses == pytest.approx(expected_losses, rel=1e-5)
    assert max(sizes) > 1 and "checkpointing" not in caplog.text


def test_checkpointing_comes_on_when_one_example_does_not_fit(caplog):
    weights, _, _ = regress(lambda rows, checkpointing: checkpointing or 23 not in rows)
    torch.testing.assert_close(weights, regress()[0])
    assert caplog.text.count("gradient checkpointing") == 1


def test_when_nothing_helps_the_updates_so_far_are_saved(tmp_path):
    checkpoints, seen = Checkpoints(tmp_path / "state.pt", "run", every=100), []
    with pytest.raises(RunError, match=r"one example of \d+ tokens, even with.* at update 5"):
        regress(lambda rows, _: seen.append(rows) or len(seen) < 5, checkpoints=checkpoints)
    weights, _, sizes = regress(checkpoints=checkpoints)
    assert torch.equal(weights, regress()[0]) and len(sizes) == 6 - 4


def test_a_half_made_step_is_not_saved(tmp_path, monkeypatch):
    def step(*_):
        raise NO_MEMORY

    monkeypatch.setattr(torch.optim.AdamW, "step", step)
    with pytest.raises(RunError, match="optimiser's step"):
        regress(checkpoints=Checkpoints(tmp_path / "state.pt", "run", every=1))
    assert not (tmp_path / "state.pt").exists()


def test_another_error_is_not_taken_for_a_lack_of_memory():
    with pytest.raises(RuntimeError, match="shapes"):
        regress(lambda *_: False, RuntimeError("shapes cannot be multiplied"))


@pytest.mark.parametrize(
    ("prefix", "fixture"), [("", "language_model"), ("judge:", "encoder_decoder")]
)
def test_a_run_that_ran_out_resumes_with_the_flag(prefix, fixture, request, cli, monkeypatch):
    base, chains = prefix + request.getfixturevalue(fixture), planted.verdicts(6)
    write_rows("data.jsonl", [chain.to_row() for chain in chains])
    pace = {"batch_size": 4, "learning_rate": 0.01, "holdout": 0}
    expected = train(base, "data.jsonl", **pace)["training"]["losses"]
    command = ["train", base, "data.jsonl", "--out", "run", "--json"]
    command += [f"--{name.replace('_', '-')}={value}" for name, value in pace.items()]

    calls, mean_loss = [], trainer.mean_loss

    def failing(*arguments):
        calls.append(None)
        if len(calls) > 1:
            raise NO_MEMORY
        return mean_loss(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(trainer, "mean_loss", failing)
        status, _, message = cli(*command)
    assert status == 4 and "at update 2" in " ".join(message.split())

    recomputed, checkpoint = [], memory.checkpoint
    monkeypatch.setattr(
        memory, "checkpoint", lambda *a, **k: recomputed.append(None) or checkpoint(*a, **k)
    )
    status, out, message = cli(*command, "--gradient-checkpointing")
    assert status == 0 and recomputed and "Resuming after update 1" in message
    assert json.loads(out)["training"]["losses"] == pytest.approx(expected, rel=1e-5)
