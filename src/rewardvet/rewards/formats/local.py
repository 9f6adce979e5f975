"""Reward models that run in this process. Weights are loaded when they are first needed."""

import hashlib
import threading
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors import SafetensorError
from safetensors.torch import load as load_tensors

from rewardvet.chain import Chain
from rewardvet.errors import InputError
from rewardvet.inference import engine
from rewardvet.inference.adapters import adapter_hash, merge_adapter
from rewardvet.inference.checkpoint import Checkpoint, open_checkpoint
from rewardvet.inference.engine import Reading
from rewardvet.inference.llm.vocabulary import Vocabulary
from rewardvet.options import ModelOptions
from rewardvet.rewards.formats import heads
from rewardvet.rewards.formats.base import FormatModel, Rows
from rewardvet.rewards.formats.layout import TokenLayout
from rewardvet.rewards.formats.schema import Format, Record
from rewardvet.rewards.preflight import Check


class LocalSettings(Record):
    """`adapter` is a peft folder for the backbone; `head` a safetensors file of the head."""

    adapter: Path | None = None
    head: Path | None = None


class LocalModel(FormatModel):
    """A stock backbone under a head of our own."""

    def __init__(
        self,
        checkpoint: Checkpoint,
        layout: TokenLayout,
        options: ModelOptions,
        settings: LocalSettings,
        identity: Sequence[str] = (),
    ) -> None:
        self.settings = settings
        self._lock = threading.Lock()
        self._own_head, head_hash = _read_head(settings.head, layout.format)
        identity = [adapter_hash(settings.adapter), head_hash, *identity]
        super().__init__(checkpoint.name, checkpoint, layout, options, identity)

    @cached_property
    def backbone(self) -> Any:
        """The transformers model without a head, with any adapter merged in."""
        own = self.format.kind == "linear"
        return self._adapted(self.checkpoint.load_backbone() if own else self._causal.base_model)

    @cached_property
    def head(self) -> heads.Head:
        checkpoint, format = self.checkpoint, self.format
        if format.kind != "linear":
            return heads.VocabularyHead(format, self._causal, self.layout.label_ids)
        weights = self._own_head
        if weights is None:
            require_head(checkpoint, format)
            names = {f"{layer}.{part}" for layer in format.layers for part in ("weight", "bias")}
            weights = checkpoint.tensors(names & checkpoint.weight_names)
        config = checkpoint.config.get_text_config()
        width = getattr(config, "word_embed_proj_dim", config.hidden_size)  # OPT projects down
        head = heads.linear_head(format, weights, width, str(self.settings.head or checkpoint.name))
        return head.to(checkpoint.devices[-1])

    def cost(self, chains: Sequence[Chain]) -> dict[str, int]:
        return {"tokens": engine.count_tokens(self.checkpoint.config, self._readings(chains))}

    def _read(self, chains: Sequence[Chain], readings: Sequence[Reading]) -> Sequence[Rows]:
        with self._lock:  # so that two threads do not both load the weights
            head, backbone = self.head, self.backbone
        return engine.read(backbone, head, readings)

    def _check_head(self) -> list[Check]:
        format = self.format
        if format.kind == "linear":
            last = self.head.last
            detail = f"{' and '.join(format.layers)}: {last.in_features} to {last.out_features}"
            if not last.weight.any():
                return [Check("head", "fail", f"{detail}, and all its weights are zero.")]
            return [Check("head", "pass", f"Found {detail}, run in float32.")]
        labels = zip(format.tokens, self.layout.label_ids, strict=True)
        read = " and ".join(f"{text!r} ({index})" for text, index in labels) or "every token"
        return [Check("head", "pass", f"The language model's own, read at {read}.")]

    @cached_property
    def _causal(self) -> Any:
        return self.checkpoint.load_causal()

    def _adapted(self, backbone: Any) -> Any:
        return merge_adapter(backbone, self.settings.adapter) if self.settings.adapter else backbone


class ImplicitModel(LocalModel):
    """Scores steps by how much likelier they are under the model than under its reference."""

    def __init__(
        self,
        checkpoint: Checkpoint,
        layout: TokenLayout,
        options: ModelOptions,
        settings: LocalSettings,
    ) -> None:
        name = layout.format.reference
        if name is None:
            raise InputError(
                f"{checkpoint.name} is an implicit PRM, so it needs the model that it was trained "
                "from. Add --set reference=NAME."
            )
        self.reference = open_checkpoint(name, replace(options, revision=None))
        ours, theirs = layout.encoder.tokenizer.get_vocab(), self.reference.tokenizer.get_vocab()
        added = layout.encoder.tokenizer.get_added_vocab()
        if any(theirs.get(token) != i for token, i in ours.items() if token not in added):
            raise InputError(
                f"{name} has another vocabulary than {checkpoint.name}. "
                "Set reference to the model that it was trained from."
            )
        super().__init__(checkpoint, layout, options, settings, [self.reference.fingerprint])

    @cached_property
    def head(self) -> heads.Head:
        raise InputError(
            f"{self.checkpoint.name} is an implicit PRM, which has no head to build on. "
            "Use a PRM that has one."
        )

    def cost(self, chains: Sequence[Chain]) -> dict[str, int]:
        return {"tokens": 2 * super().cost(chains)["tokens"]}

    def _read(self, chains: Sequence[Chain], readings: Sequence[Reading]) -> Sequence[Rows]:
        spans = [
            Reading(
                reading.ids, tuple(range(self.layout.response_start(chain), len(reading.ids) - 1))
            )
            for chain, reading in zip(chains, readings, strict=True)
        ]
        with self._lock:
            models = [(self.backbone, self._causal), (self._reference.base_model, self._reference)]
        ours, theirs = (
            engine.read(backbone, Vocabulary(model).log_probabilities, spans)
            for backbone, model in models
        )
        results = []
        for reading, span, own, base in zip(readings, spans, ours, theirs, strict=True):
            values = (own - base).cumsum(0)[[p - span.positions[0] for p in reading.positions]]
            if self.format.log_ratio == "difference":
                values = values.diff(prepend=values.new_zeros(1))
            values = values.sigmoid() if self.format.normalize == "sigmoid" else values
            results.append(heads.weigh(self.format, values[:, None]))
        return results

    def _check_head(self) -> list[Check]:
        detail = f"The log-ratio to {self.reference.name}, which has the same vocabulary."
        return [Check("head", "pass", detail)]

    @cached_property
    def _reference(self) -> Any:
        return self.reference.load_causal()


class StockClassifier(LocalModel):
    """A classifier whose head only its transformers class knows, such as BERT's or DeBERTa's."""

    @cached_property
    def backbone(self) -> Any:
        return self._adapted(self._model.base_model)

    @cached_property
    def head(self) -> heads.Head:
        raise InputError(
            f"{self.checkpoint.name}: the head of {type(self._model).__name__} cannot be taken "
            "apart from its backbone. Use a causal reward model here."
        )

    def _read(self, chains: Sequence[Chain], readings: Sequence[Reading]) -> Sequence[Rows]:
        with self._lock:
            _ = self.backbone  # merges the adapter
            return engine.run_batches(
                list(zip(chains, readings, strict=True)),
                self._run,
                length=lambda item: len(item[1].ids),
                budget=engine.token_budget(self._model.device),
            )

    @torch.inference_mode()
    def _run(self, batch: list[tuple[Chain, Reading]]) -> list[torch.Tensor]:
        model, format = self._model, self.format
        pad_id = getattr(model.config, "pad_token_id", None) or 0
        ids, mask = engine.pad([reading.ids for _, reading in batch], pad_id, device=model.device)
        inputs = {"input_ids": ids, "attention_mask": mask}
        if self.layout.has_token_types:
            types = [self.layout.pair(chain)[1] for chain, _ in batch]
            inputs["token_type_ids"] = engine.pad(types, 0, device=model.device)[0]
        logits = model(**inputs).logits.float().cpu()
        picked = [
            row[None] if row.ndim == 1 else row[list(reading.positions)]
            for row, (_, reading) in zip(logits, batch, strict=True)
        ]
        return [heads.weigh(format, heads.activate(format, rows)) for rows in picked]

    def _check_head(self) -> list[Check]:
        detail = f"Every weight of {type(self._model).__name__} was found."
        return [Check("head", "pass", detail)]

    @cached_property
    def _model(self) -> Any:
        checkpoint, format = self.checkpoint, self.format
        if checkpoint.config.num_labels != format.outputs:
            raise InputError(
                f"{checkpoint.name} has {checkpoint.config.num_labels} labels, and the format "
                f"{format.name} weighs {format.outputs}. Set weights, with one number a label."
            )
        model = checkpoint.load(getattr(transformers, f"AutoModelFor{format.stock_class}"))
        for module in model.children():
            if module is not model.base_model:
                module.float().register_forward_pre_hook(lambda _, x: (x[0].float(), *x[1:]))
        return model


def open_local(
    checkpoint: Checkpoint,
    format: Format,
    options: ModelOptions,
    settings: LocalSettings,
    *,
    vocabulary: Checkpoint | None,
    is_known: bool,
) -> LocalModel:
    """The weights of a known Hub id are not looked at yet, since that may download them."""
    kind = ImplicitModel if format.kind == "log-ratio" else LocalModel
    if format.kind == "linear" and settings.head is None and not is_known:
        stock = any(name.endswith(f"For{format.stock_class}") for name in checkpoint.architectures)
        if stock and f"{format.layers[0]}.weight" not in checkpoint.weight_names:
            kind = StockClassifier
        else:
            require_head(checkpoint, format)
    return kind(checkpoint, TokenLayout(format, checkpoint, vocabulary), options, settings)


def require_head(checkpoint: Checkpoint, format: Format) -> None:
    needed = heads.required_weights(format, checkpoint.raw_config)
    if missing := [name for name in needed if name not in checkpoint.weight_names]:
        raise InputError(
            f"{checkpoint.name} is not in the format {format.name}: the head's weights are "
            f"missing ({', '.join(missing)}). Name a trained reward model, or check --format."
        )


def _read_head(path: Path | None, format: Format) -> tuple[dict[str, torch.Tensor] | None, str]:
    """The weights in a head's own file, and their hash."""
    if path is None:
        return None, ""
    try:
        content = path.read_bytes()
        weights = load_tensors(content)
    except (OSError, SafetensorError) as error:
        raise InputError(
            f"{path}: cannot read the head ({error}). Name a safetensors file."
        ) from error
    if not format.layers or any(f"{layer}.weight" not in weights for layer in format.layers):
        raise InputError(
            f"{path} holds {', '.join(weights)}, which is not the head of the format "
            f"{format.name}. Check --format, or its key layers."
        )
    return weights, hashlib.sha256(content).hexdigest()
