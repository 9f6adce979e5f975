"""Run an encoder-decoder over given inputs, and keep the states that enter its output layer."""

from collections.abc import Sequence
from typing import Any

import torch
from transformers.activations import NewGELUActivation

from rewardvet.inference.engine import pad, run_batches, token_budget
from rewardvet.inference.engine.linear import OnednnLinears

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
        if targets.shape[1] == 1 and _is_plain_t5(model):
            states = _first_t5_states(model, ids, mask, targets).cpu()
        else:
            states = _states(model, ids, mask, targets).cpu()
        return [row[: len(target)] for row, (_, target) in zip(states, batch, strict=True)]

    budget = token_budget(model.device)
    with OnednnLinears():
        return run_batches(pairs, run, length=lambda pair: sum(map(len, pair)), budget=budget)


def _states(
    model: Any, ids: torch.Tensor, mask: torch.Tensor, targets: torch.Tensor
) -> torch.Tensor:
    """Catch what enters the output layer, which some models rescale, and hand it nothing."""
    caught = []

    def catch(_: torch.nn.Module, arguments: tuple[torch.Tensor]) -> torch.Tensor:
        caught.append(arguments[0].float())
        return arguments[0][:0]

    with model.get_output_embeddings().register_forward_pre_hook(catch):
        model(input_ids=ids, attention_mask=mask, decoder_input_ids=targets, use_cache=False)
    return caught[0]


def _is_plain_t5(model: Any) -> bool:
    """T5 on one device, in a type that needs none of its guards against overflow."""
    one_device = len({parameter.device for parameter in model.parameters()}) == 1
    return model.config.model_type == "t5" and one_device and model.dtype != torch.float16


def _first_t5_states(
    model: Any, ids: torch.Tensor, mask: torch.Tensor, starts: torch.Tensor
) -> torch.Tensor:
    """The same as `_states` for one decoder position, with an eighth less arithmetic.

    The stock decoder projects every encoder state to keys and values in every layer. With a single
    query it is cheaper to project the query back, and to project the states after averaging them.
    """
    source = model.encoder(input_ids=ids, attention_mask=mask).last_hidden_state
    hidden = model.decoder.embed_tokens(starts[:, 0])
    heads = (model.config.num_heads, model.config.d_kv)
    for block in model.decoder.block:
        own, cross, feed_forward = block.layer
        # A position that can attend only to itself gets its own value.
        hidden = hidden + own.SelfAttention.o(own.SelfAttention.v(own.layer_norm(hidden)))
        attention = cross.EncDecAttention
        keys, values = (layer.weight.unflatten(0, heads) for layer in (attention.k, attention.v))
        query = attention.q(cross.layer_norm(hidden)).unflatten(-1, heads)
        scores = torch.einsum("bhd,hdm->bhm", query, keys).float() @ source.float().mT
        weights = scores.masked_fill(mask[:, None] == 0, -torch.inf).softmax(-1).to(source.dtype)
        mixed = torch.einsum("bhm,hdm->bhd", weights @ source, values)
        hidden = feed_forward(hidden + attention.o(mixed.flatten(1)))
    hidden = model.decoder.final_layer_norm(hidden).float()
    rescaled = getattr(model.config, "scale_decoder_outputs", model.config.tie_word_embeddings)
    return (hidden * model.config.d_model**-0.5 if rescaled else hidden)[:, None]
