"""A language model's output layer in float32, computed only for the rows that are wanted."""

from typing import Any

import torch

from rewardvet.errors import InputError

_ROWS_AT_ONCE = 4096


class Vocabulary:
    """Turns the states that enter the output layer into logits and probabilities."""

    def __init__(self, model: Any) -> None:
        layer, config = model.get_output_embeddings(), model.config.get_text_config(decoder=True)
        self._weight, self._bias = layer.weight, getattr(layer, "bias", None)
        if hasattr(model, "final_logits_bias"):  # BART
            self._bias = model.final_logits_bias[0]
        # Cohere multiplies its logits, Granite divides them, and Gemma caps them.
        self._scale = (getattr(config, "logit_scale", None) or 1.0) / (
            getattr(config, "logits_scaling", None) or 1.0
        )
        self._cap = getattr(config, "final_logit_softcapping", None)

    def logits(self, states: torch.Tensor, rows: slice | list[int] = slice(None)) -> torch.Tensor:
        weight = self._weight[rows].float()
        bias = None if self._bias is None else self._bias[rows].float()
        logits = torch.nn.functional.linear(states.to(weight), weight, bias)
        if self._scale != 1:
            logits = logits * self._scale
        return self._cap * torch.tanh(logits / self._cap) if self._cap else logits

    def log_probabilities(self, states: torch.Tensor, tokens: torch.Tensor) -> torch.Tensor:
        """The log-probability of one token for each state, without holding every logit at once."""
        tokens = tokens.to(self._weight.device)
        total = torch.full(tokens.shape, -torch.inf, device=tokens.device)
        chosen = total.clone()
        for start in range(0, len(self._weight), _ROWS_AT_ONCE):
            logits = self.logits(states, slice(start, start + _ROWS_AT_ONCE))
            total = torch.logaddexp(total, logits.logsumexp(-1))
            here = (tokens >= start) & (tokens < start + _ROWS_AT_ONCE)
            chosen[here] = logits[here, tokens[here] - start]
        return chosen - total

    def check(self, name: str, states: torch.Tensor, logits: torch.Tensor) -> None:
        """Refuse an architecture whose own logits are not what this class computes."""
        rows = slice(0, _ROWS_AT_ONCE)
        theirs = logits[..., rows].float().cpu()
        fits = states.shape[-1] == self._weight.shape[-1]
        if not fits or (self.logits(states, rows).cpu() - theirs).norm() > 0.03 * theirs.norm():
            raise InputError(
                f"{name} is not a language model with a plain output layer. "
                "Use a chat model, or put this one behind a server and write NAME@URL."
            )


def yes_probability(yes: torch.Tensor, no: torch.Tensor) -> torch.Tensor:
    """P(yes) against no, from the logits of their spellings. Doubles keep sure verdicts apart."""
    margin = yes.float().logsumexp(-1) - no.float().logsumexp(-1)
    return margin.cpu().double().sigmoid()
