"""A causal or encoder-decoder language model in this process."""

import json
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import torch

from rewardvet.inference import engine
from rewardvet.inference.adapters import adapter_hash, merge_adapter
from rewardvet.inference.checkpoint import open_checkpoint
from rewardvet.inference.llm.encoding import PromptEncoder
from rewardvet.inference.llm.generation import Generator, Sample
from rewardvet.inference.llm.records import (
    Completion,
    Prompt,
    Sampling,
    Words,
    failed,
    seed_from,
    warn_if_no_verdict,
)
from rewardvet.inference.llm.seq2seq import Pair, decoder_states, fuse_activations
from rewardvet.inference.llm.settings import BackendSettings
from rewardvet.inference.llm.vocabulary import Vocabulary, yes_probability
from rewardvet.options import ModelOptions


class LocalModel:
    """Weights are loaded when first needed. Calls from several threads take turns."""

    def __init__(self, name: str, options: ModelOptions, settings: BackendSettings) -> None:
        self.name, self.settings = name, settings
        self.checkpoint = open_checkpoint(name, options)
        self.encoder = PromptEncoder(
            self.checkpoint,
            chat=settings.chat,
            thinking=settings.thinking,
            max_length=settings.max_length,
        )
        self.fingerprint = self.checkpoint.fingerprint + adapter_hash(settings.adapter)
        self._lock = threading.Lock()
        self._mass_checked = False

    @cached_property
    def model(self) -> Any:
        """The transformers model, with the adapter merged in."""
        checkpoint = self.checkpoint
        model = checkpoint.load_seq2seq() if self.encoder.seq2seq else checkpoint.load_causal()
        if self.settings.adapter:
            model = merge_adapter(model, self.settings.adapter)
        fuse_activations(model)
        # Given a strided slice of positions, torch copies the whole output layer for every row.
        model.get_output_embeddings().register_forward_pre_hook(lambda _, x: x[0].contiguous())
        return model

    def pair(self, prompt: Prompt, *, at_once: bool = False) -> Pair:
        """The input's ids, and the decoder's if there is a separate one."""
        decoder = self.encoder.decoder_ids(prompt.prefix) if self.encoder.seq2seq else ()
        return self.encoder.ids(prompt, at_once=at_once), decoder

    def render(self, prompt: Prompt, *, at_once: bool = False) -> str:
        ids, decoder = self.pair(prompt, at_once=at_once)
        return self.checkpoint.encoder.decode(ids + decoder[1:])

    def cost(self, prompts: Sequence[Prompt]) -> dict[str, int]:
        return self.cost_of([self.pair(prompt) for prompt in prompts])

    def cost_of(self, pairs: Sequence[Pair]) -> dict[str, int]:
        """The tokens that reading these would compute; a causal model shares their prefixes."""
        fitting = {pair for pair in pairs if not self._unfit(pair)}
        if self.encoder.seq2seq:
            return {"tokens": sum(len(ids) + len(decoder) for ids, decoder in fitting)}
        readings = [engine.Reading(ids, (len(ids) - 1,)) for ids, _ in fitting]
        return {"tokens": engine.count_tokens(self.checkpoint.config, readings)}

    def generate(
        self, prompts: Sequence[Prompt], sampling: Sampling, watch: Words | None = None
    ) -> list[Completion]:
        samples = []
        for prompt in prompts:
            ids, decoder = pair = self.pair(prompt)
            room = min(sampling.max_tokens, self.encoder.limit + 1 - len(decoder or ids))
            # The prompt enters the seed, so that two prompts with one seed share no luck.
            seed = seed_from(prompt.seed, pair) if sampling.temperature else 0
            choices = tuple(tuple(self.checkpoint.encoder.plain(text)) for text in prompt.choices)
            samples.append(Sample(pair, room, seed, choices))
        done = {}
        if waiting := [s for s in dict.fromkeys(samples) if not self._unfit(s.pair)]:
            watched = self.encoder.verdict_ids(watch) if watch else None
            with self._turn():
                generator = Generator(self.model, self._decode, self._ends, sampling, watched)
                done = generator.run(waiting, self.settings.batch_size)
        return [failed(why) if (why := self._unfit(s.pair)) else done[s] for s in samples]

    def choose(self, prompts: Sequence[Prompt], words: Words, max_tokens: int) -> list[Completion]:
        yes, no = self.encoder.verdict_ids(words)
        pairs = [self.pair(prompt, at_once=True) for prompt in prompts]
        fitting = list(dict.fromkeys(pair for pair in pairs if not self._unfit(pair)))
        found: dict[Pair, float] = {}
        if fitting:
            with self._turn():
                states = self._last_states(fitting)
                logits = self._vocabulary.logits(states, [*yes, *no])
                self._check_mass(states, [*yes, *no], words)
            values = yes_probability(logits[:, : len(yes)], logits[:, len(yes) :])
            found = dict(zip(fitting, values.tolist(), strict=True))
        return [
            failed(reason) if (reason := self._unfit(pair)) else Completion("", p_yes=found[pair])
            for pair in pairs
        ]

    def log_probabilities(self, pairs: Sequence[Pair], starts: Sequence[int]) -> list[list[float]]:
        """For each sequence, the log-probability of each token from `start` on, given the earlier.

        An encoder-decoder's sequence is its decoder's.
        """
        if not pairs:
            return []
        with self._turn():
            head = self._vocabulary.log_probabilities
            if self.encoder.seq2seq:
                states = decoder_states(self.model, pairs)
                return [
                    head(rows[start - 1 : -1], torch.tensor(ids[start:])).tolist()
                    for rows, (_, ids), start in zip(states, pairs, starts, strict=True)
                ]
            readings = [
                engine.Reading(ids, tuple(range(start - 1, len(ids) - 1)))
                for (ids, _), start in zip(pairs, starts, strict=True)
            ]
            return [row.tolist() for row in engine.read(self.model.base_model, head, readings)]

    def _unfit(self, pair: Pair) -> str | None:
        if not pair[0]:
            return "empty prompt: it has no tokens"
        return self.encoder.too_long(max(map(len, pair)))

    def _last_states(self, pairs: Sequence[Pair]) -> torch.Tensor:
        if self.encoder.seq2seq:
            return torch.stack([states[-1] for states in decoder_states(self.model, pairs)])
        readings = [engine.Reading(ids, (len(ids) - 1,)) for ids, _ in pairs]
        return torch.cat(engine.read(self.model.base_model, lambda states, _: states, readings))

    def _check_mass(self, states: torch.Tensor, rows: list[int], words: Words) -> None:
        """Once, see whether the model means to give a verdict at all."""
        if self._mass_checked:
            return
        self._mass_checked = True
        some = states[:8]
        tokens = torch.tensor(rows).repeat(len(some))
        each = self._vocabulary.log_probabilities(some.repeat_interleave(len(rows), 0), tokens)
        warn_if_no_verdict(self.name, words, float(each.exp().sum()) / len(some))

    @cached_property
    def _vocabulary(self) -> Vocabulary:
        model = self.model
        vocabulary = Vocabulary(model)
        ids = tuple(self.checkpoint.encoder.plain("1 + 1 = 2"))
        inputs = {"input_ids": torch.tensor([ids], device=model.device)}
        if self.encoder.seq2seq:
            start = self.encoder.decoder_ids()
            inputs["decoder_input_ids"] = torch.tensor([start], device=model.device)
            [states] = decoder_states(model, [(ids, start)])
        else:
            states = model.base_model(**inputs, use_cache=False).last_hidden_state[0]
        vocabulary.check(self.name, states, model(**inputs, use_cache=False).logits[0])
        return vocabulary

    @cached_property
    def _ends(self) -> frozenset[int]:
        """A turn's end is named in generation_config.json, or only in the tokenizer."""
        found = [self.checkpoint.tokenizer.eos_token_id, self.model.generation_config.eos_token_id]
        if path := self.checkpoint.file("generation_config.json"):
            found.append(json.loads(path.read_bytes()).get("eos_token_id"))
        lists = [ids if isinstance(ids, list) else [ids] for ids in found]
        return frozenset(i for ids in lists for i in ids if i is not None)

    def _decode(self, ids: Sequence[int]) -> str:
        # Thinking tags are control tokens in some vocabularies, and the reply's reader needs them.
        return self.checkpoint.encoder.decode([i for i in ids if i not in self._silent])

    @cached_property
    def _silent(self) -> frozenset[int]:
        added = self.checkpoint.tokenizer.added_tokens_decoder.items()
        return frozenset(i for i, t in added if t.special and "think" not in t.content.lower())

    @contextmanager
    def _turn(self) -> Iterator[None]:
        with self._lock, torch.no_grad():
            yield
