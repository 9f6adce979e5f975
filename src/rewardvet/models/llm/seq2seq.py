"""Run an encoder-decoder over given inputs, and keep the states that enter its output layer."""

from collections.abc import Sequence
from typing import Any

import torch
from transformers.activations import NewGELUActivation

from rewardvet.models.engine import pad, run_batches, token_budget

Pair = tuple[tuple[int, ...], tuple[int, ...]]  # the encoder's ids, the decoder's ids


def fuse_activations(model: Any) -> None:
    """T5 spells its GELU out in eight passes over memory; torch does the same sum in one."""
    for module in model.modules():
        if isinstance(getattr(module, "act", None), NewGELUActivation):
            module.act = torch.nn.GELU(approximate="tanh")


@torch.inference_mode()
def decoder_states(model: Any, pairs: Sequence[Pair]) -> list[torch.Tensor]:
    """For each pair, float32 states (decoder position, hidden) on the CPU."""

    def run(batch: list[Pair]) -> list[torch.Tensor]:
        ids, mask = pad([source for source, _ in batch], 0, device=model.device)
        targets, _ = pad([target for _, target in batch], 0, device=model.device)
        states = _states(model, input_ids=ids, attention_mask=mask, decoder_input_ids=targets).cpu()
        return [row[: len(target)] for row, (_, target) in zip(states, batch, strict=True)]

    budget = token_budget(model.device)
    return run_batches(pairs, run, length=lambda pair: sum(map(len, pair)), budget=budget)


def _states(model: Any, **inputs: torch.Tensor) -> torch.Tensor:
    """Catch what enters the output layer, which some models rescale, and hand it nothing."""
    caught = []

    def catch(_: torch.nn.Module, arguments: tuple[torch.Tensor]) -> torch.Tensor:
        caught.append(arguments[0].float())
        return arguments[0][:0]

    with model.get_output_embeddings().register_forward_pre_hook(catch):
        model(**inputs, use_cache=False)
    return caught[0]
