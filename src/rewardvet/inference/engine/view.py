"""A second view of a backbone: the same weights, with attention over a trie.

Modules are copied shallowly, and only on the way to one that is replaced. The user's model is never
changed, so another thread may go on generating with it.
"""

import copy
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from transformers import AttentionInterface

from rewardvet.inference.engine.attention import PathAttention
from rewardvet.inference.engine.linear import onednn_linear, prefers_onednn

_IMPLEMENTATION = "rewardvet_trie"

# Parts of a decoder layer that treat each position alone, and feed no key or value.
_AFTER_KEYS = ("q_proj", "o_proj", "mlp")


def trie_view(backbone: Any, attention: PathAttention) -> torch.nn.Module:
    """Its final hidden states are right only at the reads of the current pack."""
    config = copy.copy(backbone.config)
    # transformers builds no mask for an implementation that has registered none.
    config._attn_implementation = _IMPLEMENTATION
    last = config.num_hidden_layers - 1

    def view_of(module: Any) -> Any:
        if prefers_onednn(module):
            view = copy.copy(module)
            view.forward = partial(onednn_linear, weight=module.weight, bias=module.bias)
            return view
        if module is None:
            return None
        children = {name: view_of(child) for name, child in module._modules.items()}
        is_attention = hasattr(module, "is_causal")
        if children == module._modules and not is_attention:
            return module
        view = _shallow_copy(module)
        view._modules = children
        if hasattr(module, "config"):
            view.config = config
        if is_attention:
            view.path_attention = attention
        if any(getattr(part, "layer_idx", None) == last for part in (module, *module.children())):
            for name in children.keys() & _AFTER_KEYS:
                children[name] = _AtReads(children[name], attention)
        return view

    return view_of(backbone)


def _shallow_copy(module: Any) -> Any:
    view = copy.copy(module)
    # A `forward` that was set on the instance is bound to the original.
    vars(view).pop("forward", None)
    if hasattr(module, "_hf_hook"):
        view.forward = _with_device_hook(module, view)
    return view


def _with_device_hook(module: Any, view: Any) -> Callable[..., Any]:
    """accelerate's hook moves the inputs, and offloaded weights, of a model spread over devices."""

    def forward(*args: Any, **kwargs: Any) -> Any:
        args, kwargs = module._hf_hook.pre_forward(module, *args, **kwargs)
        return module._hf_hook.post_forward(module, type(module).forward(view, *args, **kwargs))

    return forward


class _AtReads(torch.nn.Module):
    """Computes a part of the last layer at the positions that are read, and zeros elsewhere."""

    def __init__(self, inner: torch.nn.Module, attention: PathAttention) -> None:
        super().__init__()
        self.inner = inner
        self.attention = attention

    def forward(self, states: torch.Tensor) -> torch.Tensor:
        # Mixture-of-experts layers cannot take an empty input.
        reads = self.attention.reads if len(self.attention.reads) else torch.tensor([0])
        some = self.inner(states[:, reads])
        output = some.new_zeros(*states.shape[:2], some.shape[-1])
        output[:, reads] = some
        return output


def _trie_attention(
    module: Any,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: None,
    **options: Any,
) -> tuple[torch.Tensor, None]:
    attention: PathAttention = module.path_attention
    output = attention.attend(
        query[0],
        key[0],
        value[0],
        last_layer=attention.layers_seen == module.config.num_hidden_layers - 1,
        scale=options.get("scaling"),
        window=options.get("sliding_window"),
        softcap=options.get("softcap"),
    )
    return output[None], None


AttentionInterface.register(_IMPLEMENTATION, _trie_attention)
